"""The German analyzer and generator DWDSmor, the successor of SMOR.

It analyzes words without context. The built-in analyzer disambiguates its readings, as the paper's
parser does for SMOR, and is the fallback for unknown words.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any

from morphnmt.morphology.analyzers.german.analyzer import GermanAnalyzer
from morphnmt.morphology.analyzers.interface import Analyzer, Modifier, Sentence, import_extra
from morphnmt.morphology.words import Word, join_features, parse_features

_POS = {"NOUN": "NN", "ADJ": "ADJ", "VERB": "V", "AUX": "V"}
_FEATURES = {
    "Gender": "gender", "Case": "case", "Number": "number", "Person": "person", "Tense": "tense",
    "Mood": "mood", "Degree": "degree", "VerbForm": "nonfinite",
}  # fmt: skip
_UD_VALUES = {"Sg": "Sing", "Pl": "Plur", "Subj": "Sub", "Comp": "Cmp"}
_TAG_REWRITES = [
    (r"<NA>", [""]),
    (r"NoGend", ["UnmGend"]),
    (r"(?<=<ADJ>)(?!<Comp>|<Sup>)", ["<Pos>"]),
    (r"<Pred>", ["<Pred/Adv>"]),
    (r"(?:(?<=<Pos>)|(?<=<Comp>)|(?<=<Sup>))(?!<Pred)", ["<Attr/Subst>"]),
    (r"<Inf>$", ["<Inf><NonCl>"]),
    (r"<zu>", ["<Cl>"]),
    (r"<PPast>", ["<Part><Perf><haben>", "<Part><Perf><sein>"]),
]
"""Patterns and their alternative replacements, which convert a tag to DWDSmor's in sequence."""


class SmorAnalyzer(Analyzer):
    """The analyzer `smor`."""

    name = "smor"
    language = "de"
    can_generate = True

    def __init__(self) -> None:
        library = import_extra("dwdsmor", "smor", ", under Python 3.12 or later")
        self.version = f"DWDSmor {library.__version__} ({library.edition.strip()} edition)"
        self._analyzer = library.analyzer("lemma")
        self._generator = library.generator("lemma").transducer
        self._get_readings = functools.lru_cache(1 << 17)(self._analyze_form)
        self._get_best_reading = functools.lru_cache(1 << 18)(self._select_reading)

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns for each token the reading that is closest to the built-in analyzer's."""
        predictions = self._builtin_analyzer.analyze(sentences)
        return [
            list(map(self._get_best_reading, sentence.tokens, words))
            for sentence, words in zip(sentences, predictions, strict=True)
        ]

    def generate(self, tag: str, lemma: str) -> str | None:
        """Returns DWDSmor's shortest form of `lemma` for `tag`, if any."""
        pos = tag[2 : tag.index(">")]
        # The generator requires the lemma with the morpheme boundaries of its analysis.
        stems = [
            reading.spec.partition(f"<{pos}>")[0]
            for reading in self._find_readings(lemma, pos)
            if reading.analysis.lower() == lemma.lower()
        ]
        smor_tags = [tag.replace("+", "")]
        for pattern, replacements in _TAG_REWRITES:
            smor_tags = [
                re.sub(pattern, replacement, smor_tag, count=1)
                for smor_tag in smor_tags
                for replacement in replacements
            ]
        queries = dict.fromkeys(stem + smor_tag for stem in stems for smor_tag in smor_tags)
        forms = [form for query in queries for form in self._generator.generate(query)]
        return min(forms, key=lambda form: (len(form), form), default=None)

    def find_modifiers(self, word: Word) -> Sequence[Modifier]:
        """Returns the modifiers that the built-in analyzer finds."""
        return self._builtin_analyzer.find_modifiers(word)

    @functools.cached_property
    def _builtin_analyzer(self) -> GermanAnalyzer:
        return GermanAnalyzer()

    def _analyze_form(self, form: str) -> list[Any]:
        readings = self._analyzer.analyze(form) if form.isalpha() else ()
        return [
            reading
            for reading in readings
            if not (reading.syninfo or reading.charinfo or reading.metainfo)
        ]

    def _find_readings(self, form: str, pos: str | None) -> list[Any]:
        cased_form = form if pos == "NN" else form.lower()
        return (
            [reading for reading in self._get_readings(cased_form) if reading.pos == pos]
            if pos
            else []
        )

    def _select_reading(self, token: str, prediction: Word) -> Word:
        def compute_similarity(word: Word) -> tuple[int, bool]:
            predicted_features = parse_features(prediction.features).items()
            common_features = parse_features(word.features).items() & predicted_features
            return len(common_features), word.lemma == prediction.lemma

        words = [
            prediction._replace(lemma=reading.analysis, features=_convert_features(reading))
            for reading in self._find_readings(token.rpartition("-")[2], _POS.get(prediction.pos))
        ]
        return max(sorted(words), key=compute_similarity, default=prediction)


def _convert_features(reading: Any) -> str:
    values = {name: getattr(reading, field) or "" for name, field in _FEATURES.items()}
    if values["Mood"]:
        values["VerbForm"] = "Fin"
    marked_values = ((name, value) for name, value in values.items() if not value.startswith("Unm"))
    return join_features({name: _UD_VALUES.get(value, value) for name, value in marked_values})
