"""Token embeddings and the output layer, with optional weight tying and tag factors."""

from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx

from morphnmt.formats.tokens import EOS_ID, split_factors
from morphnmt.input_pipeline.packing import PackedSequences
from morphnmt.models.config import TABLE_NAMES_BY_TYING, Tying, VocabularyShape
from morphnmt.models.layers import Dense
from morphnmt.ops import cross_entropy
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.platform import ComputeConfig

TableRole = Literal["source", "target", "output"]


class Embedding(nnx.Module):
    """The source, target and output tables [V, D]. `tying` selects which are the same array."""

    def __init__(
        self, vocab_size: int, width: int, tying: Tying, compute: ComputeConfig, rngs: nnx.Rngs
    ) -> None:
        self.tables = nnx.Dict(
            (name, nnx.Param(jax.random.normal(rngs(), (vocab_size, width)) * width**-0.5))
            for name in dict.fromkeys(TABLE_NAMES_BY_TYING[tying].values())
        )
        self.vocab_size = vocab_size
        self.tying = tying
        self.compute = compute

    def __call__(self, ids: jax.Array, role: TableRole) -> jax.Array:
        """Returns the embeddings [..., D] of `ids` in the table of `role`, scaled by sqrt(D)."""
        table_VD = self._get_table(role)
        return table_VD[ids] * table_VD.shape[1] ** 0.5

    def compute_logits(self, states: jax.Array) -> jax.Array:
        """Returns the logits [..., V] of the decoder outputs `states` [..., D]."""
        return cross_entropy.compute_logits(states, self._get_table("output"), self.compute)

    def compute_log_probabilities(
        self, states_BTD: jax.Array, target: PackedSequences
    ) -> jax.Array:
        """Returns the log-probability [B, T] of each token of `target`, and 0 at padding."""
        log_probabilities_BT = cross_entropy.compute_label_log_probabilities(
            states_BTD, self._get_table("output"), target.ids, self.compute
        )
        return jnp.where(target.segment_ids > 0, log_probabilities_BT, 0)

    def compute_loss(
        self, states_BTD: jax.Array, target: PackedSequences, loss_config: LossConfig
    ) -> jax.Array:
        """Returns the cross-entropy summed over the non-padding tokens of `target`."""
        weights_BT = (target.segment_ids > 0).astype(jnp.float32)
        return cross_entropy.compute_cross_entropy(
            states_BTD, self._get_table("output"), target.ids, weights_BT, loss_config, self.compute
        )

    def _get_table(self, role: TableRole) -> jax.Array:
        return self.tables[TABLE_NAMES_BY_TYING[self.tying][role]][...]


class FactoredEmbedding(Embedding):
    """Embeds a token as the sum of its subword's and its tag's embeddings. Predicts no tags."""

    def __init__(
        self,
        vocabulary: VocabularyShape,
        width: int,
        tying: Tying,
        compute: ComputeConfig,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(vocabulary.size, width, tying, compute, rngs)
        self.tags = Embedding(1 + vocabulary.tag_count, width, "all", compute, rngs)

    def __call__(self, ids: jax.Array, role: TableRole) -> jax.Array:
        """Returns the embeddings [..., D] of the factored `ids`. Tag 0 adds nothing."""
        subword_ids, tag_ids = split_factors(ids, self.vocab_size)
        tag_embeddings = jnp.where(tag_ids[..., None] > 0, self.tags(tag_ids, role), 0)
        return super().__call__(subword_ids, role) + tag_embeddings


class TaggingEmbedding(FactoredEmbedding):
    """Also predicts tags: p(token) = p(subword | state) * p(tag | state, subword)."""

    def __init__(
        self,
        vocabulary: VocabularyShape,
        width: int,
        tying: Tying,
        compute: ComputeConfig,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(vocabulary, width, tying, compute, rngs)
        self.hidden = Dense(2 * width, 2 * width, compute, rngs)
        self.output = Dense(2 * width, width, compute, rngs)
        self.norm = nnx.RMSNorm(width, rngs=rngs)

    def compute_tag_logits(self, states_BKD: jax.Array, subword_ids_BK: jax.Array) -> jax.Array:
        """Returns the logits [B, K, G] of the tag of each of `subword_ids_BK`."""
        return self.tags.compute_logits(self._compute_tag_states(states_BKD, subword_ids_BK))

    def compute_log_probabilities(
        self, states_BTD: jax.Array, target: PackedSequences
    ) -> jax.Array:
        """Returns the joint log-probability [B, T] of each subword and tag, and 0 at padding."""
        subwords, tags = self._split_target(target)
        tag_states_BTD = self._compute_tag_states(states_BTD, subwords.ids)
        tag_log_probabilities_BT = self.tags.compute_log_probabilities(tag_states_BTD, tags)
        return super().compute_log_probabilities(states_BTD, subwords) + tag_log_probabilities_BT

    def compute_loss(
        self, states_BTD: jax.Array, target: PackedSequences, loss_config: LossConfig
    ) -> jax.Array:
        """Returns the sum of the subword and the tag cross-entropies of `target`."""
        subwords, tags = self._split_target(target)
        tag_states_BTD = self._compute_tag_states(states_BTD, subwords.ids)
        tag_loss = self.tags.compute_loss(tag_states_BTD, tags, loss_config._replace(sample=None))
        return super().compute_loss(states_BTD, subwords, loss_config) + tag_loss

    def _split_target(self, target: PackedSequences) -> tuple[PackedSequences, PackedSequences]:
        """Returns the subword and the tag sequences. EOS has no tag, so its tag is padding."""
        subword_ids, tag_ids = split_factors(target.ids, self.vocab_size)
        tag_segment_ids = jnp.where(subword_ids == EOS_ID, 0, target.segment_ids)
        tags = target._replace(ids=tag_ids, segment_ids=tag_segment_ids)
        return target._replace(ids=subword_ids), tags

    def _compute_tag_states(self, states: jax.Array, subword_ids: jax.Array) -> jax.Array:
        subword_embeddings = Embedding.__call__(self, subword_ids, "target")
        hidden = jax.nn.relu(self.hidden(jnp.concatenate([states, subword_embeddings], axis=-1)))
        return self.norm(self.output(hidden))


def build_embedding(
    vocabulary: VocabularyShape, width: int, tying: Tying, compute: ComputeConfig, rngs: nnx.Rngs
) -> Embedding:
    """Returns the embedding that supports the tag factors of `vocabulary`, if it has any."""
    if not vocabulary.tag_count:
        return Embedding(vocabulary.size, width, tying, compute, rngs)
    embedding_class = TaggingEmbedding if vocabulary.target_is_tagged else FactoredEmbedding
    return embedding_class(vocabulary, width, tying, compute, rngs)
