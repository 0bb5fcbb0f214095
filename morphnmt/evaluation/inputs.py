"""Reads and aligns the references and hypotheses of `evaluate`.

All text is first copied to temporary files, so that it is validated before the slow scoring starts,
and can be read repeatedly without being held in memory.
"""

import contextlib
import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from morphnmt.corpora.parsers.input_file import Format, InputFile, open_input
from morphnmt.corpora.parsers.segments import Role, SegmentKey, align_segments, load_segments
from morphnmt.corpora.readers import read_side
from morphnmt.errors import LineCountError, UserError
from morphnmt.storage import parse_path
from morphnmt.text.languages import LanguagePair
from morphnmt.text.lines import normalize_line

_log = logging.getLogger(__name__)

Input = str | list[str]
"""The path of a file, or the lines of one translation."""

MAX_SEGMENT_CHARACTERS = 100_000
MAX_TOTAL_SEGMENTS = 4_000_000
MAX_TOTAL_CHARACTERS = 500_000_000
MAX_TRANSLATIONS = 200

_TOKENIZED_LINE_THRESHOLD = 100  # as in sacreBLEU


@dataclass
class Translation:
    """One reference or hypothesis. Iterating over it yields its first `line_count` lines."""

    name: str | None
    """The path, with the system if the file has several. None for a list of lines."""
    copy_path: Path
    line_count: int = 0
    min_line_count: int = 0
    """The number of lines without trailing blank ones."""
    tokenized_line_count: int = 0

    def __iter__(self) -> Iterator[str]:
        with self.copy_path.open(encoding="utf-8", errors="surrogatepass") as file:
            yield from (line[:-1] for line in itertools.islice(file, self.line_count))


@dataclass(frozen=True)
class Inputs:
    """Aligned translations with equal line counts."""

    references: list[Translation]
    systems: list[Translation]

    def warn_if_tokenized(self) -> None:
        """Logs sacreBLEU's warning once if any system appears to be tokenized."""
        systems = [x for x in self.systems if x.tokenized_line_count >= _TOKENIZED_LINE_THRESHOLD]
        if systems:
            _log.warning(
                f"{systems[0].name or 'A hypothesis'} has {systems[0].tokenized_line_count:,} "
                "lines that end in a tokenized period ('.'). It looks like you forgot to "
                "detokenize your test data, which may hurt your score. To score tokenized text, "
                "pass --tokenize=none."
            )


@contextlib.contextmanager
def open_inputs(
    references: Sequence[Input], hypotheses: Sequence[Input], languages: LanguagePair
) -> Iterator[Inputs]:
    """Yields all translations in the order of the first reference, without surplus blank lines.

    Files of the same format with segment ids are aligned by id, and all others by position.
    """
    with tempfile.TemporaryDirectory(prefix="morphnmt-evaluate-") as directory:
        reader = _InputReader(Path(directory), languages)
        inputs = Inputs(
            [x for value in references for x in reader.read_input(value, "reference")],
            [x for value in hypotheses for x in reader.read_input(value, "hypothesis")],
        )
        _equalize_line_counts(inputs)
        yield inputs


class _InputReader:
    """Copies translations to `directory`, within the limits on their total size."""

    def __init__(self, directory: Path, languages: LanguagePair) -> None:
        self._directory = directory
        self._languages = languages
        self._translation_count = self._segment_count = self._character_count = 0
        self._first_reference: tuple[Format, Path, list[SegmentKey]] | None = None

    def read_input(self, value: Input, role: Role) -> list[Translation]:
        if not isinstance(value, str):
            return [self._copy_lines(None, value)]
        with open_input(parse_path(value)) as file:
            if file.format in (Format.SGML, Format.WMT_XML):
                return list(self._read_segments(value, file, role))
            return [self._copy_lines(value, self._read_lines(file, role))]

    def _read_lines(self, file: InputFile, role: Role) -> Iterable[str]:
        if file.format in (Format.OTHER_XML, Format.TBX) or (
            role == "hypothesis" and file.format is Format.TMX
        ):
            raise UserError(f"{file.path} is {file.format.value}, so it cannot be a {role}")
        if role == "hypothesis" and file.suffix != ".csv":
            return file.read_lines()
        return read_side(file, "target", self._languages)

    def _read_segments(self, name: str, file: InputFile, role: Role) -> Iterator[Translation]:
        texts = load_segments(file, role, self._languages[1])
        for system, segments in texts.items():
            if not self._translation_count:
                self._first_reference = file.format, file.path, list(segments)
            label = f"{name}:{system}" if len(texts) > 1 else name
            lines: Iterable[str] = segments.values()
            if self._first_reference and self._first_reference[0] is file.format:
                _, first_path, keys = self._first_reference
                lines = align_segments(
                    label, segments, first_path, keys, file.format is Format.SGML
                )
            yield self._copy_lines(label, lines)

    def _copy_lines(self, name: str | None, lines: Iterable[str]) -> Translation:
        self._translation_count += 1
        translation = Translation(name, self._directory / str(self._translation_count))
        with translation.copy_path.open("w", encoding="utf-8", errors="surrogatepass") as file:
            for line in lines:
                translation.line_count += 1
                self._check_limits(translation, line)
                if line := normalize_line(line):
                    translation.min_line_count = translation.line_count
                    translation.tokenized_line_count += line.endswith(" .")
                file.write(f"{line}\n")
        return translation

    def _check_limits(self, translation: Translation, line: str) -> None:
        self._segment_count += 1
        self._character_count += len(line)
        if len(line) > MAX_SEGMENT_CHARACTERS:
            limit = f"{MAX_SEGMENT_CHARACTERS:,} characters per segment"
        elif self._segment_count > MAX_TOTAL_SEGMENTS:
            limit = f"{MAX_TOTAL_SEGMENTS:,} segments in all references and hypotheses"
        elif self._character_count > MAX_TOTAL_CHARACTERS:
            limit = f"{MAX_TOTAL_CHARACTERS:,} characters in all references and hypotheses"
        elif self._translation_count > MAX_TRANSLATIONS:
            limit = f"{MAX_TRANSLATIONS} references and hypotheses"
        else:
            return
        location = f"{translation.name or 'a list of lines'}, line {translation.line_count}"
        raise UserError(f"{location}: exceeds the limit of {limit}")


def _equalize_line_counts(inputs: Inputs) -> None:
    """Drops surplus blank lines at the end of files. Raises `UserError` for other differences."""
    translations = [*inputs.references, *inputs.systems]
    first = translations[0]
    if not first.line_count:
        raise UserError(f"{first.name} is empty")
    shortest = min(translations, key=lambda translation: translation.line_count)
    for translation in translations:
        required_count = translation.min_line_count if translation.name else translation.line_count
        if required_count > shortest.line_count or not shortest.line_count:
            raise LineCountError(_describe_line_counts(inputs))
    for translation in translations:
        translation.line_count = shortest.line_count


def _describe_line_counts(inputs: Inputs) -> str:
    first, *others = [*inputs.references, *inputs.systems]
    other = next(x for x in others if x.line_count != first.line_count)
    if first.name and other.name:
        return f"{first.name} has {first.line_count} lines, but {other.name} has {other.line_count}"
    return (
        f"expected equal line counts: got {[x.line_count for x in inputs.references]} for the "
        f"references and {[x.line_count for x in inputs.systems]} for the hypotheses"
    )
