"""A directory of Orbax checkpoints, with one subdirectory per step.

Trees are restored as NumPy arrays, so a checkpoint does not depend on the device mesh, and one
process can read it without the others. Orbax works on local copies, so that `storage` makes all
requests to a bucket.
"""

import contextlib
import functools
import logging
import operator
from collections import ChainMap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from morphnmt import storage
from morphnmt.errors import UserError, annotate_disk_full_errors
from morphnmt.formats.checkpoint_files import (
    CHECKSUMS_FILE,
    PART_PREFIX,
    compute_checksums,
    create_checkpointer,
    find_corruption,
    merge_parts,
    write_tree,
)
from morphnmt.formats.directories import (
    STAGING_NAME,
    create_incomplete_directory,
    is_complete,
    publish_directory,
    remove_directory,
)
from morphnmt.formats.layout import MANIFEST_FILE
from morphnmt.storage.files import compute_checksum, write_json

_log = logging.getLogger(__name__)


class CorruptCheckpointError(UserError):
    """A file of a checkpoint is missing, or does not match its checksum."""


class CheckpointStore:
    """The checkpoints in `directory`, whose trees hold the model weights at `weights_path`.

    A checkpoint in `dependent` is provisional until this store has saved the same step.
    """

    def __init__(
        self,
        directory: Path,
        weights_path: Sequence[str] = (),
        dependent: "CheckpointStore | None" = None,
    ) -> None:
        self._directory = directory
        self._weights_path = weights_path
        self._dependent = dependent
        self._file_system = storage.get_file_system(directory)

    def list_steps(self) -> list[int]:
        """Returns the steps of the complete checkpoints, newest first."""
        return [step for step in self._list_all_steps() if is_complete(self._get_path(step))]

    def get_fingerprint(self) -> str | None:
        """Returns a hash of the newest checkpoint, or None if there is no checkpoint."""
        steps = self.list_steps()
        return compute_checksum(self._get_path(steps[0]) / CHECKSUMS_FILE)[:16] if steps else None

    def save(self, step: int, tree: Any, max_to_keep: int | None = None) -> None:
        """Saves `tree`, and keeps the newest `max_to_keep` checkpoints up to `step`, or all."""
        path = self._get_path(step)
        with (
            self._file_system.open_scratch_directory(self._directory / STAGING_NAME) as scratch,
            annotate_disk_full_errors(scratch),
        ):
            write_tree(checkpoint := scratch / "checkpoint", jax.device_get(tree))
            write_json(checkpoint / CHECKSUMS_FILE, compute_checksums(checkpoint))
            remove_directory(path)
            publish_directory(checkpoint, path)
        self._delete_superseded(step, max_to_keep)

    def save_sharded(
        self,
        step: int,
        tree: Any,
        max_to_keep: int,
        run_on_all_hosts: Callable[[Callable[[], Any]], list[Any]],
    ) -> None:
        """Like `save`, but every host calls it, and writes its own shards of the JAX arrays.

        Each host's part is a checkpoint of its own. Orbax then merges their indices.
        """
        path, is_primary = self._get_path(step), jax.process_index() == 0
        part_name = f"{PART_PREFIX}{jax.process_index()}"
        staging_path = self._directory / STAGING_NAME / part_name

        def write_part() -> str:
            scratch = stack.enter_context(self._file_system.open_scratch_directory(staging_path))
            with annotate_disk_full_errors(scratch):
                write_tree(scratch / part_name, tree, is_part=True)
            if is_primary:
                create_incomplete_directory(path)
            return str(scratch)

        def publish_part() -> dict[str, str]:
            with stack:
                checksums = compute_checksums(scratch)
                self._file_system.put(scratch / part_name, path / part_name)
            return checksums

        def publish_index() -> None:
            if is_primary:
                with self._file_system.open_scratch_directory(staging_path) as index_directory:
                    merge_parts(path, ChainMap(*part_checksums), index_directory)
                    publish_directory(index_directory, path)
                self._delete_superseded(step, max_to_keep)

        with contextlib.ExitStack() as stack:
            scratch = Path(run_on_all_hosts(write_part)[jax.process_index()])
            part_checksums = run_on_all_hosts(publish_part)
        run_on_all_hosts(publish_index)

    def roll_back_to(self, step: int) -> None:
        """Keeps only the newest checkpoint up to `step` or, if there is none, the oldest one."""
        steps = self.list_steps()
        self._delete_all_except([x for x in steps if x <= step][:1] or steps[-1:])

    def restore(self, shapes: Any) -> Any:
        """Returns the subtrees in `shapes` from the newest intact checkpoint, or None if empty."""
        steps = self.list_steps()
        for step in steps:
            try:
                return self._restore_step(step, shapes)
            except CorruptCheckpointError as error:
                if step == steps[-1]:
                    raise
                _log.warning("%s; restoring the previous checkpoint.", error)
        return None

    def restore_weights(self, weight_shapes: Any, step: int | None = None) -> Any:
        """Returns the weights at `step`, by default from the newest intact checkpoint."""
        shapes = weight_shapes
        for key in reversed(self._weights_path):
            shapes = {key: shapes}
        tree = self.restore(shapes) if step is None else self._restore_step(step, shapes)
        return tree and self._get_weights(tree)

    def _restore_step(self, step: int, shapes: Any) -> Any:
        path = self._get_path(step)
        with (
            self._file_system.open_local_copy(path) as local_path,
            create_checkpointer() as checkpointer,
        ):
            if corruption := find_corruption(local_path):
                raise CorruptCheckpointError(f"{path} is corrupt: {corruption}")
            saved_shapes = checkpointer.metadata(local_path).item_metadata.tree
            _check_shapes(path, self._get_weights(saved_shapes), self._get_weights(shapes))
            restore_args = jax.tree.map(_get_restore_args, shapes)
            return checkpointer.restore(
                local_path, ocp.args.PyTreeRestore(shapes, restore_args, partial_restore=True)
            )

    def _get_weights(self, tree: Any) -> Any:
        return functools.reduce(operator.getitem, self._weights_path, tree)

    def _get_path(self, step: int) -> Path:
        return self._directory / str(step)

    def _list_all_steps(self) -> list[int]:
        names = self._file_system.list_names(self._directory)
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def _delete_superseded(self, step: int, max_to_keep: int | None) -> None:
        # Later steps belong to a run that has since resumed from an earlier checkpoint.
        self._delete_all_except([x for x in self.list_steps() if x <= step][:max_to_keep])
        if self._dependent:
            self._dependent.roll_back_to(step)

    def _delete_all_except(self, steps: list[int]) -> None:
        for step in set(self._list_all_steps()) - set(steps):
            remove_directory(self._get_path(step))
        self._file_system.delete(self._directory / STAGING_NAME)


def _get_restore_args(leaf: object) -> ocp.RestoreArgs:
    return ocp.RestoreArgs(np.ndarray if isinstance(leaf, jax.ShapeDtypeStruct) else type(leaf))


def _check_shapes(path: Path, saved_weights: Any, expected_weights: Any) -> None:
    """Raises `UserError` on a mismatch, since a partial restore silently skips extra weights."""
    saved, expected = map(_flatten_shapes, (saved_weights, expected_weights))
    for name in sorted(saved.keys() | expected.keys()):
        if saved.get(name) != expected.get(name):
            raise UserError(
                f"{path} does not match the model in {MANIFEST_FILE}: the shape of {name} is "
                f"{saved.get(name)} in the checkpoint and {expected.get(name)} in the model"
            )


def _flatten_shapes(weights: Any) -> dict[str, tuple[int, ...]]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): tuple(leaf.shape)
        for path, leaf in jax.tree.leaves_with_path(weights)
    }
