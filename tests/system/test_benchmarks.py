"""Runs benchmarks/main_job.py at a small size, and imports the other benchmark scripts."""

import json
import os
import re
import runpy
import subprocess
import sys

import pytest
from absl import flags

from morphnmt.errors import UserError

from support.configs import SMALL_GRU_GIN, SMALL_TRANSFORMER_GIN
from support.files import write_lines
from support.paths import REPOSITORY_ROOT

BENCHMARKS_DIRECTORY = REPOSITORY_ROOT / "benchmarks"
PEER_SCRIPTS = {"sockeye_train", "torch_transformer"}  # these import Sockeye and PyTorch
# The job compiles with an empty cache and trains for 1,200 steps, so both speeds matter.
XLA_FLAGS = "--xla_backend_optimization_level=1 --xla_cpu_use_fusion_emitters=false"


@pytest.fixture
def load_script(monkeypatch):
    """Returns a function that executes a benchmark script's module body and returns its globals."""
    monkeypatch.syspath_prepend(BENCHMARKS_DIRECTORY)

    def run_module_body(name):
        existing_flags = set(flags.FLAGS)
        try:
            return runpy.run_path(str(BENCHMARKS_DIRECTORY / f"{name}.py"))
        finally:  # separate scripts define flags with the same name
            flags.FLAGS.remove_flag_values(set(flags.FLAGS) - existing_flags)

    return run_module_body


def run_main_job(directory, corpus, *arguments, env=None):
    sources, targets = zip(*corpus.test, strict=True)
    command = [
        *(sys.executable, BENCHMARKS_DIRECTORY / "main_job.py", f"--workdir={directory / 'job'}"),
        f"--test_source={write_lines(directory / 'test.en', sources)}",
        f"--test_target={write_lines(directory / 'test.de', targets)}",
        *arguments,
    ]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"} | (env or {})
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def list_imported_packages(log):
    return set(re.findall(r"^import time:.*\| +(\w+)$", log, re.MULTILINE))


def test_main_job_resumes_and_scores_both_models_without_tensorflow(corpus, data_dirs, tmp_path):
    gin_files = [
        write_lines(tmp_path / "transformer.gin", [SMALL_TRANSFORMER_GIN]),
        write_lines(tmp_path / "gru.gin", [SMALL_GRU_GIN]),
    ]
    process = run_main_job(
        tmp_path,
        corpus,
        f"--data_dir={data_dirs['bpe']}",
        f"--models={gin_files[0]},{gin_files[1]}",
        *("--platform=cpu", "--epochs=6"),
        *("--gin_bindings=Recipe.validate_every=200", "--gin_bindings=Recipe.log_every=10"),
        env={"XLA_FLAGS": XLA_FLAGS, "PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert process.returncode == 0, process.stderr[-4000:]

    results = json.loads((tmp_path / "job" / "results.json").read_text())["models"]
    assert list(results) == ["transformer", "gru"]
    for result in results.values():
        assert list(result["seconds"]) == ["train", "resume", "translate", "evaluate"]
        assert 200 == result["resumed_step"] < result["final_step"]
        assert result["skipped_steps"] == 0
        assert result["bleu"] > 40  # the models score about 60 and 90
        assert f"BLEU {result['bleu']:.2f}" in process.stdout

    logs = [process.stderr, *(path.read_text() for path in tmp_path.glob("job/*/*.log"))]
    assert len(logs) == 9
    for log in logs:
        packages = list_imported_packages(log)
        assert "morphnmt" in packages and "tensorflow" not in packages


def test_main_job_rejects_unexpected_platform(corpus, tmp_path):
    process = run_main_job(tmp_path, corpus, "--data_dir=unused", "--platform=gpu")
    assert process.returncode == 1
    assert process.stderr == "morphnmt: expected --platform=gpu, but JAX uses cpu\n"


def test_main_job_reports_failed_phase(corpus, tmp_path):
    process = run_main_job(tmp_path, corpus, f"--data_dir={tmp_path / 'missing'}", "--platform=cpu")
    assert process.returncode == 1
    assert str(tmp_path / "missing") in process.stderr
    assert "phase 'train' exited with status 1" in process.stderr.splitlines()[-1]


def create_record(step, loss, epoch=None, tokens_per_second=100):
    epoch = epoch or step / 100
    return {"step": step, "epoch": epoch, "loss": loss, "tokens_per_second": tokens_per_second}


@pytest.mark.parametrize(
    ("final_records", "message"),
    [
        ([create_record(10, 5.0, None, 99), create_record(20, 4.0, None, 99)], "repeated steps"),
        ([create_record(10, 5.0)], "must log a loss"),
        ([create_record(10, 5.0), create_record(20, 4.0)], "did not repeat step 20"),
        ([create_record(10, 5.0), create_record(20, 4.1, None, 99)], "diverged"),
        ([create_record(10, 5.0), create_record(20, 4.0, 0.1, 99)], "diverged"),
    ],
)
def test_check_resumed_run_rejects_incorrect_resume(load_script, final_records, message):
    killed_records = [create_record(10, 5.0), create_record(20, 4.0)]
    with pytest.raises(UserError, match=message):
        load_script("main_job")["check_resumed_run"](10, killed_records, final_records)


def test_scripts_without_peer_dependencies_import(load_script):
    names = {path.stem for path in BENCHMARKS_DIRECTORY.glob("*.py")}
    assert names > PEER_SCRIPTS
    for name in sorted(names - PEER_SCRIPTS):
        assert load_script(name)["__doc__"], name


def test_result_table_keeps_stored_keys_and_replaces_rows_by_name(load_script, tmp_path):
    script, path = load_script("results"), tmp_path / "results.json"
    row_class, table_class = script["ResultRow"], script["ResultTable"]
    table_class(path).add_row(row_class.from_speeds("speed", {"a": 1, "b": 2}))
    table_class(path).add_row(row_class.from_costs("time", {"a": 2, "b": 8, "c": 6}, 4))
    table_class(path).add_row(row_class.from_speeds("speed", {"a": 6, "b": 2, "c": 3}, 2))
    assert json.loads(path.read_text()) == [
        {"name": "speed", "figures": {"a": 6, "b": 2, "c": 3}, "ratio": 2, "target": 2},
        {"name": "time", "figures": {"a": 2, "b": 8, "c": 6}, "ratio": 3, "target": 4},
    ]
