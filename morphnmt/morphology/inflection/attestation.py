"""Weights a predicted form by how much of it occurs in the forms of a lexicon."""

import functools
from collections.abc import Iterable, Sequence

from morphnmt.morphology.inflection.lexicon import Lexicon
from morphnmt.morphology.inflection.suffix_index import find_longest_match, get_common_prefix_length

_PARADIGM_WEIGHT = 3.0
_PREFIX_WEIGHTS = 1.0, 1.0, 2.5, 2.5, 5.0  # By the attested letters after the lemma's own.
_SUFFIX_WEIGHTS = 1.0, 0.6, 0.36, 0.22, 0.13  # By the unattested letters of the ending.


class Attestation:
    """Searches the forms of `lexicon`, whatever their tags and lemmas."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def compute_weight(self, lemma: str, form: str, known_forms: Iterable[str]) -> float:
        """Returns a factor for the score of `form`, which is high if its stem and ending occur.

        `known_forms` are those of `lemma`, and show which stem alternations it has.
        """
        stem_length = get_common_prefix_length(lemma, form)
        prefix_length = find_longest_match(self._forms, form)
        suffix_length = find_longest_match(self._reversed_forms, form[::-1])
        weight = _get_clamped(_PREFIX_WEIGHTS, prefix_length - stem_length)
        weight *= _get_clamped(_SUFFIX_WEIGHTS, len(form) - stem_length + 1 - suffix_length)
        stem = form[: stem_length + 1]
        if len(form) > stem_length and any(known.startswith(stem) for known in known_forms):
            weight *= _PARADIGM_WEIGHT
        return weight

    @functools.cached_property
    def _forms(self) -> list[str]:
        tables = (self._lexicon.forms[tag].values() for tag in self._lexicon.tag_index.tags)
        return sorted(set[str]().union(*tables))

    @functools.cached_property
    def _reversed_forms(self) -> list[str]:
        return sorted(form[::-1] for form in self._forms)


def _get_clamped(weights: Sequence[float], index: int) -> float:
    return weights[min(max(index, 0), len(weights) - 1)]
