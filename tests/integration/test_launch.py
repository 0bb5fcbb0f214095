"""`morphnmt launch` in this process, with fakes: dry runs, and local processes."""

import pytest

from morphnmt import UserError

from support.launching import GKE_FLAGS, ONE_HOST_FLAG, ONE_NODE_FLAG, TPU_VM_FLAGS, LaunchHarness


@pytest.fixture
def harness(tmp_path):
    return LaunchHarness(tmp_path)


@pytest.mark.parametrize(
    ("target", "target_flags", "role"),
    [
        ("local", ["--gpus=0"], "main"),
        ("tpu_vm", [*TPU_VM_FLAGS, ONE_HOST_FLAG], "0"),
        ("gke", [*GKE_FLAGS, ONE_NODE_FLAG], "main"),
    ],
)
def test_dry_run_only_prints_an_executable_script(harness, target, target_flags, role):
    script = harness.run_launcher(target, "--dry_run", *target_flags, "--", *harness.train_command)
    assert {path.name for path in harness.directory.iterdir()} == {"plan.json", "faults.json"}
    harness.write_json("requests.json", ["ACTIVE"])
    harness.run_shell(script)
    appended_flags = [] if target == "local" else ["--distributed"]
    assert harness.read_arguments(role) == [[*harness.accelerated_train_command, *appended_flags]]


def test_local_restarts_any_failure_with_backoff(harness):
    plan = {"main": [70, 2, "kill", "save", 75]}
    harness.run_launcher("local", "--", *harness.train_command, plan=plan)
    assert harness.delays == [10, 20, 40, 10]


def test_local_processes_divide_the_visible_gpus(harness):
    harness.environment |= {"CUDA_VISIBLE_DEVICES": "1,3,5,7", "JAX_PLATFORMS": ""}
    harness.run_launcher("local", "--processes=2", "--", *harness.train_command)
    actual = [harness.read_calls(role)[0]["CUDA_VISIBLE_DEVICES"] for role in "01"]
    assert actual == ["1,3", "5,7"]
    with pytest.raises(UserError, match="got 4 for 3 processes"):
        harness.run_launcher("local", "--processes=3", "--", *harness.train_command)


def test_local_restarts_until_attempts_make_no_progress(harness):
    plan = {"main": [75, "save", "kill", "save", 143, 75]}
    arguments = "--max_restarts=1", "--", *harness.train_command
    harness.run_launcher("local", *arguments, plan=plan, expected_status=75)
    assert harness.read_arguments() == [harness.train_command] * 6


def test_local_kills_the_peers_of_a_crashed_process(harness):
    plan = {"0": ["wait", "wait"], "1": ["kill", 1]}
    arguments = "--gpus=0,1", "--gpus=2,3", "--", *harness.train_command
    harness.run_launcher("local", *arguments, plan=plan, expected_status=1)
    assert [call["CUDA_VISIBLE_DEVICES"] for call in harness.read_calls("1")] == ["2,3", "2,3"]
    assert harness.list_checkpoints() == []


def test_local_runs_open_cells_before_the_report(harness):
    command = harness.experiment_command
    plan = {"1": ["save", "save"]}
    harness.run_launcher("local", "--processes=2", "--max_restarts=0", "--", *command, plan=plan)
    assert harness.count_attempts("0", "1", "2") == [1, 3, 1]
    assert harness.read_arguments("2") == [[*command, "--cell=2"]]
    assert harness.read_arguments() == [command]
    assert harness.read_calls()[0]["time"] > harness.read_calls("1")[-1]["time"]


def test_local_skips_only_the_report_after_a_failed_cell(harness):
    arguments = "--cell=0", "--cell=2", "--", *harness.experiment_command
    harness.run_launcher("local", *arguments, plan={"0": [1]}, expected_status=1)
    assert harness.count_attempts("0", "1", "2", "main") == [1, 0, 1, 0]
