import hashlib
import itertools
from collections import Counter

import numpy as np
import pytest

from morphnmt import UserError
from morphnmt.input_pipeline import mixture
from morphnmt.input_pipeline.batches import Batching, BatchLoader, LoaderPosition
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.preprocessing.shards import Sharding

from support.batches import RandomDataset, take_batches, unpack_batch
from support.paths import FORMAT_2_DIRECTORY, FORMAT_3_DIRECTORY

LONG_DATASET = RandomDataset([900, 900], long_lengths=[*range(70, 190, 8), 1100])


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(mixture, "_MIN_WINDOW_SIZE", 1)


def create_loader(batching, seed=0, dataset=None, **options):
    return BatchLoader(
        mixture.Mixture([dataset or RandomDataset()], [1]), batching, seed, **options
    )


def load_epoch(loader):
    batches = []
    for batch, position in loader.iterate_from(LoaderPosition()):
        batches.append(batch)
        if position.pair_count >= loader.pairs_per_epoch:
            break
    return batches


def test_each_epoch_has_every_pair_once_in_batches_of_one_shape():
    batches = create_loader(Batching(tokens=240)).iterate_from(LoaderPosition())
    epochs = [[], []]
    for epoch_count, pairs in enumerate(epochs, 1):
        for batch, position in batches:
            assert {array.shape for side in batch for array in side} == {(10, 24)}
            pairs += unpack_batch(batch)
            if position.pair_count >= 600 * epoch_count:
                break
        assert Counter(pairs) == RandomDataset().count_pairs()
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("long_lengths", [(), (90, 400)])
def test_seed_and_position_determine_batches(long_lengths):
    batching, dataset = Batching(tokens=960), RandomDataset(long_lengths=long_lengths)
    expected = take_batches(create_loader(batching, 1, dataset), 16)
    assert expected[-3][1].pair_count > 600  # includes a position in the second epoch
    for step, (_, position) in enumerate(expected[:-2], 1):
        actual = take_batches(create_loader(batching, 1, dataset), 2, position)
        assert actual == expected[step : step + 2]
    assert take_batches(create_loader(batching, 2, dataset), 1) != expected[:1]


def test_sentences_sets_mean_pair_count():
    loader = create_loader(Batching(sentences=50), dataset=RandomDataset([2000]))
    pair_counts = [len(pairs) for pairs, _ in take_batches(loader, 40)]
    assert sum(pair_counts) == 2000 and min(pair_counts) >= 40 and max(pair_counts) <= 60


def test_right_to_left_reverses_only_targets():
    [(forward, _)] = take_batches(create_loader(Batching()), 1)
    [(backward, _)] = take_batches(create_loader(Batching(), right_to_left=True), 1)
    assert backward == [(source, (*target[-2::-1], target[-1])) for source, target in forward]


@pytest.mark.parametrize(
    ("batching", "expected_shapes"),
    [
        (Batching(tokens=2304), [(36, 64), (12, 192), (2, 1104)]),
        (Batching(tokens=512), [(8, 64), (2, 192), (1, 1104)]),
        (Batching(tokens=2304, row_length=1), [(2304, 1), (36, 64), (2, 1104)]),
        (Batching(tokens=2304, row_length=1100), [(2, 1100)]),
        (Batching(tokens=10**5), [(1562, 64), (520, 192), (90, 1104)]),
    ],
)
def test_long_pairs_occur_once_per_epoch_in_longer_rows(batching, expected_shapes):
    loader = create_loader(batching, dataset=LONG_DATASET)
    batches = load_epoch(loader)
    assert loader.shapes == expected_shapes
    assert {array.shape for x in batches for side in x for array in side} <= set(expected_shapes)
    assert Counter(pair for x in batches for pair in unpack_batch(x)) == LONG_DATASET.count_pairs()


def test_shorter_pairs_fill_the_batches_of_long_pairs():
    dataset = RandomDataset([3000], long_lengths=[70, 80, 700])
    batches = load_epoch(create_loader(Batching(tokens=2304, row_length=24), dataset=dataset))
    assert Counter(batch.target.ids.shape[1] for batch in batches)[704] == 1
    for batch in batches:
        assert max(np.count_nonzero(side.ids) for side in batch) > 0.9 * batch.target.ids.size


def test_few_remaining_pairs_do_not_become_a_batch():
    for pair_count in range(130, 230, 3):
        dataset = RandomDataset([pair_count], long_lengths=[200])
        batches = load_epoch(create_loader(Batching(tokens=2000, row_length=24), dataset=dataset))
        assert min(batch.target_token_count for batch in batches) > 700


def test_shapes_are_interleaved():
    dataset = RandomDataset([3000], long_lengths=[300] * 30)
    batches = load_epoch(create_loader(Batching(tokens=640), dataset=dataset))
    assert len(list(itertools.groupby(batch.target.ids.shape for batch in batches))) > 10


def test_sentences_sets_mean_pair_count_with_long_pairs():
    loader = create_loader(Batching(sentences=100), dataset=LONG_DATASET)
    assert len(loader.shapes) > 1
    assert 90 <= np.mean([batch.pair_count for batch in load_epoch(loader)]) <= 110


def test_pairs_that_resegmenting_lengthens_move_to_longer_rows():
    def lengthen_pairs(pairs, max_length, rng):
        assert max_length == 1104
        return RandomDataset([len(pairs)], long_lengths=[65, max_length]).read_shard(0)

    loader = create_loader(Batching(), dataset=LONG_DATASET, augmentations=[lengthen_pairs])
    actual = Counter(pair for batch in load_epoch(loader) for pair in unpack_batch(batch))
    expected = RandomDataset([900], long_lengths=[65, 1104]).count_pairs()
    assert actual == expected + expected


@pytest.mark.parametrize(
    ("batching", "expected"),
    [
        (Batching(tokens=1000), "dd691a68ad15f449"),
        (Batching(sentences=37), "4644360874a6a704"),
        (Batching(tokens=200, row_length=300), "7db339fc96b004c8"),
    ],
)
def test_batches_of_formats_2_and_3_are_as_recorded(monkeypatch, batching, expected):
    monkeypatch.undo()
    datasets = [DataDirectory.open(x / "data") for x in (FORMAT_2_DIRECTORY, FORMAT_3_DIRECTORY)]
    loader, digest = BatchLoader(mixture.Mixture(datasets, [1, 0.5]), batching, 1), hashlib.sha256()
    for batch, _ in itertools.islice(loader.iterate_from(LoaderPosition()), 100):
        digest.update(repr(np.shape(batch)).encode() + np.array(batch).tobytes())
    assert digest.hexdigest()[:16] == expected


@pytest.mark.parametrize(
    ("settings_class", "name"),
    [
        *((Batching, x) for x in ("tokens", "sentences", "row_length", "sampling_candidates")),
        (Sharding, "pairs_per_shard"),
    ],
)
def test_size_that_would_exhaust_memory_is_refused(settings_class, name):
    with pytest.raises(UserError, match=rf"{name}=1000000000: Expected `int` <= \d+"):
        settings_class(**{name: 10**9})
