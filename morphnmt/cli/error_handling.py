"""Logging, signal handling and one-line error messages for the command line."""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Iterator

from absl import flags
from absl import logging as absl_logging

from morphnmt.errors import UserError, report_error


@contextlib.contextmanager
def handle_user_errors() -> Iterator[None]:
    """Logs to stderr, and converts errors to exit statuses. Only a bug prints a traceback."""
    _configure_logging()
    signal.signal(signal.SIGTERM, _handle_sigterm)
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        _flush_stdout()
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt as error:
        sys.exit(report_error(error))
    except flags.Error as error:
        sys.exit(report_error(UserError(error)))
    except Exception as error:  # Python's own status would be that of a user error
        _flush_stdout()
        sys.exit(report_error(error))


def _handle_sigterm(signal_number: int, frame: object) -> None:
    """Unwinds the stack to remove staging files and locks. A second signal kills the process."""
    signal.signal(signal_number, signal.SIG_DFL)
    sys.exit(128 + signal_number)


def _flush_stdout() -> None:
    """Redirects stdout to /dev/null if it is unwritable, so that exiting raises no second error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _configure_logging() -> None:
    logger = logging.getLogger("morphnmt")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # Orbax and gcsfs log a traceback for each error that they then raise.
    absl_logging.set_verbosity(absl_logging.FATAL)
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)
    sys.unraisablehook = _report_unraisable


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    # When a save fails, each of its pending asynchronous writes raises this error.
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)
