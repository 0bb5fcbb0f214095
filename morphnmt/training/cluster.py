"""Joins a multi-host run, and exits without the shutdown barrier if one process fails."""

import contextlib
import itertools
import logging
import os
import re
from collections.abc import Iterator
from typing import NoReturn

import jax
from jax._src.clusters import ClusterEnv

from morphnmt.errors import TRANSIENT_ERROR_STATUS, UserError, report_error
from morphnmt.training.distributed import get_coordinator_client, is_primary_host
from morphnmt.training.job import ClusterConfig

_log = logging.getLogger(__name__)

_DETECTION_TIMEOUT_SECONDS = 300
_SHUTDOWN_TIMEOUT_SECONDS = 30
_FAILURE_TIMEOUT_SECONDS = 10
_PEER_ERROR = re.compile(
    "UNAVAILABLE|DEADLINE_EXCEEDED|gloo|nccl|connection|halted",  # libtpu reports halted cores
    re.IGNORECASE,
)
_barrier_names = (f"morphnmt/failure/{index}" for index in itertools.count())


@contextlib.contextmanager
def initialize_distributed(cluster: ClusterConfig) -> Iterator[None]:
    """Joins `cluster`. It must be entered before the first JAX computation, unless already joined.

    An exception propagates only if all processes raise one. Otherwise this process exits at once:
    a normal exit would wait in JAX's shutdown barrier, whose timeout aborts the process.
    """
    if not jax.distributed.is_initialized():
        _join_cluster(cluster)
    if not is_primary_host():
        logging.getLogger("morphnmt").setLevel(logging.ERROR)
    try:
        yield
    except BaseException as error:
        if _is_peer_error(error) or not _wait_for_all_failures():
            _exit_immediately(error)
        raise


def _join_cluster(cluster: ClusterConfig) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # it would intercept SIGTERM
    address, process_count, index = (
        cluster.coordinator,
        cluster.process_count,
        cluster.process_index,
    )
    device_ids = None
    if address is None:
        address, process_count, index, device_ids = ClusterEnv.auto_detect_unset_distributed_params(
            os.environ.get("JAX_COORDINATOR_ADDRESS"),
            None,
            None,
            None,
            None,
            _DETECTION_TIMEOUT_SECONDS,
        )
    if address is None or process_count is None:
        raise UserError("--distributed detected no cluster; set --coordinator")
    try:
        jax.distributed.initialize(
            address,
            process_count,
            index,
            None if "JAX_LOCAL_DEVICE_IDS" in os.environ else device_ids,
            cluster_detection_method="deactivate",
            # By default the coordinator listens on every interface, without authentication.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
            shutdown_timeout_seconds=_SHUTDOWN_TIMEOUT_SECONDS,
        )
    except RuntimeError as error:
        if "must be called before" not in str(error):
            raise
        raise UserError(
            "--distributed and --coordinator need a process that has not yet computed with JAX"
        ) from error


def _is_peer_error(error: BaseException) -> bool:
    # JAX raises ValueError if a failed collective surfaces in the conversion to NumPy.
    is_from_jax = isinstance(error, jax.errors.JaxRuntimeError | ValueError)
    return is_from_jax and bool(_PEER_ERROR.search(str(error)))


def _wait_for_all_failures() -> bool:
    """Returns whether all processes call this function within a timeout."""
    try:
        client = get_coordinator_client()
        client.wait_at_barrier(next(_barrier_names), 1000 * _FAILURE_TIMEOUT_SECONDS)
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _exit_immediately(error: BaseException) -> NoReturn:
    if _is_peer_error(error):
        _log.error("Lost connection to another process; rerun the command to resume.\n%s", error)
        os._exit(TRANSIENT_ERROR_STATUS)
    os._exit(report_error(error))
