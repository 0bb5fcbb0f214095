"""Learns vowel harmony from a lexicon, if its language has any.

A harmony class is a set of vowels that alternate in the endings of one tag, and of which an earlier
vowel of the word selects one: `a` and `ä` in Finnish, or `a` and `e` in Turkish.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from morphnmt.morphology.inflection.suffix_index import get_common_prefix_length

_MAX_CLASS_COUNT = 10  # One for each digit.
_MAX_TABLE_COUNT = 100
_SAMPLE_SIZE = 500
_MAX_ENDINGS_PER_TAG = 12
_MIN_TRIGGER_COUNT = 5
_MIN_LIKELIHOOD_RATIO = 6
_MIN_ACCURACY = 0.85


class HarmonyClass(NamedTuple):
    """Vowels that alternate."""

    vowels: frozenset[str]
    triggers: Mapping[str, str]
    """The member of `vowels` that follows each vowel. Neutral vowels are absent."""
    default: str
    """The member of `vowels` in a word without a trigger."""

    def select_vowel(self, prefix: str) -> str:
        """Returns the member of `vowels` that the last trigger in `prefix` selects."""
        for letter in reversed(prefix):
            if letter in self.triggers:
                return self.triggers[letter]
        return self.default


class Harmony:
    """Converts endings to templates and back. In a template, digit `i` stands for `classes[i]`."""

    def __init__(self, classes: Sequence[HarmonyClass]) -> None:
        self.classes = classes
        self._digits = {x: str(index) for index, (vowels, *_) in enumerate(classes) for x in vowels}
        self._folding_table = str.maketrans(self._digits)

    def fold(self, word: str) -> str:
        """Returns `word` with every vowel of a class replaced by the class's digit."""
        return word.translate(self._folding_table) if self.classes else word

    def create_template(self, stem: str, ending: str) -> str:
        """Returns `ending` with a digit for each vowel that obeys harmony after `stem`."""
        if not self.classes:
            return ending
        template = ""
        for letter in ending:
            digit = self._digits.get(letter)
            is_harmonic = digit and self.classes[int(digit)].select_vowel(stem) == letter
            template += digit if digit and is_harmonic else letter
            stem += letter
        return template

    def attach(self, stem: str, template: str, trigger: str = "") -> str:
        """Returns `stem` and the ending for `template`, which harmonizes with `stem + trigger`."""
        if not self.classes:
            return stem + template
        ending = ""
        for letter in template:
            if letter.isdigit():
                ending += self.classes[int(letter)].select_vowel(stem + trigger + ending)
            else:
                ending += letter
        return stem + ending

    def find_trigger(self, lemma: str, forms: Iterable[str]) -> str:
        """Returns the vowel with which most endings of `forms` violate harmony, or "".

        Such lemmas are loans (Turkish `saat`, `saatler`) or compounds (Finnish `maantie`,
        `maantiellä`).
        """
        triggers: Counter[str] = Counter()
        for form in forms if self.classes else ():
            start = get_common_prefix_length(lemma, form)
            for index, letter in enumerate(form[start:], start):
                if digit := self._digits.get(letter):
                    is_harmonic = self.classes[int(digit)].select_vowel(form[:index]) == letter
                    triggers["" if is_harmonic else letter] += 1
                    break
        return max(triggers, key=triggers.__getitem__, default="")


def learn_harmony(tables: Iterable[Mapping[str, str]]) -> Harmony:
    """Returns the harmony in `tables`, each of which has one tag's forms by lemma."""
    samples = [
        list(table.items())[:: 1 + len(table) // _SAMPLE_SIZE]
        for table in itertools.islice(tables, _MAX_TABLE_COUNT)
    ]
    vowels = _find_vowels(sorted({lemma for sample in samples for lemma, _ in sample}))
    splits = [list(itertools.starmap(_split_form, sample)) for sample in samples]
    words = itertools.chain.from_iterable(splits)
    contexts = Counter(context for word in words for context in _iterate_contexts(*word, vowels))
    alternations = sum(map(_count_alternations, splits), Counter[tuple[str, str]]())
    classes: dict[str, HarmonyClass] = {}
    for pair, _ in alternations.most_common():
        members = frozenset().union(*(classes[x].vowels if x in classes else x for x in pair))
        if members <= vowels and (merged := _fit_class(members, contexts)):
            classes |= dict.fromkeys(members, merged)
    return Harmony(
        [classes[x] for x in sorted(classes) if x == min(classes[x].vowels)][:_MAX_CLASS_COUNT]
    )


def _split_form(lemma: str, form: str) -> tuple[str, str]:
    length = get_common_prefix_length(lemma, form)
    return form[:length], form[length:]


def _find_vowels(words: Iterable[str]) -> set[str]:
    """Returns the smaller of two sets of letters between which `words` alternate most.

    This is Sukhotin's algorithm, except that a letter may return to the consonants.
    """
    neighbors: dict[str, Counter[str]] = defaultdict(Counter)
    for (left, right), count in Counter(itertools.pairwise(" ".join(words))).items():
        if left != right and " " not in (left, right):
            neighbors[left][right] += count
            neighbors[right][left] += count
    vowels: set[str] = set()

    def compute_gain(letter: str) -> int:
        is_vowel = letter in vowels
        return sum(n if (x in vowels) == is_vowel else -n for x, n in neighbors[letter].items())

    while neighbors and compute_gain(letter := max(neighbors, key=compute_gain)) > 0:
        vowels ^= {letter}
    return min(vowels, neighbors.keys() - vowels, key=len)


def _iterate_contexts(stem: str, ending: str, vowels: Set[str]) -> Iterator[tuple[str, str]]:
    """Yields each vowel of `ending` that follows a consonant, after all vowels that precede it."""
    form = stem + ending
    for index in range(max(1, len(stem)), len(form)):
        if form[index] in vowels and form[index - 1] not in vowels:
            yield "".join(x for x in form[:index] if x in vowels), form[index]


def _count_alternations(splits: Iterable[tuple[str, str]]) -> Counter[tuple[str, str]]:
    """Counts the letter pairs by which frequent endings of equal length differ."""
    endings = Counter(ending for _, ending in splits).most_common(_MAX_ENDINGS_PER_TAG)
    alternations: Counter[tuple[str, str]] = Counter()
    for (first, _), (second, count) in itertools.combinations(endings, 2):
        if len(first) == len(second) > 1:
            pairs = [(min(x), max(x)) for x in zip(first, second, strict=True) if x[0] != x[1]]
            if 2 * len(pairs) <= len(first):
                alternations.update(dict.fromkeys(pairs, count))
    return alternations


def _fit_class(members: frozenset[str], contexts: Counter[tuple[str, str]]) -> HarmonyClass | None:
    """Returns the class of `members`, or None unless the preceding vowel mostly predicts them."""
    samples = [(*context, count) for context, count in contexts.items() if context[1] in members]
    predecessors: dict[str, Counter[str]] = {vowel: Counter() for vowel in sorted(members)}
    for preceding, vowel, count in samples:
        predecessors[vowel][preceding[-1:]] += count
    # Likelihoods keep a neutral vowel from being a trigger of the most frequent member.
    triggers = {
        trigger: vowel
        for vowel, counts in predecessors.items()
        for trigger, count in counts.items()
        if trigger and count >= _MIN_TRIGGER_COUNT
        if all(
            count * other.total() > _MIN_LIKELIHOOD_RATIO * other[trigger] * counts.total()
            for other in predecessors.values()
            if other is not counts
        )
    }
    if any(triggers.get(vowel) != vowel for vowel in members):  # Harmony is assimilation.
        return None
    default_counts: Counter[str] = Counter()
    for preceding, vowel, count in samples:
        default_counts[vowel] += count * triggers.keys().isdisjoint(preceding)
    default = max(predecessors, key=lambda x: default_counts[x] / predecessors[x].total())
    result = HarmonyClass(members, triggers, default)
    is_correct: Counter[bool] = Counter()
    for preceding, vowel, count in samples:
        is_correct[result.select_vowel(preceding) == vowel] += count
    return result if is_correct[True] >= _MIN_ACCURACY * is_correct.total() else None
