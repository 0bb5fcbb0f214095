"""A released Transformer to export, and CTranslate2's scores. This module does not import JAX."""

import json

import ctranslate2
import numpy as np

from morphnmt import Pipeline

from support.paths import FORMAT_1_DIRECTORY

_EXPECTED = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_bytes())
TRANSFORMER_DIR, GRU_DIR = FORMAT_1_DIRECTORY / "transformer", FORMAT_1_DIRECTORY / "gru"
PAIRS = _EXPECTED["pairs"]
SOURCES = [source for source, _ in PAIRS]
TRANSLATIONS = _EXPECTED["transformer"]["translations"]


def score_with_ctranslate2(export_dir, pairs=PAIRS):
    """Returns the log-probabilities of all target tokens of `pairs`, concatenated."""
    pipeline = Pipeline.load(export_dir)
    pieces = [
        [[side.subwords.pieces[token] for token in side.to_ids(text)] for text in texts]
        for side, *texts in zip((pipeline.source, pipeline.target), *pairs, strict=True)
    ]
    results = ctranslate2.Translator(str(export_dir), intra_threads=1).score_batch(*pieces)
    return np.concatenate([result.log_probs for result in results])
