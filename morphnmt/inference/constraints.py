"""Selects the candidates of a beam search step under lexical constraints, for use inside `jit`.

A hypothesis follows the request's automaton, and can end only after all constraints. It is ranked
with a bonus for those that it has, since the others have that cost still ahead. Part of the beam is
reserved for the best hypotheses with the constraints that the leader lacks, so that the best
position for one is not lost. Bonuses affect only pruning: results have the model's probabilities.

Shape suffixes are those of `automaton.py`, with C for the extensions of one beam.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from morphnmt.formats.tokens import EOS_ID, UNK_ID, join_factors, split_factors
from morphnmt.inference.automaton import END_NODE, FREE_NODE, Automata
from morphnmt.inference.top_k import BlockedTokenFinder, find_top_k_extensions, gather_beams
from morphnmt.pipeline.word_boundaries import WordBoundaries

MIN_BEAM_SIZE = 3
"""The leader and the reserved hypotheses."""

_START_BONUS = 4.0  # in nats
_MAX_INNER_COST = 2.0  # in nats; the bonus offsets the rest of a forced subword's cost
_SURPLUS_PENALTY = 8.0  # in nats; another source word may have the same translation
_USUAL_LENGTH_FRACTION = 0.6  # of the maximum length
_RESERVED_PRIORITY = 1e9
_NO_EDGE = -1

_Tree = TypeVar("_Tree")


class ConstraintState(NamedTuple):
    """The progress of each hypothesis. The arrays have the shape of the hypotheses."""

    nodes: jax.Array
    pending_bits: jax.Array
    """A bit for each constraint that has not started. The lowest is the first in the source."""
    bonuses: jax.Array
    costs: jax.Array
    """The negative log-probability of the constraints' subwords."""
    shadow_nodes: jax.Array
    """The node that the latest free subwords would reach, if they followed edges."""
    penalties: jax.Array
    """For the surplus occurrences of constraints."""


class Extensions(NamedTuple):
    """One-token extensions of hypotheses, as arrays of one shape."""

    parents: jax.Array
    tokens: jax.Array
    log_probabilities: jax.Array
    edges: jax.Array
    state: ConstraintState

    @property
    def priorities(self) -> jax.Array:
        """The scores by which extensions are pruned."""
        return self.log_probabilities + self.state.bonuses - self.state.penalties


class ConstrainedStep(NamedTuple):
    """The inputs of one step."""

    automata: Automata
    state: ConstraintState
    log_probabilities_BK: jax.Array
    previous_ids_BK: jax.Array
    remaining_lengths_B: jax.Array
    """The number of tokens that may follow this step's, including EOS."""
    boundaries: WordBoundaries
    """Arrays [B, V], in which previous and next refer to the order of decoding."""


def init_constraint_state(automata: Automata, beam_size: int) -> ConstraintState:
    """Returns the state of empty hypotheses."""
    lengths_BM = automata.lengths_BM
    bits_B = ((lengths_BM > 0) << jnp.arange(lengths_BM.shape[1])).sum(axis=1)
    zeros_BK = jnp.zeros((len(bits_B), beam_size), jnp.int32)
    nodes_BK, scores_BK = zeros_BK + FREE_NODE, zeros_BK.astype(jnp.float32)
    pending_bits_BK = zeros_BK + bits_B[:, None]
    return ConstraintState(nodes_BK, pending_bits_BK, scores_BK, scores_BK, nodes_BK, scores_BK)


def compute_constrained_scores(
    state: ConstraintState,
    log_probabilities_BK: jax.Array,
    lengths_B: jax.Array,
    max_lengths_B: jax.Array,
) -> jax.Array:
    """Returns the log-probability per token, but with the constraints' cost over a fixed length.

    Otherwise a hypothesis could dilute the cost of an improbable term by adding words.
    """
    scores_BK = (log_probabilities_BK + state.costs - state.penalties) / lengths_B[:, None]
    scores_BK -= state.costs / (_USUAL_LENGTH_FRACTION * max_lengths_B[:, None])
    return jnp.where(log_probabilities_BK > -jnp.inf, scores_BK, -jnp.inf)


def select_constrained_extensions(
    step: ConstrainedStep,
    logits_BKV: jax.Array,
    compute_tag_logits: Callable[[jax.Array, jax.Array], jax.Array] | None,
    find_blocked: BlockedTokenFinder,
) -> tuple[Extensions, jax.Array]:
    """Returns K extensions for each row, with the leader first, and the results of EOS [B, K].

    Those are log-probabilities, which are -inf for the hypotheses that do not end.
    """
    state = step.state
    is_free_BK = state.nodes <= END_NODE
    lengths_B1M = step.automata.lengths_BM[:, None]
    is_pending_BKM = state.pending_bits[..., None] >> jnp.arange(lengths_B1M.shape[-1]) & 1
    has_slack_BK = (is_pending_BKM * lengths_B1M).sum(axis=-1) < step.remaining_lengths_B[:, None]

    def find_blocked_or_attached(beams_BN: jax.Array, ids_BNC: jax.Array) -> jax.Array:
        is_at_end_BN1 = gather_beams(state.nodes, beams_BN)[..., None] == END_NODE
        is_attached_BNC = is_at_end_BN1 & gather_beams(step.boundaries.joins_previous_V, ids_BNC)
        return find_blocked(beams_BN, ids_BNC) | is_attached_BNC

    biases_BK, free_log_probabilities_BKC, ids_BKC = _find_top_k_by_beam(
        logits_BKV, step.log_probabilities_BK, UNK_ID + 1, find_blocked_or_attached
    )
    free_log_probabilities_BKC += _to_mask(is_free_BK & has_slack_BK)[..., None]
    parents_K1 = jnp.arange(logits_BKV.shape[1])[:, None]
    free_state = _advance_free_state(step.automata, state, ids_BKC)
    free = Extensions(
        parents_K1, ids_BKC, free_log_probabilities_BKC, jnp.int32(_NO_EDGE), free_state
    )
    forced = _follow_edges(step, logits_BKV, biases_BK, has_slack_BK)
    selected = _select_extensions(free, forced)
    if compute_tag_logits:
        tag_logits_BKG = compute_tag_logits(selected.parents, selected.tokens)
        selected = _select_tags(step.automata, selected, tag_logits_BKG, logits_BKV.shape[-1])

    eos_BK = biases_BK + logits_BKV[:, :, EOS_ID]
    # A reserved hypothesis may be far behind the others, so it also ends where EOS is its best.
    is_competitive_BK = eos_BK + state.bonuses - state.penalties >= selected.priorities[:, -1:]
    is_competitive_BK |= eos_BK >= free_log_probabilities_BKC[..., 0]
    return selected, eos_BK + _to_mask(is_free_BK & (state.pending_bits == 0) & is_competitive_BK)


def _advance_free_state(
    automata: Automata, state: ConstraintState, ids_BKC: jax.Array
) -> ConstraintState:
    """Returns the state after the free subwords `ids_BKC`, which may spell a constraint again."""
    state = _append_axis(state)
    starts_B11E, ends_B11E, subwords_B11E = (x[:, None, None] for x in automata[:3])
    is_reachable_BK1E = (starts_B11E == FREE_NODE) | (starts_B11E == state.shadow_nodes[..., None])
    ends_BKCE = jnp.where(
        is_reachable_BK1E & (subwords_B11E == ids_BKC[..., None]), ends_B11E, FREE_NODE
    )
    is_surplus_BKC = (ends_BKCE == END_NODE).any(axis=-1)
    return state._replace(
        nodes=jnp.int32(FREE_NODE),
        shadow_nodes=jnp.where(is_surplus_BKC, FREE_NODE, ends_BKCE.max(axis=-1)),
        penalties=state.penalties + _SURPLUS_PENALTY * is_surplus_BKC,
    )


def _follow_edges(
    step: ConstrainedStep, logits_BKV: jax.Array, biases_BK: jax.Array, has_slack_BK: jax.Array
) -> Extensions:
    """Returns the extension [B, K, E] of each beam by each edge's subword."""
    automata = step.automata
    nodes_BK1, pending_bits_BK1, bonuses_BK1, costs_BK1, _, penalties_BK1 = _append_axis(step.state)
    edges_E, subwords_B1E = jnp.arange(automata.groups_BE.shape[1]), automata.subwords_BE[:, None]
    previous_subwords_BK, _ = split_factors(step.previous_ids_BK, logits_BKV.shape[-1])
    is_inside_word_BK = gather_beams(step.boundaries.joins_next_V, previous_subwords_BK)
    can_start_BK1 = (nodes_BK1 <= END_NODE) & ~(is_inside_word_BK & has_slack_BK)[..., None]
    started_bits_BKE = _get_lowest_bit(pending_bits_BK1 & automata.constraint_bits_BE[:, None])
    is_start_BKE = can_start_BK1 & (started_bits_BKE > 0)
    is_inner_BKE = (nodes_BK1 > END_NODE) & (nodes_BK1 == automata.start_nodes_BE[:, None])
    is_allowed_BKE = (is_start_BKE | is_inner_BKE) & (automata.groups_BE[:, None] == edges_E)
    log_probabilities_BKE = biases_BK[..., None] + _take_columns(logits_BKV, automata.subwords_BE)
    costs_BKE = jnp.nan_to_num(step.log_probabilities_BK[..., None] - log_probabilities_BKE)
    bonuses_BKE = jnp.where(is_start_BKE, _START_BONUS, jnp.maximum(0, costs_BKE - _MAX_INNER_COST))
    return Extensions(
        jnp.arange(logits_BKV.shape[1])[:, None],
        subwords_B1E,
        log_probabilities_BKE + _to_mask(is_allowed_BKE),
        edges_E,
        ConstraintState(
            automata.end_nodes_BE[:, None],
            pending_bits_BK1 ^ started_bits_BKE,
            bonuses_BK1 + bonuses_BKE,
            costs_BK1 + costs_BKE,
            jnp.int32(FREE_NODE),
            penalties_BK1,
        ),
    )


def _select_tags(
    automata: Automata, selected: Extensions, logits_BKG: jax.Array, vocab_size: int
) -> Extensions:
    """Returns the best combinations of the `selected` subwords with the tags that they allow."""
    biases_BK, log_probabilities_BKC, tags_BKC = _find_top_k_by_beam(
        logits_BKG, selected.log_probabilities, 0, lambda beams, ids: False
    )
    base = _append_axis(selected)
    free = base._replace(
        tokens=join_factors(base.tokens, tags_BKC, vocab_size),
        log_probabilities=log_probabilities_BKC + _to_mask(base.edges == _NO_EDGE),
    )
    is_allowed_BKE = (base.edges == automata.groups_BE[:, None]) & (
        automata.start_nodes_BE[:, None] >= FREE_NODE
    )
    log_probabilities_BKE = biases_BK[..., None] + _take_columns(logits_BKG, automata.tags_BE)
    forced = base._replace(
        tokens=join_factors(base.tokens, automata.tags_BE[:, None], vocab_size),
        log_probabilities=log_probabilities_BKE + _to_mask(is_allowed_BKE),
        state=base.state._replace(nodes=automata.end_nodes_BE[:, None]),
    )
    return _select_extensions(free, forced)


def _select_extensions(free: Extensions, forced: Extensions) -> Extensions:
    """Returns the leader, the reserved and then the best other extensions, as [B, K].

    The arrays of each argument broadcast to its log-probabilities, which are [B, K, C].
    """
    batch_size, beam_size, _ = free.log_probabilities.shape

    def flatten_extensions(extensions: Extensions) -> Extensions:
        shape = extensions.log_probabilities.shape
        return jax.tree.map(
            lambda x: jnp.broadcast_to(x, shape).reshape(batch_size, -1), extensions
        )

    pool = jax.tree.map(lambda *x: jnp.concatenate(x, 1), *map(flatten_extensions, (free, forced)))
    priorities_BN, pending_bits_BN = pool.priorities, pool.state.pending_bits
    leaders_B1 = priorities_BN.argmax(axis=1, keepdims=True)
    leader_bits_B1 = remaining_bits_B1 = gather_beams(pending_bits_BN, leaders_B1)
    ranking_BN = priorities_BN
    for rank in range(MIN_BEAM_SIZE):  # requires the leader's first `rank` pending constraints
        is_eligible_BN = pending_bits_BN & (leader_bits_B1 ^ remaining_bits_B1) == 0
        eligible_BN = priorities_BN + _to_mask(is_eligible_BN)
        is_best_BN = jnp.arange(eligible_BN.shape[1]) == eligible_BN.argmax(axis=1, keepdims=True)
        is_reserved_BN = is_best_BN & (eligible_BN > -jnp.inf)
        priority = _RESERVED_PRIORITY * (MIN_BEAM_SIZE - rank)
        ranking_BN = jnp.where(is_reserved_BN, jnp.maximum(ranking_BN, priority), ranking_BN)
        remaining_bits_B1 ^= _get_lowest_bit(remaining_bits_B1)
    _, indices_BK = jax.lax.top_k(ranking_BN, beam_size)
    return jax.tree.map(functools.partial(gather_beams, indices_BK=indices_BK), pool)


def _find_top_k_by_beam(
    logits_BKV: jax.Array,
    log_probabilities_BK: jax.Array,
    min_id: int,
    find_blocked: BlockedTokenFinder,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Returns each beam's bias [B, K], and the log-probabilities and ids of its K best tokens."""
    batch_size, beam_size, vocab_size = logits_BKV.shape

    def find_blocked_by_beam(_: jax.Array, ids: jax.Array) -> jax.Array:
        beams_BK = jnp.tile(jnp.arange(beam_size), (batch_size, 1))
        ids_BKC = ids.reshape(batch_size, beam_size, -1)
        return jnp.broadcast_to(find_blocked(beams_BK, ids_BKC), ids_BKC.shape).reshape(ids.shape)

    biases, log_probabilities, _, ids = find_top_k_extensions(
        logits_BKV.reshape(-1, 1, vocab_size),
        log_probabilities_BK.reshape(-1, 1),
        min(beam_size, vocab_size),
        min_id,
        find_blocked_by_beam,
    )
    shape = batch_size, beam_size, -1
    return biases.reshape(shape[:2]), log_probabilities.reshape(shape), ids.reshape(shape)


def _take_columns(logits_BKV: jax.Array, ids_BE: jax.Array) -> jax.Array:
    return jax.vmap(lambda logits_KV, ids_E: logits_KV[:, ids_E])(logits_BKV, ids_BE)


def _append_axis(tree: _Tree) -> _Tree:
    return jax.tree.map(lambda x: x[..., None], tree)


def _to_mask(is_allowed: jax.Array) -> jax.Array:
    return jnp.where(is_allowed, 0, -jnp.inf)


def _get_lowest_bit(bits: jax.Array) -> jax.Array:
    return bits & -bits
