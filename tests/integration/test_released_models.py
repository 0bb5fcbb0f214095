"""Data and model directories that formats 1 to 7 were released with. Never regenerate them."""

import json
import shutil

import pytest

from morphnmt import Pipeline, Translator, UserError
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.models.directory import ModelDirectory

from support.commands import run_command
from support.files import read_metric
from support.paths import FORMAT_2_DIRECTORY, FORMATS_DIRECTORY


@pytest.fixture(params=["1", "2", "3", "4", "5", "6", "7"])
def release_directory(request):
    return FORMATS_DIRECTORY / request.param


@pytest.fixture
def expected(release_directory):
    return json.loads((release_directory / "expected.json").read_bytes())


def test_data_directory_has_all_its_content(release_directory):
    data = DataDirectory.open(release_directory / "data")
    assert sum(len(data.read_shard(index)) for index in range(len(data.shards))) == 600
    assert data.read_target_words()["die"] > 100
    dev_set, target = data.read_dev_set(), Pipeline.load(release_directory / "data").target
    for (_, text), ids in zip(dev_set.text, dev_set.ids.target, strict=True):
        assert (target.to_ids(text), target.from_ids(ids[:-1])) == (ids[:-1], text)


@pytest.mark.parametrize(
    ("release_directory", "model"),
    [*((version, "transformer") for version in "1234567"), ("1", "gru"), ("2", "gru")],
    indirect=["release_directory"],
)
def test_model_scores_as_recorded(release_directory, expected, model):
    scores = Translator.load(release_directory / model).score(*zip(*expected["pairs"], strict=True))
    assert scores == pytest.approx(expected[model]["scores"], abs=1e-3)


def test_model_translates_as_recorded(release_directory, expected):
    outputs = Translator.load(release_directory / "transformer", pruning=False).translate(
        (x for x, _ in expected["pairs"]),
        adapt_text=False,  # which would remove a repetition
    )
    assert outputs == expected["transformer"]["translations"]


def test_resumed_run_has_the_recorded_losses(release_directory, expected, tmp_path):
    model_directory = shutil.copytree(release_directory / "transformer", tmp_path / "model")
    run_command(
        "train",
        data_dir=release_directory / "data",
        model_dir=model_directory,
        gin_file=release_directory / "transformer" / "config.gin",
        gin_bindings="Recipe.log_every=1",
        max_steps=503,
    )
    losses = list(read_metric(model_directory, "loss").values())[1:]
    assert losses == pytest.approx(expected["next_losses"], abs=1e-3)


def test_manifest_with_fewer_layers_than_the_checkpoint_is_refused(tmp_path):
    directory = shutil.copytree(FORMAT_2_DIRECTORY / "transformer", tmp_path / "model")
    model = ModelDirectory.open(directory)
    weights = model.load_best_weights()
    weights["decoder"][1] = weights["decoder"][0]
    model.best_checkpoints.save(500, weights)
    with pytest.raises(
        UserError, match=r"does not match the model in manifest\.json: .* decoder/1"
    ):
        Translator.load(directory)
