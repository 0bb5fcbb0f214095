"""Saves checkpoints in a background thread, while training continues."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self

import jax

from morphnmt.errors import UserError
from morphnmt.formats.checkpoints import CheckpointStore
from morphnmt.training.distributed import Channel, is_primary_host

_channel = Channel("saving")
_last_save: Future[None] | None = None


def call_after_saving(callback: Callable[[], None]) -> None:
    """Calls `callback` now or, if a save was left running, when that ends."""
    if _last_save and not _last_save.done():
        _last_save.add_done_callback(lambda _: callback())
    else:
        callback()


class BackgroundSaver:
    """Saves one checkpoint at a time to `store`. All hosts must make the same calls.

    An error is raised by the next call, or on leaving the `with` block.
    """

    def __init__(self, store: CheckpointStore, max_to_keep: int) -> None:
        self._store = store
        self._max_to_keep = max_to_keep
        self._pending_save: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        # A second signal must not wait, and after the loss of a host the save may never finish.
        awaited_errors = Exception if jax.process_count() == 1 else (UserError, OSError)
        if error is None or isinstance(error, awaited_errors):
            self.wait_until_finished()

    def start_save(self, step: int, tree: Any, prepare_save: Callable[[], None]) -> None:
        """Returns once `tree` is in host memory, after which its device buffers may be donated.

        The primary host calls `prepare_save` in the background, before the checkpoint is written.
        """
        global _last_save
        self.wait_until_finished()
        snapshot = _copy_to_host(tree)
        future: Future[None] = Future()
        self._pending_save = _last_save = future

        def run_save() -> None:
            try:
                _channel.run_on_primary_host(prepare_save)
                self._save_snapshot(step, snapshot)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(None)

        threading.Thread(target=run_save, daemon=True).start()

    def wait_until_finished(self) -> None:
        """Waits for the last save, and raises its error."""
        pending_save, self._pending_save = self._pending_save, None
        if pending_save:
            pending_save.result()

    def _save_snapshot(self, step: int, snapshot: Any) -> None:
        arguments = step, snapshot, self._max_to_keep
        if any(map(_spans_hosts, jax.tree.leaves(snapshot))):
            self._store.save_sharded(*arguments, _channel.run_on_all_hosts)
        else:
            _channel.run_on_primary_host(functools.partial(self._store.save, *arguments))


def _copy_to_host(tree: Any) -> Any:
    """Copies each host's shards of the arrays that span hosts, and all else on the primary host.

    Orbax's `AsyncCheckpointer` would also block for its bookkeeping, which takes far longer.
    """

    def start_copy(leaf: Any) -> Any:
        if _spans_hosts(leaf):
            return jax.device_put(leaf, leaf.sharding.with_memory_kind("pinned_host"))
        if isinstance(leaf, jax.Array) and is_primary_host():
            leaf.copy_to_host_async()
        return leaf if is_primary_host() else None

    def finish_copy(leaf: Any) -> Any:
        return leaf.block_until_ready() if _spans_hosts(leaf) else jax.device_get(leaf)

    return jax.tree.map(finish_copy, jax.tree.map(start_copy, tree))


def _spans_hosts(leaf: Any) -> bool:
    is_array = isinstance(leaf, jax.Array)
    return is_array and not (leaf.is_fully_addressable or leaf.is_fully_replicated)
