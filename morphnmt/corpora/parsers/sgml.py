"""Reads the SGML of WMT's test sets until 2020, and NIST's mteval XML.

The SGML is not well-formed XML: it has bare ampersands and unquoted attributes.
"""

import html
import html.entities
import re
from collections.abc import Iterator
from typing import NamedTuple

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.errors import UserError
from morphnmt.text.lines import MAX_LINE_BYTES

_TAG = re.compile(
    r"""<(/?(?:seg|doc|srcset|refset|tstset))"""
    r"""(?=[\s/>])((?:="[^"<]*"|='[^'<]*'|[^<>])*+)>""",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""\b(\w++)\s*=\s*("[^"]*"|'[^']*'|\S+)""")
_ENTITY = re.compile(r"&(#[0-9]{1,9}|#[xX][0-9a-fA-F]{1,9}|\w{1,32});")


class SgmlSegment(NamedTuple):
    set_name: str
    """`srcset`, `refset` or `tstset`, or empty outside these elements."""
    system: str
    document_id: str
    segment_id: str | None
    text: str


def read_sgml(file: InputFile) -> Iterator[SgmlSegment]:
    """Yields the segments of `file`, with entities resolved."""
    set_name = set_system = ""
    document: dict[str, str] = {}
    tags = _read_tags(file)
    for name, attribute_text, _, line_number in tags:
        attributes = _parse_attributes(attribute_text.removesuffix("/"))
        if name.endswith("set") and not name.startswith("/"):
            set_name, set_system = name, attributes.get("refid") or attributes.get("sysid", "")
        elif name == "doc":
            document = attributes
        elif name == "seg":
            text = ""
            if not attribute_text.endswith("/"):
                next_name, _, text, _ = next(tags, ("", "", "", 0))
                if next_name != "/seg":
                    raise UserError(f"{file.path}, line {line_number}: <seg> has no </seg>")
            yield SgmlSegment(
                set_name,
                document.get("sysid", set_system),
                document.get("docid", ""),
                attributes.get("id"),
                file.normalize_segment(_ENTITY.sub(_resolve_entity, text), line_number),
            )


def _read_tags(file: InputFile) -> Iterator[tuple[str, str, str, int]]:
    """Yields each tag's name, attributes, preceding text and line number."""
    remainder, line_number = "", 1
    for lines in file.read_blocks():
        text, start = remainder + "\n".join([*lines, ""]), 0
        for match in _TAG.finditer(text):
            line_number += text.count("\n", start, match.end())
            yield match[1].lower(), match[2], text[start : match.start()], line_number
            start = match.end()
        if len(remainder := text[start:]) > MAX_LINE_BYTES:
            raise UserError(
                f"{file.path}, line {line_number}: "
                f"no SGML tag follows within the limit of {MAX_LINE_BYTES:,} characters"
            )


def _parse_attributes(text: str) -> dict[str, str]:
    return {name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(text)}


def _resolve_entity(match: re.Match[str]) -> str:
    # `html.unescape` would also resolve a known prefix of an unknown name, as in `&copyright;`.
    is_known = match[1].startswith("#") or f"{match[1]};" in html.entities.html5
    return html.unescape(match[0]) if is_known else match[0]
