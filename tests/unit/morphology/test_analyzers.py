"""Loading analyzers by name."""

import re
import sys
from pathlib import Path

import pytest

from morphnmt import UserError
from morphnmt.morphology import analyzers
from morphnmt.morphology.analyzers.morphodita import get_official_model_directory
from morphnmt.morphology.analyzers.neural.loading import write_analyzer_directory

from support.neural_analyzers import get_shipped_archive, retrain_analyzer


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("spacy:xx", "spacy", "spacy"),
        ("smor", "dwdsmor", "smor"),
        ("morphodita", "ufal.morphodita", "morphodita"),
    ],
)
def test_missing_extra_error_has_the_install_command(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=re.escape(f"pip install '.[{extra}]'")):
        analyzers._load_cached_analyzer.__wrapped__(name)


def test_builtin_analyzer_keeps_its_stored_name_and_version():
    analyzer = analyzers.load_analyzer("builtin")
    assert (analyzer.name, analyzer.version) == ("builtin", "the built-in German analyser 1")


def test_neural_analyzer_requires_a_language_with_shipped_weights():
    analyzer = analyzers.load_analyzer("neural", "fi")
    assert (analyzer.name, analyzer.language) == ("neural", "fi")
    with pytest.raises(UserError, match="requires a language"):
        analyzers.load_analyzer("neural")
    with pytest.raises(UserError, match="train_analyzer"):
        analyzers.load_analyzer("neural", "hu")
    with pytest.raises(UserError, match="must be one of"):
        analyzers.load_analyzer("neural:", "fi")


def test_retrained_directory_is_read_again(tmp_path):
    write_analyzer_directory(tmp_path / "analyzer", get_shipped_archive("cs"))
    first = analyzers.load_analyzer(f"neural:{tmp_path}/analyzer")
    archive = retrain_analyzer(tmp_path / "analyzer")
    second = analyzers.load_analyzer(f"neural:{tmp_path}/analyzer")
    assert second.archive == archive and second.version != first.version


def test_morphodita_model_directory_defaults_to_the_home_directory(monkeypatch):
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert get_official_model_directory() == Path.home() / ".local/share/morphnmt/morphodita"
