"""Runs morphnmt commands, with keyword arguments as flags."""

import os
import subprocess
import sys

from morphnmt.cli import main


def build_arguments(command, *operands, **flags):
    """Returns the CLI arguments. A list value repeats its flag, and None omits it."""
    values = [(name, item) for name, value in flags.items() for item in _to_list(value)]
    return [command, *operands, *(f"--{name}={value}" for name, value in values)]


def _to_list(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def run_command(command, *operands, **flags):
    """Runs a command in this process, which saves importing JAX and TensorFlow again."""
    main.run(build_arguments(command, *operands, **flags))


def build_command_line(command, *operands, **flags):
    """Returns the argv that runs `command` in a new Python process."""
    return [sys.executable, "-m", "morphnmt", *build_arguments(command, *operands, **flags)]


def run_subprocess(command, *operands, stdin=b"", env=None, expected_status=0, **flags):
    """Runs a command in a new process. Returns its standard output and error."""
    result = subprocess.run(
        build_command_line(command, *operands, **flags),
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
    )
    assert result.returncode == expected_status, result.stderr.decode()
    return result.stdout.decode(), result.stderr.decode()


def run_expecting_error(command, *operands, **flags):
    """Runs a command that must exit with status 1 and one line on stderr. Returns that line."""
    _, error = run_subprocess(command, *operands, expected_status=1, **flags)
    assert error.startswith("morphnmt: ") and error.count("\n") == 1, error
    return error
