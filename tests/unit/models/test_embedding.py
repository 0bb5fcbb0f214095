import jax
import numpy as np
import pytest
from flax import nnx

from morphnmt.formats.tokens import EOS_ID, PAD_ID, join_factors
from morphnmt.input_pipeline.packing import PackedSequences
from morphnmt.models.config import VocabularyShape
from morphnmt.models.embedding import build_embedding
from morphnmt.ops.cross_entropy import LossConfig
from morphnmt.ops.platform import ComputeConfig

from support.arrays import create_random_arrays

VOCAB_SIZE, TAG_COUNT, WIDTH = 8, 3, 4


def create_embedding(tag_count=0, tying="all"):
    """Returns an embedding with random weights, without compiling its initializers."""
    vocabulary = VocabularyShape(VOCAB_SIZE, tag_count)
    graphdef, state = nnx.split(
        nnx.eval_shape(
            lambda: build_embedding(vocabulary, WIDTH, tying, ComputeConfig(), nnx.Rngs(0))
        )
    )
    leaves, treedef = jax.tree.flatten(state)
    arrays = create_random_arrays(*(x.shape for x in leaves))
    return nnx.merge(graphdef, treedef.unflatten(arrays))


@pytest.mark.parametrize(
    ("tying", "source_table", "target_table", "output_table"),
    [
        ("all", "all", "all", "all"),
        ("inputs", "inputs", "inputs", "output"),
        ("target", "source", "target", "target"),
        ("none", "source", "target", "output"),
    ],
)
def test_tying_selects_the_table_of_each_role(tying, source_table, target_table, output_table):
    embedding = create_embedding(tying=tying)
    tables = {name: table.get_value() for name, table in embedding.tables.items()}
    assert tables.keys() == {source_table, target_table, output_table}
    np.testing.assert_allclose(embedding(5, "source"), np.sqrt(WIDTH) * tables[source_table][5])
    np.testing.assert_allclose(embedding(5, "target"), np.sqrt(WIDTH) * tables[target_table][5])
    logits = embedding.compute_logits(np.eye(WIDTH, dtype=np.float32))
    np.testing.assert_allclose(logits, tables[output_table].T)


def test_factored_embedding_adds_the_tag_unless_it_is_zero():
    embedding = create_embedding(TAG_COUNT)
    ids = join_factors(5, np.array([0, 2]), VOCAB_SIZE)
    actual = jax.jit(lambda embedding, ids: embedding(ids, "source"))(embedding, ids)
    subword_vector = embedding.tables["all"].get_value()[5]
    tag_vector = embedding.tags.tables["all"].get_value()[2]
    expected = np.sqrt(WIDTH) * np.array([subword_vector, subword_vector + tag_vector])
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_tagged_token_probability_is_subword_times_tag_except_at_eos():
    subword_ids, tag_ids = np.array([[5, 6, EOS_ID, PAD_ID]]), np.array([[2, 0, 0, 0]])
    ids = join_factors(subword_ids, tag_ids, VOCAB_SIZE)
    target = PackedSequences(ids, np.array([[1, 1, 1, 0]]), np.array([[0, 1, 2, 0]]))

    @jax.jit
    def compute_outputs(embedding, states, target, subword_ids):
        return (
            embedding.compute_log_probabilities(states, target),
            embedding.compute_loss(states, target, LossConfig()),
            jax.nn.log_softmax(embedding.compute_logits(states)),
            jax.nn.log_softmax(embedding.compute_tag_logits(states, subword_ids)),
        )

    (states,) = create_random_arrays((1, 4, WIDTH))
    log_probabilities, loss, subword_scores, tag_scores = jax.device_get(
        compute_outputs(create_embedding(TAG_COUNT), states, target, subword_ids)
    )
    expected = [
        subword_scores[0, 0, 5] + tag_scores[0, 0, 2],
        subword_scores[0, 1, 6] + tag_scores[0, 1, 0],
        subword_scores[0, 2, EOS_ID],
        0,
    ]
    np.testing.assert_allclose(log_probabilities[0], expected, atol=1e-5)
    assert loss == pytest.approx(-sum(expected), rel=1e-5)
