"""A disk cache of traced programs, beside JAX's cache of compiled ones.

JAX looks up a compiled program by its StableHLO, so each process would trace and lower it again,
which takes most of a second for each shape of a search. Loading the StableHLO is much faster.
"""

import contextlib
import functools
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax
import jax

from morphnmt.ops.platform import ComputeConfig

_lock = threading.Lock()
_programs: dict[Any, Callable[..., list[jax.Array]]] = {}


def call_with_cached_trace(
    function: Any, key: tuple[Any, ...], compute: ComputeConfig, *arguments: Any
) -> list[jax.Array]:
    """Returns the leaves of the jitted `function`'s result. The `repr` of `key` identifies it.

    Only a single CPU device uses the cache: `jax.export` rejects many custom calls of accelerators.
    """
    directory = jax.config.values["jax_compilation_cache_dir"]
    has_cache = jax.config.values["jax_enable_compilation_cache"] and directory
    if not has_cache or "://" in directory or not compute.is_cpu or jax.device_count() > 1:
        return jax.tree.leaves(function(*arguments))
    leaves, structure = jax.tree.flatten(arguments)
    signature = key, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    with _lock:
        if signature not in _programs:

            @jax.jit
            def call_flattened(*leaves: Any) -> list[jax.Array]:
                # A nested jit cannot have compiler options.
                return jax.tree.leaves(function.__wrapped__(*jax.tree.unflatten(structure, leaves)))

            environment = _hash_source(), jax.__version__, flax.__version__, jax.config.values
            digest = hashlib.sha256(repr((signature, environment)).encode()).hexdigest()
            exported = _load_or_export(Path(directory, f"{digest}.trace"), call_flattened, leaves)
            options = compute.inference_compiler_options
            _programs[signature] = jax.jit(exported.call, compiler_options=options)
    return _programs[signature](*leaves)


def _load_or_export(path: Path, function: Any, leaves: list[Any]) -> jax.export.Exported:
    """Returns the program at `path`, after writing it there if it is missing or corrupt."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return jax.export.deserialize(bytearray(content[32:]))
    serialized = jax.export.export(function)(*leaves).serialize()
    with contextlib.suppress(OSError):  # the cache may be read-only
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(serialized).digest() + serialized)
    return jax.export.deserialize(serialized)


@functools.cache
def _hash_source() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
