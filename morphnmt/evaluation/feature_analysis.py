"""Finds the output words with a reference word's lemma, and the features in which they differ.

An analyzer tags both sides, so translations from any toolkit are measured alike.
"""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from morphnmt.errors import UserError
from morphnmt.evaluation.metrics import Scoring
from morphnmt.formats.results import FeatureAnalysis, FeatureCounts
from morphnmt.morphology.analyzers import CONLLU, find_shipped_analyzer, load_analyzer
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence
from morphnmt.morphology.words import Word, to_lowercase
from morphnmt.text.languages import get_base_language
from morphnmt.text.tokenizer import LETTERS

FEATURES = {
    "case": "Case",
    "number": "Number",
    "gender": "Gender",
    "person": "Person",
    "tense": "Tense",
    "negation": "Polarity",
}
"""The name of each feature in Universal Dependencies."""

_TOKEN = regex.compile(rf"{LETTERS.pattern}|\p{{N}}+|\S")
_CONTENT_POS = frozenset(["NOUN", "PROPN", "ADJ", "VERB", "ADV"])
_FUNCTION_POS = frozenset(["DET", "PRON", "AUX", "NUM"])  # other words do not inflect
_MAX_DISTANCE = 50  # in tokens
_LINES_PER_BATCH = 500


class InflectionError(NamedTuple):
    """An output word with the right lemma and the wrong form."""

    offset: int
    """The index of its first character in the line."""
    reference_form: str
    differences: dict[str, tuple[str, str]]
    """The actual and the expected value of each wrong feature."""


class _Token(NamedTuple):
    offset: int
    text: str
    lemma: str
    """In lowercase, or "" for a token that is not a word."""
    word: Word


def find_analyzer(scoring: Scoring) -> Analyzer | None:
    """Returns `scoring.analyzer`, or else the shipped analyzer of `scoring.language`, if any."""
    if not scoring.analyzer:
        return find_shipped_analyzer(scoring.language) if scoring.language else None
    if scoring.analyzer == CONLLU:
        raise UserError(f"the {CONLLU} analyzer cannot analyze translations, which are raw text")
    language = scoring.language and get_base_language(scoring.language)
    analyzer = load_analyzer(scoring.analyzer, language)
    if language and analyzer.language not in (None, language):
        raise UserError(f"{scoring.analyzer} analyzes {analyzer.language}, not {language}")
    return analyzer


def analyze_features(
    analyzer: Analyzer,
    reference: Iterable[str],
    systems: Sequence[Iterable[str]],
    excerpt_size: int = 0,
) -> list[tuple[FeatureAnalysis, list[list[InflectionError]]]]:
    """Returns each system's counts, and the errors in each of its first `excerpt_size` lines."""
    counters = [_FeatureCounter() for _ in systems]
    errors_by_system: list[list[list[InflectionError]]] = [[] for _ in systems]
    rows = zip(reference, *systems, strict=True)
    while batch := list(itertools.islice(rows, _LINES_PER_BATCH)):
        tokens_by_line = _analyze_lines(analyzer, itertools.chain(*batch))
        for reference_line, *lines in batch:
            for line, counter, errors in zip(lines, counters, errors_by_system, strict=True):
                pairs = _align_words(tokens_by_line[line], tokens_by_line[reference_line])
                line_errors = [error for pair in pairs if (error := counter.add_pair(*pair))]
                if len(errors) < excerpt_size:
                    errors.append(line_errors)
    analyses = (counter.to_analysis(analyzer.version) for counter in counters)
    return list(zip(analyses, errors_by_system, strict=True))


def format_feature_analysis(analysis: FeatureAnalysis) -> Iterator[str]:
    """Yields the lines that `evaluate` prints."""
    rows = {"Right lemma, wrong form": analysis.forms}
    rows |= {f"  wrong {name}": x for name, x in analysis.features.items() if x.compared_count}
    for label, counts in rows.items():
        rate = counts.wrong_count / max(1, counts.compared_count)
        yield f"{label}: {counts.wrong_count:,} of {counts.compared_count:,} ({rate:.1%})"


class _FeatureCounter:
    """Counts aligned words by feature. The key None counts all words."""

    def __init__(self) -> None:
        self._compared_counts = Counter[str | None]()
        self._wrong_counts = Counter[str | None]()

    def add_pair(self, actual: _Token, expected: _Token) -> InflectionError | None:
        expected_values = _get_feature_values(expected.word)
        self._compared_counts.update([None, *expected_values])
        # The reference's own form is right, even if its context gives it another tag.
        if to_lowercase(actual.text) == to_lowercase(expected.text):
            return None
        differences = {
            name: (value, expected_values[name])
            for name, value in _get_feature_values(actual.word).items()
            # An ambiguous form has several values, as in Gender=Fem,Neut.
            if name in expected_values
            and set(value.split(",")).isdisjoint(expected_values[name].split(","))
        }
        self._wrong_counts.update([None, *differences])
        return InflectionError(actual.offset, expected.text, differences)

    def to_analysis(self, analyzer_version: str) -> FeatureAnalysis:
        forms, *features = (
            FeatureCounts(self._compared_counts[key], self._wrong_counts[key])
            for key in (None, *FEATURES)
        )
        return FeatureAnalysis(analyzer_version, forms, dict(zip(FEATURES, features, strict=True)))


def _get_feature_values(word: Word) -> dict[str, str]:
    values = {name: value for name, key in FEATURES.items() if (value := word.get(key))}
    if word.pos in ("VERB", "AUX"):  # some treebanks mark only negated verbs
        values.setdefault("negation", "Pos")
    return values


def _analyze_lines(analyzer: Analyzer, lines: Iterable[str]) -> dict[str, list[_Token]]:
    matches_by_line = {line: list(_TOKEN.finditer(line)) for line in dict.fromkeys(lines)}
    sentences = [Sentence([x[0] for x in matches]) for matches in matches_by_line.values()]
    return {
        line: [
            _Token(x.start(), x[0], to_lowercase(word.lemma) if x[0][0].isalpha() else "", word)
            for x, word in zip(matches, words, strict=True)
        ]
        for (line, matches), words in zip(
            matches_by_line.items(), analyzer.analyze(sentences), strict=True
        )
    }


def _align_words(
    hypothesis: list[_Token], reference: list[_Token]
) -> Iterator[tuple[_Token, _Token]]:
    """Yields pairs of inflecting words with one lemma, in which each word occurs at most once.

    Pairs whose neighbors also share a lemma come first. A function word needs such a neighbor,
    since two articles in one sentence are otherwise unrelated.
    """
    indices_by_lemma = defaultdict(list)
    for j, token in enumerate(reference):
        if token.lemma:
            indices_by_lemma[token.lemma].append(j)
    matches: set[tuple[int, int]] = set()
    for i, token in enumerate(hypothesis):
        indices = indices_by_lemma[token.lemma]
        start, stop = (bisect.bisect(indices, i + x) for x in (-_MAX_DISTANCE - 1, _MAX_DISTANCE))
        matches.update((i, j) for j in indices[start:stop])
    candidates = []
    for i, j in matches:
        neighbor_count = ((i - 1, j - 1) in matches) + ((i + 1, j + 1) in matches)
        pos = reference[j].word.pos
        if pos in _CONTENT_POS or (neighbor_count and pos in _FUNCTION_POS):
            has_other_form = hypothesis[i].text != reference[j].text
            candidates.append((-neighbor_count, has_other_form, abs(i - j), i, j))
    alignment: dict[int, int] = {}
    aligned_reference_indices = set()
    for *_, i, j in sorted(candidates):
        if i not in alignment and j not in aligned_reference_indices:
            alignment[i] = j
            aligned_reference_indices.add(j)
    return ((hypothesis[i], reference[j]) for i, j in sorted(alignment.items()))
