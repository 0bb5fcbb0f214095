"""Batched beam search, for use inside `jit`. Hypotheses are ranked by log-probability per token.

Batching is continuous: each row is at its own target position, and the row of a finished request
is reassigned to a queued one. Shape suffixes are those of `models/interface.py`, with N for the
hypotheses of a row and C for its source-specific shortlist ids.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from morphnmt.formats.tokens import EOS_ID, PAD_ID, UNK_ID, join_factors, split_factors
from morphnmt.inference.automaton import Automata
from morphnmt.inference.constraints import (
    ConstrainedStep,
    ConstraintState,
    compute_constrained_scores,
    init_constraint_state,
    select_constrained_extensions,
)
from morphnmt.inference.kv_cache import advance_cache_indices, count_slots, init_cache_indices
from morphnmt.inference.silent_tokens import MAX_RUN_LENGTH
from morphnmt.inference.top_k import find_top_k_extensions, gather_beams
from morphnmt.models.interface import Cache, CacheIndices
from morphnmt.pipeline.word_boundaries import WordBoundaries

_PATIENCE = 2  # a row stops once `_PATIENCE * beam_size` hypotheses have finished
_MIN_PRUNING_RATIO = 8  # 5 costs small models about 0.1 chrF


class SamplingBatch(NamedTuple):
    """The sampling parameters of each request."""

    seeds_B2: Any
    """Threefry key data."""
    temperatures_B: Any
    top_ks_B: Any


class RequestBatch(NamedTuple):
    """Translation requests as padded arrays."""

    source_BS: Any
    max_lengths_B: Any
    """The maximum target lengths, including EOS. Padding requests have 0, and come last."""
    sampling: SamplingBatch | None = None
    shortlists_BC: Any = None
    automata: Automata | None = None
    """The lexical constraints."""


class Prediction(NamedTuple):
    """The unnormalized distribution of each beam's next token."""

    logits_BKV: jax.Array
    compute_tag_logits: Callable[[jax.Array, jax.Array], jax.Array] | None = None
    """For a factored model: maps parent beams and subwords, both [B, K], to logits [B, K, G]."""
    silent_classes_BV: jax.Array | None = None
    """The result of `classify_tokens` for each logit."""
    boundaries: WordBoundaries | None = None
    """The flags [B, V] of each logit, in the order of decoding. Constraints require them."""


class Predictor(Protocol):
    """The model interface of beam search."""

    def init_cache(self, requests: RequestBatch, beam_size: int, slot_count: int) -> Cache:
        """Encodes the sources, and allocates `slot_count` decoder cache slots for each."""

    def decode_step(
        self, cache: Cache, previous_ids_BK: jax.Array, cache_indices: CacheIndices
    ) -> tuple[Prediction, Cache]:
        """Returns the prediction that follows `previous_ids_BK`, and the updated cache."""


class SearchShape(NamedTuple):
    """The static dimensions of a compiled search."""

    max_length: int
    beam_size: int
    n_best: int = 1
    row_count: int = 1
    """The number of requests that are decoded concurrently."""
    admission_size: int = 1
    """The number of requests that are admitted together, once that many rows are free."""
    prunes: bool = False
    """Whether to apply `prune_hypotheses`. It suits only `n_best=1`, without constraints."""


class Hypotheses(NamedTuple):
    """Each row's hypotheses, best first. Empty entries have a log-probability of -inf."""

    tokens_BNT: jax.Array
    """Padded with PAD. A finished hypothesis ends in EOS, which its log-probability includes."""
    log_probabilities_BN: jax.Array
    scores_BN: Any = None
    """The ranking keys, which only finished hypotheses have."""


class BeamState(NamedTuple):
    """The loop state of beam search, with one row for each admitted request."""

    request_indices_B: jax.Array
    requests: RequestBatch
    is_active_B: jax.Array
    cache_indices: CacheIndices
    cache: Cache
    live: Hypotheses
    finished: Hypotheses
    finished_counts_B: jax.Array
    """The number of hypotheses that have finished, including those evicted from `finished`."""
    constraint_state: ConstraintState | None


class StepCandidates(NamedTuple):
    """The K best one-token extensions of each row's live hypotheses, most important first."""

    parents_BK: jax.Array
    tokens_BK: jax.Array
    log_probabilities_BK: jax.Array
    eos_log_probabilities_BK: jax.Array
    """For each live hypothesis, its log-probability with EOS if it ends here, and else -inf."""
    constraint_state: ConstraintState | None = None


LogitsProcessor = Callable[[Prediction, BeamState], Prediction]
"""Transforms a step's prediction before candidates are selected, as sampling does."""

_QueueState = tuple[jax.Array, BeamState, Hypotheses]
"""The number of admitted requests, the rows in progress, and the results by request."""


def beam_search(
    model: Predictor,
    requests: RequestBatch,
    shape: SearchShape,
    processors: Sequence[LogitsProcessor] = (),
) -> Hypotheses:
    """Returns each request's `shape.n_best` hypotheses, each of at least one token and EOS.

    A request's result depends on the other requests only by rounding. The length of `requests`,
    including padding, must be a multiple of `shape.admission_size`.
    """
    queue_size = len(requests.max_lengths_B)
    request_count = jnp.count_nonzero(requests.max_lengths_B)

    @jax.jit  # `eval_shape` and the loop body then share one trace
    def admit_requests(start: jax.Array) -> BeamState:
        indices_B = start + jnp.arange(shape.admission_size)
        admitted = jax.tree.map(lambda x: x[indices_B], requests)
        return init_beam_state(model, admitted, indices_B, shape)

    def decode_step(state: BeamState) -> BeamState:
        if not shape.prunes:
            return beam_search_step(model, state, processors)
        is_live_BK = (state.live.log_probabilities_BN > -jnp.inf) & state.is_active_B[:, None]
        state = state._replace(cache_indices=state.cache_indices._replace(is_live_BK=is_live_BK))
        return prune_hypotheses(beam_search_step(model, state, processors))

    def refill_and_decode(carry: _QueueState) -> _QueueState:
        admitted_count, state, results = carry
        free_rows = jnp.argsort(state.is_active_B)[: shape.admission_size]
        admitted = admit_requests(admitted_count)
        state = jax.tree.map(lambda old, new: old.at[free_rows].set(new), state, admitted)
        admitted_count += shape.admission_size
        max_active_count = jnp.where(
            admitted_count < request_count, shape.row_count - shape.admission_size, 0
        )
        state = jax.lax.while_loop(
            lambda state: state.is_active_B.sum() > max_active_count,
            decode_step,
            state,
        )
        results = jax.tree.map(
            lambda old, new: old.at[state.request_indices_B].set(new), results, state.finished
        )
        return admitted_count, state, results

    idle_state = jax.tree.map(
        lambda x: jnp.zeros((shape.row_count, *x.shape[1:]), x.dtype),
        admit_requests.eval_shape(jnp.int32(0)),
    )
    # Scatter drops out-of-bounds indices, so idle rows write no result.
    idle_state = idle_state._replace(request_indices_B=idle_state.request_indices_B + queue_size)
    carry = jnp.int32(0), idle_state, _init_hypotheses(queue_size, shape.n_best, shape.max_length)
    return jax.lax.while_loop(lambda carry: carry[0] < request_count, refill_and_decode, carry)[2]


def init_beam_state(
    model: Predictor, requests: RequestBatch, request_indices_B: jax.Array, shape: SearchShape
) -> BeamState:
    """Returns the state of `requests` at position 0, with one empty live hypothesis in each row."""
    batch_size = len(request_indices_B)
    slot_count = count_slots(shape.beam_size, shape.max_length, shape.prunes)
    tokens_BKT, log_probabilities_BK, _ = _init_hypotheses(
        batch_size, shape.beam_size, shape.max_length
    )
    finished = _init_hypotheses(batch_size, shape.n_best, shape.max_length)
    return BeamState(
        request_indices_B=request_indices_B,
        requests=requests,
        is_active_B=requests.max_lengths_B > 0,
        cache_indices=init_cache_indices(batch_size, shape.beam_size, slot_count),
        cache=model.init_cache(requests, shape.beam_size, slot_count),
        live=Hypotheses(tokens_BKT, log_probabilities_BK.at[:, 0].set(0)),
        finished=finished,
        finished_counts_B=jnp.zeros(batch_size, jnp.int32),
        constraint_state=requests.automata
        and init_constraint_state(requests.automata, shape.beam_size),
    )


def beam_search_step(
    model: Predictor, state: BeamState, processors: Sequence[LogitsProcessor] = ()
) -> BeamState:
    """Returns `state` with each live hypothesis extended by one token."""
    prediction, cache = model.decode_step(
        state.cache, _get_previous_ids(state), state.cache_indices
    )

    prediction = process_logits(prediction, state, processors)
    candidates = select_candidates(prediction, state)
    state = update_finished_hypotheses(state, candidates)

    parents_BK, tokens_BK, log_probabilities_BK, _, constraint_state = candidates
    cache_indices, is_live_BK = advance_cache_indices(
        state.cache_indices, parents_BK, log_probabilities_BK > -jnp.inf
    )
    prefixes_BKT = gather_beams(state.live.tokens_BNT, parents_BK)
    live = Hypotheses(
        jnp.where(_get_position_offsets(state) == 0, tokens_BK[..., None], prefixes_BKT),
        jnp.where(is_live_BK, log_probabilities_BK, -jnp.inf),
    )
    return state._replace(
        cache_indices=cache_indices, cache=cache, live=live, constraint_state=constraint_state
    )


def process_logits(
    prediction: Prediction, state: BeamState, processors: Sequence[LogitsProcessor]
) -> Prediction:
    """Returns `prediction` after each of `processors`, in order."""
    for processor in processors:
        prediction = processor(prediction, state)
    return prediction


def find_blocked_tokens(
    prediction: Prediction, state: BeamState, beams_BN: jax.Array, ids_BNC: jax.Array
) -> jax.Array:
    """Returns whether each of `ids_BNC` would make its beam's run of silent tokens too long."""
    if (classes_BV := prediction.silent_classes_BV) is None:
        return jnp.zeros(ids_BNC.shape, bool)
    positions_B1R = state.cache_indices.positions_B[:, None, None] - 1 - jnp.arange(MAX_RUN_LENGTH)
    tokens_BKR = jnp.take_along_axis(state.live.tokens_BNT, positions_B1R, axis=-1, mode="clip")
    subwords_BKR, _ = split_factors(tokens_BKR, classes_BV.shape[-1])
    classes_BKR = jnp.where(positions_B1R >= 0, gather_beams(classes_BV, subwords_BKR), 0)
    is_run_BK = (classes_BKR == classes_BKR[..., :1]).all(axis=-1) & (classes_BKR[..., 0] > 0)
    blocked_classes_BN = gather_beams(jnp.where(is_run_BK, classes_BKR[..., 0], -1), beams_BN)
    return gather_beams(classes_BV, ids_BNC) == blocked_classes_BN[..., None]


def select_candidates(prediction: Prediction, state: BeamState) -> StepCandidates:
    """Returns the best extensions of `state.live` by unblocked tokens other than PAD, EOS and UNK.

    They have a log-probability of -inf in rows where only EOS fits within the maximum length.
    A hypothesis ends if its extension by EOS scores at least as high as the worst candidate.
    """
    logits_BKV, compute_tag_logits, _, boundaries = prediction
    prefixes_BK, beam_size = state.live.log_probabilities_BN, logits_BKV.shape[1]
    find_blocked = functools.partial(find_blocked_tokens, prediction, state)
    remaining_B = state.requests.max_lengths_B - state.cache_indices.positions_B - 1
    if automata := state.requests.automata:
        assert state.constraint_state and boundaries
        step = ConstrainedStep(
            automata,
            state.constraint_state,
            prefixes_BK,
            _get_previous_ids(state),
            remaining_B,
            boundaries,
        )
        best, eos_BK = select_constrained_extensions(
            step, logits_BKV, compute_tag_logits, find_blocked
        )
        return StepCandidates(best.parents, best.tokens, best.log_probabilities, eos_BK, best.state)
    biases_BK, log_probabilities_BK, parents_BK, tokens_BK = find_top_k_extensions(
        logits_BKV, prefixes_BK, beam_size, UNK_ID + 1, find_blocked
    )
    if compute_tag_logits:  # a second top-k, over all tags of the selected subwords
        _, log_probabilities_BK, indices_BK, tags_BK = find_top_k_extensions(
            compute_tag_logits(parents_BK, tokens_BK), log_probabilities_BK, beam_size, min_id=0
        )
        parents_BK = gather_beams(parents_BK, indices_BK)
        tokens_BK = join_factors(gather_beams(tokens_BK, indices_BK), tags_BK, logits_BKV.shape[-1])
    log_probabilities_BK = jnp.where(remaining_B[:, None] > 0, log_probabilities_BK, -jnp.inf)
    eos_BK = biases_BK + logits_BKV[:, :, EOS_ID]
    eos_BK = jnp.where(eos_BK >= log_probabilities_BK[:, -1:], eos_BK, -jnp.inf)
    return StepCandidates(parents_BK, tokens_BK, log_probabilities_BK, eos_BK)


def update_finished_hypotheses(state: BeamState, candidates: StepCandidates) -> BeamState:
    """Merges the hypotheses that end here into `state.finished`, and stops finished rows."""
    positions_B1 = state.cache_indices.positions_B[:, None]
    eos_BK, extensions_BK = candidates.eos_log_probabilities_BK, candidates.log_probabilities_BK
    eos_BK = jnp.where(state.is_active_B[:, None] & (positions_B1 > 0), eos_BK, -jnp.inf)
    scores_BK = eos_BK / (positions_B1 + 1)
    if state.constraint_state:
        lengths = positions_B1[:, 0] + 1, state.requests.max_lengths_B
        scores_BK = compute_constrained_scores(state.constraint_state, eos_BK, *lengths)
    tokens_BKT = jnp.where(_get_position_offsets(state) == 0, EOS_ID, state.live.tokens_BNT)
    scores = jnp.concatenate([state.finished.scores_BN, scores_BK], axis=1)
    scores_BN, indices_BN = jax.lax.top_k(scores, state.finished.scores_BN.shape[1])
    finished = jax.tree.map(
        lambda old, new: gather_beams(jnp.concatenate([old, new], axis=1), indices_BN),
        state.finished,
        Hypotheses(tokens_BKT, eos_BK, scores_BK),
    )

    # Log-probabilities never increase, so this is an upper bound on the score of any extension.
    max_live_score_B = extensions_BK.max(axis=1) / state.requests.max_lengths_B
    finished_counts_B = state.finished_counts_B + (eos_BK > -jnp.inf).sum(axis=1)
    is_active_B = state.is_active_B & (max_live_score_B > scores_BN[:, -1])
    is_active_B &= finished_counts_B < _PATIENCE * eos_BK.shape[1]
    return state._replace(
        is_active_B=is_active_B,
        finished=finished,
        finished_counts_B=finished_counts_B,
    )


def prune_hypotheses(state: BeamState) -> BeamState:
    """Drops the live hypotheses that are far behind, and stops the rows that have none left.

    A hypothesis must be within a factor of the best live one's probability (Freitag and Al-Onaizan
    2017), and within its square of a prefix that has the best finished score. That second bound is
    looser since the score of a hypothesis often rises with its length.
    """
    live_BK = state.live.log_probabilities_BN
    finished_B = state.finished.scores_BN[:, 0] * state.cache_indices.positions_B
    margin = math.log(max(_MIN_PRUNING_RATIO, live_BK.shape[1]))
    thresholds_B = jnp.maximum(live_BK.max(axis=1) - margin, finished_B - 2 * margin)
    is_live_BK = (live_BK > thresholds_B[:, None]) & state.is_active_B[:, None]
    return state._replace(
        is_active_B=is_live_BK.any(axis=1),
        live=state.live._replace(log_probabilities_BN=jnp.where(is_live_BK, live_BK, -jnp.inf)),
    )


def _init_hypotheses(batch_size: int, hypothesis_count: int, max_length: int) -> Hypotheses:
    tokens_BNT = jnp.full((batch_size, hypothesis_count, max_length), PAD_ID, jnp.int32)
    empty_BN = jnp.full((batch_size, hypothesis_count), -jnp.inf, jnp.float32)
    return Hypotheses(tokens_BNT, empty_BN, empty_BN)


def _get_position_offsets(state: BeamState) -> jax.Array:
    """Returns each target position minus the row's current position, as [B, 1, T]."""
    max_length = state.live.tokens_BNT.shape[-1]
    return jnp.arange(max_length) - state.cache_indices.positions_B[:, None, None]


def _get_previous_ids(state: BeamState) -> jax.Array:
    """Returns the last token [B, K] of each live hypothesis, or PAD at position 0."""
    return jnp.where(_get_position_offsets(state) == -1, state.live.tokens_BNT, PAD_ID).max(axis=-1)
