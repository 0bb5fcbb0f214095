"""The tagger: sums of substring embeddings, bidirectional LSTMs, and a softmax over whole tags.

Shape suffixes: W word types, G feature groups, F features, E embedding width, T positions, B rows,
D model width.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from morphnmt.morphology.analyzers.neural.backend import (
    INFERENCE,
    Array,
    Backend,
    Weights,
    sum_embeddings,
)
from morphnmt.morphology.analyzers.neural.hashing import (
    HashedWords,
    compute_feature_keys,
    index_feature_keys,
)
from morphnmt.morphology.words import to_lowercase

GROUP_COUNT = 3
CASING_COUNT = 5  # The first three are lowercase, capitalized and uppercase.
_SYMBOL_CASING = 3
_INITIAL_CASING = 4  # Truecasing lowercases a sentence's first word, so its casing is ignored.
# Larger batches exceed the cache, and malloc returns their arrays to the operating system.
_TOKENS_PER_BATCH = 1024
_WORDS_PER_BATCH = 128
_DIGITS = re.compile(r"\d+")

# Each feature's start and end, negative from the word's end. Both boundary characters count.
_END = 1 << 30
_FEATURE_RANGES = np.array(
    [
        [(0, _END), *((0, -length) for length in range(1, 7))],  # the word and its stems
        [(-length, _END) for length in range(2, 9)],  # suffixes
        [(0, 3), (0, 4), (0, 6), (-5, -2), (-6, -3), (-7, -4), (-9, -6)],  # prefixes and infixes
    ]
)


def compute_word_features(tokens: Sequence[str]) -> np.ndarray:
    """Returns the feature keys [W, G, F] of `tokens`."""
    words = HashedWords(
        [x if x.isalpha() else _DIGITS.sub("0", x) for x in map(to_lowercase, tokens)]
    )
    starts, ends = (
        offsets + (offsets < 0) * words.lengths[:, None]
        for offsets in _FEATURE_RANGES.reshape(-1, 2).T
    )
    hashes = words.hash_substrings(np.arange(len(tokens)), starts, ends)
    return compute_feature_keys(hashes).reshape(-1, *_FEATURE_RANGES.shape[:2])


class IndexedTokens(NamedTuple):
    """The concatenated tokens of some sentences."""

    types: list[str]
    type_indices: np.ndarray
    casings: np.ndarray
    sentence_ranges: list[range]


def index_tokens(sentences: Sequence[Sequence[str]]) -> IndexedTokens:
    """Returns the word types of the non-empty `sentences`, and each token's type and casing."""
    indices: dict[str, int] = {}
    type_indices = np.array([indices.setdefault(x, len(indices)) for xs in sentences for x in xs])
    casings = np.array(
        [x[:1].isupper() + x[1:].isupper() if x[:1].isalnum() else _SYMBOL_CASING for x in indices]
    )[type_indices]
    offsets = [0, *itertools.accumulate(map(len, sentences))]
    casings[offsets[:-1]] = _INITIAL_CASING
    return IndexedTokens(
        list(indices), type_indices, casings, list(map(range, offsets, offsets[1:]))
    )


def pack_sentences(sentence_ranges: Sequence[range], row_length: int) -> np.ndarray:
    """Returns the token indices [B, T] of rows of whole sentences, with -1 between and after them.

    `sentence_ranges` has each sentence's token indices, which must fit `row_length`.
    """
    queue = collections.deque(sorted(sentence_ranges, key=len))
    rows = []
    while queue:
        row = [*queue.pop()]
        while queue and len(row) + len(queue[0]) < row_length:
            fits_longest = len(row) + len(queue[-1]) < row_length
            row += [-1, *(queue.pop() if fits_longest else queue.popleft())]
        rows.append(row + [-1] * (row_length - len(row)))
    return np.array(rows)


def encode_words(backend: Backend, weights: Weights, sums_WGE: Array) -> Array:
    """Returns each word's vector without context, from the sums of its features' embeddings."""
    x = backend.clip(sums_WGE.reshape(*sums_WGE.shape[:-2], -1))
    return backend.clip(backend.apply_linear(weights["word"], backend.apply_dropout(x)), 0)


def encode_context(backend: Backend, weights: Weights, x_TBD: Array, mask_TB: Array) -> Array:
    """Returns the input of the tag softmax. `mask_TB` is 0 between sentences, and otherwise 1."""
    for name in sorted(weights["layers"]):
        inputs_TBD = backend.clip(backend.apply_dropout(x_TBD))
        outputs = [
            _run_lstm(backend, weights["layers"][name][direction], inputs_TBD, mask_TB, reverse)
            for direction, reverse in (("forward", False), ("backward", True))
        ]
        x_TBD = x_TBD + backend.xp.concatenate(outputs, axis=-1)
    x_TBD = backend.clip(backend.apply_dropout(x_TBD))
    return backend.clip(backend.apply_linear(weights["bottleneck"], x_TBD))


def _run_lstm(
    backend: Backend, weights: Weights, x_TBD: Array, mask_TB: Array, reverse: bool
) -> Array:
    """Runs an LSTM with coupled input and forget gates, and an algebraic sigmoid."""
    kernel = weights["recurrent"]["kernel"]
    width = len(kernel)

    def run_step(state: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        (cell, output), (projected_input, mask_B1) = state, inputs
        gates = backend.multiply(output, kernel)
        gates += projected_input
        gates /= backend.xp.sqrt(gates * gates + 1)
        candidate, input_gate, output_gate = (
            gates[:, i * width : (i + 1) * width] for i in range(3)
        )
        cell = (cell + (0.5 * input_gate + 0.5) * (candidate - cell)) * mask_B1
        output = cell * (output_gate + 1)
        return (cell, output), output

    zeros = backend.xp.zeros((x_TBD.shape[1], width), np.float32)
    inputs = backend.apply_linear(weights["input"], x_TBD), mask_TB[..., None]
    return backend.scan(run_step, (zeros, zeros), inputs, reverse)


class NeuralTagger:
    """The trained tagger."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._feature_rows = index_feature_keys(weights["vocabulary"])

    def predict_tags(self, tokens: IndexedTokens) -> np.ndarray:
        """Returns the id of each token's most probable tag."""
        weights = self._weights
        words_WD = np.concatenate(list(map(self._encode_types, _split_batches(tokens.types))))
        tag_ids = np.empty(len(tokens.type_indices), np.int64)
        for indices_TB in _pack_batches(tokens.sentence_ranges):
            mask_TB = indices_TB >= 0
            x_TBD = words_WD[tokens.type_indices[indices_TB]]
            x_TBD += weights["casings"][tokens.casings[indices_TB]]
            outputs = encode_context(INFERENCE, weights, x_TBD, mask_TB.astype(np.float32))[mask_TB]
            tag_ids[indices_TB[mask_TB]] = np.concatenate(
                [
                    INFERENCE.multiply(x, weights["tags"]).argmax(axis=1)
                    for x in _split_batches(outputs)
                ]
            )
        return tag_ids

    def _encode_types(self, types: Sequence[str]) -> np.ndarray:
        rows_WGF = self._feature_rows[compute_word_features(types)]
        return encode_words(INFERENCE, self._weights, sum_embeddings(self._weights, rows_WGF))


def _pack_batches(sentence_ranges: Sequence[range]) -> Iterator[np.ndarray]:
    """Yields token indices [T, B]. Each batch has the row length of its longest sentence."""
    ranges = sorted(sentence_ranges, key=len)
    while ranges:
        row_length, token_count, batch = len(ranges[-1]), 0, []
        while ranges and token_count < _TOKENS_PER_BATCH:
            batch.append(ranges.pop())
            token_count += len(batch[-1]) + 1
        yield pack_sentences(batch, row_length).T


def _split_batches(words: Array) -> list[Array]:

    return [words[i : i + _WORDS_PER_BATCH] for i in range(0, len(words), _WORDS_PER_BATCH)]
