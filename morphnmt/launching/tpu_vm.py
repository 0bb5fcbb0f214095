"""Runs a command over ssh on Cloud TPU slices."""

import contextlib
import logging
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from morphnmt.errors import TRANSIENT_ERROR_STATUS, USER_ERROR_STATUS, UserError
from morphnmt.launching.command import Command
from morphnmt.launching.restarts import AttemptResult, Retrier, is_restartable
from morphnmt.launching.signals import POLL_SECONDS, SignalMonitor, install_signal_monitor
from morphnmt.launching.subprocesses import format_flags, format_setup_and_exec, to_exit_status
from morphnmt.launching.tools import run_tool
from morphnmt.launching.tpu_slice import TpuSlice
from morphnmt.launching.workers import run_with_restarts

_log = logging.getLogger(__name__)

# A remote process survives a dropped ssh connection, and would block the TPU for the next one.
# It holds a lock on its PID file, so this script sends it SIGTERM and waits until it has exited.
_STOP_SCRIPT = 'exec 9>> ~/.morphnmt-run; flock -n 9 || { kill "$(< ~/.morphnmt-run)"; flock 9; }'
# gcloud exits with status 1 for its own failures, and otherwise with the status of the first host
# that failed. So a host reports a user error on standard output.
_USER_ERROR_MARKER = "morphnmt-launch: user error"
_USAGE_ERROR_STATUS = 2  # of gcloud for an invalid flag, and of Bash for a syntax error


@dataclass(frozen=True)
class TpuVmLauncher:
    """A `Launcher` that trains on one slice, or runs one cell at a time on each slice."""

    slice_names: Sequence[str]
    zone: str
    project: str | None
    accelerator_type: str
    runtime_version: str
    use_spot: bool
    keep_slices: bool
    poll_seconds: float
    max_restarts: int
    setup_script: str
    create_flags: Sequence[str]
    ssh_flags: Sequence[str]

    requests_accelerators = True

    def check_command(self, command: Command) -> None:
        """Raises `UserError` for duplicate slice names, or for training on several slices."""
        if command.is_training and len(self.slice_names) > 1:
            raise UserError(f"expected one --tpu for train: got {len(self.slice_names)}")
        if len(set(self.slice_names)) < len(self.slice_names):
            raise UserError(f"expected distinct --tpu names: got {', '.join(self.slice_names)}")

    def format_dry_run(self, command: Command, cells: Sequence[int]) -> Iterator[str]:
        """Returns the gcloud command lines, with the cells assigned round-robin."""
        workers = self._create_workers()[: len(cells) or 1]
        calls = [worker.tpu_slice.build_create_argv() for worker in workers]
        for index, cell in enumerate(cells):
            calls.append(workers[index % len(workers)].build_run_argv(command.select_cell(cell)))
        calls.append(workers[0].build_run_argv(command))
        if not self.keep_slices:
            calls += [worker.tpu_slice.build_delete_argv() for worker in workers]
        return map(shlex.join, calls)

    def launch_command(self, command: Command, cells: Sequence[int]) -> int:
        """Runs the cells and `command` with restarts, deletes the slices, and returns a status."""
        workers, signals = self._create_workers(), install_signal_monitor()
        try:
            status = run_with_restarts(command, cells, workers, self.max_restarts, signals)
        finally:
            retrier = Retrier(self.max_restarts, signals.ignore_received())
            with ThreadPoolExecutor(len(workers)) as pool:  # one deletion may wait for hours
                releases = [
                    pool.submit(worker.tpu_slice.release_node, retrier, self.keep_slices)
                    for worker in workers
                ]
        is_released = all(release.result() for release in releases)
        return status or (0 if is_released else TRANSIENT_ERROR_STATUS)

    def _create_workers(self) -> list["_SshWorker"]:
        location_flags = format_flags(zone=self.zone, project=self.project)
        create_flags = format_flags(
            accelerator_type=self.accelerator_type, runtime_version=self.runtime_version
        )
        create_flags += [*(["--spot"] if self.use_spot else []), *self.create_flags]
        return [
            _SshWorker(self, TpuSlice(name, location_flags, create_flags, self.poll_seconds))
            for name in self.slice_names
        ]


@dataclass(frozen=True)
class _SshWorker:
    """A `Worker` that acquires its slice before each attempt, and runs on all of its hosts."""

    launcher: TpuVmLauncher
    tpu_slice: TpuSlice

    def build_run_argv(self, command: Command) -> list[str]:
        """Returns the gcloud command line that runs `command` on every host of the slice."""
        command_line = command.format_shell_command("--distributed" if command.is_training else "")
        # ssh reports termination by a signal as status 255, upon which gcloud retries that host
        # alone. The subshell converts the signal to an ordinary exit status.
        lines = (
            _STOP_SCRIPT,
            "(echo $BASHPID > ~/.morphnmt-run",
            format_setup_and_exec(self.launcher.setup_script, command_line),
            f"); status=$?; ((status != {USER_ERROR_STATUS})) || echo {_USER_ERROR_MARKER}",
            "exit $status",
        )
        return self._build_ssh_argv("\n".join(lines))

    def run_attempt(self, command: Command, signals: SignalMonitor) -> AttemptResult:
        """Acquires the slice, and runs `command` until it exits or a signal arrives."""
        retrier, name = Retrier(self.launcher.max_restarts, signals), self.tpu_slice.name
        if not (node := self.tpu_slice.acquire_node(retrier)):
            return AttemptResult(TRANSIENT_ERROR_STATUS)
        if not command.is_training and (host_count := len(node["networkEndpoints"])) > 1:
            raise UserError(f"a cell runs on one host, but --tpu={name} has {host_count}")
        signals.exit_if_interrupted()
        status = self._run_over_ssh(command, retrier)
        signals.exit_if_interrupted()
        if (
            is_restartable(status)
            and retrier.call(self.tpu_slice.find_node).get("state") != "READY"
        ):
            _log.info("Slice %s was preempted.", name)
            return AttemptResult(status, made_progress=True)  # resets the restart count
        return AttemptResult(status)

    def _run_over_ssh(self, command: Command, retrier: Retrier) -> int:
        """Returns the exit status of `command`, which is 1 only after a user error."""
        with (
            subprocess.Popen(
                self.build_run_argv(command),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            ) as process,
            ThreadPoolExecutor(1) as pool,
        ):
            has_marker = pool.submit(_forward_output, process.stdout or ())
            while process.poll() is None and not retrier.signals.count:
                time.sleep(POLL_SECONDS)
            if process.returncode is None:
                try:
                    stop_argv = self._build_ssh_argv(_STOP_SCRIPT)
                    retrier.ignore_received_signals().call(run_tool, stop_argv)
                finally:
                    os.killpg(process.pid, signal.SIGTERM)  # it may not have connected yet
        status = to_exit_status(process.returncode)
        if has_marker.result() or status == _USAGE_ERROR_STATUS:
            return USER_ERROR_STATUS
        return TRANSIENT_ERROR_STATUS if status == USER_ERROR_STATUS else status

    def _build_ssh_argv(self, script: str) -> list[str]:
        ssh_flags = (
            f"--command={shlex.join(['bash', '-c', script])}",
            "--worker=all",
            # Without keepalive messages, ssh would block for hours on an unreachable host.
            "--ssh-flag=-oServerAliveInterval=30",
            *self.launcher.ssh_flags,
        )
        return self.tpu_slice.build_argv("tpu-vm", "ssh", self.tpu_slice.name, *ssh_flags)


def _forward_output(lines: Iterable[str]) -> bool:
    """Prints `lines` without `_USER_ERROR_MARKER`, and returns whether they contained it."""
    has_marker = False
    for line in lines:
        text, marker, _ = line.partition(_USER_ERROR_MARKER)
        has_marker |= bool(marker)
        with contextlib.suppress(OSError):  # the hosts would block if `lines` were not consumed
            print(text, end="", flush=True)
    return has_marker
