"""The Google Cloud Storage client, and a path class that uses it."""

import asyncio
import errno
import logging
import math
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
import requests
from etils.epath import backend, gpath
from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError, NonRetryableError, is_retriable
from google.auth.exceptions import GoogleAuthError, TransportError

from morphnmt.errors import TransientError

_log = logging.getLogger(__name__)

OUTAGE_TIMEOUT_SECONDS = 15 * 60
_TOKEN_RETRY_SECONDS = 10
_SOCKET_TIMEOUTS = aiohttp.ClientTimeout(sock_connect=30, sock_read=120)  # gcsfs sets none
_REQUEST_ERRORS = (
    HttpError,
    NonRetryableError,
    GoogleAuthError,
    aiohttp.ClientError,
    requests.RequestException,
    ValueError,  # a bad request
)


@dataclass
class _ServiceHealth:
    has_succeeded: bool = False
    outage_start_time: float = math.inf
    """The start of the first request that failed after the last success."""


_health = _ServiceHealth()


class _Client(GCSFileSystem):
    async def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Repeats a read during an outage. `retry_write` repeats writes, which need a lease."""
        start_time = time.monotonic()
        while True:
            try:
                return await self._call_with_backoff(method, *args, **kwargs)
            except TransientError as error:
                if method != "GET":
                    raise
                _check_outage_timeout(error, start_time)

    async def _call_with_backoff(self, *args: Any, **kwargs: Any) -> Any:
        """Converts errors to `OSError`, after gcsfs has retried for about 30 seconds."""
        start_time = time.monotonic()
        try:
            result = await super()._call(*args, **kwargs)
        except _REQUEST_ERRORS as error:
            message = f"Google Cloud Storage: {str(error) or type(error).__name__}"
            is_refusal = isinstance(error, GoogleAuthError) or getattr(error, "code", 0) == 401
            if isinstance(error, TransportError):  # gcsfs does not retry a failed token refresh
                await asyncio.sleep(_TOKEN_RETRY_SECONDS)
            # Credentials that have never been accepted are the user's to correct.
            elif not is_retriable(error) or (is_refusal and not _health.has_succeeded):
                raise OSError(message) from error
            _health.outage_start_time = min(_health.outage_start_time, start_time)
            raise TransientError(message) from error
        _health.has_succeeded, _health.outage_start_time = True, math.inf
        return result


def get_client() -> GCSFileSystem:
    """Returns the client that fsspec caches. Listings are not cached: other hosts write too."""
    return _Client(use_listings_cache=False, requests_timeout=_SOCKET_TIMEOUTS)


def retry_write(write: Callable[[], None]) -> None:
    """Calls `write`, and repeats it during an outage."""
    start_time = time.monotonic()
    while True:
        try:
            return write()
        except TransientError as error:
            _check_outage_timeout(error, start_time)


def _check_outage_timeout(error: TransientError, start_time: float) -> None:
    """Raises `error` if this operation, or all requests, have failed for too long."""
    failing_seconds = time.monotonic() - min(start_time, _health.outage_start_time)
    if (remaining_seconds := OUTAGE_TIMEOUT_SECONDS - failing_seconds) <= 0:
        raise error
    _log.warning("%s; retrying for %.0f more seconds.", error, remaining_seconds)


class _Backend(backend._FileSystemSpecBackend):
    def fs(self, path: object) -> GCSFileSystem:
        return get_client()


class GcsPath(gpath.PosixGPath):
    """An epath with the semantics and errors of pathlib, which does not import TensorFlow."""

    _backend = _Backend()

    def resolve(self, strict: bool = False) -> Self:
        return self

    def samefile(self, other: object) -> bool:
        return self == other

    def is_file(self) -> bool:
        try:
            return stat.S_ISREG(self.stat().st_mode)
        except FileNotFoundError:
            return False

    def stat(self) -> os.stat_result:
        try:
            info = get_client().info(str(self))
        except FileNotFoundError:
            raise self._create_error(errno.ENOENT) from None
        file_type = stat.S_IFREG if info["type"] == "file" else stat.S_IFDIR
        return os.stat_result((file_type, 0, 0, 0, 0, 0, info["size"], 0, 0, 0))

    def open(self, mode: str = "r", **kwargs: Any) -> Any:
        if "r" in mode and stat.S_ISDIR(self.stat().st_mode):  # gcsfs would read it as empty
            raise self._create_error(errno.EISDIR)
        return super().open(mode, **kwargs)

    def _create_error(self, error_number: int) -> OSError:
        return OSError(error_number, os.strerror(error_number), str(self))
