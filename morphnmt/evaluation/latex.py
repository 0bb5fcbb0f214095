"""Renders tables as LaTeX floats, which need the packages booktabs and graphicx."""

import re
from collections.abc import Iterator, Sequence

from morphnmt.evaluation.table import MISSING, Cell, Column, Table

_PREAMBLE = r"% Requires \usepackage{booktabs,graphicx}"
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar\allowbreak{}"}
    | {"`": r"\textasciigrave{}", "'": r"\textquotesingle{}", '"': r"\texttt{\char34}"}
    | {"[": "{[}", "*": "{*}"}  # the preceding \\ would parse either as its argument
    | {"±": r"$\pm$", MISSING: r"\textendash{}"}
)
_LIGATURE_GAP = re.compile(r"(?<=([-,]))(?=\1)")


def render_tables(tables: Sequence[Table]) -> str:
    """Returns a `table` environment for each of `tables`, to be included with `\\input`."""
    floats = ("\n".join(_render_table(table, number)) for number, table in enumerate(tables, 1))
    return "\n\n".join([_PREAMBLE, *floats]) + "\n"


def escape_text(text: str) -> str:
    """Returns LaTeX that prints `text`, with a space for each control character."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return _LIGATURE_GAP.sub(r"\\kern0pt{}", text.translate(_ESCAPES))


def _render_table(table: Table, number: int) -> Iterator[str]:
    label_count = len(table.label_titles)
    yield from (r"\begin{table}[tp]", r"\centering\small")
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{'l' * label_count}{'r' * len(table.columns)}}}"
    yield r"\toprule"
    if table.groups:
        yield from _render_groups(table.groups, label_count)
    titles = [_span_columns(1, "c", column.title) for column in table.columns]
    yield _join_cells([*map(escape_text, table.label_titles), *titles])
    yield r"\midrule"
    for index, labels in enumerate(table.row_labels):
        cells = list(map(escape_text, labels))
        if len(labels) < label_count:
            cells = [_span_columns(label_count, "l", labels[0])]
        yield _join_cells([*cells, *(_render_cell(x.cells[index], x) for x in table.columns)])
    yield from (r"\bottomrule", r"\end{tabular}}")
    sentences = [escape_text(table.full_caption)]
    sentences += [
        rf"{escape_text(title)}: {{\footnotesize {escape_text(signature)}}}."
        for title, signature in table.signatures.items()
    ]
    yield "\\caption{" + "\n  ".join(sentences) + "}"
    yield from (rf"\label{{tab:results-{number}}}", r"\end{table}")


def _render_groups(groups: list[tuple[str, int]], label_count: int) -> Iterator[str]:
    yield _join_cells([""] * label_count + [_span_columns(n, "c", text) for text, n in groups])
    end = label_count
    for _, column_count in groups:
        start, end = end + 1, end + column_count
        yield rf"\cmidrule(lr){{{start}-{end}}}"


def _render_cell(cell: Cell, column: Column) -> str:
    text = escape_text(cell.text)
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    if any(other.is_significant for other in column.cells):
        text += "$^*$" if cell.is_significant else r"\phantom{$^*$}"
    if not column.widest_deviation:
        return text
    deviation = escape_text(cell.deviation or column.widest_deviation).replace(" ", r"\,")
    deviation = rf"{{\scriptsize{deviation}}}"
    return text + (deviation if cell.deviation else rf"\phantom{deviation}")


def _span_columns(column_count: int, alignment: str, text: str) -> str:
    return rf"\multicolumn{{{column_count}}}{{{alignment}}}{{{escape_text(text)}}}"


def _join_cells(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
