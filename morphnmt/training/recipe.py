"""Training hyperparameters, run limits and parallelism settings. This module imports no JAX."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from morphnmt.errors import UserError
from morphnmt.inference.requests import BeamSize
from morphnmt.settings import (
    Fraction,
    MicrobatchCount,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Settings,
)

_MAX_WARMUP_FRACTION = 0.25  # of the epochs, so that a short run also reaches its peak rate


@dataclass(frozen=True)
class Recipe(Settings):
    """The optimizer, learning rate schedule, loss and validation settings of a run."""

    epochs: PositiveFloat = 10
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: NonNegativeFloat = 0.002
    warmup_steps: NonNegativeInt = 1000
    decay_fraction: NonNegativeFloat = 0.8
    """The final fraction of training, over which the learning rate decays linearly to zero."""
    decay_patience: PositiveInt | None = None
    """The number of validations without a lower dev perplexity that triggers `decay_factor`."""
    decay_factor: Fraction = 0.7
    stop_patience: PositiveInt | None = None
    """The number of validations without a lower dev perplexity that ends training."""
    adam_b2: Fraction = 0.98
    weight_decay: NonNegativeFloat = 0.1
    """The decoupled weight decay of the hidden matrices."""
    embedding_decay: NonNegativeFloat = 0.1
    """The decoupled weight decay of all other weights, such as embeddings and norm scales."""
    composed_embeddings: bool | None = None
    """Whether embeddings share vectors for their character n-grams, and tags for their features.

    This and the next two are by default as in the run that resumes, or else True.
    """
    aligned_embeddings: bool | None = None
    """Whether composed embeddings also share vectors with their translations."""
    sampled_softmax: bool | None = None
    """Whether the loss normalizes over a sample of the vocabulary, where that is much smaller."""
    clip_norm: NonNegativeFloat | None = None
    label_smoothing: Fraction = 0.1
    consistency: NonNegativeFloat = 0.0
    """The weight of the R-Drop loss. If it is positive, each pair needs two forward passes."""
    accumulation: MicrobatchCount | None = None
    """The number of microbatches per batch, which changes memory use but not the update.

    The default is 1 on an accelerator. On a CPU, it is derived from the number of cores.
    """
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    validate_every: PositiveInt = 1000
    validation_beam_size: BeamSize = 1
    best_by: Literal["bleu", "perplexity"] = "bleu"
    keep_checkpoints: Annotated[int, Meta(ge=2)] = 5
    log_every: PositiveInt = 100
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    right_to_left: bool | None = None
    """By default, the direction of the parent model, or else False."""

    def get_learning_rate(self, step: int, epoch: float, decay_count: int = 0) -> float:
        """Returns the rate after `step` steps, `epoch` epochs and `decay_count` plateau decays."""
        completed_fraction = epoch / self.epochs
        warmup = max(
            (step + 1) / (self.warmup_steps + 1), completed_fraction / _MAX_WARMUP_FRACTION
        )
        decay = (1 - completed_fraction) / self.decay_fraction if self.decay_fraction else 1
        return self.learning_rate * min(1, warmup) * min(1, decay) * self.decay_factor**decay_count


@dataclass(frozen=True)
class RunLimits(Settings):
    """Limits at which a run saves and stops. They do not change its schedule."""

    max_steps: PositiveInt | None = None
    """The last step, counted from the start of training."""
    max_minutes: Annotated[float, Meta(ge=0)] | None = None
    """The time limit, counted from the start of the current call."""


@dataclass(frozen=True)
class Parallelism(Settings):
    """The device mesh. Its `data` axis takes the devices that `fsdp` and `tensor` do not use."""

    fsdp: PositiveInt | None = 1
    """The number of shards of the weights and optimizer state. None uses all remaining devices."""
    tensor: PositiveInt = 1
    """The number of devices over which each matrix multiplication is sharded."""
    rematerialize: bool = False
    """Whether the backward pass recomputes each layer's activations instead of storing them."""
    fused_attention: bool = False
    """Whether to use cuDNN attention where it is supported. It gains little at row_length=64."""

    def get_mesh_shape(self, device_count: int) -> tuple[int, int, int]:
        """Returns the sizes of the `data`, `fsdp` and `tensor` axes."""
        fsdp = self.fsdp or max(1, device_count // self.tensor)
        if device_count % (fsdp * self.tensor):
            raise UserError(
                f"Parallelism.fsdp × Parallelism.tensor is {fsdp} × {self.tensor}, which does not "
                f"divide the number of devices, {device_count}"
            )
        return device_count // (fsdp * self.tensor), fsdp, self.tensor
