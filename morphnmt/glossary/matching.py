"""`Glossary`, which finds its source terms in text."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from morphnmt.corpora.parsers.input_file import Format, open_input
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.glossary.tables import read_table_terms
from morphnmt.glossary.tbx import read_tbx_terms
from morphnmt.glossary.terms import Term
from morphnmt.glossary.words import WORD, WordComparer, is_acronym
from morphnmt.morphology.analyzers import find_shipped_analyzer
from morphnmt.morphology.analyzers.interface import analyze_phrases
from morphnmt.storage import parse_path


class TermMatch(NamedTuple):
    """An occurrence of a source term, by character offsets."""

    start: int
    end: int
    term: Term
    is_plural: bool = False
    """Whether the text has an English plural where the term has the singular, and no number."""


class Glossary:
    """Terms for the translation from `source_language` into `target_language`.

    Raises `UserError` if two of `terms` have the same source and differ otherwise.
    """

    def __init__(self, terms: Iterable[Term], source_language: str, target_language: str) -> None:
        self.languages = source_language, target_language
        self._comparer = WordComparer(source_language)
        # A term's key is the key of each word, followed by a space.
        self._terms: dict[str, list[Term]] = {}
        self._prefixes: set[str] = set()
        word_keys = self._comparer.keys
        for term in terms:
            key = ""
            for word in WORD.findall(term.source):
                self._prefixes.add(key)
                key += f"{word_keys[word]} "
            if key not in self._terms:
                self._terms[key] = [term]
            elif not any(self._is_duplicate(other, term) for other in self._terms[key]):
                self._terms[key].append(term)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], source_language: str, target_language: str
    ) -> "Glossary":
        """Reads a TSV, CSV or TBX file. The languages select its columns or sections."""
        with open_input(parse_path(path)) as file:
            if file.format not in (Format.TEXT, Format.TBX):
                raise UserError(
                    f"{file.path} is {file.format.value}; a glossary must be TSV, CSV or TBX"
                )
            read_terms = read_tbx_terms if file.format is Format.TBX else read_table_terms
            if not (terms := list(read_terms(file, (source_language, target_language)))):
                raise UserError(f"{file.path} has no terms")
        with prefix_user_errors(file.path):
            return cls(terms, source_language, target_language)

    def __len__(self) -> int:
        return sum(map(len, self._terms.values()))

    def find_terms(self, text: str) -> list[TermMatch]:
        """Returns the occurrences of source terms in order. Longer ones take precedence."""
        words = WORD.findall(text)
        if not (matches := list(self._find_all_matches(words))):
            return []
        offsets = [word.span() for word in WORD.finditer(text)]
        is_covered, selected = [False] * len(words), []
        for start, end, term in sorted(matches, key=lambda match: match[0] - match[1]):
            if not any(is_covered[start:end]):
                is_covered[start:end] = [True] * (end - start)
                previous = words[start - 1] if start else ""
                is_plural = self._comparer.is_plural(
                    words[start:end], WORD.findall(term.source), previous
                )
                selected.append(TermMatch(offsets[start][0], offsets[end - 1][1], term, is_plural))
        return sorted(selected)

    def _find_all_matches(self, words: Sequence[str]) -> Iterator[tuple[int, int, Term]]:
        """Yields the range of words and the term of each match, the most literal one first."""
        for start in range(len(words)):
            prefixes = [""]
            for end in range(start + 1, len(words) + 1):
                word_keys = self._comparer.text_keys[words[end - 1]]
                keys = [f"{prefix}{key} " for prefix in prefixes for key in word_keys]
                for key in filter(self._terms.__contains__, keys):
                    for term in self._select_terms(self._terms[key], words[start:end]):
                        yield start, end, term
                if not (prefixes := list(filter(self._prefixes.__contains__, keys))):
                    break

    def _select_terms(self, terms: list[Term], words: Sequence[str]) -> Iterator[Term]:
        """Yields those of `terms`, which share a key, of which `words` are a form."""

        def get_rank(term: Term) -> tuple[bool, bool]:
            is_literal = self._normalize_term(term.source) == self._normalize_term(" ".join(words))
            return not is_literal, not is_acronym(term.source)

        for term in sorted(terms, key=get_rank) if len(terms) > 1 else terms:
            if self._is_form(words, term):
                yield term

    def _is_form(self, words: Sequence[str], term: Term) -> bool:
        if is_acronym(term.source):
            ending = words[0].removeprefix(term.source)
            return words[0].startswith(term.source) and (not ending or ending.islower())
        pairs = list(zip(words, WORD.findall(term.source), strict=True))
        if not (mismatches := [pair for pair in pairs if not self._comparer.is_form(*pair)]):
            return True
        is_verb_form = self._comparer.has_verb_forms and len(mismatches) == 1
        return is_verb_form and _is_verb(term, self.languages[1])

    def _normalize_term(self, text: str) -> list[str]:
        return [self._comparer.normalized[word] for word in WORD.findall(text)]

    def _is_duplicate(self, first: Term, second: Term) -> bool:
        """Returns whether both terms are the same. Raises `UserError` if only their sources are."""
        if is_acronym(first.source) != is_acronym(second.source) or (
            self._normalize_term(first.source) != self._normalize_term(second.source)
        ):
            return False
        if dataclasses.replace(first, source=second.source) == second:
            return True
        lines = f"lines {first.line_number} and {second.line_number}: " * bool(first.line_number)
        difference = (
            f"translations, {first.target!r} and {second.target!r}"
            if first.target != second.target
            else f"properties of {first.target!r}"
        )
        raise UserError(f"{lines}the source term {first.source!r} has conflicting {difference}")


@functools.lru_cache(1 << 14)
def _is_verb(term: Term, target_language: str) -> bool:
    if term.pos or term.gender or not (analyzer := find_shipped_analyzer(target_language)):
        return term.pos == "VERB"
    (words,) = analyze_phrases(analyzer, [term.target.split()])
    return any(word.pos == "VERB" for word in words)
