"""Splits a TSV or CSV file into rows, after detecting its delimiter and quoting."""

import contextlib
import csv
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from morphnmt.corpora.parsers.input_file import InputFile, open_input
from morphnmt.errors import UserError
from morphnmt.text.lines import MAX_LINE_BYTES, split_blocks

SAMPLE_SIZE = 200
"""The number of initial rows from which the delimiter and the columns are detected."""

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\r?(?:\n|\Z)', re.IGNORECASE)
_QUOTED_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t]*+)'
_QUOTED_TSV_ROW = re.compile(rf"{_QUOTED_CELL}(?:\t{_QUOTED_CELL})*+")


class Row(NamedTuple):
    line_number: int
    cells: list[str]


def read_rows(file: InputFile) -> Iterator[Row]:
    """Yields the rows of `file` that are not blank."""
    delimiter, _ = _detect_layout(file)
    with contextlib.ExitStack() as stack:
        if delimiter == "\t":  # Its quoting is known only after a first pass.
            lines, lines_to_check = stack.enter_context(_open_lines_twice(file))
            is_quoted = _is_quoted_tsv(lines_to_check)
        else:
            lines, is_quoted = _read_lines(file), True
        if is_quoted:
            rows = _parse_quoted_rows(file, lines, delimiter)
        else:
            rows = map(Row, itertools.count(1), (line.split("\t") for line in lines))
        yield from (row for row in rows if "".join(row.cells).strip())


def is_table(file: InputFile) -> bool:
    """Returns whether `file` has a table's suffix, and several cells in most of its rows."""
    return file.suffix in (".tsv", ".csv") and _detect_layout(file)[1] > 1


def read_csv_column(file: InputFile) -> Iterator[str]:
    """Yields the unquoted cell of each row of a CSV file with one column, also if it is blank."""
    for line_number, cells in _parse_quoted_rows(file, _read_lines(file), "\t"):
        yield file.normalize_segment(" ".join(cells), line_number)


def _detect_layout(file: InputFile) -> tuple[str, int]:
    """Returns the delimiter of `file`, and the most common cell count of its initial rows."""
    delimiters = "\t;," if file.suffix == ".csv" else "\t"
    if match := _SEPARATOR_LINE.match(file.head):
        delimiters = match[1]
    text = file.head[match.end() if match else 0 :].replace("\r", "")
    lines = [line for line in text.split("\n") if line.strip()][:SAMPLE_SIZE]

    def score_delimiter(delimiter: str) -> tuple[int, int, int]:
        """Prefers equal cell counts, and then the delimiter that punctuates no sentence."""
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        rows = list(csv.reader(lines, delimiter=delimiter, quoting=quoting))  # type: ignore[arg-type]
        sizes = Counter(len(row) for row in rows if len(row) > 1).most_common(1)
        cell_count, row_count = sizes[0] if sizes else (1, 0)
        space_count = sum(cell.startswith(" ") for row in rows for cell in row)
        is_table = row_count > sum(len(row) == 1 for row in rows)
        return 100 * row_count // max(1, len(rows)), -space_count, cell_count if is_table else 1

    scores = {delimiter: score_delimiter(delimiter) for delimiter in delimiters}
    delimiter = max(scores, key=lambda candidate: scores[candidate][:2])
    return delimiter, scores[delimiter][2]


def _read_lines(file: InputFile) -> Iterator[str]:
    """Yields the lines without byte-order marks and CRs. A `sep=` line becomes blank."""
    blocks = split_blocks(file.create_utf8_reader(), str(file.path))
    lines = (
        line.replace("\ufeff", "").rstrip("\r").replace("\r", " ")
        for line in itertools.chain.from_iterable(blocks)
    )
    if _SEPARATOR_LINE.match(file.head):
        return itertools.chain([""], itertools.islice(lines, 1, None))
    return lines


@contextlib.contextmanager
def _open_lines_twice(file: InputFile) -> Iterator[tuple[Iterator[str], Iterator[str]]]:
    """Yields two iterators over the lines. The second must be finished before the first starts."""
    if file.path.is_file():
        with open_input(file.path) as second_file:
            yield _read_lines(file), _read_lines(second_file)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8") as copy:
        copy.writelines(f"{line}\n" for line in _read_lines(file))

        def read_copy() -> Iterator[str]:
            copy.seek(0)
            for line in copy:
                yield line[:-1]

        yield read_copy(), read_copy()


def _is_quoted_tsv(lines: Iterator[str]) -> bool:
    """Returns whether there are quotes, and all are well-formed quoting, as from a spreadsheet."""
    has_quotes = False
    for line in lines:
        if '"' not in line:
            continue
        has_quotes, row_lines, quote_count, length = True, [line], line.count('"'), len(line)
        while quote_count % 2:
            if (next_line := next(lines, None)) is None or length > MAX_LINE_BYTES:
                return False
            row_lines.append(next_line)
            quote_count += next_line.count('"')
            length += len(next_line) + 1
        row = "\n".join(row_lines)
        if not _QUOTED_TSV_ROW.fullmatch(row) or _are_raw_rows(row_lines):
            return False
    return has_quotes


def _are_raw_rows(lines: list[str]) -> bool:
    """Returns whether `lines` are raw rows whose unbalanced quotes happen to enclose a tab."""
    tab_counts = {line.count("\t") for line in lines}
    if len(tab_counts) > 1 or tab_counts == {0}:
        return False
    return len(lines) > 1 or "\t" not in "".join(lines[0].split('"')[::2])


def _parse_quoted_rows(file: InputFile, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    line_number = 1
    try:
        for cells in reader:
            yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{file.path}, line {line_number}: invalid CSV: {error}; "
            "a cell with a quote must be enclosed in quotes, and its own quotes doubled"
        ) from error
