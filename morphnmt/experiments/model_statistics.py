"""Reads the metrics, the size, the training time and the settings of a finished model."""

import contextlib
import json
import math
import struct
from pathlib import Path

import msgspec

from morphnmt.formats.layout import METRICS_FILE
from morphnmt.formats.manifests import DataManifest, ModelManifest, read_manifest
from morphnmt.formats.pipeline import read_pipeline_record
from morphnmt.formats.records import from_record
from morphnmt.formats.tfrecords import iterate_record_offsets
from morphnmt.models.config import from_config_record
from morphnmt.text.lines import read_lines
from morphnmt.training.progress import Progress
from morphnmt.training.recipe import Recipe

DEV_METRICS = ("bleu", "chrf")

_EVENT_FILE_PATTERN = "tensorboard/events.out.tfevents.*"
_WALL_TIME_FIELD = struct.Struct("<xd")  # the first field of an `Event`, after its tag


def read_metrics(model_directory: Path) -> list[dict[str, float]]:
    """Returns the records of `metrics.jsonl`."""
    return list(map(json.loads, read_lines(model_directory / METRICS_FILE)))


def read_dev_scores(model_directory: Path) -> dict[str, float]:
    """Returns each of `DEV_METRICS` for the best checkpoint, on the first dev set."""
    recipe = from_record(read_manifest(model_directory, ModelManifest).recipe, Recipe)
    progress, scores = Progress(), {}
    for record in read_metrics(model_directory):
        perplexity = record.get("dev_perplexity", math.inf)
        if "dev_bleu" in record and progress.update_best_scores(
            record["dev_bleu"], perplexity, recipe
        ):
            scores = {metric: record[f"dev_{metric}"] for metric in DEV_METRICS}
    return scores


def read_training_seconds(model_directory: Path) -> float | None:
    """Returns the wall-clock time of all runs, each of which wrote one TensorBoard event file."""
    durations = []
    for path in model_directory.glob(_EVENT_FILE_PATTERN):
        content = path.read_bytes()
        wall_times: list[float] = []
        with contextlib.suppress(ValueError, struct.error):  # a killed run truncates its file
            for offset in iterate_record_offsets(content):
                wall_times += _WALL_TIME_FIELD.unpack_from(content, offset)
        durations.append(wall_times[-1] - wall_times[0] if wall_times else 0)
    return math.fsum(durations) if durations else None


def count_parameters(model_directory: Path) -> int:
    """Returns the number of weights, without loading them."""
    import jax  # planning must not import JAX

    from morphnmt.models.directory import ModelDirectory

    shapes = ModelDirectory.open(model_directory).get_weight_shapes()
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))


def read_settings(model_directory: Path, data_directory: Path) -> dict[str, str]:
    """Returns the stored settings of a model and its data, by gin name. The seed is omitted."""
    model = read_manifest(model_directory, ModelManifest)
    data = read_manifest(data_directory, DataManifest)
    records = {
        "Text": read_pipeline_record(model_directory)[0].settings,
        "Limits": data.limits,
        "Cleaning": data.cleaning,
        type(from_config_record(model.config)).__name__: model.config,
        "Recipe": model.recipe,
        "Batching": model.batching,
    }
    return {
        f"{class_name}.{field}": repr(value)
        for class_name, record in records.items()
        for field, value in msgspec.structs.asdict(record).items()
        if field != "seed"
    }
