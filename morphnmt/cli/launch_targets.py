"""The flags of each target of `morphnmt launch`, and the launcher that they configure."""

import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from absl import flags

from morphnmt.cli.flag_helpers import define_repeated_flags, require_flags
from morphnmt.errors import UserError
from morphnmt.launching.command import Launcher
from morphnmt.launching.gke import DEFAULT_QUEUE, GkeLauncher
from morphnmt.launching.gke_accelerators import Accelerators, parse_gpu_type, parse_tpu_type
from morphnmt.launching.gke_cluster import ClusterAddress
from morphnmt.launching.jobset import JobSetTemplate, Manifest
from morphnmt.launching.local import LocalLauncher
from morphnmt.launching.slurm import SlurmLauncher
from morphnmt.launching.subprocesses import format_flags
from morphnmt.launching.tpu_vm import TpuVmLauncher
from morphnmt.settings import MAX_WORKER_COUNT
from morphnmt.storage import parse_path

CURRENT_PROGRAM = (sys.executable, "-m", "morphnmt")
_SLURM_ATTEMPT_PROGRAM = (sys.executable, "-m", "morphnmt.cli.slurm_job")


@dataclass(frozen=True)
class Target:
    """A subcommand of `morphnmt launch`."""

    summary: str
    define_flags: Callable[[flags.FlagValues], None]
    build_launcher: Callable[[flags.FlagValues], Launcher]
    shares_file_system: bool
    """Whether the target reads this machine's gin files, so that the launcher can validate them."""


def _define_common_flags(
    values: flags.FlagValues,
    program: Sequence[str],
    max_restarts: int = 3,
    counted_restarts: str = "consecutive restarts without progress",
) -> None:
    flags.DEFINE_bool("dry_run", False, "Print the commands without running them.", values)
    description = "The command that starts morphnmt on the target."
    flags.DEFINE_string("program", shlex.join(program), description, values)
    description = "The index of a cell to run. May repeat. Default: all unfinished cells."
    flags.DEFINE_multi_integer("cell", [], description, 0, None, values)
    description = f"The maximum number of {counted_restarts}, and of retries of a call."
    flags.DEFINE_integer("max_restarts", max_restarts, description, 0, None, values)


def _define_setup_flag(values: flags.FlagValues) -> None:
    description = "Bash commands to run before each start of morphnmt."
    flags.DEFINE_string("setup", None, description, values)


def _define_local_flags(values: flags.FlagValues) -> None:
    description = "The number of processes that train together or run cells. "
    description += "Default: one per --gpus, or 1."
    flags.DEFINE_integer("processes", None, description, 1, MAX_WORKER_COUNT, values)
    define_repeated_flags(values, gpus="The CUDA_VISIBLE_DEVICES of one process, such as 0,1.")
    _define_common_flags(values, CURRENT_PROGRAM)


def _build_local_launcher(values: flags.FlagValues) -> LocalLauncher:
    return LocalLauncher(values.processes, values.gpus, values.max_restarts)


def _define_slurm_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("name", "morphnmt", "The job name.", values)
    flags.DEFINE_string("logs", "runs/slurm", "The log directory, shared by all nodes.", values)
    flags.DEFINE_integer("nodes", 1, "The number of nodes for training.", 1, None, values)
    description = "The number of training tasks per node. They divide its GPUs equally."
    flags.DEFINE_integer("tasks_per_node", 1, description, 1, None, values)
    description = "The maximum number of cells that run in parallel."
    flags.DEFINE_integer("cells_at_once", None, description, 1, None, values)
    description = "Send SIGTERM this many seconds before the time limit, so that the tasks save."
    flags.DEFINE_integer("save_seconds", 120, description, 1, 65535, values)
    flags.DEFINE_string("partition", None, "sbatch's --partition.", values)
    flags.DEFINE_string("time", None, "sbatch's --time: the time limit of each attempt.", values)
    flags.DEFINE_string("gpus_per_node", None, "sbatch's --gpus-per-node.", values)
    flags.DEFINE_integer("cpus_per_task", None, "sbatch's --cpus-per-task.", 1, None, values)
    define_repeated_flags(values, sbatch_flag="An additional sbatch flag, such as --mem=64G.")
    _define_setup_flag(values)
    _define_common_flags(values, CURRENT_PROGRAM)


def _build_slurm_launcher(values: flags.FlagValues) -> SlurmLauncher:
    resource_flags = format_flags(
        partition=values.partition,
        time=values.time,
        gpus_per_node=values.gpus_per_node,
        cpus_per_task=values.cpus_per_task,
    )
    return SlurmLauncher(
        job_name=values.name,
        log_directory=parse_path(values.logs).absolute(),
        node_count=values.nodes,
        tasks_per_node=values.tasks_per_node,
        max_parallel_cells=values.cells_at_once,
        save_seconds=values.save_seconds,
        max_restarts=values.max_restarts,
        setup_script=values.setup or "",
        sbatch_flags=resource_flags + values.sbatch_flag,
        attempt_program=_SLURM_ATTEMPT_PROGRAM,
    )


def _define_location_flags(values: flags.FlagValues, zone_description: str) -> None:
    flags.DEFINE_string("zone", None, zone_description, values)
    flags.DEFINE_string("project", None, "The Google Cloud project. Default: gcloud's.", values)


def _define_tpu_vm_flags(values: flags.FlagValues) -> None:
    define_repeated_flags(values, tpu="The name of a slice. Several slices run cells in parallel.")
    _define_location_flags(values, "The Google Cloud zone.")
    flags.DEFINE_string("accelerator_type", None, "The TPU type, such as v5litepod-16.", values)
    description = "The TPU software version, such as v2-alpha-tpuv5-lite."
    flags.DEFINE_string("runtime_version", None, description, values)
    flags.DEFINE_bool("spot", True, "Request Spot capacity, which can be preempted.", values)
    flags.DEFINE_bool("keep", False, "Do not delete the requested slices at exit.", values)
    description = "The interval between queries of a requested slice's state."
    flags.DEFINE_float("poll_seconds", 30, description, 0, 86_400, values)
    define_repeated_flags(
        values,
        create_flag="An additional flag for gcloud's queued-resources create.",
        ssh_flag="An additional flag for gcloud's tpu-vm ssh.",
    )
    _define_setup_flag(values)
    _define_common_flags(values, ["morphnmt"], 10)


def _build_tpu_vm_launcher(values: flags.FlagValues) -> TpuVmLauncher:
    require_flags(values, "tpu", "zone", "accelerator_type", "runtime_version")
    return TpuVmLauncher(
        slice_names=values.tpu,
        zone=values.zone,
        project=values.project,
        accelerator_type=values.accelerator_type,
        runtime_version=values.runtime_version,
        use_spot=values.spot,
        keep_slices=values.keep,
        poll_seconds=values.poll_seconds,
        max_restarts=values.max_restarts,
        setup_script=values.setup or "",
        create_flags=values.create_flag,
        ssh_flags=values.ssh_flag,
    )


def _define_gke_flags(values: flags.FlagValues) -> None:
    description = "The workload name, or the prefix of an experiment's workload names."
    flags.DEFINE_string("name", None, description, values)
    flags.DEFINE_string(
        "cluster", None, "The name of a cluster with the JobSet controller.", values
    )
    _define_location_flags(values, "The cluster's zone or region, if its name is ambiguous.")
    flags.DEFINE_string("namespace", None, "The Kubernetes namespace.", values)
    flags.DEFINE_string("image", None, "A container image with morphnmt installed.", values)
    flags.DEFINE_string("tpu_type", None, "The TPU type, such as v5litepod-16.", values)
    flags.DEFINE_string("gpu_type", None, "The GPUs of one node, such as h100-80gb-8.", values)
    flags.DEFINE_integer("nodes", 1, "The number of GPU nodes for training.", 1, None, values)
    description = "The termination grace period, in which an evicted pod saves."
    flags.DEFINE_integer("save_seconds", 120, description, 1, None, values)
    description = f"The Kueue queue, or '' for none. Default: {DEFAULT_QUEUE}, if it exists."
    flags.DEFINE_string("queue", None, description, values)
    flags.DEFINE_string("pod_spec", None, "A JSON object to merge into each pod's spec.", values)
    _define_setup_flag(values)
    _define_common_flags(values, ["morphnmt"], 100, "restarts of a workload, for any cause")


def _build_gke_launcher(values: flags.FlagValues) -> GkeLauncher:
    require_flags(values, "name", "cluster", "image")
    template = JobSetTemplate(
        image=values.image,
        accelerators=_parse_accelerators(values),
        save_seconds=values.save_seconds,
        max_restarts=values.max_restarts,
        setup_script=values.setup or "",
        pod_spec=_parse_pod_spec(values.pod_spec or "{}"),
    )
    address = ClusterAddress(values.cluster, values.zone, values.project, values.namespace)
    return GkeLauncher(values.name, address, template, values.queue)


def _parse_accelerators(values: flags.FlagValues) -> Accelerators:
    if bool(values.tpu_type) == bool(values.gpu_type):
        raise UserError(
            "expected exactly one of --tpu_type and --gpu_type: "
            f"got {values.tpu_type!r} and {values.gpu_type!r}"
        )
    if values.gpu_type:
        return parse_gpu_type(values.gpu_type, values.nodes)
    if values.nodes > 1:
        raise UserError(f"--nodes={values.nodes} requires --gpu_type")
    return parse_tpu_type(values.tpu_type)


def _parse_pod_spec(text: str) -> Manifest:
    try:
        return msgspec.json.decode(text.encode(errors="replace"), type=dict)
    except msgspec.DecodeError as error:
        raise UserError(f"--pod_spec must be a JSON object: {error}") from error


TARGETS = {
    "local": Target(
        "Run in processes on this machine, and restart them",
        _define_local_flags,
        _build_local_launcher,
        shares_file_system=True,
    ),
    "slurm": Target(
        "Submit Slurm jobs that requeue themselves, and print their IDs",
        _define_slurm_flags,
        _build_slurm_launcher,
        shares_file_system=True,
    ),
    "tpu_vm": Target(
        "Run on Cloud TPU VMs, and request them again after preemption",
        _define_tpu_vm_flags,
        _build_tpu_vm_launcher,
        shares_file_system=False,
    ),
    "gke": Target(
        "Submit JobSets to GKE, which Kubernetes restarts",
        _define_gke_flags,
        _build_gke_launcher,
        shares_file_system=False,
    ),
}
