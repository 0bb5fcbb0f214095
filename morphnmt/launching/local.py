"""Runs a command in processes on this machine."""

import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from morphnmt.errors import TRANSIENT_ERROR_STATUS, UserError
from morphnmt.launching.command import Command
from morphnmt.launching.gpus import Environment, divide_gpus
from morphnmt.launching.restarts import SIGINT_STATUS, SIGTERM_STATUS, AttemptResult, is_restartable
from morphnmt.launching.signals import POLL_SECONDS, SignalMonitor, install_signal_monitor
from morphnmt.launching.subprocesses import find_free_port, to_exit_status
from morphnmt.launching.workers import run_with_restarts

_RUNNING_OR_GRACEFUL_RETURNCODES = {None, 0, TRANSIENT_ERROR_STATUS, SIGINT_STATUS, SIGTERM_STATUS}


@dataclass(frozen=True)
class LocalLauncher:
    """A `Launcher` whose processes either train one model together or run one cell each."""

    process_count: int | None
    gpus: Sequence[str]
    """The value of `CUDA_VISIBLE_DEVICES` for each process."""
    max_restarts: int

    @property
    def requests_accelerators(self) -> bool:
        """Whether `gpus` gives every process a GPU."""
        return bool(self.gpus) and all(self.gpus)

    def check_command(self, command: Command) -> None:
        """Raises `UserError` if `gpus` and `process_count` disagree."""
        if self.gpus and self.process_count not in (None, len(self.gpus)):
            raise UserError(
                f"expected one --gpus per process: got {len(self.gpus)} "
                f"for --processes={self.process_count}"
            )

    def format_dry_run(self, command: Command, cells: Sequence[int]) -> Iterator[str]:
        """Yields the command line of each process, with the cells assigned round-robin."""
        groups = self._create_groups(command)
        for index, cell in enumerate(cells):
            yield from groups[index % len(groups)].format_commands(command.select_cell(cell))
        yield from groups[0].format_commands(command)

    def launch_command(self, command: Command, cells: Sequence[int]) -> int:
        """Runs the cells and `command` with restarts, and returns the exit status."""
        groups, signals = self._create_groups(command), install_signal_monitor()
        return run_with_restarts(command, cells, groups, self.max_restarts, signals)

    def _create_groups(self, command: Command) -> list["_ProcessGroup"]:
        environments = [{"CUDA_VISIBLE_DEVICES": gpus} for gpus in self.gpus]
        environments = environments or divide_gpus(self.process_count or 1)
        if command.is_training:
            return [_ProcessGroup(environments)]
        return [_ProcessGroup([environment]) for environment in environments]


@dataclass(frozen=True)
class _ProcessGroup:
    """A `Worker` that runs a command in one process for each of `environments`."""

    environments: Sequence[Environment]

    def format_commands(self, command: Command) -> Iterator[str]:
        """Yields the environment variables and command line of each process as shell text."""
        for environment, argv in self._build_command_lines(command):
            assignments = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
            yield " ".join([*assignments, shlex.join(argv)])

    def run_attempt(self, command: Command, signals: SignalMonitor) -> AttemptResult:
        """Starts the processes, and waits until all have exited."""
        # In the terminal's session, a process would receive both the SIGINT of Ctrl-C and the
        # forwarded SIGTERM. A second signal makes it exit without saving.
        processes = [
            subprocess.Popen(argv, env=os.environ | environment, start_new_session=True)
            for environment, argv in self._build_command_lines(command)
        ]
        returncodes = _wait_for_processes(processes, signals)
        failures = map(to_exit_status, filter(None, returncodes))
        # A permanent failure takes precedence over the transient ones that it causes in peers.
        return AttemptResult(min(failures, key=is_restartable, default=0))

    def _build_command_lines(self, command: Command) -> list[tuple[Environment, list[str]]]:
        if len(self.environments) == 1:
            return [(self.environments[0], command.build_argv())]
        distributed_flags = (
            f"--coordinator=127.0.0.1:{find_free_port()}",
            f"--processes={len(self.environments)}",
        )
        return [
            (environment, command.build_argv(*distributed_flags, f"--process_index={index}"))
            for index, environment in enumerate(self.environments)
        ]


def _wait_for_processes(processes: Sequence[subprocess.Popen], signals: SignalMonitor) -> list[int]:
    """Returns the return codes of `processes`. Forwards each signal to them as SIGTERM."""
    forwarded_count = 0
    while None in (returncodes := {process.poll() for process in processes}):
        if returncodes - _RUNNING_OR_GRACEFUL_RETURNCODES:
            # The peers of a crashed process cannot save, and might block on it for minutes.
            for process in processes:
                process.kill()
        elif signals.count > forwarded_count:
            forwarded_count += 1
            for process in processes:
                process.terminate()
        time.sleep(POLL_SECONDS)
    return [process.returncode for process in processes]
