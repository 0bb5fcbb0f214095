"""`morphnmt launch slurm` in this process, with fakes of morphnmt and of Slurm's commands."""

import pytest

from morphnmt.errors import TransientError, UserError

from support.fake_slurm import run_slurm_launcher
from support.launching import LaunchHarness, capture_log


@pytest.fixture
def harness(tmp_path):
    return LaunchHarness(tmp_path)


def launch_training(harness, *target_flags, plan=None):
    return run_slurm_launcher(harness, *target_flags, "--", *harness.train_command, plan=plan)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ["0,1", "2,3"]),
        ({"SLURM_GPUS_PER_TASK": "4"}, ["0,1,2,3"] * 2),
        ({"SLURM_GPUS_PER_TASK": "2", "SLURM_GPU_BIND": "none"}, ["0,1", "2,3"]),
    ],
)
def test_tasks_divide_the_gpus_of_their_node_unless_slurm_binds_them(harness, variables, expected):
    harness.environment |= {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "JAX_PLATFORMS": "", **variables}
    assert launch_training(harness, "--nodes=2", "--tasks_per_node=2") == ["COMPLETED"]
    calls = [call for role in "0123" for call in harness.read_calls(role)]
    assert [call["CUDA_VISIBLE_DEVICES"] for call in calls] == expected * 2
    coordinator_flag, *other_flags = calls[3]["arguments"][-3:]
    assert coordinator_flag.startswith("--coordinator=127.0.0.1:")  # the route to 127.0.0.3
    assert other_flags == ["--processes=4", "--process_index=3"]


def test_indivisible_gpus_are_a_user_error(harness, capfd):
    harness.environment |= {"CUDA_VISIBLE_DEVICES": "0", "JAX_PLATFORMS": ""}
    assert launch_training(harness, "--tasks_per_node=2") == ["FAILED"]
    assert "got 1 for 2 processes" in capfd.readouterr().err
    assert harness.list_tool_calls("srun") == ["srun"]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [([70, 0], "COMPLETED"), ([70, 1], "FAILED"), ([70, 130], "FAILED"), ([70, 2, 75], "FAILED")],
)
def test_job_that_ends_leaves_no_restart_counter(harness, actions, expected):
    assert launch_training(harness, "--max_restarts=2", plan={"main": actions}) == [expected]
    assert harness.count_attempts("main") == [len(actions)]
    assert harness.list_resources("logs") == []


def test_failed_requeue_leaves_no_restart_counter(harness):
    harness.write_json("faults.json", {"scontrol 0": "before", "scontrol 1": "before"})
    with pytest.raises(TransientError, match="scontrol failed"):
        launch_training(harness, "--max_restarts=1", plan={"main": [75]})
    assert harness.list_resources("logs") == []


def test_failed_setup_is_requeued_up_to_the_limit(harness):
    assert launch_training(harness, "--setup=false", "--max_restarts=2") == ["FAILED"]
    assert harness.list_tool_calls("srun", "scontrol") == ["scontrol"] * 2


def test_rejected_submission_is_not_retried(harness):
    harness.write_json("faults.json", {"sbatch 0": "error: Invalid partition name specified"})
    with pytest.raises(UserError, match="Invalid partition"):
        launch_training(harness)
    assert harness.list_tool_calls() == ["sbatch"]


def test_unconfirmed_submission_is_reported_with_its_cancel_command(harness, capfd):
    harness.write_json("faults.json", {"sbatch 0": "after"})
    with capture_log() as log, pytest.raises(TransientError, match="Socket timed out"):
        launch_training(harness, "--max_restarts=0")
    harness.run_logged_command(log.getvalue().replace("scancel", "echo canceled"))
    assert capfd.readouterr().out == "canceled 100\n"
