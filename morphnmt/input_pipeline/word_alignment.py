"""Aligns the content words of sentence pairs, with no other data than those pairs.

Two IBM Model 1 directions with a diagonal prior are trained to agree (Liang et al. 2006). The
arithmetic is limited to correctly rounded operations, so that all hosts get the same links.
"""

from typing import NamedTuple

import numpy as np

from morphnmt.formats.sequences import TokenSequences, concatenate_ranges
from morphnmt.formats.tokens import split_factors
from morphnmt.pipeline.fitted import LanguagePipeline
from morphnmt.text.tokenizer import LETTERS

_MAX_WORD_FRACTION = 0.002  # a more frequent word is a function word
_MAX_ALWAYS_CONTENT_COUNT = 500  # in a small corpus, all words exceed that fraction
_MAX_WORDS_PER_SENTENCE = 64  # bounds the quadratic cost
_HASH_MULTIPLIER = 1_000_003
_ITERATION_COUNT = 4
_DIAGONAL_TENSION = 30
_NULL_PROBABILITY = 0.002
_SMOOTHING_COUNT = 0.5
_MIN_POSTERIOR = 0.5


class Words(NamedTuple):
    """The content words of some sentences, as arrays with one element for each."""

    sentences: np.ndarray
    starts: np.ndarray
    """The index of the word's first token in its sentence."""
    ends: np.ndarray
    types: np.ndarray
    """An id that is equal for words with equal subwords."""
    positions: np.ndarray
    """The word's center, as a fraction of its sentence."""


class Links(NamedTuple):
    """Target words, each with the range of source tokens that it translates."""

    target_indices: np.ndarray
    """Ascending indices into `Words`."""
    source_starts: np.ndarray
    source_ends: np.ndarray


class WordFinder:
    """Finds the content words in the token ids of `side`."""

    def __init__(self, side: LanguagePipeline) -> None:
        self._boundaries = side.word_boundaries
        has_letters = [bool(LETTERS.fullmatch(x.removeprefix("▁"))) for x in side.subwords.pieces]
        markers = {x for stage in side.morphology_stages for x in stage.markers}
        is_marker = [piece.removeprefix("▁") in markers for piece in side.subwords.pieces]
        self._is_marker_V = np.array(is_marker)
        self._is_word_part_V = (
            np.array(has_letters) | is_marker | (np.array(side.subwords.pieces) == "▁")
        )

    def find_words(self, sequences: TokenSequences) -> Words:
        """Returns the words of `sequences` that have only letters, and are not very frequent."""
        subwords, _ = split_factors(sequences.ids, len(self._is_word_part_V))
        offsets = concatenate_ranges(0, sequences.lengths)
        joins_previous_V, joins_next_V = self._boundaries
        is_inner = joins_previous_V[subwords] | np.roll(joins_next_V[subwords], 1)
        starts = np.flatnonzero(~is_inner | (offsets == 0))
        lengths = np.diff(starts, append=len(subwords))
        # Without tags and suffixes, the forms of a word share their statistics.
        terms = np.where(self._is_marker_V[subwords], 0, subwords).astype(np.int64)
        hashes = np.add.reduceat(terms * (terms * _HASH_MULTIPLIER + 1), starts)
        _, types, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        max_count = max(_MAX_ALWAYS_CONTENT_COUNT, _MAX_WORD_FRACTION * len(starts))
        is_content = np.logical_and.reduceat(self._is_word_part_V[subwords], starts)
        is_content &= counts[types] <= max_count
        sentences = np.repeat(np.arange(len(sequences)), sequences.lengths)[starts]
        word_counts = np.bincount(sentences, is_content)
        is_content &= word_counts[sentences] <= _MAX_WORDS_PER_SENTENCE
        starts = offsets[starts]
        positions = (starts + lengths / 2) / sequences.lengths[sentences]
        words = sentences, starts, starts + lengths, types, positions
        return Words(*(x[is_content] for x in words))


def align_words(source: Words, target: Words) -> Links:
    """Returns the links on which both directions agree.

    A link includes adjacent source words that also align to its target word, as for a compound.
    """
    first_sources = np.searchsorted(source.sentences, target.sentences)
    source_counts = np.searchsorted(source.sentences, target.sentences, "right") - first_sources
    # A cell is a source and a target word of the same pair.
    cell_sources = concatenate_ranges(first_sources, source_counts)
    cell_targets = np.repeat(np.arange(len(source_counts)), source_counts)
    source_given_target, target_given_source = compute_posteriors(
        source, target, cell_sources, cell_targets
    )
    # Padding lets the first and the last source word look at a neighbor.
    target_by_source = np.full(len(source.sentences) + 1, -1)
    is_confident = target_given_source > _MIN_POSTERIOR
    target_by_source[cell_sources[is_confident]] = cell_targets[is_confident]
    is_link = is_confident & (source_given_target > _MIN_POSTERIOR)
    sources, targets = cell_sources[is_link], cell_targets[is_link]
    touches_next = np.append(source.ends[:-1] == source.starts[1:], False)
    firsts = sources - (touches_next[sources - 1] & (target_by_source[sources - 1] == targets))
    lasts = sources + (touches_next[sources] & (target_by_source[sources + 1] == targets))
    return Links(targets, source.starts[firsts], source.ends[lasts])


def compute_priors(source_positions: np.ndarray, target_positions: np.ndarray) -> np.ndarray:
    """Returns weights that decrease with the distance from the diagonal."""
    distances = source_positions - target_positions
    return 1 / (1 + _DIAGONAL_TENSION * distances * distances)


def compute_posteriors(
    source: Words, target: Words, cell_sources: np.ndarray, cell_targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each cell's probability among those of its target word, and of its source word."""
    source_types, target_types = source.types[cell_sources], target.types[cell_targets]
    keys = source_types * (target_types.max(initial=0) + 1) + target_types
    _, type_pairs = np.unique(keys, return_inverse=True)
    priors = compute_priors(source.positions[cell_sources], target.positions[cell_targets])
    source_frequencies = np.bincount(source.types)[source_types] + _SMOOTHING_COUNT
    target_frequencies = np.bincount(target.types)[target_types] + _SMOOTHING_COUNT

    def normalize_weights(weights: np.ndarray, words: np.ndarray) -> np.ndarray:
        return weights / (np.bincount(words, weights)[words] + _NULL_PROBABILITY)

    counts = priors
    for _ in range(_ITERATION_COUNT):
        weights = priors * np.bincount(type_pairs, counts)[type_pairs]
        source_given_target = normalize_weights(weights / source_frequencies, cell_targets)
        target_given_source = normalize_weights(weights / target_frequencies, cell_sources)
        counts = np.sqrt(source_given_target * target_given_source)
    return source_given_target, target_given_source
