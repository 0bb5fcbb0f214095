"""Splits text into the words that terms are compared by, and compares their forms."""

import functools
import unicodedata
from collections.abc import Sequence

import regex

from morphnmt.glossary import english
from morphnmt.morphology.segmentation import snowball
from morphnmt.text.casing import to_lowercase
from morphnmt.text.languages import get_base_language
from morphnmt.text.stage import TokenCache

WORD = regex.compile(
    r"[\p{L}\p{M}\p{N}--\p{Han}\p{Hiragana}]+(?:(?<=\d)[.,]\d+|(?<=n)['’]t\b)*|[^\s\-‐‑\ufff9\ufffb]",
    regex.V1,
)
"""A word, a number or a symbol. A hyphen is equivalent to a space."""

_MAX_ACRONYM_LENGTH = 4
_MAX_ENDING_LENGTH = 2  # of a dictionary form; a longer difference is a derivation
_EQUIVALENT_SYMBOLS = str.maketrans("‘’ʼ´`“”„«»", "'''''\"\"\"\"\"")


class WordComparer:
    """Compares the words of a term in `language` with those of a text.

    `keys[term_word]` is among `text_keys[text_word]` for every inflected form of `term_word`.
    """

    def __init__(self, language: str) -> None:
        self._language = get_base_language(language)
        self._is_stemmed = self._language != "en" and self._language in snowball.LANGUAGE_CODES
        self.has_verb_forms = self._language == "en"
        """Whether a word with a matching key that fails `is_form` is a form of a verb."""
        self.normalized = TokenCache(self._normalize_word)
        self.keys = TokenCache(self._stem_word) if self._is_stemmed else self.normalized
        self.text_keys = TokenCache(self._list_text_keys)

    def is_form(self, text_word: str, term_word: str) -> bool:
        """Returns whether `text_word` is `term_word` or a form of it, if their keys match.

        In English, this excludes the forms that only a verb has.
        """
        word, base = self.normalized[text_word], self.normalized[term_word]
        if self._is_stemmed:
            stem_length = len(self.keys[term_word])
            is_derived = not word[stem_length:].startswith(base[stem_length:-_MAX_ENDING_LENGTH])
            return len(word) >= len(base) - 1 and not is_derived
        return word == base or base in _list_singulars(word)

    def is_plural(self, words: Sequence[str], term_words: Sequence[str], previous: str) -> bool:
        """Returns whether the English `words` are the plural of `term_words`, without a number.

        After a number, which is the word `previous`, a unit may be singular: `90 Grad`.
        """
        if self._language != "en" or english.is_number(self.normalized[previous]):
            return False
        head = english.find_head([self.normalized[word] for word in term_words])
        return self.normalized[term_words[head]] in _list_singulars(self.normalized[words[head]])

    def _normalize_word(self, word: str) -> str:
        if word.isascii() and word.islower():
            return word
        word = unicodedata.normalize("NFC", word.translate(_EQUIVALENT_SYMBOLS))
        return to_lowercase(word, self._language)

    def _stem_word(self, word: str) -> str:
        return snowball.stem_word(self._language, self.normalized[word]) or word

    def _list_text_keys(self, word: str) -> list[str]:
        key = self.keys[word]
        if self._language != "en":
            return [key]
        acronym_keys = [key[:-1]] if word.endswith("s") and word[:-1].isupper() else []
        bases = [*acronym_keys, *_list_singulars(key), *english.list_infinitives(key)]
        return list(dict.fromkeys([key, *bases]))


def is_acronym(term: str) -> bool:
    """Returns whether `term` is like `US` or `LED`, whose lowercase is often another word."""
    return len(term) <= _MAX_ACRONYM_LENGTH and term.isupper() and term.isalpha()


_list_singulars = functools.lru_cache(1 << 16)(english.list_singulars)
