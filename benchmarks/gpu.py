"""Measures training and decoding speed on one GPU, against a compiled bfloat16 PyTorch Transformer.

    python benchmarks/gpu.py

It needs PyTorch, but neither TensorFlow nor a corpus. Both systems get the same batches of random
sentences. Times exclude compilation, and token and FLOP counts exclude padding.
"""

import itertools
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import jax
import numpy as np
from absl import app, flags
from processes import call_in_subprocess

from morphnmt import runtime
from morphnmt.cli import gin_config
from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.inference.beam_search import RequestBatch
from morphnmt.inference.ensemble import EnsembleMember
from morphnmt.inference.generation import compile_search, get_search_shape
from morphnmt.inference.requests import DecodingOptions
from morphnmt.input_pipeline.batches import BatchLoader, LoaderPosition
from morphnmt.input_pipeline.mixture import Mixture
from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import TransformerConfig, VocabularyShape
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.job import TrainingSettings
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.train_step import TrainStep, get_compute_config

_MODELS = flags.DEFINE_list("models", "transformer_base,transformer_big,gru", "Gin files to time.")
_SYSTEMS = flags.DEFINE_list("systems", "morphnmt,PyTorch", "The systems to time.")
_BINDINGS = flags.DEFINE_multi_string("gin_bindings", [], "Bindings that override the gin files.")
_PEAK_TFLOPS = flags.DEFINE_float(
    "peak", 989.4, "The GPU's dense bfloat16 TFLOP/s. The default is that of an H100 SXM."
)
_OUTPUT = flags.DEFINE_string("output", None, "A path to write the results to, as JSON.")

_VOCAB_SIZE = 32_000
_MIN_SECONDS = 4
_BEAM_SIZE, _SENTENCE_COUNT, _SENTENCE_LENGTH = 5, 512, 32
# The matrices that multiply each source token. All others multiply each target token.
_SOURCE_WEIGHT_PATTERN = re.compile(
    r"encoder/|(for|back)ward/|attention/key|.*source_attention/(key|value)"
)


@dataclass(frozen=True)
class RandomCorpus:
    """Zipf-distributed ids, with the lengths of news text of at most 60 subwords."""

    shard_sizes = (100_000,)
    max_length = 61
    length_histogram = MappingProxyType({max_length: shard_sizes[0]})

    def read_shard(self, index: int) -> SequencePairs:
        """Returns random pairs, seeded by `index`."""
        rng = np.random.default_rng(index)
        pair_lengths = rng.gamma(3.5, 7, self.shard_sizes[index])

        def sample_sequences() -> TokenSequences:
            noise = rng.lognormal(0, 0.15, len(pair_lengths))
            lengths = (pair_lengths * noise).clip(2, self.max_length).astype(int)
            ids = (_VOCAB_SIZE - 3) ** rng.random(lengths.sum()) + 2
            return TokenSequences(ids.astype(np.int32), lengths)

        return SequencePairs(sample_sequences(), sample_sequences())


def create_batches(settings: TrainingSettings) -> list[Batch]:
    """Returns the first 20 packed batches of `RandomCorpus`."""
    loader = BatchLoader(Mixture([RandomCorpus()], [1]), settings.batching, seed=0)
    return [batch for batch, _ in itertools.islice(loader.iterate_from(LoaderPosition()), 20)]


def count_flops_per_target_token(settings: TrainingSettings, batches: list[Batch]) -> float:
    """Returns 6 FLOPs per use of a weight. Attention's weight-free products are excluded."""
    source_token_count = sum(np.count_nonzero(batch.source.segment_ids) for batch in batches)
    source_ratio = source_token_count / sum(batch.target_token_count for batch in batches)
    shapes = Architecture(settings.config, VocabularyShape(_VOCAB_SIZE)).get_weight_shapes()
    flops = 0.0
    for path, shape in jax.tree.leaves_with_path(shapes):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        if shape.ndim == 2 and name != "start/kernel":  # start/kernel applies once per sentence
            flops += 6 * shape.size * (source_ratio if _SOURCE_WEIGHT_PATTERN.match(name) else 1)
    return flops


def measure_throughput(
    dispatch_step: Callable[[int], int], synchronize: Callable[[], object] = lambda: None
) -> float:
    """Returns tokens per second. `dispatch_step(step)` returns a token count, and may be async."""
    for step in range(3):
        dispatch_step(step)
    synchronize()
    start_time, token_count, steps = time.perf_counter(), 0, itertools.count(3)
    while time.perf_counter() - start_time < _MIN_SECONDS:
        token_count += sum(dispatch_step(step) for step in itertools.islice(steps, 5))
        synchronize()
    return token_count / (time.perf_counter() - start_time)


def measure_morphnmt(settings: TrainingSettings, sources_BS: np.ndarray) -> dict[str, float]:
    """Returns morphnmt's tokens per second in training, and in decoding `sources_BS`."""
    runtime.configure_process()
    batches, vocabulary = create_batches(settings), VocabularyShape(_VOCAB_SIZE)
    compute = get_compute_config(settings.recipe, settings.parallelism)
    architecture = Architecture(settings.config, vocabulary, compute)
    partitioner = Partitioner(jax.devices(), settings.parallelism)
    train_step = TrainStep(architecture, settings.recipe, partitioner)
    state, pending_metrics = train_step.init_state(), []
    member = EnsembleMember.from_weights(architecture, jax.device_get(state.weights), "bfloat16")

    def dispatch_step(step: int) -> int:
        nonlocal state
        state, metrics = train_step(state, batches[step % len(batches)], step, 1e-4)
        pending_metrics.append(metrics)
        return batches[step % len(batches)].target_token_count

    def check_pending_steps() -> None:
        for metrics in jax.device_get(pending_metrics):
            if not metrics.is_finite:
                raise RuntimeError(f"non-finite loss or gradient (loss={metrics.loss})")
        pending_metrics.clear()

    decoder = Architecture(settings.config, vocabulary, ComputeConfig("bfloat16"))
    shape = get_search_shape(_SENTENCE_LENGTH, _SENTENCE_LENGTH, DecodingOptions(_BEAM_SIZE))
    search = compile_search((decoder,), shape)
    requests = RequestBatch(sources_BS, np.full(_SENTENCE_COUNT, _SENTENCE_LENGTH, np.int32))

    def decode_batch(step: int) -> int:
        return int(np.count_nonzero(search((member,), requests).tokens_BNT))

    return {
        "training": measure_throughput(dispatch_step, check_pending_steps),
        "decoding": measure_throughput(decode_batch),
    }


def measure_pytorch(settings: TrainingSettings, sources_BS: np.ndarray) -> dict[str, float]:
    """Returns PyTorch's tokens per second in training, and in decoding `sources_BS`."""
    import torch
    import torch_transformer

    assert isinstance(settings.config, TransformerConfig)
    model = torch_transformer.Transformer(settings.config, _VOCAB_SIZE).cuda()
    batches = create_batches(settings)
    train_step = torch_transformer.create_train_step(model, settings.recipe.label_smoothing)

    def dispatch_step(step: int) -> int:
        train_step(batches[step % len(batches)])
        return batches[step % len(batches)].target_token_count

    training_speed = measure_throughput(dispatch_step, torch.cuda.synchronize)
    search = torch_transformer.BeamSearch(model, _SENTENCE_COUNT, _BEAM_SIZE, _SENTENCE_LENGTH)
    decoding_speed = measure_throughput(lambda _: search(sources_BS).size)
    return {"training": training_speed, "decoding": decoding_speed}


def main(argv: list[str]) -> None:
    """Prints the speeds and the model FLOPs utilization of each of --models and --systems."""
    jax.config.update("jax_platforms", "cpu")  # leaves the GPU to the subprocesses
    shape = _SENTENCE_COUNT, _SENTENCE_LENGTH
    sources_BS = np.random.default_rng(0).integers(3, _VOCAB_SIZE, shape, np.int32)
    results = []
    print(f"{'':30}{'Training, tokens/s':>20}{'Utilization':>14}{'Beam 5, tokens/s':>20}")
    for model, system in itertools.product(_MODELS.value, _SYSTEMS.value):
        gin_config.parse_config([model], _BINDINGS.value, {})
        settings = gin_config.build_training_settings()
        if system == "PyTorch" and not isinstance(settings.config, TransformerConfig):
            continue
        measure_system = {"morphnmt": measure_morphnmt, "PyTorch": measure_pytorch}[system]
        speeds = call_in_subprocess(measure_system, settings, sources_BS)
        flops = count_flops_per_target_token(settings, create_batches(settings))
        utilization = speeds["training"] * flops / (_PEAK_TFLOPS.value * 1e12)
        results.append({"model": model, "system": system, "utilisation": utilization, **speeds})
        columns = f"{speeds['training']:20,.0f}{utilization:14.1%}{speeds['decoding']:20,.0f}"
        print(f"{model:20}{system:10}{columns}", flush=True)
    if _OUTPUT.value:
        Path(_OUTPUT.value).write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    app.run(main)
