"""Inflects a lemma by analogy with the known lemmas that share its suffix.

No rules are stored. Each neighbor in the suffix index votes for its own suffix replacement, which
includes umlauts and stem changes: `Baum` to `Bäume` predicts `Träume` for `Traum`. The lemma's
other known forms vote in the same way, because they indicate its declension class.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping

from morphnmt.morphology.inflection.lexicon import Lexicon
from morphnmt.morphology.inflection.suffix_index import SuffixIndex, get_common_prefix_length

_LEMMA_TAG = ""  # The source tag that denotes the lemma itself.
_MAX_SOURCE_FORMS = 3
_WEIGHT_PER_LETTER = 4
_MAX_WEIGHTED_SUFFIX_LENGTH = 6
_SMOOTHING_VOTES = 50  # Added to the denominator, so that a few weak votes give a low score.


class Analogy:
    """Predicts unseen forms from the examples in `lexicon`."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._get_examples = functools.cache(self._index_examples)

    def inflect(self, tag: str, lemma: str, paradigm: Mapping[str, str]) -> str | None:
        """Returns the form of `lemma` for `tag`, or None if no example applies.

        `paradigm` has the lemma's other known forms by tag, without their `Affix`.
        """
        source_tags = sorted(paradigm, key=functools.partial(self._lexicon.compute_distance, tag))
        sources = [
            (_LEMMA_TAG, lemma),
            *((source_tag, paradigm[source_tag]) for source_tag in source_tags[:_MAX_SOURCE_FORMS]),
        ]
        for target_tag in self._lexicon.iterate_nearest_tags(tag):
            scores: dict[str, float] = defaultdict(float)
            for source_tag, word in sources:
                votes = _count_votes(self._get_examples(source_tag, target_tag), word)
                total = votes.total() + _SMOOTHING_VOTES
                for form, count in votes.items():
                    # Squaring ranks one confident source above two uncertain ones.
                    scores[form] += (count / total) ** 2
            if scores:
                best_form = max(scores, key=scores.__getitem__)
                return self._lexicon.affixes[target_tag].attach(lemma, best_form)
        return None

    def _index_examples(self, source_tag: str, target_tag: str) -> SuffixIndex[str]:
        """Returns an index from each lemma's form for `source_tag` to that for `target_tag`."""
        targets = self._lexicon.affixes[target_tag].bare_forms
        if source_tag == _LEMMA_TAG:
            return SuffixIndex(targets.items())
        sources = self._lexicon.affixes[source_tag].bare_forms
        lemmas = sources.keys() & targets.keys()
        return SuffixIndex((sources[lemma], targets[lemma]) for lemma in lemmas)


def _count_votes(examples: SuffixIndex[str], word: str) -> Counter[str]:
    """Returns the weighted votes of the neighbors of `word` for each candidate form."""
    votes: Counter[str] = Counter()
    for suffix_length, source, target in examples.find_neighbors(word):
        stem_length = get_common_prefix_length(source, target)
        removed_length = len(source) - stem_length
        if removed_length <= suffix_length and (removed_length < len(word) or source == word):
            form = word[: len(word) - removed_length] + target[stem_length:]
            votes[form] += _WEIGHT_PER_LETTER ** min(suffix_length, _MAX_WEIGHTED_SUFFIX_LENGTH)
    return votes
