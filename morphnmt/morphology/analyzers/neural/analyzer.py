"""The analyzer `neural`, which runs the tagger and the lemmatizer of one archive."""

import functools
import hashlib
import itertools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from morphnmt.formats.analyzer import parse_archive
from morphnmt.morphology.analyzers import VERSION_CHECKSUM_LENGTH
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence
from morphnmt.morphology.analyzers.neural.backend import Weights
from morphnmt.morphology.analyzers.neural.lemmatizer import Lemmatizer
from morphnmt.morphology.analyzers.neural.tagger import NeuralTagger, index_tokens
from morphnmt.morphology.words import Word, to_lowercase

_SENTENCES_PER_BATCH = 4096
# The matrices are too small for BLAS threads, which would also compete with worker processes.
# Their number is process-wide, so the lock keeps two calls from restoring each other's limit.
_BLAS = threadpoolctl.ThreadpoolController().select(user_api="blas")
_BLAS_LOCK = threading.Lock()


class NeuralAnalyzer(Analyzer):
    """The analyzer in `archive`, which was read from `path`. Its lemmas are lowercase."""

    def __init__(self, name: str, archive: bytes, path: Path | str) -> None:
        record, arrays = parse_archive(archive, path)
        weights = _nest_arrays(arrays)
        self.name = name
        self.archive = archive
        self.language = record.language
        checksum = hashlib.sha256(archive).hexdigest()[:VERSION_CHECKSUM_LENGTH]
        self.version = f"neural {record.language} {checksum}"
        self._tags = [(tag.pos, tag.features, tag.fine_pos) for tag in record.tags]
        self._tagger = NeuralTagger(weights["tagger"])
        self._lemmatizer = Lemmatizer(record, weights["lemmatizer"])

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns each token's analysis, which depends only on its own sentence."""
        token_lists = [sentence.tokens for sentence in sentences if sentence.tokens]
        words = itertools.chain.from_iterable(
            self._analyze_batch(token_lists[start : start + _SENTENCES_PER_BATCH])
            for start in range(0, len(token_lists), _SENTENCES_PER_BATCH)
        )
        return [list(itertools.islice(words, len(sentence.tokens))) for sentence in sentences]

    def _analyze_batch(self, token_lists: Sequence[Sequence[str]]) -> list[Word]:
        tokens = index_tokens(token_lists)
        with _BLAS_LOCK, _BLAS.limit(limits=1):
            tag_ids = self._tagger.predict_tags(tokens)
            # Each combination of word type and tag is lemmatized once.
            pairs, pair_indices = np.unique(
                tokens.type_indices * len(self._tags) + tag_ids, return_inverse=True
            )
            type_indices, tag_ids = np.divmod(pairs, len(self._tags))
            forms = [to_lowercase(tokens.types[index]) for index in type_indices.tolist()]
            lemmas = self._lemmatizer.lemmatize(forms, tag_ids)
        words = [
            Word(lemma, *self._tags[tag_id])
            for lemma, tag_id in zip(lemmas, tag_ids.tolist(), strict=True)
        ]
        return [words[index] for index in pair_indices.tolist()]


def _nest_arrays(arrays: Mapping[str, np.ndarray]) -> Weights:
    """Splits the names of `arrays` at slashes, and converts their floats to float32."""
    weights: dict[str, Any] = {}
    for name, array in arrays.items():
        *module_names, leaf_name = name.split("/")
        module = functools.reduce(lambda x, key: x.setdefault(key, {}), module_names, weights)
        module[leaf_name] = array.astype(np.float32) if array.dtype.kind == "f" else array
    return weights
