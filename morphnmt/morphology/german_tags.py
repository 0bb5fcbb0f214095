"""German tags in the notation of Weller-Di Marco, Huck and Fraser (2022), which is SMOR's."""

import re
from collections.abc import Sequence

from morphnmt.morphology.words import Word

_NUMBERS = {"Sing": "Sg", "Plur": "Pl"}
_GENDERS = ("Masc", "Fem", "Neut")
_CASES = ("Nom", "Acc", "Dat", "Gen")
_DEGREES = {"Cmp": ["Comp"], "Sup": ["Sup"]}
_PRONOUN_TYPES = {"Art": "ART", "Dem": "DEM", "Rel": "REL", "Int": "WPRO", "Prs": "PPRO"}
_DETERMINER_ENDING = re.compile(r"e[mnrs]?$")
_CASE_WINDOW_SIZE = 4

# Adjective endings by gender, in the order of `_CASES`. NoGend is the plural.
_STRONG_ENDINGS = {
    "Masc": ("er", "en", "em", "en"),
    "Fem": ("e", "e", "er", "er"),
    "Neut": ("es", "es", "em", "en"),
    "NoGend": ("e", "e", "en", "er"),
}
_WEAK_ENDINGS = {
    "Masc": ("e", "en", "en", "en"),
    "Fem": ("e", "e", "en", "en"),
    "Neut": ("e", "e", "en", "en"),
    "NoGend": ("en", "en", "en", "en"),
}


def compute_german_tags(tokens: Sequence[str], words: Sequence[Word]) -> list[str | None]:
    """Returns each word's tag, or None for an uninflected word other than a preposition."""
    tags: list[str | None] = []
    has_determiner = False
    for index, (token, word) in enumerate(zip(tokens, words, strict=True)):
        if word.pos == "ADP" and not word.get("Case"):
            cases = (x.get("Case") for x in words[index + 1 : index + 1 + _CASE_WINDOW_SIZE])
            case = next(filter(_CASES.__contains__, cases), None)
            tags.append(f"[APPR-{case}]" if case else None)
        else:
            values = _get_tag_values(token.lower(), word, has_determiner)
            tags.append("<+" + "><".join(values) + ">" if values else None)
        if word.pos == "DET":
            has_determiner = word.get("Definite") == "Def" or bool(_DETERMINER_ENDING.search(token))
        elif word.fine_pos in ("APPRART", "ADP+DET"):
            has_determiner = True
        elif word.pos in ("NOUN", "PROPN", "VERB", "AUX"):
            has_determiner = False
    return tags


def _get_tag_values(form: str, word: Word, has_determiner: bool) -> list[str]:
    if word.pos in ("VERB", "AUX"):
        return _get_verb_values(form, word)
    degree = _DEGREES.get(word.get("Degree"), [])
    case, number = word.get("Case"), _NUMBERS.get(word.get("Number"))
    if word.pos in ("ADJ", "ADV") and not (case and number):
        return ["ADJ", *degree, "Pred"] if degree else []
    if case not in _CASES or not number or word.get("Reflex"):
        return []
    inherent_gender = word.get("Gender") if word.get("Gender") in _GENDERS else "NoGend"
    gender = inherent_gender if number == "Sg" else "NoGend"
    if word.pos == "NOUN":
        is_adjectival = word.fine_pos == "NNA"
        declension = _get_declension(form, gender, case, has_determiner) if is_adjectival else "NA"
        return ["NN", inherent_gender, case, number, declension]
    if word.pos == "ADJ":
        declension = _get_declension(form, gender, case, has_determiner)
        return ["ADJ", *degree, gender, case, number, declension]
    if word.pos in ("DET", "PRON"):
        pos = "POSS" if word.get("Poss") else _PRONOUN_TYPES.get(word.get("PronType"), "INDEF")
        return [pos, gender, case, number, _get_determiner_declension(form, pos, gender, case)]
    return []


def _get_verb_values(form: str, word: Word) -> list[str]:
    number = _NUMBERS.get(word.get("Number"), "Sg")
    match word.get("VerbForm"), word.get("Mood"):
        case "Inf", _:
            return ["V", "Inf", "zu"] if form.count("zu") > word.lemma.count("zu") else ["V", "Inf"]
        case "Part", _:
            return ["V", "PPast"]
        case _, "Imp":
            return ["V", "Imp", number]
        case _, "Ind" | "Sub" as mood:
            person = word.get("Person") if word.get("Person") in ("1", "2") else "3"
            tense = "Past" if word.get("Tense") == "Past" else "Pres"
            return ["V", person, number, tense, "Subj" if mood == "Sub" else "Ind"]
    return []


def get_adjective_endings(gender: str, case: str) -> tuple[str, str]:
    """Returns the strong and the weak adjective ending for `gender` and `case`."""
    return _STRONG_ENDINGS[gender][_CASES.index(case)], _WEAK_ENDINGS[gender][_CASES.index(case)]


def _get_declension(form: str, gender: str, case: str, has_determiner: bool) -> str:
    """Returns the declension by the ending, or by the determiner if the ending is ambiguous."""
    is_strong, is_weak = map(form.endswith, get_adjective_endings(gender, case))
    return "Wk" if (is_weak if is_strong != is_weak else has_determiner) else "St"


def _get_determiner_declension(form: str, pos: str, gender: str, case: str) -> str:
    if pos == "PPRO":
        return "NA"
    if form.endswith("ein") or (
        pos == "POSS" and form in ("ihr", "unser", "euer") and case in ("Nom", "Acc")
    ):
        return "Wk"  # SMOR's tag for `ein`, which distinguishes it from `einer` and `eines`.
    return _get_declension(form, gender, case, has_determiner=False) if pos == "INDEF" else "St"
