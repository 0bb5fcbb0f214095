"""The `FileSystem` implementation for local and network file systems."""

import contextlib
import fcntl
import functools
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from morphnmt.errors import LockHeldError, annotate_disk_full_errors

HAS_ATOMIC_DIRECTORY_RENAME = True
LOCK_FILE = ".lock"


def list_names(directory: Path) -> set[str]:
    """Returns the names of the entries in `directory`."""
    return {entry.name for entry in directory.iterdir()} if directory.is_dir() else set()


@contextlib.contextmanager
def open_local_copy(path: Path) -> Iterator[Path]:
    """Yields `path` itself, made absolute."""
    yield path.resolve()  # Orbax takes absolute paths only


@contextlib.contextmanager
def open_scratch_directory(path: Path) -> Iterator[Path]:
    """Yields `path` as an empty directory, and deletes it afterwards."""
    delete(path)  # left by a killed process
    try:
        path.mkdir(parents=True)
        yield path.resolve()
    finally:
        shutil.rmtree(path, ignore_errors=True)


def put(local_path: Path, path: Path) -> None:
    """Syncs `local_path` to the disk and renames it to `path`."""
    # After a power failure, a rename may persist while unsynced content is lost.
    for entry in [*local_path.rglob("*"), local_path]:
        _fsync_path(entry)
    local_path.replace(path.resolve())
    _fsync_path(path.parent)


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file, and renames it to `path` if the block succeeds.

    If `path` exists, the temporary file has its permissions before any byte is written.
    """
    path = path.resolve()
    # The name is deterministic, so that a retry cleans up after a killed process.
    temporary_path = path.with_name(f".{path.name}.partial")
    if temporary_path.exists():  # Not reused, since a reader may have it open under a wider mode.
        with _open_locked(temporary_path, path):
            temporary_path.unlink()
    previous_status = path.stat() if path.exists() else None
    creation_mode = 0o600 if previous_status else 0o666
    with (
        annotate_disk_full_errors(path),
        _open_locked(temporary_path, path, creation_mode=creation_mode) as file,
    ):
        try:
            if previous_status:
                mode = _copy_ownership(previous_status, file.fileno())
                # Without write permission, a retry could not lock the file to remove it.
                os.fchmod(file.fileno(), mode | stat.S_IWUSR)
            yield file
            file.flush()
            os.fsync(file.fileno())
        except BaseException:
            temporary_path.unlink()
            raise
        temporary_path.replace(path)
        if previous_status:
            os.fchmod(file.fileno(), mode)
    _fsync_path(path.parent)


def touch(path: Path) -> None:
    """Creates an empty file at `path`, with its parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    _fsync_path(path.parent)


def delete(path: Path) -> None:
    """Deletes the file or directory tree at `path`, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def lock_directory(directory: Path, wait: bool = False) -> Iterator[None]:
    """Holds `flock` on a file in `directory`. Raises `LockHeldError` unless `wait` is set."""
    try:
        with _open_locked(directory / LOCK_FILE, directory, wait):
            try:
                yield
            finally:
                if not wait:  # otherwise waiting processes may have it open
                    (directory / LOCK_FILE).unlink(missing_ok=True)
    finally:
        with contextlib.suppress(OSError):  # fails unless the lock file was its only entry
            directory.rmdir()


def _copy_ownership(status: os.stat_result, descriptor: int) -> int:
    """Gives `descriptor` the group and owner in `status`, where permitted. Returns its new mode."""
    with contextlib.suppress(OSError):
        os.fchown(descriptor, -1, status.st_gid)
        os.fchown(descriptor, status.st_uid, -1)
    mode = status.st_mode & 0o777
    if os.fstat(descriptor).st_gid != status.st_gid:  # Another group gets no more than all users.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    return mode


@contextlib.contextmanager
def _open_locked(
    path: Path, protected_path: Path, wait: bool = False, creation_mode: int = 0o666
) -> Iterator[BinaryIO]:
    """Opens and locks `path`. NFS supports exclusive locks only on files open for writing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", opener=functools.partial(os.open, mode=creation_mode)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            # The previous holder may have unlinked or renamed the file since it was opened.
            is_acquired = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_acquired = False
        if not is_acquired:
            raise LockHeldError(protected_path)
        yield file


def _fsync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
