"""The `FileSystem` implementation for gs:// paths, which transfers whole local files."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from morphnmt.errors import annotate_disk_full_errors
from morphnmt.storage import lease
from morphnmt.storage.gcs_client import get_client, retry_write

HAS_ATOMIC_DIRECTORY_RENAME = False
_BLOCK_BYTES = 1 << 24

lock_directory = lease.lock_directory


def list_names(directory: Path) -> set[str]:
    """Returns the names of the objects and prefixes directly under `directory`."""
    try:
        names = get_client().ls(str(directory), detail=False)
    except FileNotFoundError:
        return set()
    return {_get_relative_name(name, directory) for name in names} - {""}


@contextlib.contextmanager
def open_local_copy(path: Path) -> Iterator[Path]:
    """Yields a temporary download of the object or prefix `path`."""
    with open_scratch_directory(path) as directory:
        copy = directory.resolve() / path.name
        for name in get_client().find(str(path)):
            local_path = (copy / _get_relative_name(name, path)).resolve()
            # Skip directory placeholders, and names such as "../x" that would escape the copy.
            if not name.endswith("/") and local_path.is_relative_to(copy):
                _download_file(path / _get_relative_name(name, path), local_path)
        yield copy


@contextlib.contextmanager
def open_scratch_directory(path: Path) -> Iterator[Path]:
    """Yields a temporary local directory."""
    with tempfile.TemporaryDirectory(prefix="morphnmt-") as directory:
        yield Path(directory)


def put(local_path: Path, path: Path) -> None:
    """Uploads the file or directory tree `local_path` to `path`."""
    if local_path.is_dir():
        for entry in local_path.iterdir():
            put(entry, path / entry.name)
    elif local_path.is_symlink():  # to a gs:// object, which is copied on the server
        source = os.readlink(local_path)  # noqa: PTH115 (a Path would lose a slash)
        _write_under_leases(get_client().cp_file, source, str(path))
    else:
        _write_under_leases(get_client().put_file, str(local_path), str(path))


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file, and uploads it to `path` if the block succeeds."""
    with open_scratch_directory(path) as directory:
        with (
            annotate_disk_full_errors(temporary_path := directory / path.name),
            temporary_path.open("wb") as file,
        ):
            yield file
        put(temporary_path, path)


def touch(path: Path) -> None:
    """Creates an empty object at `path`."""
    _write_under_leases(get_client().pipe_file, str(path), b"")


def delete(path: Path) -> None:
    """Deletes the object `path`, or all objects under it."""
    for name in get_client().find(str(path)):
        with contextlib.suppress(FileNotFoundError):  # a retried request that had succeeded
            _write_under_leases(get_client().rm_file, name)


def _write_under_leases(operation: Callable[..., object], *arguments: object) -> None:
    """Verifies the leases before each attempt, since one may expire during an outage."""

    def attempt_write() -> None:
        lease.verify_leases()
        operation(*arguments)

    retry_write(attempt_write)


def _get_relative_name(name: str, path: Path) -> str:
    return f"gs://{name}".removeprefix(str(path)).removeprefix("/")


def _download_file(path: Path, local_path: Path) -> None:
    local_path.parent.mkdir(parents=True, exist_ok=True)
    with (
        annotate_disk_full_errors(local_path),
        path.open("rb") as source,
        local_path.open("wb") as copy,
    ):
        shutil.copyfileobj(source, copy, _BLOCK_BYTES)
