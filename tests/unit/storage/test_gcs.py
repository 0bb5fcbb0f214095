"""gs:// paths, against a mock on the loopback interface."""

import gzip
import itertools
import logging
import random

import pytest
from google.auth.exceptions import TransportError

from morphnmt import Pipeline, UserError, storage
from morphnmt.errors import USER_ERROR_STATUS, TransientError, get_exit_status
from morphnmt.formats.directories import create_directory, lock_directory
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.morphology.conllu import find_sidecar
from morphnmt.storage import gcs
from morphnmt.storage.files import write_file
from morphnmt.storage.gcs_client import OUTAGE_TIMEOUT_SECONDS
from morphnmt.text.lines import open_line_writer, read_lines

from support.files import read_directory
from support.mock_bucket import BUCKET_ROOT
from support.paths import FORMAT_1_DIRECTORY
from support.recovery import DATA_FILES, write_data_files


@pytest.mark.parametrize("name", ["plain", "a [b]*#1?é.gz"])
def test_lines_round_trip(bucket, name):
    with open_line_writer(BUCKET_ROOT / name) as write:
        write(["Tür", ""])
        assert not bucket.objects
    content = bucket.objects[name].content
    assert (gzip.decompress(content) if name.endswith(".gz") else content) == "Tür\n\n".encode()
    assert list(read_lines(BUCKET_ROOT / name)) == ["Tür", ""]
    bucket.write("plain.conllu", b"")
    expected_sidecar = BUCKET_ROOT / "plain.conllu" if name == "plain" else None
    assert find_sidecar(BUCKET_ROOT / name) == expected_sidecar


def test_local_copy_has_only_the_files_under_the_prefix(bucket):
    large_content = random.Random(0).randbytes(6 << 20)  # needs a resumable upload
    write_file(BUCKET_ROOT / "m/1/deep/large", large_content)
    for name in ("m/1/", "m/1/empty", "m/1/deep/", "m/1/../escape", "m/10/other"):
        bucket.write(name, b"")
    with gcs.open_local_copy(BUCKET_ROOT / "m/1") as copy:
        assert read_directory(copy) == {"deep/large": large_content, "empty": b""}
        assert not (copy / "../escape").exists()
    assert not copy.exists()


def test_staged_symlink_is_copied_on_the_server_once(bucket):
    for content in (b"first", b"second"):
        bucket.write("temp/shard", content)
        with create_directory(BUCKET_ROOT / "data", idempotent=True) as staging_directory:
            (staging_directory / "shard").symlink_to("gs://bucket/temp/shard")
            for name, data in DATA_FILES.items():
                write_file(staging_directory / name, data)
        assert bucket.read_directory("data")["shard"] == b"first"


def test_errors_name_the_path(bucket):
    data_directory = bucket.upload_directory(FORMAT_1_DIRECTORY / "data", "data")
    with pytest.raises(UserError, match=r"gs://bucket/dat is not a .* it does not exist"):
        Pipeline.load("gs://bucket/dat")
    with pytest.raises(IsADirectoryError, match="gs://bucket/data"):
        list(read_lines(data_directory))
    with pytest.raises(UserError, match="the bucket of gs://other/data"):
        write_data_files(storage.parse_path("gs://other/data"))
    del bucket.objects["data/train-00001-of-00002.tfrecord"]
    with pytest.raises(FileNotFoundError, match="gs://bucket/data/train-00001"):
        DataDirectory.open(data_directory)


def test_outage_of_ten_minutes_may_start_at_any_request(bucket, clock, caplog):
    caplog.set_level(logging.CRITICAL, "gcsfs")

    def get_failure_status(method, name):
        nonlocal remaining_count, end_time
        if (remaining_count := remaining_count - 1) == 0:
            end_time = clock.seconds + 600
        return (429, 500, 502, 503)[request_count % 4] if clock.seconds < end_time else None

    bucket.get_failure_status = get_failure_status
    for request_count in itertools.count(1):
        remaining_count, end_time = request_count, 0
        write_file(BUCKET_ROOT / f"{request_count}/file", b"content")
        with lock_directory(directory := BUCKET_ROOT / str(request_count)):
            assert (directory / "file").read_bytes() == b"content"
            gcs.delete(directory / "file")
        assert f"{request_count}/file" not in bucket.objects
        if not end_time:
            break
    assert request_count > 10


def test_longer_outage_is_a_transient_error_after_one_timeout(bucket, clock):
    bucket.get_failure_status = lambda method, name: 503
    for operation in (lambda path: write_file(path, b""), lambda path: path.read_bytes()):
        with pytest.raises(TransientError, match="Service Unavailable"):
            operation(BUCKET_ROOT / "file")
    assert clock.seconds == pytest.approx(OUTAGE_TIMEOUT_SECONDS, abs=120)


@pytest.mark.parametrize("status", [400, 401, 403])
def test_refused_request_is_a_user_error_without_retries(bucket, clock, status):
    bucket.get_failure_status = lambda method, name: status
    with pytest.raises(OSError) as error:
        write_file(BUCKET_ROOT / "file", b"")
    assert (get_exit_status(error.value), clock.seconds) == (USER_ERROR_STATUS, 0)


def test_network_error_in_a_token_refresh_is_retried(bucket, clock, monkeypatch):
    def refresh_token(*_):
        if clock.seconds < 600:
            raise TransportError("connection reset")

    monkeypatch.setattr("gcsfs.credentials.GoogleCredentials.apply", refresh_token)
    write_file(BUCKET_ROOT / "file", b"content")
    assert bucket.objects["file"].content == b"content" and clock.seconds >= 600
