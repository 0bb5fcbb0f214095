"""Converts lines to segments, and the variants of segments to source ids."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.glossary.matching import Glossary
from morphnmt.inference.frontend.alignment import TokenScorer
from morphnmt.inference.frontend.segments import Segment, Segmenter, SplitLine, TextOptions
from morphnmt.inference.frontend.stand_ins import StandIns
from morphnmt.inference.frontend.variants import (
    ATTEMPT_COUNT,
    Variant,
    VariantBuilder,
    has_optional_words,
)
from morphnmt.inference.requests import MAX_CONSTRAINT_COUNT, TokenIds
from morphnmt.morphology.words import create_tagged_line
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.truecaser import KEEP_CASE

_MIN_LOWERCASE_FRACTION = 0.01


class Source(NamedTuple):
    """A variant of a segment, with its ids."""

    segment: Segment
    variant: Variant
    ids: TokenIds


EncodedLine = list[str | Source]
"""A line's literal text and the first variant of each of its segments, in order."""


class SourceEncoder:
    """Converts source text to ids that resemble the training data described by `statistics`."""

    def __init__(
        self, pipeline: Pipeline, statistics: CorpusStatistics, score_tokens: TokenScorer
    ) -> None:
        self._pipeline = pipeline
        self._statistics = statistics
        self.max_length = max(1, statistics.max_input_length - 1)
        self._segmenter = Segmenter(pipeline, self.max_length)
        stand_ins = StandIns(pipeline, score_tokens, self._segmenter.typography.normalize_text)
        self._builder = VariantBuilder(
            pipeline.source.language, pipeline.target.language, stand_ins
        )

    def encode_lines(
        self, lines: Sequence[str], options: TextOptions, glossaries: Sequence[Glossary | None] = ()
    ) -> list[EncodedLine]:
        """Splits `lines` into segments that are no longer than the training sources.

        `glossaries` is empty, or has an entry for each line.
        """
        pairs = itertools.zip_longest(lines, glossaries)
        return self._encode_split_lines(
            [self._segmenter.split_line(line, options, glossary) for line, glossary in pairs]
        )

    def encode_segments(
        self, segments: Sequence[Segment], attempt: int, omit_words: bool = False
    ) -> list[Source]:
        """Returns one variant of each segment. `VariantBuilder` describes the arguments."""
        variants = [self._builder.create_variant(x, attempt, omit_words) for x in segments]
        texts = [
            variant.text if x.analyses is None else create_tagged_line(variant.text, x.analyses)
            for x, variant in zip(segments, variants, strict=True)
        ]
        return list(map(Source, segments, variants, self.to_ids(texts)))

    def encode_all_variants(self, source: Source) -> set[TokenIds]:
        """Returns the ids of every variant that may be tried for the segment of `source`."""
        sources = [source]
        if has_optional_words(source.segment):
            sources += self.encode_segments([source.segment], 0, omit_words=True)
        for attempt in range(1, ATTEMPT_COUNT if source.variant.slots else 0):
            sources += self.encode_segments([source.segment], attempt)
        return {source.ids for source in sources}

    def to_ids(self, texts: Sequence[str]) -> list[TokenIds]:
        """Returns the ids of each of `texts`, without splitting or adapting it."""
        return list(map(self.drop_rare_case_marker, self._pipeline.source.batch_to_ids(texts)))

    def drop_rare_case_marker(self, ids: Sequence[int]) -> TokenIds:
        """Removes a leading `KEEP_CASE`, if the model would translate it as a word."""
        is_rare = self._statistics.lowercase_fraction < _MIN_LOWERCASE_FRACTION
        has_marker = self._pipeline.subwords.get_marker_id(KEEP_CASE) in ids[:1]
        return tuple(ids[1:] if is_rare and has_marker else ids)

    def _encode_split_lines(self, lines: Sequence[SplitLine]) -> list[EncodedLine]:
        segments = [item for line in lines for item in line if isinstance(item, Segment)]
        sources = self.encode_segments(segments, attempt=0)
        items: dict[Segment, EncodedLine] = {source.segment: [source] for source in sources}
        long_segments = [
            source.segment
            for source in sources
            if (
                len(source.ids) > self.max_length
                or len(source.variant.terms) > MAX_CONSTRAINT_COUNT
            )
            and len(source.segment.source.text) > 1
        ]
        if long_segments:
            halves = self._encode_split_lines(
                list(map(self._segmenter.bisect_segment, long_segments))
            )
            items.update(zip(long_segments, halves, strict=True))
        return [
            [x for item in line if item for x in ([item] if isinstance(item, str) else items[item])]
            for line in lines
        ]


def iterate_sources(lines: Iterable[EncodedLine]) -> Iterator[Source]:
    """Yields the sources of `lines`, in order."""
    return (item for line in lines for item in line if isinstance(item, Source))


def list_lines(lines: Iterable[str]) -> list[str]:
    """Returns `lines` as a list. Rejects a string, which would be iterated by character."""
    if isinstance(lines, str):
        raise TypeError(f"expected a list of lines, got the string {lines[:40]!r}")
    return list(lines)
