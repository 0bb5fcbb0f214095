"""Finds the forms of a word that differ from it in one feature."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from morphnmt.evaluation.contrastive.features import (
    can_realize,
    find_changed_feature,
    get_values,
    list_conflicts,
)
from morphnmt.morphology.features import get_word_class
from morphnmt.morphology.inflection.lexicon import get_pos
from morphnmt.morphology.inflection.suffix_rules import SuffixRules
from morphnmt.morphology.lemma_tag import AnnotatedToken, LemmaTag
from morphnmt.text.stage import TokenCache

_ENDING_LENGTH = 2
_MIN_DOUBLET_PROBABILITY = 0.03
_MIN_EVIDENCE_COUNT = 10
_MIN_VALUE_FRACTION = 0.05


class Variant(NamedTuple):
    """A lowercase form that differs from the original one in `feature`."""

    form: str
    feature: str
    original_value: str
    value: str


class VariantFinder:
    """Takes variants from the lexicon of `stage`, so each is a form that occurs in a corpus.

    The lexicon has tagging errors, and no frequencies. `tokens` of running text correct that.
    """

    def __init__(self, stage: LemmaTag, tokens: Iterable[AnnotatedToken]) -> None:
        self._stage = stage
        self._lexicon = lexicon = stage.word_generator.lexicon
        self._rules = TokenCache(lambda x: SuffixRules(lexicon.forms[x].items(), lexicon.harmony))
        self._equivalent_tags = TokenCache(self._list_equivalent_tags)
        self._observed_tags = defaultdict(list)
        for token in tokens:
            self._observed_tags[stage.casing.lower(token.form)].append(token.tag)
        self.find_variants = functools.cache(self._find_variants)

    def _find_variants(self, token: AnnotatedToken) -> list[Variant]:
        """Returns none for a name, an acronym, or a form that the generator does not reproduce."""
        casing, tag = self._stage.casing, token.tag
        form, lemma = casing.lower(token.form), casing.lower(token.get_lemma(casing))
        tags = self._lexicon.get_tags(get_pos(tag), lemma)
        is_name = tag.startswith("<+PROPN>") or not token.form[1:].islower()
        if is_name or not tags or self._stage.inflect(tag, lemma) != form:
            return []
        paradigm = {other_tag: self._lexicon.forms[other_tag][lemma] for other_tag in tags}
        correct_forms = {form, *self._predict_doublets(tag, lemma)}
        correct_forms.update(paradigm[x] for x in tags if can_realize(x, tag))
        variants = {
            Variant(new_form, feature, _format_value(tag, feature), _format_value(new_tag, feature))
            for new_tag, new_form in paradigm.items()
            if new_form not in correct_forms
            and (feature := find_changed_feature(tag, new_tag))
            and not self._is_mistagged(new_form, new_tag, feature)
        }
        if self._stage.language == "de":
            variants.update(_negate_german_article(form, tag, lemma))
        return sorted(variants)

    def _is_mistagged(self, form: str, tag: str, feature: str) -> bool:
        """Returns whether `form` is frequent, but almost never has the `feature` value of `tag`."""
        observed_tags = self._observed_tags[form]
        count = sum(feature not in list_conflicts(tag, other) for other in observed_tags)
        return len(observed_tags) >= _MIN_EVIDENCE_COUNT and (
            count < _MIN_VALUE_FRACTION * len(observed_tags)
        )

    def _predict_doublets(self, tag: str, lemma: str) -> Iterator[str]:
        """Yields other forms that may have the features of `tag`, such as `hradu` beside `hradě`.

        The lexicon has at most one form for a tag, so these follow the lemmas with the same ending.
        """
        separated_lemma = f"{lemma[:-_ENDING_LENGTH]}-{lemma[-_ENDING_LENGTH:]}"
        for equivalent_tag in self._equivalent_tags[tag]:
            for form, probability in self._rules[equivalent_tag].rewrite(separated_lemma).items():
                if probability >= _MIN_DOUBLET_PROBABILITY:
                    yield form.replace("-", "")

    def _list_equivalent_tags(self, tag: str) -> list[str]:
        """Returns the tags that differ from `tag` only in other categories, such as the mood."""
        tags = self._stage.word_classes.tags.get(get_word_class(tag), [])
        return [other_tag for other_tag in tags if get_values(other_tag) == get_values(tag)]


def _negate_german_article(form: str, tag: str, lemma: str) -> Iterator[Variant]:
    """Exchanges `ein` and `kein`, which have different lemmas, and no polarity in their tags."""
    if tag.startswith("<+ART>") and form.startswith("ein"):
        yield Variant(f"k{form}", "negation", "Pos", "Neg")
    elif lemma == "kein" and get_values(tag)["number"] == {"Sing"}:
        yield Variant(form.removeprefix("k"), "negation", "Neg", "Pos")


def _format_value(tag: str, feature: str) -> str:
    return ",".join(sorted(get_values(tag)[feature]))
