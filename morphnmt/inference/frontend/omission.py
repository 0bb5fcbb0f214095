"""Decides whether spans such as placeholders are constituents of their sentence.

Omitting a constituent leaves a neighbor untranslated, like `with` in `plays with {name} in a park`.
A stand-in for any other span can displace a word. The weights were fitted on Multi30k `val`, with
placeholders that replace noun phrases and others that are inserted at random.
"""

import numpy as np

from morphnmt.inference.frontend.alignment import WORD
from morphnmt.inference.frontend.variants import Variant
from morphnmt.text.spans import SpanKind

_COVERAGE_RANGE = -2.0, 6.0  # in nats
_SCORE_WEIGHT = 25.0
_ERROR_WEIGHT = 7.0
_THRESHOLD = 9.0


def prefers_omission(
    variant: Variant, evidence_ST: np.ndarray, score_gain: float, avoided_error_count: int
) -> bool:
    """Returns whether to use the translation of `variant`, which omits all spans.

    `evidence_ST` is that translation's. `score_gain` and `avoided_error_count` compare it with the
    translation that has stand-ins.
    """
    coverage_S = np.clip(evidence_ST.sum(axis=1), *_COVERAGE_RANGE)
    offsets = [anchor.offset for anchor in variant.anchors if anchor.span.kind is SpanKind.WORD]
    indices = [len(WORD.findall(variant.text[:offset])) for offset in offsets]
    if 0 in indices:  # probably the subject
        return False
    coverage = min(coverage_S[index - 1 : index + 1].sum() for index in indices)
    return coverage + _SCORE_WEIGHT * score_gain + _ERROR_WEIGHT * avoided_error_count > _THRESHOLD
