"""Checkpoint averaging."""

import functools
from pathlib import Path

import msgspec
import optax

from morphnmt.errors import UserError
from morphnmt.formats.directories import create_directory
from morphnmt.formats.manifests import AverageOrigin
from morphnmt.models.directory import ModelDirectory


def average_checkpoints(
    directory: ModelDirectory, checkpoint_count: int | None, output_directory: Path
) -> list[int]:
    """Writes a model with the mean weights of the last checkpoints, and returns their steps."""
    checkpoints = directory.latest_checkpoints
    # Step 0 holds the weights of the parent model.
    steps = [step for step in checkpoints.list_steps() if step][:checkpoint_count]
    if len(steps) < (required_count := checkpoint_count or 2):
        raise UserError(
            f"{directory.path} has {len(steps)} of the {required_count} checkpoints needed; "
            "Recipe.validate_every and Recipe.keep_checkpoints determine how many there are"
        )
    shapes = directory.get_weight_shapes()
    manifest = msgspec.structs.replace(directory.manifest, origin=AverageOrigin(steps))
    with create_directory(output_directory) as staging_directory:
        weights = (checkpoints.restore_weights(shapes, step) for step in steps)
        weight_sum = functools.reduce(optax.tree.add, weights)
        averaged_model = ModelDirectory(staging_directory, directory.pipeline, manifest)
        averaged_model.best_checkpoints.save(steps[0], optax.tree.scale(1 / len(steps), weight_sum))
        averaged_model.write_metadata(staging_directory)
    return steps
