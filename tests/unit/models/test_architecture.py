"""Parameter paths are the keys of released checkpoints. Never change the expected values."""

import jax
import pytest

from morphnmt.models.architecture import Architecture
from morphnmt.models.config import TransformerConfig, VocabularyShape

from support.models import GRU, get_weight_shapes

TRANSFORMER_CONFIG = TransformerConfig(1, 1, 8, 12, 2)
ATTENTION_SHAPES = {
    "norm/scale": (8,),
    **{f"{name}/kernel": (8, 8) for name in ("query", "key", "value", "output")},
}
FEED_FORWARD_SHAPES = {"norm/scale": (8,), "hidden/kernel": (8, 12), "output/kernel": (12, 8)}


def get_shapes_by_path(architecture):
    leaves = jax.tree.leaves_with_path(get_weight_shapes(architecture))
    return {jax.tree_util.keystr(path, simple=True, separator="/"): x.shape for path, x in leaves}


def add_prefix(prefix, shapes):
    return {f"{prefix}/{path}": shape for path, shape in shapes.items()}


@pytest.mark.parametrize(
    ("vocabulary", "tag_shapes"),
    [
        pytest.param(VocabularyShape(40), {}, id="no_tags"),
        pytest.param(VocabularyShape(40, 5, False), {"tags/tables/all": (6, 8)}, id="source_tags"),
        pytest.param(
            VocabularyShape(40, 5, True),
            {
                "tags/tables/all": (6, 8),
                "hidden/kernel": (16, 16),
                "output/kernel": (16, 8),
                "norm/scale": (8,),
            },
            id="target_tags",
        ),
    ],
)
def test_transformer_parameter_paths_are_stable(vocabulary, tag_shapes):
    assert get_shapes_by_path(Architecture(TRANSFORMER_CONFIG, vocabulary)) == {
        **add_prefix("embedding", {"tables/all": (40, 8), **tag_shapes}),
        **add_prefix("encoder/0/attention", ATTENTION_SHAPES),
        **add_prefix("encoder/0/feed_forward", FEED_FORWARD_SHAPES),
        **add_prefix("decoder/0/attention", ATTENTION_SHAPES),
        **add_prefix("decoder/0/source_attention", ATTENTION_SHAPES),
        **add_prefix("decoder/0/feed_forward", FEED_FORWARD_SHAPES),
        "encoder_norm/scale": (8,),
        "decoder_norm/scale": (8,),
    }


def test_gru_parameter_paths_are_stable():
    cell_shapes = {"input/kernel": (16, 72), "kernel": (24, 72), "bias": (72,)}
    assert get_shapes_by_path(GRU) == {
        **add_prefix("embedding/tables", dict.fromkeys(["source", "target", "output"], (40, 16))),
        **add_prefix("forward", cell_shapes),
        **add_prefix("backward", cell_shapes),
        **add_prefix("start", {"kernel": (48, 24), "bias": (24,)}),
        **add_prefix("first", cell_shapes),
        **add_prefix("attention/key", {"kernel": (48, 48), "bias": (48,)}),
        "attention/query/kernel": (24, 48),
        "attention/vector": (48,),
        **add_prefix("second", cell_shapes | {"input/kernel": (48, 72)}),
        **add_prefix("readout", {"kernel": (88, 16), "bias": (16,)}),
    }
