"""The word forms in a corpus by tag and lemma, all lowercased."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

from morphnmt.morphology.inflection.affixes import Affix
from morphnmt.morphology.inflection.harmony import Harmony, learn_harmony
from morphnmt.morphology.inflection.tag_index import TagIndex, parse_values
from morphnmt.text.stage import TokenCache

EntryCounts = Counter[tuple[str, str, str]]
"""The frequency of each (tag, lemma, form)."""


def learn_lexicon(counts: EntryCounts) -> dict[str, str]:
    """Returns `lemma form lemma form …` for each tag in `counts`.

    Keeps only the most frequent form of each tag and lemma.
    """
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    for (tag, lemma, form), _ in counts.most_common():
        tables[tag].setdefault(lemma, form)
    return {
        tag: " ".join(f"{lemma} {table[lemma]}" for lemma in sorted(table))
        for tag, table in sorted(tables.items())
    }


class Lexicon:
    """Lazily parsed indexes over `serialized`, the result of `learn_lexicon`."""

    def __init__(self, serialized: Mapping[str, str], revision: int) -> None:
        self._serialized = serialized
        self.forms = TokenCache(self._parse_forms)
        """`forms[tag][lemma]` is a word form."""
        self.affixes = TokenCache(
            lambda tag: Affix(self.forms[tag], self.get_lemmas(tag), revision)
        )
        self._tables_by_pos = TokenCache(self._collect_tables)
        self._tags_by_pos = TokenCache(self._index_tags)

    @functools.cached_property
    def tag_index(self) -> TagIndex:
        """The index of all tags."""
        return TagIndex({tag: len(self.forms[tag]) for tag in self._serialized})

    @functools.cached_property
    def harmony(self) -> Harmony:
        """The vowel harmony in the forms."""
        return learn_harmony(self.forms[tag] for tag in self.tag_index.tags)

    def get_lemmas(self, tag: str) -> Set[str]:
        """Returns all lemmas that have the part of speech of `tag`."""
        return self._tags_by_pos[get_pos(tag)].keys()

    def get_tags(self, pos: str, lemma: str) -> Sequence[str]:
        """Returns the tags of `lemma` for `pos`, a result of `get_pos`."""
        return self._tags_by_pos[pos].get(lemma, ())

    def get_paradigm(self, tag: str, lemma: str) -> dict[str, str]:
        """Returns the forms of `lemma`, without their `Affix`, for the part of speech of `tag`."""
        form_tags = self.get_tags(get_pos(tag), lemma)
        return {form_tag: self.affixes[form_tag].bare_forms[lemma] for form_tag in form_tags}

    def compute_distance(self, tag: str, other_tag: str) -> tuple[int, int]:
        """Returns a sort key: the count of differing values, then the rarity of `other_tag`."""
        return len(parse_values(tag) ^ parse_values(other_tag)), -len(self.forms[other_tag])

    def iterate_nearest_tags(self, tag: str) -> Iterator[str]:
        """Yields `tag`, and then the known tags that differ from it in one feature."""
        yield tag
        candidates = sorted(
            (self.compute_distance(tag, other_tag), other_tag)
            for other_tag in self._tables_by_pos[get_pos(tag)]
        )
        yield from (other_tag for (distance, _), other_tag in candidates if 0 < distance <= 2)

    def _parse_forms(self, tag: str) -> dict[str, str]:
        words = self._serialized.get(tag, "").split()
        return dict(zip(words[::2], words[1::2], strict=True))

    def _collect_tables(self, pos: str) -> dict[str, dict[str, str]]:
        return {tag: self.forms[tag] for tag in self._serialized if get_pos(tag) == pos}

    def _index_tags(self, pos: str) -> dict[str, list[str]]:
        """Returns the tags of each lemma that has the part of speech `pos`."""
        tags_by_lemma: dict[str, list[str]] = {}
        for tag, table in self._tables_by_pos[pos].items():
            for lemma in table:
                tags_by_lemma.setdefault(lemma, []).append(tag)
        return tags_by_lemma


def get_pos(tag: str) -> str:
    """Returns the start of `tag`, which names its part of speech."""
    return tag.partition(">")[0]
