import jax
import numpy as np
import optax
from scipy.sparse import csr_array

from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.composition import Compositions
from morphnmt.training.optimizers import build_optimizer
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.recipe import Parallelism, Recipe

from support.training import flatten_arrays

KERNEL_SHAPES = {"wide": (8, 24), "tall": (24, 8), "second_wide": (8, 24), "square": (8, 8)}


def create_random_tree(seed):
    rng = np.random.default_rng(seed)
    tree = {name: {"kernel": rng.normal(size=shape)} for name, shape in KERNEL_SHAPES.items()}
    return jax.device_put(tree | {"norm": {"scale": rng.normal(size=8)}})


def build_test_optimizer(recipe, compositions=None):
    partitioner = Partitioner(jax.devices(), Parallelism())
    return build_optimizer(recipe, ComputeConfig(), partitioner.shard_map_stack, compositions)


def compute_third_update(optimizer):
    weights = create_random_tree(0)
    state = jax.device_get(jax.jit(optimizer.init)(weights))
    jitted_update = jax.jit(optimizer.update)
    for seed in (1, 2, 3):
        updates, state = jax.device_get(jitted_update(create_random_tree(seed), state, weights))
    return flatten_arrays(updates)


def test_muon_matches_optax_muon():
    actual = compute_third_update(build_test_optimizer(Recipe()))
    settings = {"weight_decay": 0.1, "adam_weight_decay": 0.1, "adam_b2": 0.98}
    reference = optax.contrib.muon(
        1.0, ns_steps=4, preconditioning="aol", consistent_rms=0.2, **settings
    )
    assert np.linalg.norm(actual - compute_third_update(reference)) < 1e-4


def test_optimizer_state_keeps_its_stored_names():
    def list_state_paths(optimizer_name):
        optimizer = build_test_optimizer(Recipe(optimizer=optimizer_name))
        state = jax.eval_shape(optimizer.init, {"kernel": np.ones((2, 2)), "scale": np.ones(2)})
        paths = (path for path, _ in jax.tree.leaves_with_path(state))
        return {jax.tree_util.keystr(path, simple=True, separator="/") for path in paths}

    def format_paths(label, *names):
        return {f"1/inner_states/{label}/inner_state/0/{name}" for name in names}

    assert list_state_paths("muon") == {
        *format_paths("muon", "count", "mu/kernel"),
        *format_paths("adam", "count", "mu/scale", "nu/scale"),
    }
    assert list_state_paths("adam") == {
        *format_paths("kernel", "count", "mu/kernel", "nu/kernel"),
        *format_paths("other", "count", "mu/scale", "nu/scale"),
    }


def test_composed_tables_follow_adamw_on_their_parts():
    rng = np.random.default_rng(0)
    matrices = [rng.random((5, count), np.float32) for count in (9, 7)]
    parts = [rng.normal(size=(count, 3)).astype(np.float32) for count in (9, 7)]

    def compose_tables(parts):
        subwords, tags = ({"tables": {"all": x @ y}} for x, y in zip(matrices, parts, strict=True))
        return {"embedding": {**subwords, "tags": tags}}

    def compute_loss(weights):
        return sum(jax.numpy.sin(table).sum() for table in jax.tree.leaves(weights))

    def run_optimizer(optimizer, compute_loss, weights):
        @jax.jit
        def run_step(weights, state):
            updates, state = optimizer.update(jax.grad(compute_loss)(weights), state, weights)
            return optax.tree.add_scale(weights, 0.1, updates), state

        state = optimizer.init(weights)
        for _ in range(3):
            weights, state = run_step(weights, state)
        return weights

    optimizer = build_test_optimizer(Recipe(), Compositions(*map(csr_array, matrices)))
    actual = run_optimizer(optimizer, compute_loss, compose_tables(parts))
    reference = optax.adamw(1.0, b2=0.98, weight_decay=0.1, nesterov=True)
    expected = run_optimizer(reference, lambda x: compute_loss(compose_tables(x)), parts)
    np.testing.assert_allclose(*map(flatten_arrays, (actual, compose_tables(expected))), atol=1e-4)
