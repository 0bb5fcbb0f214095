"""Process-wide malloc and compilation cache settings, applied on request and never on import."""

import ctypes
import functools
import os
import platform
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_max_heap_end = 0


@functools.cache
def configure_process() -> None:
    """Tunes malloc and enables the compilation cache. Call it before JAX starts its threads."""
    _disable_heap_trimming()
    _enable_compilation_cache()
    _replace_corrupt_cache_entries()


def trim_heap() -> None:
    """Releases free memory if the heap has grown, which means that malloc could not reuse it."""
    global _max_heap_end
    if (glibc := _load_glibc()) and (heap_end := glibc.sbrk(0)) > _max_heap_end:
        _max_heap_end = heap_end
        glibc.malloc_trim(0)


@functools.cache
def _load_glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    glibc = ctypes.CDLL(None)
    glibc.sbrk.restype = ctypes.c_void_p
    return glibc


def _disable_heap_trimming() -> None:
    # XLA allocates its scratch memory on every call. If glibc returns it to the operating
    # system, the page faults take a third of a training step on a CPU.
    if glibc := _load_glibc():
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, -1)
        glibc.mallopt(_M_ARENA_MAX, 1)


def _enable_compilation_cache() -> None:
    # GPU hosts autotune kernels collectively, and only the first host would get cache hits.
    if jax.distributed.is_initialized() and jax.default_backend() == "gpu":
        return
    # The cache holds machine code, so it must not be in a model directory that users share.
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        jax.config.update(
            "jax_compilation_cache_dir", str(Path(cache_home, "morphnmt", "compiled"))
        )
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _replace_corrupt_cache_entries() -> None:
    """JAX neither writes an entry atomically nor overwrites one, so a truncated one would stay."""
    cache: Any = compilation_cache
    read_entry = cache.get_executable_and_time

    def read_or_delete_entry(key: str, *arguments: Any) -> tuple[Any, Any]:
        try:
            return read_entry(key, *arguments)
        except OSError:
            raise
        except Exception:  # the type depends on the compression library
            (cache._cache._path / f"{key}-cache").unlink(missing_ok=True)
            return None, None

    cache.get_executable_and_time = read_or_delete_entry
