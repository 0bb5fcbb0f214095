"""Chunks of a parallel corpus, the unit of parallel work, and the transforms that apply to them."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from morphnmt.corpora.parallel import SentencePair
from morphnmt.morphology.tagging import Tagger
from morphnmt.morphology.words import Analyses, create_tagged_line, get_analyses
from morphnmt.text.lines import normalize_line
from morphnmt.text.stage import Stage

CountFunction = Callable[[Iterable[str]], Counter[str]]
"""Counts items, such as tokens, in lines of text."""
PairFilter = Callable[[str, str], str | None]
"""Returns the reason to drop a source and target, or None to keep them."""

SIDES = ("source", "target")
# A constant, so that no result depends on the number of workers.
_PAIRS_PER_CHUNK = 5000


@dataclass(frozen=True)
class Chunk:
    """Consecutive sentence pairs. `index` is the chunk's position in the corpus."""

    index: int
    source: Sequence[str]
    target: Sequence[str]
    input_analyses: Mapping[str, Sequence[Analyses | None]]
    """Each line's analyses from a CoNLL-U file, by side. Tagging a side removes its entry."""
    input_range: range
    """The indices in the corpus of the chunk's pairs, including the dropped ones."""
    input_text: bytes
    """Their normalized sources and then targets, as lines. Bytes are the fastest to pickle."""
    drop_reasons: Mapping[int, str]
    """The reason for each dropped pair, by its index in the corpus."""

    def __len__(self) -> int:
        return len(self.source)

    @property
    def pair_indices(self) -> list[int]:
        """The index in the corpus of each remaining pair."""
        return [index for index in self.input_range if index not in self.drop_reasons]

    def get_pair(self, offset: int) -> SentencePair:
        """Returns the remaining pair at `offset`, with its analyses attached to the lines."""

        def get_line(side: str) -> str:
            line, analyses = getattr(self, side)[offset], self.input_analyses[side][offset]
            return line if analyses is None else create_tagged_line(line, analyses)

        return get_line("source"), get_line("target")

    def apply_stage(self, side: str, stage: Stage) -> "Chunk":
        """Returns a copy with `side` encoded by `stage`."""
        lines = list(map(stage.encode, getattr(self, side)))
        return dataclasses.replace(self, **{side: lines})  # type: ignore[arg-type]

    def apply_tagger(self, side: str, tagger: Tagger) -> "Chunk":
        """Returns a copy with `side` tagged by `tagger`."""
        analyses = dict(self.input_analyses)
        lines = tagger.tag_lines(getattr(self, side), analyses.pop(side))
        return dataclasses.replace(self, input_analyses=analyses, **{side: lines})  # type: ignore[arg-type]

    def filter_pairs(self, get_drop_reason: PairFilter) -> "Chunk":
        """Returns a copy without the pairs for which `get_drop_reason` returns a reason."""
        return self.drop_pairs(list(map(get_drop_reason, self.source, self.target)))

    def drop_ranges(self, bounds: np.ndarray, reason: str) -> "Chunk":
        """Returns a copy without some ranges of pair indices. `bounds` has each start and stop."""
        is_inside = bounds.searchsorted(self.pair_indices, side="right") % 2
        return self.drop_pairs([reason if flag else None for flag in is_inside.tolist()])

    def drop_pairs(self, reasons: Sequence[str | None]) -> "Chunk":
        """Returns a copy with only the pairs whose entry in `reasons` is None."""
        if not any(reasons):
            return self
        keep_mask = [reason is None for reason in reasons]
        new_reasons = zip(self.pair_indices, reasons, strict=True)
        return dataclasses.replace(
            self,
            source=list(itertools.compress(self.source, keep_mask)),
            target=list(itertools.compress(self.target, keep_mask)),
            input_analyses={
                side: list(itertools.compress(analyses, keep_mask))
                for side, analyses in self.input_analyses.items()
            },
            drop_reasons={
                **self.drop_reasons,
                **{i: reason for i, reason in new_reasons if reason},
            },
        )

    def compute_counts(self, side: str, count_function: CountFunction) -> Counter[str]:
        """Returns the result of `count_function` for the lines of `side`."""
        return count_function(getattr(self, side))

    def count_drop_reasons(self) -> Counter[str]:
        """Returns the number of dropped pairs, by reason."""
        return Counter(self.drop_reasons.values())

    def list_dropped_pairs(self) -> list[tuple[int, str, SentencePair]]:
        """Returns the index, the reason and the normalized text of each dropped pair, in order."""
        lines = self.input_text.split(b"\n")
        sources, targets = lines[: len(self.input_range)], lines[len(self.input_range) :]
        return [
            (index, self.drop_reasons[index], (source.decode(), target.decode()))
            for index, source, target in zip(self.input_range, sources, targets, strict=True)
            if index in self.drop_reasons
        ]


ChunkTransform = tuple[Callable[..., Chunk], tuple[object, ...]]
"""A method of `Chunk` that returns a chunk, and its arguments."""


def apply_transforms(chunk: Chunk, transforms: Iterable[ChunkTransform]) -> Chunk:
    """Returns `chunk` after each of `transforms`, in order."""
    for method, arguments in transforms:
        chunk = method(chunk, *arguments)
    return chunk


def split_into_chunks(
    pairs: Iterator[SentencePair], first_chunk_index: int = 0, first_pair_index: int = 0
) -> Iterator[Chunk]:
    """Yields `pairs` normalized, with the analyses separated from the lines that carry them."""
    batches = iter(lambda: list(itertools.islice(pairs, _PAIRS_PER_CHUNK)), [])
    for index, batch in enumerate(batches):
        lines_by_side = dict(zip(SIDES, zip(*batch, strict=True), strict=True))
        source, target = (list(map(normalize_line, lines)) for lines in lines_by_side.values())
        analyses = {side: list(map(get_analyses, lines)) for side, lines in lines_by_side.items()}
        start = first_pair_index + index * _PAIRS_PER_CHUNK
        input_range, text = range(start, start + len(batch)), "\n".join(source + target).encode()
        yield Chunk(first_chunk_index + index, source, target, analyses, input_range, text, {})
