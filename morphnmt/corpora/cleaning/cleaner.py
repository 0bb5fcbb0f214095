"""The filters that judge one normalized pair at a time, fitted to a sample of the corpus."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from morphnmt.corpora.cleaning.language import LanguageFilter, detect_wrong_language
from morphnmt.corpora.cleaning.lengths import measure_length
from morphnmt.corpora.cleaning.numbers import have_mismatched_numbers
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.parallel import SentencePair
from morphnmt.errors import UserError
from morphnmt.text.languages import is_same_language
from morphnmt.text.tokenizer import LETTERS, extract_words

# Added to both lengths, since the ratio varies more for short lines.
_LENGTH_SMOOTHING = 10
# Shorter text is often localized by case or punctuation alone: `o-ring`, `1,000.50 mg`.
_MIN_COPY_WORD_COUNT = 4
_MIN_CHECKED_PAIR_COUNT = 10
_MIN_SENTENCE_LENGTH = 30  # CLD2 misreads lists of names and terms
_MIN_IDENTICAL_FRACTION = 0.95
_MIN_WRONG_LANGUAGE_FRACTION = 0.8


@dataclass(frozen=True)
class Cleaner:
    """Applies the filters of `Cleaning` that need no other pairs."""

    settings: Cleaning
    languages: Sequence[str]
    sqrt_median_ratio: float
    """The square root of the median ratio of target length to source length."""
    language_filters: tuple[LanguageFilter, LanguageFilter] | None

    @classmethod
    def fit(
        cls, settings: Cleaning, languages: Sequence[str], sample: Sequence[SentencePair]
    ) -> "Cleaner":
        """Returns the cleaner for the corpus of which `sample` has non-empty pairs."""
        translated = [(source, target) for source, target in sample if source != target]
        ratios = [measure_length(target) / measure_length(source) for source, target in translated]
        sources, targets = [pair[0] for pair in translated], [pair[1] for pair in translated]
        language_filters = None
        if settings.wrong_language:
            language_filters = (
                LanguageFilter.fit(languages[0], languages[1], sources, targets),
                LanguageFilter.fit(languages[1], languages[0], targets, sources),
            )
        return cls(
            settings, languages, math.sqrt(statistics.median(ratios or [1])), language_filters
        )

    def get_drop_reason(self, source: str, target: str) -> str | None:
        """Returns why the pair is dropped, or None. An empty side is left to `Limits`."""
        if not (source and target):
            return None
        if self.settings.untranslated and self._is_untranslated(source, target):
            return "untranslated"
        max_ratio = self.settings.length_ratio
        if max_ratio and not 1 / max_ratio <= self._get_length_ratio(source, target) <= max_ratio:
            return "length_ratio"
        if (filters := self.language_filters) and (
            filters[0].is_wrong_language(source, target)
            or filters[1].is_wrong_language(target, source)
        ):
            return "wrong_language"
        if self.settings.mismatched_numbers and have_mismatched_numbers(
            source, target, self.languages
        ):
            return "mismatched_numbers"
        return None

    def _is_untranslated(self, source: str, target: str) -> bool:
        """Returns whether the sides are equal, or are sentences with the same words."""
        # Most pairs differ in their first word, which spares extracting all words.
        is_different = _find_first_word(source) != _find_first_word(target)
        if is_different or is_same_language(*self.languages):
            return False
        words = extract_words(source)
        return source == target or (
            len(words) >= _MIN_COPY_WORD_COUNT and words == extract_words(target)
        )

    def _get_length_ratio(self, source: str, target: str) -> float:
        target_length = measure_length(target) / self.sqrt_median_ratio + _LENGTH_SMOOTHING
        return target_length / (measure_length(source) * self.sqrt_median_ratio + _LENGTH_SMOOTHING)


def check_sides_differ(languages: Sequence[str], sample: Sequence[SentencePair]) -> None:
    """Raises `UserError` if `sample` shows that the target is a copy of the source."""
    # Variants of one language may differ in very few pairs.
    min_fraction = 1 if is_same_language(*languages) else _MIN_IDENTICAL_FRACTION
    identical_count = sum(source == target for source, target in sample)
    if len(sample) >= _MIN_CHECKED_PAIR_COUNT and identical_count >= min_fraction * len(sample):
        raise UserError(
            "the source and the target are the same text; to accept that, set "
            "Cleaning.untranslated=False and Cleaning.wrong_language=False"
        )


def check_languages(languages: Sequence[str], sample: Sequence[SentencePair]) -> None:
    """Raises `UserError` if most sentences on a side of `sample` are in one other language."""
    pairs = [(source, target) for source, target in sample if source != target]
    for index, side in enumerate(("source", "target")):
        lines = [x[index] for x in pairs if measure_length(x[index]) >= _MIN_SENTENCE_LENGTH]
        if len(lines) < _MIN_CHECKED_PAIR_COUNT:
            continue
        expected, other = languages[index], languages[1 - index]
        counts = Counter(detect_wrong_language(line, expected, other) for line in lines)
        ((detected, count),) = counts.most_common(1)
        if detected and count >= _MIN_WRONG_LANGUAGE_FRACTION * len(lines):
            is_swapped = is_same_language(detected, other)
            raise UserError(
                f"the {side} is mostly in the language {detected}, not {expected}; "
                f"{'swap the sides' if is_swapped else 'correct the language code'}, "
                "or set Cleaning.wrong_language=False"
            )


def _find_first_word(line: str) -> str:
    match = LETTERS.search(line)
    return match[0].lower() if match else ""
