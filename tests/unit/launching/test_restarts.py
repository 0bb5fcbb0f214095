"""The restart policy."""

from unittest import mock

import pytest

from morphnmt.errors import TransientError, UserError
from morphnmt.launching.restarts import AttemptResult, RestartPolicy, Retrier
from morphnmt.launching.signals import SignalMonitor


def test_every_failure_but_a_user_error_and_sigint_is_restarted():
    final_statuses = [
        status
        for status in range(256)
        if not RestartPolicy(1).record_attempt("training", AttemptResult(status))
    ]
    assert final_statuses == [0, 1, 130]


def test_progress_resets_the_restart_count():
    policy = RestartPolicy(max_restarts=1)
    actual = [
        policy.record_attempt("cell 4", AttemptResult(143, made_progress))
        for made_progress in (False, True, False, False)
    ]
    assert actual == [True, True, True, False]


def test_retrier_backs_off_and_raises_the_last_error():
    function, signals = mock.Mock(side_effect=map(TransientError, "012345678")), mock.Mock()
    with pytest.raises(TransientError, match="7"):
        Retrier(7, signals).call(function)
    assert [call.args[0] for call in signals.sleep.mock_calls] == [10, 20, 40, 80, 160, 300, 300]


def test_retrier_does_not_repeat_a_user_error():
    with pytest.raises(UserError):
        Retrier(3).call(mock.Mock(side_effect=[UserError, "result"]))


def test_signal_ends_the_backoff_unless_it_is_ignored():
    retrier = Retrier(3, SignalMonitor([2]))
    with pytest.raises(SystemExit, match="130"):
        retrier.call(mock.Mock(side_effect=[TransientError, "result"]))
    signals = retrier.ignore_received_signals().signals
    signals.sleep(0)
    retrier.signals.received.append(15)
    with pytest.raises(SystemExit, match="130"):
        signals.sleep(300)
