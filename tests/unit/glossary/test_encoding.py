"""The hints and the permitted forms of target terms."""

import dataclasses

import pytest

from morphnmt import Pipeline, Term
from morphnmt.glossary.analysis import Role, TermAnalyzer
from morphnmt.glossary.encoding import TermEncoder
from morphnmt.glossary.paradigms import Paradigm

from support.lexicons import CZECH, create_stage
from support.text_pipelines import MARKER_LIKE_LINES


def list_forms(pipeline, term, is_plural=False):
    encoded = TermEncoder(pipeline).encode_term(term, is_plural)
    return {" ".join(encoded.spell_form(ids)) for ids in encoded.constraint}


@pytest.fixture(scope="module", params=["lemma_tag", "lemma_tag_factored"])
def pipeline(request, data_dirs):
    return Pipeline.load(data_dirs[request.param])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (Term("x", "Kirchturm"), "Kirchturm, Kirchturmes, Kirchtürme, Kirchtürmen"),
        (Term("x", "Kirchtürme"), "Kirchtürme, Kirchtürmen"),
        (Term("x", "Kirchturm", inflect=False), "Kirchturm"),
        (Term("x", "alter Turm", gender="m", inflect=False), "alter Turm"),
        (Term("x", "Open Air Tür"), "Open Air Tür, Open Air Türen"),
        (Term("x", "gegen den Turm"), "gegen den Turm"),
        (Term("x", "ABS"), "ABS"),
        (Term("x", "Holz-Tür"), "Holz @-@ Tür, Holz @-@ Türen"),
        (Term("x", "Tür des Hauses"), "Tür des Hauses, Türen des Hauses"),
        (Term("x", "Rad", gender="n", forms="Plur=Räder; Gen=Rades"), "Rad, Rades, Räder, Rädern"),
        (
            Term("x", "gelbe Holztür"),
            "gelbe Holztür, gelben Holztür, gelbe Holztüren, gelben Holztüren",
        ),
    ],
)
def test_german_term_has_its_inflected_forms(pipeline, term, expected):
    assert list_forms(pipeline, term) == set(expected.split(", "))


@pytest.mark.parametrize(("gender", "expected"), [("", "<Masc>"), ("neuter", "<Neut>")])
def test_gender_selects_the_tags_of_the_hint_and_of_all_forms(pipeline, gender, expected):
    encoded = TermEncoder(pipeline).encode_term(Term("x", "Kirchturm", gender=gender))
    for ids in encoded.hint_ids, *encoded.constraint:
        tag, lemma = pipeline.subwords.from_ids(ids).split()
        assert expected in tag and lemma == "Kirchturm"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Velká cena", "Velká cena, Velké ceny, Velkou cenu"),
        ("kyselina sírová", "kyselina sírová, kyseliny sírové, kyselinu sírovou"),
        ("změna nového zákona", "změna nového zákona, změny nového zákona, změnu nového zákona"),
        ("brzdový kotouč", "brzdový kotouč, brzdového kotouče"),
    ],
)
def test_czech_adjectives_agree_with_their_head(text, expected):
    stage = create_stage("cs", CZECH)
    words = TermAnalyzer(stage).analyze_term(Term("x", text), text.split())
    assert [word.role for word in words].count(Role.HEAD) == 1
    paradigm = Paradigm(stage, words, {})
    actual = {" ".join(paradigm.spell_words(tags)) for tags in paradigm.iterate_tags()}
    assert actual == set(expected.split(", "))


@pytest.mark.parametrize("representation", ["bpe", "segmentation"])
def test_other_representations_get_given_and_generated_forms(data_dirs, representation):
    pipeline = Pipeline.load(data_dirs[representation])
    term = Term("x", "Kaktus", forms="Plur=Kakteen")
    assert {"Kaktus", "Kakteen"} <= list_forms(pipeline, term)
    assert {"gelb", "gelbe", "gelben"} <= list_forms(pipeline, Term("x", "gelb", pos="adj"))
    target = dataclasses.replace(pipeline.target, language="sw")
    assert list_forms(dataclasses.replace(pipeline, target=target), term) == {"Kaktus", "Kakteen"}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (Term("x", "Kirchturm"), {"Kirchtürme", "Kirchtürmen"}),
        (Term("x", "Rad", gender="n", forms="Plur=Räder; Gen=Rades"), {"Räder", "Rädern"}),
        (Term("x", "Kirchturm", inflect=False), {"Kirchturm"}),
    ],
)
def test_plural_source_permits_only_plural_forms(pipeline, term, expected):
    assert list_forms(pipeline, term, is_plural=True) == expected


def test_plural_source_excludes_the_dictionary_form_without_tags(data_dirs, monkeypatch):
    stage = Pipeline.load(
        data_dirs["lemma_tag"]
    ).target.lemma_tag  # the small vocabulary has no plurals
    monkeypatch.setattr("morphnmt.glossary.encoding.learn_generator", lambda pipeline: stage)
    assert list_forms(Pipeline.load(data_dirs["bpe"]), Term("x", "Tür"), is_plural=True) == {
        "Türen"
    }


def test_markers_in_a_term_are_text(pipeline):
    encoder = TermEncoder(pipeline)
    for text in (f"9 {line} 9" for line in [*MARKER_LIKE_LINES, "<0xFD>"] if line != "\0"):
        encoded = encoder.encode_term(Term("x", text, inflect=False))
        assert list(map(pipeline.target.from_ids, encoded.constraint)) == [text]


def test_adjective_may_stay_in_dictionary_form(pipeline):
    assert {"defekt", "defekte", "defekten"} <= list_forms(pipeline, Term("x", "defekt", pos="adj"))


def test_modifier_determines_the_gender_of_its_head(pipeline):
    forms = list_forms(pipeline, Term("x", "gelbes Wunderlampe"))
    assert "gelbes Wunderlampe" in forms and not any("gelbese" in form for form in forms)
