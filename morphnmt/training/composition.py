"""Composes each embedding from a vector of its own and vectors that it shares with others.

A subword's parts are its character n-grams and its translations, and a tag's parts are its
features. So a rare subword learns from related ones. Checkpoints store optimizer moments for each
part, so the parts and their order must not change.
"""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from morphnmt.morphology.features import get_features
from morphnmt.morphology.tags import TAG
from morphnmt.text.subwords import WORD_START, Subwords

_SUFFIX_LENGTHS = 1, 2, 3
_NGRAM_LENGTHS = 3, 4, 5
_MAX_PARTS_PER_ROW = 24
_TRANSLATION_VARIANCE = 0.5  # relative to that of all other parts


class Compositions(NamedTuple):
    """For each kind of table, a sparse matrix [rows, parts] whose rows have unit length."""

    subwords: csr_array
    tags: csr_array


def build_compositions(subwords: Subwords, lexicon: csr_array | None = None) -> Compositions:
    """Returns the compositions of the pieces and the factored tags of `subwords`.

    With a `lexicon` of translation probabilities, a piece shares the vectors of its translations.
    """
    pieces = _build_matrix([list_piece_parts(x, subwords.markers) for x in subwords.pieces])
    return Compositions(
        pieces if lexicon is None else _add_translations(pieces, lexicon),
        _build_matrix([set(), *map(_list_tag_parts, subwords.tags)]),  # tag 0 is the absent tag
    )


def list_piece_parts(piece: str, markers: Collection[str]) -> set[str]:
    """Returns the lowercase form, suffixes and n-grams of a word piece, or a tag's features."""
    text = piece.removeprefix(WORD_START)
    if text in markers:
        return _list_tag_parts(text) if TAG.fullmatch(text) else set()
    if text.startswith("<") or not any(map(str.isalnum, text)):  # bytes, special ids, punctuation
        return set()
    text, base_letters = text.lower(), _remove_diacritics(piece.lower())
    return {
        f"form {text}",
        *(f"suffix {text[-length:]}" for length in _SUFFIX_LENGTHS),
        *(
            f"ngram {base_letters[start : start + length]}"
            for length in _NGRAM_LENGTHS
            for start in range(len(base_letters) - length + 1)
        ),
    }


def _list_tag_parts(tag: str) -> set[str]:
    return {f"feature {feature}" for feature in get_features(tag)}


def _remove_diacritics(text: str) -> str:
    return "".join(itertools.filterfalse(unicodedata.combining, unicodedata.normalize("NFD", text)))


def _build_matrix(parts_by_row: Sequence[set[str]]) -> csr_array:
    """Gives half of each row's variance to its own column, and half to its rarest shared parts."""
    row_counts = Counter(itertools.chain.from_iterable(parts_by_row))
    columns: dict[int | str, int] = {row: row for row in range(len(parts_by_row))}
    entries = []
    for row, parts in enumerate(parts_by_row):
        ranked_parts = sorted((row_counts[part], part) for part in parts if row_counts[part] > 1)
        shared_parts = [part for _, part in ranked_parts[:_MAX_PARTS_PER_ROW]]
        entries.append((0.5 if shared_parts else 1, row, row))
        entries += [
            (0.5 / len(shared_parts), row, columns.setdefault(part, len(columns)))
            for part in shared_parts
        ]
    variances, *indices = zip(*entries, strict=True)
    return csr_array((np.sqrt(variances, dtype=np.float32), np.array(indices, np.int32)))


def _add_translations(matrix: csr_array, lexicon: csr_array) -> csr_array:
    translations = (_TRANSLATION_VARIANCE * lexicon).sqrt()
    translations.resize(matrix.shape)
    entries = (matrix + translations).tocoo()
    values = entries.data / np.sqrt(entries.power(2).sum(axis=1))[entries.row]
    return csr_array((values.astype(np.float32), np.array(entries.coords, np.int32)), matrix.shape)
