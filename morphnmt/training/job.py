"""The inputs of a training run. This module imports no JAX."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec.structs import asdict

from morphnmt.corpora.parallel import ParallelCorpus
from morphnmt.errors import UserError
from morphnmt.formats.manifests import ModelManifest
from morphnmt.input_pipeline.batches import Batching
from morphnmt.models.config import ModelConfig
from morphnmt.settings import ClusterProcessCount, MixtureWeight, NonNegativeInt, check_type
from morphnmt.training.recipe import Parallelism, Recipe

_Settings = TypeVar("_Settings", Recipe, Batching)


class VersionedDefaults(NamedTuple):
    """The defaults that differ between formats. A run or a workdir keeps those of its start."""

    hint_fraction: float
    composed_embeddings: bool
    aligned_embeddings: bool
    sampled_softmax: bool

    @classmethod
    def from_format(cls, version: int) -> "VersionedDefaults":
        """Returns the defaults of the release that wrote format `version`."""
        return cls(
            hint_fraction=0.3 if version >= 6 else 0,
            composed_embeddings=version >= 7,
            aligned_embeddings=version >= 8,
            sampled_softmax=version >= 8,
        )

    @classmethod
    def from_manifest(cls, manifest: ModelManifest) -> "VersionedDefaults":
        """Returns the values with which the model of `manifest` is trained."""
        values = asdict(manifest.batching) | asdict(manifest.recipe)
        return cls(*(values[name] for name in cls._fields))

    def fill_settings(self, settings: _Settings) -> _Settings:
        """Returns `settings` with these defaults in place of None."""
        values = {
            name: x for name, x in self._asdict().items() if getattr(settings, name, x) is None
        }
        return dataclasses.replace(settings, **values)


@dataclass(frozen=True)
class TrainingSettings:
    """All settings that configuration files give to a training run."""

    config: ModelConfig
    recipe: Recipe
    batching: Batching
    parallelism: Parallelism
    config_text: str = ""
    """The same settings as text, which is written to `config.gin` in the model directory."""

    def apply_defaults(self, defaults: VersionedDefaults) -> "TrainingSettings":
        """Returns these settings, with the value in `defaults` for each that is None."""
        recipe, batching = (
            defaults.fill_settings(self.recipe),
            defaults.fill_settings(self.batching),
        )
        return dataclasses.replace(self, recipe=recipe, batching=batching)


@dataclass(frozen=True)
class TrainingJob:
    """The data, settings and initial weights of a training run."""

    data_dirs: Sequence[Path]
    weights: Sequence[float]
    """The number of passes over each data directory per epoch."""
    settings: TrainingSettings
    dev_sets: Sequence[ParallelCorpus] = ()
    """By default, the dev sets of `data_dirs`. The first one selects the best checkpoint."""
    init_from: Path | None = None

    def __post_init__(self) -> None:
        if not self.data_dirs:
            raise UserError("missing --data_dir")
        if len(self.weights) != len(self.data_dirs):
            raise UserError(
                f"expected one --weight per --data_dir: got {len(self.weights)} for "
                f"{len(self.data_dirs)} directories"
            )
        for weight in self.weights:
            check_type("--weight", weight, MixtureWeight)


@dataclass(frozen=True)
class ClusterConfig:
    """The processes of a multi-host run. Without a coordinator, JAX detects the cluster."""

    coordinator: str | None = None
    process_count: int | None = None
    process_index: int | None = None

    def __post_init__(self) -> None:
        if self.coordinator is self.process_count is self.process_index is None:
            return
        if self.coordinator is None or self.process_count is None or self.process_index is None:
            raise UserError(
                "--coordinator, --processes and --process_index must be set together: got "
                f"{self.coordinator!r}, {self.process_count} and {self.process_index}"
            )
        if not re.fullmatch(r".+:\d+", str(self.coordinator)):
            raise UserError(f"--coordinator must be HOST:PORT, not {self.coordinator!r}")
        check_type("--processes", self.process_count, ClusterProcessCount)
        check_type("--process_index", self.process_index, NonNegativeInt)
        if self.process_index >= self.process_count:
            raise UserError(
                f"--process_index={self.process_index} must be less than "
                f"--processes={self.process_count}"
            )
