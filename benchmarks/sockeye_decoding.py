"""Measures decoding against Sockeye. Each system uses its own model, as the formats differ."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

from processes import MORPHNMT_COMMAND, call_in_subprocess, time_command
from results import MORPHNMT_LABEL, ResultRow
from translators import load_morphnmt, load_sockeye, measure_translation
from workdir import Workdir

_BATCH_SIZES = (32, 128)
_STARTUP_RUN_COUNT = 3


def benchmark_sockeye_decoding(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the speed, BLEU, memory and start-up time of the models from `--parts=quality`."""
    lines = workdir.read_corpus_lines("multi30k", "test")
    data, model = workdir.get_data_directory("multi30k"), workdir.get_tiny_model(MORPHNMT_LABEL)
    sockeye_loader = partial(
        load_sockeye, workdir.peer_environment, workdir.get_tiny_model("sockeye"), data.path
    )
    sockeye_runs = [
        measure_translation(partial(sockeye_loader, len(lines), batch_size), lines)
        for batch_size in _BATCH_SIZES
    ]
    loader = partial(load_morphnmt, model, lines)
    runs = {
        MORPHNMT_LABEL: call_in_subprocess(measure_translation, loader, lines),
        "Sockeye": min(sockeye_runs, key=lambda run: run.seconds),
    }
    name = "Decoding Multi30k test2016 with transformer_tiny"
    seconds = {system: run.seconds for system, run in runs.items()}
    yield ResultRow.from_costs(f"{name}, seconds", seconds, 4)
    speeds = {
        system: sum(map(len, data.pipeline.target.batch_to_ids(run.translations))) / run.seconds
        for system, run in runs.items()
    }
    yield ResultRow.from_speeds(f"{name}, output tokens per second", speeds, 4)
    bleu = {x: workdir.compute_test_bleu("multi30k", run.translations) for x, run in runs.items()}
    yield ResultRow(f"{name}, BLEU", bleu)
    memory = {
        MORPHNMT_LABEL: runs[MORPHNMT_LABEL].peak_megabytes,
        "Sockeye": min(run.peak_megabytes for run in sockeye_runs),  # its best batch size
    }
    yield ResultRow.from_costs(f"{name}, peak MB", memory, 1)

    def time_morphnmt_startup() -> float:
        command = *MORPHNMT_COMMAND, "translate", f"--model_dir={model}"
        return time_command(command, f"{lines[0]}\n")

    def time_sockeye_startup() -> float:
        start_time = time.perf_counter()
        with sockeye_loader(chunk_size=1, batch_size=1) as translator:
            translator.translate(lines[:1])
            return time.perf_counter() - start_time

    time_morphnmt_startup()  # fills the compilation cache
    timers = {MORPHNMT_LABEL: time_morphnmt_startup, "Sockeye": time_sockeye_startup}
    seconds = {
        system: statistics.median(timer() for _ in range(_STARTUP_RUN_COUNT))
        for system, timer in timers.items()
    }
    yield ResultRow.from_costs("One sentence from a new process, seconds", seconds, 1)
