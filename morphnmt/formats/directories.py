"""Creates and removes stored directories, so that each is either complete or absent."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec

from morphnmt import storage
from morphnmt.errors import LockHeldError, UserError, annotate_disk_full_errors
from morphnmt.formats.layout import DROPPED_PAIRS_FILE, MANIFEST_FILE, PIPELINE_FILE
from morphnmt.formats.manifests import DataManifest, Manifest, read_versioned_manifest
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.formats.pipeline import read_pipeline_record
from morphnmt.storage.files import compute_checksum, read_json, write_json

_log = logging.getLogger(__name__)

STAGING_NAME = ".partial"
# Lists the entries being added or removed, on file systems that cannot do that atomically.
_JOURNAL_FILE = ".unfinished"
# Earlier releases used this name too, so a retry deletes what their killed processes left.
_SCRATCH_NAME = "draft"
_EXISTS_HINT = "choose another directory or remove it"


def is_complete(directory: Path) -> bool:
    """Returns whether `directory` has content, and no interrupted creation or removal."""
    names = storage.get_file_system(directory).list_names(directory)
    return _JOURNAL_FILE not in names and not all(x.endswith(STAGING_NAME) for x in names)


def has_manifest(directory: Path) -> bool:
    """Returns whether `directory` is complete and has a manifest."""
    return is_complete(directory) and (directory / MANIFEST_FILE).is_file()


def lock_directory(directory: Path, wait: bool = False) -> contextlib.AbstractContextManager[None]:
    """Excludes other writers from `directory`. Raises `LockHeldError` unless `wait` is set."""
    return storage.get_file_system(directory).lock_directory(directory, wait)


@contextlib.contextmanager
def create_directory(directory: Path, idempotent: bool = False) -> Iterator[Path]:
    """Yields an empty local staging directory, which becomes `directory` if the block succeeds.

    If `idempotent`, a data directory may already exist there, provided that the block writes the
    same content. It is then left unchanged.
    """
    file_system = storage.get_file_system(directory)
    if exists := idempotent and has_manifest(directory):
        _log.info("%s already exists; checking that this command writes the same files.", directory)
    else:
        _check_empty(directory)
    staging_parent = _get_staging_parent(directory)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(lock_directory(staging_parent))
        except LockHeldError:
            raise LockHeldError(directory) from None
        if not exists:
            _check_empty(directory)  # the previous holder of the lock may have created it
            _delete_journaled_entries(directory)
        with (
            file_system.open_scratch_directory(staging_parent / _SCRATCH_NAME) as staging_directory,
            annotate_disk_full_errors(staging_directory),
        ):
            yield staging_directory
            if not exists:
                publish_directory(staging_directory, directory)
            elif name := _find_differing_file(staging_directory, directory):
                raise UserError(
                    f"{directory} already exists, with a different {name}; {_EXISTS_HINT}"
                )


def publish_directory(staging_directory: Path, directory: Path) -> None:
    """Moves `staging_directory` into `directory`, which is complete only at the end."""
    file_system = storage.get_file_system(directory)
    if file_system.HAS_ATOMIC_DIRECTORY_RENAME and not directory.exists():
        file_system.put(staging_directory, directory)
        return
    entries = storage.get_file_system(staging_directory).list_names(staging_directory)
    names = sorted(entries, key=lambda name: name == MANIFEST_FILE)
    write_json(staging_directory / _JOURNAL_FILE, names)
    for name in [_JOURNAL_FILE, *names]:
        file_system.put(staging_directory / name, directory / name)
    file_system.delete(directory / _JOURNAL_FILE)


def create_incomplete_directory(directory: Path) -> None:
    """Replaces `directory` with one that stays incomplete until `publish_directory` adds to it."""
    remove_directory(directory)
    write_json(directory / _JOURNAL_FILE, [])


def read_stored_format(directory: Path) -> int:
    """Returns the format of `directory` if it is complete, and otherwise the current format."""
    if not has_manifest(directory):
        return FORMAT_VERSION
    return read_versioned_manifest(directory, Manifest)[1]


def predates_cleaning(stored_format: int) -> bool:
    """Returns whether `stored_format` is from before corpus cleaning."""
    return stored_format < 4


def remove_directory(directory: Path) -> None:
    """Deletes `directory`, after marking it as incomplete."""
    file_system = storage.get_file_system(directory)
    if names := file_system.list_names(directory):
        write_json(directory / _JOURNAL_FILE, sorted(names - {_JOURNAL_FILE}))
        _delete_journaled_entries(directory)
    file_system.delete(directory)


def _get_staging_parent(directory: Path) -> Path:
    """Returns a deterministic path, so that a retry cleans up after a killed process."""
    if storage.get_file_system(directory).HAS_ATOMIC_DIRECTORY_RENAME:
        directory = directory.resolve()
        sibling = directory.parent / f".{directory.name}{STAGING_NAME}"
        # An existing directory may be a mount point or a shell's working directory, which a
        # rename must not replace.
        if sibling.exists() or not directory.exists():
            return sibling
    return directory / STAGING_NAME


def _list_journaled_entries(directory: Path) -> list[str]:
    """Returns the entries that an interrupted process left in `directory`, in deletion order."""
    existing = storage.get_file_system(directory).list_names(directory)
    if _JOURNAL_FILE not in existing:
        return []
    journaled = reversed(read_json(directory / _JOURNAL_FILE))
    return [*(name for name in journaled if name in existing), _JOURNAL_FILE]


def _delete_journaled_entries(directory: Path) -> None:
    for name in _list_journaled_entries(directory):
        storage.get_file_system(directory).delete(directory / name)


def _check_empty(directory: Path) -> None:
    if directory.is_file() or (
        storage.get_file_system(directory).list_names(directory)
        - {STAGING_NAME, *_list_journaled_entries(directory)}
    ):
        raise UserError(f"{directory} already exists; {_EXISTS_HINT}")


def _find_differing_file(staging_directory: Path, directory: Path) -> str | None:
    """Compares versioned files after migration, since an earlier release may have written them."""
    versioned_names = PIPELINE_FILE, MANIFEST_FILE
    for file in filter(Path.is_file, sorted(staging_directory.rglob("*"))):
        name = str(file.relative_to(staging_directory))
        if name == DROPPED_PAIRS_FILE and predates_cleaning(read_stored_format(directory)):
            continue
        if not (directory / name).is_file() or (
            name not in versioned_names
            and compute_checksum(directory / name) != compute_checksum(file)
        ):
            return name
    new_records, old_records = map(_read_comparable_records, (staging_directory, directory))
    records = zip(versioned_names, new_records, old_records, strict=True)
    return next((name for name, new, old in records if new != old), None)


def _read_comparable_records(directory: Path) -> tuple[object, object]:
    """Omits the length histograms, which follow from the shards, and which older formats lack."""
    pipeline, manifest = read_pipeline_record(directory)
    if isinstance(manifest, DataManifest):
        shards = [msgspec.structs.replace(x, length_histogram=[]) for x in manifest.shards]
        manifest = msgspec.structs.replace(manifest, shards=shards)
    return pipeline, manifest
