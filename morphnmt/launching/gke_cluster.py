"""Creates and reads the JobSets of a GKE cluster, through kubectl."""

import contextlib
import json
import logging
import shlex
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from morphnmt.errors import TRANSIENT_ERROR_STATUS, USER_ERROR_STATUS, UserError
from morphnmt.launching.jobset import Manifest
from morphnmt.launching.restarts import Retrier
from morphnmt.launching.subprocesses import format_flags
from morphnmt.launching.tools import run_tool
from morphnmt.storage.files import compute_fingerprint

_log = logging.getLogger(__name__)

_LAUNCH_ID_KEY, _FINGERPRINT_KEY = "morphnmt/launch-id", "morphnmt/fingerprint"


@dataclass(frozen=True)
class ClusterAddress:
    """The flags that select a cluster and a namespace."""

    name: str
    zone: str | None
    project: str | None
    namespace: str | None

    def build_gcloud_argv(self, *arguments: str) -> list[str]:
        """Returns a command line of `gcloud container clusters`."""
        return ["gcloud", "container", "clusters", *arguments, *format_flags(project=self.project)]

    def build_kubectl_argv(self, *arguments: str) -> list[str]:
        """Returns a command line of kubectl."""
        return ["kubectl", *arguments, *format_flags(namespace=self.namespace)]

    def list_locations(self) -> list[str]:
        """Returns `zone` and its region, in either of which the cluster may be, or else []."""
        return [self.zone, self.zone.rpartition("-")[0]] if self.zone else []


@dataclass(frozen=True)
class GkeCluster:
    """A connection to a cluster. Its methods are idempotent, so that a `Retrier` can call them."""

    address: ClusterAddress
    credentials_argv: Sequence[str]
    environment: dict[str, str]
    launch_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    unfinished_names: set[str] = field(default_factory=set)
    """The submitted JobSets that may still be running."""

    def has_queue(self, name: str) -> bool:
        """Returns whether the namespace has the Kueue queue `name`, and the user can read it."""
        with contextlib.suppress(UserError):  # Kueue is not installed
            return bool(self._find_resource("localqueues.kueue.x-k8s.io", name))
        return False

    def submit_jobset(self, manifest: Manifest) -> None:
        """Creates the JobSet unless it is running. Replaces a finished one of an earlier launch."""
        metadata = manifest["metadata"]
        name, fingerprint = metadata["name"], compute_fingerprint(manifest["spec"])
        if existing := self._find_resource("jobsets", name):
            annotations = existing["metadata"].get("annotations", {})
            if annotations.get(_LAUNCH_ID_KEY) == self.launch_id:
                return
            if _is_running(existing):
                if annotations.get(_FINGERPRINT_KEY) != fingerprint:
                    raise UserError(
                        f"JobSet {name} is running with other settings; change --name, or run: "
                        + self.format_delete_command([name])
                    )
                _log.info("JobSet %s is already running this command.", name)
                self.unfinished_names.add(name)
                return
            delete_flags = "--ignore-not-found", "--cascade=foreground"
            self._run_kubectl("delete", "jobsets", name, *delete_flags)
        identity = {_LAUNCH_ID_KEY: self.launch_id, _FINGERPRINT_KEY: fingerprint}
        metadata = metadata | {"annotations": metadata["annotations"] | identity}
        self.unfinished_names.add(name)  # a call that fails may still create it
        text = json.dumps(manifest | {"metadata": metadata})
        self._run_kubectl("create", "--filename=-", stdin=text)

    def poll_jobset(self, name: str) -> int | None:
        """Returns an exit status for the JobSet `name`, or None if it has not finished."""
        jobset = self._find_resource("jobsets", name)
        status = _get_exit_status(jobset) if jobset else USER_ERROR_STATUS
        if status is not None:
            outcome = "failed" if status else "completed"
            _log.info("JobSet %s %s.", name, outcome if jobset else "was deleted")
            self.unfinished_names.remove(name)
        return status

    def format_delete_command(self, names: Sequence[str]) -> str:
        """Returns shell text that deletes the JobSets `names`, whatever kubectl's context is."""
        argv = self.address.build_kubectl_argv("delete", "jobsets", *names, "--ignore-not-found")
        return f"{shlex.join(self.credentials_argv)} && {shlex.join(argv)}"

    def _find_resource(self, kind: str, name: str) -> Manifest:
        output = self._run_kubectl("get", kind, name, "--ignore-not-found", "--output=json")
        return json.loads(output.strip() or "{}")

    def _run_kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run_tool(self.address.build_kubectl_argv(*arguments), stdin, self.environment)


@contextlib.contextmanager
def connect_to_cluster(address: ClusterAddress, retrier: Retrier) -> Iterator[GkeCluster]:
    """Yields a connection with its own kubeconfig, which a change of context cannot redirect.

    At exit, logs the command that deletes the JobSets that are still running.
    """
    output = retrier.call(run_tool, address.build_gcloud_argv("list", "--format=json"))
    clusters = [cluster for cluster in json.loads(output) if cluster["name"] == address.name]
    locations = address.list_locations()
    matches = [x for x in clusters if not locations or x["location"] in locations]
    if len(matches) != 1:
        raise UserError(
            f"expected one cluster named {address.name} in {address.zone or 'the project'}: got "
            f"{len(matches)}; check --cluster, --zone and --project"
        )
    argv = address.build_gcloud_argv(
        "get-credentials", address.name, f"--location={matches[0]['location']}"
    )
    endpoints = matches[0].get("controlPlaneEndpointsConfig", {})
    if endpoints.get("dnsEndpointConfig", {}).get("allowExternalTraffic"):
        argv.append("--dns-endpoint")  # a private cluster's IP address is unreachable
    with tempfile.TemporaryDirectory() as directory:
        environment = {"KUBECONFIG": f"{directory}/config"}
        retrier.call(run_tool, argv, "", environment)
        cluster = GkeCluster(address, argv, environment)
        try:
            yield cluster
        finally:
            if names := sorted(cluster.unfinished_names):
                command = cluster.format_delete_command(names)
                _log.warning("JobSets are billed while they run. To delete them, run: %s", command)


def _is_running(jobset: Manifest) -> bool:
    return _get_exit_status(jobset) is None and "deletionTimestamp" not in jobset["metadata"]


def _get_exit_status(jobset: Manifest) -> int | None:
    conditions = jobset.get("status", {}).get("conditions", [])
    reasons = {x["type"]: x["reason"] for x in conditions if x["status"] == "True"}
    if "Failed" not in reasons:
        return 0 if "Completed" in reasons else None
    is_permanent = reasons["Failed"] == "FailJobSetFailurePolicyAction"
    return USER_ERROR_STATUS if is_permanent else TRANSIENT_ERROR_STATUS
