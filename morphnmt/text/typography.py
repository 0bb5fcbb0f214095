"""Converts characters to the forms that a model's training data had, judging by its vocabulary."""

import math
import unicodedata
from collections.abc import Sequence

import regex

from morphnmt.formats.tokens import UNK_ID
from morphnmt.text.locales import get_quotes
from morphnmt.text.stage import TokenCache

# Joiners are part of the spelling of Persian and Indic words, so the vocabulary decides on those.
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cc}\p{Variation_Selector}--\s\u200c\u200d]+", regex.V1)
_DOUBLE_QUOTE = regex.compile('["“”„‟«»「」]')
_SINGLE_QUOTES = "'‘’‚‛‹›´ʼ"
_APOSTROPHE = regex.compile(r"(?<=\w)'")
_QUOTATION_START = regex.compile(r"(?<=(?:^|[\s(\[/–—-])\ufffc{0,4})")
_WORD_START = regex.compile(r"[^\s,;:!?)]")
_SUBSTITUTES = {
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\u200c\u200d", ""),
    "…": "...",
    "œ": "oe",
}
_TRANSLATABLE_SYMBOL = regex.compile(r"[\p{Sc}°%&/]")
_PROTECTED_SYMBOL = regex.compile(r"[\p{S}*#\\_§¶†‡•·@{}]")


class Typography:
    """The characters of the vocabulary `pieces`, as input in `language`.

    With `has_lemmas`, all Latin letters are known, since some may occur only in inflected forms.
    """

    def __init__(self, pieces: Sequence[str], language: str, has_lemmas: bool = False) -> None:
        pieces = pieces[UNK_ID + 1 :]
        self._language = language
        self._characters = {piece for piece in pieces if len(piece) == 1}
        self._is_lowercased = not any(map(str.isupper, self._characters))
        self._has_lemmas = has_lemmas
        # Pieces are sorted by frequency, and only a frequent symbol is merged with a space.
        self._symbol_ranks = {
            piece.strip("▁@"): rank
            for rank, piece in reversed(list(enumerate(pieces)))
            if piece.startswith("▁") and len(piece) <= 4
        }
        self._apostrophe = min("'’", key=self._get_rank)
        self._has_moses_escapes = "▁apos" in pieces and "'" not in self._symbol_ranks
        self._normalized_forms = TokenCache(self._normalize_character)
        self._known_flags = TokenCache(self._is_in_vocabulary)

    def is_known(self, character: str) -> bool:
        """Returns whether the model can translate `character` once normalized, or an entity."""
        return self._known_flags[character]

    def normalize_text(self, text: str) -> str:
        """Returns `text` with the training data's quotation marks, and without ligatures."""
        if _DOUBLE_QUOTE.search(text):
            styles = '""', get_quotes(self._language)
            text = set_quotes(text, min(styles, key=lambda pair: max(map(self._get_rank, pair))))
        text = text.replace("`", "'")  # any other grave accent is a protected span
        if text.isascii() and self._apostrophe == "'" and not self._is_lowercased:
            return text
        return "".join(map(self._normalized_forms.__getitem__, unicodedata.normalize("NFC", text)))

    def _get_rank(self, symbol: str) -> float:
        return self._symbol_ranks.get(symbol, math.inf)

    def _normalize_character(self, character: str) -> str:
        if character in _SINGLE_QUOTES:
            return self._apostrophe
        forms = [character, _SUBSTITUTES.get(character, character)]
        if character.isdecimal():
            forms.append(str(int(character)))
        elif not regex.match(r"[\p{No}\p{So}\p{Lm}]", character):  # NFKC would turn 5² into 52
            forms.append(unicodedata.normalize("NFKC", character))
        if self._is_lowercased:
            forms = [form.lower() for form in forms]
        # A rare ligature may be in the vocabulary, but the words that it occurs in are not.
        if "\ufb00" <= character <= "\ufb06":
            del forms[:2]
        return next((form for form in forms if self._characters.issuperset(form)), character)

    def _is_in_vocabulary(self, character: str) -> bool:
        if len(character) > 1:
            return self._has_moses_escapes and character in ("&apos;", "&quot;")
        if _DOUBLE_QUOTE.match(character):
            return any(map(_DOUBLE_QUOTE.match, self._characters))
        form = self._normalized_forms[character]
        if self._has_lemmas and regex.match(r"\p{Latin}", form):
            return True
        if form.isalpha():
            return any(map(self._characters.issuperset, (form, form.lower())))
        if _TRANSLATABLE_SYMBOL.match(form):
            return form in self._symbol_ranks
        return self._characters.issuperset(form) and not _PROTECTED_SYMBOL.match(form)


def remove_invisible_characters(text: str) -> str:
    """Removes soft hyphens, zero-width spaces, direction marks and control characters."""
    return _INVISIBLE.sub("", text)


def set_quotes(text: str, quotes: str) -> str:
    """Replaces each double quotation mark with the opening or the closing one of `quotes`."""
    is_open = False

    def select_quote(match: regex.Match[str]) -> str:
        nonlocal is_open
        has_next_word = bool(_WORD_START.match(text, match.end()))
        is_open = bool(_QUOTATION_START.match(text, match.start())) and (
            has_next_word or not is_open
        )
        return quotes[0] if is_open else quotes[1]

    return _DOUBLE_QUOTE.sub(select_quote, text)


def restore_typography(translation: str, source: str, language: str) -> list[str]:
    """Returns the replacement of each character of `translation`, in the style of `source`.

    If `source` has typographic quotation marks, the result has those of `language`.
    """
    if source.isascii():
        return list(translation)
    if _DOUBLE_QUOTE.search(source.replace('"', "")):
        translation = set_quotes(translation, get_quotes(language))
    if "’" in source:
        translation = _APOSTROPHE.sub("’", translation)
    if dash := regex.search("[–—]", source):
        translation = translation.replace(" - ", f" {dash[0]} ")
    characters = list(translation)
    for ellipsis in regex.finditer(r"\.{3}", translation) if "…" in source else ():
        characters[ellipsis.start() : ellipsis.end()] = "…", "", ""
    return characters
