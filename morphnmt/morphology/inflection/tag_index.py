"""Relates the tags of a lexicon by their feature values."""

import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

Values = frozenset[str]

_PIVOT_COUNT = 2


class TagIndex:
    """An inverted index of the keys of `sizes`, which has each tag's number of lemmas."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._sizes = sizes
        self.tags = sorted(sizes, key=lambda tag: (-sizes[tag], tag))
        """All tags, by decreasing size."""
        self._tags_by_values = {parse_values(tag): tag for tag in reversed(self.tags)}
        self._tags_by_value: dict[str, list[str]] = defaultdict(list)
        for tag in self.tags:
            for value in parse_values(tag):
                self._tags_by_value[value].append(tag)

    def find_pivots(self, tag: str) -> list[str]:
        """Returns larger tags that resemble `tag`. Fourfold size offsets one differing value."""
        values, size = parse_values(tag), self._sizes.get(tag, 0)
        shared_counts: Counter[str] = Counter()
        for value in values:
            shared_counts.update(self._tags_by_value.get(value, ()))
        costs = (
            (2 * len(parse_values(other)) - 4 * count - self._sizes[other].bit_length(), other)
            for other, count in shared_counts.items()
            if self._sizes[other] > size
        )
        return [other for _, other in heapq.nsmallest(_PIVOT_COUNT, costs)]

    def iterate_pairs(self, removed: Values, added: Values) -> Iterator[tuple[str, str]]:
        """Yields the pairs of tags of which the second has the values `added` for `removed`."""
        if not added:
            pairs = self.iterate_pairs(added, removed) if removed else ()
            yield from ((source, target) for target, source in pairs)
            return
        for target in min((self._tags_by_value.get(value, []) for value in sorted(added)), key=len):
            values = parse_values(target)
            is_target = added <= values and values.isdisjoint(removed)
            if is_target and (source := self._tags_by_values.get(values - added | removed)):
                yield source, target


@functools.lru_cache(1 << 14)
def parse_values(tag: str) -> Values:
    """Returns the part of speech and the feature values of `tag`."""
    return frozenset(tag.removesuffix(">").split(">"))
