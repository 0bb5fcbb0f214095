import math
import shutil
from collections import Counter

import pytest

from morphnmt import UserError
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.storage.files import write_json


def test_truncated_or_corrupt_shard_error_names_the_file(tmp_path, data_dirs):
    directory = shutil.copytree(data_dirs["bpe"], tmp_path / "data")
    data = DataDirectory.open(directory)
    shard_path = directory / data.shards[0].file
    content = shard_path.read_bytes()
    first_record_size = 16 + int.from_bytes(content[:8], "little")
    for size in (len(content) - 5, first_record_size):
        shard_path.write_bytes(content[:size])
        with pytest.raises(UserError, match=f"{shard_path.name} is corrupt: it has {size} bytes"):
            DataDirectory.open(directory)
        with pytest.raises(UserError, match=shard_path.name):
            data.read_shard(0)
    shard_path.write_bytes(content[:40] + bytes([content[40] ^ 1]) + content[41:])
    with pytest.raises(UserError, match=f"{shard_path.name} is corrupt"):
        data.read_shard(0)


def test_newer_format_is_rejected(tmp_path):
    write_json(tmp_path / "manifest.json", {"format": 99, "kind": "data"})
    with pytest.raises(UserError, match="has format 99"):
        DataDirectory.open(tmp_path)


def test_length_histogram_counts_the_longer_side_of_each_pair(data_dirs):
    data = DataDirectory.open(data_dirs["bpe"])
    lengths = [x for index in range(len(data.shards)) for x in data.read_shard(index).lengths]
    assert data.length_histogram == Counter(8 * math.ceil(length / 8) for length in lengths)
