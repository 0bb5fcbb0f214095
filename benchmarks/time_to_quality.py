"""Measures the training time to a BLEU score on Multi30k test2016, against Sockeye."""

import math
import signal
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

import peers
import translators
from absl import flags
from processes import MORPHNMT_COMMAND, match_output_lines, start_process, time_command
from results import MORPHNMT_LABEL, ResultRow
from workdir import Workdir

from morphnmt.text.lines import read_lines

_TARGET_BLEU = flags.DEFINE_float("bleu", 35, "The BLEU score to reach.")
_EPOCHS = flags.DEFINE_list(
    "epochs", ["3", "4", "5", "7"], "The schedule lengths to try for morphnmt, in order."
)
_SOCKEYE_MINUTES = flags.DEFINE_float("sockeye_minutes", 30, "Sockeye's training time limit.")
_CHECKPOINT_INTERVAL = flags.DEFINE_integer(
    "sockeye_interval", 200, "The number of steps between Sockeye's checkpoints."
)

_PEAK_LEARNING_RATE, _WARMUP_STEPS = 0.003, 300


class _TrainingResult(NamedTuple):
    seconds: float
    bleu: float

    def to_row(self, name: str) -> ResultRow:
        return ResultRow(name, {"seconds": self.seconds, "bleu": self.bleu})


def benchmark_time_to_quality(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the time and BLEU of each `transformer_tiny` run, and then the time to --bleu."""
    task = workdir.create_training_task("multi30k", "transformer_tiny")
    target_bleu = _TARGET_BLEU.value
    for epochs in _EPOCHS.value:
        result = _train_morphnmt(workdir, task, epochs)
        yield result.to_row(f"transformer_tiny on multi30k, {epochs} epochs")
        if result.bleu >= target_bleu:
            break
    for step, sockeye_result in _train_sockeye(workdir, task):
        yield sockeye_result.to_row(f"Sockeye on multi30k, {step} steps")
    # "over" marks a lower bound: the system did not reach the target.
    seconds = {
        label if x.bleu >= target_bleu else f"{label} over": x.seconds
        for label, x in ((MORPHNMT_LABEL, result), ("Sockeye", sockeye_result))
    }
    name = f"Time to {target_bleu:g} BLEU on Multi30k test2016, seconds"
    if result.bleu >= target_bleu:
        yield ResultRow.from_costs(name, seconds, 8)
    else:
        yield ResultRow(name, seconds)


def _train_morphnmt(workdir: Workdir, task: peers.TrainingTask, epochs: str) -> _TrainingResult:
    """Times a whole `train` process with an empty compilation cache, and scores its model."""
    model_flag = f"--model_dir={workdir.clear_subdirectory(f'tiny_{MORPHNMT_LABEL}')}"
    with tempfile.TemporaryDirectory() as cache_directory:
        seconds = time_command(
            [
                *("env", "-u", "JAX_COMPILATION_CACHE_DIR", f"XDG_CACHE_HOME={cache_directory}"),
                *(*MORPHNMT_COMMAND, "train", f"--data_dir={task.data.path}", model_flag),
                *(f"--gin_file={task.gin_file}", f"--epochs={epochs}"),
            ]
        )
    output_path = workdir.path / "test2016.de"
    file_flags = f"--input={workdir.get_corpus_path('multi30k', 'test')}", f"--output={output_path}"
    time_command([*MORPHNMT_COMMAND, "translate", model_flag, *file_flags])
    bleu = workdir.compute_test_bleu("multi30k", list(read_lines(output_path)))
    return _TrainingResult(seconds, bleu)


def _train_sockeye(
    workdir: Workdir, task: peers.TrainingTask
) -> Iterator[tuple[int, _TrainingResult]]:
    """Yields checkpoint steps and results until one reaches --bleu. Only step time is counted."""
    model_directory = workdir.clear_subdirectory("tiny_sockeye")
    interval = _CHECKPOINT_INTERVAL.value
    command = [
        *peers.build_sockeye_train_command(task, model_directory, interval),
        *("--learning-rate-scheduler-type", "inv-sqrt-decay"),
        *("--learning-rate-warmup", _WARMUP_STEPS),
        # The schedule divides this rate by the square root of the step.
        *("--initial-learning-rate", _PEAK_LEARNING_RATE * math.sqrt(_WARMUP_STEPS)),
    ]
    lines = workdir.read_corpus_lines("multi30k", "test")
    seconds, next_checkpoint = 0.0, 1
    with start_process(command, workdir.path) as process:
        for _, match in match_output_lines(process, r"Time-cost=([\d.]+)|^step (\d+)"):
            if match[1]:
                seconds += float(match[1])
            elif int(match[2]) == next_checkpoint * interval + 1:  # the checkpoint is now saved
                pause_time = time.perf_counter()
                process.send_signal(signal.SIGSTOP)
                with translators.load_sockeye(
                    *(workdir.peer_environment, model_directory, task.data.path),
                    chunk_size=len(lines),
                    batch_size=64,
                    extra_flags=("--checkpoints", next_checkpoint),
                ) as translator:
                    bleu = workdir.compute_test_bleu("multi30k", translator.translate(lines))
                yield next_checkpoint * interval, _TrainingResult(seconds, bleu)
                if bleu >= _TARGET_BLEU.value or seconds >= 60 * _SOCKEYE_MINUTES.value:
                    return
                # Scoring is slow, so skip up to three checkpoints while BLEU is far below --bleu.
                next_checkpoint += min(4, 1 + int((_TARGET_BLEU.value - bleu) / 2))
                process.send_signal(signal.SIGCONT)
                seconds -= time.perf_counter() - pause_time  # the next Time-cost includes the pause
