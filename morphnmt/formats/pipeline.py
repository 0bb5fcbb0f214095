"""The schema of `pipeline/pipeline.json`, which describes a fitted text pipeline."""

from pathlib import Path
from typing import Literal

from msgspec import field

from morphnmt.errors import UserError
from morphnmt.formats.layout import PIPELINE_FILE
from morphnmt.formats.manifests import Manifest, read_versioned_manifest
from morphnmt.formats.migrations import migrate_pipeline
from morphnmt.formats.records import Record, parse_record, serialize_record
from morphnmt.formats.settings import TextRecord
from morphnmt.storage.files import read_json, write_json


class TokenizerFields(Record, frozen=True):
    pass


class MosesFields(Record, frozen=True):
    language: str


class TruecaserFields(Record, frozen=True):
    lowercase_words: list[str]
    dotless_i: bool


class SuffixSplitterFields(Record, frozen=True):
    language: str
    aggressive: bool


class EndingSplitterFields(Record, frozen=True):
    language: str
    aggressive: bool
    suffixes: list[str]


class CompoundSplitterFields(Record, frozen=True):
    fillers: list[str]
    frequencies: dict[str, int]


class LemmaTagFields(Record, frozen=True):
    language: str
    revision: Literal[1, 2]
    lexicon: dict[str, str]
    literal_tags: list[str]
    modifiers: dict[str, str]
    generator: tuple[str, str] | None
    literal_percentage: float = field(name="literal_in_training")


STAGE_SCHEMAS: dict[str, type[Record]] = {
    "tokenizer": TokenizerFields,
    "moses": MosesFields,
    "truecaser": TruecaserFields,
    "suffixes": SuffixSplitterFields,
    "endings": EndingSplitterFields,
    "compounds": CompoundSplitterFields,
    "lemma_tag": LemmaTagFields,
}
"""The schema of each stage's fields, by the stage's `name`."""


class StageRecord(Record, frozen=True):
    name: str
    fields: dict
    """JSON values, which `parse_fields` validates."""

    def parse_fields(self, directory: Path) -> Record:
        """Returns `fields` as a record of this stage's schema."""
        path = directory / PIPELINE_FILE
        if self.name not in STAGE_SCHEMAS:
            raise UserError(f"{path} has the unknown stage {self.name!r}; upgrade morphnmt")
        return parse_record(self.fields, STAGE_SCHEMAS[self.name], path)


class TaggerRecord(Record, frozen=True):
    language: str
    analyzer: str
    version: str
    can_generate: bool = field(name="generates")
    full_tags: bool = field(name="full")


class LanguagePipelineRecord(Record, frozen=True):
    language: str
    shared_stages: list[StageRecord] = field(name="shared")
    tagger: TaggerRecord | None
    morphology_stages: list[StageRecord] = field(name="morphology")


class VocabularyRecord(Record, frozen=True):
    sha256: str
    """The checksum of the sentencepiece model file."""
    markers: list[str]
    tags: list[str]


class PipelineRecord(Record, frozen=True):
    source: LanguagePipelineRecord
    target: LanguagePipelineRecord
    subwords: VocabularyRecord
    baseline_subwords: VocabularyRecord = field(name="baseline")
    settings: TextRecord = field(name="text")


def write_pipeline_record(directory: Path, record: PipelineRecord) -> None:
    """Writes `record` into the data, model or export directory `directory`."""
    write_json(directory / PIPELINE_FILE, serialize_record(record))


def read_pipeline_record(directory: Path) -> tuple[PipelineRecord, Manifest]:
    """Returns the migrated pipeline description of `directory`, and its manifest."""
    manifest, version = read_versioned_manifest(directory, Manifest)
    path = directory / PIPELINE_FILE
    content = read_json(path)
    migrate_pipeline(content, version, path)
    return parse_record(content, PipelineRecord, path), manifest
