"""Opens a corpus or test set, and detects its format without consuming it."""

import codecs
import contextlib
import enum
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from morphnmt.errors import UserError
from morphnmt.morphology import conllu
from morphnmt.storage.compression import open_decompressed, strip_compression_suffix
from morphnmt.text.lines import MAX_LINE_BYTES, split_blocks


class Format(enum.Enum):
    """The format of a file. Each value is its name in messages."""

    TEXT = "plain text"
    TMX = "TMX"
    WMT_XML = "WMT XML"
    SGML = "SGML"
    TBX = "TBX"
    OTHER_XML = "XML, but neither TMX nor WMT XML"


_HEAD_BYTES = 1 << 16
_FORMAT_BY_ROOT = {
    "tmx": Format.TMX,
    "dataset": Format.WMT_XML,
    **dict.fromkeys(["mteval", "srcset", "refset", "tstset", "doc"], Format.SGML),
    **dict.fromkeys(["tbx", "martif"], Format.TBX),
}
_FORMAT_BY_SUFFIX = {
    ".tmx": Format.TMX,
    ".tbx": Format.TBX,
    ".sgm": Format.SGML,
    ".sgml": Format.SGML,
}
# A root element is followed by another tag, unlike most inline markup at the start of a sentence.
_ROOT_ELEMENT = re.compile(
    r"(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+"
    r"<(?:[\w.-]+:)?([\w.-]++)[^<>]*+>\s*(?:<|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_SEGMENT_TAG = re.compile(r"<seg\b", re.IGNORECASE)
_UTF16_BY_PREFIX = {
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0": "utf-16-le",
    b"\0<": "utf-16-be",
}
_ZIP_AND_XLS_PREFIXES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED_PREFIX = re.compile(rb"\x1f\x8b|\xfd7zXZ|BZh\d1AY&SY|\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class InputFile:
    """An open file. It may be a pipe, so it can be read only once."""

    path: Path
    stream: BinaryIO
    head: str
    """The start of the content, with undecodable bytes replaced."""
    utf16_encoding: str | None

    @property
    def suffix(self) -> str:
        """The lowercased suffix of the name, before any compression suffix."""
        return Path(strip_compression_suffix(self.path.name)).suffix.lower()

    @property
    def format(self) -> Format:
        """The format that the root element indicates, or else the suffix."""
        match = _ROOT_ELEMENT.match(self.head)
        root = match[1].lower() if match else None
        if root in _FORMAT_BY_ROOT and (root != "doc" or _SEGMENT_TAG.search(self.head)):
            return _FORMAT_BY_ROOT[root]
        is_xml = root and self.head.lstrip().startswith("<?xml")
        return _FORMAT_BY_SUFFIX.get(self.suffix, Format.OTHER_XML if is_xml else Format.TEXT)

    def read_blocks(self) -> Iterator[list[str]]:
        """Yields blocks of lines of UTF-8 text."""
        return split_blocks(self.stream.read, str(self.path))

    def read_lines(self) -> Iterator[str]:
        """Yields the lines of UTF-8 text, or the sentences of CoNLL-U."""
        if conllu.is_conllu(self.path):
            return conllu.read_text(self.path)
        return itertools.chain.from_iterable(self.read_blocks())

    def create_utf8_reader(self) -> Callable[[int], bytes]:
        """Returns a `read` function that converts UTF-16 to UTF-8. It takes over the stream."""
        if not self.utf16_encoding:
            return self.stream.read
        text = io.TextIOWrapper(self.stream, self.utf16_encoding, newline="")

        def read_utf8(size: int) -> bytes:
            try:
                return text.read(size).encode()
            except UnicodeDecodeError as error:
                raise UserError(f"{self.path} is not valid UTF-16: {error.reason}") from error

        return read_utf8

    def normalize_segment(self, text: str, line_number: int) -> str:
        """Returns the segment `text` with single spaces and no line breaks, within the limit."""
        if len(text) > MAX_LINE_BYTES // 4 and len(text.encode()) > MAX_LINE_BYTES:
            raise UserError(
                f"{self.path}, line {line_number}: "
                f"longer than the limit of {MAX_LINE_BYTES:,} bytes per segment"
            )
        return " ".join(text.replace("\ufeff", "").split())


@contextlib.contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """Yields the plain or compressed file `path`. Raises `UserError` for a spreadsheet."""
    with open_decompressed(path) as file:
        stream = io.BufferedReader(file, _HEAD_BYTES)
        head = b"" if conllu.is_conllu(path) else stream.peek()  # its reader reopens the file
        if head.startswith(_ZIP_AND_XLS_PREFIXES):
            raise UserError(
                f"{path} is a spreadsheet (.xlsx, .xls, .ods) or a ZIP archive; "
                "save it as CSV in UTF-8, or extract it"
            )
        if _COMPRESSED_PREFIX.match(head):
            raise UserError(
                f"{path} has compressed content that its name does not declare; "
                "decompress it, or add its suffix: .gz, .xz, .bz2 or .zst"
            )
        encoding = _UTF16_BY_PREFIX.get(head[:2])
        yield InputFile(path, stream, head.decode(encoding or "utf-8-sig", "replace"), encoding)


def detect_format(path: Path) -> Format:
    """Returns the format of `path`, which must not be a pipe."""
    with open_input(path) as file:
        return file.format
