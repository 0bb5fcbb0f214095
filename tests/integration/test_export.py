"""`morphnmt export` and `ExportedTranslator`, against `Translator`.

CTranslate2 runs on one thread, since its idle OpenMP threads would busy-wait.
"""

import dataclasses
import logging
import shutil
import sys

import jax
import numpy as np
import pytest
from msgspec import structs

from morphnmt import Translator, UserError
from morphnmt.export.translator import ExportedTranslator
from morphnmt.formats.manifests import write_manifest
from morphnmt.models.config import to_config_record
from morphnmt.models.directory import ModelDirectory

from support.commands import run_command
from support.exporting import (
    GRU_DIR,
    PAIRS,
    SOURCES,
    TRANSFORMER_DIR,
    TRANSLATIONS,
    score_with_ctranslate2,
)
from support.inference import SOURCE, TRANSLATION
from support.paths import FORMAT_2_DIRECTORY


@pytest.fixture(scope="module")
def export_dir(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export") / "exported"
    run_command("export", model_dir=TRANSFORMER_DIR, output_dir=directory)
    return directory


def write_random_model(path, **config_changes):
    """Copies the released Transformer with `config_changes` and random weights."""
    released = ModelDirectory.open(TRANSFORMER_DIR)
    config = dataclasses.replace(released.config, **config_changes)
    manifest = structs.replace(released.manifest, config=to_config_record(config))
    model = ModelDirectory(path, released.pipeline, manifest)
    rng = np.random.default_rng(0)
    weights = jax.tree.map(
        lambda x: rng.normal(x.ndim == 1, 0.3, x.shape).astype(np.float32),
        model.get_weight_shapes(),
    )
    model.write_metadata(path)
    model.best_checkpoints.save(1, weights)
    return path


def test_export_reproduces_recorded_translations(export_dir):
    translator = ExportedTranslator(export_dir, intra_threads=1)
    assert translator.translate(SOURCES, batch_size=3) == TRANSLATIONS
    lines = ["", " ".join(SOURCES), SOURCES[0], SOURCES[0]]
    assert translator.translate(lines) == ["", " ".join(TRANSLATIONS), *[TRANSLATIONS[0]] * 2]
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate(SOURCES[0])


def test_exported_translator_expands_home_directory(export_dir, monkeypatch):
    monkeypatch.setenv("HOME", str(export_dir.parent))
    assert (
        ExportedTranslator("~/exported", intra_threads=1).translate(SOURCES[:1]) == TRANSLATIONS[:1]
    )


@pytest.mark.parametrize(
    ("tying", "rotary", "decoder_layers"),
    [("all", True, 1), ("inputs", False, 1), ("target", True, 1), ("none", False, 2)],
)
def test_export_with_random_weights_scores_like_model(tying, rotary, decoder_layers, tmp_path):
    model_dir = write_random_model(
        tmp_path / "model", tying=tying, rotary=rotary, decoder_layers=decoder_layers
    )
    run_command("export", model_dir=model_dir, output_dir=tmp_path / "exported")
    source, target = PAIRS[0]
    (expected,) = Translator.load(model_dir).score([source], [target])
    actual = score_with_ctranslate2(tmp_path / "exported", [(source, target)]).sum()
    assert actual == pytest.approx(expected, abs=1e-3)


def test_export_with_rotary_positions_translates_like_model(model_dir, corpus, tmp_path):
    assert ModelDirectory.open(model_dir).config.rotary
    run_command("export", model_dir=model_dir, output_dir=tmp_path)
    sources = [source for source, _ in corpus.test]
    expected = Translator.load(model_dir).translate(sources)
    assert ExportedTranslator(tmp_path, intra_threads=1).translate(sources) == expected


def test_right_to_left_export_reverses_its_output(model_dir, tmp_path):
    model = ModelDirectory.open(model_dir)
    recipe = structs.replace(model.manifest.recipe, right_to_left=True)
    manifest = structs.replace(model.manifest, recipe=recipe)
    reversed_dir = shutil.copytree(model_dir, tmp_path / "model")
    write_manifest(reversed_dir, manifest)
    run_command("export", model_dir=reversed_dir, output_dir=tmp_path / "exported")
    actual = ExportedTranslator(tmp_path / "exported", intra_threads=1).translate([SOURCE])
    assert actual == Translator.load(reversed_dir).translate([SOURCE]) != [TRANSLATION]


def test_int8_export_is_smaller_and_changes_few_translations(export_dir, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "morphnmt.cli"):
        run_command("export", model_dir=TRANSFORMER_DIR, output_dir=tmp_path, precision="int8")
    assert caplog.messages == [f"Exported {TRANSFORMER_DIR} to {tmp_path} in int8."]
    assert (tmp_path / "model.bin").stat().st_size < (export_dir / "model.bin").stat().st_size
    translations = ExportedTranslator(tmp_path, intra_threads=1).translate(SOURCES)
    assert sum(map(str.__eq__, translations, TRANSLATIONS)) >= len(SOURCES) - 2


def test_invalid_exports_are_rejected_without_output(export_dir, tmp_path, monkeypatch):
    output_dir = tmp_path / "exported"
    with pytest.raises(UserError, match="'gru', and CTranslate2 supports only Transformers"):
        run_command("export", model_dir=GRU_DIR, output_dir=output_dir)
    factored_dir = FORMAT_2_DIRECTORY / "transformer"
    with pytest.raises(UserError, match="does not support its factored tags"):
        run_command("export", model_dir=factored_dir, output_dir=output_dir)
    with pytest.raises(UserError, match="already exists"):
        run_command("export", model_dir=TRANSFORMER_DIR, output_dir=export_dir)
    with pytest.raises(UserError, match="is not a model directory"):
        Translator.load(export_dir)
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(UserError, match="pip install ctranslate2"):
        run_command("export", model_dir=TRANSFORMER_DIR, output_dir=output_dir)
    assert not list(tmp_path.iterdir())


def test_failed_export_leaves_no_output(tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError("the disk is full")

    monkeypatch.setattr("morphnmt.Pipeline.save", raise_disk_full)
    with pytest.raises(OSError, match="the disk is full"):
        run_command("export", model_dir=TRANSFORMER_DIR, output_dir=tmp_path / "exported")
    assert not list(tmp_path.iterdir())


def test_search_that_loops_on_silent_tokens_is_repeated_without_them(export_dir, monkeypatch):
    translator = ExportedTranslator(export_dir, intra_threads=1)
    (best,) = translator.translate_with_checks([SOURCE])
    # With these classes, the whole translation is one run of silent tokens.
    ids = translator.pipeline.subwords.read_pieces(best.pieces)
    classes_V = np.isin(np.arange(len(translator.pipeline.subwords)), ids).astype(np.int8)
    monkeypatch.setattr(translator, "_silent_classes_V", classes_V)
    (actual,) = translator.translate_with_checks([SOURCE])
    assert actual.pieces and not set(actual.pieces.split()) & set(best.pieces.split())
