"""Counts the glossary terms in a translation, and those that have the reference's form.

A target word is recognized by its spelling, its stem, or its lemma from a shipped analyzer. No
model's generator is used, so translations from any toolkit are measured alike.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from morphnmt.formats.results import TermAnalysis
from morphnmt.glossary.markup import remove_markup
from morphnmt.glossary.matching import TermMatch
from morphnmt.glossary.terms import Term
from morphnmt.glossary.words import WORD, WordComparer
from morphnmt.morphology.analyzers import find_shipped_analyzer
from morphnmt.morphology.analyzers.interface import analyze_phrases
from morphnmt.text.stage import TokenCache

_LINES_PER_BATCH = 1000

_Words = list[tuple[str, set[str]]]
"""Each word in lowercase, with the keys by which it is recognized."""
_Form = tuple[str, ...]


class TermCounter:
    """Finds target terms in text in `language`."""

    def __init__(self, language: str) -> None:
        self._comparer = WordComparer(language)
        self._analyzer = find_shipped_analyzer(language)
        self._term_words = TokenCache(lambda text: self._analyze_lines([text])[0])

    def analyze_terms(
        self,
        matches: Iterable[Sequence[TermMatch]],
        hypothesis: Iterable[str],
        references: Sequence[Iterable[str]],
    ) -> TermAnalysis:
        """Returns the counts for `hypothesis`, given the terms that each source line `matches`."""
        counts: Counter[str] = Counter()
        rows = (row for row in zip(matches, hypothesis, *references, strict=True) if row[0])
        while batch := list(itertools.islice(rows, _LINES_PER_BATCH)):
            batch_matches, *translations = zip(*batch, strict=True)
            analyses = [self._analyze_lines(list(map(remove_markup, x))) for x in translations]
            for line_matches, *lines in zip(batch_matches, *analyses, strict=True):
                counts += self._count_line([match.term for match in line_matches], *lines)
        return TermAnalysis(*(counts[name] for name in TermAnalysis.__struct_fields__))

    def _count_line(
        self, terms: list[Term], hypothesis: _Words, *references: _Words
    ) -> Counter[str]:
        counts: Counter[str] = Counter()
        for target, count in Counter(term.target for term in terms).items():
            term_words = self._term_words[target]
            irregular_forms = (
                x for y in terms if y.target == target for x in y.parse_forms().values()
            )
            spellings = [term_words, *map(self._term_words.__getitem__, irregular_forms)]
            actual = _count_forms(spellings, hypothesis)
            # The reference that agrees most counts.
            expected = max(
                (_count_forms(spellings, reference) for reference in references),
                key=lambda forms: ((forms & actual).total(), forms.total()),
            )
            inflected = Counter(expected)
            del inflected[tuple(word for word, _ in term_words)]
            totals = {
                "matched_count": count,
                "present_count": actual.total(),
                "reference_count": expected.total(),
                "same_form_count": (actual & expected).total(),
                "inflected_count": inflected.total(),
                "same_inflection_count": (actual & inflected).total(),
            }
            counts.update({name: min(count, total) for name, total in totals.items()})
        return counts

    def _analyze_lines(self, lines: Sequence[str]) -> list[_Words]:
        comparer, sentences = self._comparer, list(map(WORD.findall, lines))
        results = [
            [
                (comparer.normalized[x], {comparer.normalized[x], *comparer.text_keys[x]})
                for x in words
            ]
            for words in sentences
        ]
        if self._analyzer:
            analyses = analyze_phrases(self._analyzer, sentences)
            for (word, keys), analysis in zip(
                itertools.chain(*results), itertools.chain(*analyses), strict=True
            ):
                keys.update([analysis.lemma] if word.isalpha() else [])
        return results


def format_term_analysis(analysis: TermAnalysis) -> Iterator[str]:
    """Yields the lines that `evaluate` prints."""
    for label, count, total in (
        ("Terms present", analysis.present_count, analysis.matched_count),
        ("In the reference's form", analysis.same_form_count, analysis.reference_count),
        ("Where that form is inflected", analysis.same_inflection_count, analysis.inflected_count),
    ):
        yield f"{label}: {count:,} of {total:,}" + (f" ({count / total:.1%})" if total else "")


def _count_forms(spellings: list[_Words], line: _Words) -> Counter[_Form]:
    """Returns the occurrences in `line` of any form of `spellings`."""
    forms: Counter[_Form] = Counter()
    for start in range(len(line)):
        for spelling in spellings:
            words = line[start : start + len(spelling)]
            if len(words) == len(spelling) and all(
                keys & term_keys for (_, keys), (_, term_keys) in zip(words, spelling, strict=True)
            ):
                forms[tuple(word for word, _ in words)] += 1
                break
    return forms
