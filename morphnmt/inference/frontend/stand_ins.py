"""Chooses stand-ins: names and numbers that a model copies, to replace text that it would not."""

import functools
from collections.abc import Callable, Iterator
from decimal import Decimal

from morphnmt.inference.frontend.alignment import TokenScorer
from morphnmt.pipeline.fitted import LanguagePipeline, Pipeline
from morphnmt.text.locales import get_plural_category
from morphnmt.text.numbers import is_small_integer

# Brands and acronyms keep their spelling in languages that transliterate personal names.
_STAND_IN_NAMES = (
    *("John", "Tom", "Peter", "David", "Paul", "Martin", "Alex", "Michael", "Robert", "Thomas"),
    *("Daniel", "Adam", "Maria", "Laura", "Obama", "Elvis", "Texas", "London", "Berlin", "Boston"),
    *("Chicago", "China", "Google", "Apple", "Facebook", "Twitter", "Microsoft", "Amazon", "Nike"),
    *("Disney", "Walmart", "Toyota", "IBM", "BMW", "BBC", "CNN", "NASA", "BMX", "DJ"),
)
_STAND_IN_NUMBERS = [*range(2, 61), *range(70, 101, 5), *range(200, 1001, 100), *range(1995, 2017)]
_YEAR_RANGE = range(1100, 2100)
# A stand-in of the same class is preferred unless another is this much more probable, in nats.
_CLASS_BONUS = 3.0
_SUBWORD_PENALTY = 5.0  # in nats


class StandIns:
    """Ranks a fixed list of stand-ins by the model's probability of copying them.

    `normalize` converts text to the model's typography. The model is queried on first use.
    """

    def __init__(
        self, pipeline: Pipeline, score_tokens: TokenScorer, normalize: Callable[[str], str]
    ) -> None:
        self._pipeline = pipeline
        self._score_tokens = score_tokens
        self._rankings: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
        self._names = list(map(normalize, _STAND_IN_NAMES))

    @functools.cached_property
    def names(self) -> list[str]:
        """The names, best first. A model can miscopy one subword of a longer name."""
        to_ids, scores = self._pipeline.subwords.to_ids, self._copy_scores
        return sorted(
            self._names, key=lambda name: _SUBWORD_PENALTY * len(to_ids(name)) - scores[name]
        )

    def rank_numbers(self, value: Decimal | None) -> Iterator[str]:
        """Yields the stand-ins for `value`, best first. A noun after one has the same form."""
        is_year = value is not None and value == int(value) and int(value) in _YEAR_RANGE
        key = is_year, self._get_plural_categories(value or Decimal(100))
        if key not in self._rankings:
            self._rankings[key] = self._sort_numbers(*key)
        yield from self._rankings[key]

    def _sort_numbers(self, is_year: bool, categories: tuple[str, ...]) -> list[str]:
        def get_rank(number: int) -> tuple[bool, float]:
            is_large_count = not is_small_integer(number) and number not in _YEAR_RANGE
            bonus = _CLASS_BONUS * (number in _YEAR_RANGE if is_year else is_large_count)
            has_same_forms = self._get_plural_categories(Decimal(number)) == categories
            return has_same_forms, self._copy_scores[str(number)] + bonus

        return list(map(str, sorted(_STAND_IN_NUMBERS, key=get_rank, reverse=True)))

    def _get_plural_categories(self, value: Decimal) -> tuple[str, ...]:
        sides = self._pipeline.source, self._pipeline.target
        return tuple(get_plural_category(side.language, value) for side in sides)

    @functools.cached_property
    def _copy_scores(self) -> dict[str, float]:
        words = [*self._names, *map(str, _STAND_IN_NUMBERS)]
        sides = self._pipeline.source, self._pipeline.target
        # A model copies many more words as a one-word input than in a sentence.
        pairs = [tuple(_encode_literally(side, f"{x}, {x}.") for side in sides) for x in words]
        scores = self._score_tokens([(source, target) for source, target in pairs])
        return {
            word: float(token_scores.sum())
            for word, token_scores in zip(words, scores, strict=True)
        }


def _encode_literally(side: LanguagePipeline, text: str) -> list[int]:
    """Returns the ids of `text` without morphology, whose analyzer may not be installed."""
    for stage in side.shared_stages:
        text = stage.encode(text)
    return side.subwords.to_ids(text)
