"""Silent tokens, which decode to nothing by themselves. This module does not import JAX.

A model can loop on them, for example on the tokenizer's joiner before a character that it never
saw. Search therefore allows at most `MAX_RUN_LENGTH` consecutive tokens of one silent class.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import regex

from morphnmt.formats.tokens import UNK_ID
from morphnmt.pipeline.fitted import LanguagePipeline

MAX_RUN_LENGTH = 4
"""Encoded text needs up to this many: a case marker, a tag, a space and a leading UTF-8 byte."""

_VISIBLE, _SILENT, _CONTINUATION_BYTE = range(3)
_CONTINUATION_BYTE_PIECE = regex.compile("<0x[89AB].>")
_WORD_PIECE = regex.compile(r"▁?[\p{L}\p{N}]+")


def classify_tokens(target: LanguagePipeline) -> np.ndarray:
    """Returns the silent class of each subword, or 0 for a visible one.

    UTF-8 continuation bytes are a class of their own, so that text in an unseen script has no runs.
    """
    classes_V = np.full(len(target.subwords), _VISIBLE, np.int8)
    for token, piece in enumerate(target.subwords.pieces[UNK_ID + 1 :], UNK_ID + 1):
        if not _WORD_PIECE.fullmatch(piece) and not target.from_ids([token]):
            classes_V[token] = (
                _CONTINUATION_BYTE if _CONTINUATION_BYTE_PIECE.match(piece) else _SILENT
            )
    return classes_V


def find_looping_tokens(ids: Sequence[int], classes_V: np.ndarray) -> set[int]:
    """Returns the tokens of the runs in `ids` that exceed `MAX_RUN_LENGTH`."""
    runs = (list(run) for key, run in itertools.groupby(ids, classes_V.__getitem__) if key)
    return {token for run in runs if len(run) > MAX_RUN_LENGTH for token in run}
