"""The archive that holds a neural analyzer: one .npz file of arrays and JSON, without pickles."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from morphnmt.errors import UserError
from morphnmt.formats.records import Record, parse_record
from morphnmt.settings import NON_EMPTY

_DESCRIPTION_NAME = "description"

EditScript = tuple[str, int, str]
"""The infix to delete, the number of final letters to delete, and the ending to append."""


class TagRecord(Record, frozen=True):
    """One class of the tagger."""

    pos: str
    features: str
    fine_pos: str
    infix: str
    """The text that forms with this tag often have, and their lemmas lack: `ge`, `ne`, or none."""


class AnalyzerRecord(Record, frozen=True):
    """Everything in an archive other than its arrays."""

    language: str
    tags: Annotated[list[TagRecord], NON_EMPTY]
    endings: Annotated[list[str], NON_EMPTY]
    """The classes of the lemmatizer: what it appends to a stem."""
    edit_scripts: list[EditScript]
    """The scripts of the treebank's forms."""


def serialize_archive(record: AnalyzerRecord, arrays: Mapping[str, np.ndarray]) -> bytes:
    """Returns a compressed .npz file of `arrays` and the JSON of `record`."""
    description = np.frombuffer(msgspec.json.encode(record), np.uint8)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **{_DESCRIPTION_NAME: description, **arrays})
    return file.getvalue()


def parse_archive(archive: bytes, path: Path | str) -> tuple[AnalyzerRecord, dict[str, np.ndarray]]:
    """Inverts `serialize_archive`. `path` names the file in errors."""
    try:
        arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(archive), allow_pickle=False))
        description = msgspec.json.decode(arrays.pop(_DESCRIPTION_NAME).tobytes())
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError) as error:
        raise UserError(f"{path} is corrupt: {error}") from error
    return parse_record(description, AnalyzerRecord, Path(path)), arrays
