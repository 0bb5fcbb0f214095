"""Scores and analyzes several systems on one test set, for `evaluate` and for experiments."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from morphnmt.evaluation.feature_analysis import InflectionError, analyze_features
from morphnmt.evaluation.metrics import Scoring
from morphnmt.evaluation.scores import Scorer
from morphnmt.evaluation.word_analysis import TrainingWords, analyze_words
from morphnmt.formats.results import Score, SystemResult, format_label
from morphnmt.morphology.analyzers.interface import Analyzer
from morphnmt.text.tokenizer import LETTERS

MAX_EXCERPT_SIZE = 10_000
"""The number of sentences of each test set that the report contains."""

_SENTENCE_METRIC = "chrf"  # BLEU is unreliable on single sentences


@dataclass(frozen=True)
class EvaluationSet:
    """A test set, with normalized lines. `sources` is empty if they are unknown."""

    name: str
    sources: Iterable[str]
    references: Sequence[Iterable[str]]


@dataclass(frozen=True)
class SystemOutput:
    """One seed's translation of a test set. `lines` are normalized, and are read repeatedly."""

    name: str
    seed_group: str | None
    condition: str
    path: str
    lines: Iterable[str]
    training_words: TrainingWords | None = None
    model_directories: Sequence[str] = ()

    @property
    def group(self) -> str:
        """The name that all seeds of the system share."""
        return self.seed_group or self.name


@dataclass(frozen=True)
class OutputExcerpt:
    """The first lines of one translation. Each list has one entry per line, or none if unknown."""

    label: str
    group: str
    """The name that all seeds of the system share."""
    lines: list[str]
    scores: list[float]
    inflection_errors: list[list[InflectionError]]
    novel_offsets: list[list[int]]
    """The character offsets of the words that do not occur in the training targets."""


@dataclass(frozen=True)
class Excerpt:
    """The first sentences of a test set, with each system's translations."""

    test_set: str
    total_count: int
    sources: list[str]
    references: list[list[str]]
    outputs: list[OutputExcerpt]


@dataclass(frozen=True)
class Comparison:
    """The results of all systems on `test_set`."""

    test_set: str
    results: list[SystemResult]
    """One per output, in order."""
    mean_scores: dict[tuple[str, str], dict[str, Score]]
    """The scores over all seeds, by system and condition, and then by metric."""
    excerpt: Excerpt | None


def name_runs(system_names: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yields each output's `name` and `seed_group`. Outputs with one name are a system's seeds."""
    for index, name in enumerate(system_names):
        number = system_names[: index + 1].count(name)
        yield (f"{name}, run {number}", name) if system_names.count(name) > 1 else (name, None)


def compare_outputs(
    test_set: EvaluationSet,
    outputs: Sequence[SystemOutput],
    scoring: Scoring,
    analyzer: Analyzer | None,
    *,
    confidence: bool,
    include_excerpt: bool,
) -> Comparison:
    """Evaluates `outputs`. The first system of each condition is the baseline of that condition."""
    metrics = list(dict.fromkeys([*scoring.metrics, *[_SENTENCE_METRIC] * include_excerpt]))
    systems = [output.lines for output in outputs]
    scorer = Scorer(test_set.references, dataclasses.replace(scoring, metrics=metrics))
    statistics = scorer.compute_statistics(systems)
    indices_by_system: dict[tuple[str, str], list[int]] = defaultdict(list)
    baseline_by_condition: dict[str, list[int]] = {}
    for index, output in enumerate(outputs):
        indices = indices_by_system[output.group, output.condition]
        indices.append(index)
        baseline_by_condition.setdefault(output.condition, indices)

    def compute_scores(indices: list[int], baseline_indices: list[int]) -> dict[str, Score]:
        return {
            name: statistics[name].compute_score(indices, baseline_indices, confidence)
            for name in scoring.metrics
        }

    size = MAX_EXCERPT_SIZE if include_excerpt else 0
    features = analyze_features(analyzer, test_set.references[0], systems, size) if analyzer else []
    results, excerpts = [], []
    for index, output in enumerate(outputs):
        feature_analysis, errors = features[index] if features else (None, [])
        word_analysis = None
        if output.training_words:
            word_analysis = analyze_words(output.lines, test_set.references, *output.training_words)
        result = SystemResult(
            system=output.name,
            seed_group=output.seed_group,
            condition=output.condition,
            test_set=test_set.name,
            translation_path=output.path,
            model_directories=list(output.model_directories),
            scores=compute_scores([index], baseline_by_condition[output.condition][:1]),
            word_analysis=word_analysis,
            feature_analysis=feature_analysis,
        )
        results.append(result)
        if include_excerpt:
            scores = statistics[_SENTENCE_METRIC].compute_segment_scores(index, size)
            excerpts.append(_build_output_excerpt(output, scores, errors))
    mean_scores = {
        (system, condition): compute_scores(indices, baseline_by_condition[condition])
        for (system, condition), indices in indices_by_system.items()
    }
    excerpt = _build_excerpt(test_set, excerpts) if include_excerpt else None
    return Comparison(test_set.name, results, mean_scores, excerpt)


def _build_excerpt(test_set: EvaluationSet, outputs: list[OutputExcerpt]) -> Excerpt:
    sources, *references = map(_read_excerpt, [test_set.sources, *test_set.references])
    total_count = sum(1 for _ in test_set.references[0])
    return Excerpt(test_set.name, total_count, sources, references, outputs)


def _build_output_excerpt(
    output: SystemOutput, scores: list[float], errors: list[list[InflectionError]]
) -> OutputExcerpt:
    lines, words = _read_excerpt(output.lines), output.training_words
    return OutputExcerpt(
        label=format_label(output.name, output.condition),
        group=output.group,
        lines=lines,
        scores=[round(score, 1) for score in scores],
        inflection_errors=errors,
        novel_offsets=[_find_novel_words(line, words.counts) for line in lines] if words else [],
    )


def _read_excerpt(lines: Iterable[str]) -> list[str]:
    return list(itertools.islice(lines, MAX_EXCERPT_SIZE))


def _find_novel_words(line: str, training_counts: Counter[str]) -> list[int]:
    return [word.start() for word in LETTERS.finditer(line) if not training_counts[word[0].lower()]]
