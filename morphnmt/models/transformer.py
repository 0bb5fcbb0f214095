"""The Transformer, with pre-norm RMSNorm and no biases. It trains on packed rows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from morphnmt.formats.tokens import PAD_ID
from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.config import TransformerConfig, VocabularyShape
from morphnmt.models.embedding import build_embedding
from morphnmt.models.interface import CacheIndices
from morphnmt.models.layers import Dense, make_segment_mask, shift_right
from morphnmt.models.positions import apply_rope, get_position_embeddings, get_rope_table
from morphnmt.ops.activations import relu
from morphnmt.ops.attention import apply_attention
from morphnmt.ops.compaction import map_live_rows
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.dropout import NO_DROPOUT, Dropout
from morphnmt.ops.platform import ComputeConfig

# Small initial residual branches let training start at a high learning rate.
_OUTPUT_INIT_SCALE = 0.1


class KeyValueCache(NamedTuple):
    """The projected keys and values of one attention sublayer."""

    keys_BHSE: jax.Array
    values_BHSE: jax.Array

    def write_slots(self, slots_BK: jax.Array, update: "KeyValueCache") -> "KeyValueCache":
        """Returns the cache with the K keys and values of `update` stored at `slots_BK`."""

        def scatter_rows(cached_BHPE: jax.Array, new_BHKE: jax.Array) -> jax.Array:
            scatter = jax.vmap(lambda cached, slots, new: cached.at[:, slots].set(new))
            return scatter(cached_BHPE, slots_BK, new_BHKE.astype(cached_BHPE.dtype))

        return jax.tree.map(scatter_rows, self, update)


class TransformerCache(NamedTuple):
    """The decoder state. The K beams form the query axis, so they share their sentence's keys.

    Cached keys never move: reordering the beams changes only the self-attention mask.
    """

    cross_attention: list[KeyValueCache]
    source_mask_B1S: jax.Array
    self_attention: list[KeyValueCache]


class DecoderContext(NamedTuple):
    """The inputs that all decoder layers share. In cached decoding, T is the beam axis."""

    self_attention_mask: jax.Array
    """[B, T, T], or [B, K, P] with a cache."""
    cross_attention_mask: jax.Array
    """[B, T, S], or [B, 1, S] with a cache."""
    rope: jax.Array
    """[T, E], or [B, 1, E] with a cache."""
    slots_BK: jax.Array | None = None
    """The cache slots to write."""
    is_live_BK: jax.Array | None = None


class Attention(nnx.Module):
    """A multi-head attention sublayer, with its normalization and residual connection."""

    def __init__(self, config: TransformerConfig, compute: ComputeConfig, rngs: nnx.Rngs) -> None:
        width = config.width
        self.norm = nnx.RMSNorm(width, rngs=rngs)
        self.query = Dense(width, width, compute, rngs)
        self.key = Dense(width, width, compute, rngs)
        self.value = Dense(width, width, compute, rngs)
        self.output = Dense(width, width, compute, rngs, _OUTPUT_INIT_SCALE)
        self.config = config
        self.compute = compute

    def project_keys_values(
        self, x_BSD: jax.Array, rope_SE: jax.Array | None = None
    ) -> KeyValueCache:
        """Returns the keys and values of the normalized `x_BSD`."""
        keys_BHSE = self._split_heads(self.key(x_BSD), rope_SE)
        return KeyValueCache(keys_BHSE, self._split_heads(self.value(x_BSD), None))

    def apply_self_attention(
        self,
        x_BTD: jax.Array,
        mask: jax.Array,
        rope_TE: jax.Array,
        dropout: Dropout,
        cache: KeyValueCache | None = None,
        slots_BK: jax.Array | None = None,
    ) -> tuple[jax.Array, KeyValueCache | None]:
        """Returns the sublayer's output and the updated `cache`.

        With a `cache`, it writes the new keys and values to `slots_BK`, and attends over all slots.
        """
        normalized_BTD = self.norm(x_BTD)
        keys_values = self.project_keys_values(normalized_BTD, rope_TE)
        if cache is not None and slots_BK is not None:
            keys_values = cache = cache.write_slots(slots_BK, keys_values)
        branch_BTD = self._compute_residual_branch(
            normalized_BTD, keys_values, mask, rope_TE, dropout
        )
        return x_BTD + branch_BTD, cache

    def apply_cross_attention(
        self, x_BTD: jax.Array, source: jax.Array | KeyValueCache, mask: jax.Array, dropout: Dropout
    ) -> jax.Array:
        """Returns the sublayer's output. `source` is the encoder output or its projection."""
        if not isinstance(source, KeyValueCache):
            source = self.project_keys_values(source)
        return x_BTD + self._compute_residual_branch(self.norm(x_BTD), source, mask, None, dropout)

    def _compute_residual_branch(
        self,
        normalized_BTD: jax.Array,
        keys_values: KeyValueCache,
        mask_BTS: jax.Array,
        rope_TE: jax.Array | None,
        dropout: Dropout,
    ) -> jax.Array:
        queries_BHTE = self._split_heads(self.query(normalized_BTD), rope_TE)
        rate = self.config.attention_dropout
        y_BTHE = apply_attention(queries_BHTE, *keys_values, mask_BTS, self.compute, dropout, rate)
        return dropout(self.output(y_BTHE.reshape(normalized_BTD.shape)), self.config.dropout)

    def _split_heads(self, x_BTD: jax.Array, rope_TE: jax.Array | None) -> jax.Array:
        x_BTHE = x_BTD.reshape(*x_BTD.shape[:2], self.config.heads, -1)
        if self.config.rotary and rope_TE is not None:
            x_BTHE = apply_rope(x_BTHE, rope_TE)
        return x_BTHE.swapaxes(1, 2)


class FeedForward(nnx.Module):
    """A ReLU feed-forward sublayer, with its normalization and residual connection."""

    def __init__(self, config: TransformerConfig, compute: ComputeConfig, rngs: nnx.Rngs) -> None:
        self.norm = nnx.RMSNorm(config.width, rngs=rngs)
        self.hidden = Dense(config.width, config.feed_forward, compute, rngs)
        self.output = Dense(config.feed_forward, config.width, compute, rngs, _OUTPUT_INIT_SCALE)
        self.config = config

    def __call__(self, x: jax.Array, dropout: Dropout) -> jax.Array:
        """Returns the sublayer's output, with the shape of `x`."""
        hidden_NF = relu(self.hidden(self.norm(x).reshape(-1, x.shape[-1])))
        branch_ND = self.output(dropout(hidden_NF, self.config.activation_dropout))
        return x + dropout(branch_ND.reshape(x.shape), self.config.dropout)


class EncoderLayer(nnx.Module):
    """Self-attention, then feed-forward."""

    def __init__(self, config: TransformerConfig, compute: ComputeConfig, rngs: nnx.Rngs) -> None:
        self.attention = Attention(config, compute, rngs)
        self.feed_forward = FeedForward(config, compute, rngs)

    def __call__(
        self, x_BSD: jax.Array, mask_BSS: jax.Array, rope_SE: jax.Array, dropout: Dropout
    ) -> jax.Array:
        """Returns the layer's output [B, S, D]."""
        x_BSD, _ = self.attention.apply_self_attention(x_BSD, mask_BSS, rope_SE, dropout)
        return self.feed_forward(x_BSD, dropout)


class DecoderLayer(nnx.Module):
    """Self-attention, cross-attention, then feed-forward; for training and for cached decoding."""

    def __init__(self, config: TransformerConfig, compute: ComputeConfig, rngs: nnx.Rngs) -> None:
        self.attention = Attention(config, compute, rngs)
        self.source_attention = Attention(config, compute, rngs)
        self.feed_forward = FeedForward(config, compute, rngs)

    def __call__(
        self,
        x_BTD: jax.Array,
        source: jax.Array | KeyValueCache,
        context: DecoderContext,
        cache: KeyValueCache | None,
        dropout: Dropout,
    ) -> tuple[jax.Array, KeyValueCache | None]:
        """Returns the layer's output [B, T, D] and the updated self-attention `cache`."""
        x_BTD, cache = self.attention.apply_self_attention(
            x_BTD, context.self_attention_mask, context.rope, dropout, cache, context.slots_BK
        )
        x_BTD = self.source_attention.apply_cross_attention(
            x_BTD, source, context.cross_attention_mask, dropout
        )
        feed_forward = functools.partial(self.feed_forward, dropout=dropout)
        return map_live_rows(feed_forward, x_BTD, context.is_live_BK, self.attention.compute), cache


class Transformer(nnx.Module):
    """The encoder-decoder Transformer. It implements `interface.Model`."""

    def __init__(
        self,
        config: TransformerConfig,
        vocabulary: VocabularyShape,
        compute: ComputeConfig,
        rngs: nnx.Rngs,
    ) -> None:
        self.config = config
        self.compute = compute
        self.embedding = build_embedding(vocabulary, config.width, config.tying, compute, rngs)
        self.encoder = nnx.List(
            EncoderLayer(config, compute, rngs) for _ in range(config.encoder_layers)
        )
        self.decoder = nnx.List(
            DecoderLayer(config, compute, rngs) for _ in range(config.decoder_layers)
        )
        self.encoder_norm = nnx.RMSNorm(config.width, rngs=rngs)
        self.decoder_norm = nnx.RMSNorm(config.width, rngs=rngs)

    def compute_loss(self, batch: Batch, loss_config: LossConfig, dropout: Dropout) -> jax.Array:
        """Returns the cross-entropy summed over the non-padding target tokens of `batch`."""
        states_BTD = self._compute_decoder_outputs(batch, dropout)
        return self.embedding.compute_loss(states_BTD, batch.target, loss_config)

    def compute_log_probabilities(self, batch: Batch) -> jax.Array:
        """Returns the log-probability [B, T] of each target token of `batch`, and 0 at padding."""
        states_BTD = self._compute_decoder_outputs(batch, NO_DROPOUT)
        return self.embedding.compute_log_probabilities(states_BTD, batch.target)

    def encode(self, source_BS: jax.Array, beam_size: int, slot_count: int) -> TransformerCache:
        """Returns each decoder layer's source keys and values, and empty self-attention caches."""
        config, (sentence_count, length) = self.config, source_BS.shape
        mask_B1S = (source_BS != PAD_ID)[:, None]
        x_BSD = self.embedding(source_BS, "source") + get_position_embeddings(config, length)
        encoded_BSD = self._run_encoder(x_BSD, mask_B1S, NO_DROPOUT)
        shape = sentence_count, config.heads, slot_count, config.head_width
        zeros_BHPE = jnp.zeros(shape, self.compute.cache_dtype)
        sources = [
            layer.source_attention.project_keys_values(encoded_BSD) for layer in self.decoder
        ]
        return TransformerCache(
            cross_attention=jax.tree.map(lambda x: x.astype(zeros_BHPE.dtype), sources),
            source_mask_B1S=mask_B1S,
            self_attention=[KeyValueCache(zeros_BHPE, zeros_BHPE) for _ in self.decoder],
        )

    def decode_step(
        self, cache: TransformerCache, previous_ids_BK: jax.Array, indices: CacheIndices
    ) -> tuple[jax.Array, TransformerCache]:
        """Returns the decoder output [B, K, D] after `previous_ids_BK`, and the updated cache."""
        x_BKD = self.embedding(previous_ids_BK, "target")
        # Each position of a hypothesis occupies a slot, so the slot count bounds the positions.
        slot_count = indices.attention_mask_BKP.shape[-1]
        positions_B1 = indices.positions_B[:, None]
        x_BKD += get_position_embeddings(self.config, slot_count)[positions_B1]
        context = DecoderContext(
            self_attention_mask=indices.attention_mask_BKP,
            cross_attention_mask=cache.source_mask_B1S,
            rope=get_rope_table(self.config, slot_count)[positions_B1],
            slots_BK=indices.slots_BK,
            is_live_BK=indices.is_live_BK,
        )
        updated_caches: list[Any] = []
        for layer, source, layer_cache in zip(
            self.decoder, cache.cross_attention, cache.self_attention, strict=True
        ):
            x_BKD, updated_cache = layer(x_BKD, source, context, layer_cache, NO_DROPOUT)
            updated_caches.append(updated_cache)
        return self.decoder_norm(x_BKD), cache._replace(self_attention=updated_caches)

    def _compute_decoder_outputs(self, batch: Batch, dropout: Dropout) -> jax.Array:
        """Returns the decoder output [B, T, D] for a packed batch, with teacher forcing."""
        config, (source, target) = self.config, batch
        source_length, target_length = source.ids.shape[1], target.ids.shape[1]
        position_embeddings = get_position_embeddings(config, max(source_length, target_length))
        x_BSD = self.embedding(source.ids, "source") + position_embeddings[source.positions]
        x_BSD = dropout(x_BSD, config.dropout)
        encoded_BSD = self._run_encoder(x_BSD, make_segment_mask(source, source), dropout)

        x_BTD = (
            self.embedding(shift_right(target), "target") + position_embeddings[target.positions]
        )
        x_BTD = dropout(x_BTD, config.dropout)
        causal_mask_BTT = make_segment_mask(target, target) & jnp.tri(target_length, dtype=bool)
        context = DecoderContext(
            self_attention_mask=causal_mask_BTT,
            cross_attention_mask=make_segment_mask(target, source),
            rope=get_rope_table(config, target_length),
        )
        for layer in self.decoder:
            x_BTD, _ = self._wrap_layer(layer, dropout)(x_BTD, encoded_BSD, context, None)
        return self.decoder_norm(x_BTD)

    def _run_encoder(self, x_BSD: jax.Array, mask_BSS: jax.Array, dropout: Dropout) -> jax.Array:
        # RoPE depends only on relative positions, so both stacks use the index in the packed row.
        rope_SE = get_rope_table(self.config, x_BSD.shape[1])
        for layer in self.encoder:
            x_BSD = self._wrap_layer(layer, dropout)(x_BSD, mask_BSS, rope_SE)
        return self.encoder_norm(x_BSD).astype(self.compute.activation_dtype)

    def _wrap_layer(self, layer: Callable[..., Any], dropout: Dropout) -> Callable[..., Any]:
        """Binds `dropout` to `layer`, and applies `jax.checkpoint` if `compute.rematerialize`."""
        layer_fn = functools.partial(layer, dropout=dropout)
        return jax.checkpoint(layer_fn) if self.compute.rematerialize else layer_fn
