"""The fitted text pipeline, which converts raw text to token ids and back on both sides."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from morphnmt import storage
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.formats import layout
from morphnmt.formats.manifests import AnalyzerInfo
from morphnmt.formats.pipeline import (
    STAGE_SCHEMAS,
    LanguagePipelineRecord,
    PipelineRecord,
    StageRecord,
    TaggerRecord,
    VocabularyRecord,
    read_pipeline_record,
    write_pipeline_record,
)
from morphnmt.formats.records import from_record, serialize_record, to_record
from morphnmt.formats.settings import TextRecord
from morphnmt.morphology import analyzers, conllu
from morphnmt.morphology.lemma_tag import LemmaTag
from morphnmt.morphology.tagging import Tagger
from morphnmt.morphology.words import get_analyses
from morphnmt.pipeline.representations import REPRESENTATIONS, STAGES, Text
from morphnmt.pipeline.word_boundaries import WordBoundaries
from morphnmt.storage.files import read_verified_file, write_file
from morphnmt.text.factored import FactoredSubwords
from morphnmt.text.lines import normalize_line, read_blocks
from morphnmt.text.stage import Stage
from morphnmt.text.subwords import Subwords
from morphnmt.text.truecaser import Truecaser

_ANALYZER_FILES = layout.SOURCE_ANALYZER_FILE, layout.TARGET_ANALYZER_FILE


@dataclass(frozen=True)
class LanguagePipeline:
    """The stages and the vocabulary of the source or the target side."""

    language: str
    shared_stages: Sequence[Stage]
    tagger: Tagger | None
    morphology_stages: Sequence[Stage]
    subwords: Subwords
    pretokenized: bool

    @property
    def lemma_tag(self) -> LemmaTag | None:
        """The lemma-tag stage, if this side has one."""
        return next((x for x in self.morphology_stages if isinstance(x, LemmaTag)), None)

    @property
    def lowercase_words(self) -> frozenset[str]:
        """The words that are usually in lowercase, or none if this side has no truecaser."""
        truecasers = (stage for stage in self.shared_stages if isinstance(stage, Truecaser))
        return next((stage.lowercase_word_set for stage in truecasers), frozenset())

    @functools.cached_property
    def word_boundaries(self) -> WordBoundaries:
        """The subwords that join a neighbor."""
        return WordBoundaries.from_stages(self.subwords, self.morphology_stages)

    def encode(self, text: str, subwords: bool = True) -> str:
        """Returns the tokens of the raw line `text`, segmented into subwords if `subwords`."""
        return self.encode_all([text], subwords)[0]

    def encode_all(self, texts: Sequence[str], subwords: bool = True) -> list[str]:
        """Returns `encode` of each line. Analyzers are faster on a batch of lines."""
        *_, (_, lines) = self.run_stages(texts)
        if subwords and not self.pretokenized:
            return list(map(self.subwords.encode, lines))
        return lines

    def decode(self, line: str, subwords: bool = True) -> str:
        """Inverts `encode` up to normalization. Returns plain text for any token sequence."""
        line = " ".join(line.replace("\ufeff", "").split())
        if subwords and not self.pretokenized:
            line = self.subwords.decode(line)
        for stage in reversed([*self.shared_stages, *self.morphology_stages]):
            line = stage.decode(line)
        return normalize_line(line)

    def to_ids(self, text: str) -> list[int]:
        """Returns the token ids of the raw line `text`, without EOS."""
        return self.batch_to_ids([text])[0]

    def batch_to_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns `to_ids` of each line."""
        return list(map(self.subwords.to_ids, self.encode_all(texts, subwords=False)))

    def from_ids(self, ids: Iterable[int]) -> str:
        """Inverts `to_ids` up to normalization. Returns plain text for any valid ids."""
        return self.decode(self.subwords.from_ids(ids), subwords=False)

    def trace_stages(self, text: str) -> Iterator[tuple[str, str]]:
        """Yields the name of each stage, including subwords, and its output for `text`."""
        yield from ((name, line) for name, (line,) in self.run_stages([text]))
        yield "subwords", self.encode(text)

    def read_blocks(self, path: Path | None) -> Iterator[Sequence[str]]:
        """Yields blocks of input lines for `encode` from `path`, or standard input for None."""
        requires_conllu = self.tagger and self.tagger.requires_conllu
        if requires_conllu or (path and conllu.is_conllu(path)):
            return conllu.read_blocks(path)
        return read_blocks(path)

    def check_decoding(self) -> None:
        """Raises `UserError` if decoding requires an analyzer that is not installed."""
        self.decode("")

    def run_stages(self, texts: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        """Yields the name of each stage before subwords, and its output lines for `texts`."""
        yield "normalized", (lines := list(map(normalize_line, texts)))
        for stage in self.shared_stages:
            yield stage.name, (lines := list(map(stage.encode, lines)))
        if self.tagger:
            yield "tagger", (lines := self.tagger.tag_lines(lines, list(map(get_analyses, texts))))
        for stage in self.morphology_stages:
            yield stage.name, (lines := list(map(stage.encode, lines)))


@dataclass(frozen=True)
class Pipeline:
    """The pipelines of both sides, with the settings from which they were fitted."""

    settings: Text
    source: LanguagePipeline
    target: LanguagePipeline
    baseline_subwords: Subwords
    """BPE on the output of the shared stages. Filtering measures lengths with it, so that every
    representation keeps the same sentence pairs."""

    @property
    def subwords(self) -> Subwords:
        """The joint vocabulary of both sides."""
        return self.target.subwords

    @property
    def languages(self) -> list[str]:
        """The source's and the target's language code."""
        return [self.source.language, self.target.language]

    @property
    def taggers(self) -> list[Tagger | None]:
        """The source's and the target's tagger, or None for a side without one."""
        return [self.source.tagger, self.target.tagger]

    @property
    def analyzers(self) -> dict[str, AnalyzerInfo]:
        """The manifest's entry for each side that has an analyzer."""
        return {
            side: AnalyzerInfo(tagger.analyzer, tagger.version, tagger.can_generate)
            for side, tagger in zip(("source", "target"), self.taggers, strict=True)
            if tagger
        }

    def check_compatible(self, directory: Path, other: "Pipeline", other_directory: Path) -> None:
        """Raises `UserError` unless token ids mean the same text in this pipeline and `other`."""
        pipelines = self, other
        fingerprints = [pipeline.subwords.fingerprint for pipeline in pipelines]
        sides = [(pipeline.source, pipeline.target) for pipeline in pipelines]
        directions = ["-".join(pipeline.languages) for pipeline in pipelines]
        stages = [list(map(_to_comparable_record, pair)) for pair in sides]
        if directions[0] != directions[1]:
            raise UserError(
                f"{directory} has the language pair {directions[0]}, "
                f"but {other_directory} has {directions[1]}"
            )
        if fingerprints[0] != fingerprints[1]:
            reason = f"different vocabularies, with the fingerprints {' and '.join(fingerprints)}"
        elif stages[0] != stages[1]:
            reason = "different text pipelines"
        else:
            return
        raise UserError(
            f"{directory} and {other_directory} have {reason}; use prepare --reuse to share one"
        )

    def save(self, directory: Path) -> None:
        """Writes the pipeline into a data, model or export directory."""
        for tagger, name in zip(self.taggers, _ANALYZER_FILES, strict=True):
            if tagger and tagger.archive is not None:
                write_file(directory / name, tagger.archive)
        record = PipelineRecord(
            _to_language_record(self.source),
            _to_language_record(self.target),
            _save_vocabulary(self.subwords, directory / layout.SUBWORDS_FILE),
            _save_vocabulary(self.baseline_subwords, directory / layout.BASELINE_SUBWORDS_FILE),
            to_record(self.settings, TextRecord),
        )
        write_pipeline_record(directory, record)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Pipeline":
        """Returns the pipeline of the data, model or export directory at `path`."""
        directory = storage.parse_path(path)
        record, manifest = read_pipeline_record(directory)
        subwords = _load_vocabulary(record.subwords, directory / layout.SUBWORDS_FILE)
        baseline_path = directory / layout.BASELINE_SUBWORDS_FILE
        if subwords.fingerprint != manifest.vocabulary_fingerprint:
            raise UserError(
                f"{directory / layout.PIPELINE_DIRECTORY} has the vocabulary fingerprint "
                f"{subwords.fingerprint}, but {layout.MANIFEST_FILE} has "
                f"{manifest.vocabulary_fingerprint}"
            )
        with prefix_user_errors(directory / layout.PIPELINE_FILE):
            settings = from_record(record.settings, Text)
        side_records = record.source, record.target
        source, target = (
            LanguagePipeline(
                side.language,
                _load_stages(side.shared_stages, directory),
                _load_tagger(side.tagger, directory / analyzer_file) if side.tagger else None,
                _load_stages(side.morphology_stages, directory),
                subwords,
                REPRESENTATIONS[settings.representation].pretokenized,
            )
            for side, analyzer_file in zip(side_records, _ANALYZER_FILES, strict=True)
        )
        return cls(
            settings, source, target, _load_vocabulary(record.baseline_subwords, baseline_path)
        )


def _save_vocabulary(vocabulary: Subwords, path: Path) -> VocabularyRecord:
    write_file(path, vocabulary.model)
    checksum = hashlib.sha256(vocabulary.model).hexdigest()
    return VocabularyRecord(checksum, sorted(vocabulary.markers), list(vocabulary.tags))


def _load_vocabulary(record: VocabularyRecord, path: Path) -> Subwords:
    model = read_verified_file(path, record.sha256)
    if record.tags:
        return FactoredSubwords(model, record.markers, record.tags)
    return Subwords(model, record.markers)


def _load_tagger(record: TaggerRecord, archive_path: Path) -> Tagger:
    """Returns the tagger of `record`. A neural analyzer's archive is verified, but not parsed."""
    tagger = from_record(record, Tagger)
    if not analyzers.is_neural(tagger.analyzer):
        return tagger
    checksum = tagger.version[-analyzers.VERSION_CHECKSUM_LENGTH :]
    archive = read_verified_file(archive_path, checksum, analyzers.VERSION_CHECKSUM_LENGTH)
    return dataclasses.replace(tagger, archive=archive)


def _to_tagger_record(tagger: Tagger) -> TaggerRecord:
    return TaggerRecord(
        tagger.language, tagger.analyzer, tagger.version, tagger.can_generate, tagger.full_tags
    )


def _to_comparable_record(language_pipeline: LanguagePipeline) -> LanguagePipelineRecord:
    """Omits the directory of a neural analyzer, whose version identifies its weights."""
    if (tagger := language_pipeline.tagger) and analyzers.is_neural(tagger.analyzer):
        tagger = dataclasses.replace(tagger, analyzer=analyzers.NEURAL)
    return _to_language_record(dataclasses.replace(language_pipeline, tagger=tagger))


def _to_language_record(language_pipeline: LanguagePipeline) -> LanguagePipelineRecord:
    return LanguagePipelineRecord(
        language_pipeline.language,
        list(map(_to_stage_record, language_pipeline.shared_stages)),
        _to_tagger_record(language_pipeline.tagger) if language_pipeline.tagger else None,
        list(map(_to_stage_record, language_pipeline.morphology_stages)),
    )


def _to_stage_record(stage: Stage) -> StageRecord:
    return StageRecord(stage.name, serialize_record(to_record(stage, STAGE_SCHEMAS[stage.name])))


def _load_stages(records: list[StageRecord], directory: Path) -> list[Stage]:
    return [from_record(record.parse_fields(directory), STAGES[record.name]) for record in records]
