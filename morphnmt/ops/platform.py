"""The dtypes, compiler options and kernels that suit the current hardware and JAX version."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from morphnmt.errors import TransientError, UserError

_CPU_INFO_PATH = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class ComputeConfig:
    """How a model is computed. No field changes the meaning or the shapes of the weights."""

    precision: str = "float32"
    """The dtype of matmul inputs."""
    platform: str = field(default_factory=jax.default_backend)
    fused_attention: bool = False
    """Whether to use cuDNN's attention for the shapes that it supports."""
    rematerialize: bool = False
    """Whether the backward pass recomputes the activations of each layer or RNN step."""

    @property
    def is_cpu(self) -> bool:
        """Whether `platform` is the CPU backend."""
        return self.platform == "cpu"

    @property
    def activation_dtype(self) -> str:
        """`precision` on memory-bound accelerators, and float32 on a CPU, which would upcast."""
        return "float32" if self.is_cpu else self.precision

    @property
    def cache_dtype(self) -> str:
        """The decoder cache's dtype. On a CPU, JAX before 0.11 casts the whole cache per write."""
        return self.precision if jax.__version_info__ >= (0, 11) else self.activation_dtype

    @property
    def is_sensitive_to_batch_size(self) -> bool:
        """Whether kernels depend on the batch size, and rounding amplifies their differences."""
        return not self.is_cpu and self.precision != "float32"

    @property
    def compiler_options(self) -> dict[str, Any]:
        """The XLA options to pass to `jax.jit`."""
        if self.platform in ("gpu", "cuda"):
            # Autotuning Triton's matmuls takes minutes, and yields no speedup.
            return {"xla_gpu_enable_triton_gemm": False}
        return {"xla_cpu_prefer_vector_width": 512} if self.is_cpu else {}

    @property
    def training_compiler_options(self) -> dict[str, Any]:
        """`compiler_options` for the train step, which a CPU schedules for low peak memory."""
        cpu_options = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
        return self.compiler_options | (cpu_options if self.is_cpu else {})

    @property
    def inference_compiler_options(self) -> dict[str, Any]:
        """`compiler_options` for decoding, whose loops are too small to partition across cores."""
        cpu_options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
        return self.compiler_options | (cpu_options if self.is_cpu else {})

    def cast_matrices(self, weights: Any) -> Any:
        """Casts the 2-D arrays in `weights`, except int8 ones, to `precision` ahead of a loop."""
        return jax.tree.map(
            lambda x: x.astype(self.precision) if x.ndim == 2 and x.dtype != jnp.int8 else x,
            weights,
        )


class DispatchSizes(NamedTuple):
    """The batch and queue sizes that saturate one device."""

    search_hypothesis_count: int
    """The rows times the beam size of a search batch."""
    admissions_per_batch: int
    """The number of groups in which requests are admitted to a search batch."""
    single_row_cost: int
    """The time of a search with a single row, in rows of a full search batch."""
    scoring_token_count: int
    """The target tokens of a scoring batch, including padding."""
    pending_step_count: int
    """The number of train steps dispatched ahead. On a CPU, 1 would double the scratch memory."""


def get_dispatch_sizes() -> DispatchSizes:
    """Returns the sizes for the default backend."""
    if jax.default_backend() == "cpu":
        return DispatchSizes(
            search_hypothesis_count=160,
            admissions_per_batch=8,
            single_row_cost=2,
            scoring_token_count=1024,
            pending_step_count=0,
        )
    return DispatchSizes(
        search_hypothesis_count=1280,
        admissions_per_batch=4,
        single_row_cost=64,
        scoring_token_count=16_384,
        pending_step_count=1,
    )


def check_accelerator() -> None:
    """Raises an error if JAX finds only CPUs, to which it falls back without failing."""
    if jax.default_backend() != "cpu":
        return
    problem = "--require_accelerator is set, but JAX finds no GPU or TPU"
    if not any(map(find_spec, ("jax_plugins", "libtpu"))):
        raise UserError(f"{problem}: install morphnmt's cuda or tpu extra")
    raise TransientError(f"{problem}: check the driver, JAX_PLATFORMS and CUDA_VISIBLE_DEVICES")


def get_fast_precision() -> str:
    """Returns "bfloat16" if the first device has native bfloat16 matmuls, and else "float32"."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        has_bfloat16 = _CPU_INFO_PATH.exists() and "avx512_bf16" in _CPU_INFO_PATH.read_text()
    else:
        # NVIDIA GPUs need compute capability 8.0. TPUs report none, and AMD GPUs report a name.
        capability = getattr(device, "compute_capability", "")
        has_bfloat16 = not capability.startswith(("5.", "6.", "7."))
    return "bfloat16" if has_bfloat16 else "float32"


def get_search_precision() -> str:
    """Returns the default precision of a search. float32 would leave matrix units idle."""
    return "float32" if jax.default_backend() == "cpu" else get_fast_precision()


def supports_fused_attention(precision: str) -> bool:
    """Returns whether cuDNN's attention is usable: bfloat16 on an NVIDIA GPU from Ampere on."""
    is_nvidia = "cuda" in jax.devices()[0].client.platform_version
    # JAX before 0.11.2 makes cuDNN compute a gradient for the mask too.
    return (
        is_nvidia
        and jax.__version_info__ >= (0, 11, 2)
        and precision == get_fast_precision() == "bfloat16"
    )
