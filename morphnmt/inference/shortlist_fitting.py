"""Learns a model's shortlist from its training data, and chooses its size on a dev set."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from morphnmt.formats.layout import SHORTLIST_FILE
from morphnmt.formats.tokens import UNK_ID, split_factors
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.frontend.alignment import IdPair
from morphnmt.inference.generation import pad_source_length
from morphnmt.inference.scoring import MAX_SCORED_LENGTH, score_tokens
from morphnmt.inference.shortlist import Shortlist
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.models.directory import ModelDirectory

_log = logging.getLogger(__name__)

_MIN_COMMON_COUNT = 1024
_IDS_PER_TOKEN = 4
_STORED_IDS_PER_SUBWORD = 64
_MAX_SHARD_COUNT = 10  # per data directory; shards are shuffled, so they are representative
_COUNT_DISCOUNT = 0.7
_CHANCE_FACTOR = 1.5  # times the co-occurrences that are expected of independent subwords
_MAX_DEV_PAIR_COUNT = 500  # per data directory
_MAX_MISSED_FRACTION = 0.007  # costs up to 0.1 BLEU


def benefits_from_shortlist(model: ModelDirectory) -> bool:
    """Returns whether the vocabulary is large enough for a shortlist to be the default."""
    return len(model.pipeline.subwords) >= 2 * _MIN_COMMON_COUNT


def write_shortlist(
    model: ModelDirectory, directories: Sequence[DataDirectory], precision: str = "float32"
) -> None:
    """Saves the result of `fit_shortlist` in `model`, which it runs in `precision`."""
    ensemble = Ensemble.from_weights([model], [model.load_best_weights()], precision)
    shortlist = fit_shortlist(ensemble, directories)
    shortlist.save(model.path)
    usage = "by default" if shortlist.is_default else "only with --shortlist"
    _log.info(f"Wrote {model.path / SHORTLIST_FILE}, which translate uses {usage}.")


def fit_shortlist(ensemble: Ensemble, directories: Sequence[DataDirectory]) -> Shortlist:
    """Returns the shortlist with the fewest common ids that suffices for the dev sets.

    It suffices if it has nearly all reference tokens that the model predicts. If that takes more
    than half of the vocabulary, the result is not the default.
    """
    shortlist = _count_cooccurrences(directories)
    dev_pairs = [pair for directory in directories for pair in _read_dev_pairs(directory)]
    probabilities = [np.exp(x[:-1]) for x in score_tokens(ensemble, dev_pairs)] if dev_pairs else []
    common_count = _MIN_COMMON_COUNT
    while 2 * common_count <= len(shortlist.ids_by_frequency):
        candidate = dataclasses.replace(shortlist, common_count=common_count, is_default=True)
        if get_missed_fraction(candidate, dev_pairs, probabilities) <= _MAX_MISSED_FRACTION:
            return candidate
        common_count *= 2
    return shortlist


def get_missed_fraction(
    shortlist: Shortlist, pairs: Sequence[IdPair], probabilities: Sequence[np.ndarray]
) -> float:
    """Returns the fraction of the target tokens' `probabilities` that lies outside `shortlist`."""
    missed = total = 1.0  # so that too few pairs never show a small fraction
    for (source_ids, target_ids), probabilities_T in zip(pairs, probabilities, strict=True):
        count = shortlist.count_source_specific_ids(pad_source_length(len(source_ids)))
        ids = [shortlist.common_ids, shortlist.select_source_specific_ids(source_ids, count)]
        subwords_T, _ = split_factors(np.array(target_ids, int), len(shortlist.ids_by_frequency))
        missed += probabilities_T[~np.isin(subwords_T, np.concatenate(ids))].sum()
        total += probabilities_T.sum()
    return missed / total


def _read_dev_pairs(directory: DataDirectory) -> list[IdPair]:
    """Returns evenly spaced pairs of the dev set, without EOS."""
    ids = directory.read_dev_set().ids
    pairs: list[IdPair] = [
        (source[:-1], target[:-1])
        for source, target in zip(ids.source, ids.target, strict=True)
        if max(len(source), len(target)) <= MAX_SCORED_LENGTH
    ]
    return pairs[:: len(pairs) // _MAX_DEV_PAIR_COUNT + 1]


def _count_cooccurrences(directories: Sequence[DataDirectory]) -> Shortlist:
    """Returns an untested shortlist, from the pairs in the first shards of `directories`."""
    subwords = directories[0].pipeline.subwords
    vocab_size, pair_count = len(subwords), 0
    cooccurrences = sparse.csr_array((vocab_size, vocab_size))
    source_counts, target_counts = np.zeros(vocab_size), np.zeros(vocab_size)
    for directory in directories:
        for pairs in map(directory.read_shard, range(len(directory.shards))[:_MAX_SHARD_COUNT]):
            source, target = (
                x.get_incidence_matrix(vocab_size) for x in (pairs.source, pairs.target)
            )
            cooccurrences += source.T @ target
            source_counts += source.sum(axis=0)
            target_counts += target.sum(axis=0)
            pair_count += source.shape[0]
    chance_rates = _CHANCE_FACTOR * target_counts / pair_count
    target_counts[: UNK_ID + 1] = np.inf
    ids_by_frequency = np.argsort(-target_counts, kind="stable").astype(np.int32)
    is_uncommon = np.isin(np.arange(vocab_size), ids_by_frequency[_MIN_COMMON_COUNT:])
    target_ids_VN = np.zeros((vocab_size, _STORED_IDS_PER_SUBWORD), np.int32)
    probabilities_VN = np.zeros(target_ids_VN.shape, np.float32)
    for source_id, (start, end) in enumerate(itertools.pairwise(cooccurrences.indptr)):
        ids, source_count = cooccurrences.indices[start:end], source_counts[source_id]
        counts = cooccurrences.data[start:end] - _COUNT_DISCOUNT - source_count * chance_rates[ids]
        counts = np.maximum(counts, 0) * is_uncommon[ids]
        top_indices = np.argsort(-counts, kind="stable")[: _STORED_IDS_PER_SUBWORD - 1]
        probabilities = counts[top_indices] / (source_count + 1)
        # Models copy names, so each row starts with the source subword itself.
        target_ids_VN[source_id, : len(top_indices) + 1] = source_id, *ids[top_indices]
        probabilities_VN[source_id, : len(top_indices) + 1] = 1, *probabilities
    return Shortlist(
        subwords.fingerprint,
        ids_by_frequency,
        target_ids_VN,
        probabilities_VN,
        _MIN_COMMON_COUNT,
        _IDS_PER_TOKEN,
        is_default=False,
    )
