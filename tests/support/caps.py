"""Runs a subprocess under caps on its resident memory and its duration."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time

import psutil

_POLL_SECONDS = 0.02


def run_with_caps(command_line, *, max_megabytes=1000, timeout_seconds=60, stdin=os.devnull):
    """Runs the argv `command_line` on the file `stdin`. Returns a `CompletedProcess` with text.

    Kills the process and its descendants, and fails the test, if their resident memory exceeds
    `max_megabytes` or they outlive `timeout_seconds`. `RLIMIT_AS` is no substitute: JAX and
    TensorFlow reserve gigabytes of address space that they never use.
    """
    deadline = time.monotonic() + timeout_seconds
    with (
        open(stdin, "rb") as input_file,  # noqa: PTH123 (`stdin` may be a string)
        tempfile.TemporaryFile("w+") as output_file,
        tempfile.TemporaryFile("w+") as error_file,
    ):
        process = psutil.Popen(
            command_line,
            stdin=input_file,
            stdout=output_file,
            stderr=error_file,
            start_new_session=True,
        )
        try:
            while process.poll() is None:
                megabytes = _measure_resident_bytes(process) >> 20
                assert megabytes <= max_megabytes, f"{command_line} uses {megabytes} MB"
                assert time.monotonic() < deadline, f"{command_line} exceeds {timeout_seconds} s"
                time.sleep(_POLL_SECONDS)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output_file.seek(0)
        error_file.seek(0)
        return subprocess.CompletedProcess(
            command_line, process.returncode, output_file.read(), error_file.read()
        )


def run_expecting_refusal(command_line, **options):
    """Calls `run_with_caps` on a command that must exit with status 1. Returns its error line."""
    result = run_with_caps(command_line, **options)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    error_line = result.stderr.splitlines()[-1]
    assert error_line.startswith("morphnmt: "), result.stderr
    return error_line


def _measure_resident_bytes(process):
    byte_count = 0
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            byte_count += member.memory_info().rss
    return byte_count
