"""Builds the manifest of a JobSet, whose pods Kubernetes restarts together."""

from dataclasses import dataclass
from typing import Any

from morphnmt.launching.command import Command
from morphnmt.launching.gke_accelerators import Accelerators
from morphnmt.launching.restarts import BACKOFF_SECONDS, PERMANENT_FAILURE_STATUSES
from morphnmt.launching.subprocesses import format_setup_and_exec

Manifest = dict[str, Any]

_JOB_NAME, _CONTAINER_NAME = "main", "morphnmt"
_COORDINATOR_PORT = 8476
_LOG_RETENTION_SECONDS = 7 * 24 * 3600
_POD_FIELDS_BY_VARIABLE = {
    "POD_IP": "status.podIP",
    "RESTART_COUNT": "metadata.annotations['jobset.sigs.k8s.io/restart-attempt']",
}
# GKE mounts the NVIDIA driver there, but leaves the library path to the image.
_NVIDIA_LIBRARY_LINE = (
    'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64"'
)
# Kubernetes sends SIGTERM only to the shell. It restarts a JobSet without backoff, for the first
# pod that fails. So the shell delays a restartable failure, which also lets a peer's user error
# take precedence. Without `set -m`, a background process would ignore SIGINT.
_SCRIPT_TEMPLATE = """\
set -m
(
{body}
) &
trap 'kill $!; wait $!; exit $?' TERM
wait $!
status=$? delays=({delays})
case $status in {final_statuses}) exit $status; esac
sleep "${{delays[RESTART_COUNT]:-{max_delay}}}" &
wait $!
exit $status"""


@dataclass(frozen=True)
class JobSetTemplate:
    """The settings that all JobSets of a launch share."""

    image: str
    accelerators: Accelerators
    save_seconds: int
    max_restarts: int
    setup_script: str
    pod_spec: Manifest
    """Fields to merge into the pod's spec."""

    def build_manifest(self, name: str, command: Command, queue: str | None) -> Manifest:
        """Returns the JobSet `name`, which runs `command` after Kueue's `queue` admits it."""
        node_count = self.accelerators.node_count
        permanent_failure = {
            "containerName": _CONTAINER_NAME,
            "operator": "In",
            "values": sorted(PERMANENT_FAILURE_STATUSES),
        }
        job_spec = {
            "completionMode": "Indexed",
            "completions": node_count,
            "parallelism": node_count,
            "backoffLimit": 0,  # any other failure fails the Job, which restarts the JobSet
            "podFailurePolicy": {
                "rules": [{"action": "FailJob", "onExitCodes": permanent_failure}]
            },
            "template": {"spec": _merge_fields(self._build_pod_spec(name, command), self.pod_spec)},
        }
        failure_rule = {
            "name": "permanentFailure",
            "action": "FailJobSet",
            "onJobFailureReasons": ["PodFailurePolicy"],
        }
        labels = {"kueue.x-k8s.io/queue-name": queue} if queue else {}
        annotations = {}
        if self.accelerators.is_tpu and node_count > 1:  # a slice is one node pool
            annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"] = (
                "cloud.google.com/gke-nodepool"
            )
        return {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": {
                "ttlSecondsAfterFinished": _LOG_RETENTION_SECONDS,
                "failurePolicy": {"maxRestarts": self.max_restarts, "rules": [failure_rule]},
                "replicatedJobs": [
                    {"name": _JOB_NAME, "replicas": 1, "template": {"spec": job_spec}}
                ],
            },
        }

    def _build_pod_spec(self, name: str, command: Command) -> Manifest:
        accelerators = self.accelerators
        # Kubernetes expands $(NAME) in a command, and reduces $$ to $.
        script = self._build_script(name, command).replace("$", "$$")
        container = {
            "name": _CONTAINER_NAME,
            "image": self.image,
            "command": ["bash", "-c", script],
            "env": [
                {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}}
                for variable, path in _POD_FIELDS_BY_VARIABLE.items()
            ],
            "resources": {"limits": {accelerators.resource_name: str(accelerators.count_per_node)}},
            # NCCL and the workers of data preparation need more than the default 64 MiB.
            "volumeMounts": [{"name": "shared-memory", "mountPath": "/dev/shm"}],
        }
        return {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": self.save_seconds,
            "nodeSelector": accelerators.node_selector,
            "tolerations": [{"key": accelerators.resource_name, "operator": "Exists"}],
            "containers": [container],
            "volumes": [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}],
        }

    def _build_script(self, name: str, command: Command) -> str:
        accelerators, distributed_flags = self.accelerators, ""
        lines = [] if accelerators.is_tpu else [_NVIDIA_LIBRARY_LINE]
        if command.is_training and accelerators.is_tpu:
            distributed_flags = "--distributed"
        elif accelerators.node_count > 1:
            # The coordinator listens on its IP address, since its DNS record may be late or stale.
            lines.append(f"coordinator_host={name}-{_JOB_NAME}-0-0.{name}")
            lines.append("((JOB_COMPLETION_INDEX)) || coordinator_host=$POD_IP")
            distributed_flags = (
                f'--coordinator="$coordinator_host:{_COORDINATOR_PORT}" '
                f'--processes={accelerators.node_count} --process_index="$JOB_COMPLETION_INDEX"'
            )
        command_line = command.format_shell_command(distributed_flags)
        return _SCRIPT_TEMPLATE.format(
            body="\n".join([*lines, format_setup_and_exec(self.setup_script, command_line)]),
            final_statuses="|".join(map(str, [0, *PERMANENT_FAILURE_STATUSES])),
            delays=" ".join(map(str, BACKOFF_SECONDS)),
            max_delay=BACKOFF_SECONDS[-1],
        )


def _merge_fields(base: Any, overrides: Any) -> Any:
    """Merges objects by key, and lists by each item's "name". Other items are appended."""
    if isinstance(base, dict) and isinstance(overrides, dict):
        return base | {key: _merge_fields(base.get(key), value) for key, value in overrides.items()}
    if isinstance(base, list) and isinstance(overrides, list):
        items: dict[object, Any] = {}
        for index, item in enumerate(base + overrides):
            key = str(item["name"]) if isinstance(item, dict) and "name" in item else index
            items[key] = _merge_fields(items.get(key), item)
        return list(items.values())
    return overrides
