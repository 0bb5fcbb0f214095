"""Reads the XML of WMT's test sets since 2021, and selects segments as sacreBLEU does."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.corpora.parsers.xml_elements import Element, read_elements
from morphnmt.errors import UserError
from morphnmt.text.languages import LanguagePair, find_variants, is_same_language


@dataclass(frozen=True)
class DocumentText:
    """A `<src>`, `<ref>` or `<hyp>` element."""

    name: str
    """The translator or system."""
    language: str
    segments: dict[str, str]
    """The text of each segment id, in numeric order."""

    def is_in_language(self, language: str | None) -> bool:
        """Returns whether the languages match, or either is unspecified."""
        return not (language and self.language) or is_same_language(self.language, language)


@dataclass(frozen=True)
class Document:
    """A `<doc>` element."""

    id: str
    is_test_suite: bool
    source: DocumentText
    references: list[DocumentText]
    hypotheses: list[DocumentText]

    def select_references(self, language: str | None) -> list[DocumentText]:
        """Returns the references in the closest variant of `language`. A test suite has none."""
        if self.is_test_suite:
            return []
        references = [text for text in self.references if text.is_in_language(language)]
        codes = tuple(text.language for text in references)
        if language and (variants := find_variants(codes, language)):
            return [text for text in references if text.language == codes[variants[0][0]]]
        return references


def read_documents(file: InputFile) -> Iterator[Document]:
    """Yields the documents of all collections. A repeated document id gets a suffix."""
    id_counts: Counter[str] = Counter()
    for element in read_elements(file, "doc"):
        sources = _read_texts(file, element, "src", "")
        id_counts[document_id := element.get("id", "")] += 1
        yield Document(
            document_id + (f"#{id_counts[document_id]}" if id_counts[document_id] > 1 else ""),
            "testsuite" in element.attrib,
            sources[0] if sources else DocumentText("", "", {}),
            _read_texts(file, element, "ref", "translator"),
            _read_texts(file, element, "hyp", "system"),
        )


def read_wmt_pairs(file: InputFile, languages: LanguagePair) -> Iterator[tuple[str, str]]:
    """Yields each source segment with its first reference, in the order of `languages`."""
    found_directions, has_pairs = set(), False
    for document in read_documents(file):
        source = document.source
        found_directions |= {f"{source.language} to {x.language}" for x in document.references}
        for step in (1, -1):
            source_language, target_language = languages[::step]
            references = document.select_references(target_language)
            if references and source.is_in_language(source_language):
                for segment_id, text in source.segments.items():
                    translations = (reference.segments.get(segment_id) for reference in references)
                    if translation := next(filter(None, translations), None):
                        has_pairs = True
                        yield (text, translation) if step == 1 else (translation, text)
                break
    if not has_pairs:
        raise UserError(
            f"{file.path} has no references for {languages[0]} to {languages[1]}; "
            f"it has: {', '.join(sorted(found_directions)) or 'none'}"
        )


def _read_texts(
    file: InputFile, document: Element, tag: str, name_attribute: str
) -> list[DocumentText]:
    return [
        DocumentText(
            element.attrib.get(name_attribute, "") if name_attribute else "",
            element.get("lang", ""),
            _read_segments(file, element),
        )
        for element in document.iter(f"{{*}}{tag}")
    ]


def _read_segments(file: InputFile, element: Element) -> dict[str, str]:
    segments: dict[str, str] = {}
    for index, segment in enumerate(element.iter("{*}seg"), 1):
        segment_id = segment.get("id", str(index)).strip().lstrip("0") or "0"
        if segment_id in segments:
            raise UserError(f"{file.path}, line {segment.sourceline}: repeated id {segment_id}")
        segments[segment_id] = file.normalize_segment(
            "".join(segment.itertext()), segment.sourceline
        )
    return dict(sorted(segments.items(), key=lambda item: (len(item[0]), item[0])))
