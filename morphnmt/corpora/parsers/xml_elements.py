"""Streams the elements of an XML file, without access to the network or to other files."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.errors import UserError

Element = Any
"""An element of lxml, which has no type annotations."""

MAX_ELEMENT_BYTES = 32 << 20

_BLOCK_BYTES = 1 << 16
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# References to control characters, which XML 1.0 forbids, and Trados copies from Word documents.
_CONTROL_REFERENCE = re.compile(
    rb"&#(?:x0{0,4}([0-8BCEF]|1[0-9A-F])|0{0,4}([0-8]|1[124-9]|2[0-9]|3[01]));", re.IGNORECASE
)
_MAX_REFERENCE_BYTES = 10
_WORD_HYPHENS = {0x1E: b"-", 0x1F: b""}  # non-breaking and optional; other controls separate words


def read_elements(file: InputFile, *names: str) -> Iterator[Element]:
    """Yields each complete element with one of `names`, in any namespace, and then frees it."""
    from lxml import etree

    # Some tools write UTF-8 under a declaration of UTF-16, as `create_utf8_reader` does.
    is_utf8 = file.utf16_encoding or "utf-16" in file.head.partition("?>")[0][:100].lower()
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8" if is_utf8 else None,
        resolve_entities="internal",
        no_network=True,
        load_dtd=False,
        remove_comments=True,
        remove_pis=True,
    )
    pending_bytes = 0
    try:
        for block in itertools.chain(_read_blocks(file), [None]):
            if block is not None:
                parser.feed(block)
                pending_bytes += len(block)
            # Closing emits any remaining elements. It also raises the error for an undefined
            # entity, which the parser otherwise skips after a DOCTYPE.
            if block is None or parser.feed_error_log.filter_from_errors():
                parser.close()
            for _, element in parser.read_events():
                if (parent := element.getparent()) is None:
                    raise UserError(f"{file.path}: an entity must not contain <{element.tag}>")
                yield element
                pending_bytes = 0
                element.clear()
                del parent[: parent.index(element)]
            if pending_bytes > MAX_ELEMENT_BYTES:
                raise UserError(
                    f"{file.path} has no complete <{names[0]}> element "
                    f"within the limit of {MAX_ELEMENT_BYTES >> 20} MiB"
                )
    except etree.XMLSyntaxError as error:
        first_error = next(iter(parser.feed_error_log.filter_from_errors()), None)
        line, cause = (first_error.line, first_error.message) if first_error else (1, error.msg)
        raise UserError(f"{file.path}, line {line}: invalid XML: {cause.strip()}") from error


def get_local_name(element: Element) -> str:
    """Returns the name of `element` without its namespace."""
    return element.tag.rpartition("}")[2]


def get_language(element: Element) -> str:
    """Returns the language code of `element`, or "" if it has none."""
    return element.get(_XML_LANG) or element.get("lang", "")


def _read_blocks(file: InputFile) -> Iterator[bytes]:
    """Yields the content of `file`, with references to control characters replaced."""
    read, remainder = file.create_utf8_reader(), b""
    while block := read(_BLOCK_BYTES):
        data = remainder + block
        end = data.rfind(b"&", -_MAX_REFERENCE_BYTES)  # a reference may continue in the next block
        data, remainder = (data, b"") if end < 0 else (data[:end], data[end:])
        yield _CONTROL_REFERENCE.sub(_replace_reference, data)
    yield _CONTROL_REFERENCE.sub(_replace_reference, remainder)


def _replace_reference(match: re.Match[bytes]) -> bytes:
    return _WORD_HYPHENS.get(int(match[1], 16) if match[1] else int(match[2]), b" ")
