"""Tests the loop with a fake train step, whose one weight is the sum of the learning rates."""

import dataclasses
import errno
import itertools
import math
import signal
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from morphnmt import UserError
from morphnmt.formats.checkpoints import CheckpointStore
from morphnmt.input_pipeline.batches import BatchShape, LoaderPosition
from morphnmt.models.directory import ModelDirectory
from morphnmt.training.loop import Trainer
from morphnmt.training.recipe import Recipe
from morphnmt.training.reporting import Reporter
from morphnmt.training.train_step import StepMetrics, TrainState

from support.disk_snapshots import prepend_call
from support.files import read_checkpoint, read_metric
from support.mock_bucket import BUCKET_ROOT
from support.training import assert_trees_equal

RECIPE = Recipe(learning_rate=1, warmup_steps=0, decay_fraction=0, validate_every=2, log_every=1)


@dataclasses.dataclass
class FakeTrainStep:
    non_finite_steps: range
    state_shapes = TrainState(*[{"value": jax.ShapeDtypeStruct((), np.float64)}] * 2)

    def init_state(self, weights):
        return TrainState(*[{"value": np.zeros(())}] * 2)

    def shard_state(self, state):
        return state

    def __call__(self, state, batch, step, learning_rate):
        if step + 1 in self.non_finite_steps:
            return state, StepMetrics(math.nan, False)
        weights = {"value": np.asarray(state.weights["value"] + learning_rate)}
        return state._replace(weights=weights), StepMetrics(6.0, True)


class FakeBatchSource:
    pairs_per_epoch = 100
    shapes = (BatchShape(1, 8),)

    def iterate_from(self, position):
        for index in itertools.count(position.batch_index + 1):
            yield SimpleNamespace(target_token_count=3), LoaderPosition(0, index, index)


def run_trainer(path, recipe=RECIPE, max_steps=math.inf, signal_step=None, non_finite_steps=()):
    """Runs with a dev perplexity that is lowest at step 4, and a dev BLEU that always rises."""

    def compute_dev_metrics(weights):
        step = trainer.progress.step
        return {"dev_perplexity": 10.0 + abs(step - 4), "dev_bleu": float(step)}

    directory = ModelDirectory(path, pipeline=None, manifest=None)
    train_step = FakeTrainStep(non_finite_steps)
    trainer = Trainer(directory, recipe, train_step, FakeBatchSource(), compute_dev_metrics)
    trainer.run(max_steps, lambda: signal.SIGTERM if trainer.progress.step == signal_step else 0)
    return trainer.progress


def test_plateau_decays_the_learning_rate_and_stops_training_across_restarts(tmp_path):
    recipe = dataclasses.replace(
        RECIPE, decay_patience=2, decay_factor=0.5, stop_patience=5, best_by="perplexity"
    )
    run_trainer(tmp_path, recipe, max_steps=5)  # an unscheduled validation, which must not count
    run_trainer(tmp_path, recipe, signal_step=8)  # defers a scheduled validation
    assert list(read_metric(tmp_path, "dev_bleu")) == [2, 4, 5, 6]
    progress = run_trainer(tmp_path, recipe)

    expected_rates = [1] * 8 + [0.5] * 4 + [0.25] * 2
    assert list(read_metric(tmp_path, "learning_rate").values()) == expected_rates
    assert list(read_metric(tmp_path, "dev_bleu")) == [2, 4, 5, 6, 8, 10, 12, 14]
    assert (progress.step, progress.best_step, progress.decay_count) == (14, 4, 2)
    assert [path.name for path in (tmp_path / "checkpoints/best").iterdir()] == ["4"]
    weights = read_checkpoint(tmp_path, 14)["state"]["weights"]
    assert_trees_equal(weights, {"value": sum(expected_rates)})


def test_skipped_steps_are_counted_and_excluded_from_the_loss(tmp_path):
    recipe = dataclasses.replace(RECIPE, validate_every=100, log_every=12)
    progress = run_trainer(tmp_path, recipe, max_steps=24, non_finite_steps=range(1, 25, 2))
    assert progress.skipped_steps == 12
    assert read_metric(tmp_path, "skipped_steps") == {12: 6, 24: 12}
    assert read_metric(tmp_path, "loss") == {12: 2, 24: 2}


def test_ten_consecutive_skips_stop_training_without_saving(tmp_path):
    with pytest.raises(UserError, match="10 consecutive gradients were not finite"):
        run_trainer(tmp_path, non_finite_steps=range(3, 100))
    assert max(read_metric(tmp_path, "skipped_steps")) == 11
    assert [path.name for path in (tmp_path / "checkpoints/latest").iterdir()] == ["2"]


def test_training_continues_while_a_checkpoint_is_written(tmp_path, monkeypatch):
    next_step_started = threading.Event()

    def record_step(self, epoch):
        if epoch > 0.02:
            next_step_started.set()

    def wait_for_next_step():
        assert next_step_started.wait(60)

    monkeypatch.setattr(Reporter, "update_progress", record_step)
    monkeypatch.setattr(
        CheckpointStore, "save", prepend_call(CheckpointStore.save, wait_for_next_step)
    )
    run_trainer(tmp_path, max_steps=4)
    for step in (2, 4):
        checkpoint = read_checkpoint(tmp_path, step)
        assert checkpoint["state"]["weights"]["value"] == checkpoint["progress"]["step"] == step


def test_background_save_error_stops_training_at_the_next_checkpoint(tmp_path, monkeypatch):
    def fail_to_save(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(CheckpointStore, "save", fail_to_save)
    with pytest.raises(OSError, match="No space left"):
        run_trainer(tmp_path)
    assert max(read_metric(tmp_path, "loss")) == 4


def test_failed_metrics_uploads_lose_no_step(bucket, clock, caplog):
    bucket.get_failure_status = lambda method, name: (
        503 if name.endswith("metrics.jsonl") and method == "POST" else None
    )
    assert run_trainer(BUCKET_ROOT / "model", max_steps=6).step == 6
    model = ModelDirectory(BUCKET_ROOT / "model", pipeline=None, manifest=None)
    assert model.latest_checkpoints.list_steps() == [6, 4, 2]
    assert "Could not store gs://bucket/model/metrics.jsonl" in caplog.text
