"""Schemas of `manifest.json` in data, model, export and analyzer directories."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

import msgspec
from msgspec import field

from morphnmt.errors import UserError
from morphnmt.formats.layout import MANIFEST_FILE
from morphnmt.formats.migrations import FORMAT_VERSION, Json, migrate_manifest
from morphnmt.formats.records import Record, parse_record, serialize_record
from morphnmt.formats.settings import (
    BatchingRecord,
    CleaningRecord,
    LimitsRecord,
    ModelConfigRecord,
    RecipeRecord,
)
from morphnmt.settings import NON_EMPTY, PositiveFloat, PositiveInt
from morphnmt.storage.files import read_json, write_json
from morphnmt.version import __version__


class AnalyzerInfo(Record, frozen=True):
    """The morphological analyzer of one side."""

    name: str
    version: str
    can_generate: bool = field(name="generates")


class ShardInfo(Record, frozen=True):
    """One TFRecord file of training pairs. Lengths and token counts include EOS."""

    file: str
    pair_count: PositiveInt = field(name="pairs")
    source_token_count: PositiveInt = field(name="source_tokens")
    target_token_count: PositiveInt = field(name="target_tokens")
    max_source_length: PositiveInt = field(name="longest_source")
    max_target_length: PositiveInt = field(name="longest_target")
    source_length_p99: PositiveInt = field(name="usual_source")
    length_histogram: list[tuple[PositiveInt, PositiveInt]]
    """(length, pair count), by the longer side rounded up to a multiple of 8. Empty if unknown."""
    lowercase_source_count: int = field(name="lowercase_sources")
    byte_count: int = field(name="bytes")
    sha256: str


class CorpusStatistics(Record, frozen=True):
    """Statistics of a model's training data, which bound its input. Lengths include EOS."""

    max_source_length: PositiveInt = field(name="longest_source")
    source_length_p99: PositiveInt = field(name="usual_source")
    length_ratio: PositiveFloat = field(name="target_per_source")
    """Target tokens per source token."""
    lowercase_fraction: float = field(name="lowercase_share")
    """The fraction of sources that start without a capital letter."""

    @classmethod
    def merge(cls, statistics: Iterable["CorpusStatistics"]) -> "CorpusStatistics":
        """Returns the maximum of each field over `statistics`."""
        return cls(*map(max, zip(*map(msgspec.structs.astuple, statistics), strict=True)))

    @property
    def max_input_length(self) -> int:
        """The longest source to translate whole. It ignores rare, very long training sources."""
        return min(self.max_source_length, max(128, 2 * self.source_length_p99))

    def get_max_target_length(self, source_length: int) -> int:
        """Returns the token limit for the translation of a source of `source_length` tokens."""
        return round(1.5 * self.length_ratio * source_length) + 10


class TrainingOrigin(Record, frozen=True, tag="training"):
    """The inputs of a training run, which must be the same when it resumes."""

    data_fingerprints: list[str]
    data_weights: list[float]
    dev_fingerprint: str
    """The fingerprint of the first dev set, which selects the best checkpoint."""
    parent_fingerprint: str | None


class AverageOrigin(Record, frozen=True, tag="average"):
    """The steps of the checkpoints that were averaged."""

    steps: list[int]


class Manifest(Record, frozen=True):
    """The fields that every manifest has. `kind` is the value of its `kind` key."""

    kind: ClassVar[str]
    vocabulary_fingerprint: str = field(name="vocabulary")
    analyzers: dict[str, AnalyzerInfo]
    """The analyzer of each side that has one, by `source` or `target`."""


class DataManifest(Manifest, frozen=True):
    """The manifest that `prepare` writes."""

    kind: ClassVar[str] = "data"
    limits: LimitsRecord
    cleaning: CleaningRecord
    shards: Annotated[list[ShardInfo], NON_EMPTY]


class ModelManifest(Manifest, frozen=True):
    """The manifest that `train` and `average` write."""

    kind: ClassVar[str] = "model"
    config: ModelConfigRecord
    recipe: RecipeRecord
    batching: BatchingRecord
    origin: TrainingOrigin | AverageOrigin
    statistics: CorpusStatistics = field(name="profile")


class ExportManifest(Manifest, frozen=True):
    """The manifest that `export` writes."""

    kind: ClassVar[str] = "export"
    precision: str
    right_to_left: bool
    statistics: CorpusStatistics = field(name="profile")


class AnalyzerManifest(Record, frozen=True):
    """The manifest that `train_analyzer` writes. Its directory has no pipeline."""

    kind: ClassVar[str] = "analyzer"
    sha256: str
    """The checksum of the archive."""


class _Header(msgspec.Struct):
    """The keys that no format may change, since they select the schema and the migrations."""

    format: PositiveInt
    kind: str


AnyManifest = TypeVar("AnyManifest", bound=Manifest | AnalyzerManifest)

_SCHEMAS: dict[str, type[Record]] = {
    schema.kind: schema
    for schema in (DataManifest, ModelManifest, ExportManifest, AnalyzerManifest)
}


def write_manifest(directory: Path, manifest: Manifest | AnalyzerManifest) -> None:
    """Writes `manifest` in the current format, with the version of morphnmt."""
    header = {"format": FORMAT_VERSION, "kind": manifest.kind, "morphnmt_version": __version__}
    write_json(directory / MANIFEST_FILE, header | serialize_record(manifest))


def read_manifest(directory: Path, schema: type[AnyManifest]) -> AnyManifest:
    """Returns the migrated manifest of `directory`. `Manifest` accepts any kind with a pipeline."""
    return read_versioned_manifest(directory, schema)[0]


def read_versioned_manifest(directory: Path, schema: type[AnyManifest]) -> tuple[AnyManifest, int]:
    """Returns the result of `read_manifest`, and the format in which `directory` is stored."""
    kinds = [kind for kind, candidate in _SCHEMAS.items() if issubclass(candidate, schema)]
    expected = f"{'an' if kinds[0][0] in 'aeiou' else 'a'} {' or '.join(kinds)} directory"
    path = directory / MANIFEST_FILE
    if not path.is_file():
        reason = f"it has no {MANIFEST_FILE}" if directory.exists() else "it does not exist"
        raise UserError(f"{directory} is not {expected}: {reason}")
    content: Json = read_json(path)
    header = parse_record(content, _Header, path)
    if header.kind not in kinds:
        raise UserError(f"{directory} is not {expected}: {MANIFEST_FILE} has kind={header.kind!r}")
    if header.format > FORMAT_VERSION:
        raise UserError(
            f"{directory} has format {header.format}, and morphnmt {__version__} reads up to "
            f"{FORMAT_VERSION}; upgrade morphnmt"
        )
    migrate_manifest(content, header.format, path)
    for key in ("format", "kind", "morphnmt_version"):
        content.pop(key, None)
    manifest = parse_record(content, _SCHEMAS[header.kind], path)
    assert isinstance(manifest, schema)
    return manifest, header.format
