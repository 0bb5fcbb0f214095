"""`morphnmt launch slurm` on a real Slurm cluster.

Each requeue takes seconds, so all jobs of the fake morphnmt are submitted first. They run in
parallel with the tests that train.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support.commands import build_arguments
from support.configs import SMALL_TRANSFORMER_GIN
from support.files import read_metric, write_lines
from support.launching import (
    SETUP_FLAG,
    SPECIAL_CHARACTERS,
    LaunchHarness,
    run_launcher,
    wait_until,
)
from support.paths import FORMAT_1_DIRECTORY
from support.slurm_cluster import IS_SLURM_INSTALLED, JOB_TIMEOUT_SECONDS, start_cluster

pytestmark = pytest.mark.skipif(not IS_SLURM_INSTALLED, reason="Slurm is not installed")

TINY_MODEL_GIN = """
TransformerConfig.width = 16
TransformerConfig.feed_forward = 32
Recipe.optimizer = 'adam'
Recipe.learning_rate = 0.003
Recipe.log_every = 5
"""
EXPERIMENT_GIN = """
Experiment.source_lang = 'en'
Experiment.target_lang = 'de'
Experiment.stages = ['train']
Experiment.dev = ['test']
Experiment.tests = ['test']
Experiment.models = ['tiny.gin']
Experiment.seeds = [0, 1]
Experiment.beam_size = 1
train/Corpus.synthetic = 'dev'
test/Corpus.synthetic = 'test'
test/Corpus.only = 4
Text.vocab_size = 500
Recipe.epochs = 1
"""
# The launcher's flags and the fake morphnmt's plan. Scenarios with --cell launch an experiment.
SCENARIOS = {
    "canceled": ([], {"main": ["wait"]}),
    "preempted": ([], {"main": ["wait"]}),
    "time_limit": (["--time=60", "--save_seconds=600"], {"main": ["wait"]}),
    "killed": ([SETUP_FLAG], {"main": ["kill"]}),
    "no_progress": (["--max_restarts=1"], {"main": [75, "save", 75, 75]}),
    "failed_setup": (["--setup=test -e marker || { touch marker; false; }"], {}),
    "lost_job_id": ([], {}),
    "task_error": (["--tasks_per_node=2"], {"0": [1], "1": [75]}),
    "requeued_cell": (["--cell=0", "--cell=2"], {"2": ["save"]}),
    "failed_cell": (["--cell=0", "--cell=1"], {"1": [1]}),
}
# The Slurm commands that interrupt the first attempt of a scenario.
INTERRUPTIONS = {
    "canceled": "scancel {job_id}",
    "preempted": "scontrol requeue {job_id}",
    "time_limit": "scontrol update JobId={job_id} TimeLimit=9",
}


class Submission(NamedTuple):
    harness: LaunchHarness
    log_directory: Path
    job_ids: list[str]


@pytest.fixture(scope="module")
def cluster():
    # pytest's temporary paths exceed the maximum length of a Unix socket path.
    with tempfile.TemporaryDirectory() as directory, start_cluster(Path(directory)) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def submissions(cluster, tmp_path_factory):
    submissions = {}
    environment = cluster.environment | {"SAVE_SECONDS": "3"}
    for name, (slurm_flags, plan) in SCENARIOS.items():
        harness = LaunchHarness(tmp_path_factory.mktemp(name), environment)
        command = harness.experiment_command if "--cell=0" in slurm_flags else harness.train_command
        if name == "lost_job_id":
            hide_first_job_id(harness)
        log_directory = harness.directory / f"logs {SPECIAL_CHARACTERS}"
        arguments = f"--name={SPECIAL_CHARACTERS}", f"--logs={log_directory}", *slurm_flags
        output = harness.run_launcher("slurm", *arguments, "--", *command, plan=plan)
        submissions[name] = Submission(harness, log_directory, output.split())
    for name, template in INTERRUPTIONS.items():
        harness, _, (job_id,) = submissions[name]
        wait_until(harness.read_calls, JOB_TIMEOUT_SECONDS)
        cluster.run_tool(*template.format(job_id=job_id).split())
    return submissions


def hide_first_job_id(harness):
    """Makes the next sbatch report a failure after it has submitted the job."""
    path = harness.directory / "sbatch"
    path.write_text(f'#!/bin/sh\nrm "$0"; {shutil.which("sbatch")} "$@"; exit 1\n')
    path.chmod(0o755)
    harness.environment["PATH"] = f"{harness.directory}:{harness.environment['PATH']}"


def launch_real_command(cluster, directory, *arguments):
    """Launches the real morphnmt in `directory`. Returns the launcher's standard output."""
    write_lines(directory / "tiny.gin", [SMALL_TRANSFORMER_GIN, TINY_MODEL_GIN])
    return run_launcher(directory, cluster.environment, "slurm", "--logs=logs", *arguments)


def read_logs(log_directory):
    return "".join(path.read_text() for path in sorted(log_directory.glob("*.log")))


def has_metrics(model_directory):
    path = model_directory / "metrics.jsonl"
    return path.exists() and '"loss"' in path.read_text()


@pytest.mark.usefixtures("submissions")
def test_distributed_training_resumes_after_requeue(cluster, tmp_path):
    model_directory, log_directory = tmp_path / "model 100%", tmp_path / "logs"
    command = build_arguments(
        "train",
        data_dir=FORMAT_1_DIRECTORY / "data",
        model_dir=model_directory,
        gin_file="tiny.gin",
        epochs=3,
    )
    (job_id,) = launch_real_command(cluster, tmp_path, "--tasks_per_node=2", "--", *command).split()
    wait_until(
        lambda: has_metrics(model_directory) or cluster.get_final_states(job_id),
        JOB_TIMEOUT_SECONDS,
        poll_seconds=0.2,
    )
    assert has_metrics(model_directory), read_logs(log_directory)
    cluster.run_tool("scancel", "--signal=TERM", f"{job_id}.0")
    assert cluster.wait_for_job(job_id) == ["COMPLETED"], read_logs(log_directory)
    first_log, second_log = read_logs(log_directory).split("Restarting training")
    assert "Training from epoch 0.00 to 3 on 2 ×" in first_log and "Saved at step" in first_log
    assert "Training from epoch" in second_log and "Training from epoch 0.00" not in second_log
    assert second_log.count("Finished at step") == 1
    assert max(read_metric(model_directory, "epoch").values()) >= 3


def test_experiment_runs_as_job_array_and_report(cluster, tmp_path):
    write_lines(tmp_path / "grid.gin", [EXPERIMENT_GIN])
    log_directory = tmp_path / "logs"
    command = build_arguments("experiment", gin_file="grid.gin", workdir="work", workers=1)
    output = launch_real_command(cluster, tmp_path, "--cells_at_once=2", "--", *command)
    array_id, report_id = output.split()
    assert cluster.wait_for_job(report_id) == ["COMPLETED"], read_logs(log_directory)
    assert cluster.get_job_states(array_id) == ["COMPLETED"] * 2
    training_counts = {
        path.name: path.read_text().count("Training from") for path in log_directory.glob("*.log")
    }
    assert training_counts == {
        f"cell-{array_id}_0.log": 1,
        f"cell-{array_id}_1.log": 1,
        f"report-{report_id}.log": 0,
    }
    results = json.loads((tmp_path / "work" / "results.json").read_text())["results"]
    assert [result["system"] for result in results] == ["tiny bpe, seed 0", "tiny bpe, seed 1"]
    script = launch_real_command(cluster, tmp_path, "--dry_run", "--", *command)
    assert "report-%j.log" in script and "--array" not in script


def test_requeue_preserves_arguments_and_appends_to_the_log(cluster, submissions):
    harness, log_directory, (job_id,) = submissions["killed"]
    assert cluster.wait_for_job(job_id) == ["COMPLETED"], read_logs(log_directory)
    assert harness.read_arguments() == [harness.train_command] * 2
    assert harness.read_calls()[1]["SETUP_VARIABLE"] == SPECIAL_CHARACTERS
    log = (log_directory / f"train-{job_id}.log").read_text()
    assert "attempt 0" in log and "attempt 1" in log


@pytest.mark.parametrize(
    ("scenario", "final_state", "attempt_count", "checkpoints"),
    [
        ("no_progress", "FAILED", 4, ["main-1"]),
        ("failed_setup", "COMPLETED", 1, []),
        ("lost_job_id", "COMPLETED", 1, []),
        ("canceled", "CANCELLED", 1, ["main-0"]),
        ("preempted", "COMPLETED", 2, ["main-0"]),
        ("time_limit", "COMPLETED", 2, ["main-0"]),
    ],
)
def test_job_saves_and_follows_the_restart_policy(
    cluster, submissions, scenario, final_state, attempt_count, checkpoints
):
    harness, log_directory, (job_id,) = submissions[scenario]
    assert cluster.wait_for_job(job_id) == [final_state], read_logs(log_directory)
    assert len(harness.read_calls()) == attempt_count, read_logs(log_directory)
    assert harness.list_checkpoints() == checkpoints, read_logs(log_directory)
    assert list(log_directory.glob(".restarts-*")) == []


def test_exceeding_max_restarts_is_logged(cluster, submissions):
    _, log_directory, (job_id,) = submissions["no_progress"]
    cluster.wait_for_job(job_id)
    assert "2 consecutive attempts made no progress (--max_restarts=1)" in read_logs(log_directory)


def test_error_in_one_task_prevents_requeue(cluster, submissions):
    harness, log_directory, (job_id,) = submissions["task_error"]
    assert cluster.wait_for_job(job_id) == ["FAILED"]
    assert harness.count_attempts("0", "1") == [1, 1]
    assert "Not restarting training, which exited with status 1." in read_logs(log_directory)


def test_requeued_cell_delays_the_report_and_restarts_no_other_cell(cluster, submissions):
    harness, log_directory, (_, report_id) = submissions["requeued_cell"]
    assert cluster.wait_for_job(report_id) == ["COMPLETED"], read_logs(log_directory)
    assert harness.count_attempts("0", "2", "main") == [1, 2, 1]
    assert harness.read_calls()[0]["time"] > harness.read_calls("2")[-1]["time"]


def test_failed_cell_cancels_the_report(cluster, submissions):
    _, _, (array_id, report_id) = submissions["failed_cell"]
    assert cluster.wait_for_job(array_id) == ["COMPLETED", "FAILED"]
    assert cluster.wait_for_job(report_id) == ["CANCELLED"]
