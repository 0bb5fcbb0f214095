"""Resolves the settings of `train` from gin, a model directory or the default recipe."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphnmt.cli import gin_config
from morphnmt.cli.default_recipe import choose_recipe
from morphnmt.formats.layout import LATEST_CHECKPOINTS_DIRECTORY
from morphnmt.formats.manifests import DataManifest, read_manifest
from morphnmt.models.config import GruConfig
from morphnmt.training.job import TrainingJob, TrainingSettings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingConfig:
    """The user's gin files, bindings and overriding flags."""

    files: Sequence[str]
    bindings: Sequence[str]
    overrides: Mapping[str, Any]

    def allows_default_model(self) -> bool:
        """Returns whether the configuration neither selects a model nor sets a GRU's settings."""
        with self._parse_config():
            return not (gin_config.is_bound("Model.config") or gin_config.get_bindings(GruConfig))

    def build_settings(self, model_directory: Path | None = None) -> TrainingSettings:
        """Returns the settings. Without a selected model, `model_directory` has the defaults."""
        with self._parse_config():
            if model_directory and not gin_config.is_bound("Model.config"):
                gin_config.inherit_settings(model_directory)
            return gin_config.build_training_settings()

    def add_defaults(self, model_file: str, settings: Mapping[str, Any]) -> "TrainingConfig":
        """Returns this configuration, preceded by `model_file` and then `settings`."""
        with self._parse_config():
            unset = {name: x for name, x in settings.items() if not gin_config.is_bound(name)}
        path = str(gin_config.list_shipped_files("models")[model_file])
        return TrainingConfig([path, *self.files], self.bindings, {**unset, **self.overrides})

    @contextlib.contextmanager
    def _parse_config(self) -> Iterator[None]:
        """Makes this configuration gin's global one, and holds its lock."""
        with gin_config.CONFIG_LOCK:
            gin_config.parse_config(self.files, self.bindings, self.overrides)
            yield


def choose_settings(config: TrainingConfig, job: TrainingJob, model_dir: Path) -> TrainingSettings:
    """Completes `config` from the run in `model_dir`, or else for the data of `job`."""
    from morphnmt.formats.checkpoints import CheckpointStore
    from morphnmt.ops.platform import ComputeConfig

    if CheckpointStore(model_dir / LATEST_CHECKPOINTS_DIRECTORY).list_steps():
        return config.build_settings(model_dir)
    token_count = sum(
        weight * shard.target_token_count
        for path, weight in zip(job.data_dirs, job.weights, strict=True)
        for shard in read_manifest(path, DataManifest).shards
    )
    recipe = choose_recipe(token_count, ComputeConfig().is_cpu)
    config = config.add_defaults(*recipe)
    settings = config.build_settings()
    _log.info(
        "Chose %s for %s target tokens per epoch, with %s.",
        recipe.model_file,
        f"{token_count:,.0f}",
        ", ".join(f"{name}={value}" for name, value in config.overrides.items()),
    )
    return settings
