"""`morphnmt launch tpu_vm` in this process, with fakes of morphnmt and gcloud."""

import pytest

from morphnmt.errors import TransientError, UserError

from support.launching import (
    ONE_HOST_FLAG,
    SETUP_FLAG,
    SPECIAL_CHARACTERS,
    TPU_VM_FLAGS,
    TWO_HOSTS_FLAG,
    LaunchHarness,
    capture_log,
)

ACTIONS = "create", "ssh", "delete"


@pytest.fixture
def harness(tmp_path):
    return LaunchHarness(tmp_path)


def launch_training(harness, *target_flags, **options):
    """Trains on one host, unless `target_flags` override it. Returns the launcher's log."""
    arguments = *TPU_VM_FLAGS, ONE_HOST_FLAG, *target_flags, "--", *harness.train_command
    with capture_log() as log:
        harness.run_launcher("tpu_vm", *arguments, **options)
    return log.getvalue()


def test_preempted_slice_is_requested_again(harness):
    plan = {"0": ["preempt", 75], "1": [75, "kill"]}
    launch_training(harness, TWO_HOSTS_FLAG, SETUP_FLAG, "--max_restarts=1", plan=plan)
    assert harness.list_tool_calls(*ACTIONS) == [*ACTIONS, "create", "ssh", "ssh", "delete"]
    expected = [*harness.accelerated_train_command, "--distributed"]
    for host in "01":
        assert harness.read_arguments(host) == [expected] * 3
        assert harness.read_calls(host)[-1]["SETUP_VARIABLE"] == SPECIAL_CHARACTERS


def test_existing_slice_is_left_with_the_command_that_deletes_it(harness):
    harness.create_slice("a")
    log = launch_training(harness)
    assert harness.list_tool_calls(*ACTIONS) == ["ssh"]
    harness.run_logged_command(log)
    assert harness.list_resources("slices") == []


@pytest.mark.parametrize("plan", [{"0": [1]}, {"0": [75], "1": [1]}])
def test_user_error_on_any_host_is_not_restarted(harness, plan):
    launch_training(harness, TWO_HOSTS_FLAG, plan=plan, expected_status=1)
    assert harness.list_tool_calls(*ACTIONS) == list(ACTIONS)


@pytest.mark.parametrize("flag", ["--ssh_flag=--invalid", "--setup=if"])
def test_invalid_ssh_command_is_not_restarted(harness, flag):
    launch_training(harness, flag, expected_status=1)
    assert harness.delays == [] and harness.list_resources("slices") == []


def test_failed_setup_is_restarted_up_to_the_limit(harness):
    launch_training(harness, "--setup=false", "--max_restarts=2", expected_status=75)
    assert harness.list_tool_calls(*ACTIONS) == ["create", "ssh", "ssh", "ssh", "delete"]
    assert harness.delays == [10, 20] and harness.read_calls("0") == []


def test_process_that_survives_a_disconnection_saves_before_the_restart(harness):
    harness.write_json("faults.json", {"ssh 0": "disconnect"})
    harness.environment["FAKE_TRIGGER_PATTERN"] = "calls-0.jsonl"
    launch_training(harness, plan={"0": ["wait"]})
    assert harness.list_checkpoints() == ["0-0"] and harness.count_attempts("0") == [2]


def test_request_without_capacity_is_repeated_with_backoff(harness):
    harness.write_json("requests.json", ["ACCEPTED FAILED:8", "PROVISIONING FAILED:13"])
    launch_training(harness)
    assert harness.list_tool_calls(*ACTIONS) == [*["create", "delete"] * 2, *ACTIONS]
    assert harness.delays == [10, 20]


def test_invalid_request_is_deleted_and_not_repeated(harness):
    harness.write_json("requests.json", ["ACCEPTED FAILED:3"])
    with pytest.raises(UserError, match="the request for slice a failed"):
        launch_training(harness)
    assert harness.list_tool_calls(*ACTIONS) == ["create", "delete"]


def test_failed_request_of_an_earlier_launch_is_replaced(harness):
    harness.create_slice("a", "FAILED:3")
    launch_training(harness)
    assert harness.list_tool_calls(*ACTIONS) == ["delete", *ACTIONS]


def test_rejected_create_call_is_not_retried(harness):
    harness.write_json("faults.json", {"create 0": "ERROR: PERMISSION_DENIED: tpu.nodes.create"})
    with pytest.raises(UserError, match="PERMISSION_DENIED"):
        launch_training(harness)
    assert harness.list_tool_calls()[-1] == "create" and harness.delays == []


def test_slice_is_deleted_when_the_retries_are_exhausted(harness):
    harness.write_json("faults.json", {"create 0": "after"})
    with pytest.raises(TransientError, match="UNAVAILABLE"):
        launch_training(harness, "--max_restarts=0")
    assert harness.list_tool_calls(*ACTIONS) == ["create", "delete"]


@pytest.mark.parametrize(("flag", "expected_status"), [("--keep", 0), ("--max_restarts=1", 75)])
def test_remaining_slice_is_reported_with_its_delete_command(harness, flag, expected_status):
    harness.write_json("faults.json", {"delete 0": "before", "delete 1": "before"})
    log = launch_training(harness, flag, expected_status=expected_status)
    assert log.splitlines()[-1].startswith("Slice a may still be billed.")
    assert harness.list_resources("slices") == ["a"]
    harness.write_json("faults.json", {})
    harness.run_logged_command(log)
    assert harness.list_resources("slices") == []


def test_cells_run_only_on_single_host_slices(harness):
    target_flags = *TPU_VM_FLAGS, "--tpu=b", "--cell=0", "--cell=1"
    name, *arguments = command = harness.experiment_command
    harness.run_launcher("tpu_vm", *target_flags, ONE_HOST_FLAG, "--", *command)
    actual = sorted(harness.list_tool_calls(*ACTIONS))
    assert actual == ["create"] * 2 + ["delete"] * 2 + ["ssh"] * 3
    assert harness.read_arguments("1") == [[name, "--require_accelerator", *arguments, "--cell=1"]]
    with pytest.raises(UserError, match="a cell runs on one host, but --tpu=a has 2"):
        harness.run_launcher("tpu_vm", *target_flags, TWO_HOSTS_FLAG, "--", *command)
    assert harness.list_resources("slices") == []
