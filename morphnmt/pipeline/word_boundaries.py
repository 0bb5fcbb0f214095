"""Finds the subwords that belong to the same word as a neighbor, under any representation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from morphnmt.formats.tokens import UNK_ID
from morphnmt.morphology.tags import TAG
from morphnmt.text.stage import Stage
from morphnmt.text.subwords import Subwords

_PROBE = "x"


class WordBoundaries(NamedTuple):
    """Two flags for each subword."""

    joins_previous_V: Any
    """True for a piece inside a word, and for a suffix or a compound's filler."""
    joins_next_V: Any
    """True for a tag, and for the markers of a compound."""

    @classmethod
    def from_stages(
        cls, subwords: Subwords, morphology_stages: Sequence[Stage]
    ) -> "WordBoundaries":
        """Classifies `subwords`. The stages' markers are classified by decoding them."""
        joins_previous_V = ~np.array([piece.startswith("▁") for piece in subwords.pieces])
        joins_previous_V[: UNK_ID + 1] = False
        joins_next_V = np.zeros(len(subwords), bool)
        for stage in morphology_stages:
            for marker in subwords.markers.intersection(stage.markers):
                token, is_tag = subwords.get_marker_id(marker), bool(TAG.fullmatch(marker))
                joins_next_V[token] = is_tag or not stage.decode(marker)
                if not is_tag:
                    first_word = stage.decode(f"{_PROBE} {marker} {_PROBE}").split()[0]
                    joins_previous_V[token] = first_word != _PROBE
        return cls(joins_previous_V, joins_next_V)

    def reverse_order(self) -> "WordBoundaries":
        """Returns the flags for tokens that are in right-to-left order."""
        return WordBoundaries(self.joins_next_V, self.joins_previous_V)
