"""The schema of the tree in a training checkpoint.

The keys below `weights` are the attribute paths of the NNX modules, and those below `optimizer`
are the field names of the Optax states. Both are therefore part of the format.
"""

from typing import Any, NamedTuple

import msgspec
from msgspec import field

from morphnmt.formats.records import Record, serialize_record

WEIGHTS_PATH = ("state", "weights")


class LoaderPositionRecord(Record, frozen=True):
    window_index: int = field(name="window")
    batch_index: int = field(name="batch")
    pair_count: int = field(name="pairs")


class ProgressRecord(Record, frozen=True):
    step: int
    skipped_steps: int
    best_step: int
    best_bleu: float
    best_perplexity: float
    lowest_perplexity: float
    validations_without_improvement: int = field(name="stale_validations")
    plateau_check_step: int = field(name="judged_step")
    decay_count: int = field(name="rate_cuts")


class TrainingCheckpoint(NamedTuple):
    """The full state of a run. Array leaves may be `ShapeDtypeStruct`s, as a restore target."""

    weights: Any
    optimizer_state: Any
    position: LoaderPositionRecord
    progress: ProgressRecord

    def to_tree(self) -> dict[str, Any]:
        """Returns the checkpoint under its stored names."""
        return {
            "state": {"weights": self.weights, "optimizer": self.optimizer_state},
            "position": serialize_record(self.position),
            "progress": serialize_record(self.progress),
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "TrainingCheckpoint":
        """Returns the checkpoint that `to_tree` converted to `tree`."""
        return cls(
            tree["state"]["weights"],
            tree["state"]["optimizer"],
            msgspec.convert(tree["position"], LoaderPositionRecord),
            msgspec.convert(tree["progress"], ProgressRecord),
        )
