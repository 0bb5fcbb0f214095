"""Fixtures that all test tiers share. Expensive ones are built once for all pytest workers."""

import fcntl
import functools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from morphnmt.corpora import synthetic
from morphnmt.text.stage import TokenCache

from support.commands import run_command, run_subprocess
from support.configs import (
    FAST_COMPILE_XLA_FLAGS,
    SHORT_TRAINING_XLA_ENVIRONMENT,
    SMALL_GRU_GIN,
    SMALL_TRANSFORMER_GIN,
)
from support.files import write_corpus, write_lines

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, which subprocesses would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Workers and subprocesses share one directory for fixtures and compiled programs. Set
# MORPHNMT_TEST_CACHE to keep them between runs.
if "MORPHNMT_TEST_CACHE" not in os.environ:
    _temporary_directory = tempfile.TemporaryDirectory(prefix="morphnmt-tests-")
    os.environ["MORPHNMT_TEST_CACHE"] = _temporary_directory.name
CACHE_DIRECTORY = Path(os.environ["MORPHNMT_TEST_CACHE"])
os.environ["XDG_CACHE_HOME"] = str(CACHE_DIRECTORY)
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(CACHE_DIRECTORY / "compiled")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["XLA_FLAGS"] = FAST_COMPILE_XLA_FLAGS


def train_fixture_model(model_directory, **flags):
    """Trains in a subprocess, since XLA reads its flags only once per process."""
    run_subprocess("train", **flags, model_dir=model_directory, env=SHORT_TRAINING_XLA_ENVIRONMENT)


@pytest.fixture(scope="session")
def build_once():
    """Returns a function that calls `build(directory)` once per `name`, for all workers.

    Tests must copy the directory before they change it.
    """

    def get_directory(name, build):
        directory = CACHE_DIRECTORY / "fixtures" / name
        directory.parent.mkdir(parents=True, exist_ok=True)
        with directory.with_name(f"{name}.status").open("a+") as status_file:
            fcntl.flock(status_file, fcntl.LOCK_EX)
            if not os.fstat(status_file.fileno()).st_size:
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                status_file.write("complete")
        return directory

    return get_directory


@pytest.fixture(scope="session")
def corpus():
    """A synthetic English-German corpus."""
    return synthetic.generate_corpus(train_size=2000, dev_size=40, test_size=40)


@pytest.fixture(scope="session")
def text_flags(corpus, tmp_path_factory):
    """The flags with which `prepare` reads `corpus`."""
    return write_corpus(tmp_path_factory.mktemp("text"), corpus.train, corpus.dev)


@pytest.fixture(scope="session")
def data_dirs(text_flags, build_once):
    """Data directories of `corpus` by representation, each prepared on first access."""

    def get_data_directory(representation):
        vocab_size = 800 if representation == "lemma_tag" else 600
        flags = {**text_flags, "representation": representation, "vocab_size": vocab_size}
        return build_once(
            f"data_{representation}", lambda path: run_command("prepare", **flags, output_dir=path)
        )

    return TokenCache(get_data_directory)


@pytest.fixture(scope="session")
def small_gin(tmp_path_factory):
    """The path of a gin file that contains `SMALL_TRANSFORMER_GIN`."""
    return write_lines(tmp_path_factory.mktemp("gin") / "small.gin", [SMALL_TRANSFORMER_GIN])


@pytest.fixture(scope="session")
def model_dir(data_dirs, small_gin, build_once):
    """A small Transformer, trained on the BPE data directory. It is too small to learn hints."""
    flags = {"data_dir": data_dirs["bpe"], "gin_file": small_gin, "epochs": 12}
    flags["gin_bindings"] = "Batching.hint_fraction=0"
    return build_once("transformer", functools.partial(train_fixture_model, **flags))


@pytest.fixture(scope="session")
def gru_dirs(data_dirs, tmp_path_factory, build_once):
    """Small GRUs by their value of `right_to_left`, each trained on first access."""
    gin_file = write_lines(tmp_path_factory.mktemp("gin") / "gru.gin", [SMALL_GRU_GIN])

    def get_model_directory(right_to_left):
        flags = {"data_dir": data_dirs["bpe"], "gin_file": gin_file, "epochs": 8}
        train_model = functools.partial(train_fixture_model, **flags, right_to_left=right_to_left)
        return build_once(f"gru_{right_to_left}", train_model)

    return TokenCache(get_model_directory)


@pytest.fixture(scope="session")
def corpora():
    """The directory of real corpora."""
    if not os.environ.get("MORPHNMT_CORPORA"):
        pytest.skip("MORPHNMT_CORPORA is not set")
    return Path(os.environ["MORPHNMT_CORPORA"]).resolve()


@pytest.fixture
def bucket(monkeypatch):
    """A mock of gs://bucket on the loopback interface."""
    from support.mock_bucket import serve_mock_bucket  # gcsfs is slow to import

    with serve_mock_bucket(monkeypatch) as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The simulated time of the bucket client's retries."""
    from support.mock_bucket import SimulatedClock

    return SimulatedClock(monkeypatch)
