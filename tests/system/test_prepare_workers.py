"""`prepare` with worker processes, and how the worker pool handles signals."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import morphnmt
from morphnmt.errors import TRANSIENT_ERROR_STATUS

from support import czech
from support.commands import build_arguments
from support.files import read_directory, write_corpus
from support.paths import REPOSITORY_ROOT

BINARY_PATH = REPOSITORY_ROOT / "preprocess" / "build_tfrecords.py"
POOL_SCRIPT = """
import contextlib, time
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.preprocessing.workers import WorkerPool

with handle_user_errors(), contextlib.closing(WorkerPool(2, import_main_module=False)) as pool:
    list(pool.map(time.sleep, [0.1] * 10_000, "Sleeping"))
"""


@pytest.fixture
def flags(tmp_path, corpus):
    """Flags for a corpus of three chunks, from which the filters drop pairs."""
    bindings = ["Limits.max_tokens=10", "Sharding.pairs_per_shard=4000", "Cleaning.duplicate=False"]
    return write_corpus(tmp_path, corpus.train * 6, corpus.dev) | {"gin_bindings": bindings}


def assert_matches_one_worker(directory, flags):
    morphnmt.prepare(**flags, output_dir=directory.with_name("expected"), workers=1)
    assert read_directory(directory) == read_directory(directory.with_name("expected"))


def test_binary_with_two_workers_matches_one_worker(tmp_path, flags):
    flags["representation"] = "unigram"
    arguments = build_arguments(BINARY_PATH, **flags, output_dir=tmp_path / "actual", workers=2)
    subprocess.run([sys.executable, *arguments], check=True)
    assert_matches_one_worker(tmp_path / "actual", flags)


def test_neural_analyzer_with_two_workers_matches_one_worker(tmp_path):
    flags = write_corpus(tmp_path, czech.PAIRS * 250, czech.PAIRS) | {"gin_file": "no_cleaning"}
    flags |= {"target_lang": "cs", "representation": "lemma_tag"}
    morphnmt.prepare(**flags, output_dir=tmp_path / "actual", workers=2)
    assert_matches_one_worker(tmp_path / "actual", flags)


def test_script_without_main_guard_runs_once_with_two_workers(tmp_path, flags):
    flags["representation"] = "segmentation"
    arguments = {name: str(value) for name, value in flags.items() if name != "gin_bindings"}
    script_path = tmp_path / "script.py"
    script_path.write_text(
        "import morphnmt\n"
        "print('started', flush=True)\n"
        f"summary = morphnmt.prepare(**{flags | arguments}, output_dir='actual', workers=2)\n"
        "print(summary.read_pair_count, __spec__)\n"
    )
    output = subprocess.check_output([sys.executable, script_path], cwd=tmp_path, text=True)
    assert output == "started\n12000 None\n"
    assert_matches_one_worker(tmp_path / "actual", flags)


def wait_for_workers(parent):
    """Returns the two workers once initialized, when each has a thread that monitors `parent`."""
    while parent.poll() is None:
        children = psutil.Process(parent.pid).children()
        if len(workers := [child for child in children if child.num_threads() > 1]) == 2:
            return workers
        time.sleep(0.05)
    pytest.fail(parent.stderr.read())


@pytest.fixture
def pool_process():
    """A process with a busy pool. As in a notebook, its main module has no file."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-"], **pipes, start_new_session=True) as process:
        process.stdin.write(POOL_SCRIPT)
        process.stdin.close()
        yield process
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_sigint_stops_parent_and_workers_without_traceback(pool_process):
    wait_for_workers(pool_process)
    os.killpg(pool_process.pid, signal.SIGINT)
    assert pool_process.stderr.read() == ""
    assert pool_process.wait() == 128 + signal.SIGINT


def test_workers_exit_when_parent_is_killed(pool_process):
    wait_for_workers(pool_process)
    pool_process.kill()
    # The workers inherit stderr, so a surviving one would block this until the test's timeout.
    assert "Traceback" not in pool_process.stderr.read()


def test_killed_worker_gives_one_line_error(pool_process):
    wait_for_workers(pool_process)[0].kill()
    [line] = pool_process.stderr.readlines()
    assert line.startswith("morphnmt: a worker process was killed by signal 9")
    assert pool_process.wait() == TRANSIENT_ERROR_STATUS
