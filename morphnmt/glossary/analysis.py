"""Finds the head word of a target term, its word class, and the adjectives that agree with it.

It uses a generator's lexicon, so the analyzer that a model was trained with is not needed.
"""

import enum
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from morphnmt.glossary.terms import UNINFLECTED_POS, Term
from morphnmt.morphology.analyzers import find_shipped_analyzer
from morphnmt.morphology.analyzers.interface import analyze_phrases
from morphnmt.morphology.features import (
    DECLENSIONS,
    NOUNS,
    Features,
    get_features,
    get_word_class,
    is_in_agreement,
)
from morphnmt.morphology.inflection.word_classes import ADJECTIVE
from morphnmt.morphology.lemma_tag import LemmaTag
from morphnmt.text.tokenizer import HYPHEN, LETTERS

_HEAD_POS = NOUNS | {"VERB", "ADJ"}
_FUNCTION_POS = "ADP", "CCONJ", "SCONJ", "PART", "DET"
_CAPITALIZED_NOUN_LANGUAGES = ("de",)
_MAX_WORD_LENGTH = 100
_MAX_VOTE_RATIO = 16  # by which a modifier may fit another gender better than its head's
_MIN_MODIFIER_VOTE = 16  # one neighbor with two common letters


class Role(enum.Enum):
    """The way in which a word of a term inflects."""

    HEAD = enum.auto()
    MODIFIER = enum.auto()
    """Agrees with the head."""
    FIXED = enum.auto()


class TermWord(NamedTuple):
    """A token of a target term."""

    text: str
    role: Role = Role.FIXED
    tag: str = ""
    """The tag of `text`, or for a head only one of its word class. Empty if there is none."""
    lemma: str = ""
    required_features: Features = frozenset()
    """The values that all forms of a head have, such as the plural."""


class TermAnalyzer:
    """Analyzes target terms with the lexicon of `stage`."""

    def __init__(self, stage: LemmaTag) -> None:
        self._language = stage.language
        self._casing = stage.casing
        self._classes = stage.word_classes
        self._has_capitalized_nouns = stage.language in _CAPITALIZED_NOUN_LANGUAGES
        self._head_classes = [x for x in self._classes.tags if x & _HEAD_POS]
        self._modifier_tags = [
            tag for tag in self._classes.tags.get(ADJECTIVE, ()) if "Nom" in get_features(tag)
        ]

    def analyze_term(self, term: Term, tokens: Sequence[str]) -> list[TermWord]:
        """Returns the analysis of each of `tokens`, which are those of `term.target`."""
        words = list(map(TermWord, tokens))
        is_inflected = (term.inflect or term.gender) and term.pos != UNINFLECTED_POS
        if not is_inflected or not (indices := self._find_content_words(tokens)):
            return words
        head_position = self._find_head([tokens[index] for index in indices], term)
        head_index = indices.pop(head_position)
        modifiers = [index for index in indices if self._is_modifier(tokens[index])]
        # An adjective after the head belongs to it only if no noun follows: `kyselina sírová`.
        if not set(indices[head_position:]) <= set(modifiers):
            modifiers = [index for index in modifiers if index < head_index]
        if not (
            head := self._analyze_head(tokens[head_index], term, [tokens[x] for x in modifiers])
        ):
            return words
        words[head_index] = head
        for index in indices:
            is_agreeing = index in modifiers and get_word_class(head.tag) & NOUNS
            modifier = self._analyze_modifier(tokens[index], head) if is_agreeing else None
            words[index] = modifier or self._analyze_fixed_word(tokens[index])
        return words

    def _find_content_words(self, tokens: Sequence[str]) -> list[int]:
        """Returns the indices of the tokens that may inflect. A prepositional phrase has none."""
        parts_of_speech = [""] * len(tokens)
        if len(tokens) > 1 and (analyzer := find_shipped_analyzer(self._language)):
            parts_of_speech = [word.pos for word in analyze_phrases(analyzer, [tokens])[0]]
        if parts_of_speech[0] == "ADP" and tokens[1] != HYPHEN:
            return []
        return [
            index
            for index, (token, next_token) in enumerate(itertools.pairwise([*tokens, ""]))
            if LETTERS.fullmatch(token)
            and len(token) <= _MAX_WORD_LENGTH
            and next_token != HYPHEN  # only the last part of `Loch-Stecker` inflects
            and parts_of_speech[index] not in _FUNCTION_POS
        ]

    def _find_head(self, words: list[str], term: Term) -> int:
        """Returns the index of the first noun or verb in dictionary form, or else the last one."""
        for index, (word, next_word) in enumerate(itertools.pairwise(words)):
            if self._has_capitalized_nouns:
                is_compound_part = not next_word.islower() and not self._is_inflected(next_word)
                if word.islower() or term.pos == "VERB" or is_compound_part:
                    continue
            if not self._is_modifier(word) and not self._is_inflected(word):
                return index
        return len(words) - 1

    def _is_inflected(self, word: str) -> bool:
        analyses = self._classes.find_analyses(lowercase := self._casing.lower(word))
        return bool(analyses) and all(lemma != lowercase for _, lemma in analyses)

    def _is_modifier(self, word: str) -> bool:
        """Returns whether `word` is more like a nominative adjective than like any other word."""
        lowercase = self._casing.lower(word)
        if analyses := self._classes.find_analyses(lowercase):
            adjective_count = sum(get_word_class(tag) == ADJECTIVE for tag, _ in analyses)
            if 2 * adjective_count < len(analyses):
                return False
        vote, _, _ = self._classes.analyze_form(lowercase, self._modifier_tags)
        if analyses or (self._has_capitalized_nouns and word.islower()):
            return vote > _MIN_MODIFIER_VOTE
        noun_tags = (
            self._classes.get_citation_tag(x) for x in self._head_classes if x != ADJECTIVE
        )
        return vote > self._classes.analyze_form(lowercase, noun_tags)[0]

    def _analyze_head(self, word: str, term: Term, modifiers: list[str]) -> TermWord | None:
        lemma = self._casing.lower(word)
        if not (candidates := self._list_head_classes(word, term)):
            return None
        analyses = [
            x for x in self._classes.find_analyses(lemma) if get_word_class(x[0]) in candidates
        ]
        if all(known_lemma != lemma for _, known_lemma in analyses):
            for tag, known_lemma in analyses:
                if {"Nom", "Plur"} <= get_features(tag) and get_word_class(tag) & NOUNS:
                    cased_lemma = self._casing.copy(word, known_lemma)
                    return TermWord(word, Role.HEAD, tag, cased_lemma, frozenset(["Plur"]))
        for modifier in modifiers:  # `metrisches Gewinde` is neuter
            votes = {x: self._analyze_agreeing_form(modifier, x | {"Sing"})[0] for x in candidates}
            candidates = [
                x for x in candidates if votes[x] * _MAX_VOTE_RATIO >= max(votes.values())
            ]
        word_class = max(candidates, key=lambda x: self._classes.score_lemma(lemma, x))
        return TermWord(word, Role.HEAD, self._classes.get_citation_tag(word_class), word)

    def _list_head_classes(self, word: str, term: Term) -> list[Features]:
        """Returns the word classes that fit the properties of `term` and the case of `word`."""
        if term.pos:
            # German tags have no proper nouns.
            has_pos = any(term.pos in x for x in self._head_classes)
            allowed_pos = NOUNS if term.pos == "PROPN" and not has_pos else frozenset([term.pos])
        elif term.gender or (self._has_capitalized_nouns and not word.islower()):
            allowed_pos = NOUNS
        else:
            excluded_pos = NOUNS if self._has_capitalized_nouns else {"PROPN"}
            allowed_pos = _HEAD_POS - excluded_pos if word.islower() else _HEAD_POS
            if not word.islower() and not self._classes.find_analyses(self._casing.lower(word)):
                allowed_pos -= {"VERB"}  # a new name may end like an infinitive
        classes = [x for x in self._head_classes if x & allowed_pos]
        return [x for x in classes if term.gender in x] or classes

    def _analyze_modifier(self, word: str, head: TermWord) -> TermWord | None:
        features = get_word_class(head.tag) | (head.required_features or {"Sing"})
        vote, tag, lemma = self._analyze_agreeing_form(word, features)
        has_ending = lemma != self._casing.lower(word) or not get_features(tag) & DECLENSIONS
        is_valid = vote and has_ending
        return (
            TermWord(word, Role.MODIFIER, tag, self._casing.copy(word, lemma)) if is_valid else None
        )

    def _analyze_agreeing_form(self, word: str, head: Features) -> tuple[int, str, str]:
        tags = (x for x in self._modifier_tags if is_in_agreement(get_features(x), head | {"Nom"}))
        return self._classes.analyze_form(self._casing.lower(word), tags)

    def _analyze_fixed_word(self, word: str) -> TermWord:
        for tag, lemma in self._classes.find_analyses(self._casing.lower(word))[:1]:
            return TermWord(word, Role.FIXED, tag, self._casing.copy(word, lemma))
        return TermWord(word)
