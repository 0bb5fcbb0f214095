"""Runs beam search on any number of requests, bucketed by length so that few programs compile."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future

import jax
import numpy as np

from morphnmt import runtime
from morphnmt.formats.tokens import EOS_ID, PAD_ID
from morphnmt.inference import devices
from morphnmt.inference.automaton import Automata
from morphnmt.inference.beam_search import (
    Hypotheses,
    RequestBatch,
    SamplingBatch,
    SearchShape,
    beam_search,
)
from morphnmt.inference.constraints import MIN_BEAM_SIZE
from morphnmt.inference.ensemble import Ensemble, EnsembleMember, EnsemblePredictor
from morphnmt.inference.requests import (
    Candidate,
    CandidatesByRequest,
    DecodingOptions,
    SamplingOptions,
    TokenIds,
    TranslationRequest,
)
from morphnmt.inference.sampling import get_top_k_bound, sample_prediction
from morphnmt.inference.trace_cache import call_with_cached_trace
from morphnmt.models.architecture import Architecture
from morphnmt.ops.platform import ComputeConfig, get_dispatch_sizes

_MIN_BUCKET_LENGTH = 16
_EDGES_PER_SOURCE_TOKEN = 8
_MAX_ROW_COUNT = 256  # a row of transformer_big takes up to 12 MB in float32
_QUEUE_SIZE_PER_ROW = 12
"""The number of requests per row in one call. Rows are idle only once the queue is empty."""


def generate_candidates(
    ensemble: Ensemble,
    requests: set[TranslationRequest],
    options: DecodingOptions,
    executor: Executor,
) -> list[Future[CandidatesByRequest]]:
    """Submits `requests` to `executor` in batches, longest first, and returns without waiting.

    The requests of a batch have the same sampling options, and the same padded source length,
    which is a power of two. All or none have constraints. Sampled requests ignore `options`.
    """
    buckets = defaultdict(list)
    for request in sorted(
        requests,
        key=lambda x: (len(x.source_ids), x.source_ids, x.seed, x.constraints),
        reverse=True,
    ):
        source_length = _get_padded_source_length(ensemble, request)
        buckets[source_length, request.sampling, bool(request.constraints)].append(request)
    futures = []
    for (source_length, sampling, is_constrained), bucket in buckets.items():
        max_length = ensemble.statistics.get_max_target_length(source_length)
        bucket_options = DecodingOptions() if sampling else options
        if is_constrained:
            bucket_options = DecodingOptions(max(options.beam_size, MIN_BEAM_SIZE), options.n_best)
        shape = get_search_shape(source_length, max_length, bucket_options)
        futures += [
            executor.submit(_decode_batch, ensemble, source_length, batch_shape, batch)
            for batch_shape, batch in _split_bucket(bucket, shape, ensemble.compute)
        ]
    return futures


def get_chunk_size(options: DecodingOptions) -> int:
    """Returns a number of lines that fills several calls for each bucket."""
    row_count = get_search_shape(1, 1, options).row_count
    return 8 * _QUEUE_SIZE_PER_ROW * jax.local_device_count() * row_count


def pad_source_length(token_count: int) -> int:
    """Returns the power of two to which a source of `token_count` tokens and EOS is padded."""
    return max(_MIN_BUCKET_LENGTH, 1 << token_count.bit_length())


def get_search_shape(source_length: int, max_length: int, options: DecodingOptions) -> SearchShape:
    """Returns one device's batch dimensions for sources that are padded to `source_length`."""
    sizes = get_dispatch_sizes()
    row_count = min(_MAX_ROW_COUNT, sizes.search_hypothesis_count // options.beam_size)
    row_count = max(1, row_count // max(1, source_length // 64))
    admission_size = max(1, row_count // sizes.admissions_per_batch)
    row_count -= row_count % admission_size
    beam_size, n_best, prunes = options
    return SearchShape(max_length, beam_size, n_best, row_count, admission_size, prunes)


@functools.cache
def compile_search(
    architectures: tuple[Architecture, ...],
    shape: SearchShape,
    top_k_bound: int | None = None,
) -> jax.stages.Wrapped:
    """Returns a jitted function from ensemble members and a `RequestBatch` to `Hypotheses`.

    It samples unless `top_k_bound` is None.
    """
    processors = [] if top_k_bound is None else [functools.partial(sample_prediction, top_k_bound)]

    def search_batch(members: Sequence[EnsembleMember], requests: RequestBatch) -> Hypotheses:
        model = EnsemblePredictor(architectures, members)
        results = beam_search(model, requests, shape, processors)
        tokens_BNT = model.to_vocabulary_ids(results.tokens_BNT, requests.shortlists_BC)
        return results._replace(tokens_BNT=tokens_BNT)

    return devices.compile_data_parallel(search_batch, architectures[0].compute)


def _get_max_target_length(ensemble: Ensemble, request: TranslationRequest) -> int:
    constrained_length = sum(max(map(len, constraint)) for constraint in request.constraints)
    max_length = ensemble.statistics.get_max_target_length(len(request.source_ids) + 1)
    return max(max_length, constrained_length + 1)


def _get_padded_source_length(ensemble: Ensemble, request: TranslationRequest) -> int:
    """Returns a power of two that also leaves space for the constraints of `request`."""
    length = pad_source_length(len(request.source_ids))
    while request.constraints and (
        ensemble.automaton_compiler.count_edges(request.constraints)
        > _EDGES_PER_SOURCE_TOKEN * length
        or _get_max_target_length(ensemble, request)
        > ensemble.statistics.get_max_target_length(length)
    ):
        length *= 2
    return length


def _split_bucket(
    bucket: list[TranslationRequest], shape: SearchShape, compute: ComputeConfig
) -> Iterator[tuple[SearchShape, list[TranslationRequest]]]:
    """Yields the shape and the requests of each call.

    A small bucket is decoded with one row per device. A larger one is split evenly, into enough
    batches to occupy all threads.
    """
    device_count = jax.local_device_count()
    total_row_count = device_count * shape.row_count
    is_small = len(bucket) <= total_row_count // get_dispatch_sizes().single_row_cost
    if is_small and not compute.is_sensitive_to_batch_size:
        shape = shape._replace(row_count=1, admission_size=1)
        batch_count = math.ceil(len(bucket) / device_count)
    else:
        batch_count = math.ceil(len(bucket) / (total_row_count * _QUEUE_SIZE_PER_ROW))
        if len(bucket) > 2 * total_row_count:
            batch_count += -batch_count % devices.CONCURRENT_CALL_COUNT
    return ((shape, bucket[index::batch_count]) for index in range(batch_count))


def _decode_batch(
    ensemble: Ensemble, source_length: int, shape: SearchShape, requests: list[TranslationRequest]
) -> CandidatesByRequest:
    """Runs one device call, with `requests` distributed round-robin over the devices' queues."""

    def create_candidate(tokens_T: np.ndarray, log_probability: float, score: float) -> Candidate:
        ids = tuple(tokens_T[tokens_T > EOS_ID].tolist())
        return Candidate(ids[::-1] if ensemble.right_to_left else ids, log_probability, score)

    device_count, queue_size = jax.local_device_count(), shape.row_count * _QUEUE_SIZE_PER_ROW
    request_by_index = {
        index % device_count * queue_size + index // device_count: request
        for index, request in enumerate(requests)
    }
    batch = _pad_requests(ensemble, request_by_index, device_count * queue_size, source_length)
    sampling = requests[0].sampling
    key = ensemble.architectures, shape, get_top_k_bound(sampling.top_k) if sampling else None
    results = call_with_cached_trace(
        compile_search(*key), key, ensemble.compute, ensemble.members, batch
    )
    tokens_BNT, log_probabilities_BN, scores_BN = jax.device_get(results)
    runtime.trim_heap()

    def list_candidates(index: int) -> list[Candidate]:
        """Omits duplicates, which arise if a hypothesis has a constraint's words twice."""
        columns = tokens_BNT[index], log_probabilities_BN[index].tolist(), scores_BN[index].tolist()
        candidates: dict[TokenIds, Candidate] = {}
        for candidate in map(create_candidate, *columns):
            if candidate.log_probability > -np.inf:
                candidates.setdefault(candidate.ids, candidate)
        return list(candidates.values())

    return {request: list_candidates(index) for index, request in request_by_index.items()}


def _pad_requests(
    ensemble: Ensemble,
    request_by_index: dict[int, TranslationRequest],
    batch_size: int,
    source_length: int,
) -> RequestBatch:
    """Returns `batch_size` requests as arrays, with padding at the indices that have none."""
    shortlist, sampling = ensemble.shortlist, request_by_index[0].sampling
    is_constrained = any(request.constraints for request in request_by_index.values())
    edge_count = _EDGES_PER_SOURCE_TOKEN * source_length * is_constrained
    shortlist_size = (
        shortlist.count_source_specific_ids(source_length, edge_count) if shortlist else 0
    )
    batch = RequestBatch(
        np.full((batch_size, source_length), PAD_ID, np.int32),
        np.zeros(batch_size, np.int32),
        _allocate_sampling_batch(sampling, batch_size) if sampling else None,
        np.zeros((batch_size, shortlist_size), np.int32) if shortlist else None,
        Automata.allocate(batch_size, edge_count) if is_constrained else None,
    )
    for index, request in request_by_index.items():
        ids = request.source_ids
        batch.source_BS[index, : len(ids) + 1] = [*ids, EOS_ID]
        batch.max_lengths_B[index] = _get_max_target_length(ensemble, request)
        if batch.sampling:
            batch.sampling.seeds_B2[index] = np.random.SeedSequence(request.seed).generate_state(2)
        subwords_E = np.zeros(0, np.int32)
        if batch.automata:
            ensemble.automaton_compiler.write_automaton(request.constraints, batch.automata, index)
            subwords_E = batch.automata.subwords_BE[index]
        if shortlist:
            selected_ids = shortlist.select_source_specific_ids(ids, shortlist_size, subwords_E)
            batch.shortlists_BC[index] = selected_ids
            if batch.automata:
                subwords_E[:] = shortlist.to_logit_indices(subwords_E, selected_ids)
    return batch


def _allocate_sampling_batch(options: SamplingOptions, batch_size: int) -> SamplingBatch:
    return SamplingBatch(
        np.zeros((batch_size, 2), np.uint32),
        np.full(batch_size, options.temperature, np.float32),
        np.full(batch_size, min(options.top_k or 0, np.iinfo(np.int32).max), np.int32),
    )
