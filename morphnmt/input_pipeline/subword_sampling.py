"""Subword sampling (Kudo 2018), reproducible from a seed.

sentencepiece's own sampler cannot be seeded from TensorFlow. So tensorflow-text lists each word's
best segmentations and NumPy samples one. A unigram model scores words independently, so sampling
each word is equivalent to sampling the whole sentence.
"""

import functools
import itertools
import os
from typing import Any

import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences, get_start_offsets
from morphnmt.formats.tokens import EOS_ID
from morphnmt.text.subwords import Subwords


@functools.cache
def import_tensorflow() -> Any:
    """Returns TensorFlow without accelerators. Call it only where needed: it takes seconds."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"  # importing JAX has already set a default
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # oneDNN logs at any level
    import tensorflow as tf

    for device_type in ("GPU", "TPU"):  # their memory is reserved for JAX
        tf.config.set_visible_devices([], device_type)
    return tf


class SubwordSampler:
    """Resegments each word as one of its `candidate_count` best segmentations.

    A candidate's probability is proportional to its unigram probability to the power `alpha`.
    """

    def __init__(self, subwords: Subwords, candidate_count: int, alpha: float) -> None:
        import_tensorflow()
        import tensorflow_text

        self._subwords = subwords
        self._candidate_count = candidate_count
        self._piece_logits = alpha * np.array(subwords.scores)
        self._is_word_start = np.array([piece.startswith("▁") for piece in subwords.pieces])
        self._is_word_start[EOS_ID] = True
        self._tokenizer = tensorflow_text.SentencepieceTokenizer(
            subwords.model, nbest_size=candidate_count, return_nbest=True
        )

    def __call__(
        self, pairs: SequencePairs, max_length: int, rng: np.random.Generator
    ) -> SequencePairs:
        """Returns `pairs` resegmented. A sequence that would exceed `max_length` is unchanged."""
        return SequencePairs(
            self._sample_sequences(pairs.source, max_length, rng),
            self._sample_sequences(pairs.target, max_length, rng),
        )

    def _sample_sequences(
        self, sequences: TokenSequences, max_length: int, rng: np.random.Generator
    ) -> TokenSequences:
        is_start = self._is_word_start[sequences.ids]
        ids = sequences.ids.tolist()
        bounds = itertools.pairwise([*np.flatnonzero(is_start).tolist(), len(ids)])
        word_types: dict[tuple[int, ...], int] = {}
        type_indices = np.array(
            [word_types.setdefault(tuple(ids[start:end]), len(word_types)) for start, end in bounds]
        )
        candidates, counts = self._list_candidates(list(word_types))
        words = candidates.take(self._sample_indices(candidates, counts, type_indices, rng))

        words_per_sentence = np.add.reduceat(is_start, get_start_offsets(sequences.lengths))
        lengths = np.add.reduceat(words.lengths, get_start_offsets(words_per_sentence))
        is_too_long = lengths > max_length
        return TokenSequences.concatenate([TokenSequences(words.ids, lengths), sequences]).take(
            np.arange(len(sequences)) + is_too_long * len(sequences)
        )

    def _list_candidates(self, words: list[tuple[int, ...]]) -> tuple[TokenSequences, np.ndarray]:
        """Returns the segmentations of all `words` in order, and their number per word."""
        texts = [self._subwords.detokenize_escaped(word) for word in words]
        split_mask = [bool(text) and text not in self._subwords.markers for text in texts]
        # A word may have fewer candidates than requested, so the empty segmentation of ""
        # terminates each word's list.
        queries = [query for text in itertools.compress(texts, split_mask) for query in (text, "")]
        segmentations = iter(self._tokenizer.tokenize(queries).to_list() if queries else [])
        candidates_by_word = [
            list(itertools.takewhile(bool, segmentations)) if can_split else [word]
            for word, can_split in zip(words, split_mask, strict=True)
        ]
        candidates = list(itertools.chain.from_iterable(candidates_by_word))
        ids = np.fromiter(itertools.chain.from_iterable(candidates), np.int32)
        lengths = np.array(list(map(len, candidates)))
        return TokenSequences(ids, lengths), np.array(list(map(len, candidates_by_word)))

    def _sample_indices(
        self,
        candidates: TokenSequences,
        counts: np.ndarray,
        type_indices: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Returns a sampled index into `candidates` for each word occurrence in `type_indices`."""
        logits = np.full((len(counts), self._candidate_count), -np.inf)
        logits[np.arange(self._candidate_count) < counts[:, None]] = np.add.reduceat(
            self._piece_logits[candidates.ids], get_start_offsets(candidates.lengths)
        )
        cumulative_weights = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
        cdf = (cumulative_weights / cumulative_weights[:, -1:]).astype(np.float32)[type_indices]
        ranks = (rng.random((len(type_indices), 1)) >= cdf).sum(axis=1)
        return get_start_offsets(counts)[type_indices] + ranks
