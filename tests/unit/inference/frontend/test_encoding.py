import pytest

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.inference.frontend.encoding import SourceEncoder, iterate_sources
from morphnmt.inference.frontend.segments import TextOptions

from support.frontend import DictionaryModel


@pytest.mark.parametrize(
    ("max_length", "length_p99", "expected_count"),
    [(61, 50, 8), (1000, 20, 4), (1000, 110, 2), (1000, 300, 1)],
)
def test_rare_long_training_sources_do_not_prevent_splitting(
    max_length, length_p99, expected_count
):
    model, statistics = DictionaryModel(), CorpusStatistics(max_length, length_p99, 1.0, 0.0)
    encoder = SourceEncoder(model.pipeline, statistics, model.score_tokens)
    lines = encoder.encode_lines([" ".join(["dog"] * 400)], TextOptions())
    assert len(list(iterate_sources(lines))) == expected_count
