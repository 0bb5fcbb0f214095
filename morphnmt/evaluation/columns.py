"""Formats the columns and the row labels that the tables of results share."""

import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple

from morphnmt.evaluation.metrics import METRICS
from morphnmt.evaluation.table import Cell, Column
from morphnmt.formats.results import Score, SystemSummary, abbreviate_setting, format_label


class Value(NamedTuple):
    """A number, or the mean and the standard deviation of several seeds' numbers."""

    mean: float
    deviation: float | None = None
    is_significant: bool = False

    @classmethod
    def from_seeds(cls, numbers: Sequence[float]) -> "Value":
        """Returns the value of one or more `numbers`."""
        deviation = statistics.stdev(numbers) if len(numbers) > 1 else None
        return cls(statistics.fmean(numbers), deviation)


def build_column(
    title: str,
    values: Sequence[Value | str],
    digit_count: int = 0,
    best: Literal["max", "min"] | None = None,
    group: str = "",
) -> Column:
    """Returns a column of `values`, in which a string is the reason why a value is missing.

    Values tie for `best` if they are displayed alike, unless all do.
    """
    numbers = {round(value.mean, digit_count) for value in values if isinstance(value, Value)}
    best_number = {"max": max, "min": min}[best](numbers) if best and len(numbers) > 1 else None

    def format_cell(value: Value | str) -> Cell:
        if isinstance(value, str):
            return Cell(missing_reason=value)
        return Cell(
            text=f"{value.mean:,.{digit_count}f}",
            deviation="" if value.deviation is None else f" ± {value.deviation:,.{digit_count}f}",
            is_best=round(value.mean, digit_count) == best_number,
            is_significant=value.is_significant,
        )

    return Column(group, title, list(map(format_cell, values)))


def build_score_column(metric: str, scores: Sequence[Score | str], group: str = "") -> Column:
    """Returns a column of `scores`, in which a string is the reason why a score is missing."""
    spec = METRICS[metric]
    values = [
        x if isinstance(x, str) else Value(x.score, x.deviation, x.is_significant) for x in scores
    ]
    return build_column(spec.title, values, spec.digit_count, spec.best, group)


def build_labels(
    summaries: Sequence[SystemSummary], include_condition: bool = True
) -> tuple[list[str], list[list[str]]]:
    """Returns the titles of the label columns, and each row's labels. Each sweep has a column."""
    settings = list(dict.fromkeys(setting for x in summaries for setting in x.sweep))
    has_names = not settings or any(x.base_name for x in summaries if x.kind != "outside")

    def get_labels(summary: SystemSummary) -> list[str]:
        condition = summary.condition if include_condition else ""
        if summary.kind == "outside":
            return [format_label(summary.system, condition)]
        values = (summary.sweep.get(setting, "n/a") for setting in settings)
        return [*[format_label(summary.base_name, condition)] * has_names, *values]

    titles = (abbreviate_setting(x).replace("_", " ").capitalize() for x in settings)
    return [*["System"] * has_names, *titles], list(map(get_labels, summaries))
