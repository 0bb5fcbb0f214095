"""Compound splitting after Koehn and Knight (2003): `#U Jahr @es@ Wechsel`."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from morphnmt.text.stage import TokenCache, count_tokens

_UPPERCASE_MARKER, _LOWERCASE_MARKER = "#U", "#L"
_FILLER_MARKER = re.compile(r"@([^\W\d_]*)@")
_MAX_WORD_LENGTH = 100

# The conditions on a part in Weller-Di Marco, Huck and Fraser (2022).
_MIN_PART_LENGTH = 4
_MIN_PART_COUNT = 2
# They miss `Parteitag`, and also `Augenzeuge`, because suffix splitting reduces `Auge` to `Aug`.
# A rare word that they do not split may therefore also use frequent parts of three letters.
_SHORT_PART_LENGTH = 3
_MIN_SHORT_PART_COUNT = 10
_RARE_WORD_THRESHOLD = 20

_Split = tuple[str, ...]
"""Lowercase parts, alternating with possibly empty fillers."""


@dataclass(frozen=True)
class CompoundLearner:
    """Fits `CompoundSplitter` from word frequencies."""

    fillers: Collection[str]
    allow_short_parts: bool

    def count(self, lines: Iterable[str]) -> Counter[str]:
        """Returns the frequency of each token."""
        return count_tokens(lines)

    def fit(self, counts: Counter[str]) -> "CompoundSplitter":
        """Returns the splitter whose parts are the words in `counts` that `_is_part` accepts."""
        casing_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for word, count in sorted(counts.items()):
            if word.isalpha() and _SHORT_PART_LENGTH <= len(word) <= _MAX_WORD_LENGTH:
                casing_counts[word.lower()][word] = count
        words = (
            (casings.most_common(1)[0][0], casings.total()) for casings in casing_counts.values()
        )
        parts = {word: count for word, count in words if self._is_part(word, count)}
        return CompoundSplitter(sorted(self.fillers), parts)

    def _is_part(self, word: str, count: int) -> bool:
        if len(word) >= _MIN_PART_LENGTH:
            return count >= _MIN_PART_COUNT
        return self.allow_short_parts and count >= _MIN_SHORT_PART_COUNT and not word.isupper()


@dataclass(frozen=True)
class CompoundSplitter:
    """The stage that splits a word into the parts with the highest geometric mean frequency.

    The unsplit word is one of the candidates.
    """

    fillers: Sequence[str]
    frequencies: Mapping[str, int]
    """Each possible part in its most frequent casing, with the total count of all its casings."""

    name: ClassVar[str] = "compounds"

    @property
    def markers(self) -> list[str]:
        """The two case markers, and one marker per filler."""
        filler_markers = (f"@{filler}@" for filler in self._filler_set)
        return [_UPPERCASE_MARKER, _LOWERCASE_MARKER, *filler_markers]

    def encode(self, line: str) -> str:
        """Splits each compound in `line`."""
        return " ".join(self._encoded_tokens.map_tokens(line))

    def decode(self, line: str) -> str:
        """Joins compounds. Drops markers that have no word to apply to."""
        words: list[str] = []
        case_marker, filler = None, None
        for token in line.split():
            if token in (_UPPERCASE_MARKER, _LOWERCASE_MARKER):
                case_marker, filler = token, None
            elif match := _FILLER_MARKER.fullmatch(token):
                filler = match[1] if words and words[-1][0].isalnum() and not case_marker else None
            else:
                if not token[0].isalnum():
                    words.append(token)
                elif filler is not None:
                    words[-1] += filler + token.lower()
                elif case_marker:
                    is_uppercase = case_marker == _UPPERCASE_MARKER
                    words.append(token.capitalize() if is_uppercase else token.lower())
                else:
                    words.append(token)
                case_marker, filler = None, None
        return " ".join(words)

    @functools.cached_property
    def _encoded_tokens(self) -> TokenCache[str]:
        return TokenCache(self._encode_token)

    @functools.cached_property
    def _filler_set(self) -> frozenset[str]:
        return frozenset(["", *self.fillers])

    @functools.cached_property
    def _cased_parts(self) -> dict[str, str]:
        return {part.lower(): part for part in self.frequencies}

    def _encode_token(self, token: str) -> str:
        if not (token.isalpha() and 2 * _SHORT_PART_LENGTH <= len(token) <= _MAX_WORD_LENGTH):
            return token
        word = token.lower()
        split = self._find_best_split(word, _MIN_PART_LENGTH)
        word_count = self.frequencies.get(self._cased_parts.get(word, ""), 0)
        if len(split) <= 1 and word_count < _RARE_WORD_THRESHOLD:
            split = self._find_best_split(word, _SHORT_PART_LENGTH)
        if len(split) <= 1:
            return token
        tokens = (f"@{x}@" if index % 2 else self._cased_parts[x] for index, x in enumerate(split))
        case_marker = _LOWERCASE_MARKER if token[0].islower() else _UPPERCASE_MARKER
        encoded = " ".join([case_marker, *tokens])
        # The markers cannot represent word-internal capitals, as in `McDonalds`.
        return encoded if self.decode(encoded) == token else token

    def _find_best_split(self, word: str, min_length: int) -> _Split:
        # Dynamic programming, because there are exponentially many splits.
        # best_splits[index][part_count] is the highest sum of log-frequencies for word[:index], and
        # its split.
        best_splits: dict[int, dict[int, tuple[float, _Split]]] = defaultdict(dict)
        best_splits[0][0] = 0.0, ()
        for start in range(len(word) - min_length + 1):
            if start not in best_splits:
                continue
            for extension, weight, end in self._iterate_extensions(word, start, min_length):
                for part_count, (total, split) in best_splits[start].items():
                    if total + weight > best_splits[end].get(part_count + 1, (0,))[0]:
                        best_splits[end][part_count + 1] = total + weight, split + extension
        complete_splits = best_splits[len(word)]
        # Rounding makes equal means tie, and the fewest parts break a tie.
        best_count = max(
            sorted(complete_splits),
            key=lambda count: round(complete_splits[count][0] / count, 9),
            default=0,
        )
        return complete_splits[best_count][1] if best_count else ()

    def _iterate_extensions(
        self, word: str, start: int, min_length: int
    ) -> Iterator[tuple[_Split, float, int]]:
        """Yields each part and filler at `start`, the part's log-frequency, and the end index."""
        for end in range(start + min_length, len(word) + 1):
            if cased_part := self._cased_parts.get(part := word[start:end]):
                weight = math.log(self.frequencies[cased_part])
                if end == len(word):
                    yield (part,), weight, end
                for next_start in range(end, len(word) - min_length + 1):
                    if (filler := word[end:next_start]) in self._filler_set:
                        yield (part, filler), weight, next_start
