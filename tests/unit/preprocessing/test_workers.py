"""The worker pool's results and errors, and the death of a worker at each point of its life."""

import contextlib
import multiprocessing
import os
import signal
import time
from concurrent.futures import BrokenExecutor
from multiprocessing.context import SpawnProcess

import pytest

from morphnmt import UserError
from morphnmt.preprocessing.workers import WorkerPool

# The tasks are source code for `exec` or `eval`, since workers cannot import a test module.
SLEEP_PAST_TIMEOUT = "import time; time.sleep(1000)"
DIE_WHILE_SENDING = """
import os
from multiprocessing.connection import Connection

Connection._send = lambda self, data, os=os: (os.write(self.fileno(), data[:5]), os._exit(7))
"""


@pytest.fixture
def pool():
    previous_children = set(multiprocessing.active_children())
    with contextlib.closing(WorkerPool(2, import_main_module=False)) as pool:
        yield pool
    assert set(multiprocessing.active_children()) <= previous_children


def test_map_keeps_order_with_tasks_and_results_larger_than_a_pipe(pool):
    tasks = [letter * (1 << 20) for letter in "abcdefgh"]
    assert list(pool.map(str.upper, tasks, "Test")) == [task.upper() for task in tasks]


def test_exception_keeps_type_and_traceback_and_leaves_pool_usable(pool):
    task = "import morphnmt; raise morphnmt.UserError('invalid chunk')"
    with pytest.raises(UserError, match=r"^invalid chunk$") as raised:
        list(pool.map(exec, ["", task], "Test"))
    assert 'File "<string>", line 1' in str(raised.value.__cause__)
    assert list(pool.map(abs, [-1, -2, -3], "Test")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("import os; os._exit(3)", "exited with status 3$"),
        ("raise SystemExit", "exited with status 0$"),
        ("import signal; signal.raise_signal(15)", r"killed by signal 15 \(.*\)$"),
        ("import signal; signal.raise_signal(9)", "killed by signal 9 .* try fewer --workers"),
        pytest.param(DIE_WHILE_SENDING, "exited with status 7$", id="while sending a result"),
    ],
)
def test_death_is_reported_without_waiting_for_earlier_tasks(pool, task, expected):
    with pytest.raises(BrokenExecutor, match=expected):
        list(pool.map(exec, [SLEEP_PAST_TIMEOUT, task, ""], "Test"))
    with pytest.raises(BrokenExecutor, match=expected):
        list(pool.map(abs, [1, 2], "Test"))


def test_death_while_another_worker_is_being_spawned(pool, monkeypatch):
    processes, start_process = [], SpawnProcess.start

    def start_and_kill_previous(process):
        start_process(process)
        if processes:
            os.kill(processes[0].pid, signal.SIGKILL)
            time.sleep(0.5)  # lets other threads react before the pool knows of `process`
        processes.append(process)

    monkeypatch.setattr(SpawnProcess, "start", start_and_kill_previous)
    with pytest.raises(BrokenExecutor, match="killed by signal 9"):
        list(pool.map(bytes, [1 << 22] * 4, "Test"))


def test_close_does_not_wait_for_running_tasks(pool):
    results = pool.map(exec, ["", SLEEP_PAST_TIMEOUT, SLEEP_PAST_TIMEOUT], "Test")
    next(results)
    pool.close()
    with pytest.raises(BrokenExecutor):
        next(results)


def test_start_preloads_the_runner_in_the_workers_that_map_uses(pool):
    previous_children = set(multiprocessing.active_children())
    pool.start(preloaded_modules=["morphnmt.preprocessing.local_runner"])
    pids = {child.pid for child in set(multiprocessing.active_children()) - previous_children}
    assert len(pids) == 2
    assert set(pool.map(eval, ["__import__('os').getpid()"] * 4, "Test")) == pids
    is_loaded = "'morphnmt.preprocessing.local_runner' in __import__('sys').modules"
    assert list(pool.map(eval, [is_loaded] * 2, "Test")) == [True, True]


def test_start_spawns_no_process_for_one_worker():
    previous_children = set(multiprocessing.active_children())
    with contextlib.closing(WorkerPool(1)) as pool:
        pool.start()
        assert set(multiprocessing.active_children()) <= previous_children
