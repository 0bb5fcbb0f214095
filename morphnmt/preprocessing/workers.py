"""A process pool that maps a function over the chunks of a corpus, with progress reports."""

import collections
import contextlib
import functools
import importlib
import logging
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from importlib.machinery import ModuleSpec
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

Task = TypeVar("Task")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)
_LOG_INTERVAL_SECONDS = 15


def count_cores() -> int:
    """Returns the number of CPU cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):  # a cluster job may own only some of the node's cores
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Worker(NamedTuple):
    process: BaseProcess
    connection: Connection


class WorkerPool:
    """Up to `worker_count` processes, which start on demand and exit when this process does.

    Without `import_main_module`, workers do not import `__main__`. The calling script then needs
    no `if __name__ == "__main__"` guard, but cannot itself define the function to map.

    Each worker has its own pipe, which reports its death at any moment as end of file. The workers
    of `ProcessPoolExecutor` share queues, and it hangs if one dies while it is sending a result or
    while another is being spawned.
    """

    def __init__(self, worker_count: int, import_main_module: bool = True) -> None:
        self._worker_count = worker_count
        self._start_context = contextlib.nullcontext if import_main_module else _skip_main_import
        self._workers: list[_Worker] = []
        self._idle_workers: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(worker_count)  # each waits for one worker's result
        self._lock = threading.Lock()  # serializes starting, killing and joining processes
        self._failure_message: str | None = None

    def start(self, preloaded_modules: Sequence[str] = ()) -> None:
        """Starts all workers, if there are several, without waiting for their imports."""
        if self._worker_count > 1:
            self._start_workers(self._worker_count, preloaded_modules)

    def close(self) -> None:
        """Cancels the queued tasks, kills the workers, and waits for them to exit."""
        with self._lock:
            self._kill_workers()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.process.join()
            worker.connection.close()

    def is_parallel(self, tasks: Sequence[object]) -> bool:
        """Returns whether `map` runs `tasks` in worker processes, rather than in this one."""
        return self._worker_count > 1 and len(tasks) > 1

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        description: str,
        log_progress: bool = False,
    ) -> Iterator[Result]:
        """Yields `function(task)` for each task in order, with a bounded number in memory.

        Shows a progress bar labeled `description` if stderr is a terminal. Otherwise, logs the
        progress if `log_progress` is set. Raises `BrokenExecutor` if a worker dies, with its signal
        or exit status in the message.
        """
        if self.is_parallel(tasks):
            results = self._map_in_workers(pickle.dumps(function), tasks)
        else:
            results = map(function, tasks)
        if log_progress and tasks and not sys.stderr.isatty():
            return _log_progress(results, description, len(tasks))
        return iter(tqdm(results, description, len(tasks), leave=False, unit="chunk", disable=None))

    def _map_in_workers(self, pickled_function: bytes, tasks: Sequence[Task]) -> Iterator[Any]:
        self._start_workers(min(self._worker_count, len(tasks)))
        futures: collections.deque[Future[Any]] = collections.deque()
        for task in tasks:
            futures.append(self._threads.submit(self._run_in_worker, pickled_function, task))
            if len(futures) > 2 * self._worker_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()

    def _start_workers(self, worker_count: int, preloaded_modules: Sequence[str] = ()) -> None:
        # Forking a process that has JAX's or TensorFlow's threads can deadlock.
        context = multiprocessing.get_context("spawn")
        with self._lock, self._start_context():
            while len(self._workers) < worker_count:
                connection, worker_connection = context.Pipe()
                arguments = worker_connection, preloaded_modules
                with worker_connection:  # an open copy here would suppress the end of file
                    process = context.Process(target=_run_worker, args=arguments, daemon=True)
                    process.start()
                self._workers.append(_Worker(process, connection))
                self._idle_workers.put(self._workers[-1])

    def _run_in_worker(self, pickled_function: bytes, task: object) -> Any:
        request = pickle.dumps((pickled_function, task))
        worker = self._idle_workers.get()
        try:
            worker.connection.send_bytes(request)
            response = worker.connection.recv_bytes()
        except (EOFError, OSError):
            with self._lock:
                if self._failure_message is None:
                    worker.process.join()
                    self._failure_message = _describe_exit(worker.process.exitcode or 0)
                self._kill_workers()  # so that the tasks before this one fail at once too
            raise BrokenExecutor(self._failure_message) from None
        finally:
            self._idle_workers.put(worker)
        result, traceback_text = pickle.loads(response)
        if traceback_text:
            raise result from RuntimeError(f"in a worker process:\n{traceback_text}")
        return result

    def _kill_workers(self) -> None:
        for worker in self._workers:
            worker.process.kill()


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"a worker process exited with status {exit_code}"
    message = f"a worker process was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    if exit_code == -signal.SIGKILL:
        return f"{message}, possibly because memory ran out; try fewer --workers"
    return message


@contextlib.contextmanager
def _skip_main_import() -> Iterator[None]:
    """Keeps processes spawned in the block from importing the main module.

    multiprocessing imports it by the name in its spec, but skips the name `__main__`, since the
    `__main__.py` of a package usually has no guard either.
    """
    main_module = sys.modules["__main__"]
    original_spec = getattr(main_module, "__spec__", None)
    try:
        main_module.__spec__ = ModuleSpec("__main__", None)
        yield
    finally:
        main_module.__spec__ = original_spec


def _log_progress(results: Iterator[Result], description: str, total: int) -> Iterator[Result]:
    _log.info("%s: 0 of %d chunks", description, total)
    last_log_time = time.monotonic()
    for result_count, result in enumerate(results, 1):
        if result_count == total or time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            _log.info("%s: %d of %d chunks", description, result_count, total)
            last_log_time = time.monotonic()
        yield result


# Reusing the function across tasks preserves the token caches of its stages.
_unpickle_function = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_worker(connection: Connection, preloaded_modules: Sequence[str]) -> None:
    _initialize_worker()
    for name in preloaded_modules:
        importlib.import_module(name)
    with contextlib.suppress(EOFError, OSError):  # the parent has died
        while True:
            connection.send_bytes(_run_task(connection.recv_bytes()))


def _run_task(request: bytes) -> bytes:
    """Returns the pickled pair of the result and None, or of an exception and its traceback."""
    try:
        pickled_function, task = pickle.loads(request)
        return pickle.dumps((_unpickle_function(pickled_function)(task), None))
    except Exception as error:
        return pickle.dumps((error, traceback.format_exc()))


def _initialize_worker() -> None:
    """Ignores SIGINT, which the parent handles, and exits if the parent is killed."""

    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
