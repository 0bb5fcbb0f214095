"""A tiny training setup that the training tests share, so that they compile the same programs."""

from itertools import islice

import jax
import numpy as np

from morphnmt.input_pipeline.batches import Batching, BatchLoader, LoaderPosition
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.mixture import Mixture

from support.files import write_lines
from support.paths import FORMAT_2_DIRECTORY

DATA_DIRECTORY = FORMAT_2_DIRECTORY / "data"
PARENT_DIRECTORY = FORMAT_2_DIRECTORY / "transformer"
"""A Transformer trained on `DATA_DIRECTORY`, with the architecture of `TINY_GIN`."""

TINY_GIN = """
include 'transformer_tiny'
TransformerConfig.encoder_layers = 1
TransformerConfig.decoder_layers = 1
TransformerConfig.width = 24
TransformerConfig.feed_forward = 32
TransformerConfig.heads = 2
Batching.tokens = 192
Recipe.warmup_steps = 2
Recipe.precision = 'float32'
Recipe.log_every = 1
"""


def write_training_inputs(directory):
    """Writes a gin file and a dev set of one short pair. Returns the arguments of `train`."""
    return {
        "data_dir": DATA_DIRECTORY,
        "gin_file": write_lines(directory / "tiny.gin", [TINY_GIN]),
        "dev_source": write_lines(directory / "dev.en", ["The dog sees a cat."]),
        "dev_target": write_lines(directory / "dev.de", ["Der Hund sieht eine Katze."]),
    }


def load_batches(batch_count, tokens=192):
    """Returns the first `batch_count` batches of `DATA_DIRECTORY`."""
    loader = BatchLoader(Mixture([DataDirectory.open(DATA_DIRECTORY)], [1]), Batching(tokens), 0)
    return [batch for batch, _ in islice(loader.iterate_from(LoaderPosition()), batch_count)]


def flatten_arrays(tree):
    """Returns all values of `tree` as one vector."""
    return np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def assert_trees_equal(actual, expected):
    """Compares by path, since Orbax restores integer keys as strings."""
    np.testing.assert_equal(_index_by_path(actual), _index_by_path(expected))


def _index_by_path(tree):
    return {
        jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
