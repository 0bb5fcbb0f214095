"""Fitting the lemma-tag stage on annotated tokens whose analyses may be wrong or incomplete."""

from collections import Counter

import pytest

from morphnmt.morphology import lemma_tag
from morphnmt.morphology.lemma_tag import LemmaTagLearner
from morphnmt.morphology.tagging import Tagger

from support.lexicons import TURKISH, count_entries

PLURAL, GENITIVE, QUESTION = "<+NOUN><Nom><Plur>", "<+NOUN><Gen>", "<+AUX><2>"
COUNTS = Counter(
    {f"{form}|{tag}|{lemma}": 3 for tag, lemma, form in count_entries(TURKISH)}
    | {
        f"gözlükler|{PLURAL}|göz": 1,
        f"avcılar|{PLURAL}|av": 1,
        f"bizimkiler|{PLURAL}|biz": 5,
        f"evler|{GENITIVE}|ev": 1,
        f"yolca|{GENITIVE}|yol": 1,
        f"misin|{QUESTION}|mi": 1,
        f"musun|{QUESTION}|mi": 2,
    }
)


def fit_stage(revision=2):
    return LemmaTagLearner(Tagger("tr", "conllu", "", False, False), revision).fit(COUNTS)


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (f"gözler|{PLURAL}|göz", f"{PLURAL} göz"),
        (f"gözlükler|{PLURAL}|göz", f"{PLURAL} gözlük"),  # the lemma lacks a derivation
        (f"avcılar|{PLURAL}|av", f"{PLURAL} avcı"),  # although no other form has this analysis
        (f"bizimkiler|{PLURAL}|biz", f"{PLURAL} biz"),  # irregular, but frequent
        (f"Yolcular|{PLURAL}|yol", f"{PLURAL} Yolcu"),  # outside the corpus
        (f"evler|{GENITIVE}|ev", f"{PLURAL} ev"),  # the tag is wrong
        (f"misin|{QUESTION}|mi", f"{QUESTION} mi"),
        (f"musun|{QUESTION}|mi", f"{QUESTION} mu"),
        (f"yolca|{GENITIVE}|yol", "yolca"),
        (f"İşler|{PLURAL}|iş", f"{PLURAL} İş"),
        (f"Isınımlar|{PLURAL}|isınım", f"{PLURAL} Isınım"),
        (f"DENİZLER|{PLURAL}|deniz", f"{PLURAL} DENİZ"),
    ],
)
def test_word_is_encoded_with_an_analysis_that_reproduces_it(token, expected):
    stage = fit_stage()
    assert stage.encode(token) == expected
    assert stage.decode(expected) == token.partition("|")[0]


def test_incomplete_analysis_does_not_displace_the_regular_form():
    assert [fit_stage(x).decode(f"{PLURAL} av") for x in (1, 2)] == ["avcılar", "avlar"]


def test_revision_1_reanalyzes_no_word():
    tokens = f"gözlükler|{PLURAL}|göz evler|{GENITIVE}|ev İşler|{PLURAL}|iş"
    assert fit_stage(revision=1).encode(tokens) == "gözlükler evler İşler"


def test_literal_percentage_counts_reanalyzed_words_only_on_request():
    tokens = f"gözlükler|{PLURAL}|göz yolca|{GENITIVE}|yol evler|{PLURAL}|ev ve @."
    stage, counts = fit_stage(), Counter(tokens.split())
    assert stage.compute_literal_percentage(counts) == 25
    assert stage.compute_literal_percentage(counts, reanalyze=False) == 50


def test_rarest_tags_get_no_id_and_their_words_stay_literal(monkeypatch):
    monkeypatch.setattr(lemma_tag, "_MAX_TAG_COUNT", len(TURKISH))
    stage = fit_stage()
    assert sorted(stage.markers) == sorted(TURKISH)
    assert stage.encode(f"misin|{QUESTION}|mi") == "misin"
