"""The conventions of a language for numbers, quotations and conjunctions, mostly from CLDR.

Each function accepts any language code, and has a neutral result for an unknown one. Babel and
unicode-rbnf are imported on first use, because most lines need neither.
"""

import functools
from decimal import Decimal
from typing import Any, NamedTuple

import regex

from morphnmt.text.languages import get_base_language

_LANGUAGES_BY_QUOTES = {
    "„“": "bg cs de et is lt sk sl",
    "„”": "hr hu pl ro",
    "””": "fi sv",
    "«»": "be ca el es fr it nb nn no ru uk",
    "「」": "ja",
}
_PERIOD_ORDINAL_LANGUAGES = "bs cs da de et eu fi fo hr hu is lv nb nn no pl sk sl sr tr"


class NumberSeparators(NamedTuple):
    decimal: str
    group: str


def get_quotes(language: str) -> str:
    """Returns the opening and the closing typographic quotation mark."""
    code = get_base_language(language)
    matches = (quotes for quotes, codes in _LANGUAGES_BY_QUOTES.items() if code in codes.split())
    return next(matches, "“”")


def has_period_ordinals(language: str) -> bool:
    """Returns whether `language` writes an ordinal as digits and a period: `3. Mai`."""
    return get_base_language(language) in _PERIOD_ORDINAL_LANGUAGES.split()


def has_word_spaces(language: str) -> bool:
    """Returns whether `language` separates words and sentences with spaces."""
    return get_base_language(language) not in ("ja", "zh")


@functools.cache
def get_number_separators(language: str) -> NumberSeparators | None:
    """Returns the separators that `language` uses with ASCII digits."""
    if not (locale := _load_locale(language)):
        return None
    symbols = locale.number_symbols["latn"]
    return NumberSeparators(symbols["decimal"], symbols["group"])


@functools.lru_cache(4096)
def get_plural_category(language: str, value: Decimal) -> str:
    """Returns the CLDR plural category, which determines the form of a noun after `value`."""
    locale = _load_locale(language)
    return locale.plural_form(value) if locale else "other"


def is_currency_code(text: str) -> bool:
    """Returns whether `text` is an ISO 4217 code, such as `EUR`."""
    return text.isupper() and text in _load_locale("en").currencies


@functools.cache
def get_conjunction(language: str) -> str | None:
    """Returns the word for "and", if it is a separate word."""
    locale = _load_locale(language)
    match = locale and regex.fullmatch(r"\{0\} (\w+) \{1\}", locale.list_patterns["standard"]["2"])
    return match[1] if match else None


def get_language_codes_by_name(language: str) -> dict[str, str]:
    """Maps the lowercased words of each language's name in `language` to its code."""
    locale = _load_locale(language)
    names = locale.languages.items() if locale else ()
    return {" ".join(regex.findall(r"[\p{L}\p{N}]+", name.lower())): code for code, name in names}


@functools.lru_cache(4096)
def spell_number(language: str, value: int) -> frozenset[str]:
    """Returns the lowercased cardinal and ordinal words for `value`, in the forms that CLDR has."""
    if not (engine := _load_spelling_engine(get_base_language(language))):
        return frozenset()
    names = [
        name for name in engine.rulesets if regex.match("spellout-(card|ord|numbering$)", name)
    ]
    public_names = [name for name in names if not engine.rulesets[name].is_private]
    spellings = engine.format_number(value, ruleset_names=public_names).text_by_ruleset
    return frozenset(spelling.lower() for spelling in spellings.values())


@functools.cache
def _load_locale(language: str) -> Any:
    import babel

    try:
        return babel.Locale.parse(language.replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        return None


@functools.cache
def _load_spelling_engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    is_supported = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if is_supported else None
