"""Training in subprocesses: signals, several devices, and several hosts on the loopback address."""

import contextlib
import os
import signal
import socket
import subprocess

import numpy as np
import pytest

from morphnmt.models.directory import ModelDirectory

from support.commands import build_command_line, run_command
from support.files import read_checkpoint, read_metric
from support.mock_bucket import BUCKET_ROOT
from support.sockets import list_listening_addresses
from support.training import flatten_arrays, write_training_inputs

# A higher learning rate amplifies the rounding differences between meshes.
BINDINGS = ["Recipe.learning_rate=0.001", "Recipe.validate_every=20", "Parallelism.fsdp=None"]
MAX_STEPS = 120
COORDINATOR_HOST = "127.0.0.2"


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    inputs = write_training_inputs(tmp_path_factory.mktemp("inputs"))
    return inputs | {"gin_bindings": BINDINGS, "max_steps": MAX_STEPS}


@pytest.fixture(scope="module")
def reference_dir(flags, tmp_path_factory):
    """An uninterrupted run on one device."""
    directory = tmp_path_factory.mktemp("reference")
    run_command("train", **flags, model_dir=directory)
    return directory


@contextlib.contextmanager
def start_process(flags, device_count=1):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(device_count)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        build_command_line("train", **flags), env=environment, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def start_cluster(*flags_by_process):
    with socket.create_server((COORDINATOR_HOST, 0)) as server:  # reserves a free port
        address = f"{COORDINATOR_HOST}:{server.getsockname()[1]}"
    cluster = {"coordinator": address, "processes": len(flags_by_process)}
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(start_process(flags | cluster | {"process_index": index}))
            for index, flags in enumerate(flags_by_process)
        ]


def wait_for_line(process, prefix):
    return next(line for line in process.stderr if line.startswith(prefix))


def wait_for_exit(*processes):
    """Returns the exit statuses, and the rest of each standard error."""
    logs = [process.stderr.read() for process in processes]
    return [process.wait() for process in processes], logs


def assert_metrics_match(actual_dir, expected_dir):
    for name in ("loss", "dev_perplexity"):
        actual, expected = (read_metric(path, name) for path in (actual_dir, expected_dir))
        np.testing.assert_allclose([actual[step] for step in expected], [*expected.values()], 1e-3)


def test_sigint_saves_on_four_devices_and_the_run_resumes_on_one(tmp_path, flags, reference_dir):
    flags = flags | {"model_dir": tmp_path}
    with start_process(flags, device_count=4) as process:
        assert "on 4 × cpu" in wait_for_line(process, "Training from")
        assert wait_for_line(process, "step 3 ").startswith("step 3  epoch")
        process.send_signal(signal.SIGINT)
        (status,), (log,) = wait_for_exit(process)
        assert process.stdout.read() == ""
    last_step = max(read_metric(tmp_path, "loss"))
    assert status == 128 + signal.SIGINT
    assert log.endswith(f"Saved at step {last_step}; rerun the command to resume.\n")
    assert "%|" not in log  # no progress bar, since standard error is not a terminal
    assert read_checkpoint(tmp_path, last_step)["progress"]["step"] == last_step

    run_command("train", **flags)
    assert_metrics_match(tmp_path, reference_dir)


def test_two_hosts_match_one_after_a_kill_a_signal_and_resizing(tmp_path, flags, reference_dir):
    flags = flags | {"model_dir": tmp_path}
    run_command("train", **flags | {"max_steps": 20})
    # A host that waits for a dead one outside a collective is aborted, so this run never saves.
    bindings = [*BINDINGS, "Recipe.validate_every=1000"]
    with start_cluster(*[flags | {"gin_bindings": bindings}] * 2) as (primary, secondary):
        wait_for_line(primary, "step 22 ")
        secondary.kill()
        (status,), (log,) = wait_for_exit(primary)
    assert status == os.EX_TEMPFAIL and "Lost connection" in log, log

    saved_step = ModelDirectory.open(tmp_path).latest_checkpoints.list_steps()[0]
    with start_cluster(flags, flags) as (primary, secondary):
        assert wait_for_line(primary, "step ").startswith(f"step {saved_step + 1} ")
        hosts = {str(host) for host, _ in list_listening_addresses(primary)}
        assert COORDINATOR_HOST in hosts and not hosts & {"::", "0.0.0.0"}
        secondary.send_signal(signal.SIGTERM)
        statuses, logs = wait_for_exit(primary, secondary)
    assert statuses == [128 + signal.SIGTERM] * 2
    assert "Saved at step" in logs[0] and "step" not in logs[1]

    run_command("train", **flags | {"max_steps": 100})
    with start_cluster(flags, flags) as processes:
        statuses, logs = wait_for_exit(*processes)
    assert statuses == [0, 0] and "on 2 × cpu" in logs[0] and "step 101 " in logs[0]

    assert_metrics_match(tmp_path, reference_dir)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == MAX_STEPS + MAX_STEPS // 20


def test_hosts_with_different_settings_all_exit_with_the_error(tmp_path, flags):
    flags = flags | {"model_dir": tmp_path}
    with start_cluster(flags, flags | {"seed": 1}) as processes:
        statuses, logs = wait_for_exit(*processes)
    assert statuses == [1, 1]
    assert all("processes 0 and 1 have different settings or data" in log for log in logs)


def test_error_on_the_primary_host_reaches_all_hosts(tmp_path, flags):
    (tmp_path / "unrelated.txt").touch()
    with start_cluster(*[flags | {"model_dir": tmp_path}] * 2) as processes:
        statuses, logs = wait_for_exit(*processes)
    assert statuses == [1, 1]
    assert all("already exists" in log for log in logs)


def test_error_on_one_host_keeps_its_status_instead_of_aborting(tmp_path, flags):
    flags = flags | {"model_dir": tmp_path}
    with start_cluster(flags, flags | {"data_dir": tmp_path / "missing"}) as (_, secondary):
        (status,), (log,) = wait_for_exit(secondary)
    assert status == 1 and log.startswith(f"morphnmt: {tmp_path / 'missing'}")


def test_hosts_upload_their_own_shards_to_a_bucket(bucket, flags):
    model_dir = BUCKET_ROOT / "model"
    with start_cluster(*[flags | {"model_dir": model_dir}] * 2) as processes:
        statuses, logs = wait_for_exit(*processes)
    assert statuses == [0, 0], logs
    files = bucket.read_directory(f"model/checkpoints/latest/{MAX_STEPS}")
    sizes = [
        sum(len(x) for name, x in files.items() if name.startswith(f"ocdbt.process_{index}/"))
        for index in (0, 1)
    ]
    assert min(sizes) > 0.3 * sum(map(len, files.values()))
    model = ModelDirectory.open(model_dir)
    assert model.latest_checkpoints.list_steps() == [120, 100, 80, 60, 40]
    step = model.best_checkpoints.list_steps()[0]
    weights = model.latest_checkpoints.restore_weights(model.get_weight_shapes(), step)
    np.testing.assert_array_equal(
        flatten_arrays(weights), flatten_arrays(model.load_best_weights())
    )
