import errno
import signal
import urllib.error
from concurrent.futures import BrokenExecutor

import pytest
from absl import flags

from morphnmt.cli import error_handling
from morphnmt.errors import TransientError, UserError


@pytest.mark.parametrize(
    ("error", "expected_status"),
    [
        (UserError("invalid"), 1),
        (flags.Error("unknown flag"), 1),
        (OSError(errno.ENOENT, "No such file", "corpus"), 1),
        (OSError(errno.ENOSPC, "No space left"), 1),
        (OSError("Forbidden"), 1),
        (TransientError("Service Unavailable"), 75),
        (OSError(errno.ESTALE, "Stale file handle", "model"), 75),
        (OSError(errno.EIO, "Input/output error"), 75),
        (urllib.error.URLError("timed out"), 75),
        (MemoryError(), 75),
        (BrokenExecutor("a worker was killed"), 75),
        (RuntimeError("INTERNAL: Core halted unexpectedly"), 70),
        (RuntimeError("FAILED_PRECONDITION: The program continuator has halted unexpectedly"), 70),
    ],
)
def test_only_a_user_error_has_status_1(error, expected_status, capsys, monkeypatch):
    monkeypatch.setattr(error_handling, "_configure_logging", lambda: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as exit_info, error_handling.handle_user_errors():
        raise error
    assert exit_info.value.code == expected_status
    expected_start = "Traceback" if expected_status == 70 else "morphnmt: "
    assert capsys.readouterr().err.startswith(expected_start)
