"""The training loop: train steps, logging, validation and checkpointing."""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import jax

from morphnmt import runtime
from morphnmt.errors import UserError
from morphnmt.formats.records import from_record, to_record
from morphnmt.formats.training_state import LoaderPositionRecord, ProgressRecord, TrainingCheckpoint
from morphnmt.input_pipeline.batches import BatchShape, LoaderPosition
from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.directory import ModelDirectory
from morphnmt.models.interface import Weights
from morphnmt.ops.platform import get_dispatch_sizes
from morphnmt.training import distributed
from morphnmt.training.progress import Progress
from morphnmt.training.recipe import Recipe
from morphnmt.training.reporting import Reporter
from morphnmt.training.saving import BackgroundSaver
from morphnmt.training.train_step import StepMetrics, TrainState, TrainStep

_log = logging.getLogger(__name__)

_MAX_CONSECUTIVE_SKIPS = 10
_MULTIHOST_POLL_INTERVAL = 8  # in steps, since each all-reduce leaves the devices briefly idle

TIME_LIMIT_STOP_CODE = 1
"""A stop code is 0 to continue, this value at the time limit, or the number of a signal."""

ValidationFunction = Callable[[Weights], dict[str, float]]
"""Returns dev metrics, which must include `dev_bleu` and `dev_perplexity`."""


class BatchSource(Protocol):
    """An infinite, resumable sequence of batches."""

    pairs_per_epoch: int
    shapes: list[BatchShape]

    def iterate_from(self, position: LoaderPosition) -> Iterator[tuple[Batch, LoaderPosition]]:
        """Yields each batch after `position`, with the position that follows that batch."""


@dataclass
class _IntervalTotals:
    """Totals since the last log line."""

    start_time: float = field(default_factory=time.perf_counter)
    loss: float = 0.0
    token_count: int = 0


class Trainer:
    """Trains the model in `directory`.

    It starts from the latest checkpoint, or else the best weights of `parent`, or else random ones.
    """

    def __init__(
        self,
        directory: ModelDirectory,
        recipe: Recipe,
        train_step: TrainStep,
        batches: BatchSource,
        compute_dev_metrics: ValidationFunction,
        parent: ModelDirectory | None = None,
    ) -> None:
        self._directory = directory
        self._recipe = recipe
        self._train_step = train_step
        self._batches = batches
        self._compute_dev_metrics = compute_dev_metrics
        self._parent = parent
        self._consecutive_skips = 0
        self._state, self._position, self.progress = self._restore_or_init_state()
        self._reporter: Reporter | None = None  # set on the primary host only
        self._saver = BackgroundSaver(directory.latest_checkpoints, recipe.keep_checkpoints)
        distributed.check_equal_on_all_hosts("checkpoints in --model_dir", self._position)

    @property
    def epoch(self) -> float:
        """The fractional number of epochs completed."""
        return self._position.pair_count / self._batches.pairs_per_epoch

    @property
    def is_finished(self) -> bool:
        """Whether the schedule has ended, or early stopping has triggered."""
        recipe = self._recipe
        return self.epoch >= recipe.epochs or self.progress.is_patience_exhausted(recipe)

    def run(self, max_steps: float, get_stop_code: Callable[[], int]) -> None:
        """Trains until `is_finished`, `max_steps` or a nonzero stop code, then validates and saves.

        After a signal it saves without validating, since a preempted machine has only seconds.
        """
        with contextlib.ExitStack() as stack:
            distributed.run_on_primary_host(lambda: self._open_reporter(stack))
            stack.enter_context(self._saver)
            # The parent's weights are a candidate for the best checkpoint, and a signal may have
            # deferred a scheduled validation.
            has_trained_weights = self.progress.step or self._parent
            if has_trained_weights and self.progress.is_plateau_check_due(self._recipe):
                self._save_checkpoint(validate=True)
            # The first step compiles one shape. The others must neither run out of memory hours
            # later, nor lower the tokens per second of a later interval.
            for shape in self._batches.shapes[1:]:
                self._state = self._train_step.warm_up(self._state, shape)
            self._run_steps(max_steps, get_stop_code)

    def _restore_or_init_state(self) -> tuple[TrainState, LoaderPosition, Progress]:
        checkpoints = self._directory.latest_checkpoints
        if not checkpoints.list_steps():
            weights = self._parent.load_best_weights() if self._parent else None
            return self._train_step.init_state(weights), LoaderPosition(), Progress()
        shapes = _build_checkpoint_tree(self._train_step.state_shapes, LoaderPosition(), Progress())
        checkpoint = TrainingCheckpoint.from_tree(checkpoints.restore(shapes))
        return (
            self._train_step.shard_state(
                TrainState(checkpoint.weights, checkpoint.optimizer_state)
            ),
            from_record(checkpoint.position, LoaderPosition),
            from_record(checkpoint.progress, Progress),
        )

    def _open_reporter(self, stack: contextlib.ExitStack) -> None:
        path, step = self._directory.path, self.progress.step
        self._reporter = Reporter(path, step, self.epoch, self._recipe.epochs)
        stack.callback(self._reporter.close)

    def _run_steps(self, max_steps: float, get_stop_code: Callable[[], int]) -> None:
        recipe, progress, totals = self._recipe, self.progress, _IntervalTotals()
        poll_interval = _MULTIHOST_POLL_INTERVAL if jax.process_count() > 1 else 1
        max_pending_steps = get_dispatch_sizes().pending_step_count
        pending_steps: deque[tuple[StepMetrics, int]] = deque()
        for batch, position in self._batches.iterate_from(self._position):
            if self.is_finished:
                return
            step = progress.step
            learning_rate = recipe.get_learning_rate(step, self.epoch, progress.decay_count)
            self._state, metrics = self._train_step(self._state, batch, step, learning_rate)
            self._position = position
            progress.step += 1
            pending_steps.append((metrics, batch.target_token_count))

            should_poll = progress.step % poll_interval == 0
            stop_code = distributed.all_reduce_max(get_stop_code()) if should_poll else 0
            is_last_step = (
                self.is_finished or progress.step >= max_steps or stop_code == TIME_LIMIT_STOP_CODE
            )
            is_interrupted = not is_last_step and stop_code > TIME_LIMIT_STOP_CODE
            should_stop = is_last_step or is_interrupted
            is_validation_step = progress.step % recipe.validate_every == 0
            should_log = should_stop or is_validation_step or progress.step % recipe.log_every == 0

            while len(pending_steps) > (0 if should_log else max_pending_steps):
                self._accumulate_metrics(*pending_steps.popleft(), totals)
            runtime.trim_heap()
            if self._reporter:
                self._reporter.update_progress(self.epoch)
            if should_log:
                self._write_metrics(self._compute_train_metrics(totals, learning_rate))
                # Weights with non-finite gradients must not evict good checkpoints.
                if should_stop or (is_validation_step and not self._consecutive_skips):
                    self._save_checkpoint(validate=not is_interrupted)
                totals = _IntervalTotals()
            if should_stop:
                return

    def _accumulate_metrics(
        self, metrics: StepMetrics, token_count: int, totals: _IntervalTotals
    ) -> None:
        loss, is_finite = jax.device_get(metrics)
        if is_finite:
            totals.loss += float(loss)
            totals.token_count += token_count
            self._consecutive_skips = 0
            return
        self.progress.skipped_steps += 1
        self._consecutive_skips += 1
        _log.warning("Skipped an update with a non-finite gradient.")
        if self._consecutive_skips == _MAX_CONSECUTIVE_SKIPS:
            raise UserError(
                f"{_MAX_CONSECUTIVE_SKIPS} consecutive gradients were not finite; the checkpoints "
                f"are intact. Lower Recipe.learning_rate={self._recipe.learning_rate}"
            )

    def _compute_train_metrics(
        self, totals: _IntervalTotals, learning_rate: float
    ) -> dict[str, float]:
        # The keys are stored names in metrics.jsonl.
        return {
            "epoch": self.epoch,
            "loss": totals.loss / totals.token_count if totals.token_count else math.nan,
            "learning_rate": learning_rate,
            "tokens_per_second": totals.token_count / (time.perf_counter() - totals.start_time),
            "skipped_steps": self.progress.skipped_steps,
        }

    def _write_metrics(self, metrics: dict[str, float]) -> None:
        reporter, step = self._reporter, self.progress.step
        distributed.run_on_primary_host(
            lambda: reporter.write_metrics(step, metrics) if reporter else None
        )

    def _save_checkpoint(self, validate: bool) -> None:
        step, best_weights = self.progress.step, self._run_validation() if validate else None
        # A run that resumes from this checkpoint does not repeat the metrics up to its step.
        wait_for_metrics = self._reporter.start_sync() if self._reporter else lambda: None

        def prepare_save() -> None:
            wait_for_metrics()
            if best_weights is not None:
                self._directory.best_checkpoints.save(step, best_weights)

        tree = _build_checkpoint_tree(self._state, self._position, self.progress)
        self._saver.start_save(step, tree, prepare_save)

    def _run_validation(self) -> Weights | None:
        """Updates the progress, and returns the weights if they are the best so far."""
        weights, progress = distributed.gather_on_primary_host(self._state.weights), self.progress
        metrics = distributed.run_on_primary_host(lambda: self._compute_dev_metrics(weights))
        self._write_metrics({"epoch": self.epoch, **metrics})
        bleu, perplexity = metrics["dev_bleu"], metrics["dev_perplexity"]
        if progress.is_plateau_check_due(self._recipe):
            progress.update_plateau_state(perplexity, self._recipe)
        return weights if progress.update_best_scores(bleu, perplexity, self._recipe) else None


def _build_checkpoint_tree(
    state: TrainState, position: LoaderPosition, progress: Progress
) -> dict[str, object]:
    records = to_record(position, LoaderPositionRecord), to_record(progress, ProgressRecord)
    return TrainingCheckpoint(state.weights, state.optimizer_state, *records).to_tree()
