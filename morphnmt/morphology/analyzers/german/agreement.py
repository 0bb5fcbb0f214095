"""Checks the features of a German word against its ending, independently of context."""

import re

from morphnmt.morphology.german_tags import get_adjective_endings
from morphnmt.morphology.words import Word

_WEAK_ENDINGS = ("n", "en", "ns", "ens")
_WEAK_NOUN = re.compile(
    "(e|[ae]n[dt]|ist|[aeiou]t|ekt|[ao]ph|graf|nom|arch|ar|är|bauer|bayer|held|herr|herz|fürst|mensch"
    "|narr|prinz|rad|ell|urg|lik)$"
)
_SECOND_PERSON_ENDINGS = {("2", "Plur"): ("t", "seid"), ("2", "Sing"): ("st", "ßt", "zt")}
_PLURAL_IN_ER = re.compile(
    "(biest|bild|brett|ei|[fg]eld|geist|gemüt|geschlecht|gesicht|gespenst|[kr]ind|kleid|leib|licht"
    "|lie?d|nest|schild|schwert|ski|weib)$"
)


def is_consistent(form: str, word: Word) -> bool:
    """Returns whether the ending of `form` allows the lemma and features of `word`."""
    form, lemma = form.lower(), word.lemma.lower()
    case, number = word.get("Case"), word.get("Number")
    if word.fine_pos in ("ADJA", "NNA") and case and form != lemma:
        gender = word.get("Gender") if number == "Sing" else "NoGend"
        return bool(gender) and form.endswith(get_adjective_endings(gender, case))
    if word.fine_pos == "NN":
        return bool(case and word.get("Gender")) and _is_noun_consistent(form, lemma, word)
    return _is_verb_consistent(form, lemma, word) if word.pos in ("VERB", "AUX") else True


def is_noun_ending(lemma: str, ending: str) -> bool:
    """Returns whether the noun `lemma` can take `ending` without an umlaut."""
    if ending in ("er", "ern"):
        return bool(_PLURAL_IN_ER.search(lemma))
    if ending == "n":
        return lemma.endswith(("e", "l", "r"))
    return ending != "a" and not (ending == "en" and lemma.endswith("haus"))


def _is_verb_consistent(form: str, lemma: str, word: Word) -> bool:
    person_number = word.get("Person"), word.get("Number")
    if word.get("VerbForm") == "Inf":
        return form == lemma or word.fine_pos == "VVIZU"
    if word.get("Mood") not in ("Ind", "Sub"):
        return True
    if person_number in (("1", "Plur"), ("3", "Plur")) and lemma != "sein":
        return form.endswith("n") and (form == lemma) == (word.get("Tense") == "Pres")
    return form != lemma and form.endswith(_SECOND_PERSON_ENDINGS.get(person_number, ""))


def _is_noun_consistent(form: str, lemma: str, word: Word) -> bool:
    case, gender = word.get("Case"), word.get("Gender")
    if word.get("Number") == "Plur":
        if form == lemma and (gender == "Fem" or not re.search("(e[lnr]?|lein|s)$", form)):
            return False
        return case != "Dat" or form.endswith(("n", "s", "a", "i"))
    ending = form.removeprefix(lemma)
    if not ending:
        return True
    if gender == "Fem" or case == "Nom":
        return False
    if ending in _WEAK_ENDINGS:
        return bool(_WEAK_NOUN.search(lemma)) and (gender == "Masc" or lemma.endswith("herz"))
    return ending in {"Gen": ("s", "es", "ses"), "Dat": ("e",)}.get(case, ())
