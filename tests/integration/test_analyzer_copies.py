"""Directories with a neural analyzer have a copy of it, and use only that copy."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import morphnmt
from morphnmt import Pipeline, UserError
from morphnmt.morphology.analyzers.neural import loading

from support import czech
from support.commands import run_command
from support.experiments import write_parallel_files
from support.files import read_directory, write_lines
from support.neural_analyzers import get_shipped_archive, prepare_czech_source, retrain_analyzer
from support.paths import FORMAT_4_DIRECTORY

COPY_NAME = "pipeline/source_analyzer.npz"
SENTENCE = "Matka dává sestře kočku."
EXPERIMENT_DIRECTORY = FORMAT_4_DIRECTORY / "experiment"
EXPERIMENT_FLAGS = {
    "gin_file": EXPERIMENT_DIRECTORY / "default_analyzers.gin",
    "corpus_dir": EXPERIMENT_DIRECTORY,
}


def list_cells(workdir, *bindings):
    flags = {"workdir": workdir, "gin_bindings": bindings, "list_cells": True}
    return morphnmt.run_experiment(**EXPERIMENT_FLAGS, **flags).cells


@pytest.fixture
def analyzer_directory(tmp_path):
    loading.write_analyzer_directory(tmp_path / "analyzer", get_shipped_archive("cs"))
    return tmp_path / "analyzer"


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """Czech to English, with the default analyzer."""
    return prepare_czech_source(tmp_path_factory.mktemp("neural"))


def test_each_side_has_a_copy_of_its_analyzer(tmp_path):
    directory = prepare_czech_source(tmp_path, target_lang="fi")
    files = read_directory(directory)
    assert files[COPY_NAME] == get_shipped_archive("cs")
    assert files["pipeline/target_analyzer.npz"] == get_shipped_archive("fi")
    flags = {"target_lang": "fi", "reuse": directory, "analyzer": "neural"}
    assert read_directory(prepare_czech_source(tmp_path / "reused", **flags)) == files


def test_reuse_accepts_the_same_flags_without_the_directory(tmp_path, analyzer_directory):
    flags = {"analyzer": f"neural:{analyzer_directory}"}
    first = prepare_czech_source(tmp_path / "first", **flags)
    shutil.rmtree(analyzer_directory)
    second = prepare_czech_source(tmp_path / "second", **flags, reuse=first)
    assert read_directory(second) == read_directory(first)


def test_compatibility_depends_on_the_weights_only(tmp_path, data_directory, analyzer_directory):
    pipeline, flags = Pipeline.load(data_directory), {"analyzer": f"neural:{analyzer_directory}"}
    same = prepare_czech_source(tmp_path / "same", **flags)
    assert Pipeline.load(same).analyzers != pipeline.analyzers
    pipeline.check_compatible(data_directory, Pipeline.load(same), same)
    retrain_analyzer(analyzer_directory)
    retrained = prepare_czech_source(tmp_path / "retrained", **flags)
    with pytest.raises(UserError, match="different text pipelines"):
        pipeline.check_compatible(data_directory, Pipeline.load(retrained), retrained)


def test_missing_or_changed_copy_is_refused_by_name(tmp_path, data_directory):
    path = shutil.copytree(data_directory, tmp_path / "data") / COPY_NAME
    path.write_bytes(get_shipped_archive("fi"))
    with pytest.raises(UserError, match=f"^{re.escape(str(path))} is corrupt: [^\n]+$"):
        Pipeline.load(tmp_path / "data")
    path.unlink()
    with pytest.raises(UserError, match=f"^{re.escape(str(path))} is missing$"):
        Pipeline.load(tmp_path / "data")


def test_decoding_does_not_import_the_analyzer(data_directory):
    script = (
        "import sys, morphnmt\n"
        "print(morphnmt.Pipeline.load(sys.argv[1]).source.decode('matka', subwords=False))\n"
        "print([name for name in sys.modules if 'analyzers.neural' in name])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, data_directory], text=True)
    assert output.lower().splitlines() == ["matka", "[]"]


def test_analyzer_and_copy_on_cloud_storage(bucket, tmp_path, data_directory, analyzer_directory):
    bucket.upload_directory(analyzer_directory, "analyzer")
    write_parallel_files(tmp_path / "text", czech.PAIRS, ("en", "cs"))
    morphnmt.prepare(
        source_lang="cs",
        target_lang="en",
        train_source=tmp_path / "text.cs",
        train_target=tmp_path / "text.en",
        dev_source=write_lines(tmp_path / "dev.cs", [SENTENCE]),
        dev_target=write_lines(tmp_path / "dev.en", ["The mother gives her sister a cat."]),
        representation="lemma_tag",
        analyzer="neural:gs://bucket/analyzer",
        gin_file="no_cleaning",
        output_dir="gs://bucket/data",
    )
    assert bucket.read_directory("data")[COPY_NAME] == get_shipped_archive("cs")
    actual, expected = (Pipeline.load(x).source for x in ("gs://bucket/data", data_directory))
    assert actual.encode(SENTENCE) == expected.encode(SENTENCE)


def test_experiment_cache_keys_follow_the_weights(tmp_path):
    loading.write_analyzer_directory(tmp_path / "analyzer", get_shipped_archive("fi"))
    arguments = tmp_path / "workdir", f"Text.analyzers=['neural:{tmp_path}/analyzer']"
    cells = list_cells(*arguments)
    assert list_cells(*arguments) == cells
    retrain_analyzer(tmp_path / "analyzer")
    assert list_cells(*arguments)[0].model_dir != cells[0].model_dir


def test_only_a_workdir_of_format_4_keeps_the_earlier_default_analyzers(tmp_path):
    workdir = FORMAT_4_DIRECTORY / "workdir"
    (cell,) = list_cells(workdir)
    assert cell.is_finished
    assert list_cells(workdir, "Text.analyzers=['builtin']") == [cell]
    assert not list_cells(workdir, "Text.analyzers=['neural', 'builtin']")[0].is_finished
    assert list_cells(tmp_path)[0].model_dir.name != cell.model_dir.name


def test_prepare_reruns_onto_a_data_directory_of_format_4(tmp_path):
    (released_directory,) = (FORMAT_4_DIRECTORY / "workdir" / "data").iterdir()
    directory = shutil.copytree(released_directory, tmp_path / "old")
    flags = {"source_lang": "fi", "target_lang": "de", "representation": "lemma_tag"}
    for split, stem in (("train", "general"), ("dev", "dev")):
        flags[f"{split}_source"] = EXPERIMENT_DIRECTORY / f"{stem}.fi"
        flags[f"{split}_target"] = EXPERIMENT_DIRECTORY / f"{stem}.de"
    for output_directory in (directory, tmp_path / "new"):
        run_command("prepare", **flags, vocab_size=420, output_dir=output_directory)
    assert read_directory(directory) == read_directory(released_directory)
    manifest = json.loads((tmp_path / "new" / "manifest.json").read_bytes())
    assert manifest["analyzers"]["source"]["name"] == "neural"
    stages = (Pipeline.load(x).target.morphology_stages[0] for x in (directory, tmp_path / "new"))
    assert [stage.revision for stage in stages] == [1, 2]
