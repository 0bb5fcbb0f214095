import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.cli.default_recipe import choose_recipe
from morphnmt.cli.training_config import TrainingConfig


def build_settings(token_count, is_cpu, bindings=(), overrides=None):
    config = TrainingConfig([], bindings, overrides or {})
    return config.add_defaults(*choose_recipe(token_count, is_cpu)).build_settings()


@pytest.mark.parametrize(
    ("token_count", "is_cpu", "expected"),
    [
        (20_000, True, (128, 0.2, 512, 20)),
        (400_000, True, (128, 0.2, 2304, 20)),
        (1_250_000, True, (128, 0.1, 2304, 12)),
        (10**9, True, (256, 0.1, 4096, 2)),
        (400_000, False, (128, 0.2, 2304, 36)),
        (100_000_000, False, (512, 0.1, 16384, 10)),
        (10**9, False, (1024, 0.1, 32768, 4)),
    ],
)
def test_recipe_depends_on_corpus_size_and_device(token_count, is_cpu, expected):
    settings = build_settings(token_count, is_cpu)
    config, batch_tokens = settings.config, settings.batching.tokens
    assert (config.width, config.dropout, batch_tokens, settings.recipe.epochs) == expected


@given(st.floats(0.01, 1e11), st.booleans())
def test_every_corpus_size_has_valid_settings(token_count, is_cpu):
    assert 2 <= build_settings(token_count, is_cpu).recipe.epochs <= 36


def test_user_settings_override_the_chosen_ones():
    bindings = ["TransformerConfig.dropout=0.3", "TransformerConfig.width=64"]
    settings = build_settings(400_000, True, bindings, {"Recipe.epochs": 1})
    assert (settings.config.dropout, settings.config.width, settings.recipe.epochs) == (0.3, 64, 1)


@pytest.mark.parametrize(
    ("files", "expected"), [([], True), (["adam"], True), (["nematus"], False), (["gru"], False)]
)
def test_default_model_applies_only_without_model_settings(files, expected):
    assert TrainingConfig(files, [], {}).allows_default_model() is expected
