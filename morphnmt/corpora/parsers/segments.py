"""Loads a test set whose segments have ids, from SGML or WMT XML, and aligns files by them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from morphnmt.corpora.parsers.input_file import Format, InputFile
from morphnmt.corpora.parsers.sgml import read_sgml
from morphnmt.corpora.parsers.wmt_xml import read_documents
from morphnmt.errors import LineCountError, UserError

SegmentKey = tuple[str, str]
"""The ids of a document and of a segment in it."""
Segments = dict[SegmentKey, str]
Role = Literal["source", "reference", "hypothesis"]

MAX_LOADED_SEGMENTS = 1_000_000
MAX_LOADED_CHARACTERS = 100_000_000

_SGML_SET_BY_ROLE = {"source": "srcset", "reference": "refset", "hypothesis": "tstset"}


class _SegmentStore:
    """The segments of one file by group and by translator or system, within the size limits."""

    def __init__(self, path: Path) -> None:
        self.groups: dict[str, dict[str, Segments]] = {}
        self._path = path
        self._segment_count = self._character_count = 0

    def get_segments(self, group: str, name: str) -> Segments:
        return self.groups.setdefault(group, {}).setdefault(name, {})

    def add_segment(self, group: str, name: str, key: SegmentKey, text: str) -> None:
        if key in (segments := self.get_segments(group, name)):
            raise UserError(f"{self._path} has segment {key[1]} of document {key[0]} twice")
        segments[key] = text
        self._segment_count += 1
        self._character_count += len(text) + len(key[0]) + len(key[1])
        if (
            self._segment_count > MAX_LOADED_SEGMENTS
            or self._character_count > MAX_LOADED_CHARACTERS
        ):
            raise UserError(
                f"{self._path} exceeds the limit of {MAX_LOADED_SEGMENTS:,} segments or "
                f"{MAX_LOADED_CHARACTERS:,} characters for SGML and WMT XML; use plain text"
            )


def load_segments(file: InputFile, role: Role, language: str | None = None) -> dict[str, Segments]:
    """Returns the texts in `file` that have `role`, by translator or system. There is at least one.

    `language` selects among the target languages of WMT XML.
    """
    if file.format is Format.SGML:
        return _load_sgml(file, role)
    return _load_wmt_xml(file, role, language)


def align_segments(
    path: object, segments: Segments, first_path: object, keys: Sequence[SegmentKey], is_exact: bool
) -> list[str]:
    """Returns the `segments` of `path` in the order of `keys`, which are those of `first_path`.

    Other segments are an error if `is_exact`, and are otherwise ignored.
    """
    if is_exact and len(segments) != len(keys):
        raise LineCountError(f"{first_path} has {len(keys)} lines, but {path} has {len(segments)}")
    if missing_key := next((key for key in keys if key not in segments), None):
        raise UserError(f"{path} lacks segment {missing_key[1]} of document {missing_key[0]}")
    return [segments[key] for key in keys]


def _load_sgml(file: InputFile, role: Role) -> dict[str, Segments]:
    """Uses the set for `role` if the file has one, and otherwise its last set."""
    store = _SegmentStore(file.path)
    for set_name, system, document_id, segment_id, text in read_sgml(file):
        segment_id = segment_id or str(len(store.get_segments(set_name, system)))
        store.add_segment(set_name, system, (document_id, segment_id), text)
    if not store.groups:
        raise UserError(
            f"{file.path} is SGML by its name or root element, but has no <seg> element"
        )
    return store.groups.get(_SGML_SET_BY_ROLE[role]) or store.groups.popitem()[1]


def _load_wmt_xml(file: InputFile, role: Role, language: str | None) -> dict[str, Segments]:
    """Omits test suites and segments without a reference, unless the file has no references."""
    store = _SegmentStore(file.path)
    reference_languages: set[str] = set()
    for document in read_documents(file):
        reference_languages |= {text.language for text in document.references}
        references = document.select_references(language)
        scored_ids = {key for text in references for key, line in text.segments.items() if line}
        hypotheses = [text for text in document.hypotheses if text.is_in_language(language)]
        texts = {
            "source": [document.source],
            "reference": references,
            "hypothesis": [] if document.is_test_suite else hypotheses,
        }[role]
        for text in texts:
            for segment_id, line in text.segments.items():
                store.add_segment("texts", text.name, (document.id, segment_id), line)
        for segment_id in filter(scored_ids.__contains__, document.source.segments):
            store.add_segment("scored", "", (document.id, segment_id), "")
    found_languages = ", ".join(sorted(reference_languages))
    if not language and len(reference_languages) > 1:
        raise UserError(f"select the target of {file.path} with --language: {found_languages}")
    scored_keys = list(store.get_segments("scored", ""))
    if "texts" not in store.groups or (role == "reference" and not scored_keys):
        hint = f" for {language}, only for {found_languages}" * bool(language and found_languages)
        raise UserError(f"{file.path} has no {role} segments{hint * (not scored_keys)}")
    if not scored_keys:
        return store.groups["texts"]
    return dict(_select_scored_segments(file.path, store.groups["texts"], scored_keys, role))


def _select_scored_segments(
    path: Path, texts: dict[str, Segments], keys: list[SegmentKey], role: Role
) -> Iterator[tuple[str, Segments]]:
    if len(texts) * len(keys) > MAX_LOADED_SEGMENTS:
        raise UserError(f"{path} exceeds the limit of {MAX_LOADED_SEGMENTS:,} segments for WMT XML")
    for name, segments in texts.items():
        if role == "reference":  # As in sacreBLEU, a translator's missing segments are empty.
            segments = dict.fromkeys(keys, "") | segments
        lines = align_segments(f"{path}:{name}", segments, path, keys, is_exact=False)
        yield name, dict(zip(keys, lines, strict=True))
