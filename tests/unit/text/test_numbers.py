"""The notation of numbers in the target language."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.text.numbers import find_numbers, is_spelled, search_number


@pytest.mark.parametrize(
    ("text", "languages", "expected"),
    [
        ("It has 1,000 or 2.5 or 2087.", ("en", "de"), ["1.000", "2,5", "2087"]),
        ("It costs EUR 1.5 million.", ("en", "de"), ["1,5"]),
        (
            "Use Python 3.11, macOS 14.1 or sections 3.1 and 3.2.",
            ("en", "de"),
            ["3.11", "14.1", "3.1", "3.2"],
        ),
        ("Take Aspirin 2.5 mg or Ramipril 1.250 daily.", ("en", "de"), ["2,5", "1,250"]),
        (
            "At -1.5 or .125, take 1.5-2.5 or 1/2.",
            ("en", "de"),
            ["-1,5", "0,125", "1,5-2,5", "1/2"],
        ),
        ("Come at 10.30, not 9.30 pm or 11:15.", ("en", "de"), ["10.30", "9.30", "11:15"]),
        ("On 01.02.2020 at 192.168.0.1", ("en", "de"), ["01.02.2020", "192.168.0.1"]),
        ("Rooms 1,2 and 10 200", ("en", "de"), ["1,2", "10", "200"]),
        ("Es sind 1.000,5 oder 10 000.", ("de", "en"), ["1,000.5", "10 000"]),
        ("Die Dosis 1.000 reicht.", ("de", "en"), ["1,000"]),
        ("It has 1,000.5.", ("en", "de-CH"), ["1'000.5"]),
    ],
)
def test_only_quantities_change_their_separators(text, languages, expected):
    assert [number.translation for number in find_numbers(text, *languages)] == expected


@given(st.decimals(0, 10**9, places=2), st.sampled_from(["de", "cs", "fi", "ru", "tr"]))
def test_conversion_keeps_the_value_and_matches_itself(value, language):
    (number,) = find_numbers(f"{value:,}", "en", language)
    (converted,) = find_numbers(number.translation, language, "en")
    assert number.value == converted.value == value
    assert search_number(number.pattern, number.translation)[0] == number.translation


@pytest.mark.parametrize(
    ("source", "correct", "wrong"),
    [
        ("5 mg at 8 pm", "5 mg", "17 mg, 0,5 mg, 55 mg, 5.000 mg"),
        ("8 am", "8.00 Uhr", "20 Uhr"),
        ("8 to 9 pm", "20 bis 21 Uhr", "18 Uhr"),
        ("10:30", "10.30 Uhr", "10; 30"),
        ("5-10 dogs", "5 bis 10 Hunde", "5 10-Hunde"),
        ("-15", "minus 15", "15"),
        ("2.500", "2,500", "2500"),
    ],
)
def test_pattern_matches_only_the_same_value(source, correct, wrong):
    number = next(find_numbers(source, "en", "de"))
    assert search_number(number.pattern, correct) and not search_number(number.pattern, wrong)


def test_spelled_number_may_be_inflected_but_not_another_number():
    assert is_spelled("3", "se třemi psy", "cs") and is_spelled("8", "Achtmal", "de")
    assert not is_spelled("8", "achtzig, achtzehn, achthundert, achtundzwanzig", "de")
