"""Submits Slurm jobs."""

import logging
import re
import shlex
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from morphnmt.errors import TransientError, UserError
from morphnmt.launching.command import Command
from morphnmt.launching.gpus import count_gpus_per_process
from morphnmt.launching.restarts import Retrier
from morphnmt.launching.subprocesses import format_flags, format_setup_and_exec
from morphnmt.launching.tools import run_tool

_log = logging.getLogger(__name__)

# Captures the [TYPE:]COUNT of each sbatch flag that requests GPUs.
_GPU_FLAG = re.compile(
    r"(?<!\S)(?:--gpus(?:-per-\w+)?[= ]|-G ?|--(?:gres|tres-per-task)[= ]\S*?\bgpu\b)([^\s,]*)"
)
_GPUS_PER_NODE_FLAG = re.compile(r"--gpus-per-node=(?:[^:,]+:)?(\d+)")
_LIST_JOBS_ARGV = ("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%F %o")


class _BatchJob(NamedTuple):
    sbatch_argv: list[str]
    script: str


@dataclass(frozen=True)
class SlurmLauncher:
    """A `Launcher` that submits the cells as a job array, and the command as a dependent job."""

    job_name: str
    log_directory: Path
    node_count: int
    tasks_per_node: int
    max_parallel_cells: int | None
    save_seconds: int
    max_restarts: int
    setup_script: str
    sbatch_flags: Sequence[str]
    attempt_program: Sequence[str]
    """The command line that each batch script executes, which runs a `JobAttempt`."""

    @property
    def requests_accelerators(self) -> bool:
        """Whether one of `sbatch_flags` requests a nonzero number of GPUs."""
        requests = _GPU_FLAG.findall(" ".join(self.sbatch_flags))
        return any(re.split("[:=]", request)[-1] != "0" for request in requests)

    def check_command(self, command: Command) -> None:
        """Raises `UserError` for an invalid number of tasks, or a path that Slurm would alter."""
        if not command.is_training and self.node_count * self.tasks_per_node > 1:
            raise UserError(
                "an experiment runs each cell as one task on one node: got "
                f"--nodes={self.node_count} and --tasks_per_node={self.tasks_per_node}"
            )
        for match in filter(None, map(_GPUS_PER_NODE_FLAG.fullmatch, self.sbatch_flags)):
            count_gpus_per_process(int(match[1]), self.tasks_per_node)
        if "\\" in str(self.log_directory):
            raise UserError(f"Slurm does not support a backslash in --logs={self.log_directory}")

    def format_dry_run(self, command: Command, cells: Sequence[int]) -> Iterator[str]:
        """Yields each sbatch command line, with its batch script as a here-string."""
        jobs = [self._build_array_job(command, cells)] if cells else []
        jobs.append(self._build_single_job(command, "CELLS_JOB" if cells else None))
        for job in jobs:
            yield f"{shlex.join(job.sbatch_argv)} <<< {shlex.quote(job.script)}"

    def launch_command(self, command: Command, cells: Sequence[int]) -> int:
        """Submits the jobs and prints their IDs, without waiting for them."""
        self.log_directory.mkdir(parents=True, exist_ok=True)
        array_id = None
        if cells:
            array_id = self._submit_job("the cells", self._build_array_job(command, cells))
        self._submit_job(command.label, self._build_single_job(command, array_id))
        _log.info("Log directory: %s", self.log_directory)
        return 0

    def _submit_job(self, label: str, job: _BatchJob) -> str:
        """Submits `job` at most once, and prints and returns its ID."""
        # Slurm records the script's path, which identifies a job whose ID sbatch failed to print.
        script_name = f"morphnmt-{uuid.uuid4().hex}.sh"
        is_first_call = True

        def find_or_submit_job(script_path: Path) -> str:
            nonlocal is_first_call
            if not is_first_call and (job_id := _find_job(script_name)):
                return job_id
            is_first_call = False
            # sbatch prints "ID" or "ID;CLUSTER".
            return run_tool([*job.sbatch_argv, str(script_path)]).strip().split(";")[0]

        with tempfile.TemporaryDirectory() as directory:
            script_path = Path(directory, script_name)
            script_path.write_text(job.script + "\n", errors="surrogateescape")
            try:
                job_id = Retrier(self.max_restarts).call(find_or_submit_job, script_path)
            except (TransientError, KeyboardInterrupt, SystemExit):
                _log.warning(
                    "Slurm may have accepted %s. To cancel it, run: %s | grep %s | cut -d' ' -f1 "
                    "| xargs -r scancel",
                    label,
                    shlex.join(_LIST_JOBS_ARGV),
                    script_name,
                )
                raise
        _log.info("Submitted %s as job %s. To cancel it, run: scancel %s", label, job_id, job_id)
        print(job_id, flush=True)
        return job_id

    def _build_array_job(self, command: Command, cells: Sequence[int]) -> _BatchJob:
        throttle = f"%{self.max_parallel_cells}" if self.max_parallel_cells else ""
        array_flag = f"--array={','.join(map(str, cells))}{throttle}"
        argv = self._build_sbatch_argv("cell-%A_%a.log", array_flag)
        return _BatchJob(argv, self._build_script(command, '--cell="$SLURM_ARRAY_TASK_ID"'))

    def _build_single_job(self, command: Command, array_id: str | None) -> _BatchJob:
        log_pattern = "train-%j.log" if command.is_training else "report-%j.log"
        argv = self._build_sbatch_argv(log_pattern)
        if array_id:
            argv += [f"--dependency=afterok:{array_id}", "--kill-on-invalid-dep=yes"]
        return _BatchJob(argv, self._build_script(command))

    def _build_sbatch_argv(self, log_pattern: str, *extra_flags: str) -> list[str]:
        job_flags = format_flags(
            job_name=self.job_name,
            nodes=self.node_count,
            ntasks_per_node=self.tasks_per_node,
            output=f"{str(self.log_directory).replace('%', '%%')}/{log_pattern}",
            open_mode="append",
            signal=f"TERM@{self.save_seconds}",
        )
        return ["sbatch", "--parsable", "--requeue", *job_flags, *self.sbatch_flags, *extra_flags]

    def _build_script(self, command: Command, *unquoted_flags: str) -> str:
        attempt_argv = [
            *self.attempt_program,
            f"--logs={self.log_directory}",
            f"--max_restarts={self.max_restarts}",
            f"--program={shlex.join(command.program)}",
        ]
        prefix = " ".join([shlex.join(attempt_argv), *unquoted_flags])
        operands = shlex.join(["--", command.name, *command.arguments])
        on_setup_failure = f"exec {prefix} --setup_failed {operands}"
        body = format_setup_and_exec(self.setup_script, f"{prefix} {operands}", on_setup_failure)
        return f"#!/bin/bash\n{body}"


def _find_job(script_name: str) -> str | None:
    """Returns the ID of the job or job array whose batch script is named `script_name`."""
    lines = run_tool(_LIST_JOBS_ARGV).splitlines()
    return next((line.split()[0] for line in lines if script_name in line), None)
