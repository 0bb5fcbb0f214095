"""Compares the numbers of a sentence and its translation, in any notation."""

import re
import unicodedata
from collections.abc import Sequence

from morphnmt.text.numbers import COMPONENT, is_spelled

_DIGITS = re.compile(r"\d+")
# Days, months, hours and centuries are often written as words or in Roman numerals.
_MAX_CALENDAR_NUMBER = 31
_MAX_HOUR = 24


def have_mismatched_numbers(source: str, target: str, languages: Sequence[str]) -> bool:
    """Returns whether each side has a number that the other lacks, or one has a precise one."""
    if _DIGITS.findall(source) == _DIGITS.findall(target):
        return False
    unmatched = (
        _find_unmatched_numbers(source, target, languages[1]),
        _find_unmatched_numbers(target, source, languages[0]),
    )
    return all(unmatched) or any(_is_precise(number) for side in unmatched for number in side)


def _find_unmatched_numbers(text: str, translation: str, language: str) -> list[str]:
    """Returns the digits of each number in `text` that `translation`, in `language`, lacks.

    Of a date such as `12.03.2020`, only the groups that it lacks are returned.
    """
    keys = {""}
    for groups in _split_numbers(translation):
        keys |= {"".join(groups).strip("0"), *(key for x in groups for key in _get_match_keys(x))}
    return [
        missing_digits
        for groups in _split_numbers(text)
        if "".join(groups).strip("0") not in keys
        and (missing_digits := "".join(x for x in groups if keys.isdisjoint(_get_match_keys(x))))
        and not is_spelled("".join(groups), translation, language)
    ]


def _split_numbers(text: str) -> list[list[str]]:
    """Returns each number as groups of ASCII digits: `["1", "250"]` for `1,250`."""
    return [
        ["".join(str(unicodedata.digit(digit)) for digit in x) for x in _DIGITS.findall(number)]
        for number in COMPONENT.findall(text)
    ]


def _get_match_keys(digits: str) -> set[str]:
    """Returns the forms under which a group of digits matches, without outer zeros.

    As in OpusFilter, zeros do not count, so `1.5 million` matches `1 500 000`.
    """
    forms = []
    if len(digits) <= 2 and 12 < int(digits) <= _MAX_HOUR:
        forms.append(str(int(digits) - 12))
    if len(digits) == 4 and digits.startswith(("18", "19", "20")):
        forms.append(digits[2:])  # 1990s, 90er
    return {digits.strip("0"), *filter(None, (form.strip("0") for form in forms))}


def _is_precise(digits: str) -> bool:
    """Returns whether a translation would have the number `digits` in digits too."""
    significant_digits = digits.strip("0")
    return len(significant_digits) > 2 or int(significant_digits or 0) > _MAX_CALENDAR_NUMBER
