"""Maps `--tpu_type` and `--gpu_type` to GKE's node labels and resources."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from morphnmt.errors import UserError

TPU_RESOURCE, GPU_RESOURCE = "google.com/tpu", "nvidia.com/gpu"


class _TpuVersion(NamedTuple):
    label: str
    cores_per_chip: int
    dimension_count: int


_TPU_VERSIONS = {
    "v4": _TpuVersion("tpu-v4-podslice", 2, 3),
    "v5litepod": _TpuVersion("tpu-v5-lite-podslice", 1, 2),
    "v5p": _TpuVersion("tpu-v5p-slice", 2, 3),
    "v6e": _TpuVersion("tpu-v6e-slice", 1, 2),
    "tpu7x": _TpuVersion("tpu7x", 2, 3),
}
_CHIPS_PER_HOST = 4
_GPU_LABELS = {
    "l4": "nvidia-l4",
    "a100-40gb": "nvidia-tesla-a100",
    "a100-80gb": "nvidia-a100-80gb",
    "h100-80gb": "nvidia-h100-80gb",
    "h100-mega-80gb": "nvidia-h100-mega-80gb",
    "h200-141gb": "nvidia-h200-141gb",
    "b200": "nvidia-b200",
    "gb200": "nvidia-gb200",
}
_COUNT = r"[1-9]\d{0,4}"


@dataclass(frozen=True)
class Accelerators:
    """The nodes of a workload, each of which runs one pod."""

    resource_name: str
    count_per_node: int
    node_count: int
    node_selector: dict[str, str]

    @property
    def is_tpu(self) -> bool:
        """Whether the nodes are the hosts of one TPU slice."""
        return self.resource_name == TPU_RESOURCE


def parse_tpu_type(tpu_type: str) -> Accelerators:
    """Returns the slice for VERSION-CORES or VERSION-TOPOLOGY, such as v5p-16 or v5p-2x2x2."""
    name, _, size = tpu_type.partition("-")
    if name not in _TPU_VERSIONS or not re.fullmatch(f"{_COUNT}(x{_COUNT})*", size):
        raise UserError(
            f"expected --tpu_type=VERSION-CORES or VERSION-TOPOLOGY: got {tpu_type!r}; "
            f"the versions are {', '.join(_TPU_VERSIONS)}"
        )
    version = _TPU_VERSIONS[name]
    topology = list(map(int, size.split("x")))
    if len(topology) == 1:
        topology = _get_default_topology(topology[0], version)
    chip_count = math.prod(topology)
    if len(topology) != version.dimension_count or (
        chip_count > 1 and chip_count % _CHIPS_PER_HOST
    ):
        raise UserError(
            f"--tpu_type={tpu_type} selects no topology: expected a power of 2 as the core count, "
            f"or {version.dimension_count} dimensions, with 1 chip or a multiple of "
            f"{_CHIPS_PER_HOST}"
        )
    node_selector = {
        "cloud.google.com/gke-tpu-accelerator": version.label,
        "cloud.google.com/gke-tpu-topology": "x".join(map(str, topology)),
    }
    chips_per_host = min(chip_count, _CHIPS_PER_HOST)
    return Accelerators(TPU_RESOURCE, chips_per_host, chip_count // chips_per_host, node_selector)


def parse_gpu_type(gpu_type: str, node_count: int) -> Accelerators:
    """Returns `node_count` nodes for MODEL-COUNT, such as h100-80gb-8."""
    model, _, count = gpu_type.rpartition("-")
    if model not in _GPU_LABELS or not re.fullmatch(_COUNT, count):
        raise UserError(
            f"expected --gpu_type=MODEL-COUNT: got {gpu_type!r}; "
            f"the models are {', '.join(_GPU_LABELS)}"
        )
    node_selector = {"cloud.google.com/gke-accelerator": _GPU_LABELS[model]}
    return Accelerators(GPU_RESOURCE, int(count), node_count, node_selector)


def _get_default_topology(core_count: int, version: _TpuVersion) -> list[int]:
    """Returns the most compact topology, or [] unless the chip count is a power of 2."""
    chip_count = core_count // version.cores_per_chip
    if core_count.bit_count() != 1 or not chip_count:
        return []
    exponent, dimension_count = chip_count.bit_length() - 1, version.dimension_count
    topology = [2 ** ((exponent + index) // dimension_count) for index in range(dimension_count)]
    return sorted(topology, reverse=chip_count == _CHIPS_PER_HOST)  # one host is 2x2x1
