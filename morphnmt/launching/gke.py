"""Submits JobSets to GKE. Kubernetes restarts them."""

import json
import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from morphnmt.errors import UserError
from morphnmt.launching.command import Command
from morphnmt.launching.gke_cluster import ClusterAddress, GkeCluster, connect_to_cluster
from morphnmt.launching.jobset import JobSetTemplate, Manifest
from morphnmt.launching.restarts import Retrier

_log = logging.getLogger(__name__)

DEFAULT_QUEUE = "multislice-queue"  # clusters that xpk created admit their workloads through it
_POLL_SECONDS = 30


@dataclass(frozen=True)
class GkeLauncher:
    """A `Launcher` that creates one JobSet for each cell, and then one for the command."""

    workload_name: str
    address: ClusterAddress
    template: JobSetTemplate
    queue: str | None
    """Kueue's queue. None selects `DEFAULT_QUEUE` if it exists, and "" selects no queue."""

    requests_accelerators = True

    def check_command(self, command: Command) -> None:
        """Raises `UserError` for an invalid name, a cell on several nodes, or invalid UTF-8."""
        # A pod's name has at most 63 characters, including the suffixes for the cell and the pod.
        if not re.fullmatch(r"[a-z]([-a-z0-9]{0,28}[a-z0-9])?", self.workload_name):
            raise UserError(
                "--name must start with a letter and have at most 30 of a-z, 0-9 and inner "
                f"hyphens: got {self.workload_name!r}"
            )
        if (node_count := self.template.accelerators.node_count) > 1 and not command.is_training:
            raise UserError(
                f"an experiment runs each cell on one node, but --tpu_type or --nodes selects "
                f"{node_count}"
            )
        for text in (self.template.setup_script, *command.build_argv()):
            if re.search("[\ud800-\udfff]", text):
                raise UserError(f"Kubernetes accepts only UTF-8 arguments: got {text!r}")

    def format_dry_run(self, command: Command, cells: Sequence[int]) -> Iterator[str]:
        """Yields the gcloud and kubectl command lines, with each manifest as a here-string."""
        address, cell_commands = self.address, list(map(command.select_cell, cells))
        cluster_filter = f"--filter=name={address.name}"
        if locations := address.list_locations():
            cluster_filter += f" AND location=({' '.join(locations)})"
        list_argv = address.build_gcloud_argv("list", cluster_filter, "--format=value(location)")
        credentials_argv = address.build_gcloud_argv("get-credentials", address.name)
        yield f'{shlex.join(credentials_argv)} --location="$({shlex.join(list_argv)})"'
        if self.queue is None:
            yield f"# If the queue {DEFAULT_QUEUE} exists, each JobSet also gets its label."
        yield from map(self._format_create_command, cell_commands)
        for name in map(self._get_name, cell_commands):
            wait_flags = "--for=condition=Completed", "--timeout=-1s"
            yield shlex.join(address.build_kubectl_argv("wait", f"jobsets/{name}", *wait_flags))
        yield self._format_create_command(command)

    def launch_command(self, command: Command, cells: Sequence[int]) -> int:
        """Waits for the cells, but not for `command`. Returns the status of a cell that failed."""
        retrier = Retrier(self.template.max_restarts)
        with connect_to_cluster(self.address, retrier) as cluster:
            queue = self.queue
            if queue is None and retrier.call(cluster.has_queue, DEFAULT_QUEUE):
                queue = DEFAULT_QUEUE

            def submit_command(command: Command) -> None:
                _log.info("Submitting %s as JobSet %s.", command.label, self._get_name(command))
                retrier.call(cluster.submit_jobset, self._build_manifest(command, queue))

            for cell in cells:
                submit_command(command.select_cell(cell))
            if not (status := _wait_for_jobsets(cluster, retrier)):
                submit_command(command)
            return status

    def _get_name(self, command: Command) -> str:
        if command.cell is not None:
            return f"{self.workload_name}-{command.cell}-cell"
        return self.workload_name + ("" if command.is_training else "-report")

    def _build_manifest(self, command: Command, queue: str | None) -> Manifest:
        return self.template.build_manifest(self._get_name(command), command, queue)

    def _format_create_command(self, command: Command) -> str:
        argv = self.address.build_kubectl_argv("create", "--filename=-")
        manifest = json.dumps(self._build_manifest(command, self.queue), indent=2)
        return f"{shlex.join(argv)} <<< {shlex.quote(manifest)}"


def _wait_for_jobsets(cluster: GkeCluster, retrier: Retrier) -> int:
    """Waits until all submitted JobSets have finished. Returns the first nonzero status, or 0."""
    first_failure = 0
    while cluster.unfinished_names:
        retrier.signals.sleep(_POLL_SECONDS)
        for name in sorted(cluster.unfinished_names):
            status = retrier.call(cluster.poll_jobset, name)
            first_failure = first_failure or status or 0
    return first_failure
