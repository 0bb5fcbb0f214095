import dataclasses

import jax
import numpy as np
import pytest

from morphnmt import Pipeline, UserError
from morphnmt.formats.checkpoints import CheckpointStore
from morphnmt.models.directory import ModelDirectory
from morphnmt.training.resuming import acquire_directory

from support import recovery
from support.disk_snapshots import record_snapshots, restore_snapshot
from support.files import read_directory
from support.mock_bucket import BUCKET_ROOT


def test_saving_recovers_from_a_kill_at_any_point(tmp_path, monkeypatch):
    with acquire_directory(model := recovery.get_model_directory(tmp_path / "original")):
        recovery.save_best_and_latest(model, 1)
        recovery.save_best_and_latest(model, 2)
        with record_snapshots(monkeypatch, model.path) as snapshots:
            recovery.save_best_and_latest(model, 3)
    paths = (restore_snapshot(x, tmp_path / str(index)) for index, x in enumerate(snapshots))
    steps = [recovery.check_checkpoints_recover(dataclasses.replace(model, path=x)) for x in paths]
    assert steps == sorted(steps) and set(steps) == {2, 3}


def test_replacing_a_run_without_checkpoints_recovers_from_a_kill(tmp_path, monkeypatch):
    first = recovery.get_model_directory(tmp_path / "model")
    second = ModelDirectory.open(recovery.FORMAT_1_DIRECTORY / "gru")
    assert first.manifest.vocabulary_fingerprint != second.manifest.vocabulary_fingerprint
    with record_snapshots(monkeypatch, tmp_path) as snapshots:
        for model in (first, dataclasses.replace(second, path=first.path)):
            with acquire_directory(model):
                pass
    for index, snapshot in enumerate(snapshots):
        path = restore_snapshot(snapshot, tmp_path / str(index)) / "model"
        with acquire_directory(dataclasses.replace(second, path=path)):
            assert Pipeline.load(path).subwords.pieces == second.pipeline.subwords.pieces
        assert read_directory(path) == read_directory(first.path)


def test_download_error_is_not_reported_as_corruption(bucket):
    with acquire_directory(model := recovery.get_model_directory(BUCKET_ROOT / "model")):
        for step in (1, 2):
            recovery.save_latest(model, step)
    bucket.get_failure_status = lambda method, name: 401 if "latest/2/_METADATA" in name else None
    with pytest.raises(OSError, match="Unauthorized"):
        model.latest_checkpoints.restore_weights({"step": 0})


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({0: (2,)}, r"layers/1 is \(2,\) in the checkpoint and None in the model"),
        ({0: (2,), 1: (2,), 2: (2,)}, r"layers/2 is None in the checkpoint and \(2,\) in"),
        ({0: (2,), 1: (3,)}, r"layers/1 is \(2,\) in the checkpoint and \(3,\) in"),
    ],
)
def test_restore_refuses_weights_of_another_shape(tmp_path, shapes, message):
    store = CheckpointStore(tmp_path)
    store.save(1, {"layers": {0: np.ones(2, np.float32), 1: np.ones(2, np.float32)}})
    layers = {index: jax.ShapeDtypeStruct(shape, np.float32) for index, shape in shapes.items()}
    with pytest.raises(UserError, match=message):
        store.restore_weights({"layers": layers})


def test_sharded_save_recovers_from_a_kill_at_any_point(tmp_path, monkeypatch):
    tree, shapes = {"value": jax.numpy.arange(4)}, {"value": jax.ShapeDtypeStruct((4,), np.int32)}
    (directory := tmp_path / "original").mkdir()
    with record_snapshots(monkeypatch, directory) as snapshots:
        CheckpointStore(directory).save_sharded(1, tree, 2, lambda function: [function()])
    stores = [
        CheckpointStore(restore_snapshot(x, tmp_path / str(index)))
        for index, x in enumerate(snapshots)
    ]
    results = [store.restore(shapes) for store in [*stores, CheckpointStore(directory)]]
    assert {result and tuple(result["value"]) for result in results} == {None, (0, 1, 2, 3)}
