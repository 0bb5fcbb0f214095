"""Measures how the time and memory of `translate` change with ten times the input."""

from collections.abc import Iterator

from absl import flags
from processes import MORPHNMT_COMMAND, measure_commands
from results import MORPHNMT_LABEL, ResultRow
from workdir import Workdir

from morphnmt.text.lines import open_line_writer

_LINE_COUNT = flags.DEFINE_integer("scaling_lines", 2000, "The line count of the smaller input.")
_TARGET_RATIO = 0.9  # 1, minus the noise of single runs


def benchmark_input_scaling(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the time per line and the peak memory for both input sizes."""
    command = [
        *(*MORPHNMT_COMMAND, "translate", f"--model_dir={workdir.get_tiny_model(MORPHNMT_LABEL)}"),
        *("--input=scaling.en", "--output=scaling.de"),
    ]
    # `translate` deduplicates its input, so the lines must be distinct.
    distinct_lines = list(dict.fromkeys(workdir.read_corpus_lines("multi30k", "train")))
    large_input = distinct_lines[: 10 * _LINE_COUNT.value]
    small_input = large_input[::10]

    def measure_translate(lines: list[str]) -> dict[str, float]:
        with open_line_writer(workdir.path / "scaling.en") as write:
            write(lines)
        return measure_commands([command], workdir.path)

    measure_translate(small_input)  # fills the compilation cache
    startup_seconds = measure_translate([])["seconds"]
    usage = {len(lines): measure_translate(lines) for lines in (large_input, small_input)}
    name = "Translating ten times the input"
    times = {f"{n:,} lines": 1000 * (x["seconds"] - startup_seconds) / n for n, x in usage.items()}
    yield ResultRow.from_costs(f"{name}, ms per line after start-up", times, _TARGET_RATIO)
    memory = {f"{n:,} lines": x["megabytes"] for n, x in usage.items()}
    yield ResultRow.from_costs(f"{name}, peak MB", memory, _TARGET_RATIO)
