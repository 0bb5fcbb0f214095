"""Validates settings against their type annotations, with msgspec."""

import dataclasses
import sys
import typing
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from morphnmt.errors import UserError

PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveFloat = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
NonNegativeFloat = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
NON_EMPTY = Meta(min_length=1)

# The upper bounds are far above real use, and refuse values that would exhaust memory or time.
# docs/limits.md lists them.
MAX_WORKER_COUNT = 1024
WorkerCount = Annotated[int, Meta(ge=1, le=MAX_WORKER_COUNT)]
ClusterProcessCount = Annotated[int, Meta(ge=1, le=65_536)]
VocabSize = Annotated[int, Meta(ge=1, le=10_000_000)]
LayerCount = Annotated[int, Meta(ge=1, le=1024)]
LayerWidth = Annotated[int, Meta(ge=1, le=65_536)]
FeedForwardWidth = Annotated[int, Meta(ge=1, le=262_144)]
MicrobatchCount = Annotated[int, Meta(ge=1, le=16_384)]
MixtureWeight = Annotated[float, Meta(gt=0, le=100_000)]


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of frozen dataclasses whose fields are validated by type on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            check_type(f"{type(self).__name__}.{field.name}", getattr(self, field.name), field.type)


def check_type(name: str, value: object, annotation: Any) -> None:
    """Raises `UserError` unless `value`, of the setting `name`, satisfies `annotation`."""
    if typing.get_origin(annotation) is Literal:
        check_choice(name, value, typing.get_args(annotation))
        return
    try:  # msgspec rejects subclasses of float, such as NumPy's float64
        msgspec.convert(float(value) if isinstance(value, float) else value, annotation)
    except msgspec.ValidationError as error:
        raise UserError(f"invalid {name}={value!r}: {error}") from error


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raises `UserError` unless `value`, of the setting `name`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_distinct_entries(name: str, entries: Sequence[object]) -> None:
    """Raises `UserError` if the list `entries`, of the setting `name`, is empty or repeats one."""
    if not entries:
        raise UserError(f"{name} must be a list of one or more entries, not {entries!r}")
    if len(set(map(repr, entries))) < len(entries):
        raise UserError(f"{name} has a duplicate entry: {entries!r}")
