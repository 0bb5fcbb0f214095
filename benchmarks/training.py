"""Measures training speed in non-padding target tokens per second, and peak memory.

For every system, timing excludes start-up, compilation and the first steps, and covers whole steps.
"""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import peers
from absl import flags
from processes import MORPHNMT_COMMAND, get_peak_megabytes, match_output_lines, start_process
from results import MORPHNMT_LABEL, ResultRow
from workdir import CORPUS_NAMES, Workdir

from morphnmt.models.config import GruConfig
from morphnmt.settings import check_choice

# Logging blocks until the current step finishes, so models with short steps log less often.
_LOG_INTERVAL_BY_SHAPE = {"tiny": 10, "mini": 3, "base": 1}
_WARMUP_STEPS = 3

_SHAPES = flags.DEFINE_list("shapes", ["tiny", "mini", "base"], "The Transformer sizes to train.")
_TRAIN_ON = flags.DEFINE_list("train_on", CORPUS_NAMES, "The corpora to train --shapes on.")
_SECONDS = flags.DEFINE_float("seconds", 20, "The minimum time to measure each system for.")


class _Measurement(NamedTuple):
    tokens_per_second: float
    peak_megabytes: float


def benchmark_transformers(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the speed and memory of each of --shapes, against Sockeye and Marian."""
    for corpus, shape in itertools.product(_TRAIN_ON.value, _SHAPES.value):
        check_choice("--train_on", corpus, CORPUS_NAMES)
        check_choice("--shapes", shape, _LOG_INTERVAL_BY_SHAPE)
        gin_file = f"transformer_{shape}"
        task = workdir.create_training_task(corpus, gin_file)
        measurements = {
            MORPHNMT_LABEL: _measure_morphnmt(task, _LOG_INTERVAL_BY_SHAPE[shape]),
            "Sockeye": _measure_sockeye(task),
            "Marian": _measure_marian(task),
        }
        name = f"Training {gin_file} on {corpus}"
        speeds = {system: x.tokens_per_second for system, x in measurements.items()}
        yield ResultRow.from_speeds(f"{name}, tokens per second", speeds, 3.5)
        memory = {x: measurements[x].peak_megabytes for x in (MORPHNMT_LABEL, "Sockeye")}
        yield ResultRow.from_costs(f"{name}, peak MB", memory, 1)


def benchmark_gru(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the speed of `gru_tiny`, against Marian."""
    task = workdir.create_training_task("multi30k", "gru_tiny")
    assert isinstance(task.config, GruConfig)
    marian_speed = _measure_marian(task).tokens_per_second
    # Marian's attention width is always twice its hidden size, which exceeds that of gru_tiny.
    width_flag = f"--gin_bindings=GruConfig.attention={2 * task.config.hidden}"
    variants = {"gru_tiny": [], "gru_tiny with Marian's attention width": [width_flag]}
    for name, extra_flags in variants.items():
        speed = _measure_morphnmt(task, 10, extra_flags).tokens_per_second
        speeds = {MORPHNMT_LABEL: speed, "Marian": marian_speed}
        yield ResultRow.from_speeds(f"Training {name} on multi30k, tokens per second", speeds, 2)


def _measure_morphnmt(
    task: peers.TrainingTask, log_interval: int, extra_flags: Sequence[str] = ()
) -> _Measurement:
    command = [
        *(*MORPHNMT_COMMAND, "train", f"--data_dir={task.data.path}", "--model_dir=model"),
        *(f"--gin_file={task.gin_file}", "--epochs=1000", *extra_flags),
        f"--gin_bindings=Batching.tokens={task.batch_tokens}",
        f"--gin_bindings=Recipe.log_every={log_interval}",
        "--gin_bindings=Recipe.validate_every=1000000",
    ]
    pattern = r"^step (\d+) .* ([\d,]+) tokens/s"
    return _measure_training(lambda _: command, pattern, logs_rate=True)


def _measure_sockeye(task: peers.TrainingTask) -> _Measurement:
    return _measure_training(
        lambda directory: peers.build_sockeye_train_command(task, directory / "model"),
        r"^step (\d+) had (\d+) tokens",
    )


def _measure_marian(task: peers.TrainingTask) -> _Measurement:
    # "Cost 7.1 * 2,250 @ 2,250 after 90,000": the number after @ is this step's target tokens.
    return _measure_training(
        lambda directory: peers.build_marian_train_command(task, directory),
        r"Up\. (\d+) .* @ ([\d,]+) after",
    )


def _measure_training(
    build_command: Callable[[Path], Sequence[object]], pattern: str, logs_rate: bool = False
) -> _Measurement:
    """Runs `build_command(temporary_directory)`, and times the log lines that match `pattern`.

    Group 1 of `pattern` is the step. Group 2 is the number of tokens since the previous match or,
    if `logs_rate`, the tokens per second.
    """
    with (
        tempfile.TemporaryDirectory() as directory,
        start_process(build_command(Path(directory)), Path(directory)) as process,
    ):
        matches = match_output_lines(process, pattern)
        after_warmup = ((time, match) for time, match in matches if int(match[1]) >= _WARMUP_STEPS)
        token_count = total_seconds = 0.0
        for (start_time, _), (end_time, match) in itertools.pairwise(after_warmup):
            seconds = end_time - start_time
            token_count += int(match[2].replace(",", "")) * (seconds if logs_rate else 1)
            total_seconds += seconds
            if total_seconds >= _SECONDS.value:
                break
        return _Measurement(token_count / total_seconds, get_peak_megabytes(process.pid))
