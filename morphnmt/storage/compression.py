"""Reads and writes gzip, xz, bzip2 and zstd files, selected by the file name's suffix."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from backports import zstd

from morphnmt.errors import UserError

# Text compresses by a factor of 3 to 10, and TMX by up to 50. These permit a factor of 256.
COMPRESSED_BLOCK_BYTES = 256 << 10
MAX_DECOMPRESSED_BLOCK_BYTES = 64 << 20


class _Codec(NamedTuple):
    name: str
    create_decompressor: Callable[[], Any]
    open_writer: Callable[[BinaryIO], Any]


_CODECS = {
    ".gz": _Codec(
        "gzip",
        functools.partial(zlib.decompressobj, wbits=16 + zlib.MAX_WBITS),
        lambda file: gzip.GzipFile("", "wb", fileobj=file),
    ),
    ".xz": _Codec("xz", lzma.LZMADecompressor, functools.partial(lzma.LZMAFile, mode="wb")),
    ".bz2": _Codec("bzip2", bz2.BZ2Decompressor, functools.partial(bz2.BZ2File, mode="wb")),
    ".zst": _Codec(
        "zstd",
        zstd.ZstdDecompressor,
        lambda file: zstd.ZstdFile(
            file, "wb", options={zstd.CompressionParameter.checksum_flag: True}
        ),
    ),
}
COMPRESSION_SUFFIXES = tuple(_CODECS)
"""In lower case. A file name may have them in any case."""


def strip_compression_suffix(name: str) -> str:
    """Returns the file name `name` without its compression suffix, if it has one."""
    return name.rpartition(".")[0] if _find_codec(name) else name


@contextlib.contextmanager
def open_decompressed(path: Path) -> Iterator[io.BufferedReader]:
    """Yields the content of `path`, decompressed if its name has a compression suffix.

    The file is not seekable. Reading raises `UserError` if the compressed data is truncated or
    invalid, or if a block of it exceeds `MAX_DECOMPRESSED_BLOCK_BYTES`.
    """
    with path.open("rb") as file:
        if codec := _find_codec(path.name):
            blocks = _decompress_blocks(file, codec, path)
        else:  # a gs:// file has no `peek`
            blocks = iter(lambda: file.read(COMPRESSED_BLOCK_BYTES), b"")
        yield io.BufferedReader(_BlockReader(blocks))


def open_compressor(file: BinaryIO, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
    """Returns a writer to `file` that compresses as the suffix of `name` says, if at all."""
    codec = _find_codec(name)
    return codec.open_writer(file) if codec else contextlib.nullcontext(file)


def _find_codec(name: str) -> _Codec | None:
    return next((codec for suffix, codec in _CODECS.items() if name.lower().endswith(suffix)), None)


def _decompress_blocks(file: BinaryIO, codec: _Codec, path: Path) -> Iterator[bytes]:
    """Yields the output of each compressed block, after checking its size as a whole.

    `BZ2File` and `LZMAFile` are not used, because they silently stop at an invalid later stream.
    """
    error_prefix = f"{path} is a truncated or invalid {codec.name} file"
    decompressor = codec.create_decompressor()
    while data := file.read(COMPRESSED_BLOCK_BYTES):
        outputs, remaining_bytes = [], MAX_DECOMPRESSED_BLOCK_BYTES
        while data:
            if decompressor.eof:  # Another stream may follow, after padding.
                if not (data := data.lstrip(b"\0")):
                    break
                decompressor = codec.create_decompressor()
            try:
                outputs.append(decompressor.decompress(data, remaining_bytes + 1))
            except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError) as error:  # bz2: OSError
                raise UserError(f"{error_prefix}: {error}") from error
            remaining_bytes -= len(outputs[-1])
            if remaining_bytes < 0:
                raise UserError(
                    f"{path} exceeds the decompression limit of "
                    f"{MAX_DECOMPRESSED_BLOCK_BYTES >> 20} MiB for each "
                    f"{COMPRESSED_BLOCK_BYTES >> 10} KiB of compressed data; "
                    "if it is a real corpus, decompress the file first"
                )
            data = decompressor.unused_data
        yield b"".join(outputs)
    if not decompressor.eof:
        raise UserError(f"{error_prefix}: it ends before the end-of-stream marker")


class _BlockReader(io.RawIOBase):
    """A raw binary file whose content is the concatenation of `blocks`."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if byte_count := self._block.readinto(buffer):
            return byte_count
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)
