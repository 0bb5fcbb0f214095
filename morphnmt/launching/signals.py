"""Records the signals that ask a launcher to stop, so that it can first save and clean up."""

import dataclasses
import signal
import sys
import time
from dataclasses import dataclass, field

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class SignalMonitor:
    """Lets any thread observe signals. Only `install_signal_monitor` connects it to them."""

    received: list[int] = field(default_factory=list)
    ignored_count: int = 0

    @property
    def count(self) -> int:
        """The number of received signals that this monitor does not ignore."""
        return len(self.received) - self.ignored_count

    def ignore_received(self) -> "SignalMonitor":
        """Returns a monitor that observes only later signals."""
        return dataclasses.replace(self, ignored_count=len(self.received))

    def exit_if_interrupted(self) -> None:
        """Raises `SystemExit` with the status of the first signal, if `count` is positive."""
        if self.count:
            sys.exit(128 + self.received[0])

    def sleep(self, seconds: float) -> None:
        """Sleeps for `seconds`. A signal ends the sleep with `SystemExit`."""
        deadline = time.monotonic() + seconds
        while not self.count and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self.exit_if_interrupted()


def install_signal_monitor() -> SignalMonitor:
    """Returns a monitor that records each later SIGINT, SIGTERM or SIGHUP."""
    monitor = SignalMonitor()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(signal_number, lambda number, frame: monitor.received.append(number))
    return monitor
