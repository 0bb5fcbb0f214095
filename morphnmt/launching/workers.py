"""The loop that assigns cells and restarts commands on targets without a scheduler."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Protocol

from morphnmt.launching.command import Command
from morphnmt.launching.restarts import (
    AttemptResult,
    RestartPolicy,
    get_backoff_seconds,
    is_restartable,
)
from morphnmt.launching.signals import SignalMonitor


class Worker(Protocol):
    """A process group or TPU slice, which runs one command at a time."""

    def run_attempt(self, command: Command, signals: SignalMonitor) -> AttemptResult:
        """Runs `command` once, and sends it SIGTERM when `signals` receives a signal."""


def run_with_restarts(
    command: Command,
    cells: Sequence[int],
    workers: Sequence[Worker],
    max_restarts: int,
    signals: SignalMonitor,
) -> int:
    """Runs each cell on the next idle worker and, if all succeed, `command` on the first worker.

    Returns the exit status of the first cell that failed, or else that of `command`. After a
    signal, raises `SystemExit` once every worker has stopped.
    """
    idle_workers: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle_workers.put(worker)

    def run_cell(cell: int) -> int:
        worker = idle_workers.get()
        try:
            return _run_attempts(worker, command.select_cell(cell), max_restarts, signals)
        finally:
            idle_workers.put(worker)

    with ThreadPoolExecutor(len(workers)) as pool:
        cell_status = next(filter(None, list(pool.map(run_cell, cells))), 0)
    return cell_status or _run_attempts(workers[0], command, max_restarts, signals)


def _run_attempts(
    worker: Worker, command: Command, max_restarts: int, signals: SignalMonitor
) -> int:
    policy = RestartPolicy(max_restarts)
    while True:
        signals.sleep(get_backoff_seconds(policy.attempts_without_progress))
        previous_outputs = command.list_outputs()
        result = worker.run_attempt(command, signals)
        signals.exit_if_interrupted()
        if is_restartable(result.status) and command.list_outputs() - previous_outputs:
            result = result._replace(made_progress=True)
        if not policy.record_attempt(command.label, result):
            return result.status
