"""Learning suffixes from a stemmer's endings, and detaching them."""

import itertools
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt import UserError
from morphnmt.morphology.segmentation import endings
from morphnmt.morphology.segmentation.endings import EndingLearner, EndingSplitter
from morphnmt.morphology.segmentation.snowball import LANGUAGE_CODES

TURKISH_STEMS = ["ev", "göz", "el", "köy", "gül", "yol"]
TURKISH_SPLITTER = EndingSplitter("tr", False, ["ler", "i", "de", "imiz", "den", "n"])


def fit_turkish(stem_counts_by_ending, token_count=1):
    """Returns the suffixes of a corpus in which each ending follows that many stems."""
    words = [
        stem + ending
        for ending, stem_count in stem_counts_by_ending.items()
        for stem in TURKISH_STEMS[:stem_count]
    ]
    learner = EndingLearner("tr")
    return learner.fit(learner.count(words * token_count)).suffixes


def test_suffix_needs_five_word_types_whatever_their_frequency():
    assert fit_turkish({"ler": 5, "den": 4}, token_count=100) == ["ler"]


def test_sequence_of_suffixes_gets_no_id():
    assert fit_turkish({"ler": 5, "den": 5, "lerden": 5}) == ["den", "ler"]


def test_uppercase_ending_is_no_suffix():
    assert fit_turkish({"LER": 5}) == []


def test_suffix_count_is_bounded(monkeypatch):
    monkeypatch.setattr(endings, "MAX_SUFFIX_COUNT", 2)
    assert fit_turkish({"ler": 5, "den": 5, "de": 5}) == ["de", "den"]


def test_suffixes_do_not_depend_on_the_order_of_words():
    words = [stem + ending for ending in ("ler", "den", "de") for stem in TURKISH_STEMS]
    learner = EndingLearner("tr")
    assert learner.fit(Counter(words)) == learner.fit(Counter(reversed(words)))


@pytest.mark.parametrize(
    "expected",
    [
        "Ev $$ler $$imiz $$den",
        "ev $$de",
        "evleri",  # only the first suffix may be one letter
        "evlerimizle",  # `le` is no suffix
        "EVLER",
        "3evler",
        "#keep @-@ @.",
    ],
)
def test_ending_is_detached_only_as_a_whole(expected):
    assert TURKISH_SPLITTER.encode(expected.replace(" $$", "")) == expected


def test_suffix_may_start_with_a_combining_mark():
    splitter = EndingSplitter("hi", False, ["ियों"])
    assert splitter.encode("लड़कियों") == "लड़क $$ियों"
    assert splitter.decode("लड़क $$ियों") == "लड़कियों"


def test_aggressive_splitter_falls_back_to_the_first_ending():
    assert EndingSplitter("ru", False, ["ны", "а"]).encode("Султаны") == "Султа $$ны"
    assert EndingSplitter("ru", True, ["ны", "а"]).encode("Султаны") == "Султ $$а $$ны"
    assert EndingSplitter("ru", True, ["ны"]).encode("Султаны") == "Султа $$ны"


@given(
    st.sampled_from(LANGUAGE_CODES),
    st.booleans(),
    st.lists(
        st.sampled_from(
            ["aeinlrsıİIßẞ\u0301", "аеёимхљџЁ", "αάοςΣων", "الوةنتَُـ", "किों्छय", "களை்ம"]
        ).flatmap(lambda alphabet: st.text(alphabet, min_size=1))
        | st.text(st.characters(categories=["L", "M", "N"]), min_size=1)
    ),
)
def test_round_trip_is_exact_and_uses_only_markers(language, aggressive, words):
    suffixes = sorted({word[-length:] for word in words for length in (1, 2, 3)})
    splitter = EndingSplitter(language, aggressive, suffixes)
    encoded = splitter.encode(" ".join(words))
    assert splitter.decode(encoded) == " ".join(words)
    assert {token for token in encoded.split() if "$" in token} <= set(splitter.markers)


def test_malformed_tokens_decode_without_markers():
    assert TURKISH_SPLITTER.decode("$$ler ev $$xyz $$ @. $$de") == "ler evxyz @. de"


def test_splitter_is_picklable_and_thread_safe():
    parts = TURKISH_STEMS, ["", "ler"], ["", "imiz"], ["", "de", "den"]
    words = list(map("".join, itertools.product(*parts)))
    expected = list(map(TURKISH_SPLITTER.encode, words))
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(pickle.loads(pickle.dumps(TURKISH_SPLITTER)).encode, words)) == expected
        )


def test_language_without_stemmer_is_rejected():
    with pytest.raises(UserError, match="no Snowball stemmer for ja, only for ar, ca"):
        EndingSplitter("ja", False, [])
