"""Small writers, and the invariants that hold wherever one is interrupted, on disks and buckets."""

import dataclasses
import json

import jax
import numpy as np
import pytest

from morphnmt import UserError
from morphnmt.formats.directories import create_directory, is_complete, lock_directory
from morphnmt.models.directory import ModelDirectory
from morphnmt.training.resuming import acquire_directory

from support.files import read_checkpoint
from support.paths import FORMAT_1_DIRECTORY

# The smallest set of files that makes an idempotent directory.
DATA_FILES = {
    name: (FORMAT_1_DIRECTORY / "data" / name).read_bytes()
    for name in ("manifest.json", "dev.source.txt", "pipeline/pipeline.json")
}
_WEIGHT_SHAPES = {"step": jax.ShapeDtypeStruct((), np.int32)}


def get_training_flags(*bindings, **flags):
    """Returns the flags of a tiny `train` run that validates and saves every 4 steps."""
    schedule = "Recipe.validate_every=4", "Recipe.log_every=1", "Recipe.keep_checkpoints=2"
    return {
        "data_dir": FORMAT_1_DIRECTORY / "data",
        "gin_file": FORMAT_1_DIRECTORY / "transformer" / "config.gin",
        "gin_bindings": [*schedule, *bindings],
        **flags,
    }


def write_data_files(directory):
    with create_directory(directory, idempotent=True) as staging_directory:
        for name, content in DATA_FILES.items():
            (staging_directory / name).parent.mkdir(exist_ok=True)
            (staging_directory / name).write_bytes(content)


def check_creation_recovers(directory, read_files):
    """Checks that `directory` is complete or has no manifest, and that a retry completes it."""
    if is_complete(directory) or (directory / "manifest.json").is_file():
        assert DATA_FILES.items() <= read_files().items()
    write_data_files(directory)
    assert read_files() == DATA_FILES


def get_model_directory(path):
    return dataclasses.replace(ModelDirectory.open(FORMAT_1_DIRECTORY / "transformer"), path=path)


def save_latest(model, step):
    tree = {"state": {"weights": {"step": np.array(step, np.int32)}}}
    model.latest_checkpoints.save(step, tree, max_to_keep=2)


def save_best_and_latest(model, step):
    """Saves in the same order as the training loop."""
    model.best_checkpoints.save(step, {"step": np.array(step, np.int32)})
    save_latest(model, step)


def check_checkpoints_recover(model):
    """Checks a run that was interrupted while saving step 3. Returns the step it resumes from."""
    with acquire_directory(model):
        steps = model.latest_checkpoints.list_steps()
        assert steps in ([2, 1], [3, 2, 1], [3, 2])
        assert model.best_checkpoints.list_steps() == steps[:1]
        assert model.best_checkpoints.restore_weights(_WEIGHT_SHAPES) == {"step": steps[0]}
        for step in steps:
            assert model.latest_checkpoints.restore_weights(_WEIGHT_SHAPES, step) == {"step": step}
    return steps[0]


def check_lock_excludes_second_writer(directory):
    expect_error = pytest.raises(
        UserError, match=f"another morphnmt process is writing {directory}$"
    )
    with lock_directory(directory), expect_error, lock_directory(directory):
        pass
    with lock_directory(directory):
        pass


def parse_deterministic_metrics(content):
    """Returns the records of a metrics file, with the throughput set to 0."""
    return [json.loads(line) | {"tokens_per_second": 0} for line in content.splitlines()]


def assert_runs_equal(actual_path, expected_path):
    """Compares the checkpoints and metrics of two model directories exactly."""

    def read_run(path):
        model = ModelDirectory.open(path)
        steps = model.latest_checkpoints.list_steps()
        return (
            (steps, model.best_checkpoints.list_steps()),
            parse_deterministic_metrics((path / "metrics.jsonl").read_bytes()),
            (read_checkpoint(path, steps[0]), model.load_best_weights()),
        )

    actual, expected = read_run(actual_path), read_run(expected_path)
    assert actual[:2] == expected[:2]
    jax.tree.map(np.testing.assert_array_equal, actual[2], expected[2])
    assert not list(actual_path.rglob(".*"))
