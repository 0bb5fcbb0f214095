import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.corpora.cleaning.alignment import find_misalignment, quantize_lengths
from morphnmt.corpora.cleaning.cleaner import Cleaner
from morphnmt.corpora.cleaning.duplicates import HashSet, hash_pairs
from morphnmt.corpora.cleaning.language import LanguageFilter, detect_wrong_language
from morphnmt.corpora.cleaning.numbers import have_mismatched_numbers
from morphnmt.corpora.cleaning.sample import HashSample
from morphnmt.corpora.cleaning.settings import Cleaning

HASH_BATCHES = st.lists(st.lists(st.integers(0, 50) | st.integers(2**64 - 9, 2**64 - 1)))


@given(HASH_BATCHES)
def test_hash_set_marks_every_repetition(batches):
    hash_set = HashSet()
    actual = [x for batch in batches for x in hash_set.add_hashes(np.array(batch, np.uint64))]
    hashes = [value for batch in batches for value in batch]
    assert actual == [value in hashes[:index] for index, value in enumerate(hashes)]


def test_hash_set_peaks_below_17_bytes_per_hash():
    rng, hash_set = np.random.default_rng(0), HashSet()
    hash_set.add_hashes(np.zeros(2, np.uint64))  # NumPy imports modules on first use
    tracemalloc.start()
    for count in range(5000, 2_000_000, 5000):
        hash_set.add_hashes(rng.integers(2**64, size=5000, dtype=np.uint64))
        assert tracemalloc.get_traced_memory()[1] < 17 * count + 300_000
    tracemalloc.stop()


def test_hash_depends_on_the_boundary_between_the_sides():
    assert len(set(hash_pairs(["a b", "a", "c"], ["c", "b c", "a b"]))) == 3


@given(HASH_BATCHES)
def test_sample_has_the_items_with_the_smallest_hashes(batches):
    sample = HashSample(5)
    for batch in batches:
        items = [value if value % 7 else None for value in batch]
        sample.add_items(np.array(batch, np.uint64), items.__getitem__)
    assert sample.list_items() == sorted({x for batch in batches for x in batch if x % 7})[:5]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("1,250.5 mg", "1.250,5 mg", False),
        ("12,500 people", "12 500 Menschen", False),
        ("1.5 million", "1.500.000", False),
        ("on 05/03/2020", "am 3.5.2020", False),
        ("on March 12, 2020", "am 12.03.2020", False),
        ("at 3 pm", "um 15:00 Uhr", False),
        ("the 1990s", "die 90er", False),
        ("45 dogs", "fünfundvierzig Hunde", False),
        ("three of 40", "3 von vierzig", False),
        ("the 21st century", "das XXI. Jahrhundert", False),
        ("page 345", "Seite ٣٤٥", False),
        ("3 tablets", "4 Tabletten", True),
        ("in 1987", "im Jahr 1978", True),
        ("in 2000", "im Jahr 1975", True),
        ("2.5 mg", "2,7 mg", True),
        ("in 1987", "damals", True),
        ("many dogs", "45 Hunde", True),
        ("9" * 5000, "8" * 5000, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_numbers_are_compared_across_notations(source, target, expected):
    assert have_mismatched_numbers(source, target, ["en", "de"]) == expected


@pytest.mark.parametrize(
    ("language", "line", "translation", "expected"),
    [
        ("de", "Nous avons mangé une tarte aux pommes.", "We ate an apple pie.", True),
        ("de", "The weather is very nice this morning.", "We ate an apple pie.", True),
        ("de", "We ate an apple pie with them all.", "We ate an apple pie with them.", True),
        ("de", "Wir lasen The Lord of the Rings.", "We read The Lord of the Rings.", False),
        (
            "it",
            "%(field_label)s deve essere unico per %(date_field_label)s %(lookup_type)s.",
            "%(field_label)s must be unique for %(date_field_label)s %(lookup_type)s.",
            False,
        ),
        ("fi", "Tom on viisas.", "Tom is wise.", False),
        ("zh-TW", "各嵌套陣列長度必須相同，請檢查您輸入的電子郵件地址。", "Check it.", False),
        ("he", "אכלנו עוגת תפוחים אתמול בערב.", "We ate an apple pie.", False),
        ("hsb", "Temy a nawody za wšitkich wužiwarjow su tu.", "Topics are here.", False),
        ("hsb", "The weather is very nice this morning.", "We ate an apple pie.", True),
    ],
)
def test_language_filter_ignores_names_and_short_lines(language, line, translation, expected):
    assert (
        LanguageFilter(language, "en", frozenset()).is_wrong_language(line, translation) == expected
    )


def test_words_of_the_corpus_overrule_the_detector():
    line = "Nous avons mangé une tarte aux pommes."
    assert not LanguageFilter("de", "en", frozenset(line.lower().split())).is_wrong_language(
        line, ""
    )


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\0\x85\ufdd0\uffff\U0010ffff")))
def test_detector_accepts_any_text(text):
    assert detect_wrong_language(text, "de", "en") != "de"


def test_length_ratio_is_relative_to_the_corpus():
    settings = Cleaning(wrong_language=False)
    cleaner = Cleaner.fit(settings, ["en", "zh"], [("a" * 4 * n, "z" * n) for n in range(5, 40)])
    assert cleaner.get_drop_reason("a" * 200, "z" * 50) is None
    assert cleaner.get_drop_reason("a" * 200, "z" * 200) == "length_ratio"


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("1,000.50 mg", "1.000,50 mg"),
        ("$5.99", "5,99 $"),
        ("dashboard designer", "Dashboard-Designer"),
    ],
)
def test_localized_case_and_punctuation_are_no_copy(source, target):
    assert Cleaner.fit(Cleaning(), ["en", "de"], []).get_drop_reason(source, target) is None


def test_copies_between_variants_of_one_language_are_kept():
    cleaner = Cleaner.fit(Cleaning(), ["pt", "pt-PT"], [])
    assert cleaner.get_drop_reason("Bom dia a todos.", "Bom dia a todos.") is None


def generate_lengths(count, deviation=0.6):
    """Returns source and target lengths that are log-normal and correlated, as in real text."""
    rng = np.random.default_rng(0)
    source = rng.lognormal(4.3, deviation, count)
    return source, source * rng.lognormal(0.1, 0.15, count)


def find_in_lengths(*sides):
    lines = (["x" * int(length) for length in side] for side in sides)
    return find_misalignment(*(bytearray(quantize_lengths(side)) for side in lines))


@pytest.mark.parametrize("count", [0, 1, 9, 12, 60, 199, 20_000])
@pytest.mark.parametrize("deviation", [0, 0.1, 0.6])
def test_aligned_lengths_have_no_misalignment(count, deviation):
    source, target = generate_lengths(count, deviation)
    assert find_in_lengths(source, target) is None
    assert find_in_lengths(np.sort(source), target[np.argsort(source)]) is None


def test_empty_lines_and_scattered_noise_are_no_misalignment():
    source, target = generate_lengths(5000)
    target[::4] = target[::4][::-1].copy()
    source[1000:3050], target[1000:3050] = 0, 4
    assert find_in_lengths(source, target) is None


def test_chinese_mixed_with_latin_names_is_no_misalignment():
    lengths = np.random.default_rng(0).integers(4, 14, 300)
    sources = ["abc" * length for length in lengths]
    targets = [("字" if i % 2 else "xyz") * length for i, length in enumerate(lengths)]
    assert quantize_lengths(sources) == quantize_lengths(targets)


def test_sections_with_different_length_ratios_are_no_misalignment():
    source, target = generate_lengths(5000)
    target[:3000] /= 4
    assert find_in_lengths(source, target) is None


@pytest.mark.parametrize(("shift", "expected_shift"), [(1, 1), (-3, -3), (8, 8), (40, None)])
def test_misalignment_has_its_start_and_shift(shift, expected_shift):
    source, target = generate_lengths(3000)
    target[1234:] = np.roll(target[1234:], shift)
    misalignment = find_in_lengths(source, target)
    assert misalignment.shift == expected_shift
    assert abs(misalignment.first_index - 1234) <= 8
    assert 1700 <= sum(map(len, misalignment.blocks)) <= 1800
