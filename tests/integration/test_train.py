"""`morphnmt train`, `morphnmt.train` and `morphnmt average`, for a few steps on a tiny model."""

import asyncio
import dataclasses
import inspect
import json
import logging
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from absl import flags

import morphnmt
from morphnmt import UserError
from morphnmt.cli.default_recipe import DefaultRecipe
from morphnmt.cli.train import define_flags
from morphnmt.errors import TransientError
from morphnmt.models.directory import ModelDirectory
from morphnmt.training.reporting import Reporter
from morphnmt.training.train_step import TrainStep

from support.commands import run_command
from support.files import read_checkpoint, read_directory, read_metric, write_lines
from support.paths import FORMAT_1_DIRECTORY, FORMAT_3_DIRECTORY
from support.training import (
    DATA_DIRECTORY,
    PARENT_DIRECTORY,
    TINY_GIN,
    assert_trees_equal,
    flatten_arrays,
    write_training_inputs,
)

LAST_STEP = 6


@pytest.fixture(scope="module", autouse=True)
def reuse_train_steps():
    """Shares one `TrainStep` among runs that differ only in their schedule, to trace it once."""
    train_steps = {}

    def get_train_step(architecture, recipe, partitioner, compositions, softmax_sampler):
        fixed_recipe = dataclasses.replace(recipe, epochs=1, learning_rate=1, validate_every=1)
        key = architecture, fixed_recipe, compositions and compositions.subwords.data.tobytes()
        if key not in train_steps:
            train_steps[key] = TrainStep(
                architecture, recipe, partitioner, compositions, softmax_sampler
            )
        return train_steps[key]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("morphnmt.training.train.TrainStep", get_train_step)
        yield


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Arguments with which training finishes at `LAST_STEP`."""
    return write_training_inputs(tmp_path_factory.mktemp("inputs")) | {"epochs": 0.075}


@pytest.fixture(scope="module")
def reference_dir(arguments, tmp_path_factory):
    """An uninterrupted, finished run of the command, with checkpoints at steps 2, 4 and 6."""
    directory = tmp_path_factory.mktemp("reference")
    run_command("train", **arguments, model_dir=directory, gin_bindings="Recipe.validate_every=2")
    return directory


@pytest.fixture
def finished_dir(reference_dir, tmp_path):
    """A copy of `reference_dir` that a test may change."""
    return shutil.copytree(reference_dir, tmp_path / "model")


def corrupt_checkpoints(directory):
    for file in directory.rglob("manifest.ocdbt"):
        file.write_bytes(file.read_bytes()[:10])


def read_recipe(directory):
    return json.loads((directory / "manifest.json").read_bytes())["recipe"]


def test_trained_model_has_its_metrics_and_config(model_dir):
    records = map(json.loads, (model_dir / "metrics.jsonl").read_text().splitlines())
    assert {tuple(record) for record in records} == {
        ("step", "epoch", "loss", "learning_rate", "tokens_per_second", "skipped_steps"),
        ("step", "epoch", "dev_perplexity", "dev_bleu", "dev_chrf"),
    }
    assert max(read_metric(model_dir, "epoch").values()) == 12
    assert list(read_metric(model_dir, "learning_rate").values())[-1] < 1e-4
    assert max(read_metric(model_dir, "dev_bleu").values()) > 50
    assert max(read_metric(model_dir, "dev_chrf").values()) > 70
    assert 1 < min(read_metric(model_dir, "dev_perplexity").values()) < 3
    (events_file,) = (model_dir / "tensorboard").iterdir()
    assert b"dev_bleu" in events_file.read_bytes()
    assert "Recipe.epochs = 12" in (model_dir / "config.gin").read_text()


def test_function_has_a_documented_parameter_for_each_flag():
    values = flags.FlagValues()
    define_flags(values)
    assert set(inspect.signature(morphnmt.train).parameters) == set(values)
    assert [name for name in values if f" {name}: " not in morphnmt.train.__doc__] == []


def test_rerunning_a_finished_run_changes_nothing_and_returns_its_progress(arguments, finished_dir):
    expected_files = read_directory(finished_dir)
    progress = morphnmt.train(
        **arguments, model_dir=finished_dir, gin_bindings="Recipe.learning_rate=0.5"
    )
    assert read_directory(finished_dir) == expected_files
    assert progress.step == LAST_STEP
    assert ModelDirectory.open(finished_dir).best_checkpoints.list_steps() == [progress.best_step]
    assert progress.best_bleu == read_metric(finished_dir, "dev_bleu")[progress.best_step]


def test_resuming_in_a_thread_is_exact_even_with_a_corrupt_checkpoint(
    tmp_path, arguments, reference_dir
):
    string_arguments = {name: str(value) for name, value in arguments.items() if name != "epochs"}

    def train_in_thread(**limits):
        keywords = arguments | string_arguments | limits
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(morphnmt.train, **keywords, model_dir=str(tmp_path)).result().step

    assert train_in_thread(max_minutes=0) == 1
    assert train_in_thread(max_steps=3) == 3
    corrupt_checkpoints(tmp_path / "checkpoints/latest/3")
    assert train_in_thread() == LAST_STEP

    actual, expected = (read_checkpoint(path, LAST_STEP) for path in (tmp_path, reference_dir))
    assert_trees_equal(actual["state"], expected["state"])
    assert actual["position"] == expected["position"]
    for name in ("loss", "learning_rate"):
        assert read_metric(tmp_path, name) == read_metric(reference_dir, name)
    assert list(read_metric(tmp_path, "dev_bleu")) == [1, LAST_STEP]


def test_signals_save_and_raise_inside_an_event_loop(
    tmp_path, arguments, reference_dir, monkeypatch
):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    async def train_until_signal(signal_number, expected_exception):  # as in a notebook cell
        def raise_signal_once(*_):
            monkeypatch.undo()
            signal.raise_signal(signal_number)

        monkeypatch.setattr(Reporter, "update_progress", raise_signal_once)
        with pytest.raises(expected_exception) as raised:
            morphnmt.train(**arguments, model_dir=tmp_path)
        return raised.value

    asyncio.run(train_until_signal(signal.SIGINT, KeyboardInterrupt))
    assert asyncio.run(train_until_signal(signal.SIGTERM, SystemExit)).code == 128 + signal.SIGTERM

    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    directory = ModelDirectory.open(tmp_path)
    assert directory.latest_checkpoints.list_steps() == [4, 2]
    assert read_metric(tmp_path, "dev_bleu") == {}
    expected_weights = read_checkpoint(reference_dir, 4)["state"]["weights"]
    assert_trees_equal(directory.load_best_weights(), expected_weights)


def test_manifest_has_the_resumed_settings_and_init_from_inherits_them(
    tmp_path, arguments, finished_dir
):
    changes = {
        "epochs": 2,
        "gin_bindings": "Recipe.learning_rate=0.003",
        "max_steps": LAST_STEP + 1,
    }
    expected_recipe = read_recipe(finished_dir) | {
        "epochs": 2,
        "learning_rate": 0.003,
        "validate_every": 500,
    }
    run_command("train", **arguments | changes, model_dir=finished_dir)
    assert read_recipe(finished_dir) == expected_recipe
    assert "Recipe.learning_rate = 0.003" in (finished_dir / "config.gin").read_text()
    assert read_metric(finished_dir, "learning_rate")[LAST_STEP + 1] == 0.003

    child_dir = tmp_path / "child"
    changes = {"gin_file": None, "epochs": None, "init_from": finished_dir, "max_steps": 1}
    run_command("train", **arguments | changes, model_dir=child_dir)
    assert read_recipe(child_dir) == expected_recipe
    child, parent = map(ModelDirectory.open, (child_dir, finished_dir))
    assert (child.config, child.manifest.batching) == (parent.config, parent.manifest.batching)


def test_fine_tuning_starts_with_the_parent_weights_and_a_new_state(tmp_path, arguments):
    morphnmt.train(**arguments, model_dir=tmp_path, init_from=PARENT_DIRECTORY, max_steps=1)
    start = read_checkpoint(tmp_path, 0)
    parent_weights = ModelDirectory.open(PARENT_DIRECTORY).load_best_weights()
    assert_trees_equal(start["state"]["weights"], parent_weights)
    assert not flatten_arrays(start["state"]["optimizer"]).any()
    assert start["position"]["pairs"] == start["progress"]["stale_validations"] == 0
    assert list(read_metric(tmp_path, "dev_bleu")) == [0, 1]


def test_directory_without_checkpoints_accepts_another_run(arguments, finished_dir):
    shutil.rmtree(finished_dir / "checkpoints")
    morphnmt.train(**arguments, model_dir=finished_dir, weight=2, max_steps=1)
    assert list(read_metric(finished_dir, "loss")) == [1]
    assert ModelDirectory.open(finished_dir).manifest.origin.data_weights == [2]


def test_mixture_applies_its_weights_and_validates_on_each_dev_set(tmp_path, arguments):
    directory = tmp_path / "model"
    changes = {
        "data_dir": [DATA_DIRECTORY] * 2,
        "weight": [0.02, 0.03],
        "epochs": 1,
        "dev_source": [arguments["dev_source"]] * 2,
        "dev_target": [arguments["dev_target"], write_lines(tmp_path / "other.de", ["Der Mann."])],
    }
    step = morphnmt.train(**arguments | changes, model_dir=directory).step
    assert read_checkpoint(directory, step)["position"]["pairs"] == 12 + 18  # of 600 pairs
    first, second = (read_metric(directory, f"{x}_perplexity")[step] for x in ("dev", "dev2"))
    assert first == read_checkpoint(directory, step)["progress"]["best_perplexity"] != second


def test_corrupt_checkpoints_fall_back_or_raise(arguments, finished_dir, reference_dir, caplog):
    corrupt_checkpoints(finished_dir / "checkpoints/best")
    expected_weights = read_checkpoint(reference_dir, LAST_STEP)["state"]["weights"]
    assert_trees_equal(ModelDirectory.open(finished_dir).load_best_weights(), expected_weights)
    (warning,) = (x.getMessage() for x in caplog.records if x.name.startswith("morphnmt"))
    assert "checkpoints/best/" in warning and "is corrupt" in warning

    corrupt_checkpoints(finished_dir / "checkpoints/latest")
    with pytest.raises(UserError, match="checkpoints/latest/2 is corrupt"):
        morphnmt.train(**arguments, model_dir=finished_dir)
    with pytest.raises(UserError, match="checkpoints/latest/2 is corrupt"):
        morphnmt.Translator.load(finished_dir)


def test_diverging_run_stops_and_keeps_its_checkpoints(arguments, finished_dir, reference_dir):
    changes = {"epochs": 1, "gin_bindings": "Recipe.learning_rate=1e37"}
    with pytest.raises(UserError, match="10 consecutive gradients were not finite"):
        morphnmt.train(**arguments | changes, model_dir=finished_dir)
    actual, expected = (read_directory(x / "checkpoints") for x in (finished_dir, reference_dir))
    assert actual == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gin_bindings": "TransformerConfig.width=32"}, "width was 24 and is now 32"),
        ({"gin_bindings": "Batching.tokens=96"}, "Batching.tokens was 192 and is now 96"),
        ({"data_dir": FORMAT_1_DIRECTORY / "data"}, "vocabulary_fingerprint was"),
        ({"weight": 2}, r"data_weights was \[1.0\] and is now \[2\]"),
        ({"seed": 3}, "Recipe.seed was 0 and is now 3"),
    ],
)
def test_resuming_with_other_fixed_settings_is_rejected(arguments, finished_dir, changes, message):
    expected_files = read_directory(finished_dir)
    with pytest.raises(UserError, match=f"cannot resume .*{message}"):
        morphnmt.train(**arguments | changes, model_dir=finished_dir)
    assert read_directory(finished_dir) == expected_files


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data_dir": []}, "missing --data_dir"),
        ({"gin_file": "nematus"}, "choose a model"),
        ({"weight": [1, 2]}, "one --weight per --data_dir: got 2 for 1"),
        ({"weight": 0}, "invalid --weight=0"),
        ({"dev_target": []}, "one --dev_target per --dev_source: got 0 for 1"),
        ({"max_steps": 0}, "max_steps=0"),
        ({"epochs": "7"}, "epochs='7'"),
        ({"gin_bindings": "Parallelism.tensor=2"}, "does not divide the number of devices, 1"),
        ({"gin_bindings": "Batching.sample_subwords=True"}, "--representation=unigram"),
        ({"data_dir": [DATA_DIRECTORY, FORMAT_1_DIRECTORY / "data"]}, "vocabular"),
        ({"init_from": PARENT_DIRECTORY, "gin_file": "transformer_tiny"}, "was 24 and is now 128"),
    ],
)
def test_invalid_arguments_are_rejected_before_writing(tmp_path, arguments, changes, message):
    with pytest.raises(UserError, match=message):
        morphnmt.train(**arguments | changes, model_dir=tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_run_without_a_model_file_logs_its_recipe_and_resumes_with_it(
    tmp_path, arguments, caplog, monkeypatch
):
    bindings = TINY_GIN.strip().splitlines()[1:]  # without the model file
    arguments = arguments | {"gin_file": [], "gin_bindings": bindings, "epochs": None}
    with caplog.at_level(logging.INFO):
        morphnmt.train(**arguments, model_dir=tmp_path, max_steps=1)
    assert re.search(r"Chose transformer_tiny for [\d,]+ target .*epochs=20", caplog.text)
    expected = ModelDirectory.open(tmp_path).manifest
    assert (expected.config.dropout, expected.config.width) == (0.2, 24)

    other_recipe = DefaultRecipe("transformer_big", {})  # as on another device
    monkeypatch.setattr("morphnmt.cli.training_config.choose_recipe", lambda *_: other_recipe)
    assert morphnmt.train(**arguments, model_dir=tmp_path, max_steps=2).step == 2
    assert ModelDirectory.open(tmp_path).manifest == expected


def test_joining_a_cluster_after_a_jax_computation_is_rejected(arguments, finished_dir):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        cluster = {"coordinator": address, "processes": 1, "process_index": 0}
        with pytest.raises(UserError, match="has not yet computed with JAX"):
            morphnmt.train(**arguments, **cluster, model_dir=finished_dir)


def test_fine_tuning_into_the_parent_directory_is_rejected(arguments, finished_dir):
    with pytest.raises(UserError, match="--model_dir must differ from --init_from"):
        morphnmt.train(**arguments, model_dir=finished_dir, init_from=finished_dir)


def test_average_writes_the_mean_of_the_last_checkpoints(tmp_path, reference_dir):
    run_command("average", model_dir=reference_dir, output_dir=tmp_path / "mean", last=2)
    actual = flatten_arrays(ModelDirectory.open(tmp_path / "mean").load_best_weights())
    weights = [read_checkpoint(reference_dir, step)["state"]["weights"] for step in (4, 6)]
    np.testing.assert_allclose(actual, np.mean(list(map(flatten_arrays, weights)), 0), atol=1e-6)
    with pytest.raises(UserError, match="has 3 of the 4 checkpoints needed"):
        run_command("average", model_dir=reference_dir, output_dir=tmp_path / "more", last=4)


def test_long_pairs_train_and_resume_in_rows_of_two_lengths(tmp_path, caplog):
    arguments = write_training_inputs(tmp_path) | {
        "data_dir": FORMAT_3_DIRECTORY / "data",
        "gin_bindings": ["Batching.row_length=48", "Batching.tokens=576"],
        "epochs": 1,
    }
    with caplog.at_level("INFO"):
        progress = morphnmt.train(**arguments, model_dir=tmp_path / "expected")
    assert "12 rows of 48 tokens or 2 rows of 288 tokens." in caplog.text
    assert progress.skipped_steps == 0 and np.isfinite(progress.best_perplexity)
    morphnmt.train(**arguments, model_dir=tmp_path / "actual", max_steps=2)
    morphnmt.train(**arguments, model_dir=tmp_path / "actual")
    assert_trees_equal(
        *(read_checkpoint(tmp_path / x, progress.step)["state"] for x in ("actual", "expected"))
    )


@pytest.mark.parametrize(("plugin", "error_type"), [(None, UserError), (object(), TransientError)])
def test_required_accelerator_is_checked_before_any_output(
    arguments, tmp_path, monkeypatch, plugin, error_type
):
    monkeypatch.setattr("morphnmt.ops.platform.find_spec", lambda name: plugin)
    with pytest.raises(error_type, match="JAX finds no GPU or TPU"):
        morphnmt.train(**arguments, model_dir=tmp_path / "model", require_accelerator=True)
    with pytest.raises(error_type, match="JAX finds no GPU or TPU"):
        morphnmt.run_experiment(
            gin_file="demo", workdir=tmp_path / "work", require_accelerator=True
        )
    assert not list(tmp_path.iterdir())
