import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from morphnmt.errors import LockHeldError
from morphnmt.storage import lease
from morphnmt.storage.files import read_json, write_json

from support.mock_bucket import BUCKET_ROOT
from support.recovery import check_lock_excludes_second_writer


@pytest.fixture(autouse=True)
def shorten_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.02)


def test_lock_excludes_second_writer(bucket):
    check_lock_excludes_second_writer(BUCKET_ROOT / "model")
    assert not bucket.objects


def test_lock_serializes_waiting_writers(bucket):
    bucket.write("count", b"0")

    def increment_count(_):
        with lease.lock_directory(BUCKET_ROOT / "step", wait=True):
            write_json(BUCKET_ROOT / "count", read_json(BUCKET_ROOT / "count") + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment_count, range(8)))
    assert read_json(BUCKET_ROOT / "count") == 8


def test_lock_is_taken_over_only_after_expiry(bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.3)
    bucket.write("model/.lock", b"", {"holder": "dead"})
    sleep_seconds = []
    monkeypatch.setattr(lease.time, "sleep", sleep_seconds.append)
    with lease.lock_directory(BUCKET_ROOT / "model"):
        assert bucket.objects["model/.lock"].metadata != {"holder": "dead"}
    assert sum(sleep_seconds) == pytest.approx(0.3, abs=0.03)


def test_writer_stops_after_losing_its_lease(bucket, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 60)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    expect_error = pytest.raises(lease.LeaseLostError, match="has taken over gs://bucket/model")
    with expect_error, lease.lock_directory(BUCKET_ROOT / "model"):
        bucket.write("model/.lock", b"", {"holder": "successor"})
        expected_objects = dict(bucket.objects)
        write_json(BUCKET_ROOT / "model" / "file", 1)
    assert bucket.objects == expected_objects


def test_write_is_not_repeated_after_the_lease_is_lost_in_an_outage(bucket, clock, monkeypatch):
    def fail_and_take_over(method, name):
        if name != "model/file" or clock.seconds > 600:
            return None
        bucket.write("model/.lock", b"", {"holder": "successor"})
        return 503

    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    bucket.get_failure_status = fail_and_take_over
    with (
        pytest.raises(lease.LeaseLostError, match="has taken over"),
        lease.lock_directory(BUCKET_ROOT / "model"),
    ):
        write_json(BUCKET_ROOT / "model" / "file", 1)
    assert list(bucket.objects) == ["model/.lock"]


def test_slow_read_does_not_count_toward_expiry(bucket, monkeypatch):
    read_count = 0

    def delay_reads_then_renew(method, name):
        nonlocal read_count
        read_count += name == "model/.lock"
        if read_count == 2:
            time.sleep(0.3)
        if read_count == 4:
            bucket.write("model/.lock", b"", {"holder": "alive"})

    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.2)
    bucket.write("model/.lock", b"", {"holder": "alive"})
    bucket.get_failure_status = delay_reads_then_renew
    with pytest.raises(LockHeldError), lease.lock_directory(BUCKET_ROOT / "model"):
        pass
