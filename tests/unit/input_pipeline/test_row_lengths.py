import pytest

from morphnmt.input_pipeline.row_lengths import choose_row_lengths

CAPTIONS = {8: 1000, 16: 16_000, 24: 10_000, 32: 1500, 56: 10}
NEWS = {16: 25_000, 32: 40_000, 64: 30_000, 96: 5000, 128: 700, 192: 150}


@pytest.mark.parametrize(
    ("histogram", "shortest", "expected"),
    [
        ({3: 1}, None, (8,)),
        (CAPTIONS, None, (56,)),
        (CAPTIONS | {90: 1}, None, (96,)),
        (CAPTIONS | {300: 1}, None, (64, 304)),
        (NEWS | {241: 10}, None, (96, 248)),
        (NEWS | {2000: 1}, None, (96, 192, 2000)),
        ({200: 100, 300: 100}, None, (304,)),
        (CAPTIONS, 57, (57,)),
        (CAPTIONS, 56, (56,)),
        (CAPTIONS, 20, (20, 56)),
        (NEWS | {2000: 1}, 64, (64, 192, 2000)),
    ],
)
def test_row_length_is_added_only_where_it_saves_time(histogram, shortest, expected):
    assert choose_row_lengths(histogram, shortest) == expected
