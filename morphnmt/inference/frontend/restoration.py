"""Turns a model's translation of a variant into the translation of its segment."""

import bisect
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from morphnmt.inference.frontend.alignment import find_word_offsets
from morphnmt.inference.frontend.projection import Placement, find_relevant_words, project_anchors
from morphnmt.inference.frontend.segments import Segment
from morphnmt.inference.frontend.slots import Edit, SlotMatches
from morphnmt.inference.frontend.variants import Anchor, Slot, Variant
from morphnmt.text.casing import is_uppercase, to_uppercase
from morphnmt.text.spans import Span, SpanKind
from morphnmt.text.typography import restore_typography

_SLOT_WEIGHT = 100.0  # a stand-in stays inside its tags, whatever the other words suggest
_MIN_REPLACEMENT_PROBABILITY = 0.5
_UNTERMINATED_END = regex.compile(r"(?r)(?:\w[\p{Pi}\p{Pf}\p{Pe}\"']*|(?P<punctuation>[,;:]))\s*")

Offsets = Sequence[tuple[int, int]]


def find_words_to_align(variant: Variant, matches: SlotMatches) -> list[int]:
    """Returns the indices of the source words near the spans that `restore_segment` must place."""
    anchors = _add_slot_anchors(variant.anchors, matches.slots_to_insert)
    return find_relevant_words(anchors, find_word_offsets(variant.text))


def restore_segment(
    segment: Segment,
    variant: Variant,
    translation: str,
    matches: SlotMatches,
    alignment_ST: np.ndarray | None,
    language: str,
) -> str:
    """Returns `translation` with the spans, the numbers and the style of `segment`."""
    edits, word_offsets = matches.edits, []
    placements: list[Placement] = []
    if alignment_ST is not None:
        word_offsets = find_word_offsets(translation)
        edits, placements = _project_spans(
            variant, translation, word_offsets, matches, alignment_ST
        )
    characters = list(translation)
    if segment.is_adapted:
        characters = restore_typography(translation, segment.source.text, language)
        uppercase_ranges = _find_emphasis(placements, word_offsets)
        for start, end in [(0, None)] if _is_in_capitals(segment, variant) else uppercase_ranges:
            characters[start:end] = [to_uppercase(x, language) for x in characters[start:end]]
        source_end = _UNTERMINATED_END.match(variant.text)
        if source_end and translation.endswith(".") and not translation.endswith(".."):
            characters[-1] = (source_end["punctuation"] or "").strip(translation[-2:])
    if segment.escapes:
        characters = [character.translate(segment.escapes) for character in characters]
    for start, end, text, _ in edits:
        characters[start:end] = [text] + [""] * (end - start - 1)
    return _insert_spans(characters, placements, word_offsets).strip(" ")


def _is_in_capitals(segment: Segment, variant: Variant) -> bool:
    """Ignores terms that the glossary writes in capitals, such as a lone acronym."""
    text = segment.source.text
    for match in variant.terms:
        text = text.replace(match.term.source, "") if match.term.source.isupper() else text
    return is_uppercase(text)


def _project_spans(
    variant: Variant,
    translation: str,
    word_offsets: Offsets,
    matches: SlotMatches,
    alignment_ST: np.ndarray,
) -> tuple[list[Edit], list[Placement]]:
    """Returns all edits, and the placements of the anchors and of the remaining slots."""
    source_offsets = find_word_offsets(variant.text)
    # Otherwise, a pair would often enclose the comma that the target language puts before a word.
    is_source_word_S = np.array([variant.text[x].isalnum() for x, _ in source_offsets], bool)
    is_target_word_T = np.array([translation[start].isalnum() for start, _ in word_offsets], bool)
    alignment_ST = alignment_ST * (is_source_word_S[:, None] <= is_target_word_T)

    edits, remaining_slots = list(matches.edits), []
    for slot in matches.slots_to_insert:
        probabilities_T = alignment_ST[_find_word_index(source_offsets, slot.offset)].copy()
        for edit in edits:
            probabilities_T[_find_word_index(word_offsets, edit.end - 1)] = 0
        is_name = isinstance(slot.content, Span) and slot.content.kind is SpanKind.WORD
        if is_name and probabilities_T.max(initial=0) > _MIN_REPLACEMENT_PROBABILITY:
            start, end = word_offsets[probabilities_T.argmax()]
            if translation[start].isalpha() and not translation[start].islower():  # transliterated
                edits.append(Edit(start, end, slot.text, slot))
                continue
        remaining_slots.append(slot)
    for start, _, _, edited_slot in edits:
        if edited_slot:
            index = _find_word_index(word_offsets, start)
            alignment_ST[:, index] = 0
            alignment_ST[_find_word_index(source_offsets, edited_slot.offset), index] = _SLOT_WEIGHT
    anchors = _add_slot_anchors(variant.anchors, remaining_slots)
    return edits, project_anchors(anchors, source_offsets, alignment_ST)


def _add_slot_anchors(anchors: Sequence[Anchor], slots: Sequence[Slot]) -> list[Anchor]:
    slot_anchors = (
        Anchor(Span(slot.text, SpanKind.WORD), slot.offset, True, True) for slot in slots
    )
    return sorted([*anchors, *slot_anchors], key=lambda anchor: anchor.offset)


def _find_word_index(word_offsets: Offsets, offset: int) -> int:
    return bisect.bisect_right(word_offsets, offset, key=lambda span: span[0]) - 1


def _find_emphasis(placements: Sequence[Placement], word_offsets: Offsets) -> list[tuple[int, int]]:
    """Returns the offsets of the text between the pairs of empty spans."""
    indices = [placement.word_index for placement in placements if not placement.anchor.span.text]
    pairs = zip(indices[::2], indices[1::2], strict=True)
    return [
        (word_offsets[start][0], word_offsets[end - 1][1]) for start, end in pairs if start < end
    ]


def _insert_spans(
    characters: list[str], placements: Sequence[Placement], word_offsets: Offsets
) -> str:
    """Joins `characters`, with the spans of `placements` in the gaps between the words."""
    bounds = [0, *itertools.chain(*word_offsets), len(characters)]
    parts, offset = [], 0
    visible_placements = (placement for placement in placements if placement.anchor.span.text)
    for index, group in itertools.groupby(
        visible_placements, lambda placement: placement.word_index
    ):
        start, end = bounds[2 * index : 2 * index + 2]
        previous, space, following = (
            "".join(characters[a:b]) for a, b in ((offset, start), (start, end), (end, end + 1))
        )
        parts += [previous, _format_gap(group, previous[-1:], space, following[:1])]
        offset = end
    return "".join(parts + characters[offset:])


def _format_gap(placements: Iterable[Placement], previous: str, space: str, following: str) -> str:
    """Returns the spans between the characters `previous` and `following`, spaced as in the source.

    `space` is the whitespace that the translation has there.
    """
    text, is_boundary = "", bool(space) or not previous
    for anchor, _, attaches_forward in placements:
        is_tag = anchor.span.kind in (SpanKind.OPEN, SpanKind.CLOSE)
        if attaches_forward and space:
            text, space = text + space, ""
        elif anchor.has_space_before and (
            not is_tag or (attaches_forward and not following.isalnum())
        ):
            text += " " * ((text or previous)[-1:] not in "([„")
        text += anchor.span.text
        if anchor.has_space_after and following.isalnum() and not attaches_forward:
            space = " " if is_boundary or not is_tag else space
        elif not is_tag and not anchor.has_space_before and not anchor.has_space_after:
            space = ""  # such as &nbsp;
    return text + space
