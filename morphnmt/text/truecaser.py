"""Lossless truecasing: a line's first word gets its most frequent sentence-internal casing."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from morphnmt.text.casing import to_lowercase
from morphnmt.text.stage import count_tokens

KEEP_CASE = "#keep"
"""The marker at the start of a line whose first word `decode` must not capitalize."""

_WORD = re.compile(r"(?<!\S)[^\W_]\S*")


@dataclass(frozen=True)
class Truecaser:
    """The truecasing stage. An instance without words is its own `Learner`."""

    lowercase_words: Sequence[str] = ()
    dotless_i: bool = False
    """Whether `i` pairs with `İ`, and `ı` with `I`."""

    name: ClassVar[str] = "truecaser"
    markers: ClassVar[tuple[str, ...]] = (KEEP_CASE,)

    @staticmethod
    def count(lines: Iterable[str]) -> Counter[str]:
        """Returns the frequencies of the tokens that follow the first word of each line."""
        return count_tokens(_partition_at_first_word(line)[2] for line in lines)

    def fit(self, counts: Counter[str]) -> "Truecaser":
        """Selects the words that are more frequent in `counts` than their capitalized forms."""
        words = (word for word in counts if counts[word] > counts[self._capitalize_initial(word)])
        return Truecaser(sorted(words), self.dotless_i)

    def encode(self, line: str) -> str:
        """Lowercases the first word if it is in `lowercase_words`, or adds `KEEP_CASE`."""
        prefix, word, suffix = _partition_at_first_word(line)
        if self._capitalize_initial(word) != word:
            return f"{KEEP_CASE} {line}"
        initial = to_lowercase(word[:1], "tr") if self.dotless_i else word[:1].lower()
        lowercased = initial + word[1:]
        if lowercased in self.lowercase_word_set and self._capitalize_initial(lowercased) == word:
            return prefix + lowercased + suffix
        return line

    def decode(self, line: str) -> str:
        """Removes `KEEP_CASE`, and capitalizes the first word unless `line` starts with it."""
        tokens = line.split()
        line = " ".join(token for token in tokens if token != KEEP_CASE)
        if tokens[:1] == [KEEP_CASE]:
            return line
        prefix, word, suffix = _partition_at_first_word(line)
        return prefix + self._capitalize_initial(word) + suffix

    @functools.cached_property
    def lowercase_word_set(self) -> frozenset[str]:
        """`lowercase_words`, for lookups."""
        return frozenset(self.lowercase_words)

    def _capitalize_initial(self, word: str) -> str:
        return ("İ" if self.dotless_i and word[:1] == "i" else word[:1].title()) + word[1:]


def _partition_at_first_word(line: str) -> tuple[str, str, str]:
    match = _WORD.search(line)
    return (line[: match.start()], match[0], line[match.end() :]) if match else (line, "", "")
