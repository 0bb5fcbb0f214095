"""Writes TMX and WMT XML, and passes files through pipes."""

import contextlib
import os
from pathlib import Path
from xml.sax.saxutils import escape


def format_tmx(units, prolog='<?xml version="1.0" encoding="UTF-8"?>'):
    """Returns TMX with one unit per line from line 3. Each unit maps codes to `<seg>` content."""
    variants = (
        "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit.items())
        for unit in units
    )
    body = "".join(f"<tu>{text}</tu>\n" for text in variants)
    return f'{prolog}\n<tmx version="1.4"><header srclang="en"/><body>\n{body}</body></tmx>\n'


def write_tmx(path, pairs):
    """Writes English-German `pairs` to `path`, and returns it."""
    path.write_text(format_tmx({"en-US": escape(x), "de-DE": escape(y)} for x, y in pairs))
    return path


def format_wmt_text(tag, attributes, lines):
    """Returns a `<src>`, `<ref>` or `<hyp>` element. A line that is None has no segment."""
    segments = (
        f'<seg id="{i}">{escape(x)}</seg>\n' for i, x in enumerate(lines, 1) if x is not None
    )
    return f"<{tag} {attributes}><p>{''.join(segments)}</p></{tag}>"


def format_wmt_document(document_id, sources, references=None, systems=None, attributes=""):
    """Returns an English-German `<doc>`. `references` and `systems` map names to lines."""
    texts = [format_wmt_text("src", 'lang="en"', sources)]
    for name, lines in (references or {}).items():
        texts.append(format_wmt_text("ref", f'lang="de" translator="{name}"', lines))
    for name, lines in (systems or {}).items():
        texts.append(format_wmt_text("hyp", f'lang="de" system="{name}"', lines))
    return f'<doc id="{document_id}" origlang="en" {attributes}>{"".join(texts)}</doc>\n'


def write_wmt_xml(path, documents):
    """Writes `documents` as one collection to `path`, and returns it."""
    path.write_text(
        "<?xml version='1.0' encoding='utf-8'?>\n"
        f'<dataset id="test"><collection id="general">{"".join(documents)}</collection></dataset>'
    )
    return path


@contextlib.contextmanager
def open_pipe(text):
    """Yields the path of a pipe that holds `text`, as a shell's `<(...)` does. It must be short."""
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, text.encode())
    os.close(write_descriptor)
    try:
        yield Path(f"/dev/fd/{read_descriptor}")
    finally:
        os.close(read_descriptor)
