"""Errors that the user can correct, errors that a restart can correct, and their exit statuses."""

import contextlib
import errno
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor

USER_ERROR_STATUS = 1
INTERNAL_ERROR_STATUS = 70  # EX_SOFTWARE
TRANSIENT_ERROR_STATUS = 75  # EX_TEMPFAIL

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_INVALID_PATH_ERRNOS = (
    errno.EROFS,
    errno.ENAMETOOLONG,
    errno.ELOOP,
    errno.ENOTEMPTY,
    errno.EINVAL,
    errno.EBADF,
)
_INVALID_PATH_ERRORS = (
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


class UserError(Exception):
    """Invalid input or settings. The command line prints it as one line, without a traceback."""


class LineCountError(UserError):
    """Two files that must be line-aligned have different numbers of lines."""


class LockHeldError(UserError):
    """Another process holds the lock on the path in `args[0]`."""

    def __str__(self) -> str:
        return f"another morphnmt process is writing {self.args[0]}"


class TransientError(OSError):
    """A service, a device or another process failed, so the same command may succeed later."""


def get_exit_status(error: BaseException) -> int:
    """Returns the status with which `error` ends a command. Launchers restart by it."""
    if isinstance(error, KeyboardInterrupt):
        return 128 + signal.SIGINT
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code
    if isinstance(error, (UserError, *_INVALID_PATH_ERRORS)):
        return USER_ERROR_STATUS
    if isinstance(error, OSError):
        # A plain OSError without an errno is a library's refusal, such as a bucket's status 403.
        is_refusal = type(error) is OSError and error.errno is None
        is_permanent = is_refusal or error.errno in DISK_FULL_ERRNOS + _INVALID_PATH_ERRNOS
        return USER_ERROR_STATUS if is_permanent else TRANSIENT_ERROR_STATUS
    if isinstance(error, MemoryError | BrokenExecutor):
        return TRANSIENT_ERROR_STATUS
    return INTERNAL_ERROR_STATUS


def describe_error(error: BaseException) -> str:
    """Returns the message of `error` in one line."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.filename:
        error = OSError(f"{error.filename}: {error.strerror}")
    return "; ".join(str(error).splitlines())


def report_error(error: BaseException) -> int:
    """Prints `error` to stderr, with a traceback only if it is internal. Returns its status."""
    status = get_exit_status(error)
    if status == INTERNAL_ERROR_STATUS:
        traceback.print_exception(error)
    elif isinstance(error, Exception):
        print(f"morphnmt: {describe_error(error)}", file=sys.stderr)
    return status


@contextlib.contextmanager
def annotate_disk_full_errors(path: object) -> Iterator[None]:
    """Sets `path` as the file name of disk-full errors, which `write` raises without one."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS and not error.filename:
            error.filename = str(path)
        raise


@contextlib.contextmanager
def prefix_user_errors(prefix: object) -> Iterator[None]:
    """Prepends `prefix`, such as a file name, to the message of a `UserError` in the block."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{prefix}: {error}") from error


def describe_differences(previous: Mapping[str, object], current: Mapping[str, object]) -> str:
    """Returns each changed key with both of its values, or "" if the mappings are equal."""
    return "; ".join(
        f"{name} was {previous.get(name)} and is now {current.get(name)}"
        for name in {**previous, **current}
        if previous.get(name) != current.get(name)
    )
