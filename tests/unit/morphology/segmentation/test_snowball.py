"""The endings that Snowball's stemmers strip. Saved pipelines depend on these values."""

import pytest
import Stemmer

from morphnmt.morphology.segmentation.snowball import LANGUAGE_CODES, find_ending

# One word for each language but German and Czech, which have rules.
EXAMPLES = """ar:يكتب|ون ca:parl|aven da:hus|ene el:δρόμ|ος en:walk|ed eo:dom|ojn et:raama|tutele
    eu:etxe|ak fa:کتاب|ها fi:talo|issa fr:maison|s ga:eol|aíocht hi:किताब|ें hu:ház|akban
    hy:ուսանող|ները id:buku|nya it:parl|ando lt:nam|uose nb:hus|ene ne:गर्|छ nl:boek|en no:hus|ene
    pl:książk|ami pt:fal|ando ro:cărț|ilor ru:книг|ами sr:knjig|ama es:habl|ando st:dibuk|a
    sv:bil|arna ta:அவர்களு|க்கு tr:ev|lerimizden uk:книг|ами yi:קינד|ער""".split()


def mark_ending(language, marked_word, pass_count=1):
    """Returns `marked_word` with its `|` moved to the start of the ending that is found."""
    word = marked_word.replace("|", "")
    ending = find_ending(language, word, pass_count)
    return f"{word.removesuffix(ending)}|{ending}"


def test_language_codes_cover_all_algorithms():
    variants = {"porter", "dutch_porter", "earlymodernenglish"}
    assert len(set(LANGUAGE_CODES) - {"nb"}) == len(set(Stemmer.algorithms()) - variants)
    assert {example[:2] for example in EXAMPLES} == set(LANGUAGE_CODES) - {"cs", "de"}


@pytest.mark.parametrize(("language", "expected"), [example.split(":") for example in EXAMPLES])
def test_each_language_has_its_stemmer(language, expected):
    assert mark_ending(language, expected) == expected


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("ru", "мёртв|ого"),  # the stem is мертв
        ("ru", "нашёл|"),
        ("es", "rápid|amente"),
        ("el", "ανθρώπ|ων"),
        ("tr", "kitab|ı"),  # kitap
        ("tr", "olacağ|ını"),
        ("fi", "koripallo|a"),  # koripalo
        ("fi", "tyttö|"),
        ("nl", "huiz|en"),  # huis
        ("sr", "љубав|и"),  # ljubav
        ("ar", "مُعَلِّمُ|ونَ"),  # without vowel marks
        ("yi", "דאָ|"),
    ],
)
def test_rewritten_letters_belong_to_the_stem(language, expected):
    assert mark_ending(language, expected) == expected


@pytest.mark.parametrize(
    ("language", "expected"),
    [("id", "membaca|kan"), ("id", "menyapu|"), ("ar", "الطالب|ات"), ("ga", "bhfear|")],
)
def test_stripped_prefixes_belong_to_the_stem(language, expected):
    assert mark_ending(language, expected) == expected


@pytest.mark.parametrize("expected", ["İş|ler", "Irk|lar", "İİİş|ler", "EV|LERİ"])
def test_turkish_capitals_do_not_shift_the_ending(expected):
    assert mark_ending("tr", expected) == expected


def test_stem_keeps_two_characters():
    assert Stemmer.Stemmer("hi").stemWord("जाएंगे") == "ज"
    assert find_ending("hi", "जाएंगे") == ""


def test_word_of_more_than_100_characters_has_no_ending():
    assert find_ending("fi", "talo" * 24 + "issa") == "issa"
    assert find_ending("fi", "talo" * 25 + "issa") == ""


def test_second_pass_stems_the_stem():
    assert mark_ending("ru", "Султаны") == "Султа|ны"
    assert mark_ending("ru", "Султаны", pass_count=2) == "Султ|аны"
