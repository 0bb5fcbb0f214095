"""The schema of `shortlist.npz` in a model directory."""

import io
import zipfile
from pathlib import Path

import msgspec
import numpy as np
from msgspec import field

from morphnmt.errors import UserError
from morphnmt.formats.layout import SHORTLIST_FILE
from morphnmt.formats.records import Record, parse_record
from morphnmt.storage.files import read_file, write_file

_VALUES_BEFORE_FORMAT_8 = {"common_count": 1024, "ids_per_token": 8, "is_default": False}


class ShortlistRecord(Record, frozen=True):
    """The arrays of the archive, for V subwords with N target candidates each."""

    vocabulary_fingerprint: str = field(name="vocabulary")
    ids_by_frequency: np.ndarray = field(name="by_frequency")
    """int32 [V]: the special ids, then the others in descending order of target frequency."""
    target_ids_VN: np.ndarray = field(name="partners_VP")
    """int32: the target subwords that each source subword makes most probable."""
    probabilities_VN: np.ndarray = field(name="chances_VP")
    """float32: how much source subword v adds to P(the target contains `target_ids_VN[v, n]`)."""
    common_count: int
    """The number of `ids_by_frequency` that every sentence's shortlist has."""
    ids_per_token: int
    """The number of other ids for each position of the padded source."""
    is_default: bool
    """Whether the shortlist passed the test on the dev set, which makes it the default."""


def write_shortlist_record(model_dir: Path, record: ShortlistRecord) -> None:
    """Replaces the shortlist of `model_dir` atomically."""
    arrays = {x.encode_name: getattr(record, x.name) for x in msgspec.structs.fields(record)}
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    write_file(model_dir / SHORTLIST_FILE, content.getvalue())


def read_shortlist_record(model_dir: Path) -> ShortlistRecord:
    """Returns the shortlist of `model_dir`, or raises `UserError` if it is missing or corrupt."""
    path = model_dir / SHORTLIST_FILE
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(read_file(path)), allow_pickle=False) as archive:
            arrays = {name: x if x.ndim else x.item() for name, x in archive.items()}
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise UserError(f"{path} is corrupt: {error}") from error
    return parse_record(_VALUES_BEFORE_FORMAT_8 | arrays, ShortlistRecord, path)
