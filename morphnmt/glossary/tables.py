"""Reads a glossary from TSV or CSV."""

import itertools
from collections.abc import Iterator, Sequence

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.corpora.parsers.table_rows import SAMPLE_SIZE, Row, read_rows
from morphnmt.corpora.parsers.tables import find_header
from morphnmt.errors import UserError
from morphnmt.glossary.terms import GENDER_BY_NAME, POS_BY_NAME, Term, normalize_name
from morphnmt.text.languages import LanguagePair

_FIELD_BY_COLUMN_NAME = {
    **dict.fromkeys(["pos", "partofspeech", "wortart"], "pos"),
    **dict.fromkeys(["gender", "grammaticalgender", "genus"], "gender"),
    **dict.fromkeys(["forms", "irregularforms"], "forms"),
    **dict.fromkeys(["inflect", "inflects"], "inflect"),
}
_ORDINARY_WORDS = "input", "output", "original", "reference", "ref"  # headers only in a corpus
_INVARIANT = "invariant"
_INFLECT_BY_NAME = dict.fromkeys(["", "yes", "true", "1"], True) | dict.fromkeys(
    ["no", "false", "0", _INVARIANT], False
)


def read_table_terms(file: InputFile, languages: LanguagePair) -> Iterator[Term]:
    """Yields the term in each row. Without a header, source and target are the first two cells."""
    rows = read_rows(file)
    sample = list(itertools.islice(rows, SAMPLE_SIZE))
    layout = find_header(file, list(map(_convert_header, sample)), languages)
    source_index, target_index, column_count, header_row_count = layout or (0, 1, 0, 0)
    columns = _find_optional_columns(file, sample[header_row_count - 1]) if layout else {}
    for line_number, cells in itertools.chain(sample[header_row_count:], rows):
        try:
            if len(cells) == 2 and column_count <= 2:  # the usual row, without optional fields
                yield Term(cells[source_index], cells[target_index], line_number=line_number)
                continue
            if len(cells) < 2 or (layout and "".join(cells[column_count:]).strip()):
                delimiter = "commas or semicolons" if file.suffix == ".csv" else "tabs"
                raise UserError(
                    f"expected {column_count or 'at least 2'} cells separated by {delimiter}, "
                    f"but found {len(cells)}"
                )
            cells += [""] * (column_count - len(cells))
            fields = (
                {x: cells[i] for x, i in columns.items()} if layout else _label_cells(cells[2:])
            )
            inflect = _parse_inflect(fields.pop("inflect")) if "inflect" in fields else True
            source, target = cells[source_index], cells[target_index]
            yield Term(source, target, **fields, inflect=inflect, line_number=line_number)
        except UserError as error:
            raise UserError(f"{file.path}, line {line_number}: {error}") from error


def _convert_header(row: Row) -> Row:
    """Returns a possible header with the names that a corpus would have."""
    cells = ["?" if cell.strip().lower() in _ORDINARY_WORDS else cell for cell in row.cells]
    if cells[0].strip().lower() == "term":
        cells[0] = "source"
    return row._replace(cells=cells)


def _find_optional_columns(file: InputFile, header: Row) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, name in enumerate(map(normalize_name, header.cells)):
        if (field := _FIELD_BY_COLUMN_NAME.get(name)) and columns.setdefault(field, index) != index:
            raise UserError(
                f"{file.path}, line {header.line_number}: two columns have {field}; "
                "keep only that of the target"
            )
    return columns


def _label_cells(cells: Sequence[str]) -> dict[str, str]:
    """Returns the optional `cells` of a table without a header, by the field that each fits."""
    fields: dict[str, str] = {}
    for cell in filter(str.strip, cells):
        name = normalize_name(cell)
        fits = {
            "forms": "=" in cell,
            "inflect": name == _INVARIANT,
            "gender": name in GENDER_BY_NAME,  # before `pos`: `n` is neuter, which implies a noun
            "pos": name in POS_BY_NAME,
        }
        if not (free_fields := [x for x in fits if fits[x] and x not in fields]):
            raise UserError(
                f"{cell.strip()!r:.60} is not a part of speech, a gender, a list of forms or "
                f"'{_INVARIANT}'; to have other columns, add a header row with source and target"
            )
        fields[free_fields[0]] = cell
    return fields


def _parse_inflect(cell: str) -> bool:
    if (inflect := _INFLECT_BY_NAME.get(normalize_name(cell))) is None:
        raise UserError(f"inflect must be yes or no, not {cell.strip()!r:.60}")
    return inflect
