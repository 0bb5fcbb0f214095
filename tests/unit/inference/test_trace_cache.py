"""The disk cache of traced programs."""

import jax
import numpy as np
import pytest

from morphnmt.inference import trace_cache
from morphnmt.ops.platform import ComputeConfig


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    values = {**jax.config.values, "jax_compilation_cache_dir": str(tmp_path)}
    monkeypatch.setattr(type(jax.config), "values", values)
    return tmp_path


def test_trace_is_reused_only_for_the_same_key_and_shape(cache_directory, monkeypatch):
    traced_factors = []

    def multiply_in_new_process(factor, size):
        @jax.jit
        def multiply_array(x):
            traced_factors.append(factor)
            return x * factor

        monkeypatch.setattr(trace_cache, "_programs", {})
        x = np.ones(size, np.float32)
        (result,) = trace_cache.call_with_cached_trace(
            multiply_array, (factor,), ComputeConfig(), x
        )
        assert result.tolist() == [factor] * size

    for factor, size in [(2, 1), (2, 1), (3, 1), (2, 2), (3, 1)]:
        multiply_in_new_process(factor, size)
    assert traced_factors == [2, 3, 2]

    for path in cache_directory.glob("*.trace"):
        path.write_bytes(path.read_bytes()[:100])
    for _ in range(2):
        multiply_in_new_process(2, 1)
    assert traced_factors == [2, 3, 2, 2]
