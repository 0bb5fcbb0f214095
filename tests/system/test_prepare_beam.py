"""`prepare_beam` on Beam's local runner, which must write the same bytes as `prepare`."""

import contextlib
import gzip
import io
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import morphnmt
from morphnmt import UserError
from morphnmt.cli import prepare_beam
from morphnmt.morphology.analyzers.neural.loading import write_analyzer_directory
from morphnmt.pipeline.representations import REPRESENTATIONS
from morphnmt.preprocessing import chunks

from support.commands import build_arguments, build_command_line, run_command
from support.corpus_files import write_tmx
from support.czech import PAIRS, ROWS
from support.files import read_directory, write_corpus, write_lines
from support.neural_analyzers import get_shipped_archive
from support.paths import REPOSITORY_ROOT
from support.sockets import list_listening_addresses

pytest.importorskip("apache_beam")

from apache_beam.io.filesystem import FileSystem

from morphnmt.preprocessing.beam.options import create_pipeline
from morphnmt.preprocessing.beam.runner import open_runner_factory
from morphnmt.preprocessing.beam.store import open_temporary_store

BINARY_PATH = REPOSITORY_ROOT / "preprocess" / "build_tfrecords_beam.py"


class MemoryFileSystem(FileSystem):
    """An in-memory object store for memory://, accessible only through Beam's `FileSystems`."""

    objects = {}  # noqa: RUF012

    @classmethod
    def scheme(cls):
        return "memory"

    def join(self, base, *names):
        return "/".join([base.rstrip("/"), *names])

    def create(self, path, *_):
        class Upload(io.BytesIO):
            def close(self):
                MemoryFileSystem.objects[path] = self.getvalue()
                super().close()

        return Upload()

    def open(self, path, *_):
        return io.BytesIO(self.objects[path])

    def exists(self, path):
        return path in self.objects

    def rename(self, sources, destinations):
        for source, destination in zip(sources, destinations, strict=True):
            self.objects[destination] = self.objects.pop(source)

    def delete(self, prefixes):
        for path in [path for path in self.objects if path.startswith(tuple(prefixes))]:
            del self.objects[path]


MemoryFileSystem.__abstractmethods__ = frozenset()


@pytest.fixture(autouse=True)
def reset_global_state():
    yield
    MemoryFileSystem.objects.clear()
    logging.getLogger("apache_beam").setLevel(logging.NOTSET)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_PAIRS_PER_CHUNK", 100)


@pytest.fixture
def flags(tmp_path, corpus, small_chunks):
    """Flags for five chunks and several shards. Filtering empties one chunk and shrinks others."""
    train = [*corpus.train[:100], *[("", "Leer")] * 100, *corpus.train[100:350]]
    bindings = ["Limits.max_tokens=12", "Limits.max_subwords=10", "Sharding.pairs_per_shard=100"]
    return write_corpus(tmp_path / "text", train, corpus.dev[:5]) | {"gin_bindings": bindings}


def compare_with_local_runner(tmp_path, flags, **beam_options):
    """Asserts that both runners write the same files, and returns them."""
    morphnmt.prepare(**flags, output_dir=tmp_path / "local", workers=1)
    run_command("prepare_beam", **flags, **beam_options, output_dir=tmp_path / "ü [x] *")
    expected = read_directory(tmp_path / "local")
    assert read_directory(tmp_path / "ü [x] *") == expected
    return expected


def count_shards(files):
    return sum(name.startswith("train-") for name in files)


# The tests below cover the excluded representations.
@pytest.mark.parametrize(
    "representation", sorted(REPRESENTATIONS.keys() - {"bpe", "segmentation", "lemma_tag"})
)
def test_beam_matches_local_runner_with_remote_temp_location(tmp_path, flags, representation):
    flags["representation"] = representation
    files = compare_with_local_runner(tmp_path, flags, temp_location="memory://temp")
    assert count_shards(files) > 1
    assert len(json.loads(files["summary.json"])["pairs_dropped"]) == 3
    assert not MemoryFileSystem.objects


def test_retried_bundles_count_corpus_and_monolingual_text_once(tmp_path, flags, corpus):
    path = write_lines(tmp_path / "extra.de", [target for _, target in corpus.train[400:650]])
    flags |= {"representation": "segmentation", "monolingual_target": path}
    options = {"direct_runner_bundle_repeat": 1, "temp_location": tmp_path / "[a]"}
    compare_with_local_runner(tmp_path, flags, **options)
    assert not list((tmp_path / "[a]").iterdir())


def test_reuse_matches_local_runner_and_skips_empty_buckets(tmp_path, corpus, small_chunks):
    flags = write_corpus(tmp_path / "text", corpus.train[:12], corpus.dev[:5])
    morphnmt.prepare(**flags, output_dir=tmp_path / "first", representation="segmentation")
    flags |= {"reuse": tmp_path / "first", "gin_bindings": "Sharding.pairs_per_shard=1"}
    assert 1 < count_shards(compare_with_local_runner(tmp_path, flags)) < 12


def test_cleaning_and_holdout_of_several_files_match_local_runner(tmp_path, corpus, small_chunks):
    copies = [(source, source) for source, _ in corpus.train[300:320]]
    parts = [corpus.train[:150] + copies, corpus.train[140:300]]
    paths = [write_tmx(tmp_path / f"{index}.tmx", pairs) for index, pairs in enumerate(parts)]
    flags = {"source_lang": "en", "target_lang": "de", "train": paths, "dev_size": 10}
    files = compare_with_local_runner(tmp_path, flags)
    dropped_counts = json.loads(files["summary.json"])["pairs_dropped"]
    assert dropped_counts.items() >= {"duplicate": 10, "held_out": 10, "untranslated": 20}.items()
    assert files["dropped.jsonl"].count(b"\n") == sum(dropped_counts.values())


def test_local_temporary_store_is_private(tmp_path):
    with open_temporary_store(str(tmp_path)) as store:
        assert Path(store.root).stat().st_mode & 0o777 == 0o700


def test_conllu_with_gzip_bom_and_crlf_matches_local_runner(tmp_path, small_chunks):
    flags = write_corpus(tmp_path / "text", PAIRS * 10, PAIRS) | {"gin_file": "no_cleaning"}
    write_lines(tmp_path / "text" / "train.target.conllu", [*ROWS, ""] * 10)
    write_lines(tmp_path / "text" / "dev.target.conllu", ROWS)
    source = flags["train_source"].read_text().replace("\n", "\r\n").replace(" ", "\u2028", 3)
    flags["train_source"] = tmp_path / "train.en.gz"
    flags["train_source"].write_bytes(gzip.compress(f"\ufeff{source[:-2]}".encode()))
    flags |= {"target_lang": "sk", "representation": "lemma_tag", "analyzer": "conllu"}
    assert "<+NOUN>" in compare_with_local_runner(tmp_path, flags)["summary.json"].decode()


def test_neural_weights_reach_workers_outside_the_job_graph(tmp_path, small_chunks):
    write_analyzer_directory(tmp_path / "analyzer", archive := get_shipped_archive("cs"))
    flags = write_corpus(tmp_path / "text", PAIRS * 10, PAIRS) | {"gin_file": "no_cleaning"}
    flags |= {"target_lang": "cs", "representation": "lemma_tag"}
    flags["analyzer"] = f"neural:{tmp_path}/analyzer"
    morphnmt.prepare(**flags, output_dir=tmp_path / "local", workers=1)
    pipeline = create_pipeline(["--temp_location=memory://temp"], None)
    with open_runner_factory(pipeline, str(tmp_path / "beam")) as runner_factory:

        def open_runner(*arguments):
            shutil.rmtree(tmp_path / "analyzer")  # as on a worker's machine
            return runner_factory(*arguments)

        morphnmt.prepare(**flags, output_dir=tmp_path / "beam", runner_factory=open_runner)
    assert read_directory(tmp_path / "beam") == read_directory(tmp_path / "local")
    assert pipeline.to_runner_api().ByteSize() < len(archive)


def test_shards_on_output_storage_service_are_staged_as_links(tmp_path, flags, monkeypatch):
    morphnmt.prepare(**flags, output_dir=tmp_path / "local", workers=1)
    (staging_directory := tmp_path / "staging").mkdir()
    monkeypatch.setattr(
        "morphnmt.preprocessing.prepare.create_directory",
        lambda *_, **__: contextlib.nullcontext(staging_directory),
    )
    pipeline = create_pipeline(["--temp_location=memory://temp"], None)
    with open_runner_factory(pipeline, "memory://data") as runner_factory:
        morphnmt.prepare(**flags, output_dir=staging_directory, runner_factory=runner_factory)
        shards = {
            link.name: MemoryFileSystem.objects[os.readlink(link)]  # noqa: PTH115
            for link in staging_directory.glob("train-*")
        }
    assert shards | read_directory(staging_directory) == read_directory(tmp_path / "local")
    assert not MemoryFileSystem.objects


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (b"a\nb\nc\n", b"a\nb\n", "train.source has 3 lines, but"),
        (b"a\nb\n", b"a\n\xff\n", "train.target, line 2: expected UTF-8"),
        (b"a\n\n", b"\nb\n", r"^no training pair is left after filtering \(2 empty\); [^\n]+$"),
    ],
)
def test_invalid_corpus_leaves_no_output(tmp_path, source, target, message):
    flags = write_corpus(tmp_path / "text", [], [("c", "d")])
    flags["train_source"].write_bytes(source)
    flags["train_target"].write_bytes(target)
    flags |= {"output_dir": tmp_path / "data", "temp_location": "memory://temp"}
    with pytest.raises(UserError, match=message):
        run_command("prepare_beam", **flags)
    assert [path.name for path in tmp_path.iterdir()] == ["text"]
    assert not MemoryFileSystem.objects


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--vocab_sise=600", "unexpected argument '--vocab_sise=600'"),
        ("--direct_num_workers=many", "invalid int value"),
        ("--runner=Sprinter", "Unexpected pipeline runner"),
        ("--runner=PortableRunner", "PortableRunner needs --temp_location"),
        ("--temp_location=unknown://temp", "unknown://temp"),
    ],
)
def test_invalid_option_is_rejected(argument, message):
    with pytest.raises(UserError, match=message):
        run_command("prepare_beam", argument)


def test_options_after_double_dash_reach_runner(monkeypatch):
    pipelines = []
    monkeypatch.setattr(
        prepare_beam, "run", lambda _, arguments: pipelines.append(create_pipeline(arguments, None))
    )
    run_command("prepare_beam", "--vocab_size=600", "--job_name=test", "--", "--server_option=3")
    options = pipelines[0].options.get_all_options(retain_unknown_options=True)
    assert (options["job_name"], options["server_option"]) == ("test", "3")


def test_non_empty_output_directory_is_unchanged(tmp_path, flags):
    expected = read_directory(tmp_path)
    with pytest.raises(UserError, match="already exists"):
        run_command("prepare_beam", **flags, output_dir=tmp_path)
    assert read_directory(tmp_path) == expected


def test_binary_reports_user_error_from_worker_in_one_line(tmp_path, flags):
    arguments = build_arguments(BINARY_PATH, **flags, output_dir=tmp_path / "data", vocab_size=10)
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    progress_line, error_line = result.stderr.splitlines()
    assert result.returncode == 1 and progress_line.startswith("Running the job")
    assert error_line.startswith("morphnmt: cannot learn a vocabulary with vocab_size=10:")


def test_two_processes_match_local_runner_after_killed_run(tmp_path, corpus):
    flags = write_corpus(tmp_path / "text", corpus.train * 3, corpus.dev)
    flags |= {"representation": "lemma_tag", "gin_bindings": "Sharding.pairs_per_shard=2000"}
    flags["gin_file"] = "no_cleaning"
    options = {"output_dir": tmp_path / "beam", "workers": 2, "temp_location": tmp_path / "temp"}
    command = build_command_line("prepare_beam", **flags, **options)
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        assert process.stderr.readline().startswith(b"Running the job")
        os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "beam").exists()
    addresses = set()
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            addresses |= list_listening_addresses(process)
            time.sleep(0.2)
    assert process.returncode == 0 and addresses and all(ip.is_loopback for ip, _ in addresses)
    morphnmt.prepare(**flags, output_dir=tmp_path / "local", workers=1)
    assert read_directory(tmp_path / "beam") == read_directory(tmp_path / "local")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["beam", "local", "temp", "text"]
