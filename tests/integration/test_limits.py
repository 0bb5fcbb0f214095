"""Huge inputs and settings are refused by name, under caps on memory and time."""

import bz2
import gzip
import json
import lzma
import shutil

import pytest
from backports import zstd

from morphnmt import Pipeline, UserError
from morphnmt.experiments.design import Stage
from morphnmt.models.config import GruConfig, TransformerConfig
from morphnmt.training.job import ClusterConfig
from morphnmt.training.recipe import Recipe

from support.caps import run_expecting_refusal
from support.commands import build_command_line
from support.paths import FORMAT_2_DIRECTORY

DATA_DIRECTORY = FORMAT_2_DIRECTORY / "data"
MODEL_DIRECTORY = FORMAT_2_DIRECTORY / "transformer"
CODECS = {".gz": gzip, ".xz": lzma, ".bz2": bz2, ".zst": zstd}
HUGE = 2_000_000_000


@pytest.fixture
def prepare_flags(tmp_path, text_flags):
    return text_flags | {"output_dir": tmp_path / "data", "workers": 1}


def refuse_preparation(flags):
    return run_expecting_refusal(build_command_line("prepare", **flags), max_megabytes=400)


def test_50_megabyte_line_is_refused_from_file_and_stdin(tmp_path, prepare_flags):
    (path := tmp_path / "long").write_bytes(b"short\n" + b"word " * 10_000_000 + b"\n")
    expected = ", line 2: longer than the limit of 1,048,576 bytes per line"
    assert f"{path}{expected}" in refuse_preparation(prepare_flags | {"train_source": path})
    command_line = build_command_line("encode", dir=DATA_DIRECTORY, side="source")
    error = run_expecting_refusal(command_line, max_megabytes=400, stdin=path)
    assert f"standard input{expected}" in error


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("unit", [b"a", b"\n", b"A dog runs.\n"], ids=["line", "blank", "lines"])
def test_file_that_expands_to_10_gigabytes_is_refused(tmp_path, prepare_flags, suffix, unit):
    stream = CODECS[suffix].compress(unit * (1_000_000 // len(unit)))
    (path := tmp_path / f"corpus{suffix}").write_bytes(stream * 10_000)
    error = refuse_preparation(prepare_flags | {"train_source": path})
    assert f"{path} exceeds the decompression limit of 64 MiB for each 256 KiB" in error
    assert "decompress the file" in error


@pytest.mark.parametrize(
    "flags", [{"vocab_size": HUGE}, {"gin_bindings": f"Text.vocab_size={HUGE}"}], ids=str
)
def test_huge_vocab_size_is_refused(prepare_flags, flags):
    error = refuse_preparation(prepare_flags | flags)
    assert f"Text.vocab_size={HUGE}: Expected `int` <= 10000000" in error


def test_stored_pipeline_opens_with_vocab_size_above_the_limit(tmp_path):
    directory = shutil.copytree(DATA_DIRECTORY, tmp_path / "data")
    content = json.loads((path := directory / "pipeline" / "pipeline.json").read_text())
    content["text"]["vocab_size"] = 1_000_000_000
    path.write_text(json.dumps(content))
    assert Pipeline.load(directory).settings.vocab_size == 1_000_000_000


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"weight": HUGE}, "--weight=2000000000.0: Expected `float` <= 100000"),
        ({"gin_bindings": f"TransformerConfig.width={HUGE}"}, "Expected `int` <= 65536"),
    ],
)
def test_train_refuses_huge_values(tmp_path, flags, expected):
    flags = flags | {"data_dir": DATA_DIRECTORY, "model_dir": tmp_path / "model"}
    command_line = build_command_line("train", gin_file="transformer_tiny", **flags)
    assert expected in run_expecting_refusal(command_line)


@pytest.mark.parametrize("name", ["beam_size", "nbest"])
def test_translate_refuses_huge_values(tmp_path, name):
    (tmp_path / "input").write_text("A dog runs.\n")
    command_line = build_command_line("translate", model_dir=MODEL_DIRECTORY, **{name: HUGE})
    error = run_expecting_refusal(command_line, stdin=tmp_path / "input")
    assert name in error and "100" in error


def test_experiment_and_launch_refuse_huge_process_counts(tmp_path):
    command_line = build_command_line("experiment", gin_file="demo", workdir=tmp_path, workers=HUGE)
    assert f"workers={HUGE}: Expected `int` <= 1024" in run_expecting_refusal(command_line)
    operands = "local", f"--processes={HUGE}", "--dry_run", "--", "experiment"
    command_line = build_command_line("launch", *operands, gin_file="demo", workdir=tmp_path)
    assert "[1, 1024]" in run_expecting_refusal(command_line)


def test_translate_does_not_overwrite_its_standard_input(tmp_path):
    (path := tmp_path / "text").write_text("A dog runs.\n")
    command_line = build_command_line("translate", model_dir=MODEL_DIRECTORY, output=path)
    assert "would overwrite the input" in run_expecting_refusal(command_line, stdin=path)
    assert path.read_text() == "A dog runs.\n"


@pytest.mark.parametrize(
    ("settings_class", "name", "limit"),
    [
        (TransformerConfig, "encoder_layers", 1024),
        (TransformerConfig, "decoder_layers", 1024),
        (TransformerConfig, "width", 65_536),
        (TransformerConfig, "feed_forward", 262_144),
        (GruConfig, "embedding", 65_536),
        (GruConfig, "hidden", 65_536),
        (GruConfig, "attention", 65_536),
        (Recipe, "accumulation", 16_384),
        (Recipe, "validation_beam_size", 100),
    ],
)
def test_setting_accepts_its_limit_and_no_more(settings_class, name, limit):
    assert getattr(settings_class(**{name: limit}), name) == limit
    with pytest.raises(UserError, match=f"{name}={limit + 1}: Expected `int` <= {limit}$"):
        settings_class(**{name: limit + 1})


def test_stage_weight_and_cluster_size_are_bounded():
    with pytest.raises(UserError, match=r"Stage\.corpora=.* <= 100000"):
        Stage({"news": HUGE})
    with pytest.raises(UserError, match=r"--processes=.* <= 65536"):
        ClusterConfig("127.0.0.1:1", HUGE, 0)
