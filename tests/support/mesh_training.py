"""Trains the model and meshes named in `sys.argv`, and prints the results as JSON.

It runs as a subprocess, since the number of devices is fixed when JAX starts.
"""

import json
import sys

import jax
import numpy as np
from scipy import sparse

from morphnmt.models.architecture import Architecture
from morphnmt.models.config import GruConfig, TransformerConfig, VocabularyShape
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.composition import Compositions
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.recipe import Parallelism, Recipe
from morphnmt.training.softmax_sampling import SoftmaxSampler
from morphnmt.training.train_step import TrainStep

from support.training import load_batches

CONFIGS = {
    "transformer": TransformerConfig(1, 1, 64, 128, 8, 0.1, 0.1, 0.1, rotary=True),
    "gru": GruConfig(32, 32, 16, 0.1, 0.1, 0.1, 0.1),
}
MESHES = {
    "data": Parallelism(),
    "fsdp": Parallelism(fsdp=None),
    "tensor": Parallelism(tensor=8),
    "combined": Parallelism(fsdp=2, tensor=2, rematerialize=True),
}
VOCABULARY = VocabularyShape(6151)  # a prime, which no mesh axis divides, and which is sampled
PARTS = sparse.random_array((VOCABULARY.size, 100), density=0.03, dtype="float32", random_state=0)
COMPOSITIONS = Compositions(
    sparse.hstack([sparse.eye_array(VOCABULARY.size, dtype="float32"), PARTS], "csr"),
    sparse.eye_array(1),
)


def train_on_mesh(config, devices, parallelism):
    """Returns the loss of 20 steps, and the largest fraction of the state on one device."""
    compute = ComputeConfig(rematerialize=parallelism.rematerialize)
    architecture = Architecture(config, VOCABULARY, compute)
    partitioner = Partitioner(devices, parallelism)
    train_step = TrainStep(
        architecture,
        Recipe(clip_norm=1),
        partitioner,
        COMPOSITIONS,
        SoftmaxSampler(np.ones(VOCABULARY.size)),
    )
    state, losses = train_step.init_state(), []
    initial_shardings = [array.sharding for array in jax.tree.leaves(state)]
    for step, batch in enumerate(load_batches(20, tokens=480)):
        state, metrics = train_step(state, batch, step, 0.005)
        losses.append(float(metrics.loss) / batch.target_token_count)
    arrays = jax.tree.leaves(state)
    assert [array.sharding for array in arrays] == initial_shardings
    device_bytes = sum(max(x.data.nbytes for x in array.addressable_shards) for array in arrays)
    return {"losses": losses, "state_fraction": device_bytes / sum(x.nbytes for x in arrays)}


if __name__ == "__main__":
    config, devices = CONFIGS[sys.argv[1]], jax.devices()
    results = {name: train_on_mesh(config, devices, MESHES[name]) for name in sys.argv[2:]}
    results["single_device"] = train_on_mesh(config, devices[:1], Parallelism())
    print(json.dumps(results))
