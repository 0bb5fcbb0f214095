"""Ensembles: trained models that decode as one, by averaging their probabilities."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from morphnmt.errors import UserError
from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.formats.tokens import join_factors, split_factors
from morphnmt.inference import devices
from morphnmt.inference.automaton import AutomatonCompiler
from morphnmt.inference.beam_search import Prediction, RequestBatch
from morphnmt.inference.shortlist import Shortlist
from morphnmt.inference.silent_tokens import classify_tokens
from morphnmt.inference.top_k import gather_beams
from morphnmt.input_pipeline.packing import Batch
from morphnmt.models.architecture import Architecture
from morphnmt.models.config import TABLE_NAMES_BY_TYING
from morphnmt.models.directory import ModelDirectory
from morphnmt.models.embedding import TaggingEmbedding
from morphnmt.models.interface import Cache, CacheIndices, Weights
from morphnmt.ops.compaction import map_live_rows
from morphnmt.ops.matmul import apply_inference_kernel, einsum
from morphnmt.ops.platform import ComputeConfig, get_fast_precision
from morphnmt.ops.quantization import Kernel, prepare_inference_kernel
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.pipeline.word_boundaries import WordBoundaries


class EnsembleMember(NamedTuple):
    """One model's weights in the inference precision, replicated on the local devices."""

    weights: Weights
    output_DV: Kernel
    """The output table, transposed for speed. With a shortlist, only its `common_ids`."""
    silent_classes_V: Any = None
    boundaries: WordBoundaries | None = None
    """In the order of decoding."""
    common_ids: Any = None

    @classmethod
    def from_weights(
        cls,
        architecture: Architecture,
        weights: Weights,
        precision: str,
        silent_classes_V: np.ndarray | None = None,
        boundaries: WordBoundaries | None = None,
    ) -> "EnsembleMember":
        """Casts or quantizes the kernels and the output table of `weights` to `precision`."""

        def convert_leaf(path: Sequence[jax.tree_util.DictKey], array: np.ndarray) -> Kernel:
            return prepare_inference_kernel(array, precision) if path[-1].key == "kernel" else array

        output_DV = prepare_inference_kernel(_get_output_table(architecture, weights).T, precision)
        weights = jax.tree.map_with_path(convert_leaf, weights)
        return devices.replicate_weights(cls(weights, output_DV, silent_classes_V, boundaries))

    def restrict_output(self, common_ids: np.ndarray) -> "EnsembleMember":
        """Returns the member with only the columns `common_ids` of `output_DV`."""
        output_DV = jax.tree.map(lambda x: np.take(np.asarray(x), common_ids, -1), self.output_DV)
        return devices.replicate_weights(self._replace(output_DV=output_DV, common_ids=common_ids))


@dataclass(frozen=True)
class Ensemble:
    """One or more loaded models with the same text pipeline and decoding direction."""

    pipeline: Pipeline
    statistics: CorpusStatistics
    right_to_left: bool
    architectures: tuple[Architecture, ...]
    members: tuple[EnsembleMember, ...]
    follows_hints: bool
    """Whether all models were trained with lemma hints."""
    automaton_compiler: AutomatonCompiler
    shortlist: Shortlist | None = None

    @property
    def compute(self) -> ComputeConfig:
        """The configuration that all architectures share."""
        return self.architectures[0].compute

    @classmethod
    def load(cls, paths: Sequence[Path], precision: str) -> "Ensemble":
        """Loads the best weights in each model directory."""
        first, *others = directories = list(map(ModelDirectory.open, paths))
        for other in others:
            first.pipeline.check_compatible(first.path, other.pipeline, other.path)
            if other.right_to_left != first.right_to_left:
                raise UserError(
                    f"cannot ensemble {first.path} (right_to_left={first.right_to_left}) with "
                    f"{other.path} (right_to_left={other.right_to_left}); pass one of them as "
                    "--rerank_with instead"
                )
        weights = [directory.load_best_weights() for directory in directories]
        return cls.from_weights(directories, weights, precision)

    @classmethod
    def from_weights(
        cls, directories: Sequence[ModelDirectory], weights: Sequence[Weights], precision: str
    ) -> "Ensemble":
        """Returns the models that `directories` describe, each with its entry of `weights`."""
        compute = ComputeConfig(get_fast_precision() if precision == "int8" else precision)
        architectures = tuple(directory.get_architecture(compute) for directory in directories)
        pipeline, right_to_left = directories[0].pipeline, directories[0].right_to_left
        silent_classes_V = classify_tokens(pipeline.target)
        boundaries = pipeline.target.word_boundaries
        boundaries = boundaries.reverse_order() if right_to_left else boundaries
        is_factored = bool(pipeline.subwords.tags and pipeline.target.tagger)
        return cls(
            pipeline,
            CorpusStatistics.merge(directory.statistics for directory in directories),
            right_to_left,
            architectures,
            tuple(
                EnsembleMember.from_weights(
                    architecture,
                    member_weights,
                    precision,
                    silent_classes_V,
                    boundaries,
                )
                for architecture, member_weights in zip(architectures, weights, strict=True)
            ),
            all(directory.manifest.batching.hint_fraction for directory in directories),
            AutomatonCompiler(len(pipeline.subwords), is_factored, right_to_left),
        )

    def cast_weights(self, precision: str) -> "Ensemble":
        """Returns a copy of this float32 ensemble in the floating-point `precision`."""
        compute = ComputeConfig(precision)
        architectures = tuple(dataclasses.replace(x, compute=compute) for x in self.architectures)
        members = tuple(
            EnsembleMember.from_weights(
                architecture, jax.device_get(x.weights), precision, x.silent_classes_V, x.boundaries
            )
            for architecture, x in zip(architectures, self.members, strict=True)
        )
        return dataclasses.replace(self, architectures=architectures, members=members)

    def restrict_vocabulary(self, shortlist: Shortlist) -> "Ensemble":
        """Returns an ensemble that shares these weights, and searches within `shortlist`."""
        if not shortlist.count_source_specific_ids(1):
            return self  # the common ids cover the whole vocabulary
        members = tuple(member.restrict_output(shortlist.common_ids) for member in self.members)
        return dataclasses.replace(self, members=members, shortlist=shortlist)


class _EnsembleCache(NamedTuple):
    member_caches: list[Cache]
    shortlists_BC: jax.Array | None
    output_tables_BDC: list[jax.Array]
    """Each member's output table, restricted to `shortlists_BC`."""


class EnsemblePredictor:
    """The `Predictor` of an ensemble, for use inside `jit`.

    With a shortlist, its subwords are indices into the concatenation of the common ids and the
    row's source-specific ids. `to_vocabulary_ids` converts them.
    """

    def __init__(
        self, architectures: Sequence[Architecture], members: Sequence[EnsembleMember]
    ) -> None:
        self._architectures = architectures
        self._members = members
        self._models = [
            architecture.bind(member.weights)
            for architecture, member in zip(architectures, members, strict=True)
        ]

    def init_cache(self, requests: RequestBatch, beam_size: int, slot_count: int) -> Cache:
        """Encodes the sources with each model, and gathers the output rows of their shortlists."""
        caches = [model.encode(requests.source_BS, beam_size, slot_count) for model in self._models]
        if (shortlists_BC := requests.shortlists_BC) is None:
            return _EnsembleCache(caches, None, [])
        output_tables_BDC = [
            _get_output_table(architecture, member.weights)[shortlists_BC].mT.astype(
                architecture.compute.cache_dtype
            )
            for architecture, member in zip(self._architectures, self._members, strict=True)
        ]
        return _EnsembleCache(caches, shortlists_BC, output_tables_BDC)

    def decode_step(
        self, cache: Cache, previous_ids_BK: jax.Array, cache_indices: CacheIndices
    ) -> tuple[Prediction, Cache]:
        """Returns the models' mean prediction after `previous_ids_BK`, and the updated cache."""
        previous_ids_BK = self.to_vocabulary_ids(previous_ids_BK, cache.shortlists_BC)
        outputs = [
            model.decode_step(member_cache, previous_ids_BK, cache_indices)
            for model, member_cache in zip(self._models, cache.member_caches, strict=True)
        ]
        states, caches = zip(*outputs, strict=True)
        logits = [
            self._compute_logits(index, x, cache, cache_indices.is_live_BK)
            for index, x in enumerate(states)
        ]
        embeddings = [
            x.embedding for x in self._models if isinstance(x.embedding, TaggingEmbedding)
        ]

        def compute_tag_logits(parents_BK: jax.Array, tokens_BK: jax.Array) -> jax.Array:
            subwords_BK = self.to_vocabulary_ids(tokens_BK, cache.shortlists_BC)
            tag_logits = [
                embedding.compute_tag_logits(gather_beams(states_BKD, parents_BK), subwords_BK)
                for embedding, states_BKD in zip(embeddings, states, strict=True)
            ]
            # The mean is over the joint probability of subword and tag, so each model's tag
            # distribution is weighted by its probability of the subword.
            indices = jnp.arange(len(parents_BK))[:, None], parents_BK, tokens_BK, None
            subword_log_probabilities = jnp.stack([jax.nn.log_softmax(x)[indices] for x in logits])
            return _mix_distributions(tag_logits, jax.nn.softmax(subword_log_probabilities, axis=0))

        logits_BKV = _mix_distributions(logits, [1] * len(logits))
        silent_classes_BV, boundaries = jax.tree.map(
            lambda values_V: self._select_by_logit(values_V, len(logits_BKV), cache),
            (self._members[0].silent_classes_V, self._members[0].boundaries),
        )
        prediction = Prediction(
            logits_BKV, compute_tag_logits if embeddings else None, silent_classes_BV, boundaries
        )
        return prediction, cache._replace(member_caches=list(caches))

    def to_vocabulary_ids(self, tokens_B: jax.Array, shortlists_BC: jax.Array | None) -> jax.Array:
        """Converts tokens [B, ...] from shortlist indices to vocabulary ids, keeping their tags."""
        if shortlists_BC is None or (common_ids := self._members[0].common_ids) is None:
            return tokens_B
        common_count = len(common_ids)
        indices_B, tags_B = split_factors(tokens_B, common_count + shortlists_BC.shape[1])
        source_specific_B = gather_beams(shortlists_BC, indices_B - common_count)
        subwords_B = jnp.where(indices_B < common_count, common_ids[indices_B], source_specific_B)
        return join_factors(subwords_B, tags_B, self._architectures[0].vocabulary.size)

    def compute_log_probabilities(self, batch: Batch) -> jax.Array:
        """Returns the log of the models' mean probability of each target token, as [B, T]."""
        log_probabilities = jnp.stack(
            [model.compute_log_probabilities(batch) for model in self._models]
        )
        return jax.nn.logsumexp(log_probabilities, axis=0) - math.log(len(log_probabilities))

    def _select_by_logit(
        self, values_V: jax.Array, batch_size: int, cache: _EnsembleCache
    ) -> jax.Array:
        """Returns the value [B, V] of each logit's subword."""
        if cache.shortlists_BC is None:
            return jnp.broadcast_to(values_V, (batch_size, len(values_V)))
        common_values_BV = jnp.tile(values_V[self._members[0].common_ids], (batch_size, 1))
        return jnp.concatenate([common_values_BV, values_V[cache.shortlists_BC]], axis=1)

    def _compute_logits(
        self,
        member_index: int,
        states_BKD: jax.Array,
        cache: _EnsembleCache,
        is_live_BK: jax.Array | None,
    ) -> jax.Array:
        project = functools.partial(
            apply_inference_kernel, kernel_IO=self._members[member_index].output_DV
        )
        logits_BKV = map_live_rows(project, states_BKD, is_live_BK, self._architectures[0].compute)
        if cache.shortlists_BC is None:
            return logits_BKV
        table_BDC = cache.output_tables_BDC[member_index]
        logits_BKC = einsum("bkd,bdc->bkc", states_BKD, table_BDC, table_BDC.dtype.name)
        return jnp.concatenate([logits_BKV, logits_BKC], axis=-1)


def _mix_distributions(logits: Sequence[jax.Array], weights: Iterable[Any]) -> jax.Array:
    """Returns the logits of the weighted sum of the softmax of each of `logits`."""
    if len(logits) == 1:
        return logits[0]
    # Summing probabilities takes half as many exponentials as a logsumexp of log-probabilities.
    terms = (weight * jax.nn.softmax(x) for x, weight in zip(logits, weights, strict=True))
    return jnp.log(sum(terms, jnp.finfo(jnp.float32).tiny))


def _get_output_table(architecture: Architecture, weights: Weights) -> Any:
    return weights["embedding"]["tables"][TABLE_NAMES_BY_TYING[architecture.config.tying]["output"]]
