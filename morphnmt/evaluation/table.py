"""A table of formatted values, and its layout as plain text."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MISSING = "–"

_GAP = "  "
_NOTE_WIDTH = 100


@dataclass(frozen=True)
class Cell:
    """A formatted value, or the reason why there is none."""

    text: str = MISSING
    deviation: str = ""
    """Follows `text`, as in ` ± 0.12`."""
    is_best: bool = False
    is_significant: bool = False
    missing_reason: str = ""


@dataclass(frozen=True)
class Column:
    """One cell per row. Adjacent columns with the same `group` have it as a common heading."""

    group: str
    title: str
    cells: Sequence[Cell]

    @property
    def widest_deviation(self) -> str:
        """The text whose width a cell without a deviation leaves blank, so that digits align."""
        return max((cell.deviation for cell in self.cells), key=len)


@dataclass(frozen=True)
class Table:
    """Label columns, followed by value columns."""

    caption: str
    label_titles: Sequence[str]
    row_labels: Sequence[Sequence[str]]
    """Each row has a label per title, or one label that spans all label columns."""
    columns: Sequence[Column]
    signatures: Mapping[str, str] = field(default_factory=dict)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each heading with the number of its columns. Empty if no column has one."""
        groups = [column.group for column in self.columns]
        return [(x, len(list(run))) for x, run in itertools.groupby(groups) if any(groups)]

    @property
    def missing_note(self) -> str:
        """The explanation of all cells without a value, or ""."""
        reasons = (cell.missing_reason for column in self.columns for cell in column.cells)
        text = " ".join(dict.fromkeys(filter(None, reasons)))
        return text and f"A dash marks a missing value. {text}"

    @property
    def full_caption(self) -> str:
        """The caption for formats that have bold text, with the `missing_note`."""
        has_best = any(cell.is_best for column in self.columns for cell in column.cells)
        sentences = [self.caption, "The best values are bold." * has_best, self.missing_note]
        return " ".join(filter(None, sentences))

    def to_text(self) -> str:
        """Returns the table with aligned columns, followed by its caption."""
        blocks = [self._format_labels()]
        for group, columns in itertools.groupby(self.columns, lambda column: column.group):
            rows = zip(*map(_format_column, columns), strict=True)
            blocks.append(_pad_lines([group, *map(_GAP.join, rows)]))
        lines = (_GAP.join(parts).rstrip() for parts in zip(*blocks, strict=True))
        notes = textwrap.fill(f"{self.caption} {self.missing_note}", _NOTE_WIDTH)
        return "\n".join(filter(None, [*lines, notes]))

    def _format_labels(self) -> list[str]:
        rows = [self.label_titles, *self.row_labels]
        full_rows = (row for row in rows if len(row) == len(self.label_titles))
        widths = [max(map(len, column)) for column in zip(*full_rows, strict=True)]
        return _pad_lines(["", *(_GAP.join(map(str.ljust, row, widths)) for row in rows)])


def _format_column(column: Column) -> list[str]:
    width = len(column.widest_deviation) + len("*")
    lines = [f"{column.title} "]
    lines += [x.text + (x.deviation + "*" * x.is_significant).ljust(width) for x in column.cells]
    return [line.rjust(max(map(len, lines))) for line in lines]


def _pad_lines(lines: list[str]) -> list[str]:
    return [line.ljust(max(map(len, lines))) for line in lines]
