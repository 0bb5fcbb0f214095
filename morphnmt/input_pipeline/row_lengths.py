"""Chooses the row lengths of training batches, so that long pairs do not make every row long.

The choice determines the batches, so a change here changes the order of a resumed run.
"""

import itertools
from collections.abc import Mapping, Sequence

from morphnmt.formats.sequences import round_up_length

_MAX_ROW_LENGTH_COUNT = 3
_MIN_SAVING = 0.04  # of the total cost, per additional row length, which needs a compilation
# The row length at which attention doubles the cost of a token, for `transformer_tiny` on a CPU.
_ATTENTION_PARITY_LENGTH = 900
_CANDIDATES = [base << shift for shift in range(8) for base in (64, 96)]


def choose_row_lengths(
    histogram: Mapping[int, float], shortest: int | None = None
) -> tuple[int, ...]:
    """Returns ascending row lengths, of which the last fits every pair.

    `histogram` maps the length of the longer side to a number of pairs. The result starts with
    `shortest`, if that is given.
    """
    if shortest and shortest >= max(histogram):
        return (shortest,)
    longest = round_up_length(max(histogram))
    token_counts = {length: length * count for length, count in histogram.items()}
    # A row that has no space for two typical pairs has much padding.
    mean_length = sum(token_counts.values()) / sum(histogram.values())
    prefix = (shortest,) if shortest else ()
    candidates = [x for x in _CANDIDATES if max(shortest or 0, 2 * mean_length) < x < longest]
    options = [
        (*prefix, *lengths, longest)
        for count in range(_MAX_ROW_LENGTH_COUNT - len(prefix))
        for lengths in itertools.combinations(candidates, count)
    ]
    return min(options, key=lambda x: _estimate_cost(token_counts, x) / (1 - _MIN_SAVING) ** len(x))


def _estimate_cost(token_counts: Mapping[int, float], row_lengths: Sequence[int]) -> float:
    """Returns the relative time of an epoch with each pair in the shortest row that fits it."""
    return sum(
        token_count * (_ATTENTION_PARITY_LENGTH + next(x for x in row_lengths if x >= length))
        for length, token_count in token_counts.items()
    )
