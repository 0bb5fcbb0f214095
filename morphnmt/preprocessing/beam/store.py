"""The temporary directory through which the launcher and Beam's workers exchange objects."""

import contextlib
import pickle
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apache_beam.io.filesystems import FileSystems

from morphnmt.errors import UserError

_USER_ERROR_KEY = "user_error"


@dataclass(frozen=True)
class ObjectStore:
    """Pickles and files by key, in the directory `root` on any of Beam's file systems.

    Each attempt at a step writes under a new key, and the runner passes on only one of them. A
    step can therefore be retried, even while an earlier attempt is still writing.
    """

    root: str

    def get_path(self, key: str) -> str:
        """Returns the path of the object `key`."""
        return FileSystems.join(self.root, key)

    def save(self, value: object, key: str | None = None) -> str:
        """Pickles `value` under `key`, by default a new one, and returns the key."""
        key = key or uuid.uuid4().hex
        with FileSystems.create(self.get_path(key)) as file:
            file.write(pickle.dumps(value))
        return key

    def save_atomically(self, value: object, key: str) -> None:
        """Pickles `value` under a fixed `key`, which concurrent attempts may also write."""
        FileSystems.rename([self.get_path(self.save(value))], [self.get_path(key)])

    def load(self, key: str) -> Any:
        """Returns the value pickled under `key`."""
        with FileSystems.open(self.get_path(key)) as file:
            return pickle.loads(file.read())

    def upload_file(self, path: Path) -> str:
        """Copies the local file `path` to a new key, and returns the key."""
        key = uuid.uuid4().hex
        with path.open("rb") as source, FileSystems.create(self.get_path(key)) as destination:
            shutil.copyfileobj(source, destination)
        return key

    def stage_file(self, key: str, path: Path, output_directory: str) -> None:
        """Copies the file `key` to `path`, in the staging directory of `output_directory`.

        If the store and `output_directory` are on the same storage service, `path` is only a
        symbolic link, which publishing turns into a server-side copy.
        """
        scheme = FileSystems.get_scheme(self.root)
        if scheme and scheme == FileSystems.get_scheme(output_directory):
            path.symlink_to(self.get_path(key))
        else:
            with FileSystems.open(self.get_path(key)) as source, path.open("wb") as destination:
                shutil.copyfileobj(source, destination)

    @contextlib.contextmanager
    def record_user_error(self) -> Iterator[None]:
        """On a worker, saves a `UserError`, since each runner wraps exceptions differently."""
        try:
            yield
        except UserError as error:
            self.save_atomically(error, _USER_ERROR_KEY)
            raise

    @contextlib.contextmanager
    def reraise_user_error(self) -> Iterator[None]:
        """On the launcher, replaces a job's exception with the recorded `UserError`, if any."""
        try:
            yield
        except Exception as error:
            if FileSystems.exists(self.get_path(_USER_ERROR_KEY)):
                raise self.load(_USER_ERROR_KEY) from error
            raise


@contextlib.contextmanager
def open_temporary_store(location: str) -> Iterator[ObjectStore]:
    """Yields a store in a new subdirectory of `location`, and deletes it on exit."""
    # A unique name isolates this job from that of a killed launcher, which may still be running.
    store = ObjectStore(FileSystems.join(location, f"morphnmt-{uuid.uuid4().hex}", ""))
    if not FileSystems.get_scheme(location):  # other users must not read the corpus in /tmp
        Path(store.root).mkdir(0o700, parents=True)
    store.save(None, "started")  # creates the directory, so that deleting it cannot fail
    try:
        yield store
    finally:
        if FileSystems.get_scheme(location):
            FileSystems.delete([store.root])
        else:  # Beam would interpret brackets in the path as a glob pattern
            shutil.rmtree(store.root)
