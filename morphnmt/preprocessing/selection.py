"""Selects the training pairs and the dev set, before the text pipeline runs."""

import bisect
import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from morphnmt.corpora.cleaning.cleaner import Cleaner
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.corpora.parallel import ParallelCorpus, SentencePair, get_sentence_key
from morphnmt.corpora.readers import read_sentences
from morphnmt.errors import UserError
from morphnmt.morphology.tagging import Tagger
from morphnmt.preprocessing.chunks import Chunk
from morphnmt.preprocessing.corpus_runner import CorpusRunner
from morphnmt.preprocessing.reading import CorpusReader
from morphnmt.text.lines import normalize_line

DevSize = Annotated[int, Meta(ge=1, le=100_000)]

_FITTING_SAMPLE_SIZE = 5000
_CANDIDATES_PER_DEV_PAIR = 4
_DEFAULT_DEV_SIZE = 1000
_MAX_DEFAULT_DEV_FRACTION = 0.05


@dataclass(frozen=True)
class Holdout:
    """A dev set that is taken from the clean training pairs."""

    size: int | None
    """By default 1,000 pairs, or 5 % of a small corpus."""
    seed: int


@dataclass(frozen=True)
class _OverlapFilter:
    """Drops the held-out pairs, and those that repeat a sentence of a dev or test set."""

    held_out_pairs: frozenset[SentencePair]
    reason_by_key: Mapping[str, str]

    def get_drop_reason(self, source: str, target: str) -> str | None:
        if (source, target) in self.held_out_pairs:
            return "held_out"
        get_reason = self.reason_by_key.get
        return get_reason(get_sentence_key(source)) or get_reason(get_sentence_key(target))


class PairSelector:
    """Reads the training corpora into a runner, and then queues the filters that they need."""

    def __init__(
        self,
        dev: ParallelCorpus | Holdout,
        excluded_paths: Sequence[Path],
        cleaning: Cleaning,
        limits: Limits,
        languages: Sequence[str],
        taggers: Sequence[Tagger | None],
    ) -> None:
        """Reads a given dev set and `excluded_paths` at once, so that their errors come first."""
        self._cleaning = cleaning
        self._limits = limits
        self._languages = languages
        self._holdout = dev if isinstance(dev, Holdout) else None
        self._given_dev_pairs: list[SentencePair] = []
        sample_size = _FITTING_SAMPLE_SIZE
        if isinstance(dev, Holdout):
            sample_size = max(sample_size, _CANDIDATES_PER_DEV_PAIR * (dev.size or 0))
        else:
            reader = CorpusReader(
                dataclasses.replace(cleaning, duplicate=False), languages, taggers
            )
            for chunk in reader.read_chunks([dev]):
                self._given_dev_pairs += map(chunk.get_pair, range(len(chunk)))
        self._excluded_keys = {
            get_sentence_key(normalize_line(line))
            for path in excluded_paths
            for line in read_sentences(path, (languages[0], languages[1]))
        } - {""}
        self._reader = CorpusReader(cleaning, languages, taggers, sample_size)

    def read_chunks(self, corpora: Sequence[ParallelCorpus]) -> Iterator[Chunk]:
        """Yields the chunks of the training `corpora`, which the runner must exhaust."""
        return self._reader.read_chunks(corpora)

    def select_pairs(self, runner: CorpusRunner) -> list[SentencePair]:
        """Returns the dev pairs, and queues the filters of normalized text on `runner`."""
        sample = [pair for _, pair in self._reader.sample.list_items()[:_FITTING_SAMPLE_SIZE]]
        cleaner = Cleaner.fit(self._cleaning, self._languages, sample)
        held_out_pairs = self._hold_out_pairs(self._holdout, cleaner) if self._holdout else []
        dev_pairs = held_out_pairs or self._given_dev_pairs
        reason_by_key = dict.fromkeys(self._excluded_keys, "excluded")
        if self._cleaning.in_dev:
            keys = filter(None, map(get_sentence_key, itertools.chain.from_iterable(dev_pairs)))
            reason_by_key |= dict.fromkeys(keys, "in_dev")
        overlap_filter = _OverlapFilter(
            frozenset((str(source), str(target)) for source, target in held_out_pairs),
            reason_by_key,
        )
        runner.drop_ranges(np.array(self._reader.misaligned_bounds, int), "misaligned")
        runner.filter_pairs(self._limits.get_character_drop_reason)
        runner.filter_pairs(overlap_filter.get_drop_reason)
        runner.filter_pairs(cleaner.get_drop_reason)
        return dev_pairs

    @property
    def start_indices(self) -> list[int]:
        """The index of the first pair of each training corpus."""
        return self._reader.start_indices

    def _hold_out_pairs(self, holdout: Holdout, cleaner: Cleaner) -> list[SentencePair]:
        sample = self._reader.sample.list_items()
        candidates = [
            pair
            for index, pair in sample
            if not self._reader.is_misaligned(index)
            and not self._limits.get_character_drop_reason(*pair)
            and not self._limits.get_token_drop_reason(*pair)  # counts words, as the text is raw
            and not cleaner.get_drop_reason(*pair)
            and self._excluded_keys.isdisjoint(map(get_sentence_key, pair))
        ]
        if len(candidates) < (holdout.size or 1):
            raise UserError(
                f"cannot hold out dev_size={holdout.size or 1:,} pairs: only "
                f"{len(candidates):,} of {len(sample):,} sampled pairs pass the filters"
            )
        clean_pair_count = self._reader.distinct_pair_count * len(candidates) / len(sample)
        default_size = min(_DEFAULT_DEV_SIZE, int(_MAX_DEFAULT_DEV_FRACTION * clean_pair_count))
        order = np.random.default_rng(holdout.seed).permutation(len(candidates))
        return [candidates[index] for index in order[: holdout.size or max(1, default_size)]]


def format_dropped_pairs(start_indices: Sequence[int], chunk: Chunk) -> bytes:
    """Returns the lines of `dropped.jsonl` for `chunk`. Corpora and pairs are numbered from 1."""
    corpus_number = bisect.bisect(start_indices, chunk.input_range.start)
    records = (
        {
            "reason": reason,
            "corpus": corpus_number,
            "pair": index - start_indices[corpus_number - 1] + 1,
            "source": source,
            "target": target,
        }
        for index, reason, (source, target) in chunk.list_dropped_pairs()
    )
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
