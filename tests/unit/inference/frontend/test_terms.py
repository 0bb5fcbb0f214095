"""Glossary terms together with the other features of real text."""

import pytest

from morphnmt import Glossary, Term
from morphnmt.inference.requests import MAX_CONSTRAINT_COUNT

from support.frontend import DictionaryModel

TERMS = {
    "dog": "Dackel",
    "red cat": "Rotkatze",
    "2-stroke engine": "Zweitakter",
    "jeep": "4x4",
    "C++": "Cpp",
    "R&D": "F&E",
    "ABS": "Antiblockiersystem",
    "phone": "iPhone",
    "John": "Johann",
    "name": "Name",
    "Euro 6": "Abgasnorm",
    "big. dose": "Maximaldosis",
}


def create_glossary(terms):
    return Glossary([Term(*item, inflect=False) for item in terms.items()], "en", "de")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "The dogs sleeps. A red cat sees the dog.",
            "Das Dackel schläft. Ein Rotkatze das Dackel sieht.",
        ),
        ("The man sees a <b>dog</b> in the park.", "Das Mann ein <b>Dackel</b> in das Park sieht."),
        ("The man sees a <b>red</b> cat.", "Das Mann ein <b>Rotkatze</b> sieht."),
        ("The 2-stroke engine runs at 1234 pm.", "Das Zweitakter rennt um 1234 Uhr."),
        ("The jeep runs at 5 pm.", "Das 4x4 rennt um 5 Uhr."),
        ("The man plays with C++.", "Das Mann spielt mit Cpp."),
        ("<p>The R&amp;D sleeps.</p>", "<p>Das F&amp;E schläft.</p>"),
        ("{name} sees the dog.", "{name} das Dackel sieht."),
        ("ABS", "Antiblockiersystem"),
        ("ABS RUNS", "ANTIBLOCKIERSYSTEM RENNT"),
        ("The man sees the <b>Euro</b> 6.", "Das Mann das <b>Abgasnorm</b> sieht."),
        ("The big. Dose is red.", "Das Maximaldosis ist rot."),
        ('"Phone" runs.', '"iPhone" rennt.'),
        ("Phone runs.", "iPhone rennt."),
        ("THE DOG RUNS.", "DAS DACKEL RENNT."),
    ],
)
def test_term_replaces_the_translation_of_its_source(line, expected):
    assert DictionaryModel().translate(line, glossary=create_glossary(TERMS)) == expected


@pytest.mark.parametrize(
    "line", ["A man sees <b>25</b> cats &amp; {name}.", "NASA", "<code>dog</code>"]
)
def test_line_without_a_term_gives_the_same_requests(line):
    with_glossary, without = DictionaryModel(), DictionaryModel()
    assert with_glossary.translate(line, glossary=create_glossary(TERMS)) == without.translate(line)
    assert with_glossary.requests == without.requests


def test_repeated_term_is_not_removed_as_a_repetition():
    glossary = create_glossary({"dog": "Tier", "cat": "Tier"})
    assert (
        DictionaryModel().translate("A dog cat runs.", glossary=glossary) == "Ein Tier Tier rennt."
    )


def test_sentence_with_too_many_terms_is_split():
    model = DictionaryModel(max_source_length=500)
    output = model.translate("dog, " * 40 + "runs.", glossary=create_glossary(TERMS))
    assert output.count("Dackel") == 40
    assert max(len(request.constraints) for request in model.requests) <= MAX_CONSTRAINT_COUNT


def test_long_sentence_is_not_split_inside_a_term():
    line = "The man sees a red cat in the big park"
    output = DictionaryModel(max_source_length=8).translate(line, glossary=create_glossary(TERMS))
    assert output.count("Rotkatze") == 1


def test_long_term_is_not_flagged_for_its_length():
    glossary = create_glossary({"dog": "Weltgesundheitsorganisation"})
    assert DictionaryModel().list_hypotheses("A dog runs.", glossary=glossary)[0].flags == ()
