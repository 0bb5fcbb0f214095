"""Lemma-tag with the built-in German analyzer, from `prepare` to `encode` and `decode`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt import Pipeline, UserError
from morphnmt.morphology import analyzers
from morphnmt.text.lines import normalize_line

from support.files import write_lines
from support.text_pipelines import (
    COMPOUND_SENTENCE,
    EDGE_CASE_LINES,
    GERMAN_SENTENCES,
    PAPER_SENTENCE,
    TEXT_STRATEGY,
    VERB_SENTENCE,
    compute_round_trips,
    prepare_pairs,
    run_filter,
)


@pytest.fixture(scope="module")
def pairs(corpus):
    return [*corpus.train[:300], *((line, line) for line in GERMAN_SENTENCES)]


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory, pairs):
    directory = tmp_path_factory.mktemp("lemma_tag")
    monolingual = write_lines(directory / "monolingual.de", ["Er hat lange geschwiegen."])
    flags = {"representation": "lemma_tag", "monolingual_target": monolingual}
    return prepare_pairs(directory, pairs, **flags)


@pytest.fixture(scope="module")
def target_pipeline(data_directory):
    return Pipeline.load(data_directory).target


@pytest.fixture(scope="module", params=["lemma_tag", "lemma_tag_factored"])
def full_tags_pipeline(request, tmp_path_factory, pairs):
    flags = {"gin_file": ["lemma_tag_full", request.param]}
    return Pipeline.load(prepare_pairs(tmp_path_factory.mktemp("full"), pairs, **flags)).target


def test_encode_reproduces_paper_sentence(target_pipeline):
    assert re.fullmatch(
        r"<\+ART><Fem><Nom><Sg><St> die EU @-@ <\+NN><Fem><Nom><Sg><NA> Kommission "
        r"<\+V><3><Sg><Pres><Ind> wollen <\+ART><NoGend><Acc><Pl><St> die "
        r"<\+NN><Fem><Acc><Pl><NA> Grenze für <\+NN><\w+><Acc><\w+><NA> Quecksilber in "
        r"<\+ADJ><NoGend><Dat><Pl><St> groß <\+NN><\w+><Dat><Pl><NA> Raubfisch "
        r"<\+V><Inf> verdoppeln @\.",
        target_pipeline.encode(PAPER_SENTENCE, subwords=False),
    )
    assert compute_round_trips(target_pipeline, PAPER_SENTENCE) == {PAPER_SENTENCE}


def test_encode_tags_infinitives_participles_and_degrees(target_pipeline):
    encoded = target_pipeline.encode(VERB_SENTENCE, subwords=False)
    assert "<+V><Inf><zu> aufmachen" in encoded and "<+V><PPast> sehen" in encoded
    assert "<+ADJ><Comp><Masc><Acc><Sg><Wk> groß" in encoded


def test_form_that_the_generator_does_not_reproduce_stays_literal(target_pipeline):
    assert target_pipeline.encode("die Spitze des Turms", subwords=False).endswith(
        "<Gen><Sg><NA> Turm"
    )
    assert target_pipeline.encode("die Spitze des Turmes", subwords=False).endswith(
        "<St> die Turmes"
    )


def test_monolingual_text_extends_the_lexicon_and_decode_loads_no_analyzer(
    data_directory, monkeypatch
):
    monkeypatch.setattr(analyzers, "load_analyzer", None)
    flags = {"dir": data_directory, "side": "target", "stdin": "<+V><PPast> schweigen\n"}
    assert run_filter("decode", "--nosubwords", **flags) == "Geschwiegen\n"


def test_full_tags_cover_every_word_and_compound_structure(full_tags_pipeline):
    encoded = full_tags_pipeline.encode(f"{PAPER_SENTENCE} {COMPOUND_SENTENCE}", subwords=False)
    assert "[APPR-Acc] für" in encoded and "[APPR-Dat] in" in encoded and "[KON] und" in encoded
    assert " Raub<NN>Fisch " in encoded and " Planet<NN>Bewegung " in encoded
    tokens = encoded.replace("EU @-@ ", "").split()
    assert all(tokens[i - 1][0] in "<[" for i, token in enumerate(tokens) if token[0].isalpha())
    subwords = full_tags_pipeline.subwords
    expected = [*subwords.to_ids("Raub"), subwords.get_marker_id("<NN>"), *subwords.to_ids("Fisch")]
    assert subwords.to_ids("Raub<NN>Fisch") == expected
    for line in [*GERMAN_SENTENCES, *EDGE_CASE_LINES]:
        assert compute_round_trips(full_tags_pipeline, line) == {line}


@given(TEXT_STRATEGY)
def test_full_tags_round_trip_equals_normalization(full_tags_pipeline, text):
    assert compute_round_trips(full_tags_pipeline, text) == {normalize_line(text)}


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("der Hund <+NN><Fem><Acc><Pl><NA>", "Der Hund"),
        ("<+V><Inf> <+NN><Fem><Acc><Pl><NA> Grenze", "Grenzen"),
        ("Grenze <+V><PPast> @. [KON] und", "Grenze. und"),
        ("<+Never><Seen> Grenze <+V><PPast> 42", "Grenze 42"),
        ("<NN> Fisch <V> @. <NN> <NN>", "Fisch."),
        ("<+NN><Masc><Dat><Pl><NA> Raub <NN> Fisch", "Raubfischen"),
    ],
)
def test_malformed_tokens_decode_to_plain_text(full_tags_pipeline, tokens, expected):
    assert full_tags_pipeline.decode(tokens, subwords=False) == expected


@given(st.data())
def test_decoded_text_has_no_tags(full_tags_pipeline, data):
    subwords = full_tags_pipeline.subwords
    factored_tokens = [f"{word}|{tag}" for word in ("Fisch", "<NN>") for tag in subwords.tags]
    vocabulary = [*sorted(subwords.markers), *factored_tokens, "Fisch", "raub", "3", "@.", "„@"]
    tokens = data.draw(st.lists(st.sampled_from(vocabulary)))
    assert not re.search(r"[<>\[\]@#]", full_tags_pipeline.decode(" ".join(tokens)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"target_lang": "hu"}, "no default analyzer for en or hu.*morphnmt train_analyzer"),
        ({"analyzer": "stanza"}, "must be one of neural, neural:DIR, builtin"),
        ({"analyzer": "builtin", "target_lang": "cs"}, "builtin analyzes de, not en or cs"),
        ({"analyzer": "conllu"}, "requires the sidecar FILE.conllu"),
        ({"analyzer": "builtin", "representation": "bpe"}, "bpe uses no analyzer"),
    ],
)
def test_prepare_rejects_invalid_analyzer(tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        prepare_pairs(tmp_path, [("Dog", "Hund")], **{"representation": "lemma_tag"} | flags)
