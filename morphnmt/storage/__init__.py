"""Local and Google Cloud Storage file systems.

Paths of both kinds are read through the pathlib interface, and written through `FileSystem`.
"""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol, cast

from morphnmt.errors import UserError
from morphnmt.storage import local


class FileSystem(Protocol):
    """The operations that differ between file systems. `local` and `gcs` implement it."""

    HAS_ATOMIC_DIRECTORY_RENAME: bool
    """Whether `put` publishes a directory atomically, as it does a file."""

    def list_names(self, directory: Path) -> set[str]:
        """Returns the names of the entries in `directory`, or an empty set if it is missing."""

    def open_local_copy(self, path: Path) -> AbstractContextManager[Path]:
        """Yields a local path with the content of `path`, which exists only if `path` does."""

    def open_scratch_directory(self, path: Path) -> AbstractContextManager[Path]:
        """Yields an empty local temporary directory, which is `path` itself if that is local."""

    def put(self, local_path: Path, path: Path) -> None:
        """Stores the scratch file or directory `local_path` durably at `path`."""

    def write_atomically(self, path: Path) -> AbstractContextManager[BinaryIO]:
        """Yields a file that replaces `path` only if the block succeeds."""

    def touch(self, path: Path) -> None:
        """Creates an empty file at `path`. Concurrent calls are safe."""

    def delete(self, path: Path) -> None:
        """Deletes the file or directory at `path`, if it exists."""

    def lock_directory(self, directory: Path, wait: bool = False) -> AbstractContextManager[None]:
        """Excludes writers on all hosts from `directory`, until the block or the process ends."""


def expand_home(name: str | os.PathLike[str]) -> Path:
    """Returns `name` with a leading `~` or `~USER` expanded, or unchanged if USER is unknown."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises RuntimeError)


def parse_path(name: str | os.PathLike[str]) -> Path:
    """Returns `name` as a local path with `~` expanded, or as a gs:// path."""
    text = os.fspath(name)
    scheme, separator, rest = text.partition("://")
    if not (separator and scheme.isalnum()):
        return expand_home(text)  # shells do not expand the tilde in --flag=~/file
    if scheme != "gs" or not rest.partition("/")[0]:
        raise UserError(f"{text} is neither a local path nor gs://BUCKET/PATH")
    from morphnmt.storage.gcs_client import GcsPath  # slow to import

    return cast(Path, GcsPath(text))


def get_file_system(path: Path) -> FileSystem:
    """Returns the file system of `path`."""
    if isinstance(path, Path):
        return local
    from morphnmt.storage import gcs

    return gcs
