"""Communication between the hosts of a run. All must make the same calls in the same order.

Process 0 is the primary host, which alone logs, validates, and writes every file except the
other hosts' shards of a checkpoint.
"""

import itertools
import json
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import multihost_utils

from morphnmt.errors import (
    USER_ERROR_STATUS,
    TransientError,
    UserError,
    describe_error,
    get_exit_status,
)
from morphnmt.storage.files import compute_fingerprint

_RESULT_TIMEOUT_MILLISECONDS = 24 * 3600 * 1000  # the heartbeats detect a lost process sooner


class Channel:
    """Shares JSON-serializable results through the coordinator's key-value store.

    Unlike a device collective, waiting has no short timeout, and is possible in any thread.
    Each thread needs a channel with a `name` of its own.
    """

    def __init__(self, name: str) -> None:
        self._keys = (f"morphnmt/{name}/{index}" for index in itertools.count())

    def run_on_primary_host(self, function: Callable[[], Any]) -> Any:
        """Returns the result of `function` on the primary host, which does not wait."""
        return self._run_on_hosts(function, [0])[0]

    def run_on_all_hosts(self, function: Callable[[], Any]) -> list[Any]:
        """Returns the result of `function` on each host."""
        return self._run_on_hosts(function, range(jax.process_count()))

    def _run_on_hosts(self, function: Callable[[], Any], indices: Sequence[int]) -> list[Any]:
        """If `function` raises `UserError` or `OSError`, all hosts raise with its exit status."""
        if jax.process_count() == 1:
            return [function()]
        client, key = get_coordinator_client(), next(self._keys)
        if jax.process_index() in indices:
            try:
                response = {"result": function()}
            except (UserError, OSError) as error:
                response = {"error": describe_error(error), "status": get_exit_status(error)}
            client.key_value_set(f"{key}/{jax.process_index()}", json.dumps(response))
        responses = [
            json.loads(client.blocking_key_value_get(f"{key}/{x}", _RESULT_TIMEOUT_MILLISECONDS))
            for x in indices
        ]
        if failure := next((x for x in responses if "error" in x), None):
            error_type = UserError if failure["status"] == USER_ERROR_STATUS else TransientError
            raise error_type(failure["error"])
        return [response["result"] for response in responses]


_main_channel = Channel("main")
run_on_primary_host = _main_channel.run_on_primary_host
run_on_all_hosts = _main_channel.run_on_all_hosts


def get_coordinator_client() -> Any:
    """Returns JAX's connection to the coordinator, for which it has no public interface."""
    return global_state.client


def is_primary_host() -> bool:
    """Returns whether this is process 0."""
    return jax.process_index() == 0


def all_reduce_max(value: int) -> int:
    """Returns the maximum of `value` over all processes, which must arrive at about one time."""
    if jax.process_count() == 1:
        return value
    return int(multihost_utils.process_allgather(np.int32(value)).max())


def check_equal_on_all_hosts(description: str, value: object) -> None:
    """Raises `UserError` in every process unless all have the same `repr(value)`."""
    fingerprints = run_on_all_hosts(lambda: compute_fingerprint(repr(value)))
    for process_index, fingerprint in enumerate(fingerprints):
        if fingerprint != fingerprints[0]:
            raise UserError(f"processes 0 and {process_index} have different {description}")


def gather_on_primary_host(tree: Any) -> Any:
    """Returns the sharded `tree` as NumPy arrays on the primary host, and None for each elsewhere.

    A device or another host holds one unsharded array at a time.
    """

    def gather_array(array: jax.Array) -> np.ndarray | None:
        gathered = multihost_utils.process_allgather(array, tiled=True)
        return gathered if is_primary_host() else None

    return jax.tree.map(gather_array, tree)
