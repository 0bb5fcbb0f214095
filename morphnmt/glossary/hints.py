"""Lemma hints (Bergmanis and Pinnis 2021), which tell a model the translation of source words.

    the <0xFD> impact wrench <0xFE> Schlagschrauber <0xFF> is loose

The three markers are bytes that UTF-8 never uses. So every vocabulary has them, and no text does.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from morphnmt.text.subwords import Subwords

_MARKER_PIECES = "<0xFD> <0xFE> <0xFF>"


class Hint(NamedTuple):
    """A range of source tokens, and the ids of their translation in dictionary form."""

    start: int
    end: int
    ids: Sequence[int]
    source_ids: Sequence[int] = ()
    """If set, these replace the range."""


class HintWriter:
    """Inserts hints into sources that have the vocabulary `subwords`."""

    def __init__(self, subwords: Subwords) -> None:
        self._marker_ids = subwords.read_pieces(_MARKER_PIECES)

    def insert_hints(self, source_ids: Sequence[int], hints: Iterable[Hint]) -> list[int]:
        """Returns `source_ids` with `hints`, whose ranges ascend and do not overlap."""
        opener, separator, closer = self._marker_ids
        ids: list[int] = []
        offset = 0
        for start, end, hint_ids, replacement in hints:
            ids += [*source_ids[offset:start], opener, *(replacement or source_ids[start:end])]
            ids += [separator, *hint_ids, closer]
            offset = end
        return [*ids, *source_ids[offset:]]

    def remove_hints(self, ids: Sequence[int]) -> list[int]:
        """Inverts `insert_hints`."""
        opener, separator, closer = self._marker_ids
        source_ids, is_hint = [], False
        for token in ids:
            if token in (opener, separator, closer):
                is_hint = token == separator
            elif not is_hint:
                source_ids.append(token)
        return source_ids
