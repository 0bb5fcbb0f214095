"""The scripts in `launch/` as processes: their imports, error output and signal handling."""

import contextlib
import fcntl
import json
import shlex
import signal
import subprocess
import sys

import pytest

from support.launching import (
    GKE_FLAGS,
    ONE_HOST_FLAG,
    ONE_NODE_FLAG,
    TIMEOUT_SECONDS,
    TPU_VM_FLAGS,
    TWO_HOSTS_FLAG,
    LaunchHarness,
    wait_until,
)


@pytest.fixture
def harness(tmp_path):
    return LaunchHarness(tmp_path)


def interrupt_training(harness, signal_number, target, *target_flags):
    """Sends a signal to the launcher once two processes run. Returns its exit status."""
    arguments = *target_flags, "--", *harness.train_command
    with harness.start_script(target, *arguments, plan={"0": ["wait"], "1": ["wait"]}) as process:
        wait_until(lambda: all(harness.count_attempts("0", "1")) or process.poll() is not None)
        process.send_signal(signal_number)
        return process.wait(TIMEOUT_SECONDS)


@contextlib.contextmanager
def start_provisioning(harness):
    """Yields a launcher that received SIGINT, and cannot yet delete its slice."""
    harness.write_json("requests.json", ["PROVISIONING"])
    arguments = *TPU_VM_FLAGS, ONE_HOST_FLAG, "--", *harness.train_command
    with harness.start_script("tpu_vm", *arguments) as process:
        wait_until(lambda: harness.list_tool_calls("create"))
        process.send_signal(signal.SIGINT)
        assert any("to leave state PROVISIONING" in line for line in process.stderr)
        yield process


def finish_provisioning(harness):
    with (harness.directory / "gcloud.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (harness.directory / "slices" / "a" / "states").write_text("ACTIVE")


def test_launchers_import_neither_jax_nor_tensorflow():
    code = "import sys; from morphnmt.cli import launch, slurm_job, slurm_task; print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], text=True, timeout=TIMEOUT_SECONDS
    )
    assert {"jax", "tensorflow"}.intersection(output.split()) == set()


@pytest.mark.parametrize(
    ("target", "target_flags", "message"),
    [
        ("slurm", ["--noodes=2"], "noodes"),
        ("tpu_vm", [*TPU_VM_FLAGS, ONE_HOST_FLAG, "--zone=invalid"], "Unknown zone"),
        ("gke", GKE_FLAGS, "exactly one of --tpu_type and --gpu_type"),
    ],
)
def test_user_error_is_reported_in_one_line(harness, target, target_flags, message):
    with harness.start_script(target, *target_flags, "--", *harness.train_command) as process:
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1 and "Traceback" not in stderr
    last_line = stderr.splitlines()[-1]
    assert last_line.startswith("morphnmt: ") and message in last_line


def test_local_forwards_sigint_and_does_not_restart(harness):
    assert interrupt_training(harness, signal.SIGINT, "local", "--processes=2") == 130
    assert harness.list_checkpoints() == ["0-0", "1-0"]
    coordinator_flag = harness.read_arguments("0")[0][-3]
    assert coordinator_flag.startswith("--coordinator=127.0.0.1:")
    for index in "01":
        distributed_flags = [coordinator_flag, "--processes=2", f"--process_index={index}"]
        assert harness.read_arguments(index) == [[*harness.train_command, *distributed_flags]]


def test_tpu_vm_waits_for_checkpoints_before_deleting_the_slice(harness):
    target_flags = *TPU_VM_FLAGS, TWO_HOSTS_FLAG
    assert interrupt_training(harness, signal.SIGTERM, "tpu_vm", *target_flags) == 143
    assert harness.list_checkpoints() == ["0-0", "1-0"]
    assert harness.list_tool_calls("create", "ssh", "delete") == ["create", "ssh", "ssh", "delete"]


def test_tpu_vm_deletes_a_slice_that_was_provisioning_at_sigint(harness):
    with start_provisioning(harness) as process:
        finish_provisioning(harness)
        assert process.wait(TIMEOUT_SECONDS) == 130
    assert harness.list_resources("slices") == [] and harness.read_calls("0") == []


def test_tpu_vm_prints_the_delete_command_after_a_second_signal(harness):
    with start_provisioning(harness) as process:
        process.send_signal(signal.SIGINT)
        log = process.stderr.read()
        assert process.wait(TIMEOUT_SECONDS) == 130
    assert harness.list_resources("slices") == ["a"]
    finish_provisioning(harness)
    harness.run_logged_command(log)
    assert harness.list_resources("slices") == []


def test_gke_pod_forwards_sigterm_and_waits_for_the_checkpoint(harness):
    arguments = *GKE_FLAGS, ONE_NODE_FLAG, "--dry_run", "--", *harness.train_command
    script = harness.run_launcher("gke", *arguments, plan={"main": ["wait"]})
    job = json.loads(shlex.split(script, comments=True)[-1])["spec"]["replicatedJobs"][0]
    (container,) = job["template"]["spec"]["template"]["spec"]["containers"]
    argv = [text.replace("$$", "$") for text in container["command"]]
    with subprocess.Popen(argv, env=harness.environment) as process:
        wait_until(harness.read_calls)
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 143
    assert harness.list_checkpoints() == ["main-0"]
