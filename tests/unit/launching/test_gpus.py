"""The division of a node's GPUs."""

import pytest

from morphnmt.launching.gpus import divide_gpus


@pytest.fixture(autouse=True)
def nvidia_smi(tmp_path, monkeypatch):
    """A fake nvidia-smi that lists four GPUs."""
    path = tmp_path / "nvidia-smi"
    path.write_text("#!/bin/sh\nprintf 'GPU %d: NVIDIA L4 (UUID: GPU-a)\\n' 0 1 2 3\n")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    return path


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ["0,1", "2,3"]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-a, GPU-b"}, ["GPU-a", "GPU-b"]),
        ({"CUDA_VISIBLE_DEVICES": "3,1,-1,0"}, ["3", "1"]),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, [None, None]),
        ({"JAX_PLATFORMS": "cpu"}, [None, None]),
    ],
)
def test_visible_gpus_are_divided_equally(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [x.get("CUDA_VISIBLE_DEVICES") for x in divide_gpus(2)] == expected


def test_node_without_a_driver_has_no_gpus(nvidia_smi):
    nvidia_smi.unlink()
    assert divide_gpus(3) == [{}, {}, {}]
