"""Finds the known words that share the longest suffixes with a query word."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

Value = TypeVar("Value", str, bool)

_NEIGHBOR_RADIUS = 8


class SuffixIndex(Generic[Value]):
    """Pairs of word and value, sorted by the reversed word."""

    def __init__(self, entries: Iterable[tuple[str, Value]]) -> None:
        self._entries: list[tuple[str, Value]] = sorted(
            (word[::-1], value) for word, value in entries
        )

    def find_neighbors(self, word: str) -> Iterator[tuple[int, str, Value]]:
        """Yields the common suffix length, the word and the value of each entry near `word`."""
        key = word[::-1]
        index = bisect.bisect(self._entries, (key,))
        neighbors = self._entries[max(0, index - _NEIGHBOR_RADIUS) : index + _NEIGHBOR_RADIUS]
        for neighbor_key, value in neighbors:
            yield get_common_prefix_length(key, neighbor_key), neighbor_key[::-1], value


def find_longest_match(sorted_words: Sequence[str], word: str) -> int:
    """Returns the length of the longest prefix that `word` shares with any of `sorted_words`."""
    index = bisect.bisect(sorted_words, word)
    neighbors = sorted_words[max(0, index - 1) : index + 1]
    return max((get_common_prefix_length(word, other) for other in neighbors), default=0)


def get_common_prefix_length(first: str, second: str) -> int:
    """Returns the number of leading characters that `first` and `second` share."""
    if second.startswith(first):
        return len(first)
    for index, letter in enumerate(second):
        if letter != first[index]:
            return index
    return len(second)
