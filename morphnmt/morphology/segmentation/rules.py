"""The types that a module in `languages/` provides, and table-driven suffix rules."""

from collections.abc import Callable, Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class SuffixRules:
    """A stemmer that returns suffixes. Saved pipelines depend on its output."""

    suffixes: Collection[str]
    """All suffixes that `find_suffixes` can return, in lowercase."""
    find_suffixes: Callable[[str], list[str]]
    """Returns the suffixes of a word from left to right. They must leave a non-empty stem."""


@dataclass(frozen=True)
class LanguageRules:
    """The segmentation rules of one language."""

    light: SuffixRules
    aggressive: SuffixRules | None = None
    compound_fillers: Collection[str] | None = None
    """The strings that may occur between compound parts. None disables compound splitting."""


class SuffixStep:
    """One step of a stemmer, with whitespace-separated `suffixes`."""

    def __init__(self, suffixes: str, min_stem_length: int = 3) -> None:
        self.suffixes = frozenset(suffixes.split())
        self._min_stem_length = min_stem_length
        self._max_suffix_length = max(map(len, self.suffixes))

    def find_suffix(self, word: str) -> str:
        """Returns the longest suffix of `word` that leaves `min_stem_length` letters, or ""."""
        min_start = max(self._min_stem_length, len(word) - self._max_suffix_length)
        for start in range(min_start, len(word)):
            if word[start:] in self.suffixes:
                return word[start:]
        return ""


def chain_steps(*steps: SuffixStep) -> SuffixRules:
    """Returns rules that apply each of `steps` to the stem that the previous step leaves."""

    def find_suffixes(word: str) -> list[str]:
        suffixes: list[str] = []
        for step in steps:
            if suffix := step.find_suffix(word):
                suffixes.insert(0, suffix)
                word = word.removesuffix(suffix)
        return suffixes

    return SuffixRules({suffix for step in steps for suffix in step.suffixes}, find_suffixes)
