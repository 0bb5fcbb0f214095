import os
from pathlib import Path

import pytest

from morphnmt import UserError
from morphnmt.formats.directories import is_complete
from morphnmt.storage import lease
from morphnmt.storage.files import write_json
from morphnmt.training.resuming import acquire_directory

from support import recovery
from support.disk_snapshots import record_snapshots, restore_snapshot
from support.files import read_directory
from support.mock_bucket import BUCKET_ROOT


@pytest.mark.parametrize("exists", [False, True])
def test_local_creation_recovers_from_a_kill_at_any_point(tmp_path, monkeypatch, exists):
    (tmp_path / "original" / ("data" if exists else "")).mkdir(parents=True)
    with record_snapshots(monkeypatch, tmp_path / "original") as snapshots:
        recovery.write_data_files(tmp_path / "original" / "data")
    assert len(snapshots) > 5
    for index, snapshot in enumerate(snapshots):
        directory = restore_snapshot(snapshot, tmp_path / str(index)) / "data"
        assert exists or is_complete(directory) or not directory.exists()
        recovery.check_creation_recovers(directory, lambda path=directory: read_directory(path))
        assert not list(directory.parent.rglob(".*"))


def test_gcs_creation_recovers_from_a_kill_at_any_point(bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    recovery.write_data_files(BUCKET_ROOT / "data")
    assert len(bucket.history) > 5
    for snapshot in list(bucket.history):
        bucket.objects = snapshot
        recovery.check_creation_recovers(
            BUCKET_ROOT / "data", lambda: bucket.read_directory("data")
        )


def test_cleanup_keeps_files_that_are_unlisted_or_outside_the_directory(tmp_path):
    write_json(tmp_path / "data" / ".unfinished", ["a", "../outside"])
    for name in ("data/a", "data/notes", "outside"):
        (tmp_path / name).touch()
    with pytest.raises(UserError, match="already exists"):
        recovery.write_data_files(tmp_path / "data")
    (tmp_path / "data" / "notes").rename(tmp_path / "notes")
    recovery.write_data_files(tmp_path / "data")
    expected_names = {"outside", "notes", *(f"data/{name}" for name in recovery.DATA_FILES)}
    assert set(read_directory(tmp_path)) == expected_names


def test_content_is_synced_before_it_is_renamed(tmp_path, monkeypatch):
    synced_inodes, renamed_names = set(), []
    replace = os.replace

    def check_and_replace(source, target):
        paths = [Path(source), *Path(source).rglob("*")]
        assert {path.stat().st_ino for path in paths} <= synced_inodes
        renamed_names.append(Path(target).name)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: synced_inodes.add(os.fstat(file).st_ino))
    monkeypatch.setattr(os, "replace", check_and_replace)
    with acquire_directory(model := recovery.get_model_directory(tmp_path / "model")):
        recovery.save_latest(model, 7)
    assert {"model", "manifest.json", "7"} <= set(renamed_names)
    assert (model.path / "checkpoints" / "latest").stat().st_ino in synced_inodes
