"""Corrects analyses from which the generator does not reproduce the word.

An analysis may be wrong, or may omit a morpheme: a Turkish treebank gives `gözlükler` (glasses)
the lemma and the tag of `gözler` (eyes). The word then takes another tag of its lemma, or the
stem that it inflects regularly, `gözlük`. A true variant, such as `Turmes` beside `Turms`, has
neither.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator

from morphnmt.morphology.inflection.lexicon import EntryCounts, Lexicon, get_pos
from morphnmt.morphology.inflection.suffix_index import get_common_prefix_length
from morphnmt.morphology.inflection.suffix_rules import SuffixRules
from morphnmt.text.stage import TokenCache

_MIN_REGULAR_COUNT = 3
_MIN_REGULAR_FRACTION = 0.01
_MIN_IRREGULAR_COUNT = 3
_MIN_IRREGULAR_FRACTION = 0.8
_MIN_STEM_PROBABILITY = 0.2
_MIN_MORPHEME_LENGTH = 2


class Reanalyzer:
    """Analyzes lowercase forms with the entries and the regular endings of `lexicon`."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._lemmas = TokenCache(lambda tag: {y: x for x, y in lexicon.forms[tag].items()})
        self._get_tags_by_form = functools.lru_cache(1 << 14)(self._group_tags_by_form)
        self._rule_counts = TokenCache(self._count_rules)
        self._stem_rules = TokenCache(self._learn_stem_rules)

    def iterate_analyses(self, tag: str, lemma: str, form: str) -> Iterator[tuple[str, str]]:
        """Yields the tags and lemmas of `form` to try, best first, `tag` and `lemma` among them."""
        if self._lexicon.forms[tag].get(lemma) != form and form in self._lemmas[tag]:
            yield tag, self._lemmas[tag][form]
        yield tag, lemma
        if other_tag := self._find_other_tag(tag, lemma, form):
            yield other_tag, lemma
        if (stem := self._predict_stem(tag, lemma, form)) != lemma:
            yield tag, stem

    def correct_counts(self, counts: EntryCounts) -> EntryCounts:
        """Returns `counts` with a stem as the lemma where one is better.

        The most regular entries come first, so that `learn_lexicon` prefers them in a tie.
        """
        rule_counts = {entry: self._get_rule_count(*entry) for entry in counts}
        totals: Counter[tuple[str, str]] = Counter()
        for (tag, lemma, _), count in counts.items():
            totals[tag, lemma] += count
        corrected_counts: EntryCounts = Counter()
        for entry in sorted(counts, key=rule_counts.__getitem__, reverse=True):
            tag, lemma, form = entry
            # An irregular form that is frequent and has almost no competitor is correct.
            min_count = max(_MIN_IRREGULAR_COUNT, _MIN_IRREGULAR_FRACTION * totals[tag, lemma])
            is_plausible = counts[entry] >= min_count or self._is_regular(tag, rule_counts[entry])
            stem = self._correct_lemma(tag, lemma, form, is_plausible)
            corrected_counts[tag, stem, form] += counts[entry]
        return corrected_counts

    def _correct_lemma(self, tag: str, lemma: str, form: str, is_plausible: bool) -> str:
        if (stem := self._harmonize_lemma(lemma, form)) != lemma:
            return stem
        if self._lexicon.forms[tag][lemma] != form:  # A more frequent form has this analysis.
            has_other_tag = form in self._get_tags_by_form(get_pos(tag), lemma)
            return lemma if has_other_tag else self._predict_stem(tag, lemma, form)
        if is_plausible:
            return lemma
        stem = self._predict_stem(tag, lemma, form)
        is_derived = len(stem) >= len(lemma) + _MIN_MORPHEME_LENGTH
        return stem if is_derived and not self._has_usual_stem(tag, lemma, form) else lemma

    def _has_usual_stem(self, tag: str, lemma: str, form: str) -> bool:
        """Returns whether most other forms of `lemma` have the stem of `form`: `kuře`, `kuřete`."""
        stem = form[: get_common_prefix_length(lemma, form) + _MIN_MORPHEME_LENGTH]
        other_forms = self._get_tags_by_form(get_pos(tag), lemma).keys() - {lemma, form}
        return 2 * sum(other.startswith(stem) for other in other_forms) > len(other_forms)

    def _find_other_tag(self, tag: str, lemma: str, form: str) -> str | None:
        """Returns the tag nearest to `tag` for which `lemma` has `form`."""
        tags = self._get_tags_by_form(get_pos(tag), lemma).get(form, ())
        return min(tags, key=functools.partial(self._lexicon.compute_distance, tag), default=None)

    def _group_tags_by_form(self, pos: str, lemma: str) -> dict[str, list[str]]:
        tags_by_form: dict[str, list[str]] = {}
        for tag in self._lexicon.get_tags(pos, lemma):
            tags_by_form.setdefault(self._lexicon.forms[tag][lemma], []).append(tag)
        return tags_by_form

    def _harmonize_lemma(self, lemma: str, form: str) -> str:
        """Returns `lemma` with the vowels of `form`, if it is a clitic such as `mi` in `musun`."""
        stem, fold = form[: len(lemma)], self._lexicon.harmony.fold
        return stem if stem != lemma and fold(stem) == fold(lemma) else lemma

    def _predict_stem(self, tag: str, lemma: str, form: str) -> str:
        """Returns the stem that `form` inflects regularly, or `lemma` if that is longer."""
        if self._lexicon.affixes[tag].text:  # Suffix rules would leave the affix in the stem.
            return lemma
        stems = self._stem_rules[tag].rewrite(form)
        stem = max(stems, key=stems.__getitem__, default="")
        return stem if len(stem) >= len(lemma) and stems[stem] >= _MIN_STEM_PROBABILITY else lemma

    def _learn_stem_rules(self, tag: str) -> SuffixRules:
        examples = (
            (form, lemma)
            for lemma, form in self._lexicon.forms[tag].items()
            if self._is_regular(tag, self._get_rule_count(tag, lemma, form))
        )
        return SuffixRules(examples, self._lexicon.harmony)

    def _is_regular(self, tag: str, rule_count: int) -> bool:
        lemma_count = len(self._lexicon.forms[tag])
        return rule_count >= max(_MIN_REGULAR_COUNT, _MIN_REGULAR_FRACTION * lemma_count)

    def _get_rule_count(self, tag: str, lemma: str, form: str) -> int:
        """Returns how many lemmas of `tag` have the suffix replacement from `lemma` to `form`."""
        return self._rule_counts[tag][self._extract_rule(lemma, form)]

    def _count_rules(self, tag: str) -> Counter[str]:
        return Counter(itertools.starmap(self._extract_rule, self._lexicon.forms[tag].items()))

    def _extract_rule(self, lemma: str, form: str) -> str:
        length = get_common_prefix_length(lemma, form)
        return self._lexicon.harmony.fold(f"{lemma[length:]} {form[length:]}")
