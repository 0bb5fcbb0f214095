"""Flag definitions, checks and argument conversions that the commands share."""

import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from absl import flags

from morphnmt.errors import UserError
from morphnmt.storage import parse_path

HELP_ARGUMENTS = frozenset({"-h", "--help", "-help", "help"})


def define_path_flags(values: flags.FlagValues, **descriptions: str) -> None:
    """Defines an optional string flag for each keyword argument."""
    for name, description in descriptions.items():
        flags.DEFINE_string(name, None, description, values)


def define_repeated_flags(values: flags.FlagValues, **descriptions: str) -> None:
    """Defines a string flag that may repeat for each keyword argument."""
    for name, description in descriptions.items():
        flags.DEFINE_multi_string(name, [], f"{description} May repeat.", values)


def define_global_flags(define_flags: Callable[[flags.FlagValues], None]) -> None:
    """Defines a command's flags in `flags.FLAGS`, and lists them in an absl binary's `--help`."""
    existing_names = set(flags.FLAGS)
    define_flags(flags.FLAGS)
    for name in sorted(set(flags.FLAGS) - existing_names):
        flags.FLAGS.register_key_flag_for_module(sys.argv[0], flags.FLAGS[name])


def define_accelerator_flag(values: flags.FlagValues) -> None:
    """Defines `--require_accelerator`."""
    description = "Fail at the start if JAX finds no GPU or TPU."
    flags.DEFINE_bool("require_accelerator", False, description, values)


def require_flags(values: flags.FlagValues, *names: str) -> None:
    """Raises `UserError` if any of the flags `names` is unset."""
    if missing := [f"--{name}" for name in names if not values[name].value]:
        raise UserError(f"missing {', '.join(missing)}")


def parse_stream_path(value: str | None) -> Path | None:
    """Returns the path `value`, or None for standard input or output."""
    return None if value is None or value == "-" else parse_path(value)


def format_flag_help(values: flags.FlagValues) -> str:
    """Returns the name, description and default of each flag in `values`."""
    lines = []
    for name in values:
        flag = values[name]
        default = "" if flag.default in (None, []) else f" Default: {flag.default}."
        label = f"  --[no]{name}" if flag.boolean else f"  --{name}"
        description = flag.help.partition(";\n")[0]  # absl appends a hint to repeated flags
        text = f"{label:22} {description}{default}"
        lines.append(textwrap.fill(text, 100, subsequent_indent=" " * 23))
    return "\n".join(lines)
