"""The decoding speed that an experiment stores beside a translation of a test set."""

from pathlib import Path

from morphnmt.formats.records import Record, parse_record, serialize_record
from morphnmt.storage.files import read_json, write_json


class _DecodingSpeed(Record, frozen=True):
    sentences_per_second: float


def write_decoding_speed(translation_path: Path, sentences_per_second: float) -> None:
    """Stores the speed of the system that writes `translation_path`."""
    write_json(_get_path(translation_path), serialize_record(_DecodingSpeed(sentences_per_second)))


def read_decoding_speed(translation_path: Path) -> float | None:
    """Returns the stored sentences per second, or None. Formats 1 to 6 stored no speed."""
    if not (path := _get_path(translation_path)).is_file():
        return None
    return parse_record(read_json(path), _DecodingSpeed, path).sentences_per_second


def _get_path(translation_path: Path) -> Path:
    return translation_path.parent / ".speeds" / f"{translation_path.name}.json"
