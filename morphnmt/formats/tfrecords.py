"""TFRecord files of `tf.train.Example`s, with token ids in the features `inputs` and `targets`.

NumPy writes and reads them, since importing TensorFlow takes seconds, and would double the memory
that preparing data or training a small model needs.
"""

import functools
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c
import numpy as np

from morphnmt.errors import UserError, annotate_disk_full_errors, prefix_user_errors
from morphnmt.formats.sequences import (
    SequencePairs,
    TokenSequences,
    concatenate_ranges,
    get_start_offsets,
)

_FEATURE_NAMES = ("inputs", "targets")
_RECORDS_PER_BLOCK = 8192
_LENGTH_HEADER, _CHECKSUM_FOOTER = struct.Struct("<Q4x"), struct.Struct("<I")
_INT64_LIST_TAG = 3 << 3 | 2  # field 3 of `Feature`, length-delimited
_VARINT_THRESHOLDS = 128 ** np.arange(1, 5)  # the smallest values that need 2 to 5 bytes


def write_records(path: Path, pairs: SequencePairs) -> None:
    """Writes `pairs` to the local file `path`, with the same bytes as TensorFlow's writer."""
    with annotate_disk_full_errors(path), path.open("wb") as file:
        for start in range(0, len(pairs), _RECORDS_PER_BLOCK):
            block = pairs.take(np.arange(start, min(start + _RECORDS_PER_BLOCK, len(pairs))))
            entries = map(_serialize_features, _FEATURE_NAMES, (block.source, block.target))
            file.write(b"".join(map(_serialize_record, *entries)))


def read_records(path: Path, expected_count: int) -> SequencePairs:
    """Returns the `expected_count` pairs in `path`. Other features are ignored."""
    try:
        content = path.read_bytes()
        offsets = np.fromiter(iterate_record_offsets(content), np.int64)
    except (FileNotFoundError, ValueError, struct.error) as error:
        raise UserError(f"{path} is corrupt or missing; prepare the data again") from error
    if len(offsets) != expected_count:
        raise UserError(
            f"{path} has {len(offsets)} pairs instead of {expected_count}; prepare the data again"
        )
    data = np.frombuffer(content, np.uint8)
    blocks = np.split(offsets, range(_RECORDS_PER_BLOCK, len(offsets), _RECORDS_PER_BLOCK))
    with prefix_user_errors(path):
        return SequencePairs.concatenate([_parse_examples(data, block) for block in blocks])


def _serialize_features(name: str, sequences: TokenSequences) -> list[bytes]:
    """Returns the entry `name` of the feature map, for each of `sequences`."""
    content, byte_counts = _encode_varints(sequences.ids)
    ends = byte_counts.cumsum()[sequences.lengths.cumsum() - 1].tolist()
    return [
        _get_feature_prefix(name, end - start) + content[start:end]
        for start, end in itertools.pairwise([0, *ends])
    ]


def _serialize_record(inputs_entry: bytes, targets_entry: bytes) -> bytes:
    features = inputs_entry + targets_entry
    example = _get_field_prefix(1, len(features)) + features
    return _get_record_header(len(example)) + example + _compute_masked_crc(example)


@functools.cache
def _get_record_header(byte_count: int) -> bytes:
    length = struct.pack("<Q", byte_count)
    return length + _compute_masked_crc(length)


@functools.cache
def _get_feature_prefix(name: str, byte_count: int) -> bytes:
    """Returns the bytes of a feature map's entry that precede its `byte_count` bytes of ids."""
    prefix = b""
    for field_number in (1, 3, 2):  # `Int64List.value`, `Feature.int64_list`, the entry's value
        prefix = _get_field_prefix(field_number, len(prefix) + byte_count) + prefix
    prefix = _get_field_prefix(1, len(name)) + name.encode() + prefix
    return _get_field_prefix(1, len(prefix) + byte_count) + prefix


@functools.cache
def _get_field_prefix(field_number: int, byte_count: int) -> bytes:
    """Returns the tag and the length of a length-delimited protobuf field."""
    return _encode_varints(np.array([field_number << 3 | 2, byte_count]))[0]


def _encode_varints(values: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Returns the non-negative `values` as concatenated varints, and the byte count of each."""
    byte_counts = 1 + np.searchsorted(_VARINT_THRESHOLDS, values, side="right")
    shifted = np.repeat(values, byte_counts) >> 7 * concatenate_ranges(0, byte_counts)
    return (shifted & 127 | (shifted > 127) << 7).astype(np.uint8).tobytes(), byte_counts


def _compute_masked_crc(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return _CHECKSUM_FOOTER.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def iterate_record_offsets(content: bytes) -> Iterator[int]:
    """Yields the offset of each record's payload, after verifying its masked CRC."""
    end = 0
    while end < len(content):
        start = end + _LENGTH_HEADER.size
        end = min(start + _LENGTH_HEADER.unpack_from(content, end)[0], len(content))
        if not content.startswith(_compute_masked_crc(content[start:end]), end):
            raise ValueError(f"checksum mismatch at offset {start}")
        end += _CHECKSUM_FOOTER.size
        yield start


def _parse_examples(data: np.ndarray, record_offsets: np.ndarray) -> SequencePairs:
    """Scans the feature maps of all records in parallel, one map entry per iteration."""
    entry_offsets, map_ends = _get_field_bounds(data, record_offsets)
    feature_offsets = {name: np.zeros_like(record_offsets) for name in _FEATURE_NAMES}
    while len(active := np.flatnonzero(entry_offsets < map_ends)):
        entry_starts, entry_offsets[active] = _get_field_bounds(data, entry_offsets[active])
        key_starts, key_ends = _get_field_bounds(data, entry_starts)
        for name, offsets in feature_offsets.items():
            key = np.frombuffer(name.encode(), np.uint8)
            prefixes = data.take(key_starts[:, None] + np.arange(len(key)), mode="clip")
            matches = (key_ends - key_starts == len(key)) & (prefixes == key).all(axis=1)
            offsets[active[matches]] = key_ends[matches]
    return SequencePairs(*(_parse_int64_lists(data, *item) for item in feature_offsets.items()))


def _parse_int64_lists(data: np.ndarray, name: str, feature_offsets: np.ndarray) -> TokenSequences:
    """Decodes the `Feature` messages at `feature_offsets`, where 0 marks a missing one."""
    list_offsets, _ = _get_field_bounds(data, feature_offsets)
    if not feature_offsets.all() or (data[list_offsets] != _INT64_LIST_TAG).any():
        raise UserError(f"a record has no int64 feature named {name!r}")
    starts, ends = _get_field_bounds(data, _get_field_bounds(data, list_offsets)[0])
    varint_bytes = data[concatenate_ranges(starts, ends - starts)]
    is_last_byte = varint_bytes < 128  # a varint has 7 bits per byte, least significant first
    byte_counts = np.diff(np.flatnonzero(is_last_byte), prepend=-1)
    shifted = (varint_bytes & 127) << 7 * concatenate_ranges(0, byte_counts)
    ids = np.add.reduceat(shifted, get_start_offsets(byte_counts))
    lengths = np.add.reduceat(is_last_byte, get_start_offsets(ends - starts))
    return TokenSequences(ids.astype(np.int32), lengths)


def _get_field_bounds(data: np.ndarray, tag_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the start and end offsets of the length-delimited fields at `tag_offsets`."""
    starts, lengths = tag_offsets + 1, np.zeros_like(tag_offsets)
    is_active = np.ones_like(tag_offsets)
    for shift in range(0, 32, 7):
        varint_bytes = data[starts]
        lengths += is_active * (varint_bytes & 127) << shift
        starts, is_active = starts + is_active, is_active & varint_bytes >> 7
    return starts, starts + lengths
