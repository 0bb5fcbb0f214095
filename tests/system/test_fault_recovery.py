"""Kills, signals, full disks and concurrent writers, with real `prepare` and `train` runs."""

import functools
import json
import random
import resource
import shutil
import signal

import jax
import pytest
from tensorboardX.proto.event_pb2 import Event

from morphnmt import UserError
from morphnmt.formats.directories import is_complete, lock_directory
from morphnmt.input_pipeline.subword_sampling import import_tensorflow
from morphnmt.training.reporting import Reporter

from support import fault_injection
from support.commands import build_arguments, run_command
from support.disk_snapshots import prepend_call
from support.fault_injection import run_forked, run_with_resource_limit
from support.files import read_checkpoint, read_directory, read_metric, write_corpus
from support.recovery import assert_runs_equal, get_model_directory, get_training_flags


def get_last_line(log):
    assert "Traceback" not in log, log
    return log.splitlines()[-1]


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    """The model directory of 12 uninterrupted steps."""
    directory = tmp_path_factory.mktemp("reference")
    run_command("train", **get_training_flags(max_steps=12), model_dir=directory)
    return directory


@pytest.fixture(scope="module")
def prepare_flags(corpus, tmp_path_factory):
    flags = write_corpus(tmp_path_factory.mktemp("text"), corpus.train[:300], corpus.dev[:5])
    return flags | {"vocab_size": 400}


def test_train_refuses_a_locked_directory(reference_run):
    expected_files = read_directory(reference_run)
    with lock_directory(reference_run), pytest.raises(UserError, match="another morphnmt"):
        run_command("train", **get_training_flags(), model_dir=reference_run)
    assert read_directory(reference_run) == expected_files


def test_train_refuses_to_overwrite_best_weights_without_a_state(tmp_path, reference_run):
    ignore = shutil.ignore_patterns("latest")
    directory = shutil.copytree(reference_run, tmp_path / "model", ignore=ignore)
    expected_files = read_directory(directory)
    with pytest.raises(UserError, match="checkpoints/latest is missing"):
        run_command("train", **get_training_flags(), model_dir=directory)
    assert read_directory(directory) == expected_files


def test_skipped_updates_are_counted(tmp_path, reference_run):
    directory = shutil.copytree(reference_run, tmp_path / "model")
    flags = get_training_flags("Recipe.learning_rate=1e37", max_steps=16)
    run_command("train", **flags, model_dir=directory)
    assert list(read_metric(directory, "skipped_steps").values())[11:] == [0, 0, 1, 2, 3]


def test_model_directory_does_not_contain_its_absolute_path(reference_run):
    files = read_directory(reference_run)
    assert not [name for name, content in files.items() if bytes(reference_run) in content]


def test_metrics_resume_after_a_truncated_line_with_a_tensorboard_restart(tmp_path):
    (tmp_path / "metrics.jsonl").write_bytes(b'{"step": 1, "loss": 3}\n{"st\0\0\0\n\xff')
    reporter = Reporter(tmp_path, 1, 0, 1)
    reporter.write_metrics(2, {"loss": 2.5})
    reporter.close()
    assert read_metric(tmp_path, "loss") == {1: 3, 2: 2.5}
    event_files = list(map(str, tmp_path.glob("tensorboard/*")))
    records = import_tensorflow().data.TFRecordDataset(event_files)
    version, restart, loss = (Event.FromString(record.numpy()) for record in records)
    assert version.file_version == "brain.Event:2"
    assert (restart.step, restart.session_log.status) == (2, restart.session_log.START)
    assert loss.step == 2
    assert [(x.tag, x.simple_value) for x in loss.summary.value] == [("loss", 2.5)]


@pytest.mark.parametrize("stored_format", [1, 5])
def test_prepare_is_idempotent_and_refuses_other_settings(tmp_path, prepare_flags, stored_format):
    gin_file = "papers_filters" if stored_format == 1 else None
    run_command("prepare", **prepare_flags, output_dir=tmp_path, gin_file=gin_file)
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    if stored_format == 1:
        del manifest["morphnmt_version"], manifest["cleaning"], manifest["limits"]["max_characters"]
        del manifest["shards"][0]["length_histogram"]
        (tmp_path / "dropped.jsonl").unlink()
        (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    expected_files = read_directory(tmp_path)
    run_command("prepare", **prepare_flags, output_dir=tmp_path)
    for change, name in (
        ({"vocab_size": 390}, r"dev\.tfrecord"),
        ({"gin_bindings": "Limits.max_tokens=49"}, r"manifest\.json"),
    ):
        with pytest.raises(UserError, match=f"already exists, with a different {name}"):
            run_command("prepare", **prepare_flags | change, output_dir=tmp_path)
    assert read_directory(tmp_path) == expected_files


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_prepare_recovers_from_a_signal(tmp_path, prepare_flags, signal_number):
    command = build_arguments("prepare", **prepare_flags, output_dir=tmp_path / "data")
    status, log = run_forked(fault_injection.run_until_signaled, command, signal_number)
    if signal_number == signal.SIGKILL:
        assert status == -signal_number and not (tmp_path / "data").exists()
    else:
        assert (status, log, list(tmp_path.iterdir())) == (128 + signal_number, "", [])
    run_command("prepare", **prepare_flags, output_dir=tmp_path / "data")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_prepare_reports_a_full_disk_in_one_line(tmp_path, prepare_flags):
    """Each larger file size limit makes a later write fail, until none does."""
    command = build_arguments("prepare", **prepare_flags, output_dir=tmp_path / "data")
    for size in (1000 * 2**power for power in range(20)):
        status, log = run_forked(run_with_resource_limit, command, resource.RLIMIT_FSIZE, size)
        if status == 0:
            break
        assert log.count("\n") == 1 and str(tmp_path) in log and "too large" in log, log
        assert (status, list(tmp_path.iterdir())) == (1, [])
    assert size > 1000 and is_complete(tmp_path / "data")


@pytest.mark.parametrize(("size", "failing_path"), [(30_000, "checkpoints"), (1400, "")])
def test_train_reports_a_full_disk_and_resumes(tmp_path, reference_run, size, failing_path):
    flags = get_training_flags(model_dir=tmp_path)
    run_command("train", **flags, max_steps=4)
    command = build_arguments("train", **flags, max_steps=12)
    status, log = run_forked(run_with_resource_limit, command, resource.RLIMIT_FSIZE, size)
    assert status == 1 and get_last_line(log).startswith(f"morphnmt: {tmp_path / failing_path}")
    assert log.endswith(": File too large\n")
    run_command("train", **flags, max_steps=12)
    assert_runs_equal(tmp_path, reference_run)


def test_sharded_run_equals_an_uninterrupted_one_after_twenty_kills(tmp_path):
    flags = get_training_flags("Parallelism.fsdp=None", epochs=6)
    run_sharded = functools.partial(run_forked, fault_injection.run_on_eight_devices)
    reference_command = build_arguments("train", **flags, model_dir=tmp_path / "reference")
    status, log = run_sharded(fault_injection.run_main, reference_command)
    assert status == 0 and "on 8 × cpu" in log, log
    command = build_arguments("train", **flags, model_dir=tmp_path / "killed")
    generator, resumed_steps = random.Random(0), set()
    # For each phase: the last occurrence to interrupt, and its approximate duration in seconds.
    phases = {"startup": (1, 1), "step": (10, 0.01), "validation": (3, 0.02), "saving": (4, 0.1)}
    for phase in generator.sample([*phases] * 3 + ["saving"] * 8, 20):
        occurrence_count, seconds = phases[phase]
        kill_point = phase, generator.randint(1, occurrence_count), generator.uniform(0, seconds)
        status, log = run_sharded(fault_injection.run_until_killed, command, *kill_point)
        assert status == -signal.SIGKILL and "corrupt" not in log, (kill_point, log)
        steps = get_model_directory(tmp_path / "killed").latest_checkpoints.list_steps()
        resumed_steps.update(steps[:1])
    assert len(resumed_steps) > 3
    assert run_sharded(fault_injection.run_main, command)[0] == 0
    assert_runs_equal(tmp_path / "killed", tmp_path / "reference")


def test_partial_batch_and_learning_rate_decay_cause_no_recompilation(tmp_path, monkeypatch):
    steps, compilation_steps = [], set()

    def record_event(event, seconds, **_):
        if event.startswith("/jax/core/compile/"):
            compilation_steps.add(len(steps))

    monkeypatch.setattr(
        Reporter, "update_progress", prepend_call(Reporter.update_progress, lambda: steps.append(1))
    )
    # This learning rate changes no weight, so each validation after the first decays it.
    plateau = "Recipe.learning_rate=1e-20", "Recipe.decay_patience=1", "Recipe.decay_fraction=0"
    jax.monitoring.register_event_duration_secs_listener(record_event)
    try:
        run_command("train", **get_training_flags(*plateau, epochs=1.3), model_dir=tmp_path)
    finally:
        jax.monitoring.unregister_event_duration_listener(record_event)
    assert read_checkpoint(tmp_path, len(steps))["progress"]["rate_cuts"] > 1
    assert 0 in compilation_steps and compilation_steps <= {0, 4}  # first step and validation


def test_out_of_memory_fails_at_the_first_step_and_names_the_setting(tmp_path):
    bindings = "Batching.tokens=1000000", "TransformerConfig.feed_forward=32768"
    command = build_arguments("train", **get_training_flags(*bindings, model_dir=tmp_path))
    status, log = run_forked(run_with_resource_limit, command, resource.RLIMIT_AS, 2**35)
    assert status == 1 and "Batching.tokens" in get_last_line(log)
    assert not read_metric(tmp_path, "loss")


def test_tensorflow_sees_no_accelerator():
    assert run_forked(fault_injection.check_accelerators_are_hidden) == (0, "")
