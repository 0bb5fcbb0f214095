"""Times how long a checkpoint blocks training, on 8 simulated devices with FSDP.

python benchmarks/saving.py [--gin_file=transformer_base]

The baseline gathers the state and writes it in the training thread.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from absl import app, flags, logging
from jax.experimental import multihost_utils

from morphnmt import runtime
from morphnmt.cli import gin_config
from morphnmt.formats.checkpoints import CheckpointStore
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import VocabularyShape
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.saving import BackgroundSaver
from morphnmt.training.train_step import TrainStep

_GIN_FILES = flags.DEFINE_multi_string(
    "gin_file", ["transformer_tiny", "transformer_mini", "transformer_base"], "A model file."
)
_REPETITION_COUNT = 5
_VOCAB_SIZE = 16_000


def time_saves(gin_file: str, directory: Path) -> tuple[float, float]:
    """Returns the median blocking seconds of the baseline and of `BackgroundSaver`."""
    gin_config.parse_config([gin_file, "fsdp"], [], {})
    settings = gin_config.build_training_settings()
    architecture = Architecture(settings.config, VocabularyShape(_VOCAB_SIZE), ComputeConfig())
    partitioner = Partitioner(jax.devices(), settings.parallelism)
    train_step = TrainStep(architecture, settings.recipe, partitioner)
    generator = np.random.default_rng(0)
    values = jax.tree.map(
        lambda x: generator.random(x.shape, np.float32).astype(x.dtype), train_step.state_shapes
    )
    store = CheckpointStore(directory)
    saver = BackgroundSaver(store, max_to_keep=1)

    def time_call(save: Callable[[object], None]) -> float:
        # New arrays, since JAX caches the host copy of an array.
        state = jax.block_until_ready(train_step.shard_state(values))._asdict()
        start_time = time.perf_counter()
        save(state)
        seconds = time.perf_counter() - start_time
        saver.wait_until_finished()
        return seconds

    seconds = [
        (
            time_call(lambda x: store.save(1, multihost_utils.process_allgather(x, tiled=True))),
            time_call(lambda x: saver.start_save(1, x, lambda: None)),
        )
        for _ in range(_REPETITION_COUNT)
    ]
    baseline, background = map(statistics.median, zip(*seconds, strict=True))
    return baseline, background


def main(_: list[str]) -> None:
    """Prints one row for each model."""
    logging.set_verbosity(logging.WARNING)
    jax.config.update("jax_num_cpu_devices", 8)
    runtime.configure_process()
    for gin_file in _GIN_FILES.value:
        with tempfile.TemporaryDirectory() as directory:
            baseline, background = time_saves(gin_file, Path(directory))
        print(f"{gin_file}: {baseline:.3f} s, {background:.3f} s, {background / baseline:.1%}")


if __name__ == "__main__":
    app.run(main)
