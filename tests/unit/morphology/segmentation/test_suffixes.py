"""The German and Czech suffix rules."""

import pytest

from morphnmt.morphology.segmentation import languages
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter


def test_german_suffixes_match_the_paper():
    expected = """e em en end enheit enlich er erheit erlich ern es est heit ig igend igkeit igung
        ik isch keit lich lichkeit s se sen ses st ung"""
    assert set(languages.load_rules("de").light.suffixes) == set(expected.split())


@pytest.mark.parametrize(
    "expected",
    [
        *("Häus $$er", "Straß $$en", "Ergebnis $$sen", "klein $$st $$en", "Beleid $$igung $$en"),
        *("Verantwort $$lichkeit $$en", "LehrerInn $$en", "McDonald $$s"),
        *("HÄUSER", "1990er", "der"),
    ],
)
def test_german_rules_leave_the_stem_unchanged(expected):
    assert SuffixSplitter("de").encode(expected.replace(" $$", "")) == expected


@pytest.mark.parametrize(
    ("light", "aggressive"),
    [
        ("měst $$ech", "měs $$t $$ech"),
        ("kuř $$atech", "kuř $$atech"),
        ("ruc $$e", "ruc $$e"),  # no palatalization
        ("Pavl $$ov $$ými", "Pav $$l $$ov $$ými"),
        ("rychlejš $$ího", "rych $$l $$ejš $$ího"),
        ("domeček", "dom $$eček"),
        ("chlapajzn $$a", "chlap $$ajzn $$a"),
        ("mladost $$í", "mlad $$ost $$í"),
        ("psa", "psa"),
    ],
)
def test_czech_light_and_aggressive_rules(light, aggressive):
    word = light.replace(" $$", "")
    assert SuffixSplitter("cs").encode(word) == light
    assert SuffixSplitter("cs", aggressive=True).encode(word) == aggressive
