"""Turns matched glossary terms into hints and constraints, and spells the chosen forms."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from morphnmt.formats.tokens import split_factors
from morphnmt.glossary.encoding import EncodedTerm, TermEncoder
from morphnmt.glossary.hints import Hint, HintWriter
from morphnmt.glossary.matching import TermMatch
from morphnmt.glossary.words import is_acronym
from morphnmt.inference.frontend.alignment import find_word_offsets, get_word_indices
from morphnmt.inference.requests import TokenIds, TranslationRequest
from morphnmt.morphology.agreement import correct_gender
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.truecaser import KEEP_CASE

_WORD_CHARACTER = regex.compile(r"\w")
_MIXED_CASE_WORD = regex.compile(r"\p{Ll}+\p{Lu}")


class TermOutput(NamedTuple):
    """The occurrence of a matched term in a translation, by character offsets."""

    start: int
    end: int
    match: TermMatch


class _TokenRange(NamedTuple):
    start: int
    end: int
    match: TermMatch
    term: EncodedTerm


class TermTranslator:
    """Handles the terms in the input and the output of a model with `pipeline`."""

    def __init__(self, pipeline: Pipeline, follows_hints: bool) -> None:
        self._pipeline = pipeline
        self._follows_hints = follows_hints
        self._encode_term = TermEncoder(pipeline).encode_term

    def create_request(
        self, text: str, ids: TokenIds, matches: Sequence[TermMatch]
    ) -> TranslationRequest:
        """Returns the request for the source `text`, which has `ids` and the terms `matches`."""
        if not matches:
            return TranslationRequest(ids)
        terms = [self._encode_term(match.term, match.is_plural) for match in matches]
        word_starts = [start for start, _ in find_word_offsets(text)]
        word_indices = get_word_indices(self._pipeline.source, ids, len(word_starts))
        bounds = [bisect.bisect_left(word_starts, x) for match in matches for x in match[:2]]
        starts, ends = np.searchsorted(word_indices, bounds).reshape(-1, 2).T.tolist()
        hints = map(Hint, starts, ends, (term.hint_ids for term in terms))
        writer = HintWriter(self._pipeline.subwords)
        source_ids = (
            writer.insert_hints(ids, hints) if self._follows_hints else _replace_terms(ids, hints)
        )
        return TranslationRequest(tuple(source_ids), constraints=tuple(x.constraint for x in terms))

    def decode_ids(
        self, ids: Sequence[int], matches: Sequence[TermMatch]
    ) -> tuple[str, list[TermOutput]]:
        """Returns the text of the translation `ids`, and the offsets of the terms in it."""
        target = self._pipeline.target
        if not matches:
            return target.from_ids(ids), []
        tokens: list[str] = []
        spellings, offset = [], 0
        for start, end, match, term in self._locate_terms(ids, matches):
            preceding_tokens = target.subwords.from_ids(ids[offset:start]).split()
            form_ids, offset = tuple(ids[start:end]), end
            if stage := target.lemma_tag:
                features = term.get_head_features(form_ids)
                preceding_tokens = correct_gender(stage, preceding_tokens, features)
            form = term.spell_form(form_ids)
            if (
                _MIXED_CASE_WORD.match(form[0])
                and not tokens
                and KEEP_CASE in target.subwords.markers
            ):
                is_first_word = not _WORD_CHARACTER.search(target.from_ids(ids[:start]))
                tokens += [KEEP_CASE] * is_first_word
            tokens += preceding_tokens + form
            spellings.append((target.decode(" ".join(form), subwords=False), match))
        tokens.append(target.subwords.from_ids(ids[offset:]))
        text = target.decode(" ".join(tokens), subwords=False)
        return text, list(_find_spellings(text, spellings))

    def _locate_terms(self, ids: Sequence[int], matches: Sequence[TermMatch]) -> list[_TokenRange]:
        """Returns a range of whole words in `ids` for each of `matches` that has one, in order."""
        terms = [self._encode_term(match.term, match.is_plural) for match in matches]
        remaining, ranges = list(ids), []
        joins_previous_V = self._pipeline.target.word_boundaries.joins_previous_V
        # A term's forms may be contained in longer ones, and its plurals are among all its forms.
        priorities = [(-len(term.constraint[-1]), len(term.constraint)) for term in terms]
        for index in sorted(range(len(terms)), key=priorities.__getitem__):
            forms = terms[index].constraint
            first_ids = {form[0] for form in forms}
            starts = (start for start, token in enumerate(remaining) if token in first_ids)
            for start, form in ((start, form) for start in starts for form in forms):
                end = start + len(form)
                if tuple(remaining[start:end]) == form and not any(
                    joins_previous_V[split_factors(token, len(joins_previous_V))[0]]
                    for token in ids[end : end + 1]
                ):
                    ranges.append(_TokenRange(start, end, matches[index], terms[index]))
                    remaining[start:end] = [-1] * len(form)
                    break
        return sorted(ranges)


def restore_acronyms(recased_text: str, text: str, matches: Sequence[TermMatch]) -> str:
    """Returns `recased_text` with the acronyms among `matches` as `text` has them."""
    for acronym in {match.term.source for match in matches if is_acronym(match.term.source)}:
        pattern = regex.compile(rf"\b{acronym}\b", regex.IGNORECASE)
        for original, recased in zip(
            pattern.findall(text), pattern.finditer(recased_text), strict=False
        ):
            recased_text = (
                recased_text[: recased.start()] + original + recased_text[recased.end() :]
            )
    return recased_text


def mask_terms(translation: str, terms: Sequence[TermOutput]) -> str:
    """Returns `translation` with `terms` overwritten, so that no slot matches their words."""
    for start, end, _ in terms:
        translation = translation[:start] + "_" * (end - start) + translation[end:]
    return translation


def link_terms(
    alignment_ST: np.ndarray, source: str, translation: str, terms: Sequence[TermOutput]
) -> None:
    """Aligns the words of each of `terms` with those of its match alone, in place."""
    source_starts, target_starts = (
        np.array([start for start, _ in find_word_offsets(text)]) for text in (source, translation)
    )
    for start, end, match in terms:
        is_source_S = (match.start <= source_starts) & (source_starts < match.end)
        is_target_T = (start <= target_starts) & (target_starts < end)
        alignment_ST[:, is_target_T] = is_source_S[:, None] / max(1, is_source_S.sum())


def _replace_terms(ids: TokenIds, hints: Iterator[Hint]) -> list[int]:
    """Replaces each source term with its translation, which a model without hints may copy."""
    result = list(ids)
    for start, end, hint_ids, _ in reversed(list(hints)):
        result[start:end] = hint_ids
    return result


def _find_spellings(text: str, spellings: list[tuple[str, TermMatch]]) -> Iterator[TermOutput]:
    offset = 0
    for spelling, match in spellings:
        pattern = regex.compile(rf"(?<!\w){regex.escape(spelling)}(?!\w)", regex.IGNORECASE)
        if found := pattern.search(text, offset):
            yield TermOutput(found.start(), found.end(), match)
            offset = found.end()
