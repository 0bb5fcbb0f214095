"""The morphological generator, which maps a tag and a lemma to a word form."""

from collections.abc import Callable, Mapping

from morphnmt.morphology.inflection.analogy import Analogy
from morphnmt.morphology.inflection.casing import Casing
from morphnmt.morphology.inflection.lexicon import Lexicon
from morphnmt.morphology.inflection.rule_voting import RuleVoting

LATEST_REVISION = 2
"""Revision 1, of formats 1 to 4, has `Analogy` and `_Revision1Casing`, and reanalyzes no word."""

_MIN_MODIFIER_LENGTH = 3
_MIN_HEAD_LENGTH = 4
_MAX_LEMMA_LENGTH = 100
_MAX_ACRONYM_LENGTH = 4
_MAX_ACRONYM_FORMS = 3


class Generator:
    """Tries `lexicon`, a compound's head, `external_generator` and analogy, in that order.

    Saved models depend on its output, so the behavior of each `revision` is part of the directory
    format.
    """

    def __init__(
        self,
        lexicon: Mapping[str, str],
        language: str,
        revision: int = LATEST_REVISION,
        external_generator: Callable[[str, str], str | None] | None = None,
    ) -> None:
        self.lexicon = Lexicon(lexicon, revision)
        self.casing = get_casing(language, revision)
        self._rule_voting = RuleVoting(self.lexicon)
        self._analogy = Analogy(self.lexicon) if revision == 1 else self._rule_voting
        self._external_generator = external_generator

    def generate(self, tag: str, lemma: str) -> str:
        """Returns the form of `lemma` for `tag`, in the lemma's casing, or else `lemma`."""
        key = self.casing.lower(lemma)
        form = self.lexicon.forms[tag].get(key)
        if form is None and len(lemma) <= _MAX_LEMMA_LENGTH:
            form = self._generate_unseen_form(tag, lemma, key)
        if form is None or form == key:
            return lemma
        is_acronym = lemma.isupper() and self._is_acronym(tag, key, form)
        return self.casing.copy(lemma, form, extend_capitals=not is_acronym)

    def convert_form(self, form: str, source_tag: str, tag: str) -> str:
        """Returns the form for `tag` of the word that has `form` for `source_tag`."""
        key = self.casing.lower(form)
        return self.casing.copy(form, self._rule_voting.convert_form(key, source_tag, tag))

    def _is_acronym(self, tag: str, lemma: str, form: str) -> bool:
        """Returns whether `lemma` in capitals is like `DVD` in `DVDs`, not `KEIN` in `KEINE`."""
        return (
            len(lemma) <= _MAX_ACRONYM_LENGTH
            and form.startswith(lemma)
            and len({*self.lexicon.get_paradigm(tag, lemma).values()}) <= _MAX_ACRONYM_FORMS
        )

    def _generate_unseen_form(self, tag: str, lemma: str, key: str) -> str | None:
        paradigm = self._derive_paradigm_from_head(tag, key)
        if tag in paradigm:
            return self.lexicon.affixes[tag].attach(key, paradigm[tag])
        if self._external_generator and (form := self._external_generator(tag, lemma)):
            return self.casing.lower(form)
        return self._analogy.inflect(tag, key, paradigm | self.lexicon.get_paradigm(tag, key))

    def _derive_paradigm_from_head(self, tag: str, lemma: str) -> dict[str, str]:
        """Returns forms of `lemma` by tag, from the longest known lemma that is its suffix."""
        known_lemmas = self.lexicon.get_lemmas(tag)
        for index in range(_MIN_MODIFIER_LENGTH, len(lemma) - _MIN_HEAD_LENGTH + 1):
            if lemma[index:] in known_lemmas:
                head_forms = self.lexicon.get_paradigm(tag, lemma[index:])
                return {form_tag: lemma[:index] + form for form_tag, form in head_forms.items()}
        return {}


class _Revision1Casing(Casing):
    """Ignores the language, and never extends capitals."""

    def lower(self, word: str) -> str:
        return word.lower()

    def copy(self, template: str, word: str, extend_capitals: bool = True) -> str:
        return copy_casing(template, word)


def get_casing(language: str, revision: int) -> Casing:
    """Returns the casing of the generator's `revision` for `language`."""
    return _Revision1Casing(language) if revision == 1 else Casing(language)


def copy_casing(template: str, word: str) -> str:
    """Returns the lowercase `word`, uppercased at the indices at which `template` is uppercase."""
    if template.islower():
        return word
    prefix = (
        letter.upper() if template_letter.isupper() else letter
        for letter, template_letter in zip(word, template, strict=False)
    )
    return "".join(prefix) + word[len(template) :]
