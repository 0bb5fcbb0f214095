"""Rules that rewrite a word's suffix, with probabilities that depend on its last letters."""

import bisect
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable

from morphnmt.morphology.inflection.harmony import Harmony
from morphnmt.morphology.inflection.suffix_index import find_longest_match, get_common_prefix_length
from morphnmt.text.stage import TokenCache

_MAX_CONTEXT_LENGTH = 7
_MAX_EXAMPLES_PER_CONTEXT = 32
_MAX_RULES_PER_CONTEXT = 6
_WORD_START = " "

_Rule = tuple[str, str]
"""The removed suffix after `Harmony.fold`, and the added one after `Harmony.create_template`."""


class SuffixRules:
    """The rewrites in `examples`, which are pairs of a word and its rewritten form."""

    def __init__(self, examples: Iterable[tuple[str, str]], harmony: Harmony) -> None:
        self._harmony = harmony
        self._entries = sorted((self._get_key(example[0]), example) for example in examples)
        self._keys = [key for key, _ in self._entries]
        self._rules: dict[int, _Rule] = {}
        self._distributions = TokenCache(self._estimate_distribution)

    def rewrite(self, word: str, trigger: str = "") -> dict[str, float]:
        """Returns the probability of each rewritten form of `word`. They sum to less than 1.

        The longest known suffix of `word` has most weight, and backs off to the shorter ones.
        `trigger` is an argument of `Harmony.attach`.
        """
        key, folded = self._get_key(word), self._harmony.fold(word)
        probabilities: dict[_Rule, float] = defaultdict(float)
        weight = 1.0
        for length in range(find_longest_match(self._keys, key), -1, -1):
            distribution, backoff_weight = self._distributions[key[:length]]
            for rule, probability in distribution:
                probabilities[rule] += weight * probability
            weight *= backoff_weight
        forms: dict[str, float] = defaultdict(float)
        for (removed, added), probability in probabilities.items():
            if folded.endswith(removed) and len(removed) < len(word):
                stem = word[: len(word) - len(removed)]
                forms[self._harmony.attach(stem, added, trigger)] += probability
        return forms

    def _get_key(self, word: str) -> str:
        return self._harmony.fold((_WORD_START + word)[: -_MAX_CONTEXT_LENGTH - 1 : -1])

    def _get_rule(self, index: int) -> _Rule:
        if index not in self._rules:
            _, (source, target) = self._entries[index]
            length = get_common_prefix_length(source, target)
            added = self._harmony.create_template(target[:length], target[length:])
            self._rules[index] = self._harmony.fold(source[length:]), added
        return self._rules[index]

    def _estimate_distribution(self, context: str) -> tuple[list[tuple[_Rule, float]], float]:
        """Returns the frequent rules for `context`, and the Witten-Bell weight of its backoff."""
        start = bisect.bisect_left(self._keys, context)
        end = bisect.bisect_left(self._keys, context + chr(sys.maxunicode), start)
        sample = range(start, end, 1 + (end - start) // _MAX_EXAMPLES_PER_CONTEXT)
        counts = Counter(map(self._get_rule, sample))
        backoff_count = len(counts) + 1
        total = len(sample) + backoff_count
        frequent_rules = counts.most_common(_MAX_RULES_PER_CONTEXT)
        return [(rule, count / total) for rule, count in frequent_rules], backoff_count / total
