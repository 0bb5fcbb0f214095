"""The node labels and resources of TPU and GPU types."""

import pytest

from morphnmt import UserError
from morphnmt.launching.gke_accelerators import Accelerators, parse_gpu_type, parse_tpu_type


@pytest.mark.parametrize(
    ("tpu_type", "label", "topology", "chips_per_host", "host_count"),
    [
        ("v6e-1", "tpu-v6e-slice", "1x1", 1, 1),
        ("v5litepod-4", "tpu-v5-lite-podslice", "2x2", 4, 1),
        ("v5litepod-32", "tpu-v5-lite-podslice", "4x8", 4, 8),
        ("v4-8", "tpu-v4-podslice", "2x2x1", 4, 1),
        ("v5p-64", "tpu-v5p-slice", "2x4x4", 4, 8),
        ("v5p-4x4x12", "tpu-v5p-slice", "4x4x12", 4, 48),
    ],
)
def test_tpu_type_selects_a_topology(tpu_type, label, topology, chips_per_host, host_count):
    selector = {
        "cloud.google.com/gke-tpu-accelerator": label,
        "cloud.google.com/gke-tpu-topology": topology,
    }
    expected = Accelerators("google.com/tpu", chips_per_host, host_count, selector)
    assert parse_tpu_type(tpu_type) == expected


@pytest.mark.parametrize("tpu_type", ["v9-8", "v4", "v4-0", "v4-1", "v4-2x2", "v5p-384", "v6e-2"])
def test_invalid_tpu_type_is_rejected(tpu_type):
    with pytest.raises(UserError, match=tpu_type):
        parse_tpu_type(tpu_type)


def test_gpu_type_selects_a_model_and_count():
    selector = {"cloud.google.com/gke-accelerator": "nvidia-tesla-a100"}
    assert parse_gpu_type("a100-40gb-4", 3) == Accelerators("nvidia.com/gpu", 4, 3, selector)
    with pytest.raises(UserError, match="the models are l4, a100-40gb"):
        parse_gpu_type("a100-40gb", 1)
