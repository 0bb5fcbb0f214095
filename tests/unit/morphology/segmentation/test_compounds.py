"""Compound splitting."""

import itertools
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.morphology.segmentation.compounds import CompoundLearner


def fit_splitter(allow_short_parts=False, **counts):
    return CompoundLearner({"s", "es", "en"}, allow_short_parts).fit(Counter(counts))


def test_split_maximizes_geometric_mean_frequency():
    assert fit_splitter(Haus=4, Wand=9, Hauswand=5).encode("Hauswand") == "#U Haus @@ Wand"
    assert fit_splitter(Haus=4, Wand=9, Hauswand=6).encode("Hauswand") == "Hauswand"
    assert fit_splitter(Haus=1, Wand=900).encode("Hauswand") == "Hauswand"
    assert fit_splitter(Haus=1, haus=2, WAND=2).encode("Hauswand") == "#U haus @@ WAND"
    assert fit_splitter(Haus=9, Wand=9).encode("HausWand HAUSWAND") == "HausWand HAUSWAND"


def test_short_parts_apply_only_to_rare_unsplit_words():
    counts = {"Partei": 50, "Tag": 90, "Frei": 50, "Freitag": 30, "ABG": 90, "Uhr": 9}
    line = "Parteitag Freitag Abgpartei Parteiuhr"
    assert fit_splitter(**counts).encode(line) == line
    expected = line.replace("Parteitag", "#U Partei @@ Tag")
    assert fit_splitter(allow_short_parts=True, **counts).encode(line) == expected


@given(
    st.dictionaries(st.text("as", min_size=4, max_size=5), st.integers(2, 99), min_size=8),
    st.text("as", min_size=8, max_size=15),
)
def test_search_matches_exhaustive_enumeration(counts, word):
    def enumerate_splits(text):
        if text in counts:
            yield [text]
        for part, filler in itertools.product(counts, ("", "s")):
            if text.startswith(part + filler):
                remainder = text[len(part + filler) :]
                yield from ([part, *parts] for parts in enumerate_splits(remainder))

    def compute_geometric_mean(parts):
        return math.prod(counts[part] for part in parts) ** (1 / len(parts))

    parts = [token for token in fit_splitter(**counts).encode(word).split() if token in counts]
    expected = max(map(compute_geometric_mean, enumerate_splits(word)), default=None)
    assert (compute_geometric_mean(parts) if parts else None) == pytest.approx(expected)


def test_search_terminates_with_exponentially_many_splits():
    counts = {"a" * length: 1000 - length for length in range(3, 30)}
    splitter = fit_splitter(allow_short_parts=True, **counts)
    assert splitter.encode("a" * 100) == "#L " + " @@ ".join(["aaaa"] * 25)
    assert splitter.encode("a" * 5000) == "a" * 5000
