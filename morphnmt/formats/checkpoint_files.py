"""The files of one checkpoint in a local directory: those of Orbax, and their checksums."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from morphnmt.errors import UserError
from morphnmt.storage.files import compute_checksum, read_json, write_file, write_json

CHECKSUMS_FILE = "checksums.json"
"""Verified before each restore, since Orbax reports corruption with tracebacks from its threads."""
PART_PREFIX = "ocdbt.process_"
"""Orbax merges the subdirectories whose names are this prefix and a process index."""
_COMMIT_FILE = "commit_success.txt"


def create_checkpointer(is_part: bool = False) -> ocp.Checkpointer:
    """Returns a checkpointer that does not communicate with other processes."""
    options = ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()})
    handlers = ocp.type_handlers
    registry = handlers.create_type_handler_registry(
        (int, handlers.ScalarHandler()),
        (float, handlers.ScalarHandler()),
        (np.number, handlers.ScalarHandler()),
        (np.ndarray, handlers.NumpyHandler()),
        # Splitting a replicated shard among its replicas would compute on the devices.
        (
            jax.Array,
            handlers.ArrayHandler(use_replica_parallel=False, enable_write_sharding_file=False),
        ),
    )
    handler = ocp.PyTreeCheckpointHandler(
        use_compression=False,  # it would take most of the time, and save only 8 %
        use_zarr3=is_part,  # under Zarr 2, Orbax rejects a part that lacks an array's metadata
        multiprocessing_options=options,
        type_handler_registry=registry,
    )
    return ocp.Checkpointer(handler, multiprocessing_options=options)


def write_tree(directory: Path, tree: Any, is_part: bool = False) -> None:
    """Writes `tree`. If `is_part`, it may have JAX arrays, whose local shards are written."""
    try:
        with create_checkpointer(is_part) as checkpointer:
            checkpointer.save(directory, tree)
    except ValueError as error:  # TensorStore reports operating system errors as ValueError
        if match := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(match[1]), os.strerror(int(match[1])), str(directory)) from error
        raise
    # Orbax needs this file, but not its content: an absolute path that users should not share.
    (directory / _COMMIT_FILE).write_bytes(b"")


def merge_parts(source: Path, checksums: Mapping[str, str], output_directory: Path) -> None:
    """Writes the files that make one checkpoint of the parts in `source`, which has `checksums`.

    It reads only each part's index, and not the arrays, which are in a subdirectory of the part.
    """
    for name in checksums:
        if name.count(PART_PREFIX) == 1:
            write_file(output_directory / name, (source / name).read_bytes())
    part_directories = list(output_directory.iterdir())
    for name in ("_METADATA", "_CHECKPOINT_METADATA", _COMMIT_FILE):
        shutil.copy(output_directory / f"{PART_PREFIX}0" / name, output_directory)
    with create_checkpointer(is_part=True) as checkpointer:
        checkpointer.handler.finalize(output_directory)
    for directory in part_directories:
        shutil.rmtree(directory)
    write_json(
        output_directory / CHECKSUMS_FILE, {**checksums, **compute_checksums(output_directory)}
    )


def compute_checksums(directory: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file under `directory`, by its relative path."""
    files = (file for file in sorted(directory.rglob("*")) if file.is_file())
    return {str(file.relative_to(directory)): compute_checksum(file) for file in files}


def find_corruption(directory: Path) -> str | None:
    """Returns which file in `directory` is missing or has changed, or None."""
    try:
        for name, checksum in read_json(directory / CHECKSUMS_FILE).items():
            if compute_checksum(directory / name) != checksum:
                return f"{name} has changed"
    except UserError:
        return f"{CHECKSUMS_FILE} is missing or invalid"
    except FileNotFoundError as error:
        return f"{Path(error.filename).relative_to(directory)} is missing"
    return None
