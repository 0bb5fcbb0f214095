"""Tag embeddings that share parameters through the tags' features."""

from collections.abc import Sequence

import jax
import numpy as np
from flax import nnx

from morphnmt.formats.analyzer import TagRecord


class TagEmbedding(nnx.Module):
    """A tag's vector is its own, plus those of its part of speech and of each feature value."""

    def __init__(self, tags: Sequence[TagRecord], width: int, rngs: nnx.Rngs) -> None:
        tag_parts = [{tag.pos, *tag.features.split("|")} for tag in tags]
        parts = sorted(set().union(*tag_parts))
        membership = [[part in own_parts for part in parts] for own_parts in tag_parts]
        self.membership = nnx.Variable(np.array(membership, np.float32))
        self.own = nnx.Param(np.zeros((len(tags), width), np.float32))
        self.parts = nnx.Param(0.05 * rngs.params.normal((len(parts), width)))

    def __call__(self) -> jax.Array:
        """Returns the vectors of all tags."""
        return self.own[...] + self.membership[...] @ self.parts[...]
