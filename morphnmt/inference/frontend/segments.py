"""Splits a line into segments for the model, and literal text that is copied."""

import dataclasses
import html
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from morphnmt.glossary.markup import unmask_terms
from morphnmt.glossary.matching import Glossary, TermMatch
from morphnmt.inference.frontend.terms import restore_acronyms
from morphnmt.morphology.words import Analyses, get_analyses
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text import locales
from morphnmt.text.casing import Recaser
from morphnmt.text.lines import normalize_line
from morphnmt.text.numbers import QUANTITY_SUFFIX, UNIT_SYMBOL, find_numbers
from morphnmt.text.sentences import find_central_boundary, find_sentence_starts
from morphnmt.text.spans import SPAN_MARK, Escapes, MaskedText, Span, SpanKind, mask_spans
from morphnmt.text.typography import Typography, remove_invisible_characters

_MAX_SPAN_COUNT = 64  # bounds the quadratic cost and the recursion depth of placing tags
_LINE_SEPARATOR = regex.compile(r"[\n\r\v\f\x1c-\x1f\x85\u2028\u2029]")
_LETTER = regex.compile(r"\p{L}")
_LEADING_RUN = regex.compile(rf"[\s{SPAN_MARK}]*+")
_TRAILING_RUN = regex.compile(rf"(?r)[\s{SPAN_MARK}]*+")
_SECTION_NUMBER = rf"\d++(?:\.\d\d?+\b)++\.?(?!{QUANTITY_SUFFIX})(?= \p{{Lu}})"
_LIST_MARKER = regex.compile(rf"(?:[-–—]|\(?(?:\d{{1,3}}|[a-z])\)|{_SECTION_NUMBER})\s++")
_ITEM_NUMBER = regex.compile(r"\d{1,3}\.\s++")
_SENTENCE_PUNCTUATION = regex.compile(r"[\p{Sentence_Terminal}¿¡…]")
_LONE_NUMBER = regex.compile(rf"\W*+\d[\d.,\s]*+(?:{UNIT_SYMBOL})?\W*+")
_LONE_ACRONYM = regex.compile(r"\W*+(\p{Lu}{2,4})\W*+")


class TextOptions(NamedTuple):
    """The steps to apply to a line."""

    split_sentences: bool = True
    adapt_text: bool = True
    """Whether to protect spans and numbers, and to convert case and typography."""


@dataclass(frozen=True, eq=False)
class Segment:
    """A sentence, or a part of one that is too long for the model."""

    source: MaskedText
    text: str = ""
    """`source.text` in the case and typography of the training data."""
    escapes: Escapes = dataclasses.field(default_factory=dict)
    analyses: Analyses | None = None
    is_adapted: bool = True
    is_continuation: bool = False
    """Whether the segment starts inside a sentence."""
    glossary: Glossary | None = None

    def find_terms(self, text: str) -> list[TermMatch]:
        """Returns the terms of `glossary` in `text`."""
        return [] if self.glossary is None else self.glossary.find_terms(text)


SplitLine = list[str | Segment]
"""A line's literal text and its segments, in order."""


class Segmenter:
    """Splits source lines for a model with `pipeline` and at most `max_length` source tokens."""

    def __init__(self, pipeline: Pipeline, max_length: int) -> None:
        source = pipeline.source
        self._pipeline = pipeline
        self._max_length = max_length
        self.typography = Typography(pipeline.subwords.pieces, source.language, bool(source.tagger))
        self._recaser = Recaser(source.language, pipeline.subwords, source.lowercase_words)

    def split_line(
        self, line: str, options: TextOptions, glossary: Glossary | None = None
    ) -> SplitLine:
        """Returns the literal text and the segments of `line`."""
        is_adapted = options.adapt_text and not self._pipeline.source.pretokenized
        if is_adapted:
            text = _LINE_SEPARATOR.sub(" ", line.rstrip("\r\n").replace("\ufeff", ""))
            masked, escapes = mask_spans(text, self.typography.is_known)
            if glossary is not None and masked.spans:
                masked = unmask_terms(masked, glossary)
            if _LETTER.search(masked.text):
                masked = MaskedText(remove_invisible_characters(masked.text), masked.spans)
        else:
            text = normalize_line(line)
            spans = [Span(SPAN_MARK, SpanKind.POINT) for _ in range(text.count(SPAN_MARK))]
            masked, escapes = MaskedText(text, spans), {}
        template = Segment(masked, "", escapes, get_analyses(line), is_adapted, glossary=glossary)
        breaks = [offset for offset, span in masked.locate_spans() if span.kind is SpanKind.BREAK]
        blocks = masked.split(offset + step for offset in breaks for step in (0, 1))
        return [
            item
            for block in blocks
            for sentence in (
                self._split_sentences(block, template) if options.split_sentences else [block]
            )
            for item in self._create_segments(sentence, template)
        ]

    def bisect_segment(self, segment: Segment) -> SplitLine:
        """Splits `segment` in two at least, preferably between clauses, and outside terms."""
        offset = find_central_boundary(text := segment.source.text)
        for start, end, *_ in segment.find_terms(text):
            if start < offset < end and (start or end < len(text)):
                offset = start or end
        first, second = segment.source.split([offset])
        continuation = dataclasses.replace(segment, is_continuation=True)
        return [
            *self._create_segments(first, segment),
            *self._create_segments(second, continuation),
        ]

    def _split_sentences(self, block: MaskedText, template: Segment) -> Iterator[MaskedText]:
        def get_proxy(span: Span) -> str:
            if punctuation := _SENTENCE_PUNCTUATION.match(html.unescape(span.text)):
                return punctuation[0]
            return SPAN_MARK if span.kind in (SpanKind.WORD, SpanKind.CONJUNCTION) else " "

        starts = find_sentence_starts(
            block.restore_spans(get_proxy),
            self._pipeline.source.language,
            self._recaser.is_usually_lowercase,
        )
        if starts and (terms := template.find_terms(block.text)):
            inner_offsets = {x for start, end, *_ in terms for x in range(start + 1, end)}
            starts = [start for start in starts if start not in inner_offsets]
        openers = {offset for offset, span in block.locate_spans() if span.kind is SpanKind.OPEN}
        for index in range(len(starts)):
            while starts[index] - 1 in openers:
                starts[index] -= 1
        return block.split(starts)

    def _create_segments(self, masked: MaskedText, template: Segment) -> SplitLine:
        """Returns the sentence `masked` as literal edges around a segment like `template`."""
        if not template.is_adapted and not masked.text.strip():
            return [masked.restore_spans()]
        if (
            template.is_adapted
            and not self._has_translatable_words(masked.text)
            and not template.find_terms(masked.text)
        ):
            return [self._convert_lone_number(masked).restore_spans()]
        start, end = _find_translatable_range(masked)
        if template.is_adapted and not template.is_continuation:
            marker = _LIST_MARKER.match(masked.text, start)
            if not locales.has_period_ordinals(self._pipeline.source.language):
                marker = marker or _ITEM_NUMBER.match(masked.text, start)
            if marker and _LETTER.search(masked.text, marker.end()):
                start = marker.end()
        prefix, source, suffix = masked.split([start, end])
        segment = dataclasses.replace(template, source=source, text=source.text)
        if source.text.count(" ") > 2 * self._max_length or len(source.spans) > _MAX_SPAN_COUNT:
            return [prefix.restore_spans(), *self.bisect_segment(segment), suffix.restore_spans()]
        if template.is_adapted:
            text = self._recaser.recase_sentence(self.typography.normalize_text(source.text))
            if text != source.text:
                text = restore_acronyms(text, source.text, segment.find_terms(source.text))
            segment = dataclasses.replace(segment, text=text)
        return [prefix.restore_spans(), segment, suffix.restore_spans()]

    def _has_translatable_words(self, text: str) -> bool:
        if acronym := _LONE_ACRONYM.fullmatch(text):
            return self._recaser.is_usually_lowercase(acronym[1])
        return bool(_LETTER.search(text)) and not _LONE_NUMBER.fullmatch(text)

    def _convert_lone_number(self, masked: MaskedText) -> MaskedText:
        """Converts the separators if `masked` is one number, as in a cell of a table."""
        if _LONE_NUMBER.fullmatch(text := masked.text):
            languages = self._pipeline.source.language, self._pipeline.target.language
            if len(numbers := list(find_numbers(text, *languages))) == 1:
                text = text[: numbers[0].start] + numbers[0].translation + text[numbers[0].end :]
        return MaskedText(text, masked.spans)


def _find_translatable_range(masked: MaskedText) -> tuple[int, int]:
    """Returns the offsets without the whitespace and the spans that must stay at either edge."""
    text = masked.text
    leading_run, trailing_run = _LEADING_RUN.match(text), _TRAILING_RUN.match(text)
    assert leading_run and trailing_run
    start, end = leading_run.end(), max(leading_run.end(), trailing_run.start())
    located_spans = list(masked.locate_spans())
    for offset, span in located_spans:
        is_attached = any(map(str.isalnum, text[max(0, offset - 1) : offset + 2]))
        is_affix = span.kind is SpanKind.POINT and is_attached and not span.text.startswith("<")
        if span.kind is SpanKind.WORD or (is_affix and not _SENTENCE_PUNCTUATION.match(span.text)):
            start, end = min(start, offset), max(end, offset + 1)
    inner_spans = {span for offset, span in located_spans if start <= offset < end}
    for offset, span in located_spans:
        if span.matching_span in inner_spans:
            start, end = min(start, offset), max(end, offset + 1)
    return start, end
