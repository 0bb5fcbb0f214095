import errno
import os
import stat

import pytest

from morphnmt import UserError
from morphnmt.storage import local, parse_path

from support.files import read_directory
from support.recovery import check_lock_excludes_second_writer


def test_parse_path_accepts_only_local_and_gcs_paths():
    assert str(parse_path("gs://bucket/a/") / "b") == "gs://bucket/a/b"
    for name in ("s3://bucket/a", "gs://", "gs:///a"):
        with pytest.raises(UserError, match="neither a local path nor gs://BUCKET/PATH"):
            parse_path(name)


def test_parse_path_expands_only_existing_home_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parse_path("~/corpus.en") == tmp_path / "corpus.en"
    assert str(parse_path("~corpus.en")) == "~corpus.en"


def test_write_atomically_replaces_stale_temporary_file_and_refuses_live_one(tmp_path):
    (tmp_path / ".out.partial").write_text("half of a longer line")
    with local.write_atomically(tmp_path / "out") as file:
        file.write(b"first\n")
        expect_error = pytest.raises(UserError, match="another morphnmt")
        with expect_error, local.write_atomically(tmp_path / "out"):
            pass
    assert read_directory(tmp_path) == {"out": b"first\n"}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o666, 0o755], ids=oct)
def test_write_atomically_keeps_mode_from_before_the_first_byte(tmp_path, mode):
    (path := tmp_path / "out").touch()
    path.chmod(mode)
    with local.write_atomically(path) as file:
        assert get_mode(tmp_path / ".out.partial") == mode | stat.S_IWUSR
        file.write(b"new")
    assert (get_mode(path), path.read_bytes()) == (mode, b"new")


def test_reader_of_stale_temporary_file_does_not_see_new_content(tmp_path):
    (path := tmp_path / "out").touch(0o600)
    (tmp_path / ".out.partial").write_text("stale")
    with (tmp_path / ".out.partial").open() as reader:
        with local.write_atomically(path) as file:
            assert get_mode(tmp_path / ".out.partial") == 0o600
            file.write(b"private")
        assert reader.read() == "stale"


def test_new_file_has_the_default_mode_despite_stale_temporary_file(tmp_path):
    (tmp_path / "expected").touch()
    (tmp_path / ".out.partial").touch(0o700)
    with local.write_atomically(tmp_path / "out") as file:
        file.write(b"new")
    assert get_mode(tmp_path / "out") == get_mode(tmp_path / "expected")


@pytest.fixture
def foreign_file(tmp_path):
    """A file of mode 0664, with the owner 1234 and the group 5678."""
    if os.geteuid() != 0:
        pytest.skip("only root can change the owner of a file")
    (path := tmp_path / "out").touch()
    os.chown(path, 1234, 5678)
    path.chmod(0o664)
    return path


def test_write_atomically_keeps_owner_and_group(foreign_file):
    with local.write_atomically(foreign_file) as file:
        statuses = [os.fstat(file.fileno())]
    statuses.append(foreign_file.stat())
    assert [(status.st_uid, status.st_gid) for status in statuses] == [(1234, 5678)] * 2


def test_another_group_gets_no_more_access_than_all_users(foreign_file, monkeypatch):
    def refuse_change(*arguments):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "fchown", refuse_change)
    with local.write_atomically(foreign_file) as file:
        file.write(b"new")
    assert get_mode(foreign_file) == 0o644


def test_lock_excludes_second_writer(tmp_path):
    check_lock_excludes_second_writer(tmp_path)
