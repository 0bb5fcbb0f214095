import jax
import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import TransformerConfig, VocabularyShape
from morphnmt.ops import attention
from morphnmt.ops.platform import ComputeConfig

from support.models import (
    compute_dropout_loss,
    compute_loss_and_gradients,
    create_batch,
    create_random_pairs,
    create_random_weights,
    get_weight_shapes,
)


def test_each_untied_table_receives_gradients_from_its_own_role():
    """Id 5 is in the source, 6 is in the target, and 7 occurs only among the logits."""
    architecture = Architecture(TransformerConfig(1, 1, 8, 8, 1, tying="none"), VocabularyShape(8))
    batch = create_batch(SequencePairs(*(TokenSequences.from_lists([[x]]) for x in (5, 6))))
    weights = create_random_weights(architecture)
    _, gradients = compute_loss_and_gradients(architecture, weights, batch)
    updated_ids = {
        name: {x for x in (5, 6, 7) if np.asarray(gradient)[x].any()}
        for name, gradient in gradients["embedding"]["tables"].items()
    }
    assert updated_ids == {"source": {5}, "target": {6}, "output": {5, 6, 7}}


def test_fused_attention_applies_to_all_three_attention_sublayers(monkeypatch):
    mask_shapes = []

    def record_call(queries_BHTE, keys_BHSE, values_BHSE, mask_BTS):
        mask_shapes.append(mask_BTS.shape)
        return queries_BHTE.swapaxes(1, 2)

    monkeypatch.setattr(attention, "apply_cudnn_attention", record_call)
    compute = ComputeConfig(fused_attention=True)
    architecture = Architecture(TransformerConfig(1, 1, 32, 64, 4), VocabularyShape(40), compute)
    batch = create_batch(create_random_pairs(12))
    jax.eval_shape(
        lambda weights: compute_dropout_loss(architecture, weights, batch, 7),
        get_weight_shapes(architecture),
    )
    assert mask_shapes == [(5, 24, 24)] * 3
