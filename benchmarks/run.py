"""Measures speed and memory against Sockeye, Marian and CTranslate2, one system at a time.

    python benchmarks/run.py --corpora=corpora --workdir=runs/benchmarks [--parts=training,gru]

Results accumulate in results.json in --workdir, so the parts can run separately.
benchmarks/README.md describes the method.
"""

import shutil

import commands
import decoding
import input_scaling
import peers
import sockeye_decoding
import time_to_quality
import training
from absl import app, flags
from results import ResultTable
from workdir import Workdir

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.settings import check_choice
from morphnmt.storage import parse_path

_BENCHMARK_BY_PART = {
    "training": training.benchmark_transformers,
    "gru": training.benchmark_gru,
    "quality": time_to_quality.benchmark_time_to_quality,
    "sockeye": sockeye_decoding.benchmark_sockeye_decoding,
    "scaling": input_scaling.benchmark_input_scaling,
    "decoding": decoding.benchmark_throughput,
    "latency": decoding.benchmark_latency,
    "commands": commands.benchmark_commands,
}
_CORPORA = flags.DEFINE_string(
    "corpora", None, "The directory that contains multi30k, mix and newstest.", required=True
)
_WORKDIR = flags.DEFINE_string(
    "workdir", None, "The directory for data, models and results.", required=True
)
_PARTS = flags.DEFINE_list(
    "parts", list(_BENCHMARK_BY_PART), "The benchmarks to run. If empty, only print the results."
)
_OUTPUT = flags.DEFINE_string("output", None, "A path to copy results.json to.")


def main(argv: list[str]) -> None:
    """Runs the benchmarks in --parts, and prints all results as a Markdown table."""
    with handle_user_errors():
        for part in _PARTS.value:
            check_choice("--parts", part, _BENCHMARK_BY_PART)
        corpora_directory, path = (parse_path(x.value).resolve() for x in (_CORPORA, _WORKDIR))
        workdir = Workdir(path, corpora_directory, peers.install_peers())
        path.mkdir(parents=True, exist_ok=True)
        table = ResultTable(path / "results.json")
        for part in _PARTS.value:
            for row in _BENCHMARK_BY_PART[part](workdir):
                table.add_row(row)
        print(table.to_markdown())
        if _OUTPUT.value:
            shutil.copy(table.path, parse_path(_OUTPUT.value))


if __name__ == "__main__":
    app.run(main)
