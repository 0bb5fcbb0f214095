"""The policy of all launchers: which failures are retried, how often, and after which delay."""

import logging
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from morphnmt.errors import USER_ERROR_STATUS, TransientError
from morphnmt.launching.signals import SignalMonitor

_log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

SIGINT_STATUS = 128 + signal.SIGINT
SIGTERM_STATUS = 128 + signal.SIGTERM
PERMANENT_FAILURE_STATUSES = (USER_ERROR_STATUS, SIGINT_STATUS)
BACKOFF_SECONDS = (10, 20, 40, 80, 160, 300)
"""The delay after each consecutive failure. The last value repeats."""


def is_restartable(status: int) -> bool:
    """Returns whether exit `status` is a failure other than a user error or SIGINT."""
    return status not in (0, *PERMANENT_FAILURE_STATUSES)


def get_backoff_seconds(failure_count: int) -> int:
    """Returns the delay after `failure_count` consecutive failures."""
    return (0, *BACKOFF_SECONDS)[min(failure_count, len(BACKOFF_SECONDS))]


class AttemptResult(NamedTuple):
    """The exit status of one run of a command, and whether the run counts as progress."""

    status: int
    made_progress: bool = False


@dataclass
class RestartPolicy:
    """Allows `max_restarts` consecutive restarts of attempts that made no progress."""

    max_restarts: int
    attempts_without_progress: int = 0

    def record_attempt(self, label: str, result: AttemptResult) -> bool:
        """Counts and logs an attempt of the command `label`. Returns whether to restart it."""
        if not is_restartable(result.status):
            if result.status:
                _log.error("Not restarting %s, which exited with status %d.", label, result.status)
            return False
        count = 0 if result.made_progress else self.attempts_without_progress + 1
        self.attempts_without_progress = count
        if count > self.max_restarts:
            _log.error(
                "Not restarting %s: %d consecutive attempts made no progress (--max_restarts=%d).",
                label,
                count,
                self.max_restarts,
            )
            return False
        _log.info("Restarting %s, which exited with status %d.", label, result.status)
        return True


@dataclass(frozen=True)
class Retrier:
    """Repeats a call that raises `TransientError`, with backoff. A signal ends the backoff."""

    max_retries: int
    signals: SignalMonitor = field(default_factory=SignalMonitor)

    def call(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Returns `function(*arguments)`, which must be idempotent: a failed call may take effect.

        Raises the last error after `max_retries` retries.
        """
        for failure_count in range(1, self.max_retries + 1):
            try:
                return function(*arguments)
            except TransientError as error:
                delay = get_backoff_seconds(failure_count)
                _log.warning("Retrying in %d seconds: %s", delay, error)
            self.signals.sleep(delay)
        return function(*arguments)

    def ignore_received_signals(self) -> "Retrier":
        """Returns a retrier for cleaning up after a signal, which only a later signal stops."""
        return Retrier(self.max_retries, self.signals.ignore_received())
