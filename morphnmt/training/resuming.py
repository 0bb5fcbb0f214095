"""Acquires a model directory for training, and checks that a resumed run is the same run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec

from morphnmt.errors import UserError, describe_differences
from morphnmt.formats.directories import create_directory, has_manifest, lock_directory
from morphnmt.formats.manifests import ModelManifest, read_manifest
from morphnmt.models.directory import ModelDirectory

_FIXED_RECIPE_SETTINGS = (
    "seed",
    "optimizer",
    "composed_embeddings",
    "aligned_embeddings",
    "right_to_left",
)


@contextlib.contextmanager
def acquire_directory(directory: ModelDirectory) -> Iterator[None]:
    """Creates `directory` or checks that it holds the same run, and holds its lock."""
    if not has_manifest(directory.path):
        with create_directory(directory.path) as staging_directory:
            directory.write_metadata(staging_directory)
    read_manifest(directory.path, ModelManifest)  # rejects data and export directories
    with lock_directory(directory.path):
        if directory.latest_checkpoints.list_steps() or directory.best_checkpoints.list_steps():
            _prepare_to_resume(ModelDirectory.open(directory.path), directory)
        else:  # No checkpoint exists, so overwrite the manifest with the current config.
            directory.write_metadata(directory.path)
        yield


def _prepare_to_resume(saved: ModelDirectory, requested: ModelDirectory) -> None:
    if differences := describe_differences(
        _get_fixed_settings(saved), _get_fixed_settings(requested)
    ):
        raise UserError(f"cannot resume {saved.path}: {differences}. Choose another --model_dir")
    if latest_steps := saved.latest_checkpoints.list_steps():
        saved.best_checkpoints.roll_back_to(latest_steps[0])
    # An interrupted first save leaves only a best checkpoint, at a step up to `validate_every`.
    elif saved.best_checkpoints.list_steps()[0] > saved.manifest.recipe.validate_every:
        raise UserError(
            f"cannot resume {saved.path}: checkpoints/latest is missing, and restarting would "
            "replace the best weights. Choose another --model_dir"
        )


def _get_fixed_settings(directory: ModelDirectory) -> dict[str, Any]:
    """Returns the settings that must not change when a run resumes."""
    manifest, as_dict = directory.manifest, msgspec.structs.asdict
    return {
        "vocabulary_fingerprint": manifest.vocabulary_fingerprint,
        "model": directory.config.name,
        **as_dict(manifest.config),
        **as_dict(manifest.origin),
        **{f"Recipe.{name}": getattr(manifest.recipe, name) for name in _FIXED_RECIPE_SETTINGS},
        **{f"Batching.{name}": value for name, value in as_dict(manifest.batching).items()},
    }
