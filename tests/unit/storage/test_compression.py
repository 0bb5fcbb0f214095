"""Reading and writing compressed files."""

import bz2
import gzip
import lzma
import random

import pytest
from backports import zstd

from morphnmt import UserError
from morphnmt.storage import compression
from morphnmt.storage.compression import open_decompressed, strip_compression_suffix
from morphnmt.text.lines import open_line_writer

CODECS = {".gz": gzip, ".xz": lzma, ".bz2": bz2, ".zst": zstd}
CODEC_NAMES = {".gz": "gzip", ".xz": "xz", ".bz2": "bzip2", ".zst": "zstd"}
TEXT = "".join(f"Tür {index}\n" for index in range(1000)).encode()

for_each_suffix = pytest.mark.parametrize("suffix", CODECS)


def write_and_read(path, content):
    path.write_bytes(content)
    with open_decompressed(path) as file:
        return file.read()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.tmx.gz", "a.tmx"), ("A.TSV.ZST", "A.TSV"), ("a.gz.de", "a.gz.de"), ("xz", "xz")],
)
def test_strip_compression_suffix(name, expected):
    assert strip_compression_suffix(name) == expected


@pytest.mark.parametrize("name", ["text", "text.gz", "text.GZ", "text.Xz", "t.bz2", "t.zst"])
def test_peek_does_not_consume_content(tmp_path, name):
    codec = CODECS.get((tmp_path / name).suffix.lower())
    (tmp_path / name).write_bytes(codec.compress(TEXT) if codec else TEXT)
    with open_decompressed(tmp_path / name) as file:
        assert file.peek(4)[:4] == TEXT[:4]
        assert file.read(len(TEXT) + 1) == TEXT


@for_each_suffix
@pytest.mark.parametrize("block_bytes", [1, 7, 1 << 18])
def test_concatenated_and_padded_streams_are_all_read(tmp_path, monkeypatch, suffix, block_bytes):
    monkeypatch.setattr(compression, "COMPRESSED_BLOCK_BYTES", block_bytes)
    compress = CODECS[suffix].compress
    content = compress(TEXT) + compress(b"") + compress(b"a\n") + bytes(8) + compress(TEXT)
    assert write_and_read(tmp_path / f"f{suffix}", content + bytes(4)) == TEXT + b"a\n" + TEXT


@for_each_suffix
@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda stream: stream[:-3], id="truncated"),
        pytest.param(lambda stream: b"", id="empty"),
        pytest.param(lambda stream: TEXT, id="not compressed"),
        pytest.param(lambda stream: stream + stream[:20], id="truncated second stream"),
        pytest.param(lambda stream: stream + b"X" + stream[1:], id="invalid second stream"),
    ],
)
def test_invalid_data_error_names_file_and_format(tmp_path, suffix, damage):
    expected = f"bad{suffix} is a truncated or invalid {CODEC_NAMES[suffix]} file"
    with pytest.raises(UserError, match=expected):
        write_and_read(tmp_path / f"bad{suffix}", damage(CODECS[suffix].compress(TEXT)))


@for_each_suffix
def test_writer_compresses_by_suffix_with_a_checksum(tmp_path, suffix):
    path, line = tmp_path / f"out{suffix.upper()}", random.Random(0).randbytes(500).hex()
    with open_line_writer(path) as write_lines:
        write_lines([line])
        write_lines([""])
    content = bytearray(path.read_bytes())
    assert CODECS[suffix].decompress(content).decode() == f"{line}\n\n"
    content[len(content) // 2] ^= 1
    with pytest.raises(UserError, match="truncated or invalid"):
        write_and_read(path, content)


@for_each_suffix
def test_decompression_limit_is_exact_and_precedes_any_output(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(compression, "MAX_DECOMPRESSED_BLOCK_BYTES", 2 * len(TEXT))
    path, compress = tmp_path / f"f{suffix}", CODECS[suffix].compress
    assert write_and_read(path, compress(TEXT) * 2) == TEXT * 2
    path.write_bytes(compress(TEXT) * 2 + compress(b"\n"))
    with pytest.raises(UserError, match="decompression limit"), open_decompressed(path) as file:
        file.read(1)


@for_each_suffix
def test_repetitive_markup_larger_than_the_block_limit_is_read(tmp_path, suffix):
    unit = '<tu tuid="{0}"><tuv xml:lang="en"><seg>Page {0}</seg></tuv>{1}</tu>\n'
    properties = '<prop type="x-client">The same for each unit</prop>' * 10
    text = "".join(unit.format(index, properties) for index in range(2000)).encode()
    repeat_count = compression.MAX_DECOMPRESSED_BLOCK_BYTES // len(text) + 1
    (tmp_path / f"f{suffix}").write_bytes(CODECS[suffix].compress(text) * repeat_count)
    with open_decompressed(tmp_path / f"f{suffix}") as file:
        assert all(file.read(len(text)) == text for _ in range(repeat_count))
        assert file.read() == b""
