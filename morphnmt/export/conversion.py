"""Converts a Transformer to an export directory: a CTranslate2 model and its text pipeline."""

from pathlib import Path

import numpy as np
from ctranslate2 import specs
from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec
from ctranslate2.specs.model_spec import visit_spec

from morphnmt.errors import UserError
from morphnmt.formats.directories import create_directory
from morphnmt.formats.manifests import ExportManifest, write_manifest
from morphnmt.formats.tokens import EOS_ID, PAD_ID, UNK_ID
from morphnmt.models.config import TABLE_NAMES_BY_TYING, TransformerConfig
from morphnmt.models.directory import ModelDirectory
from morphnmt.models.interface import Weights
from morphnmt.models.positions import ROTARY_BASE, get_sinusoid_table
from morphnmt.ops.quantization import quantize_rows

_MAX_LENGTH = 1024  # CTranslate2's default max_input_length
_NORM_EPSILON = 1e-6  # the default of nnx.RMSNorm
# A CPU without VNNI sums two int8 by uint8 products in 16 bits, which weights of 127 overflow.
_MAX_QUANTIZED_VALUE = 63


def export_model(model_dir: Path, output_dir: Path, precision: str = "float32") -> None:
    """Creates `output_dir` from the best checkpoint of `model_dir`, in float32 or int8."""
    model = ModelDirectory.open(model_dir)
    if not isinstance(model.config, TransformerConfig):
        raise UserError(
            f"cannot export {model_dir}: its model is {model.config.name!r}, and CTranslate2 "
            "supports only Transformers"
        )
    pipeline = model.pipeline
    if pipeline.subwords.tags:
        raise UserError(
            f"cannot export {model_dir}: CTranslate2 does not support its factored tags; use the "
            "representation lemma_tag instead"
        )
    with create_directory(output_dir) as staging_directory:
        spec = _build_transformer_spec(model.config, model.load_best_weights())
        _set_vocabulary(spec, pipeline.subwords.pieces)
        if precision == "int8":
            visit_spec(spec, _quantize_weight)
        spec.validate()
        spec.optimize()  # deduplicates equal arrays
        spec.save(str(staging_directory))
        pipeline.save(staging_directory)
        manifest = ExportManifest(
            pipeline.subwords.fingerprint,
            pipeline.analyzers,
            precision,
            model.right_to_left,
            model.statistics,
        )
        write_manifest(staging_directory, manifest)


def _build_transformer_spec(config: TransformerConfig, weights: Weights) -> specs.TransformerSpec:
    spec = specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers), config.heads, rms_norm=True
    )
    spec.config.layer_norm_epsilon = _NORM_EPSILON
    for role, layer_spec in (
        ("source", spec.encoder.embeddings[0]),
        ("target", spec.decoder.embeddings),
        ("output", spec.decoder.projection),
    ):
        layer_spec.weight = weights["embedding"]["tables"][TABLE_NAMES_BY_TYING[config.tying][role]]
    for name, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = get_sinusoid_table(_MAX_LENGTH, config.width)
        stack.layer_norm.gamma = weights[f"{name}_norm"]["scale"]
        for index, layer in enumerate(stack.layer):
            layer_weights = weights[name][index]
            if config.rotary:  # CTranslate2 then ignores the sinusoids
                layer.self_attention = _build_rotary_attention_spec(config)
            attention, feed_forward = layer.self_attention, layer.ffn
            _copy_weights(
                layer_weights["attention"],
                attention,
                attention.linear,
                [["query", "key", "value"], ["output"]],
            )
            _copy_weights(
                layer_weights["feed_forward"],
                feed_forward,
                [feed_forward.linear_0, feed_forward.linear_1],
                [["hidden"], ["output"]],
            )
            if name == "decoder":
                _copy_weights(
                    layer_weights["source_attention"],
                    layer.attention,
                    layer.attention.linear,
                    [["query"], ["key", "value"], ["output"]],
                )
    return spec


def _build_rotary_attention_spec(config: TransformerConfig) -> specs.LayerSpec:
    return MultiHeadAttentionSpec(
        self_attention=True,
        rms_norm=True,
        rotary_dim=config.head_width,
        rotary_interleave=False,
        rotary_base=ROTARY_BASE,
    )


def _copy_weights(
    weights: Weights,
    sublayer: specs.LayerSpec,
    linears: list[specs.LayerSpec],
    kernel_names: list[list[str]],
) -> None:
    """Sets the norm of `sublayer`, and each of `linears` to its fused, transposed kernels."""
    sublayer.layer_norm.gamma = weights["norm"]["scale"]
    for linear, names in zip(linears, kernel_names, strict=True):
        linear.weight = np.concatenate([weights[name]["kernel"].T for name in names])


def _quantize_weight(layer_spec: specs.LayerSpec, name: str, value: np.ndarray) -> None:
    if name.endswith("/weight"):
        layer_spec.weight, scales = quantize_rows(value, np, _MAX_QUANTIZED_VALUE)
        layer_spec.weight_scale = 1 / scales[:, 0]  # CTranslate2 divides by the scale


def _set_vocabulary(spec: specs.TransformerSpec, pieces: list[str]) -> None:
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.bos_token = spec.config.decoder_start_token = pieces[PAD_ID]
    spec.config.eos_token, spec.config.unk_token = pieces[EOS_ID], pieces[UNK_ID]
    spec.config.add_source_eos = True
