"""Real training under `morphnmt launch tpu_vm`, while the fake gcloud fails."""

import re
import shlex
import sys

from support.commands import build_arguments, run_subprocess
from support.files import read_checkpoint
from support.launching import ONE_HOST_FLAG, TPU_VM_FLAGS, LaunchHarness, create_random_faults
from support.training import assert_trees_equal, write_training_inputs

MAX_STEPS = 100
# Runs morphnmt on this machine's CPU, without the launcher's first and last flags:
# --require_accelerator, and --distributed, with which JAX would look for a metadata server.
CPU_PROGRAM = ["bash", "-c", 'exec "$0" -m morphnmt "$1" "${@:3:$#-3}"', sys.executable]


def test_training_under_faults_ends_with_the_undisturbed_weights(tmp_path, capfd):
    flags = write_training_inputs(tmp_path)
    flags |= {"gin_bindings": "Recipe.validate_every=20", "max_steps": MAX_STEPS}
    run_subprocess("train", **flags, model_dir=tmp_path / "expected")

    faults = create_random_faults(0, ["list-nodes", "list-requests"])
    faults |= {"create 0": "after", "ssh 0": "before", "ssh 1": "preempt", "delete 0": "after"}
    harness = LaunchHarness(tmp_path / "launch", faults=faults | {"delete 1": "before"})
    harness.write_json("requests.json", ["ACCEPTED FAILED:8"])
    harness.environment["FAKE_TRIGGER_PATTERN"] = "model/checkpoints/latest/20"
    command = build_arguments("train", **flags, model_dir=harness.directory / "model")
    program_flag = f"--program={shlex.join(CPU_PROGRAM)}"
    harness.run_launcher("tpu_vm", *TPU_VM_FLAGS, ONE_HOST_FLAG, program_flag, "--", *command)

    start_epochs = re.findall(r"Training from epoch ([\d.]+)", capfd.readouterr().err)
    assert len(start_epochs) == 2 and float(start_epochs[1]) > 0
    assert harness.list_tool_calls("create") == ["create"] * 3
    assert harness.list_resources("slices") == []
    actual, expected = (
        read_checkpoint(directory, MAX_STEPS)["state"]
        for directory in (harness.directory / "model", tmp_path / "expected")
    )
    assert_trees_equal(actual, expected)
