"""Small lexicons. Each maps a tag to `lemma form, lemma form, …`."""

from collections import Counter

from morphnmt.morphology.inflection.generator import LATEST_REVISION
from morphnmt.morphology.inflection.lexicon import learn_lexicon
from morphnmt.morphology.lemma_tag import LemmaTag


def count_entries(corpus):
    """Returns the frequency of each (tag, lemma, form) in `corpus`."""
    return Counter((tag, *pair.split()) for tag, text in corpus.items() for pair in text.split(","))


def add_endings(lemmas, endings):
    """Returns the entries in which each group of `lemmas` takes its word in `endings`."""
    groups = zip(lemmas, endings.split(), strict=True)
    return ", ".join(f"{x} {x}{ending}" for group, ending in groups for x in group.split())


_FINNISH_LEMMAS = (
    "talo auto kello pallo kala sana sauna kuva koulu laulu savu kana tuoli",
    "kylä kesä isä pesä kynä tyhjä levy kysely näyttely väri",
)
FINNISH = {
    "<+NOUN><Ine>": add_endings(_FINNISH_LEMMAS, "ssa ssä") + ", katu kadussa, maantie maantiessä",
    "<+NOUN><Ela>": add_endings(_FINNISH_LEMMAS, "sta stä"),
    "<+NOUN><Ade>": add_endings(_FINNISH_LEMMAS, "lla llä"),
    "<+NOUN><Ine><psor:1>": "talo talossani, auto autossani, kesä kesässäni",
    "<+NOUN><Ade><psor:1>": "kello kellollani, kynä kynälläni",
}

_TURKISH_LEMMAS = (
    "adam zaman baş yaz masal kız yıl kış sır yazım",
    "ev el ses kalem ders dil diş pil gelin deniz",
    "yol kol son top doktor okul tuz kuş kum pul",
    "göz köy söz göl kök gün gül süt yüz ürün",
)
TURKISH = {
    "<+NOUN><Gen>": add_endings(_TURKISH_LEMMAS, "ın in un ün"),
    "<+NOUN><Nom><psor:1>": add_endings(_TURKISH_LEMMAS, "ım im um üm"),
    "<+NOUN><Nom><Plur>": add_endings(_TURKISH_LEMMAS, "lar ler lar ler"),
}

CZECH = {
    "<+NOUN><Nom><Fem><Sing>": "žena žena, stěna stěna, rovina rovina, hlava hlava",
    "<+NOUN><Gen><Fem><Sing>": "žena ženy, stěna stěny, rovina roviny, hlava hlavy",
    "<+NOUN><Acc><Fem><Sing>": "žena ženu, stěna stěnu, rovina rovinu, hlava hlavu",
    "<+NOUN><Inan><Nom><Masc><Sing>": "klíč klíč, míč míč, obruč obruč, zákon zákon",
    "<+NOUN><Inan><Gen><Masc><Sing>": "klíč klíče, míč míče, obruč obruče, zákon zákona",
    "<+ADJ><Nom><Fem><Sing>": "nový nová, hotový hotová, hezký hezká, malý malá",
    "<+ADJ><Gen><Fem><Sing>": "nový nové, hotový hotové, hezký hezké, malý malé",
    "<+ADJ><Acc><Fem><Sing>": "nový novou, hotový hotovou, hezký hezkou, malý malou",
    "<+ADJ><Inan><Nom><Masc><Sing>": "nový nový, hotový hotový, hezký hezký, malý malý",
    "<+ADJ><Inan><Gen><Masc><Sing>": "nový nového, hotový hotového, hezký hezkého, malý malého",
}


def create_stage(language, corpus):
    """Returns a lemma-tag stage with the lexicon of `corpus`."""
    return LemmaTag(language, LATEST_REVISION, learn_lexicon(count_entries(corpus)), [], {}, None)
