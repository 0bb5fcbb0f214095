"""Gin files and compiler flags that keep tests fast."""

from importlib.metadata import version

# Later versions of jaxlib abort on this flag.
_EMITTER_FLAG = (
    "--xla_cpu_use_fusion_emitters=false" if version("jaxlib").startswith("0.10.") else ""
)
# XLA then compiles about four times as fast, and its programs run about four times as slowly.
FAST_COMPILE_XLA_FLAGS = f"--xla_backend_optimization_level=0 {_EMITTER_FLAG}"
# Halves the compilation time at nearly full speed, which suits a few hundred train steps.
SHORT_TRAINING_XLA_ENVIRONMENT = {
    "XLA_FLAGS": "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true "
    + _EMITTER_FLAG
}
# For subprocesses that train for many steps, or that must use XLA's default optimization level.
DEFAULT_XLA_ENVIRONMENT = {"XLA_FLAGS": ""}

SMALL_TRANSFORMER_GIN = """
include 'transformer_tiny'
TransformerConfig.encoder_layers = 1
TransformerConfig.decoder_layers = 1
TransformerConfig.width = 64
TransformerConfig.feed_forward = 128
Batching.tokens = 512
Recipe.warmup_steps = 20
Recipe.precision = 'float32'
"""
SMALL_GRU_GIN = """
include 'gru_tiny'
GruConfig.embedding = 48
GruConfig.hidden = 48
GruConfig.attention = 32
GruConfig.embedding_dropout = 0
GruConfig.hidden_dropout = 0.05
Batching.tokens = 384
Recipe.learning_rate = 0.02
Recipe.warmup_steps = 20
Recipe.precision = 'float32'
"""
