"""Nematus's shallow encoder-decoder, whose decoder is a conditional GRU (Sennrich et al. 2017).

It trains on packed rows: the recurrent state is reset at the start of each sentence.
In array names, H is the hidden width, C the context width 2H, and A the attention width.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from morphnmt.formats.tokens import PAD_ID
from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.config import GruConfig, VocabularyShape
from morphnmt.models.embedding import build_embedding
from morphnmt.models.interface import CacheIndices
from morphnmt.models.layers import Dense, make_segment_mask, shift_right
from morphnmt.ops.attention import MASK_VALUE
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.dropout import NO_DROPOUT, Dropout
from morphnmt.ops.matmul import apply_kernel, einsum
from morphnmt.ops.platform import ComputeConfig
from morphnmt.ops.rnn_scan import ApplyFn, apply_directly, scan_rnn


class EncodedSource(NamedTuple):
    """The encoder states, and the parts of attention that are the same at every decoder step."""

    states_BSC: jax.Array
    keys_BSA: jax.Array
    score_vector_BA: jax.Array
    """One copy per row, so that a device mesh need not all-reduce its gradient at every step."""


class GruCache(NamedTuple):
    """The decoder state of each beam, and the encoded source of its sentence."""

    source: EncodedSource
    source_mask_B1S: jax.Array
    state_BKH: jax.Array


class GruCell(nnx.Module):
    """A GRU cell. Its kernels concatenate the reset gate, the update gate and the candidate.

    With `recurrent_bias`, the bias is added to the state's projection instead of the input's, so
    that the reset gate scales the candidate's bias. The two gates are unaffected.
    """

    def __init__(
        self,
        input_width: int,
        width: int,
        compute: ComputeConfig,
        rngs: nnx.Rngs,
        recurrent_bias: bool = False,
    ) -> None:
        self.input = Dense(input_width, 3 * width, compute, rngs)
        # Not batched: on a CPU, batched QR decompositions can deadlock XLA's thread pool.
        gate_kernels = [jax.random.orthogonal(rngs(), width) for _ in range(3)]
        self.kernel = nnx.Param(jnp.hstack(gate_kernels))
        self.bias = nnx.Param(jnp.zeros(3 * width))
        self.recurrent_bias = recurrent_bias
        self.compute = compute

    def project_input(self, x: jax.Array, apply_fn: ApplyFn = apply_directly) -> jax.Array:
        """Returns the input's term [..., 3H] of the gates. Callers can hoist it out of a scan."""
        projected_input = self.input(x, apply_fn)
        return projected_input if self.recurrent_bias else projected_input + self.bias[...]

    def __call__(
        self,
        apply_fn: ApplyFn,
        state_BKH: jax.Array,
        projected_input: jax.Array,
        dropout_mask: jax.Array,
    ) -> jax.Array:
        """Returns the next state. `dropout_mask` applies to the input of the recurrent kernel."""
        matmul = functools.partial(apply_kernel, compute=self.compute)
        projected_state = apply_fn(matmul, state_BKH * dropout_mask, self.kernel.get_value())
        if self.recurrent_bias:
            projected_state = apply_fn(jnp.add, projected_state, self.bias.get_value())
        state_reset, state_update, state_candidate = jnp.split(projected_state, 3, axis=-1)
        input_reset, input_update, input_candidate = jnp.split(projected_input, 3, axis=-1)
        reset_gate = jax.nn.sigmoid(state_reset + input_reset)
        update_gate = jax.nn.sigmoid(state_update + input_update)
        return update_gate * state_BKH + (1 - update_gate) * jnp.tanh(
            reset_gate * state_candidate + input_candidate
        )

    def scan_sequences(
        self, x_BSD: jax.Array, segment_ids_BS: jax.Array, dropout_masks_BSH: jax.Array
    ) -> jax.Array:
        """Returns the states [B, S, H] of packed rows. Each sentence's initial state is zero."""

        def run_step(
            apply_fn: ApplyFn, state_B1H: jax.Array, inputs: tuple[jax.Array, ...]
        ) -> tuple[jax.Array, jax.Array]:
            projected_input, is_same_segment, dropout_mask = inputs
            state_B1H = jnp.where(is_same_segment[..., None], state_B1H, 0)
            state_B1H = self(apply_fn, state_B1H, projected_input, dropout_mask)
            return state_B1H, state_B1H

        projected_inputs = self.project_input(x_BSD)
        is_same_segment_BS = segment_ids_BS == jnp.roll(segment_ids_BS, 1, axis=1)
        inputs = projected_inputs, is_same_segment_BS, dropout_masks_BSH
        return scan_rnn(run_step, jnp.zeros_like(dropout_masks_BSH[:, :1]), inputs, self.compute)


class AdditiveAttention(nnx.Module):
    """Attention with the scores `vector @ tanh(query + key)` (Bahdanau et al. 2015)."""

    def __init__(
        self, state_width: int, attention_width: int, compute: ComputeConfig, rngs: nnx.Rngs
    ) -> None:
        self.key = Dense(2 * state_width, attention_width, compute, rngs, use_bias=True)
        self.query = Dense(state_width, attention_width, compute, rngs)
        self.vector = nnx.Param(
            jax.random.normal(rngs(), (attention_width,)) * attention_width**-0.5
        )
        self.compute = compute

    def project_source(self, states_BSC: jax.Array) -> EncodedSource:
        """Returns the encoder states `states_BSC` together with their keys."""
        vector_BA = jnp.tile(self.vector[...], (len(states_BSC), 1))
        keys_BSA = self.key(states_BSC)
        return EncodedSource(states_BSC.astype(self.compute.activation_dtype), keys_BSA, vector_BA)

    def __call__(
        self, apply_fn: ApplyFn, state_BKH: jax.Array, source: EncodedSource, mask_BKS: jax.Array
    ) -> jax.Array:
        """Returns the context vectors [B, K, C] of the decoder states `state_BKH`."""
        dtype = self.compute.activation_dtype
        sum_states = functools.partial(einsum, "bks,bsc->bkc", precision=dtype, output_dtype=dtype)
        queries_BKA = self.query(state_BKH, apply_fn)
        scores_BKS = _compute_scores(queries_BKA, source.keys_BSA, source.score_vector_BA)
        weights_BKS = jax.nn.softmax(jnp.where(mask_BKS, scores_BKS, MASK_VALUE))
        return apply_fn(sum_states, weights_BKS, source.states_BSC)


# Stored for all steps, `hidden_BKSA` would need more memory than all other activations together.
@jax.checkpoint
def _compute_scores(queries_BKA: jax.Array, keys_BSA: jax.Array, vector_BA: jax.Array) -> jax.Array:
    hidden_BKSA = jnp.tanh(queries_BKA[:, :, None] + keys_BSA[:, None])
    return (hidden_BKSA * vector_BA[:, None, None]).sum(axis=-1)


class Gru(nnx.Module):
    """A bidirectional GRU encoder and a conditional GRU decoder. It implements `interface.Model`.

    `forward` and `backward` are the encoder's cells. `start` projects the mean encoder state to
    the initial decoder state. A decoder step applies `first`, `attention`, `second` and `readout`.
    """

    def __init__(
        self, config: GruConfig, vocabulary: VocabularyShape, compute: ComputeConfig, rngs: nnx.Rngs
    ) -> None:
        embedding_width, width = config.embedding, config.hidden
        self.config = config
        self.compute = compute
        self.embedding = build_embedding(vocabulary, embedding_width, config.tying, compute, rngs)
        self.forward = GruCell(embedding_width, width, compute, rngs)
        self.backward = GruCell(embedding_width, width, compute, rngs)
        self.start = Dense(2 * width, width, compute, rngs, use_bias=True)
        self.first = GruCell(embedding_width, width, compute, rngs)
        self.attention = AdditiveAttention(width, config.attention or 2 * width, compute, rngs)
        self.second = GruCell(2 * width, width, compute, rngs, recurrent_bias=True)
        readout_input_width = 3 * width + embedding_width
        self.readout = Dense(readout_input_width, embedding_width, compute, rngs, use_bias=True)

    def compute_loss(self, batch: Batch, loss_config: LossConfig, dropout: Dropout) -> jax.Array:
        """Returns the cross-entropy summed over the non-padding target tokens of `batch`."""
        outputs_BTD = self._compute_decoder_outputs(batch, dropout)
        return self.embedding.compute_loss(outputs_BTD, batch.target, loss_config)

    def compute_log_probabilities(self, batch: Batch) -> jax.Array:
        """Returns the log-probability [B, T] of each target token of `batch`, and 0 at padding."""
        outputs_BTD = self._compute_decoder_outputs(batch, NO_DROPOUT)
        return self.embedding.compute_log_probabilities(outputs_BTD, batch.target)

    def encode(self, source_BS: jax.Array, beam_size: int, slot_count: int) -> GruCache:
        """Returns the encoded source and each beam's initial state. It needs no cache slots."""
        mask_BS = source_BS != PAD_ID
        source = self._run_encoder(source_BS, mask_BS.astype(jnp.int32), NO_DROPOUT)
        state_B1H = self._compute_initial_states(source, mask_BS[:, None])
        return GruCache(source, mask_BS[:, None], state_B1H.repeat(beam_size, axis=1))

    def decode_step(
        self, cache: GruCache, previous_ids_BK: jax.Array, indices: CacheIndices
    ) -> tuple[jax.Array, GruCache]:
        """Returns the decoder output [B, K, D] after `previous_ids_BK`, and the updated cache."""
        has_previous_B11 = indices.positions_B[:, None, None] > 0
        x_BKD = jnp.where(has_previous_B11, self.embedding(previous_ids_BK, "target"), 0)
        state_BKH = jnp.take_along_axis(cache.state_BKH, indices.parents_BK[..., None], axis=1)
        state_BKH, context_BKC = self._apply_conditional_gru(
            apply_directly,
            state_BKH,
            self.first.project_input(x_BKD),
            cache.source,
            cache.source_mask_B1S,
            dropout_masks=jnp.ones(3),
        )
        output_BKD = self._apply_readout(state_BKH, x_BKD, context_BKC)
        return output_BKD, cache._replace(state_BKH=state_BKH)

    def _compute_decoder_outputs(self, batch: Batch, dropout: Dropout) -> jax.Array:
        """Returns the decoder output [B, T, D] for a packed batch, with teacher forcing."""
        config, target = self.config, batch.target
        source = self._run_encoder(batch.source.ids, batch.source.segment_ids, dropout)
        source_mask_BTS = make_segment_mask(target, batch.source)
        is_first_BT1 = (target.positions == 0)[..., None]
        x_BTD = jnp.where(is_first_BT1, 0, self.embedding(shift_right(target), "target"))
        x_BTD = self._apply_input_dropout(x_BTD, target.segment_ids, config.target_dropout, dropout)

        def create_masks(width: int) -> jax.Array:
            return dropout.create_variational_masks(
                target.segment_ids, width, config.hidden_dropout
            )

        def run_step(
            apply_fn: ApplyFn, state_B1H: jax.Array, inputs: tuple[jax.Array, ...]
        ) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
            is_first, initial_state, projected_input, source_mask, dropout_masks = inputs
            state_B1H = jnp.where(is_first, initial_state, state_B1H)
            state_B1H, context_B1C = self._apply_conditional_gru(
                apply_fn, state_B1H, projected_input, source, source_mask, dropout_masks
            )
            return state_B1H, (state_B1H, context_B1C)

        initial_states_BTH = self._compute_initial_states(source, source_mask_BTS)
        projected_inputs = self.first.project_input(x_BTD)
        dropout_masks = create_masks(3 * config.hidden)
        inputs = is_first_BT1, initial_states_BTH, projected_inputs, source_mask_BTS, dropout_masks
        states_BTH, contexts_BTC = scan_rnn(
            run_step, initial_states_BTH[:, :1], inputs, self.compute
        )
        states_BTH *= create_masks(config.hidden)
        return self._apply_readout(states_BTH, x_BTD, contexts_BTC) * create_masks(config.embedding)

    def _apply_conditional_gru(
        self,
        apply_fn: ApplyFn,
        state_BKH: jax.Array,
        projected_input: jax.Array,
        source: EncodedSource,
        source_mask_BKS: jax.Array,
        dropout_masks: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the next state and the context. `dropout_masks` concatenates 3 state masks."""
        first_mask, query_mask, second_mask = jnp.split(dropout_masks, 3, axis=-1)
        state_BKH = self.first(apply_fn, state_BKH, projected_input, first_mask)
        context_BKC = self.attention(apply_fn, state_BKH * query_mask, source, source_mask_BKS)
        projected_context = self.second.project_input(context_BKC, apply_fn)
        return self.second(apply_fn, state_BKH, projected_context, second_mask), context_BKC

    def _apply_readout(self, state: jax.Array, x: jax.Array, context: jax.Array) -> jax.Array:
        return jnp.tanh(self.readout(jnp.concatenate([state, x, context], axis=-1)))

    def _run_encoder(
        self, ids_BS: jax.Array, segment_ids_BS: jax.Array, dropout: Dropout
    ) -> EncodedSource:
        config = self.config
        x_BSD = self.embedding(ids_BS, "source")
        x_BSD = self._apply_input_dropout(x_BSD, segment_ids_BS, config.source_dropout, dropout)

        def create_masks(width: int) -> jax.Array:
            return dropout.create_variational_masks(segment_ids_BS, width, config.hidden_dropout)

        def scan_direction(cell: GruCell, order: slice) -> jax.Array:
            inputs = x_BSD, segment_ids_BS, create_masks(config.hidden)
            return cell.scan_sequences(*(x[:, order] for x in inputs))[:, order]

        forward_states_BSH = scan_direction(self.forward, slice(None))
        backward_states_BSH = scan_direction(self.backward, slice(None, None, -1))
        states_BSC = jnp.concatenate([forward_states_BSH, backward_states_BSH], axis=-1)
        return self.attention.project_source(states_BSC * create_masks(2 * config.hidden))

    def _compute_initial_states(self, source: EncodedSource, mask_BTS: jax.Array) -> jax.Array:
        weights_BTS = mask_BTS / jnp.maximum(mask_BTS.sum(axis=-1, keepdims=True), 1)
        dtype = self.compute.activation_dtype
        return jnp.tanh(self.start(einsum("bts,bsc->btc", weights_BTS, source.states_BSC, dtype)))

    def _apply_input_dropout(
        self, x_BTD: jax.Array, segment_ids_BT: jax.Array, token_rate: float, dropout: Dropout
    ) -> jax.Array:
        """Drops embedding features per sentence, and whole tokens with probability `token_rate`."""
        feature_masks_BTD = dropout.create_variational_masks(
            segment_ids_BT, x_BTD.shape[-1], self.config.embedding_dropout
        )
        return x_BTD * feature_masks_BTD * dropout(jnp.ones((*segment_ids_BT.shape, 1)), token_rate)
