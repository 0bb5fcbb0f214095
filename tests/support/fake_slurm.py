"""Schedules the jobs that the fake sbatch in `launch_fakes/` has accepted."""

import json
import subprocess
from unittest import mock

from morphnmt.cli import launch_targets, slurm_job

from support.launching import FAKES_DIRECTORY, isolate_process_state


def run_slurm_launcher(harness, *arguments, plan=None):
    """Submits jobs, and runs them until none is pending. Returns their final states."""
    harness.environment["PATH"] = f"{FAKES_DIRECTORY / 'slurm'}:{harness.environment['PATH']}"
    # Each batch script prints the attempt's arguments, so that it can run here in simulated time.
    with mock.patch.object(launch_targets, "_SLURM_ATTEMPT_PROGRAM", ["printf", r"%s\0", "job"]):
        harness.run_launcher("slurm", "--logs=logs", *arguments, plan=plan)
    paths = sorted(harness.directory.glob("jobs/*"))
    for path in paths:
        restart_count = 0
        while (job := _read_job(path))["state"] == "PENDING":
            array_id = job["flags"].get("dependency", ":none").partition(":")[2]
            if any(_read_job(x)["state"] != "COMPLETED" for x in path.parent.glob(f"{array_id}_*")):
                _set_state(path, "CANCELLED")
            else:
                _run_job(harness, path, restart_count)
                restart_count += 1
    return [_read_job(path)["state"] for path in paths]


def _run_job(harness, path, restart_count):
    job, (job_id, _, cell) = _read_job(path), path.name.partition("_")
    # As in Slurm 23.02.3, there is no SLURM_NTASKS.
    environment = harness.environment | {
        "SLURM_JOB_ID": job_id,
        "SLURM_JOB_NUM_NODES": job["flags"]["nodes"],
        "SLURM_NTASKS_PER_NODE": job["flags"]["ntasks-per-node"],
        **({"SLURM_ARRAY_JOB_ID": job_id, "SLURM_ARRAY_TASK_ID": cell} if cell else {}),
        **({"SLURM_RESTART_COUNT": str(restart_count)} if restart_count else {}),
    }
    _set_state(path, "RUNNING")
    with isolate_process_state(harness.directory, environment), harness.simulate_time():
        output = subprocess.check_output(["bash", "-c", job["script"]], text=True)
        status = slurm_job.run_attempt(output.split("\0")[:-1])
    if _read_job(path)["state"] == "RUNNING":
        _set_state(path, "FAILED" if status else "COMPLETED")


def _read_job(path):
    return json.loads(path.read_text())


def _set_state(path, state):
    path.write_text(json.dumps(_read_job(path) | {"state": state}))
