"""Reads and writes lines of UTF-8 text. LF is the only line terminator."""

import contextlib
import itertools
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from morphnmt import storage
from morphnmt.errors import LineCountError, UserError
from morphnmt.storage.compression import open_compressor, open_decompressed

LineReader = Callable[[Path], Iterator[str]]

MAX_LINE_BYTES = 1 << 20
"""The maximum length of a line in UTF-8, without its LF."""

_BLOCK_BYTES = 1 << 20
_STDIN, _STDOUT, _STDERR = range(3)
# Without a byte-order mark, UTF-16 in the Latin alphabet is also valid UTF-8 with NUL characters.
_UTF16_START = re.compile(rb"\0?(?:[^\0]\0){3}")


def normalize_line(line: str) -> str:
    """Removes byte-order marks, applies NFC, collapses runs of whitespace and strips both ends.

    This is the only change to text that a round trip through the pipeline does not invert.
    """
    return " ".join(unicodedata.normalize("NFC", line.replace("\ufeff", "")).split())


def read_blocks(path: Path | None) -> Iterator[list[str]]:
    """Yields blocks of lines from `path`, or from standard input if it is None.

    A block from standard input holds the lines that are available, so interactive use works.
    """
    if _is_same_regular_file(path or _STDIN, _STDOUT):  # `>>` would feed the output back forever
        raise UserError(f"standard output is the same file as {path or 'standard input'}")
    if path is None:
        yield from split_blocks(sys.stdin.buffer.read1, "standard input")  # type: ignore[union-attr]
        return
    with open_decompressed(path) as file:
        yield from split_blocks(file.read, str(path))


def split_blocks(read: Callable[[int], bytes], file_name: str) -> Iterator[list[str]]:
    """Yields blocks of lines from `read`, which returns UTF-8 bytes, or none at the end.

    Raises `UserError`, with `file_name`, for invalid UTF-8, for a line longer than
    `MAX_LINE_BYTES`, and for text whose lines end in CR alone.
    """
    line_offset = 0
    partial_line = b""
    while block := read(_BLOCK_BYTES):
        data = partial_line + block
        _check_line_lengths(data, file_name, line_offset)
        complete_lines, newline, partial_line = data.rpartition(b"\n")
        if newline:
            lines = _decode_lines(complete_lines, file_name, line_offset)
            # The only line may have a stray CR.
            if line_offset == 0 and b"\n" not in data.rstrip():
                _check_terminators(data, file_name, max_cr_count=1)
            line_offset += len(lines)
            yield lines
    if partial_line and partial_line != "\ufeff".encode():
        lines = _decode_lines(partial_line, file_name, line_offset)
        if line_offset == 0:
            _check_terminators(partial_line, file_name, max_cr_count=0)
        yield lines


def read_lines(path: Path) -> Iterator[str]:
    """Yields the lines of the plain or compressed file `path`, without terminators."""
    return itertools.chain.from_iterable(read_blocks(path))


def read_parallel(
    first_path: Path, second_path: Path, readers: Sequence[LineReader] = (read_lines, read_lines)
) -> Iterator[tuple[str, str]]:
    """Yields the line pairs of two files. Ignores the longer file's surplus lines if all are blank.

    Raises `LineCountError` after the last pair if a surplus line has text.
    """
    pairs = itertools.zip_longest(readers[0](first_path), readers[1](second_path))
    pair_count = 0
    for line_number, (first_line, second_line) in enumerate(pairs, 1):
        if first_line is not None and second_line is not None:
            pair_count = line_number
            yield first_line, second_line
        elif normalize_line(first_line or second_line or ""):
            max_count = line_number + sum(1 for _ in pairs)
            counts = (pair_count, max_count) if first_line is None else (max_count, pair_count)
            raise LineCountError(
                f"{first_path} has {counts[0]} lines, but {second_path} has {counts[1]}"
            )


@contextlib.contextmanager
def open_line_writer(path: Path | None) -> Iterator[Callable[[list[str]], None]]:
    """Yields a function that writes lines to `path` atomically, or to standard output for None."""
    with _open_output(path) as file, open_compressor(file, path.name if path else "") as sink:

        def write_lines(lines: list[str]) -> None:
            sink.write("".join(f"{line}\n" for line in lines).encode())
            sink.flush()

        yield write_lines


@contextlib.contextmanager
def _open_output(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    elif _is_same_regular_file(path, _STDIN):
        raise UserError(f"the output {path} would overwrite the input, which is standard input")
    elif path.exists() and (not path.is_file() or _is_redirection_target(path)):
        # An atomic rename would replace the pipe, the device or the redirection's target.
        with path.open("ab") as file:
            yield file
    else:
        with storage.get_file_system(path).write_atomically(path) as file:
            yield file


def _is_redirection_target(path: Path) -> bool:
    return any(_is_same_regular_file(path, descriptor) for descriptor in (_STDOUT, _STDERR))


def _is_same_regular_file(path_or_descriptor: Path | int, descriptor: int) -> bool:
    try:
        status = os.stat(path_or_descriptor)  # noqa: PTH116
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.fstat(descriptor))
    except OSError:  # a missing file, a gs:// path or a closed descriptor
        return False


def _check_line_lengths(data: bytes, file_name: str, line_offset: int) -> None:
    start = 0
    while (end := start + MAX_LINE_BYTES + 1) <= len(data):
        if (newline_index := data.rfind(b"\n", start, end)) < 0:
            _check_terminators(data[start:end], file_name, max_cr_count=1)
            line_number = line_offset + data.count(b"\n", 0, start) + 1
            raise UserError(
                f"{file_name}, line {line_number}: "
                f"longer than the limit of {MAX_LINE_BYTES:,} bytes per line"
            )
        start = newline_index + 1


def _check_terminators(line: bytes, file_name: str, max_cr_count: int) -> None:
    """Raises `UserError` if more than `max_cr_count` CRs are inside `line`, between its ends."""
    if line.strip().count(b"\r") > max_cr_count:
        raise UserError(
            f"{file_name}: lines end in CR alone, but must end in LF or CRLF; "
            "convert the text with tr '\\r' '\\n'"
        )


def _decode_lines(block: bytes, file_name: str, line_offset: int) -> list[str]:
    if line_offset == 0 and _UTF16_START.match(block):
        raise UserError(f"{file_name}, line 1: expected UTF-8, but every other byte is 0x00")
    try:
        return block.decode().split("\n")
    except UnicodeDecodeError as error:
        line_number = line_offset + block.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{file_name}, line {line_number}: expected UTF-8, "
            f"but found the byte 0x{block[error.start]:02X}"
        ) from error
