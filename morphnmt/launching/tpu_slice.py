"""Requests and deletes a Cloud TPU slice, as a queued resource."""

import json
import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from morphnmt.errors import TransientError, UserError
from morphnmt.launching.restarts import Retrier
from morphnmt.launching.tools import run_tool

_log = logging.getLogger(__name__)

Resource = dict[str, Any]

_DELETABLE_STATES = {"ACCEPTED", "WAITING_FOR_RESOURCES", "ACTIVE", "SUSPENDED", "FAILED"}
_LOST_NODE_STATES = {"PREEMPTED", "TERMINATED"}
# INVALID_ARGUMENT, NOT_FOUND and PERMISSION_DENIED. A request also fails for lack of capacity.
_USER_ERROR_CODES = {3, 5, 7}


@dataclass
class TpuSlice:
    """A TPU node, and the queued resource with the same name that requests it."""

    name: str
    location_flags: Sequence[str]
    create_flags: Sequence[str]
    poll_seconds: float
    is_owned: bool = False
    """Whether a request by this launcher may exist. A create call that failed may have made one."""
    adopted_delete_argv: list[str] | None = None
    """The command line that deletes the slice, if it is in use and existed before this launch."""

    def build_argv(self, resource_type: str, subcommand: str, *arguments: str) -> list[str]:
        """Returns a command line of `gcloud compute tpus`."""
        prefix = ["gcloud", "compute", "tpus", resource_type, subcommand, "--quiet"]
        return [*prefix, *self.location_flags, *arguments]

    def build_create_argv(self) -> list[str]:
        """Returns the command line that requests the slice."""
        return self.build_argv(
            "queued-resources", "create", self.name, f"--node-id={self.name}", *self.create_flags
        )

    def build_delete_argv(self) -> list[str]:
        """Returns the command line that deletes the node and its queued resource."""
        return self.build_argv("queued-resources", "delete", self.name, "--force")

    def find_node(self) -> Resource:
        """Returns the TPU node, or {} if it does not exist."""
        return self._find_resource("tpu-vm")

    def acquire_node(self, retrier: Retrier) -> Resource | None:
        """Returns the node once it is READY, or None if the request failed but may be repeated."""
        while (node := retrier.call(self.find_node)).get("state") != "READY":
            request_state = retrier.call(self._get_request_state)
            state = request_state.get("state")
            if state == "FAILED" and self.is_owned:
                error = request_state.get("failedData", {}).get("error", {})
                message = f"request for slice {self.name} failed: {json.dumps(error)}"
                if error.get("code") in _USER_ERROR_CODES:
                    raise UserError(f"the {message}")
                _log.warning("The %s", message)
                self._delete_request(retrier)
                return None
            is_node_lost = state == "ACTIVE" and node.get("state") in _LOST_NODE_STATES
            if is_node_lost or state in ("FAILED", "SUSPENDED"):
                self._delete_request(retrier)
                state = None
            if not state:
                _log.info(
                    "Requesting slice %s. %s",
                    self.name,
                    _describe_deletion(self.build_delete_argv()),
                )
                retrier.call(self._create_request)
            elif not self.is_owned:
                self.adopted_delete_argv = self.build_delete_argv()
            retrier.signals.sleep(self.poll_seconds)
        if not self.is_owned:
            self.adopted_delete_argv = self._build_node_delete_argv(node)
        return node

    def release_node(self, retrier: Retrier, keep: bool) -> bool:
        """Deletes an owned slice unless `keep` is set. Returns False if the deletion failed."""
        try:
            if self.is_owned and not keep:
                self._delete_request(retrier)
        except (UserError, TransientError) as error:
            _log.error("Cannot delete slice %s: %s", self.name, error)
            return False
        finally:
            if argv := self.build_delete_argv() if self.is_owned else self.adopted_delete_argv:
                _log.warning(
                    "Slice %s may still be billed. %s", self.name, _describe_deletion(argv)
                )
        return True

    def _build_node_delete_argv(self, node: Resource) -> list[str]:
        if request_name := node.get("queuedResource", "").rpartition("/")[2]:
            return self.build_argv("queued-resources", "delete", request_name, "--force")
        return self.build_argv("tpu-vm", "delete", self.name)

    def _create_request(self) -> None:
        was_owned = self.is_owned
        if was_owned and self._get_request_state():
            return
        self.is_owned = True
        try:
            run_tool(self.build_create_argv())
        except UserError:
            self.is_owned = was_owned
            raise

    def _delete_request(self, retrier: Retrier) -> None:
        _log.info("Deleting slice %s.", self.name)
        previous_state = None
        while state := retrier.call(self._try_delete_request):
            if state != previous_state:
                _log.info("Waiting for slice %s to leave state %s.", self.name, state)
            previous_state = state
            retrier.signals.sleep(self.poll_seconds)
        self.is_owned, self.adopted_delete_argv = False, None

    def _try_delete_request(self) -> str | None:
        """Returns None once the request is gone, or else the state that prevents its deletion."""
        state = self._get_request_state().get("state")
        if state not in _DELETABLE_STATES:
            return state
        run_tool(self.build_delete_argv())
        return None

    def _get_request_state(self) -> Resource:
        return self._find_resource("queued-resources").get("state", {})

    def _find_resource(self, resource_type: str) -> Resource:
        # gcloud's `describe` exits with the same status for a missing resource and a network error.
        resources = json.loads(run_tool(self.build_argv(resource_type, "list", "--format=json")))
        return next((x for x in resources if x["name"].endswith(f"/{self.name}")), {})


def _describe_deletion(argv: Sequence[str]) -> str:
    return f"To delete it, run: {shlex.join(argv)}"
