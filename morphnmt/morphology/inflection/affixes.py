"""Learns the affix that a tag inserts at or near a word's start: `ge-`, `-zu-`, `ne-`, `nej-`."""

import functools
from collections import Counter
from collections.abc import Collection, Mapping

from morphnmt.morphology.inflection.suffix_index import SuffixIndex, get_common_prefix_length

_AFFIX_LENGTHS = range(2, 6)
_SAMPLE_SIZE = 50
_MIN_SAMPLE_FRACTION = 0.25
_MAX_PREFIX_LENGTH = 5
_MIN_STEM_LENGTH = 4
_MIN_NEIGHBOR_SUFFIX_LENGTH = 5


class Affix:
    """The affix in one tag's `forms` by lemma. For most tags, `text` is empty."""

    def __init__(self, forms: Mapping[str, str], lemmas: Collection[str], revision: int) -> None:
        self._forms = forms
        self._lemmas = lemmas
        sample = list(forms.items())[:: 1 + len(forms) // _SAMPLE_SIZE]
        insertions = Counter(filter(None, (_find_insertion(*pair, revision) for pair in sample)))
        text, count = insertions.most_common(1)[0] if insertions else ("", 0)
        self.text = text if count >= _MIN_SAMPLE_FRACTION * len(sample) else ""

    @functools.cached_property
    def bare_forms(self) -> Mapping[str, str]:
        """The form of each lemma, without the affix."""
        if not self.text:
            return self._forms
        return {
            lemma: form
            if (particle := self._particles[lemma]) is None
            else particle + form[len(particle + self.text) :]
            for lemma, form in self._forms.items()
        }

    def attach(self, lemma: str, bare_form: str) -> str:
        """Returns `bare_form` with the affix, if `lemma` takes it."""
        if not self.text or (particle := self._predict_particle(lemma)) is None:
            return bare_form
        return bare_form[: len(particle)] + self.text + bare_form[len(particle) :]

    def _predict_particle(self, lemma: str) -> str | None:
        """Returns the possibly empty text before the affix, or None if `lemma` takes no affix."""
        if lemma in self._particles:
            return self._particles[lemma]
        split_indices = range(len(lemma) - _MIN_STEM_LENGTH, 1, -1)
        neighbors_take_affix = [
            takes_affix
            for suffix_length, _, takes_affix in self._suffix_index.find_neighbors(lemma)
            if suffix_length >= _MIN_NEIGHBOR_SUFFIX_LENGTH
        ]
        if len(neighbors_take_affix) >= 10 and not any(neighbors_take_affix):  # Such as -ieren.
            return None
        for index in split_indices:
            prefix, stem = lemma[:index], lemma[index:]
            separable_count = self._particle_counts[prefix]
            if self._inseparable_prefix_counts[prefix] > max(separable_count, 2):
                return None
            if separable_count > 1 and (stem in self._lemmas or len(stem) > _MIN_STEM_LENGTH):
                return self._extend_particle(prefix, stem)
        for index in reversed(split_indices if self._particle_counts else ()):
            if index >= _MIN_STEM_LENGTH and lemma[index:] in self._lemmas:  # An unseen particle.
                return self._extend_particle(lemma[:index], lemma[index:])
        return ""

    def _extend_particle(self, prefix: str, stem: str) -> str | None:
        return None if (particle := self._predict_particle(stem)) is None else prefix + particle

    @functools.cached_property
    def _particles(self) -> dict[str, str | None]:
        return {
            lemma: _find_particle(self.text, lemma, form) for lemma, form in self._forms.items()
        }

    @functools.cached_property
    def _particle_counts(self) -> Counter[str]:
        return Counter(filter(None, self._particles.values()))

    @functools.cached_property
    def _inseparable_prefix_counts(self) -> Counter[str]:
        """The frequencies of prefixes, such as `ver`, that suppress the affix of their stem."""
        return Counter(
            lemma[:index]
            for lemma, particle in self._particles.items()
            for index in range(2, _MAX_PREFIX_LENGTH + 1)
            if particle is None and self._particles.get(lemma[index:]) == ""
        )

    @functools.cached_property
    def _suffix_index(self) -> SuffixIndex[bool]:
        """Whether each known lemma takes the affix."""
        return SuffixIndex(
            (lemma, particle is not None) for lemma, particle in self._particles.items()
        )


def _find_insertion(lemma: str, form: str, revision: int) -> str | None:
    """Returns the substring of `form` whose removal best extends the match with `lemma`, if any."""
    common_length = get_common_prefix_length(lemma, form)
    if len(lemma) <= common_length + 1:
        return None
    candidates = (
        (
            get_common_prefix_length(lemma[start:], form[start + length :]),
            start,
            form[start : start + length],
        )
        for start in range(common_length + 1)
        for length in _AFFIX_LENGTHS
    )
    match_length, start, text = max(candidates, key=lambda candidate: candidate[0] + candidate[1])
    # A short match after an inner insertion is part of an ending: `aloittaa`, `aloi-te-ttava`.
    min_match_length = 4 if start and revision > 1 else 3
    is_extended = match_length >= min_match_length and start + match_length > common_length + 1
    return text if is_extended else None


def _find_particle(affix: str, lemma: str, form: str) -> str | None:
    """Returns the possibly empty text before `affix` in `form`, or None if `form` lacks it."""
    common_length = get_common_prefix_length(lemma, form)
    for start in range(common_length + 1):
        if form.startswith(affix, start):
            end = start + get_common_prefix_length(lemma[start:], form[start + len(affix) :])
            # Removing `ge` from `gegangen` does not extend the match with `gehen`, but the form's
            # length shows that it is the affix.
            is_longer = len(form) - len(lemma) >= len(affix) and end > start
            if end > common_length or end == common_length == 0 or is_longer:
                return form[:start]
    return None
