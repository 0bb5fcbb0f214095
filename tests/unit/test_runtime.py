import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

from morphnmt import runtime


@pytest.fixture
def cache_directory(tmp_path):
    runtime.configure_process()
    previous_directory = jax.config.jax_compilation_cache_dir
    compilation_cache.set_cache_dir(str(tmp_path))
    compilation_cache.reset_cache()
    yield tmp_path
    compilation_cache.set_cache_dir(previous_directory)
    compilation_cache.reset_cache()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kept_byte_count", [0, 100])
def test_truncated_cache_entry_is_replaced(cache_directory, kept_byte_count):
    def compute_square():
        return jax.jit(lambda x: x * x)(3)

    compute_square()
    (entry,) = cache_directory.glob("jit__lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:kept_byte_count])
    assert compute_square() == 9
    assert entry.stat().st_size > kept_byte_count
