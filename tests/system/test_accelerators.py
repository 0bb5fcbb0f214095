"""Meshes of simulated CPU devices, bfloat16, and lowering for GPUs and TPUs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from morphnmt import Translator
from morphnmt.cli import gin_config
from morphnmt.inference.beam_search import RequestBatch, SearchShape
from morphnmt.inference.ensemble import EnsembleMember
from morphnmt.inference.generation import compile_search
from morphnmt.input_pipeline.packing import Batch, PackedSequences
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import VocabularyShape
from morphnmt.ops.platform import ComputeConfig
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.train_step import TrainStep

from support.commands import run_subprocess
from support.training import DATA_DIRECTORY, PARENT_DIRECTORY, load_batches

EIGHT_DEVICES = {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}
STATE_FRACTION_BY_MESH = {"data": 1, "fsdp": 1 / 8, "tensor": 1 / 8, "combined": 1 / 4}


def build_shipped_model(gin_file, vocab_size, compute, bindings=()):
    """Returns the settings, architecture and train step of a shipped model."""
    gin_config.parse_config([gin_file], bindings, {})
    settings = gin_config.build_training_settings()
    architecture = Architecture(settings.config, VocabularyShape(vocab_size), compute)
    partitioner = Partitioner(jax.devices(), settings.parallelism)
    return settings, architecture, TrainStep(architecture, settings.recipe, partitioner)


@pytest.mark.parametrize(
    ("model", "meshes"), [("transformer", [*STATE_FRACTION_BY_MESH]), ("gru", ["fsdp", "combined"])]
)
def test_meshes_shard_the_state_and_match_the_single_device_loss(model, meshes):
    command = [sys.executable, "-m", "support.mesh_training", model, *meshes]
    tests_directory = Path(__file__).parents[1]
    output = subprocess.check_output(command, env=os.environ | EIGHT_DEVICES, cwd=tests_directory)
    results = json.loads(output)
    expected_losses = results["single_device"]["losses"]
    assert expected_losses[-1] < expected_losses[0] - 1
    for mesh in meshes:
        expected_fraction = STATE_FRACTION_BY_MESH[mesh]
        np.testing.assert_allclose(results[mesh]["losses"], expected_losses, atol=1e-4, rtol=0)
        assert results[mesh]["state_fraction"] == pytest.approx(expected_fraction, abs=0.01)


def test_translate_and_score_on_eight_devices_match_one_device():
    files = {side: DATA_DIRECTORY / f"dev.{side}.txt" for side in ("source", "target")}
    sources, targets = (path.read_text(encoding="utf-8").splitlines() for path in files.values())
    translator = Translator.load(PARENT_DIRECTORY)
    arguments = {"model_dir": PARENT_DIRECTORY, "env": EIGHT_DEVICES}
    output, _ = run_subprocess("translate", **arguments, input=files["source"])
    assert output.splitlines() == translator.translate(sources)
    output, _ = run_subprocess("score", **arguments, **files)
    expected_scores = translator.score(sources, targets)
    assert list(map(float, output.split())) == pytest.approx(expected_scores, abs=1e-4)


@pytest.mark.parametrize("gin_file", ["transformer_tiny", "gru_tiny"])
def test_shipped_cpu_models_run_a_step_in_bfloat16(gin_file):
    """XLA compiles some large bfloat16 matrix multiplications that it then cannot execute."""
    bindings = ["TransformerConfig.encoder_layers=1", "TransformerConfig.decoder_layers=1"]
    *_, train_step = build_shipped_model(gin_file, 600, ComputeConfig("bfloat16"), bindings)
    (batch,) = load_batches(1, tokens=512)
    _, metrics = train_step(train_step.init_state(), batch, 0, 0.01)
    assert metrics.is_finite


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize("gin_file", ["transformer_big", "gru"])
def test_train_step_and_beam_search_lower_for_accelerators(gin_file, platform):
    compute = ComputeConfig("bfloat16", platform)
    settings, architecture, train_step = build_shipped_model(gin_file, 29_500, compute)
    sequences = PackedSequences(*[np.ones((settings.batching.tokens // 64, 64), np.int32)] * 3)
    inputs = train_step.state_shapes, *train_step.prepare_inputs(Batch(sequences, sequences), 0, 1)
    exported = jax.export.export(train_step.jitted_step, platforms=[platform])(*inputs)
    assert "xbf16>" in exported.mlir_module()
    assert len(exported.out_avals) == len(jax.tree.leaves(train_step.state_shapes)) + 2

    search_batch = compile_search(
        (architecture,), SearchShape(80, 5, row_count=64, admission_size=16, prunes=True)
    )
    weights = architecture.get_weight_shapes()
    table_VD = weights["embedding"]["tables"]["all"]
    member = EnsembleMember(weights, jax.ShapeDtypeStruct(table_VD.shape[::-1], "bfloat16"))
    requests = RequestBatch(np.ones((256, 32), np.int32), np.ones(256, np.int32))
    exported = jax.export.export(search_batch, platforms=[platform])((member,), requests)
    assert exported.out_avals[0].shape == (256, 1, 80)
