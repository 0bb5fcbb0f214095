"""Times `evaluate` beside sacreBLEU's command, and the opening of its report in Chromium.

    PYTHONPATH=tests python benchmarks/evaluating.py --reference=newstest2016.de \\
        --source=newstest2016.en --hypothesis=output.de --language=de --workdir=runs/evaluating

It derives 10 systems from the hypotheses by deleting one random word of each line, so that few
lines are equal. It exits with an error if a score or a p-value differs from sacreBLEU's.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import app, flags
from processes import MORPHNMT_COMMAND

from morphnmt.text.lines import normalize_line, open_line_writer, read_lines

from support.browser import start_browser

_REFERENCE = flags.DEFINE_string("reference", None, "The reference file.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "The source file.", required=True)
_HYPOTHESES = flags.DEFINE_multi_string("hypothesis", None, "A translation.", required=True)
_LANGUAGE = flags.DEFINE_string("language", None, "The target language.", required=True)
_WORKDIR = flags.DEFINE_string("workdir", None, "The directory for the files.", required=True)
_PARTS = flags.DEFINE_list("parts", ["scores", "report", "browser"], "The benchmarks to run.")
_SYSTEM_COUNT = 10
_LOAD_COUNT = 3
_STARTUP_SECONDS = 15


def main(argv: list[str]) -> None:
    """Prints CPU seconds for the commands, and wall-clock and CPU seconds for the page."""
    workdir = Path(_WORKDIR.value).resolve()
    # Unlike sacreBLEU, `evaluate` normalizes its input.
    reference = _write_lines(workdir / "reference", list(read_lines(Path(_REFERENCE.value))))
    systems = [_write_system(workdir, index) for index in range(_SYSTEM_COUNT)]
    command = [*MORPHNMT_COMMAND, "evaluate", f"--reference={reference}", "--json"]
    command += [f"--hypothesis={path}" for path in systems]
    if "scores" in _PARTS.value:
        records = list(map(json.loads, _run_timed("evaluate", command).splitlines()))
        peer = [sys.executable, "-m", "sacrebleu", reference, "-i", *systems, "-m", "bleu", "chrf"]
        peer += ["--format=text", "--width=10"]  # its JSON encoder fails on NumPy 2's float32
        table = _run_timed("sacrebleu --paired-bs", [*peer, "--paired-bs"])
        _run_timed("sacrebleu without a test", peer)
        _check_scores([record[name] for record in records for name in ("bleu", "chrf")], table)
    if "report" in _PARTS.value:
        command += [f"--source={_SOURCE.value}", f"--language={_LANGUAGE.value}"]
        _run_timed("evaluate --report_dir", [*command, f"--report_dir={workdir}"])
    if "browser" in _PARTS.value:
        _time_page(workdir / "report.html")


def _check_scores(scores: list[dict[str, Any]], table: str) -> None:
    actual = [f"{x['score']:.10f}" for x in scores]
    actual += [f"{x['p_value']:.4f}" for x in scores if x["p_value"] is not None]
    expected = re.findall(r"([\d.]+) \([\d.]+ ±", table) + re.findall(r"\(p = ([\d.]+)\)", table)
    if actual != expected:
        sys.exit(f"expected the scores and p-values {expected}, got {actual}")
    print(f"All {len(actual)} scores and p-values are equal.")


def _write_system(workdir: Path, index: int) -> str:
    generator, lines = random.Random(index), []
    for line in read_lines(Path(_HYPOTHESES.value[index % len(_HYPOTHESES.value)])):
        if words := line.split():
            del words[generator.randrange(len(words))]
        lines.append(" ".join(words))
    return _write_lines(workdir / f"system{index}", lines)


def _write_lines(path: Path, lines: list[str]) -> str:
    with open_line_writer(path) as write_lines:
        write_lines(list(map(normalize_line, lines)))
    return str(path)


def _run_timed(label: str, command: Sequence[str]) -> str:
    start = os.times()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    end = os.times()
    seconds = end.children_user + end.children_system - start.children_user - start.children_system
    print(f"{label}: {seconds:.1f} CPU seconds", flush=True)
    return output


def _time_page(path: Path) -> None:
    """The script renders the first sentences before the load event."""
    for _ in range(_LOAD_COUNT):
        with start_browser() as browser:
            time.sleep(_STARTUP_SECONDS)  # Chromium's start-up continues in the background
            browser.get(path.as_uri())
            script = "return performance.getEntriesByType('navigation')[0].loadEventEnd / 1000"
            seconds = browser.execute_script(script)
            browser.execute_cdp_cmd("Performance.enable", {})
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        cpu_seconds = next(x["value"] for x in metrics if x["name"] == "ProcessTime")
        print(
            f"Opening {path.stat().st_size / 1e6:.1f} MB: {seconds:.2f} seconds, "
            f"{cpu_seconds:.2f} CPU seconds in the renderer"
        )


if __name__ == "__main__":
    app.run(main)
