"""The interface through which training and inference use a model.

Array names end in their axes: B rows or sentences, K beams, S source and T target positions,
P cache slots, N flattened positions, D model width, F feed-forward width, H heads, E head width,
V vocabulary, G tags.

The attribute names that lead to a model's parameters are the keys of its checkpoints, so they
must not change. The order in which a model calls `rngs()` determines its initial weights.
"""

from typing import Any, NamedTuple, Protocol

import jax

from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.embedding import Embedding
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.dropout import Dropout

Weights = dict[str, Any]
"""Nested dictionaries of float32 arrays."""
Cache = Any
"""A model-specific pytree of decoder state. Its arrays have B first, and keep their shapes."""


class CacheIndices(NamedTuple):
    """The position, parent and cache slots of each beam in one decoding step."""

    positions_B: jax.Array
    """The target position that this step predicts."""
    parents_BK: jax.Array
    """The index of the beam of the previous step that each beam extends."""
    slots_BK: jax.Array
    """The slot of its sentence's cache that each beam writes in this step."""
    attention_mask_BKP: jax.Array
    """True at that slot, and at the slots of the beam's ancestors."""
    is_live_BK: jax.Array | None = None
    """If set, the model may skip the other beams, whose outputs must only be finite."""


class Model(Protocol):
    """An encoder-decoder model with its weights."""

    embedding: Embedding

    def encode(self, source_BS: jax.Array, beam_size: int, slot_count: int) -> Cache:
        """Encodes padded source ids. Returns a cache with `slot_count` slots per sentence."""

    def decode_step(
        self, cache: Cache, previous_ids_BK: jax.Array, indices: CacheIndices
    ) -> tuple[jax.Array, Cache]:
        """Returns the input [B, K, D] of the output projection, and the updated cache.

        Each beam extends its parent with its token in `previous_ids_BK`, which is PAD_ID at
        position 0.
        """

    def compute_loss(self, batch: Batch, loss_config: LossConfig, dropout: Dropout) -> jax.Array:
        """Returns the cross-entropy summed over the non-padding target tokens of `batch`."""

    def compute_log_probabilities(self, batch: Batch) -> jax.Array:
        """Returns the log-probability [B, T] of each target token of `batch`, and 0 at padding."""
