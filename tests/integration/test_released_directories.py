"""Directories written in formats 2 to 7 from synthetic corpora. Never regenerate them.

`expected_pinned.json` holds the outputs that the version which wrote them computed from them.
"""

import functools
import json
import shutil
from pathlib import Path

import pytest

import morphnmt
from morphnmt.cli.main import run

from support.paths import (
    FORMAT_2_DIRECTORY,
    FORMAT_4_DIRECTORY,
    FORMAT_5_DIRECTORY,
    FORMATS_DIRECTORY,
)

EXPECTED = json.loads((FORMAT_2_DIRECTORY / "expected_pinned.json").read_bytes())
EXPERIMENTS = {
    name: (directory, expected)
    for directory in (FORMATS_DIRECTORY / version for version in "234567")
    for pinned in [json.loads((directory / "expected_pinned.json").read_bytes())]
    for name, expected in pinned["experiments"].items()
}
MODEL_NAMES = ["segmentation_de_en", "lemma_tag_de_en"]
STEP_DIRECTORIES = ["corpora", "data", "models", "translations"]
LOG_PROBABILITY_TOLERANCE = 1e-3


@functools.cache
def load_translator(model_name):
    return morphnmt.Translator.load(FORMAT_2_DIRECTORY / model_name)


def get_sources(model_name):
    return [source for source, _ in EXPECTED["models"][model_name]["pairs"]]


def snapshot_step_outputs(workdir):
    """Returns the modification time and content of each step output, by relative path."""
    return {
        str(path.relative_to(workdir)): (path.stat().st_mtime_ns, path.read_bytes())
        for name in STEP_DIRECTORIES
        for path in (workdir / name).rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_pipeline_encodes_german_sources_as_recorded(model_name):
    source_pipeline = morphnmt.Pipeline.load(FORMAT_2_DIRECTORY / model_name).source
    for expected in EXPECTED["models"][model_name]["encodings"]:
        assert source_pipeline.encode(expected["source"]) == expected["encoded"]
        assert source_pipeline.to_ids(expected["source"]) == expected["ids"]


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_model_scores_as_recorded(model_name):
    expected = EXPECTED["models"][model_name]
    actual = load_translator(model_name).score(*zip(*expected["pairs"], strict=True))
    assert actual == pytest.approx(expected["scores"], abs=LOG_PROBABILITY_TOLERANCE)


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_model_translates_as_recorded(model_name):
    actual = load_translator(model_name).translate(get_sources(model_name))
    assert actual == EXPECTED["models"][model_name]["translations"]


@pytest.mark.parametrize("directory", [FORMAT_4_DIRECTORY, FORMAT_5_DIRECTORY], ids=["4", "5"])
def test_generator_inflects_unseen_lemmas_as_recorded(directory):
    expected = json.loads((directory / "expected_pinned.json").read_bytes())["inflections"]
    target_pipeline = morphnmt.Pipeline.load(directory / "data").target
    actual = {tokens: target_pipeline.decode(tokens, subwords=False) for tokens in expected}
    assert actual == expected


def test_shortlist_translates_as_recorded():
    expected = EXPECTED["shortlist"]
    translator = morphnmt.Translator.load(FORMAT_2_DIRECTORY / expected["model"], shortlist=True)
    hypotheses = [best for (best,) in translator.nbest(get_sources(expected["model"]), 1)]
    assert [best.text for best in hypotheses] == expected["translations"]
    # The softmax is normalized over the selected ids, so these values depend on the selection.
    actual = [best.log_probability for best in hypotheses]
    assert actual == pytest.approx(expected["log_probabilities"], abs=LOG_PROBABILITY_TOLERANCE)
    assert actual != pytest.approx(
        expected["full_vocabulary_log_probabilities"], abs=10 * LOG_PROBABILITY_TOLERANCE
    )


def test_export_translates_as_recorded():
    pytest.importorskip("ctranslate2")
    from morphnmt.export.translator import ExportedTranslator

    expected = EXPECTED["export"]
    translator = ExportedTranslator(FORMAT_2_DIRECTORY / "export", intra_threads=1)
    assert translator.translate(get_sources(expected["model"])) == expected["translations"]


@pytest.mark.parametrize("experiment_name", EXPERIMENTS)
def test_finished_experiment_repeats_no_step(experiment_name, tmp_path, capsys):
    release_directory, expected = EXPERIMENTS[experiment_name]
    workdir = shutil.copytree(release_directory / "workdir", tmp_path / "workdir")
    corpus_directory = shutil.copytree(release_directory / "experiment", tmp_path / "experiment")
    (workdir / "results.json").unlink()
    expected_outputs = snapshot_step_outputs(workdir)
    arguments = [
        "experiment",
        f"--gin_file={corpus_directory / experiment_name}.gin",
        f"--corpus_dir={corpus_directory}",
        f"--workdir={workdir}",
        "--workers=1",
    ]

    # Detects a changed model key before any training starts.
    run([*arguments, "--list_cells"])
    assert capsys.readouterr().out.splitlines() == expected["cells"]

    run(arguments)
    actual_outputs = snapshot_step_outputs(workdir)
    assert actual_outputs.keys() == expected_outputs.keys()
    assert [path for path in actual_outputs if actual_outputs[path] != expected_outputs[path]] == []
    results = json.loads((workdir / "results.json").read_bytes())["results"]
    for actual, expected_result in zip(results, expected["results"], strict=True):
        assert actual["system"] == expected_result["system"]
        assert actual["test"] == expected_result["test"]
        assert Path(actual["file"]) == workdir / expected_result["file"]
        for metric in ["bleu", "chrf"]:
            assert actual["scores"][metric]["score"] == pytest.approx(
                expected_result[metric], abs=1e-6
            )
