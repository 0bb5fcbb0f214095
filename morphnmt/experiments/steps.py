"""Cached steps, and the workdir in which each step's output is named by its cache key."""

import functools
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from morphnmt import storage
from morphnmt.errors import UserError
from morphnmt.formats.cache_keys import CacheKey, compute_input_digest
from morphnmt.formats.directories import is_complete, lock_directory
from morphnmt.formats.migrations import FORMAT_VERSION

_log = logging.getLogger(__name__)

Action = Callable[[Path], None]
"""Writes a step's output to the given path."""

_MARKER_FILE_BY_FORMAT = {
    3: ".morphnmt-experiment",  # also that of formats 1 and 2
    **{version: f".morphnmt-experiment-{version}" for version in range(4, FORMAT_VERSION + 1)},
}
_MAX_LABEL_LENGTH = 120


@dataclass(frozen=True, eq=False)
class Step:
    """A node of the dependency graph, whose `action` writes the file or directory `path`."""

    digest: str
    path: Path
    dependencies: Sequence["Step"] = ()
    action: Action | None = None
    marker_file: str = ""
    """The file in `path` that marks completion, for outputs that are not written atomically."""

    @classmethod
    def from_input_files(cls, paths: Sequence[Path]) -> "Step":
        """Returns a step without an action, whose digest covers the content of `paths`."""
        return cls(compute_input_digest(paths), paths[0])

    @property
    def is_finished(self) -> bool:
        """Whether the output is complete."""
        if self.marker_file:
            return (self.path / self.marker_file).is_file()
        return self.path.is_file() or is_complete(self.path)

    def build_output(self) -> Path:
        """Runs the dependencies and the action unless the output is complete. Returns `path`.

        Concurrent cells share steps: one process holds the lock while the others wait.
        """
        if self.action and not self.is_finished:
            for dependency in self.dependencies:
                dependency.build_output()
            with lock_directory(self.path.parent / ".locks" / self.digest, wait=True):
                if not self.is_finished:
                    _log.info("\nBuilding %s", self.path)
                    self.action(self.path)
                    if self.marker_file:
                        storage.get_file_system(self.path).touch(self.path / self.marker_file)
        return self.path


@dataclass(frozen=True)
class Workdir:
    """The directory of an experiment's step outputs and results."""

    path: Path

    @functools.cached_property
    def stored_format(self) -> int:
        """The format in which the workdir was or will be created, and whose defaults it keeps."""
        markers = _MARKER_FILE_BY_FORMAT.items()
        return next((x for x, name in markers if (self.path / name).is_file()), FORMAT_VERSION)

    def initialize(self) -> None:
        """Marks `path` as a workdir. Raises `UserError` if it is any other non-empty path."""
        names = storage.get_file_system(self.path).list_names(self.path)
        if names.intersection(_MARKER_FILE_BY_FORMAT.values()):
            return
        if names or self.path.is_file():
            raise UserError(
                f"{self.path} is not empty and not an experiment workdir; choose another --workdir"
            )
        storage.get_file_system(self.path).touch(self.path / _MARKER_FILE_BY_FORMAT[FORMAT_VERSION])

    def create_step(
        self,
        key: CacheKey,
        label: str,
        dependencies: Sequence[Step],
        action: Action,
        marker_file: str = "",
    ) -> Step:
        """Returns a step whose output is named by `label` and the digest of `key`."""
        safe_label = re.sub(r"[^\w.-]+", "_", label).strip("._")[-_MAX_LABEL_LENGTH:]
        path = self.path / key.subdirectory / f"{safe_label}-{key.digest[:10]}"
        return Step(key.digest, path, dependencies, action, marker_file)
