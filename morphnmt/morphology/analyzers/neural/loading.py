"""Finds the archive of a shipped analyzer, or of one in a user's analyzer directory."""

import hashlib
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.formats.manifests import AnalyzerManifest, read_manifest, write_manifest
from morphnmt.morphology.analyzers.neural.analyzer import NeuralAnalyzer
from morphnmt.storage import parse_path
from morphnmt.storage.files import read_file, read_verified_file, write_file

SHIPPED_LANGUAGES = ("cs", "de", "fi", "ru", "tr")
SHIPPED_DIRECTORY = Path(__file__).parent / "weights"
ARCHIVE_FILE = "analyzer.npz"


def load_shipped_analyzer(language: str) -> NeuralAnalyzer:
    """Returns the analyzer `neural` for `language`."""
    if language not in SHIPPED_LANGUAGES:
        raise UserError(
            f"the neural analyzer is shipped for {', '.join(SHIPPED_LANGUAGES)}, not {language}; "
            "run morphnmt train_analyzer, and pass --analyzer=neural:DIR"
        )
    path = SHIPPED_DIRECTORY / f"{language}.npz"
    return NeuralAnalyzer("neural", read_file(path), path)


def load_trained_analyzer(directory: str) -> NeuralAnalyzer:
    """Returns the analyzer `neural:DIR` for the analyzer directory `directory`."""
    path = parse_path(directory)
    manifest = read_manifest(path, AnalyzerManifest)
    archive = read_verified_file(archive_path := path / ARCHIVE_FILE, manifest.sha256)
    return NeuralAnalyzer(f"neural:{directory}", archive, archive_path)


def write_analyzer_directory(directory: Path, archive: bytes) -> None:
    """Writes `archive` and its manifest into `directory`."""
    write_file(directory / ARCHIVE_FILE, archive)
    write_manifest(directory, AnalyzerManifest(hashlib.sha256(archive).hexdigest()))
