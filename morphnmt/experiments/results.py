"""Builds the report of a finished grid and of the outside systems."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from morphnmt.evaluation.comparison import EvaluationSet, SystemOutput, compare_outputs, name_runs
from morphnmt.evaluation.feature_analysis import find_analyzer
from morphnmt.evaluation.metrics import Scoring
from morphnmt.evaluation.report import LearningCurve, Report
from morphnmt.evaluation.word_analysis import TrainingWords
from morphnmt.experiments.design import Cell, Experiment, format_sweep
from morphnmt.experiments.grid import Grid, System
from morphnmt.experiments.model_statistics import DEV_METRICS, read_metrics
from morphnmt.experiments.outside_systems import OutsideSystem, read_outside_systems
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.summaries import Summarizer
from morphnmt.formats.results import SystemSummary, VocabularyStatistics
from morphnmt.formats.summary import read_summary
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.text.lines import normalize_line, read_lines


class ReportBuilder:
    """Loads the outside systems and the analyzer on construction, so they fail before training."""

    def __init__(
        self, experiment: Experiment, planner: Planner, grid: Grid, scoring: Scoring
    ) -> None:
        self._experiment = experiment
        self._planner = planner
        self._grid = grid
        self._scoring = scoring
        self._conditions = list(dict.fromkeys(system.condition for system in grid.systems))
        self._analyzer = find_analyzer(scoring)
        self._outside_systems = list(read_outside_systems(experiment, planner, scoring))
        self._count_target_words = functools.cache(_count_target_words)

    def build_report(self) -> Report:
        """Evaluates the tested systems. All steps of the grid must have finished."""
        experiment, systems = self._experiment, self._grid.list_tested_systems()
        comparisons = []
        for name in experiment.tests:
            pairs = self._planner.plan_corpus(name).files.read()
            sources, references = (list(map(normalize_line, x)) for x in zip(*pairs, strict=True))
            outputs = []
            for condition in self._conditions:
                outputs += [
                    self._read_output(system, name, len(references))
                    for system in systems
                    if system.condition == condition
                ]
                for outside_system in self._outside_systems:
                    outputs += _list_outside_outputs(outside_system, name, condition)
            test_set = EvaluationSet(name, sources, [references])
            comparisons.append(
                compare_outputs(
                    test_set,
                    outputs,
                    self._scoring,
                    self._analyzer,
                    confidence=True,
                    include_excerpt=True,
                )
            )
        return Report.from_comparisons(
            experiment.title,
            list(self._summarize_systems(systems)),
            comparisons,
            experiment.note,
            list(self._read_vocabularies()),
            list(self._read_learning_curves()),
        )

    def _read_output(self, system: System, test_set: str, line_count: int) -> SystemOutput:
        planner, path = self._planner, system.translations[test_set].path
        cells = planner.get_cell_chain(system.cells[0])
        data_steps = (step for cell in cells for step in planner.plan_training_data(cell))
        counts = self._count_target_words(frozenset(step.build_output() for step in data_steps))
        return SystemOutput(
            name=system.name,
            seed_group=None if system.seed is None else system.group,
            condition=system.condition,
            path=str(path),
            # Trailing blank lines of the source are translated, but are not pairs.
            lines=list(map(normalize_line, read_lines(path)))[:line_count],
            training_words=TrainingWords(counts, self._experiment.target_lang),
            model_directories=[str(planner.plan_model(cell).path) for cell in system.cells],
        )

    def _summarize_systems(self, tested_systems: Sequence[System]) -> Iterator[SystemSummary]:
        """Includes the single models that lost the selection, which have only dev scores."""
        metrics = [*self._scoring.metrics, self._experiment.select_by]
        summarizer = Summarizer(self._planner, [x for x in DEV_METRICS if x in metrics])
        seeds_by_system = defaultdict(list)
        for system in self._grid.systems:
            if len(system.all_cells) == 1 or system in tested_systems:
                seeds_by_system[system.group, system.condition].append(system)
        yield from map(summarizer.summarize_seeds, seeds_by_system.values())
        for outside_system in self._outside_systems:
            paths = list(map(list, outside_system.translations.values()))
            for condition in self._conditions:
                yield SystemSummary.from_files(outside_system.name, condition, paths)

    def _read_learning_curves(self) -> Iterator[LearningCurve]:
        for cell, model in self._grid.models.items():
            if not model.is_finished:
                continue  # the reranker of a system that lost the selection
            records = read_metrics(model.path)
            loss, dev_bleu = (
                [(record["epoch"], record[metric]) for record in records if metric in record]
                for metric in ("loss", "dev_bleu")
            )
            name = cell._replace(sweep=()).name.removeprefix(f"{cell.stage}/").replace("/", " ")
            label = ", ".join([name, *format_sweep(cell.sweep)])
            yield LearningCurve(cell.stage, label, loss, dev_bleu)

    def _read_vocabularies(self) -> Iterator[VocabularyStatistics]:
        cells_by_path: dict[Path, list[Cell]] = defaultdict(list)
        for cell in self._grid.cells:
            cells_by_path[self._planner.plan_pipeline(cell).build_output()].append(cell)
        for path, cells in cells_by_path.items():
            summary, cell = read_summary(path), cells[-1]
            sweep = [x for x in cell.sweep if all(x in other.sweep for other in cells)]
            yield VocabularyStatistics(
                representation=", ".join([Path(cell.representation).stem, *format_sweep(sweep)]),
                stage=self._planner.get_stage_chain(cell.stage)[0],
                analyzers=", ".join(summary.analyzers.values()),
                pair_count=summary.kept_pair_count,
                vocab_size=summary.vocab_size,
                target_word_type_count=summary.word_type_counts["target"],
                target_subword_count=summary.subword_token_counts["target"],
            )


def _count_target_words(data_directories: frozenset[Path]) -> Counter[str]:
    counts = (DataDirectory.open(path).read_target_words() for path in data_directories)
    return sum(counts, Counter[str]())


def _list_outside_outputs(
    system: OutsideSystem, test_set: str, condition: str
) -> list[SystemOutput]:
    translations = system.translations.get(test_set, {})
    names = name_runs([system.name] * len(translations))
    return [
        SystemOutput(*name, condition, path, lines)
        for name, (path, lines) in zip(names, translations.items(), strict=True)
    ]
