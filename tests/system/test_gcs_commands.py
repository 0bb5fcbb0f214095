"""Commands on gs:// paths, against a mock on the loopback interface."""

import itertools
import json
import signal
import subprocess

import pytest

from morphnmt import Translator, UserError, storage
from morphnmt.storage import lease
from morphnmt.storage.files import read_json, write_file
from morphnmt.text.lines import read_lines
from morphnmt.training.resuming import acquire_directory

from support import recovery
from support.commands import build_command_line, run_command, run_subprocess
from support.files import read_directory, write_lines
from support.mock_bucket import BUCKET_ROOT
from support.paths import FORMAT_1_DIRECTORY
from support.recovery import parse_deterministic_metrics

EXPERIMENT_GIN = """
Experiment.source_lang = 'en'
Experiment.target_lang = 'de'
Experiment.stages = ['both']
Experiment.dev = ['dev']
Experiment.tests = ['gs://bucket/text/dev']
Experiment.models = ['small.gin']
Experiment.beam_size = 1
Text.vocab_size = 400
Batching.row_length = 128
Recipe.epochs = 1
both/Stage.corpora = {'train': 1, 'news': 1}
news/Corpus.files = ['monolingual']
news/Corpus.back_translate_with = 'train'
news/Corpus.beam_size = 1
"""


def test_prepare_writes_the_same_files_as_on_disk(bucket, text_flags, data_dirs):
    text_directory = bucket.upload_directory(text_flags["train_source"].parent, "text")
    paths = {flag: text_directory / x.name for flag, x in text_flags.items() if "lang" not in flag}
    for _ in range(2):
        run_command("prepare", **text_flags | paths, output_dir="gs://bucket/data", vocab_size=600)
        assert bucket.read_directory("data") == read_directory(data_dirs["bpe"])
    with pytest.raises(UserError, match="gs://bucket/text already exists"):
        run_command("prepare", **text_flags, output_dir=text_directory)


def test_run_resumes_averages_and_scores_as_on_disk(bucket, tmp_path):
    run_command("train", **recovery.get_training_flags(), model_dir=tmp_path, max_steps=12)
    flags = recovery.get_training_flags(
        data_dir=bucket.upload_directory(FORMAT_1_DIRECTORY / "data", "data"),
        model_dir=BUCKET_ROOT / "model",
    )
    for max_steps in (4, 12):
        run_command("train", **flags, max_steps=max_steps)
    files = bucket.read_directory("model")
    expected_metrics = parse_deterministic_metrics((tmp_path / "metrics.jsonl").read_bytes())
    assert parse_deterministic_metrics(files["metrics.jsonl"]) == expected_metrics
    assert files["config.gin"] == (tmp_path / "config.gin").read_bytes()
    assert sum(b"dev_bleu" in x for name, x in files.items() if "tfevents" in name) == 2
    kept_steps = {name.split("/")[2] for name in files if name.startswith("checkpoints/latest/")}
    assert kept_steps == {"8", "12"} and not [name for name in files if "/." in f"/{name}"]

    snapshot = next(x for x in bucket.history if "model/checkpoints/latest/8/checksums.json" in x)
    metrics_at_step_8 = parse_deterministic_metrics(snapshot["model/metrics.jsonl"].content)
    assert metrics_at_step_8[:10] == expected_metrics[:10]  # training continues during the save

    run_command("average", model_dir=BUCKET_ROOT / "model", output_dir=BUCKET_ROOT / "mean")
    run_command("average", model_dir=tmp_path, output_dir=tmp_path / "mean")
    for remote, local in (("gs://bucket/model", tmp_path), ("gs://bucket/mean", tmp_path / "mean")):
        scores = [Translator.load(x).score(["A dog."], ["Ein Hund."]) for x in (remote, local)]
        assert scores[0] == scores[1]
    with pytest.raises(UserError, match=r"cannot resume gs://bucket/model: Recipe.seed was 0"):
        run_command("train", **flags, seed=1)
    with pytest.raises(UserError, match="--model_dir"):
        run_command("train", **flags, init_from="gs://bucket/model/")


def test_translate_does_not_import_tensorflow(bucket, tmp_path):
    expected = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_bytes())
    source = write_lines(tmp_path / "source", [source for source, _ in expected["pairs"]])
    bucket.write("out", b"an earlier translation")
    model_directory = bucket.upload_directory(FORMAT_1_DIRECTORY / "transformer", "model")
    flags = {"model_dir": model_directory, "output": BUCKET_ROOT / "out"}
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    _, import_log = run_subprocess("translate", **flags, input=source, env=environment)
    assert " gcsfs\n" in import_log and " tensorflow\n" not in import_log
    assert list(read_lines(BUCKET_ROOT / "out")) == expected["transformer"]["translations"]
    with pytest.raises(UserError, match="would overwrite"):
        run_command("translate", **flags, input=BUCKET_ROOT / "out")


def test_saving_recovers_from_a_kill_at_any_point(bucket, monkeypatch):
    with acquire_directory(model := recovery.get_model_directory(BUCKET_ROOT / "model")):
        recovery.save_best_and_latest(model, 1)
        recovery.save_best_and_latest(model, 2)
        bucket.history.clear()
        recovery.save_best_and_latest(model, 3)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    steps = []
    for snapshot in list(bucket.history):
        bucket.objects = snapshot
        steps.append(recovery.check_checkpoints_recover(model))
    assert steps == sorted(steps) and set(steps) == {2, 3}


def test_experiment_resumes_after_signals(bucket, tmp_path, corpus, small_gin, monkeypatch):
    splits = {"train": corpus.train[:400], "dev": corpus.dev[:10], "monolingual": corpus.test[:10]}
    for name, pairs in splits.items():
        for language, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            bucket.write(f"text/{name}.{language}", "\n".join(lines).encode())
    (tmp_path / "small.gin").write_bytes(small_gin.read_bytes())
    gin_file = write_lines(tmp_path / "experiment.gin", [EXPERIMENT_GIN])
    workdir = BUCKET_ROOT / "work"
    flags = {"gin_file": gin_file, "corpus_dir": BUCKET_ROOT / "text", "workdir": workdir}

    def run_until_logged(message, signal_number):
        command = build_command_line("experiment", **flags)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if message in line)
            process.send_signal(signal_number)
            assert "Traceback" not in process.stderr.read()
        return process.returncode, [name for name in bucket.objects if name.endswith("/.lock")]

    assert run_until_logged("Training from", signal.SIGTERM) == (128 + signal.SIGTERM, [])
    status, locks = run_until_logged("gs://bucket/work/corpora/news", signal.SIGKILL)
    assert status == -signal.SIGKILL and locks
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    run_command("experiment", **flags)
    (result,) = read_json(workdir / "results.json")["results"]
    translations = list(read_lines(storage.parse_path(result["file"])))
    translator = Translator.load(result["models"])
    assert translations == translator.translate((x for x, _ in corpus.dev[:10]), beam_size=1)
    objects = dict(bucket.objects)
    run_command("experiment", **flags)
    changed = {name for name, stored in bucket.objects.items() if objects.get(name) != stored}
    assert changed == {"work/results.json", "work/results.tex", "work/report.html"}


def test_training_survives_outages_of_ten_minutes(bucket, clock, tmp_path):
    run_command(
        "train", **recovery.get_training_flags(), model_dir=tmp_path / "local", max_steps=12
    )
    flags = recovery.get_training_flags(
        data_dir=bucket.upload_directory(FORMAT_1_DIRECTORY / "data", "data"),
        model_dir=BUCKET_ROOT / "model",
    )
    end_times, request_indices = [0], itertools.count(1)

    def get_failure_status(method, name):
        if clock.seconds >= end_times[-1] and next(request_indices) % 37 == 0:
            end_times.append(clock.seconds + 600)
        return 503 if clock.seconds < end_times[-1] else None

    bucket.get_failure_status = get_failure_status
    run_command("train", **flags, max_steps=12)
    assert len(end_times) > 5
    for name, content in bucket.read_directory("model").items():
        write_file(tmp_path / "remote" / name, content)
    recovery.assert_runs_equal(tmp_path / "remote", tmp_path / "local")
