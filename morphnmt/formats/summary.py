"""The schema of a data directory's `summary.json`."""

from pathlib import Path

from morphnmt.formats.layout import SUMMARY_FILE
from morphnmt.formats.records import Record, parse_record, serialize_record
from morphnmt.storage.files import read_json, write_json


class PreparationSummary(
    Record,
    frozen=True,
    rename={
        "read_pair_count": "pairs_read",
        "kept_pair_count": "pairs_kept",
        "dropped_pair_counts": "pairs_dropped",
        "dev_pair_count": "dev_pairs",
        "word_type_counts": "word_types",
        "subword_token_counts": "subword_tokens",
    },
):
    """Statistics of a prepared corpus. Mappings are by side, `source` or `target`, unless noted."""

    representation: str
    analyzers: dict[str, str]
    vocab_size: int
    read_pair_count: int
    kept_pair_count: int
    dropped_pair_counts: dict[str, int]
    """The number of dropped pairs, by drop reason."""
    dev_pair_count: int
    word_type_counts: dict[str, int]
    """Distinct tokens before subword segmentation, in the kept pairs."""
    subword_token_counts: dict[str, int]
    example: dict[str, dict[str, str]]
    """The first dev pair after each stage."""

    def format_lines(self) -> list[str]:
        """Returns the summary as lines for a terminal."""
        lines = [
            f"Representation  {self.representation}, {self.vocab_size:,} symbols",
            *(f"Analyzer        {name}, for the {side}" for side, name in self.analyzers.items()),
            f"Pairs kept      {self.kept_pair_count:,} of {self.read_pair_count:,}",
            f"Pairs dropped   {_format_counts(self.dropped_pair_counts)}",
            f"Dev pairs       {self.dev_pair_count:,}",
            f"Word types      {_format_counts(self.word_type_counts)}",
            f"Subword tokens  {_format_counts(self.subword_token_counts)}",
        ]
        for side, stages in self.example.items():
            lines += [f"Example {side}", *(f"  {name:14}{line}" for name, line in stages.items())]
        return lines


def write_summary(directory: Path, summary: PreparationSummary) -> None:
    """Writes `summary` into the data directory `directory`."""
    write_json(directory / SUMMARY_FILE, serialize_record(summary))


def read_summary(directory: Path) -> PreparationSummary:
    """Returns the summary of the data directory `directory`."""
    path = directory / SUMMARY_FILE
    return parse_record(read_json(path), PreparationSummary, path)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"
