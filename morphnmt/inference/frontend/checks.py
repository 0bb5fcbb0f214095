"""Flags the faults of a translation that decoding cannot rule out."""

from collections.abc import Iterator

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.inference.requests import Candidate

CHANGED_NUMBER = "changed_number"
REPETITION = "repetition"
IMPLAUSIBLE_LENGTH = "implausible_length"
LENGTH_LIMIT = "length_limit"
LOW_SCORE = "low_score"
FLAGS = CHANGED_NUMBER, REPETITION, IMPLAUSIBLE_LENGTH, LENGTH_LIMIT, LOW_SCORE

_MAX_LENGTH_FACTOR = 1.6
_LENGTH_SMOOTHING = 4  # tokens; the lengths of short sentences vary more
_MIN_LOG_PROBABILITY_PER_TOKEN = -1.5
MAX_SUSPECT_SCORE = _MIN_LOG_PROBABILITY_PER_TOKEN + 0.4
"""A shortlist raises scores, so a result below this one needs its exact probability."""


def check_candidate(
    candidate: Candidate, source_length: int, statistics: CorpusStatistics
) -> Iterator[str]:
    """Yields the flags for the length and the score. `source_length` excludes EOS."""
    length = len(candidate.ids) + 1
    expected_length = statistics.length_ratio * (source_length + 1)
    ratio = (length + _LENGTH_SMOOTHING) / (expected_length + _LENGTH_SMOOTHING)
    if not 1 / _MAX_LENGTH_FACTOR <= ratio <= _MAX_LENGTH_FACTOR:
        yield IMPLAUSIBLE_LENGTH
    if length >= statistics.get_max_target_length(source_length + 1):
        yield LENGTH_LIMIT
    if candidate.log_probability / length < _MIN_LOG_PROBABILITY_PER_TOKEN:
        yield LOW_SCORE
