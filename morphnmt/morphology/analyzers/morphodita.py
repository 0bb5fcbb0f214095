"""The Czech tagger and generator MorphoDiTa (Straková et al. 2014)."""

import copy
import functools
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphnmt.errors import UserError
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence, import_extra
from morphnmt.morphology.tags import get_feature_tag
from morphnmt.morphology.words import Word, join_features
from morphnmt.storage import expand_home

OFFICIAL_MODEL = "czech-morfflex2.0-pdtc1.0-220710.tagger"

# The 15 positions of a Prague tag. A model trained by UDPipe adds other fields around them.
_POSITIONAL_TAG = re.compile(
    r"[A-Z][^~][-A-Z][-A-Z][-1-7X][-A-Z][-A-Z][-1-3X][-A-Z][-1-3][-AN][-AP][^~]{3}"
)
_POS = {
    "N": "NOUN", "A": "ADJ", "P": "PRON", "C": "NUM", "V": "VERB", "D": "ADV", "R": "ADP",
    "J": "CCONJ", "T": "PART", "I": "INTJ", "Z": "PUNCT",
}  # fmt: skip
_GENDERS = {"M": "Masc", "I": "Masc", "Y": "Masc", "F": "Fem", "N": "Neut"}
_NUMBERS = {"S": "Sing", "P": "Plur", "D": "Dual"}
_CASES = dict(zip("1234567", ("Nom", "Gen", "Dat", "Acc", "Voc", "Loc", "Ins"), strict=True))
_AGGREGATE_FEATURE = "Aggregate[aggr]"
# Each feature's position and the names of its values. Other values keep their letters.
_FEATURES: dict[str, tuple[int, dict[str, str]]] = {
    "Subtype": (1, {}),
    "Gender": (2, _GENDERS),
    "Number": (3, _NUMBERS),
    "Case": (4, _CASES),
    "Gender[psor]": (5, _GENDERS),
    "Number[psor]": (6, _NUMBERS),
    "Person": (7, {}),
    "Tense": (8, {"P": "Pres", "R": "Past", "F": "Fut"}),
    "Degree": (9, {"1": "Pos", "2": "Cmp", "3": "Sup"}),
    "Polarity": (10, {"A": "Pos", "N": "Neg"}),
    "Voice": (11, {"A": "Act", "P": "Pass"}),
    "Aspect": (12, {"P": "Perf", "I": "Imp"}),
    # An attached form of `být`, as in `bych`. The layer distinguishes its letter from a subtype's.
    _AGGREGATE_FEATURE: (13, {}),
    "Variant": (14, {}),
}


def get_official_model_directory() -> Path:
    """Returns the directory in which `morphnmt download` stores `OFFICIAL_MODEL`."""
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data_home, "morphnmt", "morphodita")


class MorphoditaAnalyzer(Analyzer):
    """The analyzer `morphodita`, with the model at `model_path` or else the official one."""

    language = "cs"
    can_generate = True

    def __init__(self, model_path: str | None = None) -> None:
        self._library = import_extra("ufal.morphodita", "morphodita")
        official_path = get_official_model_directory() / OFFICIAL_MODEL
        self._path = expand_home(model_path).resolve() if model_path else official_path
        if not self._path.is_file():
            raise UserError(
                f"there is no MorphoDiTa model at {self._path}: run morphnmt download morphodita, "
                "or pass --analyzer=morphodita:FILE"
            )
        self._tagger = self._library.Tagger.load(str(self._path))
        if self._tagger is None:
            raise UserError(f"{self._path} is not a MorphoDiTa tagger")
        self._dictionary = self._tagger.getMorpho()
        self.name = f"morphodita:{self._path}" if model_path else "morphodita"
        self._checksum = hashlib.sha256(self._path.read_bytes()).hexdigest()[:16]
        self._select_tag_set(has_aggregates=True)
        if not _POSITIONAL_TAG.search(self._tag_tokens(["být"])[0].tag):
            raise UserError(f"{self._path} does not output the positional tags of a Czech model")

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns the analyses, with positional tags converted to features."""
        return [self._analyze_tokens(sentence.tokens) for sentence in sentences]

    def generate(self, tag: str, lemma: str) -> str | None:
        """Returns the dictionary's or the guesser's form of `lemma` for `tag`, if any."""
        return self._get_paradigm(lemma).get(tag) or self._get_paradigm(lemma.lower()).get(tag)

    def to_format_4(self) -> "MorphoditaAnalyzer":
        """Returns a copy that shares the model, and ignores the 14th position of its tags."""
        analyzer = copy.copy(self)
        analyzer._select_tag_set(has_aggregates=False)
        return analyzer

    def _select_tag_set(self, has_aggregates: bool) -> None:
        self.version = f"the MorphoDiTa model with SHA-256 {self._checksum}"
        if has_aggregates:
            self.version += " (tag set 2)"
        self._parse_tag = functools.partial(parse_positional_tag, has_aggregates=has_aggregates)
        self._get_paradigm = functools.lru_cache(1 << 12)(self._generate_paradigm)

    def _analyze_tokens(self, tokens: Sequence[str]) -> list[Word]:
        return [
            Word(self._dictionary.rawLemma(result.lemma), *self._parse_tag(result.tag))
            for result in self._tag_tokens(tokens)
        ]

    def _tag_tokens(self, tokens: Sequence[str]) -> Sequence[Any]:
        forms, results = self._library.Forms(), self._library.TaggedLemmas()
        for token in tokens:
            forms.push_back(token)
        self._tagger.tag(forms, results)
        return results

    def _generate_paradigm(self, lemma: str) -> dict[str, str]:
        homonyms = self._library.TaggedLemmasForms()
        self._dictionary.generate(lemma, None, self._dictionary.GUESSER, homonyms)
        paradigm: dict[str, str] = {}
        for homonym in homonyms:
            for entry in homonym.forms:
                paradigm.setdefault(get_feature_tag(*self._parse_tag(entry.tag)), entry.form)
        return paradigm


@functools.cache
def parse_positional_tag(tag: str, has_aggregates: bool = True) -> tuple[str, str]:
    """Returns the part of speech and the feature string of the positional `tag`."""
    if not (match := _POSITIONAL_TAG.search(tag)):
        return "X", ""
    letters = match[0]
    features = {
        name: names.get(letters[position], letters[position])
        for name, (position, names) in _FEATURES.items()
        if letters[position] != "-" and (has_aggregates or name != _AGGREGATE_FEATURE)
    }
    features["Animacy"] = {"M": "Anim", "I": "Inan"}.get(letters[2], "")
    return _POS.get(letters[0], "X"), join_features(features)
