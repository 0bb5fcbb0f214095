"""Finding source terms in text."""

import pytest

from morphnmt import Glossary, Term, UserError
from morphnmt.glossary.arguments import resolve_glossaries


def find_texts(sources, text, language="en"):
    """Returns the text and the source term of each match."""
    glossary = Glossary([Term(x, "Wort", pos="noun") for x in sources], language, "de")
    return [(text[x.start : x.end], x.term.source) for x in glossary.find_terms(text)]


@pytest.mark.parametrize(
    ("language", "source", "form"),
    [
        *(("en", "brake drum", x) for x in ("Brake Drums", "BRAKE DRUM", "brake-drum")),
        *(("en", "battery", "batteries"), ("en", "gas", "gases"), ("en", "knife", "knives")),
        *(("en", "analysis", "analyses"), ("en", "gear tooth", "gear teeth")),
        *(("en", "bill of lading", "bills of lading"), ("en", "ECU", "ECUs")),
        *(("en", "plug’s electrode", "plug's electrodes"), ("en", "café", "cafe\u0301s")),
        *(("de", "gelber Bremsbelag", "gelben Bremsbelägen"), ("cs", "velká cena", "Velkou cenu")),
        *(("ru", "красный флаг", "красного флага"), ("tr", "ilaç", "İlaçlar")),
        ("sw", "breki", "Breki"),
        ("en", "PC", "PCs"),
    ],
)
def test_term_matches_inflected_forms_in_any_case(language, source, form):
    assert find_texts([source], f"x ({form}).", language) == [(form, source)]


@pytest.mark.parametrize(
    ("language", "source", "text"),
    [
        *(("en", "adjust", "adjustment"), ("en", "nut", "nutmeg"), ("en", "bear", "bearing")),
        *(("en", "new", "news"), ("en", "LED", "It led us."), ("en", "oil pan", "oil, pan")),
        *(("de", "sicher", "sich"), ("en", "can", "can't"), ("en", "AID", "AIDS")),
    ],
)
def test_term_does_not_match_other_words(language, source, text):
    assert find_texts([source], text, language) == []


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        *(("cat", "Cats", True), ("cat", "cat's", False), ("ECU", "ECUs", True)),
        *(("bill of lading", "bills of lading", True), ("scissors", "scissors", False)),
        *(("system engineer", "a systems engineer", False), ("degree", "by 90 degrees", False)),
        *(("euro", "twenty-five euros", False), ("euro", "the euros", True)),
    ],
)
def test_match_is_plural_only_where_the_term_is_not(source, text, expected):
    (match,) = Glossary([Term(source, "Wort")], "en", "de").find_terms(text)
    assert match.is_plural is expected


def test_longest_term_wins_even_if_a_shorter_one_starts_first():
    sources = ["oil", "engine oil", "oil pressure switch"]
    assert find_texts(sources, "engine oil pressure switch, oil, engine oils") == [
        ("oil pressure switch", "oil pressure switch"),
        ("oil", "oil"),
        ("engine oils", "engine oil"),
    ]


@pytest.mark.parametrize(
    ("language", "sources"),
    [("en", ["glass", "glasses"]), ("en", ["US", "us"]), ("de", ["Rolle", "rollen"])],
)
def test_literal_match_is_preferred(language, sources):
    assert find_texts(sources, " ".join(sources), language) == [(x, x) for x in sources]


@pytest.mark.parametrize("term", [Term("bleed", "entlüften"), Term("bleed", "x", pos="verb")])
def test_verb_matches_its_tenses(term):
    matches = Glossary([term], "en", "de").find_terms("bleeds, bleeding, bled, bleeder")
    assert [match.start for match in matches] == [0, 8, 18]


def test_argument_is_one_glossary_or_one_per_line(tmp_path):
    (path := tmp_path / "terms.tsv").write_text("nut\tMutter\n")
    first, second = resolve_glossaries(str(path), 2, "en", "de")
    assert first is second and len(first) == 1
    glossaries = resolve_glossaries([{"a": "b", "c": "d"}, None, first], 3, "en-GB", "de")
    assert len(set(resolve_glossaries([{"a": "b"}] * 3, 3, "en", "de"))) == 1
    assert [x and len(x) for x in glossaries] == [2, None, 1]
    with pytest.raises(UserError, match="got 1 for 2 lines"):
        resolve_glossaries([first], 2, "en", "de")
    with pytest.raises(UserError, match="is for en-de, not en-cs"):
        resolve_glossaries(first, 1, "en", "cs")
    with pytest.raises(TypeError, match="expected a Glossary"):
        resolve_glossaries([("nut", "Mutter")], 1, "en", "de")
