import pytest

from morphnmt.training.analyzer.train import get_default_epochs


@pytest.mark.parametrize(
    ("word_count", "expected"),
    [(1_000, 200), (50_000, 40), (160_000, 20), (500_000, 10), (3_000_000, 5)],
)
def test_default_epochs_bound_the_number_of_training_words(word_count, expected):
    assert get_default_epochs(word_count) == expected
