"""The flags for a candidate's length and score."""

import pytest

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.inference.frontend.checks import check_candidate
from morphnmt.inference.requests import Candidate


@pytest.mark.parametrize(
    ("length", "score", "expected"),
    [
        (20, -1.4, []),
        (20, -1.6, ["low_score"]),
        (8, -0.5, ["implausible_length"]),
        (38, -0.5, ["implausible_length"]),
        (39, -0.5, ["implausible_length", "length_limit"]),
    ],
)
def test_flags_for_a_source_of_19_tokens(length, score, expected):
    candidate = Candidate((3,) * length, score * (length + 1), score)
    assert list(check_candidate(candidate, 19, CorpusStatistics(50, 40, 1.0, 0.0))) == expected
