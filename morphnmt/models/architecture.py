"""Builds a model from its config, and separates it from its weights."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
from flax import nnx

from morphnmt.models.config import GruConfig, ModelConfig, TransformerConfig, VocabularyShape
from morphnmt.models.gru import Gru
from morphnmt.models.interface import Model, Weights
from morphnmt.models.transformer import Transformer
from morphnmt.ops.platform import ComputeConfig

_MODEL_CLASSES: dict[type[ModelConfig], Callable[..., Model]] = {
    TransformerConfig: Transformer,
    GruConfig: Gru,
}


@dataclass(frozen=True)
class Architecture:
    """A model without its weights, so that jitted functions take the weights as plain arrays."""

    config: ModelConfig
    vocabulary: VocabularyShape
    compute: ComputeConfig = field(default_factory=ComputeConfig)

    def init_weights(self, seed: int | jax.Array) -> Weights:
        """Returns the initial weights for `seed`."""
        key = jax.random.key(seed, impl="unsafe_rbg")  # It compiles much faster than threefry.
        return nnx.to_pure_dict(nnx.state(self._build_model(key)))

    def get_weight_shapes(self) -> Weights:
        """Returns the tree of weights with a `jax.ShapeDtypeStruct` for each array."""
        return jax.eval_shape(self.init_weights, 0)

    def bind(self, weights: Weights) -> Model:
        """Returns a model whose parameters are `weights`."""
        abstract_model = nnx.eval_shape(lambda: self._build_model(jax.random.key(0)))
        return nnx.merge(nnx.graphdef(abstract_model), weights)

    def _build_model(self, key: jax.Array) -> Model:
        model_class = _MODEL_CLASSES[type(self.config)]
        return model_class(self.config, self.vocabulary, self.compute, nnx.Rngs(key))
