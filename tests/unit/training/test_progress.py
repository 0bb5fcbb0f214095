import pytest

from morphnmt.training.progress import Progress
from morphnmt.training.recipe import Recipe


@pytest.mark.parametrize(("best_by", "expected_step"), [("bleu", 2), ("perplexity", 4)])
def test_best_by_selects_the_metric_and_the_other_breaks_ties(best_by, expected_step):
    progress = Progress()
    scores = [(10, 9), (30, 8), (30, 7), (20, 5), (25, 5), (22, 5)]
    for step, (bleu, perplexity) in enumerate(scores):
        progress.step = step
        is_best = progress.update_best_scores(bleu, perplexity, Recipe(best_by=best_by))
        assert is_best == (step <= expected_step)
    assert progress.best_step == expected_step
    assert (progress.best_bleu, progress.best_perplexity) == scores[expected_step]
