import numpy as np
import pytest

from morphnmt import UserError
from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.tfrecords import read_records, write_records
from morphnmt.input_pipeline.subword_sampling import import_tensorflow

INPUTS, TARGETS = [5, 300, 1], [70_000, 2**31 - 1, 7, 1]


def write_examples(path, examples):
    """Writes each example's features in the order of its dictionary."""
    tf = import_tensorflow()

    def serialize_feature(name, values):
        kind = "bytes" if isinstance(values[0], bytes) else "int64"
        feature = tf.train.Feature(**{f"{kind}_list": {"value": values}})
        return tf.train.Features(feature={name: feature}).SerializeToString()

    with tf.io.TFRecordWriter(str(path)) as writer:
        for features in examples:
            entries = b"".join(serialize_feature(*item) for item in features.items())
            assert len(entries) < 128  # so the length is a one-byte varint
            writer.write(bytes([1 << 3 | 2, len(entries)]) + entries)
    return path


def test_records_round_trip(tmp_path):
    sources, targets = [[], [3] * 500, [2**31 - 1]], [[127, 128], [], [16_384]]
    pairs = SequencePairs(*map(TokenSequences.from_lists, (sources, targets)))
    write_records(tmp_path / "file", pairs)
    actual = read_records(tmp_path / "file", 3)
    assert (list(actual.source), list(actual.target)) == (list(pairs.source), list(pairs.target))


@pytest.mark.parametrize("pair_count", [0, 1, 9000])
def test_bytes_equal_those_of_tensorflow(tmp_path, pair_count):
    """Ids and byte counts cover each varint boundary, and 9,000 pairs span two blocks."""
    rng, tf = np.random.default_rng(0), import_tensorflow()
    boundary_ids = [0, 2**31 - 1, *(128**power + x for power in range(1, 5) for x in (-1, 0))]
    sequences = [
        boundary_ids,
        *([3] * length for length in [*range(140), *range(16_350, 16_390)]),
        *((2 ** rng.uniform(1, 31, rng.integers(30))).astype(int).tolist() for _ in range(9000)),
    ][:pair_count]
    pairs = SequencePairs(*map(TokenSequences.from_lists, (sequences, sequences[::-1])))
    with tf.io.TFRecordWriter(str(tmp_path / "expected")) as writer:
        for source, target in zip(pairs.source, pairs.target, strict=True):
            example = tf.train.Example()
            example.features.feature["inputs"].int64_list.value[:] = source
            example.features.feature["targets"].int64_list.value[:] = target
            writer.write(example.SerializeToString(deterministic=True))
    write_records(tmp_path / "actual", pairs)
    assert (tmp_path / "actual").read_bytes() == (tmp_path / "expected").read_bytes()


def test_features_are_matched_by_whole_name_in_any_order(tmp_path):
    examples = [
        {"inputs": INPUTS, "inputs_factors": [9, 9], "targets": TARGETS},
        {"target": [9], "targets": TARGETS, "indexs": [9], "inputs": INPUTS, "t": [b"text"]},
        {"targets": TARGETS, "inputs": INPUTS},
    ]
    pairs = read_records(write_examples(tmp_path / "file", examples), 3)
    assert (list(pairs.source), list(pairs.target)) == ([INPUTS] * 3, [TARGETS] * 3)


@pytest.mark.parametrize("features", [{"inputs_factors": [9]}, {"targets": [b"text"]}])
def test_record_without_int64_targets_is_refused(tmp_path, features):
    path = write_examples(tmp_path / "file", [{"inputs": INPUTS, **features}])
    with pytest.raises(UserError, match=f"{path}: a record has no int64 feature named 'targets'"):
        read_records(path, 1)


@pytest.mark.parametrize("removed_byte_count", [1, 5, 40])
def test_truncated_file_is_refused(tmp_path, removed_byte_count):
    path = write_examples(tmp_path / "file", [{"inputs": INPUTS, "targets": TARGETS}] * 2)
    path.write_bytes(path.read_bytes()[:-removed_byte_count])
    with pytest.raises(UserError, match=f"{path} is corrupt"):
        read_records(path, 2)
