"""Computes the geometry of the report's line charts, in SVG coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

Points = Sequence[tuple[float, float]]

_MARGIN = 40
_MAX_POINT_COUNT = 300


@dataclass(frozen=True)
class LineChart:
    """Ticks as (coordinate, label), and each series' points from the last to the first."""

    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Points]

    width: ClassVar[int] = 440
    height: ClassVar[int] = 260

    @classmethod
    def from_series(cls, series: Sequence[Points]) -> "LineChart":
        """Returns a chart with a line through the (epoch, value) points of each of `series`."""
        all_points = [point for points in series for point in points] or [(0, 0)]
        x_ticks = _compute_ticks(0, max(x for x, _ in all_points))
        y_ticks = _compute_ticks(min(y for _, y in all_points), max(y for _, y in all_points))

        def scale_x(value: float) -> float:
            offset = _normalize_value(value, x_ticks) * (cls.width - 1.5 * _MARGIN)
            return round(_MARGIN + offset, 1)

        def scale_y(value: float) -> float:
            offset = _normalize_value(value, y_ticks) * (cls.height - 1.25 * _MARGIN)
            return round(cls.height - _MARGIN - offset, 1)

        # The negative stride always keeps the last point, which gets a marker.
        subsampled = (points[:: -1 - len(points) // _MAX_POINT_COUNT] for points in series)
        return cls(
            [(scale_x(tick), f"{tick:g}") for tick in x_ticks],
            [(scale_y(tick), f"{tick:g}") for tick in y_ticks],
            [[(scale_x(x), scale_y(y)) for x, y in points] for points in subsampled],
        )


def _compute_ticks(low: float, high: float) -> list[float]:
    """Returns ticks that cover `low` to `high`, in steps of 1, 2 or 5 times a power of ten."""
    min_step = (high - low or 1) / 5
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _normalize_value(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])
