"""The infinite sequence of training batches, a pure function of the seed and the step."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from morphnmt.formats.sequences import SequencePairs
from morphnmt.input_pipeline.mixture import Mixture
from morphnmt.input_pipeline.packing import Batch, pack_long_pairs, pack_pairs
from morphnmt.input_pipeline.row_lengths import choose_row_lengths
from morphnmt.settings import NonNegativeFloat, Settings

Augmentation = Callable[[SequencePairs, int, np.random.Generator], SequencePairs]
"""Changes the pairs randomly, within the given maximum length."""


@dataclass(frozen=True)
class Batching(Settings):
    """The size and shape of training batches, subword sampling and lemma hints."""

    tokens: Annotated[int, Meta(ge=1, le=2**24)] = 4096
    """Target tokens per batch over all devices, including padding."""
    sentences: Annotated[int, Meta(ge=1, le=2**20)] | None = None
    """The mean number of pairs per batch. Overrides `tokens`."""
    row_length: Annotated[int, Meta(ge=1, le=2**14)] | None = None
    """The length of the shortest rows. By default, it is chosen from the lengths of the pairs."""
    sample_subwords: bool = False
    sampling_candidates: Annotated[int, Meta(ge=2, le=256)] = 8
    """The number of best segmentations per word to sample from."""
    sampling_alpha: NonNegativeFloat = 0.5
    """The exponent applied to the probability of each segmentation."""
    hint_fraction: Annotated[float, Meta(ge=0, le=1)] | None = None
    """The fraction of pairs that may get lemma hints, which teach a model to follow a glossary.

    By default, that of the run which resumes, or else 0.3.
    """


@dataclass(frozen=True)
class LoaderPosition:
    """A position in the batch sequence, from which loading resumes without a replay."""

    window_index: int = 0
    """The number of finished windows, over all epochs."""
    batch_index: int = 0
    """The number of batches yielded from the current window."""
    pair_count: int = 0
    """The number of pairs yielded, over all epochs."""


class BatchShape(NamedTuple):
    """The shape of each array of a batch."""

    row_count: int
    row_length: int


class _BatchPlan(NamedTuple):
    """A batch, as rows of a packed window."""

    packed: Batch
    row_indices: np.ndarray
    row_count: int


class BatchLoader:
    """Yields batches of `mixture`, each with one of `shapes`, which ascend by row length.

    Each epoch visits the windows in a new order, and reshuffles and repacks each of them.
    """

    def __init__(
        self,
        mixture: Mixture,
        batching: Batching,
        seed: int,
        augmentations: Sequence[Augmentation] = (),
        right_to_left: bool = False,
    ) -> None:
        self.pairs_per_epoch = mixture.pairs_per_epoch
        row_lengths = choose_row_lengths(mixture.length_histogram, batching.row_length)
        self._max_length = row_lengths[-1]
        self._mixture = mixture
        self._pairs_per_batch = batching.sentences
        self._seed = seed
        self._augmentations = augmentations
        self._right_to_left = right_to_left
        token_count = batching.tokens
        if batching.sentences:
            window = pack_pairs(self._read_window(0)[0], self._max_length)
            tokens_per_pair = Fraction(window.target.ids.size, window.pair_count)
            row_count = math.ceil(batching.sentences * tokens_per_pair / row_lengths[0])
            token_count = row_count * row_lengths[0]
        self.shapes = [BatchShape(max(1, token_count // length), length) for length in row_lengths]

    def iterate_from(self, position: LoaderPosition) -> Iterator[tuple[Batch, LoaderPosition]]:
        """Yields the batches after `position`, each with the position that follows it."""
        start_index, pair_count = position.batch_index, position.pair_count
        with ThreadPoolExecutor(1) as executor:
            next_plans = executor.submit(self._plan_window, position.window_index)
            for window_index in itertools.count(position.window_index):
                plans = next_plans.result()
                next_plans = executor.submit(self._plan_window, window_index + 1)
                for batch_index, plan in enumerate(plans[start_index:], start_index):
                    batch = plan.packed.take_rows(plan.row_indices, plan.row_count)
                    pair_count += batch.pair_count
                    yield batch, LoaderPosition(window_index, batch_index + 1, pair_count)
                start_index = 0

    def _plan_window(self, window_index: int) -> list[_BatchPlan]:
        """Returns the window's batches in order. Shorter pairs fill those with longer rows."""
        pairs, rng = self._read_window(window_index)
        min_batch_count = round(len(pairs) / self._pairs_per_batch) if self._pairs_per_batch else 0
        long_plans: list[_BatchPlan] = []
        for shape, shorter_shape in itertools.pairwise(reversed(self.shapes)):
            if (is_long := pairs.lengths > shorter_shape.row_length).any():
                packed, pairs = pack_long_pairs(pairs, is_long, shape.row_length, shape.row_count)
                long_plans += _split_rows(packed, shape.row_count, 0, rng)
        plans = []
        if len(pairs):
            row_count, row_length = self.shapes[0]
            packed = pack_pairs(pairs, row_length)
            plans = _split_rows(packed, row_count, min_batch_count - len(long_plans), rng)
        if long_plans:
            plans += long_plans
            plans = [plans[index] for index in rng.permutation(len(plans))]
        return plans

    def _read_window(self, window_index: int) -> tuple[SequencePairs, np.random.Generator]:
        """Returns the window's shuffled pairs, and the window's random generator."""
        window_count = self._mixture.window_count
        epoch, index_in_epoch = divmod(window_index, window_count)
        window_order = np.random.default_rng([self._seed, 0, epoch]).permutation(window_count)
        rng = np.random.default_rng([self._seed, 1, window_index])
        pairs = self._mixture.read_window(epoch, int(window_order[index_in_epoch]))
        for augment in self._augmentations:
            pairs = augment(pairs, self._max_length, rng)
        if self._right_to_left:
            pairs = pairs.reverse_targets()
        return pairs.take(rng.permutation(len(pairs))), rng


def _split_rows(
    packed: Batch, row_count: int, min_batch_count: int, rng: np.random.Generator
) -> list[_BatchPlan]:
    """Assigns the rows of `packed` randomly to non-empty batches of up to `row_count` rows."""
    batch_count = max(math.ceil(packed.row_count / row_count), min_batch_count)
    # An even split avoids a small last batch, whose gradient would have a high variance.
    splits = np.array_split(rng.permutation(packed.row_count), min(batch_count, packed.row_count))
    return [_BatchPlan(packed, row_indices, row_count) for row_indices in splits]
