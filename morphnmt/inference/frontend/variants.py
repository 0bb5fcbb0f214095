"""Creates the plain sentences that a model may be given for a segment."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from morphnmt.glossary.matching import TermMatch
from morphnmt.inference.frontend.segments import Segment
from morphnmt.inference.frontend.stand_ins import StandIns
from morphnmt.text import locales
from morphnmt.text.casing import EMPHASIS_END, EMPHASIS_START
from morphnmt.text.numbers import Number, find_numbers
from morphnmt.text.spans import SPAN_MARK, Span, SpanKind

ATTEMPT_COUNT = 4
_MARK = regex.compile(f"[{SPAN_MARK}{EMPHASIS_START}{EMPHASIS_END}]")
# A tag may be inside a word, unless it touches a digit, another tag or a change of case.
_WORD_BOUNDARY_TAG = regex.compile(rf"(?<=\d).|.[\d{SPAN_MARK}]|(?<=\p{{Ll}}).\p{{Lu}}")
_WORD_END = regex.compile(r"[\s.,;:!?)]|$")
_CLOSING_PUNCTUATION = regex.compile(r"\s*+[.,;:!?)]")


class Slot(NamedTuple):
    """A protected span or a number, and the word that represents it in a variant."""

    content: Span | Number
    offset: int
    stand_in: str | None
    """The word to expect in the translation. None for a number that the model gets as written."""

    @property
    def text(self) -> str:
        """The text that the final translation must have."""
        return self.content.text if isinstance(self.content, Span) else self.content.translation


class Anchor(NamedTuple):
    """A span that a variant omits. An empty pair of spans encloses words that were in capitals."""

    span: Span
    offset: int
    has_space_before: bool
    has_space_after: bool
    """Also true before closing punctuation."""


class Variant(NamedTuple):
    """A segment as plain text, with the offsets of what was replaced or omitted."""

    text: str
    slots: Sequence[Slot] = ()
    anchors: Sequence[Anchor] = ()
    terms: Sequence[TermMatch] = ()


class VariantBuilder:
    """Creates variants for the translation from `source_language` into `target_language`."""

    def __init__(self, source_language: str, target_language: str, stand_ins: StandIns) -> None:
        self._languages = source_language, target_language
        self._stand_ins = stand_ins

    def create_variant(self, segment: Segment, attempt: int, omit_words: bool = False) -> Variant:
        """Returns the variant with the stand-ins of `attempt`, which is below `ATTEMPT_COUNT`.

        Attempt 0 has numbers as written. With `omit_words`, no span has a stand-in.
        """
        source = segment.text
        numbers = list(find_numbers(source, *self._languages)) if segment.is_adapted else []
        terms = segment.find_terms(_MARK.sub(" ", source))
        numbers = [x for x in numbers if not _has_overlap(terms, x.start, x.end)]
        if not numbers and not _MARK.search(source):
            return Variant(source, terms=terms)
        used_words = set(regex.findall(r"\p{L}+|\d+", source.lower()))

        def select_stand_in(ranked_words: Iterator[str], skip_count: int) -> str | None:
            unused_words = (word for word in ranked_words if word.lower() not in used_words)
            if word := next(itertools.islice(unused_words, skip_count, None), None):
                used_words.add(word.lower())
            return word

        def create_slot(content: Span | Number) -> tuple[str, str | None] | None:
            """Returns the word for the source and that for `Slot.stand_in`, if there is a slot."""
            if isinstance(content, Number):
                ranked_numbers = self._stand_ins.rank_numbers(content.value)
                word = select_stand_in(ranked_numbers, attempt - 1) if attempt else None
                return word or source[content.start : content.end], word
            if content.kind is SpanKind.CONJUNCTION:
                source_word, target_word = map(locales.get_conjunction, self._languages)
                return (source_word, target_word) if source_word and target_word else None
            if content.kind is SpanKind.WORD and not omit_words:
                word = select_stand_in(iter(self._stand_ins.names), attempt)
                return (word, word) if word else None
            return None

        items = [(number.start, number.end, number) for number in numbers]
        text, slots, anchors, offset, is_separated = "", [], [], 0, False
        for start, end, content in sorted([*items, *_locate_spans(segment)], key=lambda x: x[0]):
            text = _append_text(text, source[offset:start], is_separated)
            is_separated &= offset == start
            offset = end
            if words := create_slot(content):
                is_span = isinstance(content, Span)
                text = _append_text(text, words[0], is_separated or is_span)
                slots.append(Slot(content, len(text) - len(words[0]), words[1]))
                is_separated = is_span
            elif isinstance(content, Span):
                if _CLOSING_PUNCTUATION.match(source, end):
                    text = text.rstrip()
                has_space_before = not start or source[start - 1].isspace()
                has_space_after = bool(_WORD_END.match(source, end))
                if content.kind is SpanKind.WORD:  # its neighbors may differ in the translation
                    has_space_before |= not _MARK.match(source[start - 1])
                    has_space_after |= not _MARK.match(source, end)
                anchors.append(
                    Anchor(content, len(text.rstrip()), has_space_before, has_space_after)
                )
                is_tag = content.kind in (SpanKind.OPEN, SpanKind.CLOSE)
                is_separated |= not is_tag or bool(_WORD_BOUNDARY_TAG.match(source, start))
        text = _append_text(text, source[offset:], is_separated)
        # Without its tags, `<b>brake</b> pad` is one term. A stand-in is never a term.
        terms = [
            match
            for match in segment.find_terms(text)
            if not any(_has_overlap([match], x.offset, x.offset + 1) for x in slots)
        ]
        return Variant(text, slots, anchors, terms)


def has_optional_words(segment: Segment) -> bool:
    """Returns whether `omit_words` changes the variants of `segment`."""
    return any(span.kind is SpanKind.WORD for span in segment.source.spans)


def _locate_spans(segment: Segment) -> Iterator[tuple[int, int, Span | Number]]:
    """Yields the offsets and the span of each mark in `segment.text`."""
    spans, emphasis = iter(segment.source.spans), None
    for mark in _MARK.finditer(segment.text):
        if mark[0] == EMPHASIS_START:
            span = emphasis = Span("", SpanKind.OPEN)
        else:
            span = Span("", SpanKind.CLOSE, emphasis) if mark[0] == EMPHASIS_END else next(spans)
        yield mark.start(), mark.end(), span


def _has_overlap(matches: Sequence[TermMatch], start: int, end: int) -> bool:
    return any(match.start < end and start < match.end for match in matches)


def _append_text(text: str, suffix: str, is_separated: bool) -> str:
    needs_space = is_separated and text[-1:].isalnum() and suffix[:1].isalnum()
    return text + " " * needs_space + suffix
