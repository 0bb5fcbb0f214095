"""Finds where the two sides of a corpus are misaligned, from the lengths of their lines.

A sentence and its translation have similar lengths (Gale and Church 1993). So a block of lines is
misaligned if its lengths agree about as badly as they do when one side is shifted.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphnmt.corpora.cleaning.lengths import measure_length

_BLOCK_SIZE = 100
_MAX_SHIFT = 8
_SHIFTS = range(-_MAX_SHIFT, _MAX_SHIFT + 1)
_LEVELS_PER_NAT = 24
_LENGTH_SMOOTHING = 8
# A cost is the absolute deviation of a log length ratio, capped to limit the effect of outliers.
_MAX_COST = 0.7
_MIN_RELATIVE_COST = 0.8
_MAX_RELATIVE_SHIFTED_COST = 0.55
# Below these costs and sizes, aligned lines of uniform length could appear misaligned by chance.
_MIN_SHIFTED_COST, _MIN_SHIFTED_COUNT = 0.12, 10
_MIN_UNRELATED_COST, _MIN_UNRELATED_COUNT = 0.25, 50


def quantize_lengths(lines: Sequence[str]) -> bytes:
    """Returns the logarithm of each line's length as one byte, which is 0 for an empty line."""
    lengths = np.fromiter(map(measure_length, lines), int, len(lines))
    levels = np.rint(_LEVELS_PER_NAT * np.log(lengths + _LENGTH_SMOOTHING)).clip(max=255)
    return np.where(lengths, levels, 0).astype(np.uint8).tobytes()


@dataclass(frozen=True)
class Misalignment:
    """The misaligned blocks of one corpus."""

    blocks: list[range]
    """The pair indices of each block."""
    first_index: int
    """The estimated start of the longest misaligned section."""
    shift: int | None
    """There, source `i` matches target `i + shift`. None if no small shift fits."""

    def __str__(self) -> str:
        start = f"from about line {self.first_index + 1:,}"
        if self.shift is None:
            return f"{start}, the lengths of the two sides are unrelated"
        count, side = abs(self.shift), "target" if self.shift > 0 else "source"
        return f"{start}, the {side} has {count} extra line{'s' * (count > 1)}"


def find_misalignment(source_lengths: bytearray, target_lengths: bytearray) -> Misalignment | None:
    """Returns the misaligned blocks, if any, given each side's result of `quantize_lengths`."""
    source, target = (np.frombuffer(x, np.uint8) for x in (source_lengths, target_lengths))
    if not len(source):
        return None
    block_count = max(1, len(source) // _BLOCK_SIZE)
    blocks = [
        range(index * len(source) // block_count, (index + 1) * len(source) // block_count)
        for index in range(block_count)
    ]
    padded_target = np.pad(target, _MAX_SHIFT)

    def compute_costs(block: range) -> np.ndarray:
        """Returns the costs as [shift, pair], with NaN where a line is empty."""
        sources = source[block.start : block.stop]
        window = padded_target[block.start : block.stop + 2 * _MAX_SHIFT]
        targets = np.lib.stride_tricks.sliding_window_view(window, len(block))
        differences = np.where(
            np.minimum(sources, targets), targets - sources.astype(float), np.nan
        )
        # Subtracts each shift's median, the usual ratio. This is much faster than `np.nanmedian`.
        median_indices = np.count_nonzero(~np.isnan(differences), axis=1, keepdims=True) // 2
        differences -= np.take_along_axis(np.sort(differences), median_indices, axis=1)
        return (np.abs(differences) / _LEVELS_PER_NAT).clip(max=_MAX_COST)

    is_misaligned = [_is_misaligned(compute_costs(block)) for block in blocks]
    if not any(is_misaligned):
        return None
    block_index = _find_max_subarray_start(np.array(is_misaligned) - 0.5)
    first_block = blocks[block_index]  # may be partly aligned, which hides the shift
    shifts = (_find_shift(compute_costs(x)) for x in blocks[block_index : block_index + 2])
    shift = next(filter(None, shifts), None)
    # The section starts in this block or the previous one, where the costs begin to rise.
    window = range(max(0, first_block.start - _BLOCK_SIZE), first_block.stop)
    costs = compute_costs(window)
    expected_costs = _MIN_UNRELATED_COST if shift is None else costs[_MAX_SHIFT + shift]
    first_index = window[
        _find_max_subarray_start(np.nan_to_num(costs[_MAX_SHIFT] - expected_costs))
    ]
    return Misalignment(list(itertools.compress(blocks, is_misaligned)), first_index, shift)


def _compute_mean_costs(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each shift's mean cost, and the number of pairs that it covers."""
    counts = np.count_nonzero(costs >= 0, axis=1)
    return np.nansum(costs, axis=1) / counts.clip(min=1), counts


def _is_misaligned(costs: np.ndarray) -> bool:
    means, counts = _compute_mean_costs(costs)
    if means[_MAX_SHIFT] < _MIN_RELATIVE_COST * means.mean():
        return False
    if means[_MAX_SHIFT] >= _MIN_UNRELATED_COST and counts[_MAX_SHIFT] >= _MIN_UNRELATED_COUNT:
        return True
    return _find_shift(costs) is not None


def _find_shift(costs: np.ndarray) -> int | None:
    """Returns the shift under which the lengths agree much better, if there is one."""
    means, counts = _compute_mean_costs(costs)
    means[counts < _MIN_SHIFTED_COUNT] = np.nan
    if not means[_MAX_SHIFT] >= _MIN_SHIFTED_COST:
        return None
    index = int(np.nanargmin(means))
    return _SHIFTS[index] if means[index] < _MAX_RELATIVE_SHIFTED_COST * means[_MAX_SHIFT] else None


def _find_max_subarray_start(scores: np.ndarray) -> int:
    """Returns the start of the slice of `scores` with the maximum sum."""
    prefix_sums = np.concatenate([[0], scores.cumsum()])
    end = int(np.argmax(prefix_sums - np.minimum.accumulate(prefix_sums)))
    return int(np.argmin(prefix_sums[: max(1, end)]))
