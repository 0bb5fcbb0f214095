"""The protocol of morphological analyzers."""

import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import NamedTuple, Protocol

from morphnmt.errors import UserError
from morphnmt.morphology.words import Analyses, Word


class Sentence(NamedTuple):
    """The input of an analyzer."""

    tokens: Sequence[str]
    analyses: Analyses | None = None
    """The analyses of the whole line, if the input was CoNLL-U."""


class Modifier(NamedTuple):
    """A part of a compound before its head."""

    form: str
    lemma: str
    pos: str


class Analyzer(Protocol):
    """Assigns lemmas, parts of speech and features, and optionally generates word forms."""

    name: str
    """The argument with which `load_analyzer` returns this analyzer, in any working directory."""
    version: str
    """Stored in pipelines and manifests, and part of cache keys."""
    language: str | None
    """None if the analyzer supports any language."""
    can_generate: bool = False

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns one analysis for each token of each sentence."""

    def generate(self, tag: str, lemma: str) -> str | None:
        """Returns the form of `lemma` for `tag`, or None if it is unknown."""
        return None

    def find_modifiers(self, word: Word) -> Sequence[Modifier]:
        """Returns the modifiers of the lemma of `word`, if it is a compound."""
        return ()

    def to_format_4(self) -> "Analyzer":
        """Returns this analyzer with the version and the output of formats 1 to 4."""
        return self


def analyze_phrases(analyzer: Analyzer, phrases: Iterable[Sequence[str]]) -> list[list[Word]]:
    """Analyzes words without context. Quoting keeps a tagger from ignoring the first one's case."""
    sentences = [Sentence(['"', *tokens, '"']) for tokens in phrases]
    return [words[1:-1] for words in analyzer.analyze(sentences)]


def import_extra(module_name: str, extra: str, message_suffix: str = "") -> ModuleType:
    """Imports `module_name`, or raises `UserError` with the command that installs `extra`."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"the {extra} analyzer is not installed: run pip install '.[{extra}]' in morphnmt's "
            f"checkout{message_suffix}"
        ) from error
