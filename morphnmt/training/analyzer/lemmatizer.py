"""Trains the lemmatizer of `morphology/analyzers/neural/lemmatizer.py`."""

import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from morphnmt.formats.analyzer import AnalyzerRecord
from morphnmt.morphology.analyzers.neural.backend import Backend
from morphnmt.morphology.analyzers.neural.hashing import (
    HashedWords,
    compute_keys,
    index_feature_keys,
)
from morphnmt.morphology.analyzers.neural.lemmatizer import (
    compute_lemma_keys,
    compute_tag_salts,
    enumerate_cuts,
    score_cuts,
)
from morphnmt.training.analyzer.examples import Examples
from morphnmt.training.analyzer.fitting import Batch, Network, fit_network, select_vocabulary
from morphnmt.training.analyzer.tag_embedding import TagEmbedding

_VOCABULARY_SIZE = 45_000
_HIDDEN_WIDTH = 96
_WORDS_PER_BATCH = 256
_SAMPLED_CUT_COUNT = 4


class LemmatizerNetwork(Network):
    """The lemmatizer, whose softmax over cuts is sampled in training."""

    name = "lemmatizer"
    embedding_width = 48
    dropout_rate = 0.1

    def __init__(self, record: AnalyzerRecord, rngs: nnx.Rngs) -> None:
        self.tags = TagEmbedding(record.tags, self.embedding_width, rngs)
        self.hidden = nnx.Linear(self.embedding_width, _HIDDEN_WIDTH, rngs=rngs)
        self.cut = nnx.Linear(_HIDDEN_WIDTH, 1, rngs=rngs)
        self.ending = nnx.Linear(_HIDDEN_WIDTH, len(record.endings), rngs=rngs)

    def get_weights(self) -> dict[str, Any]:
        """Returns the weights under the names that inference reads."""
        return super().get_weights() | {"tags": self.tags()}

    def __call__(
        self,
        backend: Backend,
        sums_NCE: jax.Array,
        tag_ids_N: jax.Array,
        mask_NC: jax.Array,
        ending_ids_N: jax.Array,
    ) -> jax.Array:
        """Returns the summed cross-entropy of each word's first cut, and of that cut's ending."""
        weights = self.get_weights()
        hidden, scores_NC = score_cuts(
            backend, weights, sums_NCE + weights["tags"][tag_ids_N, None]
        )
        ending_logits = backend.apply_linear(weights["ending"], hidden[:, 0])
        ending_losses = optax.softmax_cross_entropy_with_integer_labels(ending_logits, ending_ids_N)
        return jnp.sum(
            ending_losses + jax.nn.logsumexp(scores_NC, 1, where=mask_NC) - scores_NC[:, 0]
        )


def _build_tables(examples: Examples) -> dict[str, np.ndarray]:
    """Returns the keys of the lemmas, and each form's script. Earlier examples take precedence.

    A form has one entry for each part of speech, and one for each tag that needs another script.
    """
    record, scripts = examples.record, examples.edit_scripts
    forms, tag_ids, lemmas = zip(*examples.lemmas, strict=True)
    ids_by_script = {script: index for index, script in enumerate(record.edit_scripts)}
    script_ids = np.array([ids_by_script[script] for script in scripts], np.uint32)
    tag_salts, pos_salts = (salts[list(tag_ids)] for salts in compute_tag_salts(record))
    hashes = HashedWords(forms).hash_words()
    pos_keys, first_indices, key_indices = np.unique(
        compute_keys(hashes, pos_salts), return_index=True, return_inverse=True
    )
    is_exception = script_ids != script_ids[first_indices][key_indices]
    keys = np.concatenate([pos_keys, compute_keys(hashes, tag_salts)[is_exception]])
    values = np.concatenate([script_ids[first_indices], script_ids[is_exception]])
    order = np.argsort(keys, kind="stable")
    return {
        "form_keys": keys[order],
        "form_scripts": values[order].astype(np.min_scalar_type(len(ids_by_script))),
        "lemma_keys": np.unique(compute_lemma_keys(lemmas, pos_salts)),
    }


def train_lemmatizer(examples: Examples, epochs: float, seed: int) -> dict[str, np.ndarray]:
    """Returns the arrays of a lemmatizer that is trained on `examples`."""
    record, scripts = examples.record, examples.edit_scripts
    forms, tag_ids, _ = zip(*examples.lemmas, strict=True)
    cuts = enumerate_cuts(forms, [record.tags[tag_id].infix for tag_id in tag_ids])
    ids_by_ending = {ending: index for index, ending in enumerate(record.endings)}
    removes_infix, cut_lengths, ending_ids = np.array(
        [(bool(infix), length, ids_by_ending.get(ending, -1)) for infix, length, ending in scripts]
    ).T
    correct_cuts = np.flatnonzero(
        (cuts.removes_infix == removes_infix[cuts.word_indices])
        & (cuts.lengths == cut_lengths[cuts.word_indices])
        & (ending_ids[cuts.word_indices] >= 0)
    )
    starts = np.searchsorted(cuts.word_indices, np.arange(len(forms) + 1))
    vocabulary = select_vocabulary(cuts.feature_keys, np.ones(len(cuts.lengths)), _VOCABULARY_SIZE)
    feature_rows = index_feature_keys(vocabulary)[cuts.feature_keys]
    word_tag_ids = np.array(tag_ids)
    rng = np.random.default_rng(seed)

    def iterate_batches() -> Iterator[Batch]:
        while True:
            correct_N1 = rng.choice(correct_cuts, (_WORDS_PER_BATCH, 1))
            words_N = cuts.word_indices[correct_N1[:, 0]]
            sampled = rng.integers(
                starts[words_N, None],
                starts[words_N + 1, None],
                (_WORDS_PER_BATCH, _SAMPLED_CUT_COUNT),
            )
            cuts_NC = np.hstack([correct_N1, sampled])
            mask_NC = (cuts_NC != correct_N1) | (np.arange(1 + _SAMPLED_CUT_COUNT) == 0)
            yield Batch(
                feature_rows[cuts_NC], (word_tag_ids[words_N], mask_NC, ending_ids[words_N])
            )

    network = LemmatizerNetwork(record, nnx.Rngs(seed))
    step_count = math.ceil(epochs * len(correct_cuts) / _WORDS_PER_BATCH)
    return fit_network(network, vocabulary, iterate_batches(), step_count) | _build_tables(examples)
