"""Finds numbers, converts their separators, and recognizes them in a translation."""

import functools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from morphnmt.text import locales
from morphnmt.text.tokenizer import extract_words

DIGITS = regex.compile(r"\d+")
UNIT_SYMBOL = r"(?:[mµμnck]?[glmL]|mmol|IU|[kKMGT]B|[kMG]?(?:Hz|W|V))\b"
QUANTITY_SUFFIX = (
    rf"\s?(?:[%°]|{UNIT_SYMBOL}|(?i:[mb]illion|per ?cent|(?:lit|met)(?:er|re)s?|times|tablets?)\b)"
)
"""Matches the text after a decimal fraction that cannot be a version or a section number."""

_DIGIT_GROUPS = r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u202f]\d{3}){1,8}+(?!\d)(?:[.,]\d++)?"
_SEPARATED_DIGITS = r"(?:(?<![\w.)])\.)?\d++(?:[.,]\d++)*+"
COMPONENT = regex.compile(f"{_DIGIT_GROUPS}|{_SEPARATED_DIGITS}")
"""Matches one number in any language's notation."""
_SIGN = r"(?:(?<![^\s(=\ufffc])[-−+])?"
_CONNECTOR_PATTERNS = {
    "-": r"(?:\s?[-–/:]\s?| \w{1,5} )",  # a range or a score: 5 bis 10, 2:1
    "/": r"(?:/| \w{1,5} )",
    ":": r"(?:\s?[-–:]\s?| \w{1,5} )",
}
_TIME = regex.compile(r"(?P<hour>[01]?\d|2[0-4])(?:(?P<separator>[:.])(?P<minute>[0-5]\d))?")
_TIME_SUFFIX = regex.compile(
    r"(?:(?: ?[-–] ?| to | and )[\d:.]{1,5})? ?(?i:(?P<period>[ap])\.?m\b)| (?:Uhr|hod)\b"
)
_TIME_CONTEXT = regex.compile(r"(?<=\b(?:at|until) )\d+\.\d\d(?:[.,;]|$| (?:on|in|and)\b)")
# A decimal fraction after a name or one of these nouns is a label: Python 3.11, section 3.2.
_LABEL_PREFIX = regex.compile(
    r"(?<=(?:§|\b(?i:chapter|fig\.|figure|release|section|table|version)s?) ?"
    r"(?:[\d.]{3,9}(?:,| and| or| to) )?"
    r"|(?:\w[,:]? |\b\p{Ll}{1,4})(?P<name>\p{Lu}\w{0,20}) )"
)
_LABEL = regex.compile(rf"\d++\.(?!\d{{3}}\b)\d++(?!{QUANTITY_SUFFIX})")
_MAX_QUANTITY_LENGTH = 40
_MAX_SMALL_INTEGER = 12
_SPELLABLE_INTEGER = regex.compile(r"\d{1,3}(?:[.,\s]?\d{3})?")


class Number(NamedTuple):
    """A number of a source sentence, or a range, a fraction, a date or a time."""

    start: int
    end: int
    translation: str
    """The text with the target language's separators in each quantity."""
    value: Decimal | None
    """None unless the text is a single quantity."""
    pattern: str
    """The regular expression of the notations that a model may use."""
    is_free_form: bool = False
    """Whether all those notations are correct, such as `15 Uhr` for `3 pm`."""


def find_numbers(text: str, source_language: str, target_language: str) -> Iterator[Number]:
    """Yields the numbers of the sentence `text`."""
    if not DIGITS.search(text):
        return
    languages = source_language, target_language
    for match in _compile_number_pattern(source_language).finditer(text):
        if time_pattern := _get_time_pattern(match):
            yield Number(match.start(), match.end(), match[0], None, time_pattern, True)
            continue
        sign, components = match["sign"], match.captures("component")
        is_label = _is_label(match)
        values = [None if is_label else _parse_quantity(x, source_language) for x in components]
        translation, pattern = sign, {"": "", "+": r"\+"}.get(sign, "(?:[-−–]|minus )")
        connectors = ["", *match.captures("connector")]
        for connector, component, value in zip(connectors, components, values, strict=True):
            is_converted = value is not None and not component.isdecimal()
            translation += connector
            translation += _convert_separators(component, *languages) if is_converted else component
            pattern += _CONNECTOR_PATTERNS.get(connector.replace("–", "-"), "")
            pattern += _get_component_pattern(component, value)
        value = values[0] if len(values) == 1 and not sign else None
        is_free_form = all(map(str.isdecimal, components)) and value is None
        yield Number(match.start(), match.end(), translation, value, pattern, is_free_form)


def search_number(pattern: str, text: str) -> re.Match[str] | None:
    """Returns the first match of `Number.pattern` in `text` that is a whole number."""
    return re.search(rf"(?<!\d)(?<!\d[.,]){pattern}(?![.,]?\d)", text)


def correct_notation(text: str, number: Number, target_language: str) -> str:
    """Returns `text`, a match of `number.pattern`, if it is correct, or `number.translation`."""
    if text == number.translation or number.is_free_form:
        return text
    is_correct = number.value is not None and _parse_quantity(text, target_language) == number.value
    return text if is_correct else number.translation


def is_small_integer(value: Decimal | int | None) -> bool:
    """Returns whether `value` is usually spelled out, in more forms than CLDR lists."""
    return value in range(_MAX_SMALL_INTEGER + 1)


def is_spelled(number_text: str, text: str, language: str) -> bool:
    """Returns whether `text` has the integer `number_text` as a word of `language`."""
    if not _SPELLABLE_INTEGER.fullmatch(number_text):
        return False
    value = int("".join(DIGITS.findall(number_text)))
    forms = locales.spell_number(language, value)
    if not is_small_integer(value):
        lowercased = text.lower()
        candidates = (form for form in forms if form in lowercased)  # spares compiling patterns
        return any(re.search(rf"\b{re.escape(x)}\w{{0,3}}\b", lowercased) for x in candidates)
    # A stem also matches inflected forms and compounds, such as třemi and zweimal, but the word
    # must not spell a larger number, such as achtzig.
    stems = tuple(form[: max(2, len(form) - 1)] for form in forms)
    larger_values = value + 10, value * 100, value * 1000, *range(20, 100, 10)
    return any(
        word in forms
        or not any(x in word for y in larger_values for x in locales.spell_number(language, y))
        for word in extract_words(text)
        if word.startswith(stems)
    )


@functools.cache
def _compile_number_pattern(language: str) -> regex.Pattern[str]:
    separators = locales.get_number_separators(language)
    groups_with_spaces = separators and separators.decimal == ","
    component = f"(?P<component>{COMPONENT.pattern if groups_with_spaces else _SEPARATED_DIGITS})"
    return regex.compile(
        rf"(?P<sign>{_SIGN}){component}(?:(?P<connector>[-–/:]){component}){{0,8}}"
    )


def _get_time_pattern(match: regex.Match[str]) -> str | None:
    """Returns the pattern of both clocks' notations, if the number `match` is a time of day."""
    if not (time := _TIME.fullmatch(match[0])):
        return None
    suffix = _TIME_SUFFIX.match(match.string, match.end())
    if not (suffix or time["separator"] == ":" or _TIME_CONTEXT.match(match.string, match.start())):
        return None
    hour, period = int(time["hour"]), ((suffix and suffix["period"]) or "").lower()
    other_hour = hour % 12 + 12 * (period == "p") if period or hour > 12 else hour
    minute = time["minute"] or "00"
    return rf"0?(?:{hour}|{other_hour})(?:[:.]{minute}){'?' if minute == '00' else ''}"


def _get_component_pattern(text: str, value: Decimal | None) -> str:
    """Returns a pattern that matches the number `text` with any language's separators."""
    if value is None or (text.startswith("0") and text.isdecimal()):
        return "[.,]".join(DIGITS.findall(text))
    integer, _, fraction = f"{value:,f}".partition(".")
    return integer.replace(",", r"[.,'\s]?") + (f"[.,]{fraction}" if fraction else "")


def _is_label(match: regex.Match[str]) -> bool:
    """Returns whether `match` has the form of a decimal fraction, but the context of a label."""
    if not _LABEL.match(match.string, match.start()):
        return False
    prefix = _LABEL_PREFIX.match(match.string, match.start())
    return bool(prefix) and not locales.is_currency_code(prefix["name"] or "")


def _parse_quantity(text: str, language: str) -> Decimal | None:
    """Returns the value of `text`, or None if it is not a valid number in `language`."""
    if len(text) > _MAX_QUANTITY_LENGTH:
        return None
    if text.isdecimal():
        return Decimal(text)
    pattern = _compile_quantity_pattern(language)
    if not pattern or not (match := pattern.fullmatch(text)):
        return None
    return Decimal("".join(DIGITS.findall(match["integer"])) + f".{match['fraction'] or ''}")


@functools.cache
def _compile_quantity_pattern(language: str) -> regex.Pattern[str] | None:
    if not (separators := locales.get_number_separators(language)):
        return None
    decimal, group = map(regex.escape, separators)
    if separators.decimal == ",":  # these languages also group with spaces
        group = rf"[{group}\s]"
    integer = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    return regex.compile(rf"(?P<integer>{integer})(?:{decimal}(?P<fraction>\d+))?")


def _convert_separators(text: str, source_language: str, target_language: str) -> str:
    """Converts the quantity `text`. Spaces between groups are unambiguous, so they stay."""
    source, target = map(locales.get_number_separators, (source_language, target_language))
    if not source or not target:
        return text
    table = str.maketrans({source.decimal: target.decimal})
    if not source.group.isspace():
        table[ord(source.group)] = target.group
    return ("0" * text.startswith(".") + text).translate(table)
