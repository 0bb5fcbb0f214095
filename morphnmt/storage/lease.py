"""A lock in a bucket: a lease object that its holder renews, and that expires otherwise.

Each write is conditional on the object's generation, so only one contender acquires the lease.
Expiry is measured on the observer's clock alone, so clocks need not be synchronized.
"""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gcsfs.retry import GenerationMismatchError

from morphnmt.errors import LockHeldError, UserError
from morphnmt.storage.gcs_client import get_client, retry_write
from morphnmt.storage.local import LOCK_FILE

_log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5.0
EXPIRY_SECONDS = 60.0

_active_leases: set["_Lease"] = set()


class LeaseLostError(OSError):
    """Another process has taken over an expired lease. Launchers restart after it."""


@contextlib.contextmanager
def lock_directory(directory: Path, wait: bool = False) -> Iterator[None]:
    """Holds a lease on `directory`. Unless `wait` is set, a live holder raises `LockHeldError`."""
    lease, stop_event = _Lease(directory), threading.Event()
    retry_write(lambda: lease.acquire(wait))
    heartbeat_thread = threading.Thread(target=lease.run_heartbeat, args=[stop_event], daemon=True)
    heartbeat_thread.start()
    _active_leases.add(lease)
    try:
        yield
    finally:
        _active_leases.remove(lease)
        stop_event.set()
        heartbeat_thread.join()
        lease.release()


def verify_leases() -> None:
    """Raises `LeaseLostError` if a lease has been taken over. Call it before each write."""
    for lease in list(_active_leases):
        lease.verify()


class _LeaseState(NamedTuple):
    generation: int
    """Changes with each write. In a precondition, 0 means that the object does not exist."""
    holder_id: str | None


class _Lease:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._object_url = str(directory / LOCK_FILE)
        self._holder_id = uuid.uuid4().hex
        self._valid_until = 0.0

    def acquire(self, wait: bool) -> None:
        # Only time between successful reads counts, since the holder cannot renew in an outage.
        previous_state, unchanged_seconds = None, 0.0
        while (state := self._read_state()).holder_id != self._holder_id:
            if state.generation and state != previous_state:
                if previous_state is None:
                    _log.info("%s is locked; waiting for the lock to expire.", self._directory)
                elif not wait:
                    raise LockHeldError(self._directory)
                previous_state, unchanged_seconds = state, 0.0
            if state.generation and unchanged_seconds < EXPIRY_SECONDS:
                time.sleep(HEARTBEAT_SECONDS)
                unchanged_seconds += HEARTBEAT_SECONDS
            else:
                self._write_if_unchanged(state)

    def run_heartbeat(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(
                UserError, OSError
            ):  # `verify` raises it in the writing thread
                self._renew()

    def verify(self) -> None:
        # Uses the wall clock, since the monotonic clock stops while a machine is suspended.
        if time.time() > self._valid_until:
            self._renew()

    def release(self) -> None:
        with contextlib.suppress(UserError, OSError):  # it has been taken over, or it will expire
            self.verify()
            get_client().rm_file(self._object_url)

    def _renew(self) -> None:
        while (state := self._read_state()).holder_id == self._holder_id:
            if self._write_if_unchanged(state):
                return
        self._valid_until = 0.0
        raise LeaseLostError(f"another morphnmt process has taken over {self._directory}")

    def _read_state(self) -> _LeaseState:
        try:
            info = get_client().info(self._object_url)
        except FileNotFoundError:
            return _LeaseState(0, None)
        return _LeaseState(int(info["generation"]), info.get("metadata", {}).get("holder"))

    def _write_if_unchanged(self, state: _LeaseState) -> bool:
        """May return False for a write that succeeded and was retried, so callers read again."""
        start_time, metadata = time.time(), {"holder": self._holder_id}
        try:
            get_client().pipe_file(
                self._object_url, b"", metadata=metadata, if_generation_match=state.generation
            )
        except (FileExistsError, GenerationMismatchError):
            return False
        except FileNotFoundError:
            raise UserError(f"the bucket of {self._directory} does not exist") from None
        self._valid_until = start_time + EXPIRY_SECONDS / 2
        return True
