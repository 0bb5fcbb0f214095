"""Groups a lexicon's tags into word classes, and classifies new words by their suffixes."""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable

from morphnmt.morphology.features import (
    Features,
    get_features,
    get_own_features,
    get_word_class,
    is_in_agreement,
)
from morphnmt.morphology.inflection.lexicon import Lexicon
from morphnmt.morphology.inflection.suffix_index import SuffixIndex, get_common_prefix_length

ADJECTIVE = frozenset(["ADJ"])

_LETTER_WEIGHT = 4  # the factor by which each common letter increases a neighbor's vote
_WHOLE_WORD_BONUS = 2  # in letters


class WordClasses:
    """The word classes of `lexicon`, each named by its result of `get_word_class`.

    Words and lemmas are in lowercase. The `get_` functions are memoized.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        tags = defaultdict(list)
        for tag in lexicon.tag_index.tags:
            tags[get_word_class(tag)].append(tag)
        self.tags: dict[Features, list[str]] = dict(tags)
        """The tags of each class, by decreasing number of lemmas."""
        self.get_citation_tag = functools.cache(self._find_citation_tag)
        self.get_agreeing_tag = functools.cache(self._find_agreeing_tag)
        self._get_lemma_index = functools.cache(self._index_lemmas)
        self._get_form_index = functools.cache(self._index_forms)

    def score_lemma(self, lemma: str, word_class: Features) -> int:
        """Returns the vote for `lemma` among the lemmas of `word_class` with similar suffixes."""
        index, tag_counts = self._get_lemma_index(word_class)
        return sum(
            tag_counts[neighbor] * _compute_weight(lemma, neighbor, length)
            for length, neighbor, _ in index.find_neighbors(lemma)
        )

    def analyze_form(self, form: str, tags: Iterable[str]) -> tuple[int, str, str]:
        """Returns the vote, the tag and the lemma of the best analysis of `form` under `tags`.

        Each known form with a similar suffix proposes its own rewrite. The vote is 0 if none does.
        """
        votes: Counter[tuple[str, str]] = Counter({("", form): 0})
        for tag in tags:
            for length, neighbor, lemma in self._get_form_index(tag).find_neighbors(form):
                stem_length = get_common_prefix_length(neighbor, lemma)
                if (ending_length := len(neighbor) - stem_length) <= length:
                    new_lemma = form[: len(form) - ending_length] + lemma[stem_length:]
                    votes[tag, new_lemma] += _compute_weight(form, neighbor, length)
        (((tag, lemma), vote),) = votes.most_common(1)
        return vote, tag, lemma

    def find_analyses(self, form: str) -> list[tuple[str, str]]:
        """Returns each tag and lemma that the lexicon has for `form`, larger tags first."""
        return self._analyses_by_form.get(form, [])

    def _find_citation_tag(self, word_class: Features) -> str:
        """Returns the tag of `word_class` whose form most often equals the lemma."""
        forms = self._lexicon.forms
        return max(
            self.tags[word_class],
            key=lambda tag: sum(map(operator.eq, forms[tag], forms[tag].values())),
        )

    def _find_agreeing_tag(self, tag: str, head: Features) -> str | None:
        """Returns the largest tag that differs from `tag` only in that it agrees with `head`."""
        own_features = get_own_features(get_features(tag))
        for other_tag in self.tags[get_word_class(tag)]:
            features = get_features(other_tag)
            if get_own_features(features) == own_features and is_in_agreement(features, head):
                return other_tag
        return None

    def _index_lemmas(self, word_class: Features) -> tuple[SuffixIndex[bool], Counter[str]]:
        tag_counts: Counter[str] = Counter()
        for tag in self.tags[word_class]:
            tag_counts.update(self._lexicon.forms[tag].keys())
        return SuffixIndex((lemma, True) for lemma in tag_counts), tag_counts

    def _index_forms(self, tag: str) -> SuffixIndex[str]:
        return SuffixIndex((form, lemma) for lemma, form in self._lexicon.forms[tag].items())

    @functools.cached_property
    def _analyses_by_form(self) -> dict[str, list[tuple[str, str]]]:
        analyses = defaultdict(list)
        for tag in self._lexicon.tag_index.tags:
            for lemma, form in self._lexicon.forms[tag].items():
                analyses[form].append((tag, lemma))
        return analyses


def _compute_weight(word: str, neighbor: str, suffix_length: int) -> int:
    return _LETTER_WEIGHT ** (suffix_length + _WHOLE_WORD_BONUS * (word == neighbor))
