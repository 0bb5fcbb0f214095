"""Detaches the ending that a stemmer strips, as one or more learned suffixes: `ev $$ler $$de`."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from morphnmt.morphology.segmentation import snowball
from morphnmt.morphology.segmentation.suffixes import SUFFIX_MARKER, attach_suffixes
from morphnmt.text.stage import TokenCache, count_tokens
from morphnmt.text.tokenizer import LETTERS

MAX_SUFFIX_COUNT = 200
"""Bounds the ids of one language. A Finnish corpus has thousands of distinct endings."""

_MIN_WORD_TYPE_COUNT = 5
# Only an ending's first suffix may be shorter, or single letters could spell any ending.
_MIN_LATER_SUFFIX_LENGTH = 2


@dataclass(frozen=True)
class EndingLearner:
    """Fits `EndingSplitter` from the endings of a corpus's word types."""

    language: str
    aggressive: bool = False

    def count(self, lines: Iterable[str]) -> Counter[str]:
        """Returns the frequency of each token."""
        return count_tokens(lines)

    def fit(self, counts: Counter[str]) -> "EndingSplitter":
        """Selects the most productive endings that are not sequences of more productive ones."""
        type_counts = Counter(_find_ending(self.language, x, self.aggressive) for x in counts)
        suffixes: dict[str, None] = {}
        for ending, count in sorted(type_counts.items(), key=lambda item: (-item[1], item[0])):
            if count < _MIN_WORD_TYPE_COUNT or len(suffixes) == MAX_SUFFIX_COUNT:
                break
            if ending and ending == ending.lower() and not _split_ending(ending, suffixes):
                suffixes[ending] = None
        return EndingSplitter(self.language, self.aggressive, list(suffixes))


@dataclass(frozen=True)
class EndingSplitter:
    """The stage that detaches a word's ending, if the ending is a sequence of `suffixes`."""

    language: str
    aggressive: bool
    """Whether the stemmer runs a second time, on the text before the first ending."""
    suffixes: Sequence[str]
    """In descending order of productivity."""

    name: ClassVar[str] = "endings"

    def __post_init__(self) -> None:
        snowball.check_language(self.language)

    @property
    def markers(self) -> list[str]:
        """One marker per suffix."""
        return [SUFFIX_MARKER + suffix for suffix in self.suffixes]

    def encode(self, line: str) -> str:
        """Detaches the ending of each word in `line`."""
        return " ".join(self._encoded_tokens.map_tokens(line))

    def decode(self, line: str) -> str:
        """Appends each suffix to the preceding word."""
        return attach_suffixes(line)

    @functools.cached_property
    def _encoded_tokens(self) -> TokenCache[str]:
        return TokenCache(self._encode_token)

    @functools.cached_property
    def _suffix_set(self) -> frozenset[str]:
        return frozenset(self.suffixes)

    def _encode_token(self, token: str) -> str:
        suffixes = self._find_suffixes(token, self.aggressive)
        if self.aggressive and not suffixes:
            suffixes = self._find_suffixes(token, aggressive=False)
        return f" {SUFFIX_MARKER}".join([token.removesuffix("".join(suffixes)), *suffixes])

    def _find_suffixes(self, token: str, aggressive: bool) -> tuple[str, ...]:
        return _split_ending(_find_ending(self.language, token, aggressive), self._suffix_set)


def _find_ending(language: str, token: str, aggressive: bool) -> str:
    is_word = token[0].isalpha() and LETTERS.fullmatch(token)
    return snowball.find_ending(language, token, 2 if aggressive else 1) if is_word else ""


def _split_ending(ending: str, suffixes: Collection[str]) -> tuple[str, ...]:
    """Returns the fewest `suffixes` that spell `ending`, or (). A longer last suffix wins a tie."""
    best_splits: dict[int, tuple[str, ...]] = {0: ()}  # by end index
    for end in range(1, len(ending) + 1):
        candidates = [
            (*split, ending[start:end])
            for start, split in best_splits.items()
            if ending[start:end] in suffixes
            and (start == 0 or end - start >= _MIN_LATER_SUFFIX_LENGTH)
        ]
        if candidates:
            best_splits[end] = min(candidates, key=len)
    return best_splits.get(len(ending), ())
