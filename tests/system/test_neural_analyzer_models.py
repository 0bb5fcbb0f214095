"""Models whose source side has a neural analyzer."""

import pytest

from morphnmt import Pipeline, Translator
from morphnmt.morphology.analyzers.neural import loading

from support.commands import run_command
from support.neural_analyzers import get_shipped_archive, prepare_czech_source
from support.paths import FORMAT_4_DIRECTORY

MODEL_GIN_PATH = FORMAT_4_DIRECTORY / "experiment" / "transformer.gin"
SENTENCE = "Matka dává sestře kočku."


def test_model_and_its_derivatives_need_only_the_copy(tmp_path, monkeypatch):
    pytest.importorskip("ctranslate2")
    data_directory, archive = prepare_czech_source(tmp_path), get_shipped_archive("cs")
    expected = Pipeline.load(data_directory).source.encode(SENTENCE)
    monkeypatch.setattr(loading, "load_shipped_analyzer", None)
    flags = {"data_dir": data_directory, "gin_file": MODEL_GIN_PATH}
    flags["gin_bindings"] = ["Recipe.validate_every=1", "Batching.tokens=64"]
    run_command("train", **flags, model_dir=tmp_path / "model", max_steps=2)
    run_command("average", model_dir=tmp_path / "model", output_dir=tmp_path / "averaged")
    run_command("export", model_dir=tmp_path / "averaged", output_dir=tmp_path / "export")
    flags["init_from"] = tmp_path / "model"
    run_command("train", **flags, model_dir=tmp_path / "tuned", max_steps=1)
    for name in ("model", "averaged", "export", "tuned"):
        assert (tmp_path / name / "pipeline/source_analyzer.npz").read_bytes() == archive
        assert Pipeline.load(tmp_path / name).source.encode(SENTENCE) == expected
    assert len(Translator.load(tmp_path / "tuned").translate([SENTENCE])) == 1
