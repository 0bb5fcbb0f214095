"""The commands `download` and `build_conditions`, against a mirror on the loopback interface."""

import dataclasses
import functools
import gzip
import hashlib
import http.server
import logging
import threading
import zipfile

import pytest

from morphnmt import UserError
from morphnmt.corpora.download import CORPORA
from morphnmt.morphology.analyzers.morphodita import OFFICIAL_MODEL

from support.commands import run_command
from support.files import read_directory, write_lines


@pytest.fixture
def mirror_url(tmp_path, monkeypatch):
    """The URL of a server for `tmp_path / "served"`, which has a stub of each Multi30k file."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (directory := tmp_path / "served").mkdir()
    for file in CORPORA["multi30k"].files:
        (directory / file.remote_name).write_bytes(gzip.compress(f"{file.remote_name}\n".encode()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_download_verifies_and_decompresses_files(tmp_path, mirror_url, monkeypatch):
    served_files = read_directory(tmp_path / "served")
    files = tuple(
        dataclasses.replace(file, sha256=hashlib.sha256(served_files[file.remote_name]).hexdigest())
        for file in CORPORA["multi30k"].files
    )
    monkeypatch.setitem(CORPORA, "multi30k", dataclasses.replace(CORPORA["multi30k"], files=files))
    monkeypatch.chdir(tmp_path)
    run_command("download", "multi30k", mirror=mirror_url)
    assert read_directory(tmp_path / "multi30k") == {
        f"{name}.{language}": f"{remote_name}.{language}.gz\n".encode()
        for name, remote_name in [("train",) * 2, ("val",) * 2, ("test2016", "test_2016_flickr")]
        for language in ("en", "de", "cs")
    }


@pytest.mark.parametrize(("path", "message"), [("", "has the SHA-256"), ("/missing", "404")])
def test_corrupt_or_missing_file_leaves_no_output(tmp_path, mirror_url, path, message):
    with pytest.raises(UserError, match=rf"train\.en\.gz.*{message}"):
        run_command(
            "download", "multi30k", mirror=mirror_url + path, output_dir=tmp_path / "corpus"
        )
    assert [entry.name for entry in tmp_path.iterdir()] == ["served"]


def test_morphodita_download_extracts_model_and_logs_license(
    tmp_path, mirror_url, monkeypatch, caplog
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    caplog.set_level(logging.INFO, "morphnmt")
    release = OFFICIAL_MODEL.removesuffix(".tagger")
    archive_path = write_lines(tmp_path / "served" / f"{release}.zip", ["<html>Moved</html>"])
    with pytest.raises(UserError, match="is not a zip archive"):
        run_command("download", "morphodita", mirror=mirror_url)

    with zipfile.ZipFile(archive_path, "w") as archive:
        archive.writestr(f"{release}/{OFFICIAL_MODEL}", "stub")
    run_command("download", "morphodita", mirror=mirror_url)
    assert "CC BY-NC-SA 4.0" in caplog.text
    assert read_directory(tmp_path / "home") == {f"morphnmt/morphodita/{OFFICIAL_MODEL}": b"stub"}


def test_build_conditions_verifies_downloaded_and_cached_archives(tmp_path, mirror_url):
    flags = {"corpus_dir": tmp_path / "corpora", "mirror": mirror_url}
    with pytest.raises(UserError, match="missing --language"):
        run_command("build_conditions", **flags)
    archive_path = write_lines(tmp_path / "served" / "training-parallel-nc-v11.tgz", ["<html>"])
    with pytest.raises(
        UserError, match=rf"{mirror_url}/{archive_path.name} has .* expected cfe8ab04"
    ):
        run_command("build_conditions", language="de", **flags)
    assert read_directory(tmp_path / "corpora") == {}

    archive_path.rename(tmp_path / "corpora" / "archives" / archive_path.name)
    with pytest.raises(UserError, match=r"has the SHA-256 \w+, expected cfe8ab04\w+; remove it"):
        run_command("build_conditions", language="de", **flags)
    assert not (tmp_path / "corpora" / "en-de").exists()
