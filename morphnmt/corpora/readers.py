"""Reads a file that holds both sides of a corpus: TMX, WMT XML, TSV or CSV."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from morphnmt.corpora.parallel import SentencePair
from morphnmt.corpora.parsers.input_file import Format, InputFile, open_input
from morphnmt.corpora.parsers.segments import load_segments
from morphnmt.corpora.parsers.table_rows import is_table, read_csv_column
from morphnmt.corpora.parsers.tables import read_table
from morphnmt.corpora.parsers.tmx import read_tmx
from morphnmt.corpora.parsers.wmt_xml import read_wmt_pairs
from morphnmt.errors import UserError
from morphnmt.morphology.conllu import is_conllu
from morphnmt.morphology.tagging import Tagger
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.languages import LanguagePair

_log = logging.getLogger(__name__)

_READERS = {Format.TMX: read_tmx, Format.WMT_XML: read_wmt_pairs, Format.TEXT: read_table}
_SEGMENTS_PER_BLOCK = 10_000


@dataclass(frozen=True)
class CorpusFile:
    """One file with both sides of a parallel corpus. The languages select its text."""

    path: Path
    source_language: str
    target_language: str
    is_swapped: bool = False
    """Whether `read` yields the text of `target_language` first."""

    @property
    def paths(self) -> tuple[Path, Path]:
        """The path of each side."""
        return self.path, self.path

    def read(self, taggers: Sequence[Tagger | None] = (None, None)) -> Iterator[SentencePair]:
        """Yields the pairs that are not blank on both sides."""
        if any(tagger and tagger.requires_conllu for tagger in taggers):
            raise UserError(
                f"the conllu analyzer requires a file for each side, but {self.path} has both"
            )
        with open_input(self.path) as file:
            pairs = read_pairs(file, (self.source_language, self.target_language))
            yield from (pair[::-1] for pair in pairs) if self.is_swapped else pairs

    def swap_sides(self) -> "CorpusFile":
        """Returns the same file with source and target exchanged."""
        return dataclasses.replace(self, is_swapped=not self.is_swapped)

    def __str__(self) -> str:
        return str(self.path)


def read_pairs(file: InputFile, languages: LanguagePair) -> Iterator[SentencePair]:
    """Yields the pairs of `file` that are not blank. Raises `UserError` if there are none."""
    if not (read := _READERS.get(file.format)):
        raise UserError(
            f"{file.path} is {file.format.value}; "
            "a file with both sides must be TMX, WMT XML, TSV or CSV"
        )
    pairs = filter(any, read(file, languages))
    if (first_pair := next(pairs, None)) is None:
        raise UserError(f"{file.path} has no sentence pairs")
    yield first_pair
    yield from pairs


def read_side(
    file: InputFile, side: Literal["source", "target"], languages: LanguagePair
) -> Iterator[str]:
    """Yields one side of TMX or of a table, or the lines of a text file with one column."""
    if is_table(file):
        _log.warning(f"Reading the {side} column of the table {file.path}")
    elif file.format is Format.TEXT:
        return read_csv_column(file) if file.suffix == ".csv" else file.read_lines()
    pairs = read_pairs(file, languages)
    return (source if side == "source" else target for source, target in pairs)


def read_sentences(path: Path, languages: LanguagePair) -> Iterator[str]:
    """Yields the sentences of one or both sides, from a file of any format."""
    with open_input(path) as file:
        if file.format is Format.SGML:
            for segments in load_segments(file, "source").values():
                yield from segments.values()
        elif file.format is Format.TEXT and not is_table(file):
            yield from read_side(file, "source", languages)
        else:
            yield from itertools.chain.from_iterable(read_pairs(file, languages))


def read_source_blocks(path: Path | None, pipeline: Pipeline) -> Iterator[Sequence[str]]:
    """Yields blocks of the lines to translate, from `path` or from standard input for None.

    For a corpus format, they are the source segments that `evaluate` expects translations of.
    """
    source, target = pipeline.source, pipeline.target
    if path is None or is_conllu(path) or (source.tagger and source.tagger.requires_conllu):
        yield from source.read_blocks(path)
        return
    with open_input(path) as file:
        if (lines := _read_source_segments(file, (source.language, target.language))) is None:
            yield from file.read_blocks()
        else:
            yield from iter(lambda: list(itertools.islice(lines, _SEGMENTS_PER_BLOCK)), [])


def read_source_lines(path: Path, languages: LanguagePair) -> Iterator[str]:
    """Yields the lines that `translate` reads from `path`."""
    with open_input(path) as file:
        yield from _read_source_segments(file, languages) or file.read_lines()


def _read_source_segments(file: InputFile, languages: LanguagePair) -> Iterator[str] | None:
    """Returns the source segments of a corpus format, or None for plain text."""
    if file.format is Format.TMX or file.suffix in (".tsv", ".csv"):
        return read_side(file, "source", languages)
    if file.format in (Format.WMT_XML, Format.SGML):
        first_text, *_ = load_segments(file, "source", languages[1]).values()
        return iter(first_text.values())
    return None
