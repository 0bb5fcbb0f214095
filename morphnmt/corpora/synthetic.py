"""Generates a synthetic English-German corpus from a seeded grammar.

Its German has agreement, four cases, umlaut plurals, compounds and verb-second word order.
Some inflected forms are held out of the training set, though other forms of those words are not.
The sparse corpus has more words, and holds out forms of simple nouns, adjectives and verbs too.
"""

import functools
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from morphnmt.corpora import synthetic_lexicon as lexicon
from morphnmt.corpora import synthetic_sparse_lexicon as sparse_lexicon
from morphnmt.corpora.synthetic_lexicon import Case, Noun, Verb

Pair = tuple[str, str]
SplitName = Literal["train", "dev", "test", "sparse_train", "sparse_dev", "sparse_test"]

_COMPOUNDS = [
    head.create_compound(*modifier)
    for modifier in lexicon.MODIFIERS
    for head in lexicon.INANIMATE_NOUNS
]
# The case and `is_plural` of the paradigm cells whose forms may be held out.
_OBLIQUE_CELLS: tuple[tuple[Case, bool], ...] = (("dative", True), ("genitive", False))
_HELD_OUT_FORM_COUNT = 24
_SPARSE_HELD_OUT_FRACTION = 0.5


@dataclass(frozen=True)
class _Vocabulary:
    animate_nouns: Sequence[Noun]
    inanimate_nouns: Sequence[Noun]
    adjectives: Sequence[Pair]
    verbs: Sequence[Verb]
    compound_probability: float


_BASIC_VOCABULARY = _Vocabulary(
    lexicon.ANIMATE_NOUNS, lexicon.INANIMATE_NOUNS, lexicon.ADJECTIVES, lexicon.VERBS, 0.6
)
_SPARSE_VOCABULARY = _Vocabulary(
    [*lexicon.ANIMATE_NOUNS, *sparse_lexicon.ANIMATE_NOUNS],
    [*lexicon.INANIMATE_NOUNS, *sparse_lexicon.INANIMATE_NOUNS],
    [*lexicon.ADJECTIVES, *sparse_lexicon.ADJECTIVES],
    [*lexicon.VERBS, *sparse_lexicon.VERBS],
    0.2,
)


@dataclass(frozen=True)
class SyntheticCorpus:
    """English-German pairs by split, and the German forms that `train` does not contain."""

    train: list[Pair]
    dev: list[Pair]
    test: list[Pair]
    held_out_forms: frozenset[str]


def generate_corpus(
    seed: int = 0,
    train_size: int = 8000,
    dev_size: int = 200,
    test_size: int = 200,
    is_sparse: bool = False,
) -> SyntheticCorpus:
    """Returns `train_size`, `dev_size` and `test_size` distinct pairs.

    Half of the dev pairs and half of the test pairs contain a held-out form.
    """
    rng = random.Random(seed)
    held_out_forms = frozenset(_sample_held_out_forms(rng, is_sparse))
    vocabulary = _SPARSE_VOCABULARY if is_sparse else _BASIC_VOCABULARY
    pairs = _Grammar(rng, vocabulary).generate_distinct_pairs()

    def take_pairs(count: int, has_held_out_form: bool) -> list[Pair]:
        matching_pairs = (
            pair
            for pair in pairs
            if held_out_forms.isdisjoint(split_words(pair[1])) != has_held_out_form
        )
        return list(itertools.islice(matching_pairs, count))

    def take_mixed_pairs(count: int) -> list[Pair]:
        return rng.sample(
            take_pairs(count // 2, True) + take_pairs(count - count // 2, False), count
        )

    return SyntheticCorpus(
        take_pairs(train_size, False),
        take_mixed_pairs(dev_size),
        take_mixed_pairs(test_size),
        held_out_forms,
    )


def get_split(name: SplitName) -> list[Pair]:
    """Returns the split `train`, `dev` or `test`, of the sparse corpus after a prefix `sparse_`."""
    split = name.removeprefix("sparse_")
    return getattr(_get_default_corpus(is_sparse=split != name), split)


_get_default_corpus = functools.cache(generate_corpus)


def split_words(sentence: str) -> list[str]:
    """Returns the words of a generated `sentence`, without the final period."""
    return sentence.removesuffix(".").split()


def _sample_held_out_forms(rng: random.Random, is_sparse: bool) -> list[str]:
    """Samples among the German forms whose English word also translates to another form."""
    if not is_sparse:
        return rng.sample(sorted(_collect_oblique_forms(_COMPOUNDS)), _HELD_OUT_FORM_COUNT)
    words = _SPARSE_VOCABULARY
    forms = _collect_oblique_forms([*words.animate_nouns, *words.inanimate_nouns, *_COMPOUNDS])
    forms.update(stem + ending for _, stem in words.adjectives for ending in ("er", "es"))
    forms.update(plural for _, (_, plural), _ in sparse_lexicon.VERBS)
    return rng.sample(sorted(forms), int(_SPARSE_HELD_OUT_FRACTION * len(forms)))


def _collect_oblique_forms(nouns: Sequence[Noun]) -> set[str]:
    return {
        noun.get_form(*cell)
        for noun in nouns
        for cell in _OBLIQUE_CELLS
        if noun.get_form(*cell) not in (noun.singular, noun.plural)
    }


class _Grammar:
    def __init__(self, rng: random.Random, vocabulary: _Vocabulary) -> None:
        self._rng = rng
        self._vocabulary = vocabulary

    def generate_distinct_pairs(self) -> Iterator[Pair]:
        """Yields sentence pairs indefinitely, without duplicates."""
        seen_pairs = set()
        while True:
            if (pair := self._sample_sentence()) not in seen_pairs:
                seen_pairs.add(pair)
                yield pair

    def _sample_sentence(self) -> Pair:
        is_plural = self._sample_bool(0.4)
        animate_nouns = self._vocabulary.animate_nouns
        subject = self._sample_noun_phrase(animate_nouns, "nominative", is_plural)
        english_verb, german_verb, case = self._rng.choice(self._vocabulary.verbs)
        verb = english_verb[is_plural], german_verb[is_plural]
        nouns = animate_nouns if case == "dative" else self._choose_inanimate_nouns()
        complements = [self._sample_noun_phrase(nouns, case, self._sample_bool(0.4))]
        if self._sample_bool(0.25):
            nouns = animate_nouns
            english, german = self._sample_noun_phrase(nouns, "genitive", self._sample_bool(0.4))
            complements.append((f"of {english}", german))
        elif self._sample_bool(0.7):
            english, german, case = self._rng.choice(lexicon.PREPOSITIONS)
            nouns = self._choose_inanimate_nouns()
            noun_phrase = self._sample_noun_phrase(nouns, case, self._sample_bool(0.5))
            complements += [(english, german), noun_phrase]
        english_order = german_order = [subject, verb, *complements]
        if self._sample_bool(0.25):
            adverb = self._rng.choice(lexicon.ADVERBS)
            english_order = [adverb, subject, verb, *complements]
            german_order = [adverb, verb, subject, *complements]
        return (
            _format_sentence([english for english, _ in english_order]),
            _format_sentence([german for _, german in german_order]),
        )

    def _sample_noun_phrase(self, nouns: Sequence[Noun], case: Case, is_plural: bool) -> Pair:
        noun = self._rng.choice(nouns)
        column = 3 if is_plural else "mfn".index(noun.gender)
        # A plural without an article cannot mark the genitive.
        is_definite = self._sample_bool(0.6) or (is_plural and case == "genitive")
        english = noun.english_plural if is_plural else noun.english
        german = noun.get_form(case, is_plural)
        if self._sample_bool(0.5):
            adjective, stem = self._rng.choice(self._vocabulary.adjectives)
            endings = (
                lexicon.ENDINGS_AFTER_DEFINITE if is_definite else lexicon.ENDINGS_AFTER_INDEFINITE
            )
            english, german = f"{adjective} {english}", f"{stem}{endings[case][column]} {german}"
        if is_definite:
            return f"the {english}", f"{lexicon.DEFINITE_ARTICLES[case][column]} {german}"
        if is_plural:
            return english, german
        article = "an" if english[0] in "aeiou" else "a"
        return f"{article} {english}", f"{lexicon.INDEFINITE_ARTICLES[case][column]} {german}"

    def _choose_inanimate_nouns(self) -> Sequence[Noun]:
        is_compound = self._sample_bool(self._vocabulary.compound_probability)
        return _COMPOUNDS if is_compound else self._vocabulary.inanimate_nouns

    def _sample_bool(self, probability: float) -> bool:
        return self._rng.random() < probability


def _format_sentence(phrases: list[str]) -> str:
    sentence = " ".join(phrases)
    return f"{sentence[0].upper()}{sentence[1:]}."
