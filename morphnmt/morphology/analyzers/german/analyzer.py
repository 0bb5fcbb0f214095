"""Combines HanTa with a small CRF tagger for the features that depend on context."""

import functools
import itertools
import lzma
from collections.abc import Sequence
from pathlib import Path

import pycrfsuite

from morphnmt.morphology.analyzers.german import agreement
from morphnmt.morphology.analyzers.german.features import extract_features
from morphnmt.morphology.analyzers.german.hanta import HantaTagger
from morphnmt.morphology.analyzers.interface import Analyzer, Modifier, Sentence
from morphnmt.morphology.words import Word, join_features, parse_features

WEIGHTS_PATH = Path(__file__).parents[1] / "german.crfsuite.xz"

_is_consistent = functools.lru_cache(1 << 18)(agreement.is_consistent)


class GermanAnalyzer(Analyzer):
    """The analyzer `builtin`, which needs no optional package."""

    name = "builtin"
    version = "the built-in German analyser 1"  # A stored string: its spelling must not change.
    language = "de"

    def __init__(self) -> None:
        self._hanta = HantaTagger()
        # CRFsuite does not copy the buffer, so this reference keeps it alive.
        self._weights = lzma.decompress(WEIGHTS_PATH.read_bytes())
        self._crf = pycrfsuite.Tagger()
        self._crf.open_inmemory(self._weights)
        self._labels = self._crf.labels()
        self._find_modifiers = functools.lru_cache(1 << 17)(self._hanta.find_modifiers)

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns HanTa's analyses with the features that the CRF predicts."""
        return [self._analyze_tokens(sentence.tokens) for sentence in sentences]

    def find_modifiers(self, word: Word) -> Sequence[Modifier]:
        """Returns the modifiers in HanTa's segmentation of the lemma."""
        return self._find_modifiers(Word(word.lemma, word.pos))

    def _analyze_tokens(self, tokens: Sequence[str]) -> list[Word]:
        words = self._hanta.analyze_tokens(tokens)
        labels = self._crf.tag(extract_features(tokens, words))
        return list(map(self._reconcile_label, itertools.count(), tokens, words, labels))

    def _reconcile_label(self, index: int, token: str, word: Word, label: str) -> Word:
        """Applies `label`. If the token's ending contradicts it, changes the lemma or the label."""
        if _is_consistent(token, labeled := _apply_label(word, label)):
            return labeled
        # HanTa guesses the lemma of an unknown noun, so the lemma is the likelier error.
        if word.pos == "NOUN" and not self._hanta.is_known_noun(word.lemma):
            for lemma in (token, token.removesuffix("n")):
                if _is_consistent(token, relemmatized := labeled._replace(lemma=lemma)):
                    return relemmatized
        candidates = [
            candidate
            for candidate in self._labels
            if _is_applicable(candidate, word)
            and _is_consistent(token, _apply_label(word, candidate))
        ]
        best_label = max(candidates, key=lambda x: self._crf.marginal(x, index), default=label)
        return _apply_label(word, best_label)


def _apply_label(word: Word, label: str) -> Word:
    return Word(word.lemma, word.pos, _merge_features(word.features, label), word.fine_pos)


def _is_applicable(label: str, word: Word) -> bool:
    return label.startswith(("Mood", "VerbForm") if word.pos in ("VERB", "AUX") else "Case")


@functools.cache
def _merge_features(*features: str) -> str:
    return join_features(parse_features("|".join(features)))
