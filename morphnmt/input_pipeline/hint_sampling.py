"""Adds lemma hints for random words to training pairs, so that a model learns to follow them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.tokens import split_factors
from morphnmt.glossary.hints import Hint, HintWriter
from morphnmt.glossary.lemmas import LemmaEncoder
from morphnmt.input_pipeline.word_alignment import WordFinder, align_words
from morphnmt.pipeline.fitted import Pipeline

_MAX_LINK_RATE = 0.6
_PHRASE_RATE = 0.4
"""The probability that a hint continues with the next word, if that is adjacent on both sides."""
_CONTRADICTION_RATE = 0.4
_MAX_CACHE_SIZE = 1 << 19


class HintSampler:
    """Adds hints to up to `fraction` of the pairs, which have the token ids of `pipeline`."""

    def __init__(self, pipeline: Pipeline, fraction: float) -> None:
        self._fraction = fraction
        self._word_finders = WordFinder(pipeline.source), WordFinder(pipeline.target)
        self._pieces = pipeline.subwords.pieces
        self._writer = HintWriter(pipeline.subwords)
        self._encode_lemmas = LemmaEncoder(pipeline.target).encode_lemmas
        self._lemma_ids: dict[tuple[int, ...], Sequence[int]] = {}

    def __call__(
        self, pairs: SequencePairs, max_length: int, rng: np.random.Generator
    ) -> SequencePairs:
        """Returns `pairs` with hints. A source that would exceed `max_length` is unchanged."""
        if not len(indices := np.flatnonzero(rng.random(len(pairs)) < self._fraction)):
            return pairs
        sample = pairs.take(indices)
        sources = [ids[:-1] for ids in sample.source]
        all_hints = self._sample_hints(sample, rng)
        self._add_contradictions(all_hints, sources, rng)
        for index, hints in all_hints.items():
            if len(ids := self._writer.insert_hints(sources[index], hints)) < max_length:
                sources[index] = ids
        order = np.arange(len(pairs))
        order[indices] = len(pairs) + np.arange(len(indices))
        all_sources = TokenSequences.concatenate([pairs.source, TokenSequences.from_lists(sources)])
        return SequencePairs(all_sources.take(order), pairs.target)

    def _sample_hints(
        self, pairs: SequencePairs, rng: np.random.Generator
    ) -> dict[int, list[Hint]]:
        """Returns the hints of each pair that has any, in source order."""
        target_words = self._word_finders[1].find_words(pairs.target)
        indices, source_starts, source_ends = align_words(
            self._word_finders[0].find_words(pairs.source), target_words
        )
        sentences, starts, ends = (x[indices] for x in target_words[:3])
        is_adjacent = (sentences == np.roll(sentences, 1)) & (starts == np.roll(ends, 1))
        is_adjacent &= (source_starts == np.roll(source_ends, 1)) | (
            source_ends == np.roll(source_starts, 1)
        )
        is_selected = rng.random(len(indices)) < _MAX_LINK_RATE * rng.random(len(pairs))[sentences]
        is_continuation = is_adjacent & np.roll(is_selected, 1)
        is_continuation &= rng.random(len(indices)) < _PHRASE_RATE
        is_selected |= is_continuation
        columns = sentences, starts, ends, source_starts, source_ends, is_continuation
        links = np.stack(columns, axis=1)[is_selected].tolist()
        targets = list(pairs.target)
        lemmas = self._get_lemma_ids([tuple(targets[x][start:end]) for x, start, end, *_ in links])
        hints: dict[int, list[Hint]] = defaultdict(list)
        for (sentence, _, _, start, end, continues), ids in zip(links, lemmas, strict=True):
            if continues:
                first = hints[sentence].pop()
                start, end, ids = min(start, first.start), max(end, first.end), [*first.ids, *ids]
            hints[sentence].append(Hint(start, end, ids))
        return {sentence: sorted(items) for sentence, items in hints.items()}

    def _add_contradictions(
        self, all_hints: dict[int, list[Hint]], sources: list[list[int]], rng: np.random.Generator
    ) -> None:
        """Gives some hints the source words of others, so that a hint overrides a known word.

        Both have the same ending, which usually keeps the grammatical number.
        """
        groups = defaultdict(list)
        for sentence, hints in all_hints.items():
            for index, (start, end, *_) in enumerate(hints):
                ids = sources[sentence][start:end]
                subword, tag = split_factors(ids[-1], len(self._pieces))
                groups[self._pieces[subword][-1], tag].append((hints, index, ids))
        for group in groups.values():
            for member in np.flatnonzero(rng.random(len(group)) < _CONTRADICTION_RATE):
                hints, index, _ = group[member]
                hints[index] = hints[index]._replace(source_ids=group[rng.integers(len(group))][2])

    def _get_lemma_ids(self, words: list[tuple[int, ...]]) -> list[Sequence[int]]:
        if len(self._lemma_ids) > _MAX_CACHE_SIZE:
            self._lemma_ids.clear()
        new_words = list(set(words) - self._lemma_ids.keys())
        self._lemma_ids.update(zip(new_words, self._encode_lemmas(new_words), strict=True))
        return [self._lemma_ids[word] for word in words]
