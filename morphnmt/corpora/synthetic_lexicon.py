"""The lexicon of the synthetic corpus, with the inflection tables of its German words."""

from dataclasses import dataclass
from typing import Literal

Case = Literal["nominative", "accusative", "dative", "genitive"]
Gender = Literal["m", "f", "n"]
Verb = tuple[tuple[str, str], tuple[str, str], Case]
"""English and German, singular and plural, and the case of the object."""


@dataclass(frozen=True)
class Noun:
    """An English noun, and the gender and principal forms of its German translation."""

    english: str
    english_plural: str
    gender: Gender
    singular: str
    plural: str
    genitive: str

    def get_form(self, case: Case, is_plural: bool) -> str:
        """Returns the German form for `case` and number."""
        if not is_plural:
            return self.genitive if case == "genitive" else self.singular
        has_n_suffix = case == "dative" and not self.plural.endswith(("n", "s"))
        return self.plural + "n" if has_n_suffix else self.plural

    def create_compound(self, english: str, german: str) -> "Noun":
        """Prefixes the modifier `english` or `german`. Gender and inflection follow the head."""
        german_forms = (
            german + form.lower() for form in (self.singular, self.plural, self.genitive)
        )
        english_forms = f"{english} {self.english}", f"{english} {self.english_plural}"
        return Noun(*english_forms, self.gender, *german_forms)


ANIMATE_NOUNS = (
    Noun("man", "men", "m", "Mann", "Männer", "Mannes"),
    Noun("woman", "women", "f", "Frau", "Frauen", "Frau"),
    Noun("child", "children", "n", "Kind", "Kinder", "Kindes"),
    Noun("dog", "dogs", "m", "Hund", "Hunde", "Hundes"),
    Noun("cat", "cats", "f", "Katze", "Katzen", "Katze"),
    Noun("bird", "birds", "m", "Vogel", "Vögel", "Vogels"),
    Noun("mouse", "mice", "f", "Maus", "Mäuse", "Maus"),
    Noun("horse", "horses", "n", "Pferd", "Pferde", "Pferdes"),
    Noun("fox", "foxes", "m", "Fuchs", "Füchse", "Fuchses"),
    Noun("cook", "cooks", "m", "Koch", "Köche", "Koches"),
    Noun("doctor", "doctors", "m", "Arzt", "Ärzte", "Arztes"),
    Noun("cow", "cows", "f", "Kuh", "Kühe", "Kuh"),
    Noun("chicken", "chickens", "n", "Huhn", "Hühner", "Huhnes"),
    Noun("teacher", "teachers", "m", "Lehrer", "Lehrer", "Lehrers"),
)
INANIMATE_NOUNS = (
    Noun("house", "houses", "n", "Haus", "Häuser", "Hauses"),
    Noun("tree", "trees", "m", "Baum", "Bäume", "Baumes"),
    Noun("door", "doors", "f", "Tür", "Türen", "Tür"),
    Noun("tower", "towers", "m", "Turm", "Türme", "Turmes"),
    Noun("bench", "benches", "f", "Bank", "Bänke", "Bank"),
    Noun("roof", "roofs", "n", "Dach", "Dächer", "Daches"),
    Noun("table", "tables", "m", "Tisch", "Tische", "Tisches"),
    Noun("chair", "chairs", "m", "Stuhl", "Stühle", "Stuhles"),
    Noun("wall", "walls", "f", "Wand", "Wände", "Wand"),
    Noun("window", "windows", "n", "Fenster", "Fenster", "Fensters"),
    Noun("lamp", "lamps", "f", "Lampe", "Lampen", "Lampe"),
    Noun("boat", "boats", "n", "Boot", "Boote", "Bootes"),
)
# Compound modifiers, each with its linking element.
MODIFIERS = (
    ("garden", "Garten"),
    ("stone", "Stein"),
    ("castle", "Burg"),
    ("kitchen", "Küchen"),
    ("village", "Dorf"),
    ("station", "Bahnhofs"),
    ("school", "Schul"),
    ("factory", "Fabrik"),
)
ADJECTIVES = (
    ("small", "klein"),
    ("big", "groß"),
    ("old", "alt"),
    ("beautiful", "schön"),
    ("black", "schwarz"),
    ("white", "weiß"),
    ("brown", "braun"),
    ("heavy", "schwer"),
    ("famous", "berühmt"),
    ("dirty", "schmutzig"),
)
VERBS: tuple[Verb, ...] = (
    (("sees", "see"), ("sieht", "sehen"), "accusative"),
    (("finds", "find"), ("findet", "finden"), "accusative"),
    (("paints", "paint"), ("malt", "malen"), "accusative"),
    (("carries", "carry"), ("trägt", "tragen"), "accusative"),
    (("likes", "like"), ("mag", "mögen"), "accusative"),
    (("forgets", "forget"), ("vergisst", "vergessen"), "accusative"),
    (("helps", "help"), ("hilft", "helfen"), "dative"),
    (("follows", "follow"), ("folgt", "folgen"), "dative"),
    (("thanks", "thank"), ("dankt", "danken"), "dative"),
)
PREPOSITIONS: tuple[tuple[str, str, Case], ...] = (
    ("behind", "hinter", "dative"),
    ("beside", "neben", "dative"),
    ("under", "unter", "dative"),
    ("without", "ohne", "accusative"),
    ("despite", "trotz", "genitive"),
)
ADVERBS = (("today", "heute"), ("sometimes", "manchmal"), ("now", "jetzt"))

# Endings in the order masculine, feminine, neuter, plural.
DEFINITE_ARTICLES: dict[Case, tuple[str, ...]] = {
    "nominative": ("der", "die", "das", "die"),
    "accusative": ("den", "die", "das", "die"),
    "dative": ("dem", "der", "dem", "den"),
    "genitive": ("des", "der", "des", "der"),
}
INDEFINITE_ARTICLES: dict[Case, tuple[str, ...]] = {
    "nominative": ("ein", "eine", "ein", ""),
    "accusative": ("einen", "eine", "ein", ""),
    "dative": ("einem", "einer", "einem", ""),
    "genitive": ("eines", "einer", "eines", ""),
}
ENDINGS_AFTER_DEFINITE: dict[Case, tuple[str, ...]] = {
    "nominative": ("e", "e", "e", "en"),
    "accusative": ("en", "e", "e", "en"),
    "dative": ("en", "en", "en", "en"),
    "genitive": ("en", "en", "en", "en"),
}
ENDINGS_AFTER_INDEFINITE: dict[Case, tuple[str, ...]] = {
    "nominative": ("er", "e", "es", "e"),
    "accusative": ("en", "e", "es", "e"),
    "dative": ("en", "en", "en", "en"),
    "genitive": ("en", "en", "en", "er"),
}
