"""Runs subprocesses, and measures their wall time and memory."""

import contextlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import psutil

MORPHNMT_COMMAND = (sys.executable, "-m", "morphnmt")

_Result = TypeVar("_Result")


def time_command(command: Sequence[object], stdin: str = "") -> float:
    """Runs `command` with its output captured, and returns its wall time in seconds."""
    start_time = time.perf_counter()
    process = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(
            f"{command} exited with status {process.returncode}:\n{process.stderr[-2000:]}"
        )
    return time.perf_counter() - start_time


def measure_commands(commands: Sequence[Sequence[str]], cwd: Path) -> dict[str, float]:
    """Runs `commands` concurrently. Returns the wall time and the peak RSS of all descendants."""
    with tempfile.TemporaryFile("w+") as log:
        start_time = time.perf_counter()
        processes = [subprocess.Popen(x, cwd=cwd, stdout=log, stderr=log) for x in commands]
        peak_bytes = 0
        while any(process.poll() is None for process in processes):
            descendants = psutil.Process().children(recursive=True)
            peak_bytes = max(peak_bytes, sum(map(_get_resident_bytes, descendants)))
            time.sleep(0.1)
        seconds = time.perf_counter() - start_time
        if any(return_codes := [process.returncode for process in processes]):
            log.seek(0)
            raise RuntimeError(
                f"{commands} exited with statuses {return_codes}:\n{log.read()[-2000:]}"
            )
    return {"seconds": seconds, "megabytes": peak_bytes / 1e6}


def _get_resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def get_peak_megabytes(pid: int) -> float:
    """Returns the peak RSS (Linux's VmHWM) of the running process `pid`."""
    (kibibytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


@contextlib.contextmanager
def start_process(command: Sequence[object], cwd: Path) -> Iterator[subprocess.Popen[str]]:
    """Yields a process whose stdout and stderr share one pipe, and kills it on exit."""
    with subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def match_output_lines(
    process: subprocess.Popen[str], pattern: str
) -> Iterator[tuple[float, re.Match[str]]]:
    """Yields the arrival time and match of each output line that contains `pattern`.

    Raises `RuntimeError` if the output ends, since the caller is expected to kill `process` first.
    """
    tail: list[str] = []
    for line in process.stdout or []:
        tail = [*tail[-20:], line]
        if match := re.search(pattern, line):
            yield time.perf_counter(), match
    raise RuntimeError(f"{process.args!r} exited early:\n{''.join(tail)}")


def call_in_subprocess(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Calls `function` in a new process, so that systems share no threads, heap or GPU memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
