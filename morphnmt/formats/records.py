"""The base class of stored schemas, and conversions between records, dataclasses and JSON.

A record's attribute names follow the code, and may be renamed with it. Its stored names, given by
`field(name=...)` where they differ, never change without a migration. Records have no defaults: a
field that an older format lacks gets its value from `migrations.py`.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from morphnmt.errors import UserError

Value = TypeVar("Value")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A stored JSON object, which must have exactly the declared keys."""


def get_field_values(instance: Any) -> dict[str, Any]:
    """Returns the fields of the dataclass `instance`, without its cached properties."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def to_record(instance: Any, schema: Callable[..., Value]) -> Value:
    """Returns the dataclass `instance` as a record. `schema` must have the same fields."""
    return schema(**get_field_values(instance))


def from_record(record: Record, constructor: Callable[..., Value]) -> Value:
    """Calls `constructor` with the fields of `record` as keyword arguments."""
    return constructor(**msgspec.structs.asdict(record))


def serialize_record(record: Record) -> dict[str, Any]:
    """Returns `record` as JSON values under its stored names."""
    return msgspec.to_builtins(record)


def parse_record(content: Any, schema: type[Value], path: Path) -> Value:
    """Validates the JSON values `content`, read from `path`, against `schema`."""
    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is invalid: {error}") from error
