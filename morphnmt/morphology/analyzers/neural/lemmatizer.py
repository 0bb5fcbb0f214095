"""The lemmatizer, which deletes a word's infix and final letters, and appends an ending.

A form from the treebank has its edit script in a table. For any other form, a network scores each
cut by the letters around it, and then the endings for the best cuts. Because it predicts these
separately, a stem change such as `mekon` to `mekko` generalizes to other suffixes.
Shape suffixes: C cuts, E embedding width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphnmt.formats.analyzer import AnalyzerRecord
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
    compute_keys,
    find_keys,
    index_feature_keys,
)
from morphnmt.text.tokenizer import LETTERS

MAX_CUT_LENGTH = 16
_WORDS_PER_BATCH = 128
_BEAM_SIZE = 4
_KNOWN_LEMMA_BONUS = 4.0
_KNOWN_HEAD_BONUS = 2.0
_HEAD_LENGTHS = range(4, 13)

# Each feature's start and end, relative to the cut.
_FAR = 1 << 30
_FEATURE_RANGES = np.array(
    [
        *((-length, 0) for length in (1, 2, 3, 4, 5, 7, _FAR)),
        *((0, length) for length in (1, 2, 4, _FAR)),
        *((-1, 2), (-2, 1), (-2, _FAR)),
    ]
)
# The word's prefixes are combined with the removal of the infix, and its suffixes with the length
# of the cut. These lengths include the boundary character.
_PREFIX_LENGTHS = np.array([1, 4, 6])
_SUFFIX_LENGTHS = np.array([1, 3])


class Cuts(NamedTuple):
    """Every candidate stem of some words, in the order of the words."""

    word_indices: np.ndarray
    removes_infix: np.ndarray
    lengths: np.ndarray
    """The number of final letters that each cut deletes."""
    feature_keys: np.ndarray


def is_word(form: str) -> bool:
    """Returns whether `form` ends in a letter. Any other form is its own lemma."""
    return bool(LETTERS.match(form[-1:]))


def enumerate_cuts(forms: Sequence[str], infixes: Sequence[str]) -> Cuts:
    """Returns the cuts of the lowercase `forms`, with and without their tags' `infixes`."""
    variants = [
        (index, removes_infix, form.replace(infix, "", removes_infix))
        for index, (form, infix) in enumerate(zip(forms, infixes, strict=True))
        for removes_infix in ((0, 1) if infix and infix in form and infix != form else (0,))
    ]
    word_indices, removes_infix, texts = zip(*variants, strict=True)
    words = HashedWords(texts)
    indices, lengths = np.nonzero(np.arange(MAX_CUT_LENGTH + 1) < words.lengths[:, None] - 2)
    offsets = (words.lengths[indices] - 1 - lengths)[:, None]
    hashes = words.hash_substrings(indices, *(offsets + x for x in _FEATURE_RANGES.T))
    variant_indices, ends = np.arange(len(texts)), words.lengths[:, None]
    prefixes = words.hash_substrings(variant_indices, np.array(0), _PREFIX_LENGTHS)
    suffixes = words.hash_substrings(variant_indices, ends - _SUFFIX_LENGTHS, ends)
    removals = np.array(removes_infix)[indices]
    keys = [
        compute_feature_keys(hashes, np.arange(len(_FEATURE_RANGES)) << 32),
        compute_feature_keys(prefixes[indices], (1 + removals[:, None]) << 40),
        compute_feature_keys(suffixes[indices], (1 + lengths[:, None]) << 48),
    ]
    return Cuts(np.array(word_indices)[indices], removals, lengths, np.hstack(keys))


def score_cuts(backend: Backend, weights: Weights, sums_CE: Array) -> tuple[Array, Array]:
    """Returns each cut's hidden vector and score, from the embeddings of its features and tag."""
    hidden = backend.apply_linear(weights["hidden"], backend.apply_dropout(backend.clip(sums_CE)))
    hidden = backend.clip(hidden, 0)
    return hidden, backend.apply_linear(weights["cut"], hidden)[..., 0]


def apply_edit_script(form: str, infix: str, cut_length: int, ending: str) -> str:
    """Returns the lemma that an edit script gives for `form`."""
    form = form.replace(infix, "", 1) if infix else form
    return form[: len(form) - cut_length] + ending


def compute_tag_salts(record: AnalyzerRecord) -> tuple[np.ndarray, np.ndarray]:
    """Returns two salts for each tag's table keys: its own, and that of its part of speech."""
    pos_indices = np.unique([tag.pos for tag in record.tags], return_inverse=True)[1]
    return np.arange(len(record.tags)) << 32, (len(record.tags) + pos_indices) << 32


def compute_lemma_keys(
    lemmas: Sequence[str], pos_salts: np.ndarray, head_lengths: Sequence[int] = ()
) -> np.ndarray:
    """Returns the keys of each of `lemmas`: the whole, then its last `head_lengths` letters."""
    words = HashedWords(lemmas)
    ends = words.lengths[:, None]
    starts = np.maximum(1, ends - 1 - np.array([_FAR, *head_lengths]))
    hashes = words.hash_substrings(np.arange(len(lemmas)), starts, ends)
    return compute_keys(hashes, pos_salts[:, None])


class Lemmatizer:
    """The trained lemmatizer, for the tags of `record`."""

    def __init__(self, record: AnalyzerRecord, weights: Weights) -> None:
        self._record = record
        self._weights = weights
        self._feature_rows = index_feature_keys(weights["vocabulary"])
        self._tag_salts, self._pos_salts = compute_tag_salts(record)

    def lemmatize(self, forms: Sequence[str], tag_ids: np.ndarray) -> list[str]:
        """Returns the lowercase lemma of each of the lowercase `forms`, given its tag."""
        hashes = HashedWords(forms).hash_words()
        tag_entries, pos_entries = (
            find_keys(self._weights["form_keys"], compute_keys(hashes, salts[tag_ids]))
            for salts in (self._tag_salts, self._pos_salts)
        )
        entries = np.where(tag_entries >= 0, tag_entries, pos_entries)
        script_ids = self._weights["form_scripts"][entries].tolist()
        lemmas = [
            apply_edit_script(form, *self._record.edit_scripts[script_id]) if is_known else form
            for form, script_id, is_known in zip(forms, script_ids, entries >= 0, strict=True)
        ]
        unknown = [i for i in np.flatnonzero(entries < 0).tolist() if is_word(forms[i])]
        for start in range(0, len(unknown), _WORDS_PER_BATCH):
            indices = unknown[start : start + _WORDS_PER_BATCH]
            predictions = self._predict_lemmas([forms[i] for i in indices], tag_ids[indices])
            for index, lemma in zip(indices, predictions, strict=True):
                lemmas[index] = lemma
        return lemmas

    def _predict_lemmas(self, forms: Sequence[str], tag_ids: np.ndarray) -> list[str]:
        """Selects among the candidates, with a bonus for a known lemma or a compound of one."""
        lemmas, word_indices, scores = self._generate_candidates(forms, tag_ids)
        keys = compute_lemma_keys(lemmas, self._pos_salts[tag_ids[word_indices]], _HEAD_LENGTHS)
        is_known = find_keys(self._weights["lemma_keys"], keys) >= 0
        scores += np.where(is_known[:, 0], _KNOWN_LEMMA_BONUS, _KNOWN_HEAD_BONUS * is_known.any(1))
        return [lemmas[index] for index in _select_best(scores, word_indices, 1)]

    def _generate_candidates(
        self, forms: Sequence[str], tag_ids: np.ndarray
    ) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Returns the network's best lemmas, each with the index of its form and its score."""
        weights, endings = self._weights, self._record.endings
        infixes = [self._record.tags[tag_id].infix for tag_id in tag_ids.tolist()]
        cuts = enumerate_cuts(forms, infixes)
        sums_CE = sum_embeddings(weights, self._feature_rows[cuts.feature_keys])
        sums_CE += weights["tags"][tag_ids[cuts.word_indices]]
        hidden, cut_scores = score_cuts(INFERENCE, weights, sums_CE)
        cut_indices = _select_best(cut_scores, cuts.word_indices, _BEAM_SIZE)

        logits = INFERENCE.apply_linear(weights["ending"], hidden[cut_indices])
        logits -= logits.max(axis=1, keepdims=True)
        rows, ending_ids = np.nonzero(logits > -_KNOWN_LEMMA_BONUS)
        row_scores = cut_scores[cut_indices] - np.log(np.exp(logits).sum(axis=1))
        scores, cut_indices = row_scores[rows] + logits[rows, ending_ids], cut_indices[rows]
        best = _select_best(scores, cuts.word_indices[cut_indices], _BEAM_SIZE)

        word_indices, removes_infix, lengths = (x[cut_indices[best]] for x in cuts[:3])
        columns = (x.tolist() for x in (word_indices, removes_infix, lengths, ending_ids[best]))
        lemmas = [
            apply_edit_script(forms[index], infixes[index] * removes, length, endings[ending_id])
            for index, removes, length, ending_id in zip(*columns, strict=True)
        ]
        return lemmas, word_indices, scores[best]


def _select_best(scores: np.ndarray, word_indices: np.ndarray, count: int) -> np.ndarray:
    """Returns the indices of up to `count` best `scores` for each of the sorted `word_indices`.

    It omits scores that no bonus could make the best.
    """
    starts = np.searchsorted(word_indices, np.arange(word_indices[-1] + 1))
    thresholds = np.maximum.reduceat(scores, starts) - _KNOWN_LEMMA_BONUS
    indices = np.flatnonzero(scores > thresholds[word_indices])
    kept_words = word_indices[indices]
    ranks = np.arange(len(indices)) - np.searchsorted(kept_words, kept_words)
    return indices[np.lexsort((-scores[indices], kept_words))][ranks < count]
