"""Reads sentence pairs from the two columns of a TSV or CSV file that hold them."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.corpora.parsers.table_rows import SAMPLE_SIZE, Row, read_rows
from morphnmt.errors import UserError
from morphnmt.text.languages import LanguagePair, find_language_pair, get_base_language
from morphnmt.text.locales import get_language_codes_by_name

_MAX_TITLE_ROWS = 5
_ROLE_BY_WORD = dict.fromkeys(
    "source src original input quelle quelltext ausgangstext".split(), "source"
) | dict.fromkeys(
    "target tgt trg translation translated reference ref output ziel zieltext übersetzung".split(),
    "target",
)
_GENERIC_WORDS = frozenset("text sentence sent segment string term language".split())
_NAMING_LANGUAGES = ("en", "de", "es", "fr")
_NUMBER_COLUMN_NAMES = ("id", "no", "nr")  # also the codes of three languages
_SUBTAG = re.compile(r"[a-z]{2}|\d{3}|latn|cyrl|hans|hant|arab")
_NUMBER = re.compile(r"[\W\d_]*\d(?:e[-+]?\d+)?\W*", re.IGNORECASE)


class _Label(NamedTuple):
    """The meaning of a header cell. Either field may be empty."""

    language: str = ""
    role: str = ""


class Layout(NamedTuple):
    """The columns of a table, and the number of rows before its content."""

    source_index: int
    target_index: int
    column_count: int
    header_row_count: int


def read_table(file: InputFile, languages: LanguagePair) -> Iterator[tuple[str, str]]:
    """Yields the source and target cell of each row after the header, if there is one."""
    rows = read_rows(file)
    if not (sample := list(itertools.islice(rows, SAMPLE_SIZE))):
        return
    layout = find_header(file, sample, languages) or _find_text_columns(file, sample)
    source_index, target_index, column_count, header_row_count = layout
    for line_number, cells in itertools.chain(sample[header_row_count:], rows):
        if len(cells) != column_count:
            if "".join(cells[column_count:]).strip():
                raise UserError(
                    f"{file.path}, line {line_number}: expected {column_count} cells, but found "
                    f"{_count_cells(cells)}; quote a cell that contains the delimiter"
                )
            cells += [""] * (column_count - len(cells))
        source, target = cells[source_index], cells[target_index]
        yield (
            file.normalize_segment(source, line_number),
            file.normalize_segment(target, line_number),
        )


def find_header(file: InputFile, sample: list[Row], languages: LanguagePair) -> Layout | None:
    """Returns the layout from the first row with two different labels. Titles may precede it."""
    for row_count, (line_number, cells) in enumerate(sample[: _MAX_TITLE_ROWS + 1], 1):
        labels = [_parse_label(cell, languages) for cell in cells]
        if len(set(filter(any, labels))) >= 2:
            if indices := _select_columns(labels, languages):
                _check_unambiguous(file, Row(line_number, cells), labels, indices)
                return Layout(*indices, _count_cells(cells), row_count)
            names = ", ".join(cell.strip() for cell in cells if cell.strip())
            if not languages[1]:
                raise UserError(f"select the target of {file.path} with --language: {names}")
            raise UserError(
                f"{file.path}, line {line_number}: expected columns for "
                f"{' and '.join(filter(None, languages))}, but the header has {names}"
            )
        if sum(bool(cell.strip()) for cell in cells) > 1:
            break
    return None


def _select_columns(labels: list[_Label], languages: LanguagePair) -> tuple[int, int] | None:
    """Selects by language. A column with only a role stands for the language of that role."""
    codes = tuple(label.language for label in labels)
    if languages[1] and (indices := find_language_pair(codes, languages)):
        return indices
    matches = []
    for role, language in zip(("source", "target"), languages, strict=True):
        by_language = [
            index
            for index, code in enumerate(codes)
            if language and code and get_base_language(code) == get_base_language(language)
        ]
        by_role = [
            index
            for index, label in enumerate(labels)
            if label.role == role and not (language and label.language)
        ]
        matches.append(by_language + by_role)
    return next((pair for pair in itertools.product(*matches) if pair[0] != pair[1]), None)  # type: ignore[return-value]


def _check_unambiguous(
    file: InputFile, header: Row, labels: list[_Label], indices: tuple[int, int]
) -> None:
    """Raises `UserError` if an unselected column has the language or role of a selected one."""
    for index in indices:
        field = "language" if labels[index].language else "role"
        names = [
            cell.strip()
            for other_index, (cell, label) in enumerate(zip(header.cells, labels, strict=True))
            if getattr(label, field) == getattr(labels[index], field)
            and (other_index == index or other_index not in indices)
        ]
        if len(names) > 1:
            raise UserError(
                f"{file.path}, line {header.line_number}: the columns {' and '.join(names)} have "
                f"the same {field}; rename or remove all but one"
            )


def _parse_label(cell: str, languages: LanguagePair) -> _Label:
    """Parses `en-US`, `Deutsch`, `source_text` or `Target (de)`. Other text has an empty label."""
    words = [word for word in re.findall(r"[^\W_]+", cell.lower()) if word not in _GENERIC_WORDS]
    role = next((_ROLE_BY_WORD[word] for word in words if word in _ROLE_BY_WORD), "")
    words = [word for word in words if word not in _ROLE_BY_WORD]
    if cell.rstrip().endswith((".", "!", "?")):
        return _Label()
    if not words:
        return _Label(role=role)
    codes_by_name = _get_language_codes(languages)
    language = codes_by_name.get(" ".join(words))
    if not language and (base := codes_by_name.get(words[0], get_base_language(words[0]))):
        subtags = list(filter(_SUBTAG.fullmatch, words[1:]))
        has_qualifier = len(subtags) == len(words) - 1 or cell.rstrip().endswith(")")
        is_code = not re.search(r"\w +\w", cell) or len(words) == 1 or "(" in cell
        if base in codes_by_name and has_qualifier and is_code:
            language = "-".join([base, *subtags])
    return _Label(language, role) if language else _Label()


@functools.cache
def _get_language_codes(languages: LanguagePair) -> dict[str, str]:
    """Maps lowercased language names, and two-letter and requested codes, to codes."""
    requested = [get_base_language(code) for code in languages if code]
    codes_by_name: dict[str, str] = {}
    for language in [*requested, *_NAMING_LANGUAGES]:
        codes_by_name = get_language_codes_by_name(language) | codes_by_name
    codes = {code for code in codes_by_name.values() if len(code) == 2} - {*_NUMBER_COLUMN_NAMES}
    return codes_by_name | {code: code for code in [*codes, *requested]}


def _find_text_columns(file: InputFile, sample: list[Row]) -> Layout:
    """Returns the layout of a table whose header, if any, names no languages or roles."""
    modal_cell_count = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
    title_count = next((i for i, row in enumerate(sample) if len(row.cells) > 1), 0)
    title_count = title_count if title_count <= _MAX_TITLE_ROWS else 0
    sample = sample[title_count:]
    table = itertools.zip_longest(*(row.cells[:modal_cell_count] for row in sample), fillvalue="")
    columns = {index: cells for index, cells in enumerate(table) if "".join(cells).strip()}
    text_indices = [index for index, cells in columns.items() if not _is_numeric(cells)]
    if len(text_indices) != 2:
        advice = "name the source and target column in a header row, such as `en` and `de`"
        if len(text_indices) < 2:
            advice = "a file with both sides must have a source and a target column"
        if modal_cell_count == 1 and file.suffix != ".csv":
            advice = "one file must be TMX, WMT XML, TSV, or CSV with the suffix .csv"
        raise UserError(
            f"{file.path}, line {sample[0].line_number}: expected 2 columns of text, "
            f"but found {len(text_indices)}; {advice}"
        )
    # A word above a column of numbers is a header.
    first_cells = [cells[0] for index, cells in columns.items() if index not in text_indices]
    has_header = any(cell.strip() and not _NUMBER.fullmatch(cell) for cell in first_cells)
    return Layout(text_indices[0], text_indices[1], max(columns) + 1, title_count + has_header)


def _is_numeric(cells: tuple[str, ...]) -> bool:
    values = [cell.strip() for cell in cells if cell.strip()]
    number_count = sum(len(value) < 50 and bool(_NUMBER.fullmatch(value)) for value in values)
    return 2 * number_count > len(values)


def _count_cells(cells: list[str]) -> int:
    """Returns the number of cells, without trailing blank ones."""
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())
