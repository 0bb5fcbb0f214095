"""Runs `sockeye-train` in the peers' environment, and logs the target tokens of every step.

Sockeye itself logs only every 50 steps, and its token count includes padding.
"""

from typing import Any

from sockeye import constants, train, training


class _StepLoggingTrainer(training.EarlyStoppingTrainer):
    def _step(self, batch: Any) -> bool:
        is_updated = super()._step(batch)
        token_count = (batch.labels[constants.TARGET_LABEL_NAME] != constants.PAD_ID).sum()
        print(f"step {self.state.batches} had {token_count} tokens")
        return is_updated


if __name__ == "__main__":
    training.EarlyStoppingTrainer = _StepLoggingTrainer
    train.main()
