"""Reconciles terms with the protected spans of a line."""

import bisect
import html
import itertools

from morphnmt.glossary.matching import Glossary, TermMatch
from morphnmt.text.spans import SPAN_MARK, MaskedText, SpanKind, mask_spans

_TAG_KINDS = SpanKind.OPEN, SpanKind.CLOSE, SpanKind.BREAK


def unmask_terms(masked: MaskedText, glossary: Glossary) -> MaskedText:
    """Returns `masked` without the spans that are part of a source term, such as `C++`."""
    texts = [SPAN_MARK if x.kind in _TAG_KINDS else html.unescape(x.text) for x in masked.spans]
    parts = masked.text.split(SPAN_MARK)
    pieces = [*itertools.chain(*zip(parts, texts, strict=False)), parts[-1]]
    offsets = list(itertools.accumulate(map(len, pieces)))
    matches, spans = glossary.find_terms("".join(pieces)), []
    for index, span in enumerate(masked.spans):
        start, end = offsets[2 * index : 2 * index + 2]
        preceding = bisect.bisect_right(matches, start, key=lambda match: match.start)
        if not preceding or matches[preceding - 1].end < end or SPAN_MARK in texts[index]:
            pieces[2 * index + 1] = SPAN_MARK
            spans.append(span)
    return MaskedText("".join(pieces), spans)


def find_unprotected_terms(line: str, glossary: Glossary) -> list[TermMatch]:
    """Returns the terms that `translate` applies in the raw `line`, ignoring its offsets."""
    masked = unmask_terms(mask_spans(line, lambda text: len(text) == 1)[0], glossary)
    return glossary.find_terms(
        masked.restore_spans(
            lambda x: " " if x.kind in (SpanKind.OPEN, SpanKind.CLOSE) else SPAN_MARK
        )
    )


def remove_markup(line: str) -> str:
    """Returns `line` without tags and entities."""
    masked, _ = mask_spans(line, lambda text: len(text) == 1)
    return masked.restore_spans(lambda x: " " if x.kind in _TAG_KINDS else html.unescape(x.text))
