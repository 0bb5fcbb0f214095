"""Morphological analyses of words, with the labels of Universal Dependencies."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Word(NamedTuple):
    """The analysis of one word."""

    lemma: str
    pos: str
    features: str = ""
    """As in CoNLL-U: `Case=Dat|Number=Plur`."""
    fine_pos: str = ""
    """The part of speech in the analyzer's own tag set, such as STTS."""

    def get(self, feature: str) -> str:
        """Returns the value of `feature`, or "" if the word lacks it."""
        return parse_features(self.features).get(feature, "")


UNKNOWN_WORD = Word("", "X")

Analyses = Sequence[tuple[str, Word]]
"""The tokens of a line according to an external tagger, each with its analysis."""


class TaggedLine(str):
    """A line of text with its analyses attached."""

    analyses: Analyses


def create_tagged_line(text: str, analyses: Analyses) -> TaggedLine:
    """Returns `text` with `analyses` attached."""
    line = TaggedLine(text)
    line.analyses = analyses
    return line


def get_analyses(line: str) -> Analyses | None:
    """Returns the analyses attached to `line`, or None for a plain string."""
    return line.analyses if isinstance(line, TaggedLine) else None


@functools.cache
def parse_features(features: str) -> Mapping[str, str]:
    """Returns the values by name in the CoNLL-U feature string `features`."""
    return dict(feature.split("=", 1) for feature in features.split("|") if "=" in feature)


def join_features(features: Mapping[str, str]) -> str:
    """Returns the non-empty `features` as a CoNLL-U feature string, sorted by name."""
    return "|".join(f"{name}={value}" for name, value in sorted(features.items()) if value)


def to_lowercase(word: str) -> str:
    """Returns `word` in lowercase. Unlike `str.lower`, it maps Turkish `İ` to a single letter."""
    return word.replace("İ", "i").lower()
