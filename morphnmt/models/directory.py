"""A model directory: its manifest, text pipeline and checkpoints."""

import logging
from dataclasses import dataclass
from pathlib import Path

from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.formats import layout
from morphnmt.formats.checkpoints import CheckpointStore, CorruptCheckpointError
from morphnmt.formats.manifests import (
    CorpusStatistics,
    ModelManifest,
    read_manifest,
    write_manifest,
)
from morphnmt.formats.training_state import WEIGHTS_PATH
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import ModelConfig, VocabularyShape, from_config_record
from morphnmt.models.interface import Weights
from morphnmt.ops.platform import ComputeConfig
from morphnmt.pipeline.fitted import Pipeline

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelDirectory:
    """The metadata of the model at `path`, and access to its checkpoints."""

    path: Path
    pipeline: Pipeline
    manifest: ModelManifest

    @classmethod
    def open(cls, path: Path) -> "ModelDirectory":
        """Reads the manifest and the pipeline at `path`. Weights are loaded on request."""
        manifest = read_manifest(path, ModelManifest)
        return cls(path, Pipeline.load(path), manifest)

    @property
    def config(self) -> ModelConfig:
        """The validated hyperparameters of the manifest."""
        with prefix_user_errors(self.path / layout.MANIFEST_FILE):
            return from_config_record(self.manifest.config)

    @property
    def statistics(self) -> CorpusStatistics:
        """The statistics of the training data."""
        return self.manifest.statistics

    @property
    def right_to_left(self) -> bool:
        """Whether the model generates target tokens in reverse order."""
        return self.manifest.recipe.right_to_left

    @property
    def latest_checkpoints(self) -> CheckpointStore:
        """The most recent training states."""
        directory = self.path / layout.LATEST_CHECKPOINTS_DIRECTORY
        return CheckpointStore(directory, WEIGHTS_PATH, dependent=self.best_checkpoints)

    @property
    def best_checkpoints(self) -> CheckpointStore:
        """The weights with the best dev score."""
        return CheckpointStore(self.path / layout.BEST_CHECKPOINTS_DIRECTORY)

    def get_weights_fingerprint(self) -> str | None:
        """Returns a hash of the best checkpoint, or else of the latest, or else None."""
        return self.best_checkpoints.get_fingerprint() or self.latest_checkpoints.get_fingerprint()

    def get_architecture(self, compute: ComputeConfig) -> Architecture:
        """Returns the model without weights, set up for `compute`."""
        subwords, tagger = self.pipeline.subwords, self.pipeline.target.tagger
        vocabulary = VocabularyShape(len(subwords), len(subwords.tags), tagger is not None)
        return Architecture(self.config, vocabulary, compute)

    def get_weight_shapes(self) -> Weights:
        """Returns the shapes of the weights that the manifest describes."""
        return self.get_architecture(ComputeConfig()).get_weight_shapes()

    def load_best_weights(self) -> Weights:
        """Returns the weights with the best dev score or, if they are unavailable, the latest."""
        shapes = self.get_weight_shapes()
        try:
            if weights := self.best_checkpoints.restore_weights(shapes):
                return weights
        except CorruptCheckpointError as error:
            if not self.latest_checkpoints.list_steps():
                raise
            _log.warning("%s; restoring the latest weights instead.", error)
        if weights := self.latest_checkpoints.restore_weights(shapes):
            return weights
        raise UserError(f"{self.path} has no checkpoint yet")

    def write_metadata(self, directory: Path) -> None:
        """Writes the pipeline and then the manifest into `directory`."""
        self.pipeline.save(directory)
        write_manifest(directory, self.manifest)
