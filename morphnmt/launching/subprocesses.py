"""Builds the command lines and shell scripts of subprocesses."""

import shlex
import socket

from morphnmt.errors import TRANSIENT_ERROR_STATUS


def format_setup_and_exec(
    setup_script: str, command_line: str, on_setup_failure: str = f"exit {TRANSIENT_ERROR_STATUS}"
) -> str:
    """Returns Bash text that runs `setup_script`, and then replaces the shell by `command_line`.

    If the setup fails, it runs `on_setup_failure`, so the setup's status 1 is not a user error.
    """
    lines = [f"trap {shlex.quote(on_setup_failure)} EXIT", "set -e", setup_script]
    return "\n".join([*(lines if setup_script else []), f"exec {command_line}"])


def to_exit_status(returncode: int) -> int:
    """Returns the shell's exit status for `returncode`, which is -N after signal N."""
    return 128 - returncode if returncode < 0 else returncode


def format_flags(**values: object) -> list[str]:
    """Returns `--flag-name=value` for each `flag_name=value` whose value is not None."""
    return [
        f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None
    ]


def find_free_port() -> int:
    """Returns a TCP port that is currently unused on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
