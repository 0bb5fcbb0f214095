"""Selects among the cells of a grid by their dev scores."""

import itertools
import statistics
from collections.abc import Sequence

from morphnmt.experiments.design import Cell, Experiment
from morphnmt.experiments.model_statistics import read_dev_scores
from morphnmt.experiments.planner import Planner


def select_cells(experiment: Experiment, planner: Planner, cells: Sequence[Cell]) -> list[Cell]:
    """Returns the best of each group of `cells` that differ only in the selected axes.

    The score is the mean over the seeds, whose models must be finished. The first cell wins a tie.
    A cell that a swept setting does not apply to competes in the group of each of its values.
    """
    axes = experiment.selected_axes

    def clear_selected_axes(cell: Cell) -> Cell:
        return cell._replace(
            representation="" if "representations" in axes else cell.representation,
            model="" if "models" in axes else cell.model,
            sweep=tuple(entry for entry in cell.sweep if entry.setting not in axes),
        )

    def compute_mean_score(cell: Cell) -> float:
        models = (planner.plan_model(cell._replace(seed=seed)) for seed in experiment.seeds)
        return statistics.fmean(read_dev_scores(x.path)[experiment.select_by] for x in models)

    def is_member(key: Cell, group: Cell) -> bool:
        return {*key.sweep} <= {*group.sweep} and key._replace(sweep=group.sweep) == group

    keys = list(map(clear_selected_axes, cells))
    groups = [x for x in dict.fromkeys(keys) if not any(is_member(x, y) for y in {*keys} - {x})]
    return [
        max(itertools.compress(cells, (is_member(x, group) for x in keys)), key=compute_mean_score)
        for group in groups
    ]
