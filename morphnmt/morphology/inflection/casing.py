"""Converts between the casing of a text and the lowercase of a lexicon."""

from dataclasses import dataclass

from morphnmt.text.casing import to_lowercase, to_uppercase


@dataclass(frozen=True)
class Casing:
    """The casing of `language`, in which `İ` and `I` may be different letters."""

    language: str

    def lower(self, word: str) -> str:
        """Returns `word` in lowercase, with its length unchanged."""
        return to_lowercase(word, self.language)

    def copy(self, template: str, word: str, extend_capitals: bool = True) -> str:
        """Returns the lowercase `word`, uppercased at the indices at which `template` is.

        If `extend_capitals` is set and `template` is in capitals, so is all of the result.
        """
        if template.islower():
            return word
        # `ß` often stays in a word in capitals.
        is_capitals = len(template) > 1 and template.replace("ß", "").isupper()
        prefix = "".join(map(self._copy_letter, template, word))
        suffix = word[len(template) :]
        return prefix + (
            to_uppercase(suffix, self.language) if extend_capitals and is_capitals else suffix
        )

    def _copy_letter(self, template: str, letter: str) -> str:
        if not template.isupper():
            return letter
        # An analyzer may have lowercased the letter without regard to the language.
        if letter in (self.lower(template), template.lower()):
            return template
        return to_uppercase(letter, self.language)
