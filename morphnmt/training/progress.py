"""The step counters and validation history of a run. This module imports no JAX."""

import math
from dataclasses import dataclass

from morphnmt.training.recipe import Recipe


@dataclass
class Progress:
    """The progress of a run, which each checkpoint stores and `morphnmt.train` returns."""

    step: int = 0
    """The number of train steps completed, including skipped ones."""
    skipped_steps: int = 0
    """The number of updates that were skipped because of a non-finite loss or gradient."""
    best_step: int = -1
    """The step of the best checkpoint, or -1 before the first validation."""
    best_bleu: float = -1.0
    """The dev BLEU of the best checkpoint."""
    best_perplexity: float = math.inf
    """The dev perplexity of the best checkpoint."""
    plateau_check_step: int = -1
    """The step of the last validation that counted toward patience."""
    lowest_perplexity: float = math.inf
    """The lowest dev perplexity among the validations that counted toward patience."""
    validations_without_improvement: int = 0
    decay_count: int = 0
    """The number of times that a plateau has reduced the learning rate."""

    def update_best_scores(self, bleu: float, perplexity: float, recipe: Recipe) -> bool:
        """Returns whether `bleu` and `perplexity` are the best so far, and records them if so.

        `recipe.best_by` names the metric to compare, and the other metric breaks ties.
        """
        current, best = (bleu, -perplexity), (self.best_bleu, -self.best_perplexity)
        is_best = current > best if recipe.best_by == "bleu" else current[::-1] > best[::-1]
        if is_best:
            self.best_step, self.best_bleu, self.best_perplexity = self.step, bleu, perplexity
        return is_best

    def is_plateau_check_due(self, recipe: Recipe) -> bool:
        """Returns whether the current step has a scheduled validation that has not yet counted.

        Unscheduled validations never count, so stopping and resuming does not change the result.
        """
        return self.step % recipe.validate_every == 0 and self.plateau_check_step < self.step

    def update_plateau_state(self, perplexity: float, recipe: Recipe) -> None:
        """Counts a validation toward `recipe.decay_patience` and `recipe.stop_patience`."""
        self.plateau_check_step = self.step
        if perplexity < self.lowest_perplexity:
            self.lowest_perplexity, self.validations_without_improvement = perplexity, 0
            return
        self.validations_without_improvement += 1
        patience = recipe.decay_patience
        if patience and self.validations_without_improvement % patience == 0:
            self.decay_count += 1

    def is_patience_exhausted(self, recipe: Recipe) -> bool:
        """Returns whether `recipe.stop_patience` validations have passed without improvement."""
        return self.validations_without_improvement >= (recipe.stop_patience or math.inf)
