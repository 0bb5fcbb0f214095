"""Runs one attempt of a command inside a Slurm job, and requeues the job after a failure."""

import logging
import os
import shlex
import signal
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from morphnmt.errors import TRANSIENT_ERROR_STATUS, USER_ERROR_STATUS
from morphnmt.launching.command import Command
from morphnmt.launching.gpus import Environment, divide_gpus
from morphnmt.launching.restarts import AttemptResult, RestartPolicy, Retrier
from morphnmt.launching.subprocesses import find_free_port, format_flags, to_exit_status
from morphnmt.launching.tools import run_tool

_log = logging.getLogger(__name__)

# srun exits with status 1 for its own failures, and otherwise with the highest status of its tasks.
# So a task reports a user error as this status, which also exceeds those that it causes in peers.
_TASK_USER_ERROR_STATUS = 250
# With one of these, Slurm gives each task its own GPUs, unless --gpu-bind=none.
_GPU_BINDING_VARIABLES = ("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU")


@dataclass(frozen=True)
class JobAttempt:
    """One start of a batch script."""

    command: Command
    log_directory: Path
    max_restarts: int
    task_program: Sequence[str]
    """A prefix for the command line of each of several tasks, which applies `select_task_gpus`."""

    def run_command(self, has_setup_failed: bool) -> int:
        """Runs the tasks, requeues the job if the restart policy allows it, and returns the status.

        Slurm delays a requeued job, so the backoff does not occupy the allocation.
        """
        # If this process exited on SIGTERM, Slurm would kill the tasks while they save.
        signal.signal(signal.SIGTERM, lambda signal_number, frame: None)
        job_id, retrier = self._get_job_id(), Retrier(self.max_restarts)
        # The counter exists only between attempts, so a job that ends in any way leaves none.
        counter_path = self.log_directory / f".restarts-{job_id}"
        has_counter = "SLURM_RESTART_COUNT" in os.environ and counter_path.exists()
        policy = RestartPolicy(
            self.max_restarts, int(counter_path.read_text()) if has_counter else 0
        )
        counter_path.unlink(missing_ok=True)
        if has_setup_failed:
            _log.error("--setup failed.")
            result = AttemptResult(TRANSIENT_ERROR_STATUS)
        else:
            result = self._run_tasks(retrier)
        if (
            result.status
            and retrier.call(_is_job_running, job_id)
            and policy.record_attempt(self.command.label, result)
        ):
            counter_path.write_text(str(policy.attempts_without_progress))
            try:
                retrier.call(_requeue_running_job, job_id)
            except Exception:
                counter_path.unlink()
                raise
        return result.status

    def _get_job_id(self) -> str:
        if self.command.cell is None:
            return os.environ["SLURM_JOB_ID"]
        # The SLURM_JOB_ID of the last array task is the array's ID, which selects every task.
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{self.command.cell}"

    def _run_tasks(self, retrier: Retrier) -> AttemptResult:
        previous_outputs = self.command.list_outputs()
        try:
            status = to_exit_status(subprocess.run(self._build_srun_argv(retrier)).returncode)
        except OSError as error:
            _log.error("Cannot start the tasks: %s", error)
            status = TRANSIENT_ERROR_STATUS
        status = {
            _TASK_USER_ERROR_STATUS: USER_ERROR_STATUS,
            USER_ERROR_STATUS: TRANSIENT_ERROR_STATUS,
        }.get(status, status)
        return AttemptResult(status, bool(self.command.list_outputs() - previous_outputs))

    def _build_srun_argv(self, retrier: Retrier) -> list[str]:
        node_count = int(os.environ["SLURM_JOB_NUM_NODES"])
        # Slurm 23.02.3 and 23.02.4 set SLURM_NTASKS only for a job with --ntasks.
        task_count = int(
            os.environ.get("SLURM_NTASKS") or node_count * int(os.environ["SLURM_NTASKS_PER_NODE"])
        )
        command_line = self.command.format_shell_command()
        if task_count > 1:
            host = retrier.call(_find_reachable_address) if node_count > 1 else "127.0.0.1"
            flags = format_flags(coordinator=f"{host}:{find_free_port()}", processes=task_count)
            argv = [*self.task_program, *self.command.build_argv(*flags)]
            command_line = f'{shlex.join(argv)} --process_index="$SLURM_PROCID"'
        task_script = (
            f"trap : TERM; {command_line}; "
            f"exit $(($? == {USER_ERROR_STATUS} ? {_TASK_USER_ERROR_STATUS} : $?))"
        )
        srun_flags = format_flags(
            export="ALL",
            ntasks=task_count,
            cpus_per_task=os.environ.get("SLURM_CPUS_PER_TASK"),  # srun 22.05 does not inherit it
            # Override the site's defaults, so that a task's exit never kills a task that is saving.
            kill_on_bad_exit=0,
            wait=0,
        )
        return ["srun", *srun_flags, "bash", "-c", task_script]


def select_task_gpus() -> Environment:
    """Returns the variables that select the current task's share of its node's GPUs."""
    has_binding = any(map(os.environ.get, _GPU_BINDING_VARIABLES))
    has_binding |= "gpu" in os.environ.get("SLURM_TRES_PER_TASK", "")
    if has_binding and not os.environ.get("SLURM_GPU_BIND", "").endswith("none"):
        return {}
    local_task_count = len(os.environ["SLURM_GTIDS"].split(","))
    return divide_gpus(local_task_count)[int(os.environ["SLURM_LOCALID"])]


def _find_reachable_address() -> str:
    """Returns the address of the interface from which this node reaches the job's last node.

    The coordinator listens only there. The node's own name may resolve to a loopback address.
    """
    last_host = run_tool(["scontrol", "show", "hostnames"]).split()[-1]
    family, kind, _, _, address = socket.getaddrinfo(last_host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)  # selects a route, and sends nothing
        host = probe.getsockname()[0]
    return f"[{host}]" if family == socket.AF_INET6 else host


def _is_job_running(job_id: str) -> bool:
    """Returns False if the job was canceled, or if Slurm is already requeueing it."""
    state = run_tool(["squeue", "--noheader", "--format=%T", f"--jobs={job_id}"])
    return state.strip() == "RUNNING"


def _requeue_running_job(job_id: str) -> None:
    if _is_job_running(job_id):
        run_tool(["scontrol", "requeue", job_id])
