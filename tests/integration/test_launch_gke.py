"""`morphnmt launch gke` in this process, with fakes of morphnmt, gcloud and kubectl."""

import json

import pytest

from morphnmt.errors import TransientError, UserError

from support.launching import (
    GKE_FLAGS,
    ONE_NODE_FLAG,
    SETUP_FLAG,
    SPECIAL_CHARACTERS,
    LaunchHarness,
    capture_log,
)

CELL_FLAGS = [*GKE_FLAGS, ONE_NODE_FLAG, "--cell=0", "--cell=1"]


@pytest.fixture
def harness(tmp_path):
    return LaunchHarness(tmp_path)


def launch_training(harness, *target_flags, plan=None):
    arguments = *GKE_FLAGS, "--gpu_type=l4-2", *target_flags, "--", *harness.train_command
    harness.run_launcher("gke", *arguments, plan=plan)


def read_jobset(harness):
    return json.loads((harness.directory / "jobsets" / "w").read_text())


def test_gpu_pods_get_distributed_flags_the_library_path_and_unchanged_text(harness):
    harness.environment["LD_LIBRARY_PATH"] = "/image"
    harness.accelerated_train_command.append("--init_from=$(POD_IP)")
    harness.train_command.append("--init_from=$(POD_IP)")
    launch_training(harness, "--nodes=2", SETUP_FLAG)
    for index, host in enumerate(["127.0.0.1", "w-main-0-0.w"]):
        (call,) = harness.read_calls(str(index))
        flags = [f"--coordinator={host}:8476", "--processes=2", f"--process_index={index}"]
        assert call["arguments"] == [*harness.accelerated_train_command, *flags]
        assert call["SETUP_VARIABLE"] == SPECIAL_CHARACTERS
        assert call["LD_LIBRARY_PATH"] == "/image:/usr/local/nvidia/lib64"


@pytest.mark.parametrize("status", [1, 130])
def test_pods_restart_with_backoff_until_a_permanent_failure(harness, status):
    launch_training(harness, plan={"main": [70, 75, "kill", 2, 143, 255, 75, status]})
    assert harness.count_attempts("main") == [8]
    assert harness.read_lines("sleep.log") == ["10", "20", "40", "80", "160", "300", "300"]


def test_failed_setup_is_restarted(harness):
    launch_training(harness, "--setup=test -e marker || { touch marker; false; }")
    assert harness.read_lines("sleep.log") == ["10"] and harness.count_attempts("main") == [1]


@pytest.mark.parametrize(("cell_actions", "expected_status"), [([1], 1), ([70, 70], 75)])
def test_report_is_created_after_every_cell_succeeds(harness, cell_actions, expected_status):
    arguments = *CELL_FLAGS, "--max_restarts=1", "--", *harness.experiment_command
    plan = {"0": cell_actions}
    harness.run_launcher("gke", *arguments, plan=plan, expected_status=expected_status)
    assert harness.list_resources("jobsets") == ["w-0-cell", "w-1-cell"]
    assert list(harness.read_results()) == ["result-1"]
    harness.run_launcher("gke", *arguments)
    assert sorted(harness.read_results()) == ["result-0", "result-1", "result-main"]


def test_running_jobset_is_kept(harness):
    (harness.directory / "running").touch()
    launch_training(harness)
    launch_training(harness)
    with pytest.raises(UserError, match="JobSet w is running with other settings"):
        launch_training(harness, "--image=other")
    assert harness.list_tool_calls("create", "delete") == ["create"]


def test_unfinished_jobsets_are_reported_with_their_delete_command(harness):
    harness.write_json("faults.json", {"create 1": "after"})
    arguments = *CELL_FLAGS, "--max_restarts=0", "--", *harness.experiment_command
    with capture_log() as log, pytest.raises(TransientError, match="Unable to connect"):
        harness.run_launcher("gke", *arguments)
    assert harness.list_resources("jobsets") == ["w-0-cell", "w-1-cell"]
    harness.run_logged_command(log.getvalue())
    assert harness.list_resources("jobsets") == []


@pytest.mark.parametrize(
    ("queues", "target_flags", "expected"),
    [
        (None, [], None),
        (["team"], [], None),
        (["team"], ["--queue=team"], "team"),
        (["multislice-queue"], [], "multislice-queue"),
        (["multislice-queue"], ["--queue="], None),
    ],
)
def test_queue_label(harness, queues, target_flags, expected):
    harness.write_json("queues.json", queues)
    launch_training(harness, *target_flags)
    assert read_jobset(harness)["metadata"]["labels"].get("kueue.x-k8s.io/queue-name") == expected


def test_zone_selects_a_cluster_in_its_region(harness):
    with pytest.raises(UserError, match="expected one cluster named c in region2-a: got 0"):
        launch_training(harness, "--zone=region2-a")
    launch_training(harness, "--zone=region1-a")
    assert harness.list_resources("jobsets") == ["w"]
    assert not (harness.directory / "kubeconfig").exists()
