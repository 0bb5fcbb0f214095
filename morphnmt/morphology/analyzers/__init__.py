"""Loads analyzers by name. An analyzer's module is imported only when it is selected."""

import functools
import importlib
from collections.abc import Sequence
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.morphology.analyzers.interface import Analyzer
from morphnmt.text.languages import get_base_language

CONLLU = "conllu"
NEURAL = "neural"
VERSION_CHECKSUM_LENGTH = 16
"""The version of a neural analyzer ends with this many digits of its archive's SHA-256."""
DEFAULT_ANALYZERS = {"cs": NEURAL, "de": "builtin", "fi": NEURAL, "ru": NEURAL, "tr": NEURAL}
ANALYZER_NAMES = (
    "neural, neural:DIR, builtin, smor, morphodita, morphodita:FILE, spacy:NAME, conllu"
)

_FORMAT_4_DEFAULT_ANALYZERS = {"cs": "morphodita", "de": "builtin"}  # also those of formats 1 to 3
# The module and the class of each other analyzer. A name that ends in a colon takes an argument.
_ANALYZER_CLASSES = {
    "builtin": ("german.analyzer", "GermanAnalyzer"),
    "smor": ("smor", "SmorAnalyzer"),
    "morphodita": ("morphodita", "MorphoditaAnalyzer"),
    "morphodita:": ("morphodita", "MorphoditaAnalyzer"),
    "spacy:": ("spacy_pipeline", "SpacyAnalyzer"),
    CONLLU: ("pretagged", "PretaggedAnalyzer"),
}


def get_default_names(languages: Sequence[str], stored_format: int = FORMAT_VERSION) -> list[str]:
    """Returns the default analyzers of `languages` for a directory of format `stored_format`."""
    defaults = _FORMAT_4_DEFAULT_ANALYZERS if stored_format <= 4 else DEFAULT_ANALYZERS
    return list(dict.fromkeys(defaults[code] for code in languages if code in defaults))


def is_neural(name: str) -> bool:
    """Returns whether `name` is `neural` or `neural:DIR`."""
    return name.partition(":")[0] == NEURAL


def load_analyzer(name: str, language: str | None = None) -> Analyzer:
    """Returns the analyzer `name`, which has one of the forms in `ANALYZER_NAMES`.

    Only `neural` requires `language`. A neural analyzer is read on each call, since its directory
    may have been retrained.
    """
    _, colon, directory = name.partition(":")
    if not is_neural(name) or (colon and not directory):
        return _load_cached_analyzer(name)
    from morphnmt.morphology.analyzers.neural import loading

    if directory:
        return loading.load_trained_analyzer(directory)
    if language is None:
        raise UserError(f"the analyzer {NEURAL} requires a language")
    return loading.load_shipped_analyzer(language)


def load_shipped_analyzers(languages: Sequence[str]) -> list[Analyzer]:
    """Returns the analyzer `neural` of each of `languages` that has one."""
    from morphnmt.morphology.analyzers.neural.loading import SHIPPED_LANGUAGES

    return [load_analyzer(NEURAL, code) for code in languages if code in SHIPPED_LANGUAGES]


@functools.cache
def find_shipped_analyzer(language: str) -> Analyzer | None:
    """Returns the analyzer `neural` for the code `language`, or None if it has none."""
    return next(iter(load_shipped_analyzers([get_base_language(language)])), None)


def parse_neural_analyzer(name: str, archive: bytes, version: str) -> Analyzer:
    """Returns the neural analyzer of which a saved pipeline has the copy `archive`."""
    from morphnmt.morphology.analyzers.neural.analyzer import NeuralAnalyzer

    return NeuralAnalyzer(name, archive, f"the pipeline's copy of {version}")


def load_saved_analyzer(name: str, version: str) -> Analyzer:
    """Returns the analyzer `name` of a saved pipeline.

    An analyzer that can generate must have the saved `version`. Otherwise a tag and a lemma could
    decode to a different word than in training.
    """
    if name.startswith("morphodita:") and not Path(name.partition(":")[2]).exists():
        name = "morphodita"  # The path is from another machine. The version check still applies.
    try:
        analyzer = load_analyzer(name)
    except UserError as error:
        raise UserError(f"this pipeline needs {version}, but {error}") from error
    if analyzer.version != version:
        analyzer = analyzer.to_format_4()
    if analyzer.can_generate and analyzer.version != version:
        raise UserError(f"this pipeline needs {version}, but {analyzer.version} is installed")
    return analyzer


@functools.cache
def _load_cached_analyzer(name: str) -> Analyzer:
    kind, colon, argument = name.partition(":")
    if kind + colon not in _ANALYZER_CLASSES or (colon and not argument):
        raise UserError(f"the analyzer must be one of {ANALYZER_NAMES}, not {name!r}")
    module_name, class_name = _ANALYZER_CLASSES[kind + colon]
    analyzer_class = getattr(importlib.import_module(f"{__name__}.{module_name}"), class_name)
    return analyzer_class(argument) if argument else analyzer_class()
