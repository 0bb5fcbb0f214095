"""Inflects a lemma by a vote among several derivations of the form.

- The lemma is rewritten like the tag's other lemmas.
- Each of the lemma's nearest known forms is rewritten: `kädessä` to `kädestä`.
- The lemma is inflected for a pivot, which is a similar and larger tag, and then rewritten.

Two tags that share few lemmas use the rewrites of all pairs of tags that differ in the same values.
A rare tag thus gets its clitic from other cases, and its stem alternation from the plain case.

Scores use only basic arithmetic, in a fixed order, so that they are equal on every machine.
"""

import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from morphnmt.morphology.inflection.attestation import Attestation
from morphnmt.morphology.inflection.lexicon import Lexicon
from morphnmt.morphology.inflection.suffix_rules import SuffixRules
from morphnmt.morphology.inflection.tag_index import Values, parse_values

_LEMMA_WEIGHT = 4.0
_FORM_WEIGHT = 2.0
_UNCHANGED_FORM_WEIGHT = 0.1
_DECISIVE_PROBABILITY = 0.97  # A rewrite of the lemma above it needs no further votes.
_MAX_SOURCE_FORMS = 3
_MAX_CANDIDATES = 5
_MIN_PAIR_EXAMPLES = 30
_MAX_EXAMPLES = 200
_MAX_POOLED_EXAMPLES_PER_PAIR = 50
_MAX_POOLED_DISTANCE = 4
_CACHE_SIZE = 1 << 12


class RuleVoting:
    """Predicts unseen forms from the examples in `lexicon`."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._attestation = Attestation(lexicon)
        cache = functools.lru_cache(_CACHE_SIZE)
        self._get_pivots = cache(lambda tag: lexicon.tag_index.find_pivots(tag))
        self._get_lemma_rules = cache(self._learn_lemma_rules)
        self._get_pair_rules = cache(self._learn_pair_rules)
        self._get_pooled_rules = cache(self._learn_pooled_rules)

    def inflect(self, tag: str, lemma: str, paradigm: Mapping[str, str]) -> str | None:
        """Returns the form of `lemma` for `tag`, or None if no rule applies.

        `paradigm` has the lemma's other known forms by tag, without their `Affix`.
        """
        scores: dict[str, float] = defaultdict(float)
        for weight, probabilities in self._iterate_votes(tag, lemma, paradigm):
            for form, probability in probabilities.items():
                # Squaring ranks one confident derivation above two uncertain ones.
                scores[form] += weight * probability * probability
        if not scores:
            return None
        best_form = max(
            heapq.nlargest(_MAX_CANDIDATES, scores, key=scores.__getitem__),
            key=lambda x: scores[x] * self._attestation.compute_weight(lemma, x, paradigm.values()),
        )
        affix_tag = tag if self._lexicon.forms[tag] else self._get_pivots(tag)[0]
        return self._lexicon.affixes[affix_tag].attach(lemma, best_form)

    def convert_form(self, form: str, source_tag: str, tag: str) -> str:
        """Returns `form` rewritten like the other forms of `source_tag`, or else unchanged."""
        trigger = self._lexicon.harmony.find_trigger(form, ())
        forms = self._get_pair_rules(source_tag, tag).rewrite(form, trigger)
        return max(forms, key=forms.__getitem__, default=form)

    def _iterate_votes(
        self, tag: str, lemma: str, paradigm: Mapping[str, str]
    ) -> Iterator[tuple[float, Mapping[str, float]]]:
        """Yields the weight of each derivation, and its probability for each form."""
        trigger = self._lexicon.harmony.find_trigger(lemma, paradigm.values())
        forms = self._get_lemma_rules(tag).rewrite(lemma, trigger)
        yield _LEMMA_WEIGHT, forms
        if max(forms.values(), default=0) > _DECISIVE_PROBABILITY:
            return
        get_distance = functools.partial(self._lexicon.compute_distance, tag)
        inflected_tags = (source for source, form in paradigm.items() if form != lemma)
        for source in heapq.nsmallest(_MAX_SOURCE_FORMS, inflected_tags, key=get_distance):
            rules = self._get_pair_rules(source, tag)
            yield _FORM_WEIGHT, rules.rewrite(paradigm[source], trigger)
        for pivot in self._get_pivots(tag):
            if pivot in paradigm:
                forms = {paradigm[pivot]: 1.0}
            else:
                forms = self._get_lemma_rules(pivot).rewrite(lemma, trigger)
            if forms:
                form = max(forms, key=forms.__getitem__)
                rules = self._get_pair_rules(pivot, tag)
                yield _FORM_WEIGHT * forms[form], rules.rewrite(form, trigger)
                similarity = 1 / max(1, get_distance(pivot)[0])
                yield _UNCHANGED_FORM_WEIGHT * forms[form], {form: similarity}

    def _learn_lemma_rules(self, tag: str) -> SuffixRules:
        return SuffixRules(self._lexicon.affixes[tag].bare_forms.items(), self._lexicon.harmony)

    def _learn_pair_rules(self, source_tag: str, target_tag: str) -> SuffixRules:
        examples = self._sample_examples(source_tag, target_tag, _MAX_EXAMPLES)
        source_values, target_values = parse_values(source_tag), parse_values(target_tag)
        is_distant = len(source_values ^ target_values) > _MAX_POOLED_DISTANCE
        if len(examples) >= (1 if is_distant else _MIN_PAIR_EXAMPLES):
            return SuffixRules(examples, self._lexicon.harmony)
        return self._get_pooled_rules(source_values - target_values, target_values - source_values)

    def _learn_pooled_rules(self, removed: Values, added: Values) -> SuffixRules:
        examples = (
            example
            for tags in self._lexicon.tag_index.iterate_pairs(removed, added)
            for example in self._sample_examples(*tags, _MAX_POOLED_EXAMPLES_PER_PAIR)
        )
        return SuffixRules(itertools.islice(examples, _MAX_EXAMPLES), self._lexicon.harmony)

    def _sample_examples(
        self, source_tag: str, target_tag: str, max_count: int
    ) -> list[tuple[str, str]]:
        """Returns both forms of up to `max_count` lemmas that have both tags."""
        sources = self._lexicon.affixes[source_tag].bare_forms
        targets = self._lexicon.affixes[target_tag].bare_forms
        lemmas = sorted(sources.keys() & targets.keys())
        return [(sources[x], targets[x]) for x in lemmas[:: 1 + len(lemmas) // max_count]]
