from hypothesis import given
from hypothesis import strategies as st

from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.packing import pack_pairs, pack_pairs_with_indices

from support.batches import to_sequence_pairs, to_tuples, unpack_batch

SENTENCES = st.lists(st.integers(3, 50), max_size=11)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=40))
def test_packing_keeps_every_pair_and_returns_its_index(id_lists):
    pairs = to_sequence_pairs(id_lists)
    batch, indices = pack_pairs_with_indices(pairs, 12)
    assert sorted(indices) == list(range(len(pairs)))
    assert unpack_batch(batch) == to_tuples(pairs.take(indices))
    assert all(((side.ids == 0) == (side.segment_ids == 0)).all() for side in batch)


def test_longer_side_has_less_than_7_percent_padding(data_dirs):
    batch = pack_pairs(DataDirectory.open(data_dirs["bpe"]).read_shard(0), 48)
    assert max((side.ids > 0).mean() for side in batch) > 0.93
