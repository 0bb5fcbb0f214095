"""Aligns the words of a sentence and its translation, with forced decoding alone.

The evidence for a link is how much the log-probability of a target word falls when a source word
is deleted (prediction difference; Li et al. 2019). Adjacent links then reinforce each other, which
attaches articles and other predictable words. The constants were chosen on Multi30k `val` and
newstest2015, by agreement with eflomal.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from morphnmt.pipeline.fitted import LanguagePipeline, Pipeline

IdPair = tuple[Sequence[int], Sequence[int]]
TokenScorer = Callable[[Sequence[IdPair]], list[np.ndarray]]
"""Returns the log-probability of each target token of each pair, in reading order, then of EOS."""

WORD = regex.compile(r"[\p{L}\p{M}\p{N}--\p{Han}\p{Hiragana}]+(?:(?<=\d)[.,]\d+)*|\S", regex.V1)
"""The unit of alignment: a word, a number or a symbol."""

_PAIRS_PER_CALL = 256  # bounds memory
_COPY_EVIDENCE = 5.0  # in nats, for a word that is the same on both sides
_NULL_EVIDENCE = 1.0  # in nats, for a target word that translates no source word
_NEIGHBOR_EVIDENCE = 3.0  # in nats, from each diagonally adjacent link
_ITERATION_COUNT = 2
_EPSILON = 1e-9


class SentencePair(NamedTuple):
    """A source and its translation."""

    source_text: str
    source_ids: Sequence[int]
    target_text: str
    target_ids: Sequence[int]
    relevant_words: Sequence[int]
    """The indices of the source words to align. Each costs one forced decoding."""


def compute_evidence(
    pairs: Sequence[SentencePair], pipeline: Pipeline, score_tokens: TokenScorer
) -> Iterator[np.ndarray]:
    """Yields each pair's loss [S, T] in a target word's log-probability without a source word."""
    for start in range(0, len(pairs), _PAIRS_PER_CALL):
        batch = pairs[start : start + _PAIRS_PER_CALL]
        inputs = [list(_delete_each_word(pair, pipeline.source)) for pair in batch]
        scores = iter(score_tokens(list(itertools.chain(*inputs))))
        for pair, pair_inputs in zip(batch, inputs, strict=True):
            token_scores = np.array([next(scores)[:-1] for _ in pair_inputs])
            word_count = len(WORD.findall(pair.target_text))
            word_indices = get_word_indices(pipeline.target, pair.target_ids, word_count)
            word_scores = token_scores @ (word_indices[:, None] == np.arange(word_count))
            evidence_ST = np.zeros((len(WORD.findall(pair.source_text)), word_count))
            evidence_ST[list(pair.relevant_words)] = word_scores[0] - word_scores[1:]
            yield evidence_ST


def align_words(source_text: str, target_text: str, evidence_ST: np.ndarray) -> np.ndarray:
    """Returns the probability [S, T] that a target word translates a source word."""
    is_copy_ST = _find_copies(WORD.findall(source_text), WORD.findall(target_text))
    return _compute_link_probabilities(np.maximum(evidence_ST, 0) + _COPY_EVIDENCE * is_copy_ST)


def find_word_offsets(text: str) -> list[tuple[int, int]]:
    """Returns the start and the end of each `WORD` in `text`."""
    return [word.span() for word in WORD.finditer(text)]


def _delete_each_word(pair: SentencePair, source: LanguagePipeline) -> Iterator[IdPair]:
    """Yields the ids of `pair`, first with all source words, then without each relevant one."""
    word_count = len(WORD.findall(pair.source_text))
    word_indices = get_word_indices(source, pair.source_ids, word_count)
    for index in (-1, *pair.relevant_words):
        yield list(itertools.compress(pair.source_ids, word_indices != index)), pair.target_ids


def get_word_indices(side: LanguagePipeline, ids: Sequence[int], word_count: int) -> np.ndarray:
    """Returns the index of each token's word. A token without text belongs to the next word."""
    prefixes = [side.from_ids(ids[:length]) for length in range(len(ids) + 1)]
    indices, index = np.zeros(len(ids), int), word_count - 1
    for position in reversed(range(len(ids))):
        if prefixes[position + 1] != prefixes[position]:
            index = min(index, max(0, len(WORD.findall(prefixes[position + 1])) - 1))
        indices[position] = max(0, index)
    return indices


def _find_copies(source_words: Iterable[str], target_words: Iterable[str]) -> np.ndarray:
    """Returns [S, T], true for equal words that are too long to be equal by coincidence."""
    source_S, target_T = (
        np.array([x.lower() for x in side], str) for side in (source_words, target_words)
    )
    return (source_S[:, None] == target_T) & (np.char.str_len(target_T) > 3)


def _compute_link_probabilities(evidence_ST: np.ndarray) -> np.ndarray:
    """Distributes each target word over the source words, with the remainder for none."""
    # A deletion also lowers the scores of nearby target words, so each row's maximum counts most.
    maxima_S1 = evidence_ST.max(axis=1, keepdims=True, initial=0)
    weights_ST = evidence_ST = evidence_ST**2 / (maxima_S1 + _EPSILON)
    for _ in range(_ITERATION_COUNT):
        padded = np.pad(_normalize_columns(weights_ST), 1)
        totals_ST = evidence_ST + _NEIGHBOR_EVIDENCE * (padded[:-2, :-2] + padded[2:, 2:])
        weights_ST = totals_ST**2 / (totals_ST.sum(axis=1, keepdims=True) + _EPSILON)
    return _normalize_columns(weights_ST)


def _normalize_columns(weights_ST: np.ndarray) -> np.ndarray:
    return weights_ST / (weights_ST.sum(axis=0) + _NULL_EVIDENCE)
