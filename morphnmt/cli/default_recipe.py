"""Chooses a model and a recipe from the corpus size and the device, if no gin file selects one."""

import math
from typing import Any, NamedTuple

_MIN_EPOCHS = 2
_MIN_BATCH_TOKENS = 512
_MIN_STEPS_PER_EPOCH = 50
_SMALL_CORPUS_TOKENS = 100_000  # below it, the model file's batches give too few steps per epoch


class _SizeClass(NamedTuple):
    """The settings for corpora of up to `max_token_count` target tokens per epoch."""

    max_token_count: float
    model_file: str
    dropout: float
    consistency: float
    token_budget: float
    """The target tokens of the whole run, which determine the number of epochs."""
    max_epochs: int


_CPU_CLASSES = (
    _SizeClass(1e6, "transformer_tiny", 0.2, 0, 15e6, 20),
    _SizeClass(3e6, "transformer_tiny", 0.1, 0, 15e6, 20),
    _SizeClass(math.inf, "transformer_mini", 0.1, 0, 50e6, 20),
)
_ACCELERATOR_CLASSES = (
    _SizeClass(1e6, "transformer_tiny", 0.2, 2, 36e6, 36),
    _SizeClass(2e7, "transformer_mini", 0.2, 2, 200e6, 36),
    _SizeClass(2e8, "transformer_base", 0.1, 0, 1e9, 20),
    _SizeClass(math.inf, "transformer_big", 0.1, 0, 4e9, 20),
)


class DefaultRecipe(NamedTuple):
    """A shipped model file, and the settings that override it."""

    model_file: str
    settings: dict[str, Any]


def choose_recipe(token_count: float, is_cpu: bool) -> DefaultRecipe:
    """Returns the defaults for `token_count` target tokens per epoch."""
    size_classes = _CPU_CLASSES if is_cpu else _ACCELERATOR_CLASSES
    chosen = next(x for x in size_classes if token_count <= x.max_token_count)
    epochs = max(_MIN_EPOCHS, min(round(chosen.token_budget / token_count), chosen.max_epochs))
    settings = {
        "TransformerConfig.dropout": chosen.dropout,
        "Recipe.consistency": chosen.consistency,
        "Recipe.epochs": epochs,
    }
    if token_count < _SMALL_CORPUS_TOKENS:
        settings["Batching.tokens"] = max(
            _MIN_BATCH_TOKENS, round(token_count / _MIN_STEPS_PER_EPOCH)
        )
    return DefaultRecipe(chosen.model_file, settings)
