"""The inputs and outputs of generation. This module does not import JAX."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from msgspec import Meta

from morphnmt.settings import PositiveFloat, PositiveInt, Settings

MAX_BEAM_SIZE = 100
BeamSize = Annotated[int, Meta(ge=1, le=MAX_BEAM_SIZE)]

TokenIds = tuple[int, ...]
"""Token ids in reading order, without EOS."""
Constraint = tuple[TokenIds, ...]
"""Sequences of whole words, of which a translation must have one."""
MAX_CONSTRAINT_COUNT = 31  # the bits of a positive int32


@dataclass(frozen=True)
class SamplingOptions(Settings):
    """The parameters of the distribution from which each token is sampled."""

    temperature: PositiveFloat = 1.0
    top_k: PositiveInt | None = None
    """If set, only the `top_k` most probable tokens can be sampled."""


class TranslationRequest(NamedTuple):
    """One sentence to translate. Equal requests have equal results, and are decoded once."""

    source_ids: TokenIds
    sampling: SamplingOptions | None = None
    """If set, the result is one sampled candidate instead of those of beam search."""
    seed: tuple[int, ...] = ()
    """The entropy of the request's random key, for `sampling`."""
    constraints: tuple[Constraint, ...] = ()
    """In source order, with repetitions. They require beam search."""


class DecodingOptions(NamedTuple):
    """The beam size, and the number of candidates to return for each request."""

    beam_size: int = 1
    n_best: int = 1
    prunes: bool = False
    """Whether to drop improbable hypotheses, in requests without constraints."""


class Candidate(NamedTuple):
    """One translation of a request."""

    ids: TokenIds
    log_probability: float
    score: float
    """The ranking key. Generation sets it to the log-probability per token, including EOS."""


CandidatesByRequest = dict[TranslationRequest, list[Candidate]]
"""Each request's candidates, in descending order of score."""
