"""Projects the spans that a variant omitted onto its translation, through a word alignment.

Pairs form a tree. The children of a node get disjoint ranges of target words inside the node's
range, so the result is well nested whatever the alignment is.
"""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from morphnmt.inference.frontend.variants import Anchor
from morphnmt.text.spans import SpanKind

_MIN_PROBABILITY = 0.4  # a target word above this probability increases the score of a range
_CONTEXT_WORD_COUNT = 2  # on each side of a span; aligning more words gains no accuracy


class Placement(NamedTuple):
    """A span between two words of a translation."""

    anchor: Anchor
    word_index: int
    """The index of the target word that follows."""
    attaches_forward: bool
    """Whether the span belongs to that word, and not to the previous one."""


@dataclass
class _Node:
    """A pair, or a single span, over a range of source words.

    A pair lacks `opener` or `closer` if it continues outside the segment.
    """

    opener: Anchor | None
    start: int
    end: int = 0
    closer: Anchor | None = None
    children: list["_Node"] = field(default_factory=list)
    is_pair: bool = True


def project_anchors(
    anchors: Sequence[Anchor], word_offsets: Sequence[tuple[int, int]], alignment_ST: np.ndarray
) -> list[Placement]:
    """Returns the placement of each anchor in output order. `word_offsets` are the source's."""
    root = _build_tree(anchors, word_offsets)
    return list(_project_node(root, 0, alignment_ST.shape[1], alignment_ST))


def find_relevant_words(
    anchors: Sequence[Anchor], word_offsets: Sequence[tuple[int, int]]
) -> list[int]:
    """Returns the indices of the source words whose alignment `project_anchors` needs."""
    is_relevant_S = np.zeros(len(word_offsets), bool)
    for node in _build_tree(anchors, word_offsets).children:
        is_relevant_S[max(0, node.start - _CONTEXT_WORD_COUNT) : node.end + _CONTEXT_WORD_COUNT] = (
            True
        )
    return np.flatnonzero(is_relevant_S).tolist()


def _build_tree(anchors: Sequence[Anchor], word_offsets: Sequence[tuple[int, int]]) -> _Node:
    starts, ends = [start for start, _ in word_offsets], [end for _, end in word_offsets]
    stack = [root := _Node(None, 0, len(starts))]
    for anchor in anchors:
        span, end = anchor.span, bisect.bisect_left(starts, anchor.offset)
        open_spans = [node.opener.span for node in stack if node.opener]
        if span.kind is SpanKind.OPEN:
            node = _Node(anchor, bisect.bisect_right(ends, anchor.offset), len(starts))
            stack[-1].children.append(node)
            stack.append(node)
        elif span.kind is SpanKind.CLOSE and span.matching_span in open_spans:
            while len(stack) > open_spans.index(span.matching_span) + 1:
                (node := stack.pop()).end = max(end, node.start)
            node.closer = anchor
        elif span.kind is SpanKind.CLOSE and not open_spans:
            root.children = [_Node(None, 0, end, anchor, root.children)]
        else:
            stack[-1].children.append(_Node(anchor, end, end, is_pair=False))
    return root


def _project_node(
    node: _Node, start: int, end: int, alignment_ST: np.ndarray
) -> Iterator[Placement]:
    """Yields the placements of `node` and its descendants, given its range of target words."""
    if node.opener:
        attaches_forward = node.is_pair or _attaches_forward(node.opener)
        yield Placement(node.opener, start, attaches_forward)
    for child_start, child_end, child in _allocate_ranges(node, start, end, alignment_ST):
        yield from _project_node(child, child_start, child_end, alignment_ST)
    if node.closer:
        yield Placement(node.closer, end, False)


def _allocate_ranges(
    parent: _Node, start: int, end: int, alignment_ST: np.ndarray
) -> list[tuple[int, int, _Node]]:
    """Returns disjoint ranges from `start` to `end` for the children of `parent`, in order."""
    is_free_T = np.zeros(alignment_ST.shape[1], bool)
    is_free_T[start:end] = True
    ranges: dict[int, tuple[int, int]] = {}
    children = parent.children

    def find_range(node: _Node) -> tuple[float, int, int]:
        if (node.start, node.end) == (parent.start, parent.end) and is_free_T[start:end].all():
            return math.inf, start, end
        return _find_best_range(
            alignment_ST[node.start : node.end],
            is_free_T,
            None if node.opener else start,
            None if node.closer else end,
        )

    # Pairs that continue outside come first, because they must reach the edge. The others follow
    # in order of confidence.
    pair_indices = [index for index, child in enumerate(children) if child.start < child.end]
    for index in sorted(
        pair_indices, key=lambda i: (_is_closed(children[i]), -find_range(children[i])[0])
    ):
        score, range_start, range_end = find_range(children[index])
        if score > -math.inf:
            ranges[index] = range_start, range_end
            is_free_T[range_start:range_end] = False

    for index, child in enumerate(children):
        if index not in ranges:
            position = min(max(start, _find_position(child, parent, alignment_ST)), end)
            for other_index, (other_start, other_end) in ranges.items():
                other = children[other_index]
                if other.is_pair and not other.closer:
                    position = min(position, other_start)
                elif other_start < position < other_end or not other.opener:
                    position = max(position, other_end)
            ranges[index] = position, position

    def get_order(index: int) -> tuple[bool, bool, tuple[int, int], int]:
        child = children[index]
        return bool(child.opener), child.is_pair and not child.closer, ranges[index], index

    return [(*ranges[i], children[i]) for i in sorted(range(len(children)), key=get_order)]


def _find_position(node: _Node, parent: _Node, alignment_ST: np.ndarray) -> int:
    """Returns the index of the target word before which the empty `node` belongs."""
    target_count = alignment_ST.shape[1]
    if node.is_pair and not node.closer:
        return target_count
    if not node.opener or node.start <= parent.start:
        return 0
    if node.start >= parent.end:
        return target_count
    is_free_T = np.ones(target_count, bool)
    if _attaches_forward(node.opener):
        return _find_best_range(alignment_ST[node.start : node.start + 1], is_free_T)[1]
    return _find_best_range(alignment_ST[node.start - 1 : node.start], is_free_T)[2]


def _find_best_range(
    alignment_ST: np.ndarray,
    is_free_T: np.ndarray,
    start: int | None = None,
    end: int | None = None,
) -> tuple[float, int, int]:
    """Returns the score and the bounds of the best non-empty range of free target words.

    `start` or `end` fixes that bound. The score is -inf if there is no such range.
    """
    totals = np.cumsum([0, *(alignment_ST.sum(axis=0) - _MIN_PROBABILITY)])
    occupied_counts, bounds = np.cumsum([0, *~is_free_T]), np.arange(len(totals))
    is_valid = (bounds[:, None] < bounds) & (occupied_counts[:, None] == occupied_counts)
    if start is not None:
        is_valid &= bounds[:, None] == start
    if end is not None:
        is_valid &= bounds == end
    scores = np.where(is_valid, totals - totals[:, None], -math.inf)
    return float(scores.max()), *divmod(int(scores.argmax()), len(totals))


def _is_closed(node: _Node) -> bool:
    return bool(node.opener and node.closer)


def _attaches_forward(anchor: Anchor) -> bool:
    return anchor.has_space_before and not anchor.has_space_after
