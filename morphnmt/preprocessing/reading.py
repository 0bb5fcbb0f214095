"""Reads corpora once, in order, and does the cleaning that compares pairs with each other."""

import bisect
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from morphnmt.corpora.cleaning.alignment import find_misalignment, quantize_lengths
from morphnmt.corpora.cleaning.cleaner import check_languages, check_sides_differ
from morphnmt.corpora.cleaning.duplicates import HashSet, hash_pairs
from morphnmt.corpora.cleaning.sample import HashSample
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.parallel import ParallelCorpus, SentencePair
from morphnmt.corpora.readers import CorpusFile
from morphnmt.errors import LineCountError, UserError, prefix_user_errors
from morphnmt.morphology.tagging import Tagger
from morphnmt.preprocessing.chunks import Chunk, split_into_chunks

IndexedPair = tuple[int, SentencePair]

_CHECKED_PAIR_COUNT = 200
_MAX_MISALIGNED_FRACTION = 0.2


class CorpusReader:
    """Reads a concatenation of corpora, and refuses each one that is wrong as a whole.

    The attributes describe the pairs that have been read so far.
    """

    def __init__(
        self,
        cleaning: Cleaning,
        languages: Sequence[str],
        taggers: Sequence[Tagger | None],
        sample_size: int = 1,
    ) -> None:
        self._cleaning = cleaning
        self._languages = languages
        self._taggers = taggers
        self._hashes = HashSet()
        self._chunk_count = 0
        self.pair_count = 0
        self.distinct_pair_count = 0
        """The number of pairs that were not dropped as duplicates."""
        self.start_indices: list[int] = []
        """The index of each corpus's first pair."""
        self.misaligned_bounds: list[int] = []
        """The start and the stop of each misaligned range of pair indices."""
        self.sample = HashSample[IndexedPair](sample_size)
        """Distinct pairs with text on both sides."""

    def read_chunks(self, corpora: Sequence[ParallelCorpus]) -> Iterator[Chunk]:
        """Yields the chunks of all `corpora`, with the duplicates dropped."""
        for corpus in corpora:
            self.start_indices.append(self.pair_count)
            # Among several corpora, one file of untranslated pairs is no mistake in the command.
            may_be_copy = len(corpora) > 1 and isinstance(corpus, CorpusFile)
            yield from self._read_corpus(corpus, may_be_copy)

    def is_misaligned(self, pair_index: int) -> bool:
        """Returns whether `pair_index` is in one of the misaligned ranges."""
        return bisect.bisect(self.misaligned_bounds, pair_index) % 2 == 1

    def _read_corpus(self, corpus: ParallelCorpus, may_be_copy: bool) -> Iterator[Chunk]:
        count_error: LineCountError | None = None

        def read_pairs() -> Iterator[SentencePair]:
            nonlocal count_error
            try:
                yield from corpus.read(self._taggers)
            except LineCountError as error:  # raised below, with the line where the sides diverge
                count_error = error

        source_lengths, target_lengths = bytearray(), bytearray()
        corpus_sample = HashSample[IndexedPair](_CHECKED_PAIR_COUNT)
        for chunk in split_into_chunks(read_pairs(), self._chunk_count, self.pair_count):
            self._chunk_count += 1
            self.pair_count += len(chunk)
            source_lengths += quantize_lengths(chunk.source)
            target_lengths += quantize_lengths(chunk.target)
            hashes = hash_pairs(chunk.source, chunk.target)
            for sample in (self.sample, corpus_sample):
                sample.add_items(hashes, functools.partial(_get_nonempty_pair, chunk))
            if self._cleaning.duplicate:
                chunk = self._drop_duplicates(chunk, hashes)
            self.distinct_pair_count += len(chunk)
            yield chunk

        misalignment = find_misalignment(source_lengths, target_lengths)
        if count_error:
            raise UserError(f"{count_error}; {misalignment}") if misalignment else count_error
        with prefix_user_errors(corpus):
            pairs = [pair for _, pair in corpus_sample.list_items()]
            if self._cleaning.untranslated and not may_be_copy:
                check_sides_differ(self._languages, pairs)
            if self._cleaning.wrong_language:
                check_languages(self._languages, pairs)
            if misalignment and self._cleaning.misaligned:
                blocks, start = misalignment.blocks, self.start_indices[-1]
                if sum(map(len, blocks)) > _MAX_MISALIGNED_FRACTION * len(source_lengths):
                    raise UserError(
                        f"the sides are misaligned: {misalignment}; realign them, or set "
                        "Cleaning.misaligned=False"
                    )
                self.misaligned_bounds += [start + i for x in blocks for i in (x.start, x.stop)]

    def _drop_duplicates(self, chunk: Chunk, hashes: np.ndarray) -> Chunk:
        """A repeated pair with an empty side is left to `Limits`, which counts it as empty."""
        reasons: list[str | None] = [None] * len(chunk)
        for offset in np.flatnonzero(self._hashes.add_hashes(hashes)).tolist():
            if chunk.source[offset] and chunk.target[offset]:
                reasons[offset] = "duplicate"
        return chunk.drop_pairs(reasons)


def _get_nonempty_pair(chunk: Chunk, offset: int) -> IndexedPair | None:
    pair = chunk.get_pair(offset)
    return (chunk.input_range[offset], pair) if all(pair) else None
