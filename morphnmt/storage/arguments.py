"""Converts Python API arguments that take one path or string, or a list of them."""

import os
from collections.abc import Sequence
from pathlib import Path

from morphnmt.storage import parse_path

PathArgument = str | os.PathLike[str]
RepeatedArgument = PathArgument | Sequence[PathArgument]
"""In the Python API, the value of a flag that may repeat: one value or a list."""


def list_strings(argument: RepeatedArgument) -> list[str]:
    """Returns the one or several values of `argument` as strings."""
    values = [argument] if isinstance(argument, str | os.PathLike) else argument
    return [os.fspath(value) for value in values]


def parse_paths(argument: RepeatedArgument) -> list[Path]:
    """Returns the one or several values of `argument` as paths."""
    return list(map(parse_path, list_strings(argument)))
