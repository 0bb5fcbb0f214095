"""Reads, writes and samples line-aligned parallel text."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from morphnmt.corpora.parsers.input_file import Format, InputFile, open_input
from morphnmt.corpora.parsers.segments import Role, Segments, align_segments, load_segments
from morphnmt.errors import UserError
from morphnmt.morphology.conllu import read_tagged_lines
from morphnmt.morphology.tagging import Tagger
from morphnmt.text.lines import normalize_line, open_line_writer, read_parallel

SentencePair = tuple[str, str]
PairReader = Callable[[], Iterable[SentencePair]]

_PAIRS_PER_BLOCK = 10_000
_OUTER_PUNCTUATION = " .,:;!?…¿¡\"'„“”‘’«»-–—•。！？"
_NON_BLANK = re.compile(r"[^\s\ufeff]")


class ParallelCorpus(Protocol):
    """A source of sentence pairs. `str` gives its name for messages."""

    @property
    def paths(self) -> tuple[Path, Path]:
        """The file of the source and of the target, which may be the same."""

    def read(self, taggers: Sequence[Tagger | None] = (None, None)) -> Iterator[SentencePair]:
        """Yields the pairs, without trailing blank ones. Raises `UserError` if there are none."""

    def swap_sides(self) -> "ParallelCorpus":
        """Returns the same corpus with source and target exchanged."""


@dataclass(frozen=True)
class ParallelFiles:
    """The two line-aligned files of a parallel corpus: plain text, CoNLL-U or SGML."""

    source: Path
    target: Path

    @property
    def paths(self) -> tuple[Path, Path]:
        """The path of each side."""
        return self.source, self.target

    def read(self, taggers: Sequence[Tagger | None] = (None, None)) -> Iterator[SentencePair]:
        """Yields the pairs, with CoNLL-U analyses for a side whose tagger reads them."""
        with open_input(self.source) as source_file, open_input(self.target) as target_file:
            sources, targets = _read_sides(source_file, target_file, taggers)
            pairs = read_parallel(*self.paths, [lambda _: sources, lambda _: targets])
            pairs = _strip_trailing_blank_pairs(pairs)
            if (first_pair := next(pairs, None)) is None:
                raise UserError(f"{self} are empty")
            yield first_pair
            yield from pairs

    def write(self, pairs: Iterable[SentencePair]) -> None:
        """Writes `pairs`, replacing each file atomically."""
        remaining_pairs = iter(pairs)
        with (
            open_line_writer(self.source) as write_source,
            open_line_writer(self.target) as write_target,
        ):
            while block := list(itertools.islice(remaining_pairs, _PAIRS_PER_BLOCK)):
                write_source([source for source, _ in block])
                write_target([target for _, target in block])

    def swap_sides(self) -> "ParallelFiles":
        """Returns the same files with source and target exchanged."""
        return ParallelFiles(self.target, self.source)

    def __str__(self) -> str:
        return f"{self.source} and {self.target}"


def get_sentence_key(line: str) -> str:
    """Returns the form in which a normalized training sentence is compared with held-out ones."""
    return line.lower().strip(_OUTER_PUNCTUATION)


def sample_pairs(
    read_pairs: PairReader,
    sample_size: int | None,
    held_out_count: int = 0,
    excludes_sentences: bool = False,
) -> Iterator[SentencePair]:
    """Yields a deterministic random sample of the corpus, in corpus order.

    In one fixed permutation, the first `held_out_count` pairs are held out for validation or
    testing, and the next `sample_size`, or all if it is None, are sampled. Duplicates of held-out
    pairs are then removed from the sample, and with `excludes_sentences`, of either of their sides.
    """

    def get_keys(pair: SentencePair) -> Iterable[object]:
        lines = tuple(map(normalize_line, pair))
        return (
            [lines, *filter(None, map(get_sentence_key, lines))] if excludes_sentences else [lines]
        )

    pair_count = sum(1 for _ in read_pairs())
    if (required_count := held_out_count + (sample_size or 1)) > pair_count:
        raise UserError(f"cannot take {required_count:,} pairs from a corpus of {pair_count:,}")
    ranks = np.random.default_rng(0).permutation(pair_count)
    held_out = itertools.compress(read_pairs(), ranks < held_out_count)
    held_out_keys = {key for pair in held_out for key in get_keys(pair)}
    max_rank = required_count if sample_size else pair_count
    candidates = itertools.compress(read_pairs(), ranks < max_rank)
    return (pair for pair in candidates if held_out_keys.isdisjoint(get_keys(pair)))


def _read_sides(
    source_file: InputFile, target_file: InputFile, taggers: Sequence[Tagger | None]
) -> tuple[Iterator[str], Iterator[str]]:
    """Returns the lines of each file. Two SGML files are aligned by id, in the target's order."""
    if source_file.format is target_file.format is Format.SGML and not any(
        tagger and tagger.requires_conllu for tagger in taggers
    ):
        sources, targets = _load_sgml(source_file, "source"), _load_sgml(target_file, "reference")
        lines = align_segments(source_file.path, sources, target_file.path, list(targets), True)
        return iter(lines), iter(targets.values())
    return (
        _read_side(source_file, "source", taggers[0]),
        _read_side(target_file, "reference", taggers[1]),
    )


def _read_side(file: InputFile, role: Role, tagger: Tagger | None) -> Iterator[str]:
    if file.format not in (Format.TEXT, Format.SGML):
        raise UserError(
            f"{file.path} is {file.format.value}, so it cannot be one side of a corpus; "
            "pass a file with both sides as --train or --dev"
        )
    if tagger and tagger.requires_conllu:
        return read_tagged_lines(file.path)
    return (
        iter(_load_sgml(file, role).values()) if file.format is Format.SGML else file.read_lines()
    )


def _load_sgml(file: InputFile, role: Role) -> Segments:
    """Returns the segments of the first translator."""
    return next(iter(load_segments(file, role).values()))


def _strip_trailing_blank_pairs(pairs: Iterable[SentencePair]) -> Iterator[SentencePair]:
    blank_pair, blank_count = ("", ""), 0
    for pair in pairs:
        if _NON_BLANK.search(pair[0]) or _NON_BLANK.search(pair[1]):
            if blank_count:
                yield from itertools.repeat(blank_pair, blank_count)
                blank_count = 0
            yield pair
        else:
            blank_pair, blank_count = pair, blank_count + 1
