from types import SimpleNamespace

import jax
import pytest

from morphnmt.ops import platform


def set_fake_device(monkeypatch, platform_version="", **attributes):
    client = SimpleNamespace(platform_version=platform_version)
    monkeypatch.setattr(jax, "devices", lambda: [SimpleNamespace(client=client, **attributes)])


@pytest.mark.parametrize(
    ("attributes", "cpu_flags", "expected"),
    [
        ({"platform": "cpu"}, "avx2", "float32"),
        ({"platform": "cpu"}, "avx2 avx512_bf16", "bfloat16"),
        ({"platform": "gpu", "compute_capability": "7.5"}, "avx512_bf16", "float32"),
        ({"platform": "gpu", "compute_capability": "8.0"}, "", "bfloat16"),
        ({"platform": "gpu", "compute_capability": "gfx90a"}, "", "bfloat16"),
        ({"platform": "tpu"}, "", "bfloat16"),
    ],
)
def test_fast_precision_depends_on_the_device(
    attributes, cpu_flags, expected, monkeypatch, tmp_path
):
    (tmp_path / "cpuinfo").write_text(f"flags : {cpu_flags}\n")
    monkeypatch.setattr(platform, "_CPU_INFO_PATH", tmp_path / "cpuinfo")
    set_fake_device(monkeypatch, **attributes)
    assert platform.get_fast_precision() == expected


@pytest.mark.parametrize(
    ("platform_version", "capability", "jax_version", "precision", "expected"),
    [
        ("cuda 12090", "9.0", (0, 11, 2), "bfloat16", True),
        ("cuda 12090", "9.0", (0, 11, 2), "float32", False),
        ("cuda 12090", "9.0", (0, 11, 1), "bfloat16", False),
        ("cuda 12090", "7.5", (0, 11, 2), "bfloat16", False),
        ("rocm 60000", "gfx90a", (0, 11, 2), "bfloat16", False),
    ],
)
def test_fused_attention_needs_bfloat16_on_a_recent_nvidia_gpu(
    platform_version, capability, jax_version, precision, expected, monkeypatch
):
    set_fake_device(monkeypatch, platform_version, platform="gpu", compute_capability=capability)
    monkeypatch.setattr(jax, "__version_info__", jax_version)
    assert platform.supports_fused_attention(precision) is expected
