"""Converts capitals and Title Case to the casing that a model's training data had."""

from collections.abc import Collection

import regex

from morphnmt.text.languages import get_base_language
from morphnmt.text.stage import TokenCache
from morphnmt.text.subwords import Subwords
from morphnmt.text.tokenizer import LETTERS

EMPHASIS_START, EMPHASIS_END = "\ufff9", "\ufffb"
"""The interlinear annotation characters, which enclose words that were in capitals."""

DOTLESS_I_LANGUAGES = "tr", "az"
# English titles leave these in lowercase.
_MINOR_WORDS = frozenset(
    "a an and as at but by for from in into nor of off on onto or out over per so the to up "
    "upon via vs with yet".split()
)
# A short word in capitals is otherwise taken for an acronym, such as WHO or AIDS.
_EMPHATIC_WORDS = frozenset(["ALL", "AND", "ANY", "MUST", "NOT", "ONLY", "VERY"])
_MAX_ACRONYM_LENGTH = 4
_CAPITALS = regex.compile(r"\b\p{Lu}{2,}+(?:[ '’-]\p{Lu}++\b)*+\b")
_INITIAL = regex.compile(r"\w")
_FIRST_WORD = regex.compile(r"\w+")
_WORD = regex.compile(r"(?<![\w'’-])\p{L}[\p{L}\p{M}]*+")


class Recaser:
    """Predicts each word's usual case from the truecaser's `lowercase_words` and the subwords."""

    def __init__(self, language: str, subwords: Subwords, lowercase_words: Collection[str]) -> None:
        self._language = language
        self._subwords = subwords
        self._lowercase_words = lowercase_words
        self._most_frequent_forms = TokenCache(self._find_most_frequent_form)

    def recase_sentence(self, text: str) -> str:
        """Returns the sentence `text` in its usual case. Names and acronyms keep theirs.

        If only some words are in capitals, `EMPHASIS_START` and `EMPHASIS_END` enclose them.
        """
        if is_uppercase(text):
            return self._capitalize_sentence(self._recase_words(text))
        recased = LETTERS.sub(self._recase_title_word, text) if self._is_title(text) else text
        recased = _CAPITALS.sub(self._recase_emphasis, recased)
        return (
            recased
            if recased == text or starts_in_lowercase(text)
            else self._capitalize_sentence(recased)
        )

    def _recase_words(self, text: str) -> str:
        return LETTERS.sub(lambda word: self._most_frequent_forms[word[0]], text)

    def _recase_title_word(self, word: regex.Match[str]) -> str:
        is_initial = len(word[0]) == 1 and word.string.startswith((".", "-"), word.end())
        return (
            self._most_frequent_forms[word[0]] if word[0].istitle() and not is_initial else word[0]
        )

    def _is_title(self, text: str) -> bool:
        """Returns whether all major words are capitalized, and some of them usually are not."""
        capitalized_words = []
        for word in _WORD.finditer(text):
            if word[0].istitle():
                capitalized_words.append(word[0])
            elif word[0].islower() and word[0] not in _MINOR_WORDS:
                return False
        inner_words = capitalized_words[1:]
        lowercase_count = sum(map(self.is_usually_lowercase, inner_words))
        is_majority = lowercase_count >= 2 and 2 * lowercase_count >= len(inner_words)
        return is_majority or 0 < lowercase_count == len(inner_words)

    def _recase_emphasis(self, run: regex.Match[str]) -> str:
        """Recases a `run` of words in capitals, unless they are probably acronyms."""
        words = list(filter(self.is_usually_lowercase, LETTERS.findall(run[0])))
        if len(words) > 1 or any(
            len(x) > _MAX_ACRONYM_LENGTH or x in _EMPHATIC_WORDS for x in words
        ):
            return EMPHASIS_START + self._recase_words(run[0]) + EMPHASIS_END
        return run[0]

    def is_usually_lowercase(self, word: str) -> bool:
        """Returns whether the most frequent form of `word` is in lowercase."""
        return self._most_frequent_forms[word].islower()

    def _find_most_frequent_form(self, word: str) -> str:
        """Returns the casing of `word` with the fewest subwords, and then the most frequent."""
        lowercase = to_lowercase(word, self._language)
        spellings = [lowercase, lowercase.replace("ss", "ß")] if word.isupper() else [lowercase]
        forms = [spelling for spelling in spellings if spelling in self._lowercase_words]
        if not forms:
            # A word that the truecaser has not seen in lowercase is taken for a name.
            forms = [self._capitalize_sentence(spelling) for spelling in spellings]
            forms = forms if self._lowercase_words else spellings + forms

        def get_cost(form: str) -> tuple[int, int]:
            ids = self._subwords.to_ids(form)
            return len(ids), ids[0] if len(ids) == 1 else 0

        return min([*forms, word] if word.isupper() else forms, key=get_cost)

    def _capitalize_sentence(self, text: str) -> str:
        return _INITIAL.sub(lambda x: to_uppercase(x[0], self._language).capitalize(), text, 1)


def is_uppercase(text: str) -> bool:
    """Returns whether `text` is in capitals, and has a word of more than one letter."""
    return text.isupper() and bool(_CAPITALS.search(text))


def starts_in_lowercase(text: str) -> bool:
    """Returns whether the first word of `text` has only lowercase letters."""
    match = _FIRST_WORD.search(text)
    return bool(match and match[0].isalpha() and match[0].islower())


def to_lowercase(text: str, language: str) -> str:
    """Returns `text` in lowercase, by the rules of `language`."""
    if get_base_language(language) in DOTLESS_I_LANGUAGES:
        text = text.replace("I", "ı")
    return text.replace("İ", "i").lower()


def to_uppercase(text: str, language: str) -> str:
    """Returns `text` in capitals, by the rules of `language`."""
    if get_base_language(language) in DOTLESS_I_LANGUAGES:
        text = text.replace("i", "İ")
    return text.upper()
