"""Model hyperparameters, as set in gin and stored in a manifest. This module imports no JAX."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from morphnmt.errors import UserError
from morphnmt.formats.records import from_record, to_record
from morphnmt.formats.settings import GruRecord, ModelConfigRecord, TransformerRecord
from morphnmt.settings import (
    FeedForwardWidth,
    Fraction,
    LayerCount,
    LayerWidth,
    PositiveInt,
    Settings,
)

Tying = Literal["all", "inputs", "target", "none"]
TABLE_NAMES_BY_TYING = {
    "all": {"source": "all", "target": "all", "output": "all"},
    "inputs": {"source": "inputs", "target": "inputs", "output": "output"},
    "target": {"source": "source", "target": "target", "output": "target"},
    "none": {"source": "source", "target": "target", "output": "output"},
}
"""The name of the embedding table for each role."""


class VocabularyShape(NamedTuple):
    """The vocabulary sizes that determine the shapes of the embedding tables."""

    size: int
    tag_count: int = 0
    """The number of tags that are factors."""
    target_is_tagged: bool = True
    """Whether the model predicts tags, if `tag_count` is positive."""


@dataclass(frozen=True)
class TransformerConfig(Settings):
    """The hyperparameters of `Transformer`."""

    encoder_layers: LayerCount = 6
    decoder_layers: LayerCount = 6
    width: LayerWidth = 512
    feed_forward: FeedForwardWidth = 2048
    heads: PositiveInt = 8
    dropout: Fraction = 0.1
    """The rate on the embeddings and on the output of each sublayer."""
    attention_dropout: Fraction = 0.0
    activation_dropout: Fraction = 0.0
    tying: Tying = "all"
    rotary: bool = False
    """Whether self-attention uses rotary position embeddings instead of added sinusoids."""

    name: ClassVar[str] = "transformer"
    schema: ClassVar[Any] = TransformerRecord

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 2 or self.width % self.heads:
            raise UserError(
                f"TransformerConfig.width={self.width} must be even, and a multiple of "
                f"heads={self.heads}"
            )
        if self.rotary and self.head_width % 2:
            raise UserError(
                f"TransformerConfig.rotary needs an even width per head, but width={self.width} "
                f"and heads={self.heads} give {self.head_width}"
            )

    @property
    def head_width(self) -> int:
        """The width of each attention head."""
        return self.width // self.heads


@dataclass(frozen=True)
class GruConfig(Settings):
    """The hyperparameters of `Gru`."""

    embedding: LayerWidth = 500
    hidden: LayerWidth = 1024
    attention: LayerWidth | None = None
    """The width of the attention's hidden layer. The default is twice `hidden`."""
    embedding_dropout: Fraction = 0.0
    hidden_dropout: Fraction = 0.0
    source_dropout: Fraction = 0.0
    """The rate at which whole source tokens are dropped."""
    target_dropout: Fraction = 0.0
    """The rate at which whole target tokens are dropped."""
    tying: Tying = "all"

    name: ClassVar[str] = "gru"
    schema: ClassVar[Any] = GruRecord


ModelConfig = TransformerConfig | GruConfig
MODEL_CONFIGS: tuple[Any, ...] = (TransformerConfig, GruConfig)


def to_config_record(config: ModelConfig) -> ModelConfigRecord:
    """Returns `config` in its stored form."""
    return to_record(config, config.schema)


def from_config_record(record: ModelConfigRecord) -> ModelConfig:
    """Returns the validated config that `record` stores."""
    return from_record(record, next(x for x in MODEL_CONFIGS if isinstance(record, x.schema)))


def get_shape_settings(config: ModelConfig) -> dict[str, Any]:
    """Returns the settings that determine the meaning of the weights: all except dropout rates."""
    settings = dataclasses.asdict(config).items()
    return {"model": config.name} | {k: v for k, v in settings if not k.endswith("dropout")}
