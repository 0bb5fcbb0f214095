"""The table of benchmark results, and its JSON file."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphnmt.storage.files import read_json, write_json

MORPHNMT_LABEL = "morphnmt"


@dataclass(frozen=True)
class ResultRow:
    """One measurement, with a value per system. A `ratio` above 1 favors the first system."""

    name: str
    values: Mapping[str, float]
    ratio: float | None = None
    target_ratio: float | None = None

    @classmethod
    def from_speeds(
        cls, name: str, values: Mapping[str, float], target_ratio: float | None = None
    ) -> "ResultRow":
        """Returns a row whose ratio is the first value over the maximum of the others."""
        first, *others = values.values()
        return cls(name, values, first / max(others), target_ratio)

    @classmethod
    def from_costs(
        cls, name: str, values: Mapping[str, float], target_ratio: float | None = None
    ) -> "ResultRow":
        """Returns a row whose ratio is the minimum of the other values over the first."""
        first, *others = values.values()
        return cls(name, values, min(others) / first, target_ratio)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ResultRow":
        """Returns the row that `to_json` converted to `fields`."""
        return cls(fields["name"], fields["figures"], fields["ratio"], fields["target"])

    def to_json(self) -> dict[str, Any]:
        """Returns the row under its stored keys."""
        return {
            "name": self.name,
            "figures": dict(self.values),
            "ratio": self.ratio,
            "target": self.target_ratio,
        }

    def to_markdown(self) -> str:
        """Returns the row as one line of a Markdown table."""
        values = "; ".join(
            f"{system} {value:,.{0 if value >= 100 else 2}f}"
            for system, value in self.values.items()
        )
        ratio = status = ""
        if self.ratio:
            ratio = f"{self.ratio:.2f} ×"
            if target := self.target_ratio:
                status = f"{target:g} ×, {'met' if self.ratio >= target else 'missed'}"
        return f"| {self.name} | {values} | {ratio} | {status} |"


class ResultTable:
    """Rows by name, persisted in the JSON file `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        rows = map(ResultRow.from_json, read_json(path) if path.exists() else [])
        self._rows = {row.name: row for row in rows}

    def add_row(self, row: ResultRow) -> None:
        """Prints `row`, replaces any row with the same name, and saves the table."""
        print(row.to_markdown(), file=sys.stderr, flush=True)
        self._rows[row.name] = row
        write_json(self.path, [x.to_json() for x in self._rows.values()])

    def to_markdown(self) -> str:
        """Returns all rows as a Markdown table."""
        header = "| Measurement | Values | Ratio | Target |", "|---|---|---|---|"
        return "\n".join([*header, *(row.to_markdown() for row in self._rows.values())])
