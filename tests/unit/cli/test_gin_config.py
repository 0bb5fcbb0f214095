import dataclasses

import numpy as np
import pytest

from morphnmt import UserError
from morphnmt.cli import gin_config
from morphnmt.corpora.filters import Limits
from morphnmt.evaluation.metrics import Scoring
from morphnmt.experiments.design import Corpus, Experiment, Stage
from morphnmt.input_pipeline.batches import Batching
from morphnmt.models.config import GruConfig, TransformerConfig
from morphnmt.pipeline.representations import Text
from morphnmt.preprocessing.shards import Sharding
from morphnmt.training.recipe import Parallelism, Recipe

from support.commands import run_command
from support.files import write_lines

SETTINGS_CLASSES = [
    *(Text, Limits, Sharding, Batching, Recipe, Parallelism, TransformerConfig, GruConfig),
    *(Experiment, Stage, Corpus, Scoring),
]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--gin_file=transformer_tniy", "transformer_tniy is neither"),
        ("--gin_bindings=Recipe.learning_rat=1", "learning_rat"),
        ("--gin_bindings=Recipy.epochs=1", "Recipy"),
        ("--gin_bindings=Recipe.optimizer=adam", "quotes"),
        ("--gin_bindings=Recipe.optimizer='sgd'", "one of muon, adam"),
        ("--gin_bindings=Recipe.epochs=(", "Recipe.epochs"),
        ("--gin_bindings=Recipe.epochs=%UNSET", "UNSET"),
        ("--gin_bindings=Recipe.epochs=0", r"Recipe.epochs=0: Expected `float` > 0"),
        ("--gin_bindings=Recipe.learning_rate=1e999", "Recipe.learning_rate=inf"),
        ("--gin_bindings=TransformerConfig.heads=3", "multiple of heads=3"),
        ("--gin_bindings=TransformerConfig.heads=True", "heads=True: Expected `int`, got `bool`"),
        ("--gin_bindings=TransformerConfig.rotary='False'", "Expected `bool`, got `str`"),
        ("--gin_bindings=Batching.tokens='many'", "Batching.tokens='many': Expected `int`"),
    ],
)
def test_invalid_setting_is_named_before_any_work(tmp_path, flag, message):
    with pytest.raises(UserError, match=message):
        run_command("train", "--gin_file=transformer_tiny", flag, data_dir="d", model_dir=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("settings_class", SETTINGS_CLASSES)
def test_every_setting_refuses_a_value_of_another_type(settings_class):
    for field in dataclasses.fields(settings_class):
        value = "False" if "bool" in str(field.type) else True
        gin_config.parse_config([], [f"{settings_class.__name__}.{field.name}={value!r}"], {})
        with pytest.raises(UserError, match=rf"{settings_class.__name__}\.{field.name}\b"):
            gin_config.build_settings(settings_class)


def test_float_setting_accepts_integers_and_numpy_floats_but_not_nan():
    assert Recipe(epochs=2) == Recipe(epochs=np.float64(2))
    with pytest.raises(UserError, match=r"Recipe\.epochs=nan"):
        Recipe(epochs=float("nan"))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("tiny", (3, 3, 128, 512, 4)),
        ("mini", (3, 3, 256, 1024, 4)),
        ("base", (6, 6, 512, 2048, 8)),
        ("big", (6, 6, 1024, 4096, 16)),
    ],
)
def test_shipped_transformer_shapes(name, shape):
    gin_config.parse_config([f"transformer_{name}"], [], {})
    config = gin_config.build_training_settings().config
    layers = config.encoder_layers, config.decoder_layers
    assert (*layers, config.width, config.feed_forward, config.heads) == shape


@pytest.mark.parametrize(
    "include", ["include 'base.gin'", ' \tinclude "base.gin"  # comment', "include '~/base.gin'"]
)
def test_bindings_override_files_which_override_their_includes(tmp_path, monkeypatch, include):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_lines(
        tmp_path / "base.gin", ["Recipe.epochs = 2", "Recipe.seed = 2", "Recipe.log_every=2"]
    )
    (tmp_path / "run.gin").write_bytes(f"\ufeff{include}\r\nRecipe.seed = 3\r\n".encode())
    assert gin_config.parse_config(["~/run.gin"], ["Recipe.epochs=5"], {}) == ["base", "run"]
    assert gin_config.build_settings(Recipe) == Recipe(epochs=5, seed=3, log_every=2)
