"""Analyzer and data directories, derived from the shipped neural analyzers."""

import shutil

from morphnmt.morphology.analyzers.neural import loading

from support import czech
from support.text_pipelines import prepare_pairs


def prepare_czech_source(directory, **flags):
    """Prepares the toy Czech corpus as the lemma-tag source. Returns the data directory."""
    flags = {"source_lang": "cs", "target_lang": "en", "representation": "lemma_tag"} | flags
    return prepare_pairs(directory, [pair[::-1] for pair in czech.PAIRS], **flags)


def get_shipped_archive(language):
    return loading.load_shipped_analyzer(language).archive


def change_checksum(archive):
    """Returns the same weights with another checksum: the zip file gets a comment of one byte."""
    return archive[:-2] + b"\x01\x00x"


def retrain_analyzer(directory):
    """Replaces the analyzer in `directory` by one of another version, and returns its archive."""
    archive = change_checksum(loading.load_trained_analyzer(str(directory)).archive)
    shutil.rmtree(directory)
    loading.write_analyzer_directory(directory, archive)
    return archive
