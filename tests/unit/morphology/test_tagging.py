"""Selecting each side's analyzer."""

import pickle

import pytest

from morphnmt import UserError
from morphnmt.morphology import analyzers
from morphnmt.morphology.analyzers.neural.loading import write_analyzer_directory
from morphnmt.morphology.tagging import select_taggers

from support.neural_analyzers import get_shipped_archive


def select_names(pair, analyzer_names=(), **arguments):
    taggers = select_taggers(pair.split("-"), analyzer_names, [False, False], False, **arguments)
    return [tagger and tagger.analyzer for tagger in taggers]


@pytest.mark.parametrize(
    ("pair", "analyzer_names", "expected"),
    [
        ("en-cs", [], [None, "neural"]),
        ("ru-tr", [], ["neural", "neural"]),
        ("fi-de", [], ["neural", "builtin"]),
        ("fi-de", ["neural"], ["neural", "neural"]),
        ("fi-de", ["neural", "builtin"], ["neural", "builtin"]),
        ("fi-de", ["builtin"], [None, "builtin"]),
        ("hu-de", ["neural"], [None, "neural"]),
    ],
)
def test_neural_covers_the_languages_without_another_analyzer(pair, analyzer_names, expected):
    assert select_names(pair, analyzer_names) == expected


def test_each_side_gets_the_weights_of_its_language():
    taggers = select_taggers(["ru", "tr"], ["neural"], [False, False], False)
    assert [tagger.load_analyzer().language for tagger in taggers] == ["ru", "tr"]


def test_trained_analyzer_replaces_the_shipped_one_of_its_language(tmp_path):
    write_analyzer_directory(tmp_path / "analyzer", get_shipped_archive("cs"))
    name = f"neural:{tmp_path}/analyzer"
    assert select_names("fi-cs", ["neural", name]) == ["neural", name]
    with pytest.raises(UserError, match="analyzes cs, not en or fi"):
        select_names("en-fi", [name])


@pytest.mark.parametrize(
    ("pair", "analyzer_names"),
    [("en-hu", []), ("en-hu", ["neural"]), ("en-de", ["neural", "builtin"])],
)
def test_error_for_a_missing_analyzer_names_train_analyzer(pair, analyzer_names):
    with pytest.raises(UserError, match="morphnmt train_analyzer"):
        select_names(pair, analyzer_names)


def test_directory_of_format_4_keeps_its_defaults():
    assert analyzers.get_default_names(["cs", "de"], 4) == ["morphodita", "builtin"]
    assert select_names("fi-de", stored_format=4) == [None, "builtin"]
    assert select_names("fi-de", ["neural"], stored_format=4) == ["neural", "neural"]
    # This pair had no default, so no stored output depends on one.
    assert select_names("en-fi", stored_format=4) == [None, "neural"]


def test_unpickled_tagger_parses_its_own_archive_once(monkeypatch):
    _, tagger = select_taggers(["en", "cs"], [], [False, False], False)
    expected = tagger.tag_lines(["matka dává sestře kočku"], [None])
    parse_analyzer, calls = analyzers.parse_neural_analyzer, []
    monkeypatch.setattr(analyzers, "load_analyzer", None)
    monkeypatch.setattr(
        analyzers, "parse_neural_analyzer", lambda *x: calls.append(x) or parse_analyzer(*x)
    )
    copy = pickle.loads(pickle.dumps(tagger))
    assert [copy.tag_lines(["matka dává sestře kočku"], [None]) for _ in range(2)] == [expected] * 2
    assert len(calls) == 1
