"""Corpora and workdirs for experiment tests."""

import dataclasses
import functools
import http.server
import shutil
import tarfile
import threading
from pathlib import Path

import pytest
import sacrebleu

from morphnmt.corpora import wmt_datasets
from morphnmt.storage.files import compute_checksum

from support import czech
from support.files import write_lines
from support.paths import FORMAT_2_DIRECTORY

_PAIR_SLICE_BY_ARCHIVE_MEMBER = {
    "news-commentary-v11": slice(30),
    "news-commentary-v12": slice(5, 30),
    "europarl-v7": slice(30, 80),
    "commoncrawl": slice(80, 100),
}
_USER_SUPPLIED_CORPORA = [
    *("back_translated_news", "ufal_medical_all", "ufal_medical_in_domain", "himl_general"),
    *("cochrane_selected", "nhs24_selected", "news_crawl"),
]


def write_parallel_files(stem, pairs, suffixes=("en", "de")):
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix, lines in zip(suffixes, zip(*pairs, strict=True), strict=True):
        write_lines(stem.with_name(f"{stem.name}.{suffix}"), lines)


def copy_released_experiment(directory):
    """Copies the finished experiment `fine_tuning.gin` to `directory`, and returns its flags."""
    corpus_directory = shutil.copytree(FORMAT_2_DIRECTORY / "experiment", directory / "experiment")
    return {
        "gin_file": corpus_directory / "fine_tuning.gin",
        "corpus_dir": corpus_directory,
        "workdir": shutil.copytree(FORMAT_2_DIRECTORY / "workdir", directory / "workdir"),
        "workers": 1,
    }


def list_step_outputs(workdir):
    """Returns the path of each step output by `subdirectory/label`, without the digest."""
    paths = workdir.glob("*/[!.]*")
    return {f"{path.parent.name}/{path.name.rpartition('-')[0]}": path for path in paths}


def select_short_pairs(corpus):
    return [pair for pair in corpus.train if len(pair[1]) < 36][:100]


def build_mock_corpora(directory, german_pairs):
    """Writes small substitutes for all corpora that the shipped experiments read."""
    pairs_by_language = {"de": german_pairs, "cs": czech.PAIRS * 5}
    _build_conditions(directory, pairs_by_language)
    for name in _USER_SUPPLIED_CORPORA:
        write_parallel_files(directory / "own" / name, german_pairs[:10])
    for split, pair_count in (("train", 50), ("val", 2), ("test2016", 2)):
        for language, pairs in pairs_by_language.items():
            stem = directory / "multi30k" / split
            write_parallel_files(stem, pairs[:pair_count], ("en", language))
    for split in ("train", "valid", "test"):
        write_parallel_files(directory / "iwslt14" / split, german_pairs[:10])


def _build_conditions(directory, pairs_by_language):
    """Runs `build_conditions` on archives with the real layout, served on the loopback address."""
    raw_directory, served_directory = directory / "raw", directory / "served"
    served_directory.mkdir()
    for language, pairs in pairs_by_language.items():
        write_parallel_files(raw_directory / f"en-{language}", pairs[:2], ("source", "target"))
        for member, pair_slice in _PAIR_SLICE_BY_ARCHIVE_MEMBER.items():
            stem = raw_directory / member / f"{member}.{language}-en"
            write_parallel_files(stem, pairs[pair_slice], ("en", language))
    documents = [f'<doc docid="d"><seg id="0">{x}</seg></doc>' for x in pairs_by_language["de"][0]]
    for name in ("cochrane.tuning", "cochrane.testing", "nhs24.tuning", "nhs24.testing"):
        write_parallel_files(raw_directory / "himl" / name, [documents], ("en.sgm", "de.sgm"))

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served_directory)
    with (
        pytest.MonkeyPatch.context() as patch,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
    ):
        members = [*_PAIR_SLICE_BY_ARCHIVE_MEMBER, "himl"]
        for (name, archive), member in zip(wmt_datasets.ARCHIVES.items(), members, strict=True):
            with tarfile.open(path := served_directory / Path(archive.url).name, "w:gz") as tar:
                tar.add(raw_directory / member, "training")
            mock_archive = dataclasses.replace(archive, sha256=compute_checksum(path))
            patch.setitem(wmt_datasets.ARCHIVES, name, mock_archive)
        patch.setattr(wmt_datasets, "MEDIUM_PAIR_COUNT", 50)
        patch.setattr(
            sacrebleu, "get_source_file", lambda _, pair: raw_directory / f"{pair}.source"
        )
        patch.setattr(
            sacrebleu, "get_reference_files", lambda _, pair: [raw_directory / f"{pair}.target"]
        )
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        mirror, archives = f"http://127.0.0.1:{server.server_port}", directory / "archives"
        try:
            wmt_datasets.build_conditions("de", directory / "en-de", archives, mirror)
        finally:
            server.shutdown()
        # With the server stopped, this succeeds only if it reuses the downloaded archives.
        wmt_datasets.build_conditions("cs", directory / "en-cs", archives, mirror)
