"""A launch ends as an undisturbed one does, whichever calls of its tools fail."""

import json
from unittest import mock

import pytest

from morphnmt.launching import tools

from support.fake_slurm import run_slurm_launcher
from support.launching import (
    GKE_FLAGS,
    ONE_HOST_FLAG,
    ONE_NODE_FLAG,
    TPU_VM_FLAGS,
    LaunchHarness,
    create_random_faults,
    run_fake_in_process,
)

RESTARTS_FLAG = "--max_restarts=20"


def launch_on_tpu_vm(harness):
    """Trains through a preemption."""
    arguments = *TPU_VM_FLAGS, ONE_HOST_FLAG, RESTARTS_FLAG, "--", *harness.train_command
    harness.run_launcher("tpu_vm", *arguments, plan={"0": ["preempt", "save"]})
    assert harness.list_resources("slices") == []


def launch_on_slurm(harness):
    """Runs a cell that is requeued once, and the report."""
    arguments = RESTARTS_FLAG, "--cell=0", "--", *harness.experiment_command
    assert run_slurm_launcher(harness, *arguments, plan={"0": ["save"]}) == ["COMPLETED"] * 2
    assert harness.list_resources("logs") == []


def launch_on_gke(harness):
    """Replaces the failed cell of an earlier launch, and runs the report."""
    (harness.directory / "jobsets").mkdir()
    condition = {"type": "Failed", "reason": "ReachedMaxRestarts", "status": "True"}
    harness.write_json("jobsets/w-0-cell", {"metadata": {}, "status": {"conditions": [condition]}})
    target_flags = *GKE_FLAGS, ONE_NODE_FLAG, RESTARTS_FLAG, "--cell=0"
    arguments = *target_flags, "--", *harness.experiment_command
    harness.run_launcher("gke", *arguments, plan={"0": ["save"]})
    assert harness.count_attempts("0", "main") == [2, 1]
    assert harness.list_resources("jobsets") == ["w-0-cell", "w-report"]
    for path in harness.directory.glob("jobsets/*"):
        assert json.loads(path.read_text())["status"]["conditions"][0]["type"] == "Completed"


@pytest.fixture(scope="module", params=[launch_on_tpu_vm, launch_on_slurm, launch_on_gke])
def launch(request):
    with mock.patch.object(tools, "subprocess", mock.Mock(run=run_fake_in_process)):
        yield request.param


@pytest.fixture(scope="module")
def undisturbed(launch, tmp_path_factory):
    harness = LaunchHarness(tmp_path_factory.mktemp("undisturbed"))
    launch(harness)
    assert harness.read_results() and harness.list_checkpoints()
    return harness


def check_launch(launch, undisturbed, directory, faults):
    harness = LaunchHarness(directory, faults=faults)
    launch(harness)
    assert harness.read_results() == undisturbed.read_results(), faults
    assert harness.list_checkpoints() == undisturbed.list_checkpoints(), faults
    assert not set(faults).isdisjoint(number_calls(harness.list_tool_calls())), faults


def number_calls(names):
    """Returns the key of each call in faults.json."""
    return [f"{name} {names[:index].count(name)}" for index, name in enumerate(names)]


@pytest.mark.parametrize("fault", ["before", "after"])
def test_each_call_fails_in_turn(launch, undisturbed, fault, tmp_path):
    for call in number_calls(undisturbed.list_tool_calls()):
        check_launch(launch, undisturbed, tmp_path / call, {call: fault})


@pytest.mark.parametrize("seed", range(3))
def test_calls_fail_at_random(launch, undisturbed, seed, tmp_path):
    faults = create_random_faults(seed, undisturbed.list_tool_calls())
    check_launch(launch, undisturbed, tmp_path, faults)
