"""Generating word forms that are missing from the lexicon."""

import pytest

from morphnmt.morphology.inflection.generator import Generator
from morphnmt.morphology.inflection.lexicon import learn_lexicon

from support.lexicons import FINNISH, TURKISH, count_entries

PLURAL, DATIVE, GENITIVE = "<+NN><Masc><Nom><Pl>", "<+NN><Masc><Dat><Pl>", "<+NN><Masc><Gen><Sg>"
PARTICIPLE, ZU_INFINITIVE = "<+V><PPast>", "<+V><Inf><zu>"
LOCATIVE, NEGATED, SUPERLATIVE = "<+NOUN><Loc>", "<+VERB><Neg>", "<+ADJ><Sup>"
CORPUS = {
    PLURAL: "baum bäume, stock stöcke, tisch tische, mann männer, kran kräne, sohn söhne",
    DATIVE: "baum bäumen, tisch tischen, mann männern, plan planen, sohn söhnen",
    GENITIVE: "turm turmes, turm turms, turm turms, tisch tisches",
    PARTICIPLE: "machen gemacht, kaufen gekauft, sagen gesagt, suchen gesucht, holen geholt, "
    "schweigen geschwiegen, gehen gegangen, aufmachen aufgemacht, aufsagen aufgesagt, "
    "verkaufen verkauft, versagen versagt, versuchen versucht",
    ZU_INFINITIVE: "aufmachen aufzumachen, aufsagen aufzusagen, einkaufen einzukaufen",
    LOCATIVE: "ruka ruce, matka matce, noha noze, žena ženě",
    NEGATED: "dělat nedělá, volat nevolá",
    SUPERLATIVE: "krásný nejkrásnější, silný nejsilnější",
}


def create_generator(revision, external_generator=None):
    return Generator(learn_lexicon(count_entries(CORPUS)), "de", revision, external_generator)


@pytest.mark.parametrize("revision", [1, 2])
@pytest.mark.parametrize(
    ("tag", "lemma", "expected"),
    [
        (GENITIVE, "Turm", "Turms"),  # the more frequent spelling
        (GENITIVE, "Kirchturm", "Kirchturms"),
        (PLURAL, "Traum", "Träume"),
        (DATIVE, "Kran", "Kränen"),  # its plural outweighs the neighbor `plan`
        (DATIVE, "Schraubstock", "Schraubstöcken"),
        (PARTICIPLE, "lachen", "gelacht"),
        (PARTICIPLE, "aufholen", "aufgeholt"),
        (PARTICIPLE, "aufgehen", "aufgegangen"),
        (PARTICIPLE, "verschweigen", "verschwiegen"),
        (PARTICIPLE, "aufverkaufen", "aufverkauft"),
        (PARTICIPLE, "leerkaufen", "leergekauft"),
        (ZU_INFINITIVE, "aufholen", "aufzuholen"),
        (LOCATIVE, "banka", "bance"),
        (LOCATIVE, "Poloha", "Poloze"),
        (NEGATED, "čekat", "nečeká"),
        (SUPERLATIVE, "levný", "nejlevnější"),
        ("<+NN><Neut><Gen><Sg>", "Gemisch", "Gemisches"),  # by the nearest known tag
        (PLURAL, "LehrerInnenTisch", "LehrerInnenTische"),
        (LOCATIVE, "xyz", "xyz"),
        ("<+Unknown>", "Baum", "Baum"),
    ],
)
def test_generator_inflects_unseen_forms(revision, tag, lemma, expected):
    assert create_generator(revision).generate(tag, lemma) == expected


@pytest.mark.parametrize("revision", [1, 2])
def test_external_generator_ranks_between_compound_heads_and_analogy(revision):
    generate = create_generator(revision, lambda _, x: "external" if x != "Raum" else None).generate
    lemmas = ["Baum", "Apfelbaum", "Traum", "Raum"]
    assert [generate(PLURAL, lemma) for lemma in lemmas] == [
        "Bäume",
        "Apfelbäume",
        "External",
        "Räume",
    ]


@pytest.mark.parametrize(
    ("tag", "lemma", "expected"),
    [
        ("<+NOUN><Ela>", "pöytäliina", "pöytäliinasta"),
        ("<+NOUN><Ela>", "hylly", "hyllystä"),  # vowel harmony
        ("<+NOUN><Ela>", "lääkäri", "lääkäristä"),  # across a neutral vowel
        ("<+NOUN><Ela>", "katu", "kadusta"),  # gradation, from the known `kadussa`
        ("<+NOUN><Ela>", "maantie", "maantiestä"),  # the known `maantiessä` violates harmony
        ("<+NOUN><Ela><psor:1>", "kylä", "kylästäni"),  # an unseen tag
        ("<+NOUN><Ine><psor:1>", "katu", "kadussani"),
    ],
)
def test_generator_composes_finnish_forms(tag, lemma, expected):
    assert Generator(learn_lexicon(count_entries(FINNISH)), "fi").generate(tag, lemma) == expected


@pytest.mark.parametrize(
    ("lemma", "expected"),
    [
        ("bulut", "bulutun"),
        ("İş", "İşin"),
        ("Isınım", "Isınımın"),
        ("DENİZ", "DENİZİN"),
        ("KADIN", "KADININ"),
    ],
)
def test_generator_keeps_turkish_harmony_in_any_casing(lemma, expected):
    generator = Generator(learn_lexicon(count_entries(TURKISH)), "tr")
    assert generator.generate("<+NOUN><Gen>", lemma) == expected


@pytest.mark.parametrize(
    ("tag", "lemma", "expected_by_revision"),
    [
        (PLURAL, "TISCH", ["TISCHe", "TISCHE"]),
        (PLURAL, "BAUM", ["BÄUMe", "BÄUME"]),
        (PLURAL, "GROßTISCH", ["GROßTISCHe", "GROßTISCHE"]),
        (GENITIVE, "ICM", ["ICMs", "ICMs"]),  # an acronym
    ],
)
def test_revision_2_extends_capitals_to_the_ending(tag, lemma, expected_by_revision):
    assert [create_generator(x).generate(tag, lemma) for x in (1, 2)] == expected_by_revision


def test_part_of_an_ending_is_not_taken_for_an_inner_affix():
    pairs = "aloittaa aloitettava, osoittaa osoitettava, ehdottaa ehdotettava"
    generator = Generator(learn_lexicon(count_entries({PARTICIPLE: pairs})), "fi")
    assert generator.generate(PARTICIPLE, "opettaa") == "opetettava"
