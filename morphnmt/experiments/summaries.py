"""Summarizes the seeds of a trained system: its dev scores, size, speed and settings."""

import functools
import math
import statistics
from collections.abc import Iterable, Sequence

from morphnmt.evaluation.columns import Value
from morphnmt.evaluation.scores import Scorer
from morphnmt.experiments import model_statistics
from morphnmt.experiments.grid import System
from morphnmt.experiments.planner import Planner
from morphnmt.formats.decoding_speed import read_decoding_speed
from morphnmt.formats.results import Score, SystemSummary


class Summarizer:
    """Reads the finished steps of `planner`. Dev scores are limited to `dev_metrics`."""

    def __init__(self, planner: Planner, dev_metrics: Sequence[str]) -> None:
        self._planner = planner
        self._dev_metrics = dev_metrics
        self._count_parameters = functools.cache(model_statistics.count_parameters)
        self._read_training_seconds = functools.cache(model_statistics.read_training_seconds)

    def summarize_seeds(self, seeds: Sequence[System]) -> SystemSummary:
        """Returns the summary, without test scores, of systems that differ only in their seed."""
        planner, first = self._planner, seeds[0]
        cell, is_model = first.cells[0], len(first.all_cells) == 1
        model_paths = [planner.plan_model(x).path for x in first.all_cells]
        data_path = planner.plan_training_data(cell)[0].build_output()
        settings = model_statistics.read_settings(model_paths[0], data_path)
        return SystemSummary(
            system=first.group,
            condition=first.condition,
            kind="model" if is_model else "combination",
            base_name=first.base_name,
            sweep=dict(first.sweep),
            seed_count=len(seeds),
            dev_set=planner.get_dev_sets(cell.stage)[0] if is_model else None,
            dev_scores=self._read_dev_scores(seeds) if is_model else {},
            test_scores={},
            parameter_count=sum(map(self._count_parameters, model_paths)),
            training_seconds=_compute_mean(map(self._sum_training_seconds, seeds)),
            sentences_per_second=_compute_mean(map(_read_decoding_speed, seeds)),
            settings=settings
            if is_model
            else {"Cells": ", ".join(x.name for x in first.all_cells)},
        )

    def _read_dev_scores(self, seeds: Sequence[System]) -> dict[str, Score]:
        paths = (self._planner.plan_model(system.cells[0]).path for system in seeds)
        scores_by_seed = list(map(model_statistics.read_dev_scores, paths))
        validation_scores = Scorer([[""]])([""])  # only for their signatures
        scores = {}
        for metric in self._dev_metrics:
            mean, deviation, _ = Value.from_seeds([x[metric] for x in scores_by_seed])
            signature = validation_scores[metric].signature
            scores[metric] = Score(mean, signature, p_value=None, deviation=deviation)
        return scores

    def _sum_training_seconds(self, system: System) -> float | None:
        cells = (x for cell in system.all_cells for x in self._planner.get_cell_chain(cell))
        paths = {self._planner.plan_model(cell).path for cell in cells}
        durations = [x for path in paths if (x := self._read_training_seconds(path)) is not None]
        return math.fsum(durations) if len(durations) == len(paths) else None


def _read_decoding_speed(system: System) -> float | None:
    speeds = (read_decoding_speed(step.path) for step in system.translations.values())
    return next(filter(None, speeds), None)


def _compute_mean(values: Iterable[float | None]) -> float | None:
    known_values = [value for value in values if value is not None]
    return statistics.fmean(known_values) if known_values else None
