"""Lists the inflections of a target term, and spells them."""

from collections.abc import Iterator, Sequence

from morphnmt.glossary.analysis import Role, TermWord
from morphnmt.morphology.features import (
    CASES,
    DECLENSIONS,
    NOUNS,
    NUMBERS,
    Features,
    get_features,
    get_word_class,
)
from morphnmt.morphology.lemma_tag import LemmaTag

Tags = tuple[str, ...]
"""A tag for each word of a term, which is empty for a word without one."""

_MAX_HEAD_TAG_COUNT = 64
_PLURAL_NOUN = frozenset(["NOUN", "Plur"])
_PLURAL_AFTER_NUMERAL_LANGUAGES = ("cs", "de")  # Finnish, Russian and Turkish may need the singular


class Paradigm:
    """The inflections of the analyzed term `words`, with the `irregular_forms` of its head.

    Unless `inflect` is set, they differ only in their tags, with which other words agree.
    If the source term `is_plural`, so is a noun, in the languages where that always holds.
    """

    def __init__(
        self,
        stage: LemmaTag,
        words: Sequence[TermWord],
        irregular_forms: dict[Features, str],
        inflect: bool = True,
        is_plural: bool = False,
    ) -> None:
        self.head_index = next(i for i, word in enumerate(words) if word.role is Role.HEAD)
        self._words = words
        self._stage = stage
        self._inflect = inflect
        self._irregular_forms = {
            features | {"Sing"} if features & CASES and not features & NUMBERS else features: form
            for features, form in irregular_forms.items()
        }
        self._head_tags = _list_head_tags(stage, words[self.head_index])
        keeps_plural = is_plural and stage.language in _PLURAL_AFTER_NUMERAL_LANGUAGES
        self._plural_tags = [
            tag for tag in self._head_tags if keeps_plural and get_features(tag) >= _PLURAL_NOUN
        ]

    @property
    def is_plural(self) -> bool:
        """Whether only the plural forms are permitted."""
        return bool(self._plural_tags)

    def iterate_tags(self) -> Iterator[Tags]:
        """Yields the most frequent tags of the head, each with agreeing tags for the modifiers."""
        for head_tag in (self._plural_tags or self._head_tags)[:_MAX_HEAD_TAG_COUNT]:
            choices = (self._select_tags(head_tag, x) for x in sorted(DECLENSIONS))
            yield from filter(None, dict.fromkeys(choices))

    def spell_words(self, tags: Tags) -> list[str]:
        """Returns the form of each word for `tags`."""
        return list(map(self._spell_word, self._words, tags))

    def _spell_word(self, word: TermWord, tag: str) -> str:
        if word.role is Role.FIXED or not self._inflect:
            return word.text
        if word.role is Role.HEAD and (form := self._get_irregular_form(tag)):
            return form
        return word.text if word.text.isupper() else self._stage.inflect(tag, word.lemma)

    def _select_tags(self, head_tag: str, declension: str) -> Tags | None:
        """Returns the tag of each word, or None if a modifier has no tag that agrees."""
        features = get_features(head_tag) - DECLENSIONS | {declension}
        tags = [word.tag for word in self._words]
        tags[self.head_index] = head_tag
        for index, word in enumerate(self._words):
            if word.role is Role.MODIFIER:
                if not (tag := self._stage.word_classes.get_agreeing_tag(word.tag, features)):
                    return None
                tags[index] = tag
        return tuple(tags)

    def _get_irregular_form(self, tag: str) -> str | None:
        """Returns the most specific irregular form for `tag`, or one that is derived from it.

        `Plur=Räder` is the nominative, from which the generator derives the dative `Rädern`.
        """
        forms = self._irregular_forms
        if not (applicable := [features for features in forms if features <= get_features(tag)]):
            return None
        features = max(applicable, key=len)
        base_tag = max(
            (other for other in self._head_tags if features <= get_features(other)),
            key=lambda other: "Nom" in get_features(other),
        )
        if features & CASES or base_tag == tag:
            return forms[features]
        return self._stage.word_generator.convert_form(forms[features], base_tag, tag)


def _list_head_tags(stage: LemmaTag, head: TermWord) -> list[str]:
    """Returns the tags that `head` may have, most frequent first."""
    word_class = get_word_class(head.tag)
    tags = [
        x for x in stage.word_classes.tags[word_class] if head.required_features <= get_features(x)
    ]
    if word_class & NOUNS:  # only a German noun such as `Angestellte` declines like an adjective
        lemma, forms = stage.casing.lower(head.lemma), stage.word_generator.lexicon.forms
        regular_tags = [tag for tag in tags if not get_features(tag) & DECLENSIONS]
        if not any(lemma in forms[tag] for tag in {*tags} - {*regular_tags}):
            return regular_tags
    return tags
