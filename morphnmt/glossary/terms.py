"""A glossary's entry, and the names that files give to its properties."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from morphnmt.errors import UserError
from morphnmt.morphology.features import CASES, GENDERS, NUMBERS, Features
from morphnmt.text.lines import normalize_line
from morphnmt.text.typography import remove_invisible_characters

MAX_TERM_LENGTH = 200
"""In characters."""

UNINFLECTED_POS = "X"
POS_BY_NAME = {
    **dict.fromkeys(["noun", "n", "nn"], "NOUN"),
    **dict.fromkeys(["propn", "propernoun", "name"], "PROPN"),
    **dict.fromkeys(["verb", "v"], "VERB"),
    **dict.fromkeys(["adjective", "adj"], "ADJ"),
    **dict.fromkeys(["other", "adverb", "adv", "x"], UNINFLECTED_POS),
}
GENDER_BY_NAME = {
    **dict.fromkeys(["masculine", "masc", "m"], "Masc"),
    **dict.fromkeys(["feminine", "fem", "f"], "Fem"),
    **dict.fromkeys(["neuter", "neut", "n", "nt"], "Neut"),
    **dict.fromkeys(["common", "com", "c"], "Com"),
}

_FEATURE_BY_NAME = {
    value.lower(): value
    for value in sorted(CASES | NUMBERS | GENDERS)
    + "1 2 3 Pres Past Fut Imp Inf Part Cmp Sup".split()
} | {"sg": "Sing", "singular": "Sing", "pl": "Plur", "plural": "Plur"}
_PLAIN_WORD = "[0-9A-Za-zÀ-ÖØ-öø-žА-я]{1,30}"
_NORMALIZED_TERM = re.compile(rf"{_PLAIN_WORD}(?: {_PLAIN_WORD}){{0,5}}")
_ALPHANUMERIC = re.compile(r"[^\W_]")


@dataclass(frozen=True, slots=True)
class Term:
    """A source term and its translation, both in dictionary form.

    The other fields describe the head word of `target`. Those that are empty are predicted.
    """

    source: str
    target: str
    pos: str = ""
    """One of `noun`, `propn`, `verb`, `adjective` and `other`."""
    gender: str = ""
    """One of `masculine`, `feminine`, `neuter` and `common`."""
    forms: str = ""
    """Irregular forms, as in `Plur=Kakteen; Gen,Sing=Kaktus`."""
    inflect: bool = True
    """If false, a translation has `target` as it is written."""
    line_number: int = field(default=0, compare=False, repr=False)

    def __post_init__(self) -> None:
        """Validates all fields, and replaces them with their canonical spelling."""
        if not (
            _NORMALIZED_TERM.fullmatch(self.source) and _NORMALIZED_TERM.fullmatch(self.target)
        ):
            object.__setattr__(self, "source", _normalize_term("source", self.source))
            object.__setattr__(self, "target", _normalize_term("target", self.target))
        if self.pos or self.gender or self.forms:
            object.__setattr__(self, "pos", _parse_name("pos", self.pos, POS_BY_NAME))
            object.__setattr__(self, "gender", _parse_name("gender", self.gender, GENDER_BY_NAME))
            object.__setattr__(self, "forms", normalize_line(self.forms))
            self.parse_forms()

    def parse_forms(self) -> dict[Features, str]:
        """Returns each of `forms` by its feature values."""
        forms = {}
        for item in filter(str.strip, self.forms.split(";")):
            names, _, form = map(str.strip, item.partition("="))
            if (
                not _ALPHANUMERIC.search(names)
                or not _ALPHANUMERIC.search(form)
                or len(form) > MAX_TERM_LENGTH
            ):
                raise UserError(f"a form must look like Gen,Plur=WORD, not {item.strip()!r:.60}")
            if len(form.split()) not in (1, len(self.target.split())):
                raise UserError(f"a form must be the head word or the whole term, not {form!r:.60}")
            values = (
                _parse_name("a feature", x, _FEATURE_BY_NAME) for x in re.findall(r"\w+", names)
            )
            forms[frozenset(values)] = form
        return forms


def normalize_name(name: str) -> str:
    """Returns `name` in lowercase, with only its letters and digits."""
    return "".join(_ALPHANUMERIC.findall(name.lower()))


def _normalize_term(side: str, text: str) -> str:
    if len(text) > MAX_TERM_LENGTH:
        raise UserError(f"the {side} term exceeds {MAX_TERM_LENGTH} characters")
    if not _ALPHANUMERIC.search(text):
        raise UserError(f"the {side} term must have a letter or a digit, got {text!r}")
    return normalize_line(text if text.isprintable() else remove_invisible_characters(text))


def _parse_name(description: str, name: str, values: Mapping[str, str]) -> str:
    if not name.strip():
        return ""
    if value := values.get(normalize_name(name)):
        return value
    first_names = {value: key for key, value in reversed([*values.items()])}
    choices = ", ".join(first_names[value] for value in dict.fromkeys(values.values()))
    raise UserError(f"{description} must be one of {choices}, not {name.strip()!r:.60}")
