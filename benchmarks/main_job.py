"""Runs the main job end to end, and prints the time of each phase, tokens per second and BLEU.

    python benchmarks/main_job.py --data_dir=data --workdir=runs/main_job \\
      --test_source=multi30k/test2016.en --test_target=multi30k/test2016.de

For each model, it runs `train`, sends it SIGKILL after a checkpoint, resumes it to the end, and
runs `translate` and `evaluate`. Each command is a subprocess that logs to a file in --workdir. The
compilation cache starts empty, and no process imports TensorFlow.
"""

import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import app, flags

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.errors import UserError
from morphnmt.formats.layout import LATEST_CHECKPOINTS_DIRECTORY, METRICS_FILE

_DATA_DIR = flags.DEFINE_string("data_dir", None, "A prepared data directory.", required=True)
_SOURCE = flags.DEFINE_string("test_source", None, "Raw text to translate.", required=True)
_TARGET = flags.DEFINE_string(
    "test_target", None, "The reference translation of --test_source.", required=True
)
_WORKDIR = flags.DEFINE_string("workdir", None, "A new directory for all output.", required=True)
_MODELS = flags.DEFINE_list("models", "transformer_tiny,gru_tiny", "One gin file per model.")
_EPOCHS = flags.DEFINE_float("epochs", 7, "The length of each training schedule.")
_BINDINGS = flags.DEFINE_multi_string("gin_bindings", [], "Gin bindings for all models.")
_PLATFORM = flags.DEFINE_enum("platform", "gpu", ["cpu", "gpu", "tpu"], "The expected platform.")
_MIN_BLEU = flags.DEFINE_float("min_bleu", 0, "Fail if a model's test BLEU is lower.")
_TIMEOUT = flags.DEFINE_float("phase_timeout", 900, "The timeout of each phase, in seconds.")

_DEVICE_SCRIPT = "import jax; d = jax.devices()[0]; print(d.platform, d.device_kind)"
_POLL_INTERVAL_SECONDS = 0.02
_LOG_TAIL_LENGTH = 3000
# Relative. A GPU's reductions are not deterministic, so a repeated step is not bit-identical.
_LOSS_TOLERANCE = 0.01

MetricsRecord = dict[str, float]


class Phase:
    """A Python subprocess. It writes stdout to NAME.out and stderr to NAME.log in `directory`."""

    def __init__(self, directory: Path, name: str, arguments: list[str]) -> None:
        self.log_path = directory / f"{name}.log"
        self.stdout_path = directory / f"{name}.out"
        self._name = name
        self._arguments = arguments

    def run(self) -> float:
        """Runs the process to completion, and returns its wall time in seconds."""
        with self._start_process() as process:
            while process.poll() is None:
                self._sleep_or_time_out()
        if process.returncode:
            raise self._create_error(f"exited with status {process.returncode}")
        return time.perf_counter() - self._start_time

    def run_until_checkpoint(self, model_directory: Path) -> float:
        """Kills `train` once it logs a loss after a checkpoint. Returns the wall time."""
        with self._start_process() as process:
            while not _has_loss_after_checkpoint(model_directory):
                if process.poll() == 0:
                    raise self._create_error(
                        "finished before it could be killed; increase "
                        f"--epochs={_EPOCHS.value:g} or decrease Recipe.validate_every"
                    )
                if process.returncode:
                    raise self._create_error(f"exited with status {process.returncode}")
                self._sleep_or_time_out()
        return time.perf_counter() - self._start_time

    @contextlib.contextmanager
    def _start_process(self) -> Iterator[subprocess.Popen[bytes]]:
        """Yields the process, and sends it SIGKILL on exit if it is still running."""
        self._start_time = time.perf_counter()
        command = [sys.executable, *self._arguments]
        with (
            self.stdout_path.open("wb") as stdout,
            self.log_path.open("wb") as stderr,
            subprocess.Popen(command, stdout=stdout, stderr=stderr) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def _sleep_or_time_out(self) -> None:
        if time.perf_counter() - self._start_time > _TIMEOUT.value:
            raise self._create_error(f"exceeded --phase_timeout={_TIMEOUT.value:g}")
        time.sleep(_POLL_INTERVAL_SECONDS)

    def _create_error(self, reason: str) -> UserError:
        """Prints the end of the log, and returns an error that names the phase."""
        print(self.log_path.read_text(errors="replace")[-_LOG_TAIL_LENGTH:], file=sys.stderr)
        return UserError(f"phase {self._name!r} {reason} (log: {self.log_path})")


def read_loss_records(model_directory: Path) -> list[MetricsRecord]:
    """Returns the metrics records that have a training loss, without a partly written last line."""
    path = model_directory / METRICS_FILE
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if "loss" in record]


def get_checkpoint_step(model_directory: Path) -> int | None:
    """Returns the step of the newest checkpoint, or None if there is no checkpoint."""
    paths = (model_directory / LATEST_CHECKPOINTS_DIRECTORY).glob("[0-9]*")
    return max((int(path.name) for path in paths), default=None)


def _has_loss_after_checkpoint(model_directory: Path) -> bool:
    step = get_checkpoint_step(model_directory)
    return step is not None and any(x["step"] > step for x in read_loss_records(model_directory))


def check_resumed_run(
    checkpoint_step: int, killed_records: list[MetricsRecord], final_records: list[MetricsRecord]
) -> None:
    """Raises `UserError` unless the final run continued the killed one from `checkpoint_step`.

    Records hold measured speeds, so a record is unchanged only if its steps were not repeated. The
    first record after the checkpoint must have been repeated, and must have the same loss.
    """
    kept_record_count = sum(record["step"] <= checkpoint_step for record in killed_records)
    if final_records[:kept_record_count] != killed_records[:kept_record_count]:
        raise UserError(f"the resumed run repeated steps before checkpoint {checkpoint_step}")
    if min(len(killed_records), len(final_records)) == kept_record_count:
        raise UserError(f"both runs must log a loss after checkpoint {checkpoint_step}")
    expected, actual = killed_records[kept_record_count], final_records[kept_record_count]
    if actual == expected:
        raise UserError(f"the resumed run did not repeat step {expected['step']}")
    if actual["epoch"] != expected["epoch"] or not math.isclose(
        actual["loss"], expected["loss"], rel_tol=_LOSS_TOLERANCE
    ):
        raise UserError(
            f"the resumed run diverged after checkpoint {checkpoint_step}: expected {expected}, "
            f"got {actual}"
        )


def get_device_kind(workdir: Path) -> str:
    """Returns the kind of JAX's default device, which must be on --platform."""
    phase = Phase(workdir, "device", ["-c", _DEVICE_SCRIPT])
    phase.run()
    platform, device_kind = phase.stdout_path.read_text().strip().split(maxsplit=1)
    if platform != _PLATFORM.value:
        raise UserError(f"expected --platform={_PLATFORM.value}, but JAX uses {platform}")
    return device_kind


def run_job(gin_file: str, directory: Path, device_kind: str) -> dict[str, Any]:
    """Runs all phases for the model in `gin_file`, and returns its times and scores."""
    directory.mkdir()
    model_directory, hypothesis_path = directory / "model", directory / "translation.txt"
    train_arguments = [
        *("-m", "morphnmt", "train", f"--data_dir={_DATA_DIR.value}"),
        *(f"--model_dir={model_directory}", f"--gin_file={gin_file}", f"--epochs={_EPOCHS.value}"),
        *(f"--gin_bindings={binding}" for binding in _BINDINGS.value),
    ]
    translate_arguments = [
        *("-m", "morphnmt", "translate", f"--model_dir={model_directory}"),
        *(f"--input={_SOURCE.value}", f"--output={hypothesis_path}"),
    ]
    evaluate_arguments = [
        *("-m", "morphnmt", "evaluate", "--json"),
        *(f"--reference={_TARGET.value}", f"--hypothesis={hypothesis_path}"),
    ]

    train = Phase(directory, "train", train_arguments)
    seconds = {"train": train.run_until_checkpoint(model_directory)}
    if device_kind not in train.log_path.read_text(errors="replace"):
        raise UserError(f"{train.log_path} does not report training on {device_kind}")
    checkpoint_step = get_checkpoint_step(model_directory) or 0
    killed_records = read_loss_records(model_directory)

    seconds["resume"] = Phase(directory, "resume", train_arguments).run()
    records = read_loss_records(model_directory)
    check_resumed_run(checkpoint_step, killed_records, records)

    seconds["translate"] = Phase(directory, "translate", translate_arguments).run()
    evaluate = Phase(directory, "evaluate", evaluate_arguments)
    seconds["evaluate"] = evaluate.run()
    scores = json.loads(evaluate.stdout_path.read_text())
    return {
        "seconds": seconds,
        "resumed_step": checkpoint_step,
        "final_step": records[-1]["step"],
        "skipped_steps": records[-1]["skipped_steps"],
        "tokens_per_second": statistics.median(x["tokens_per_second"] for x in records),
        "bleu": scores["bleu"]["score"],
        "chrf": scores["chrf"]["score"],
    }


def format_result(result: dict[str, Any]) -> str:
    """Returns the lines to print for a result of `run_job`."""
    times = ", ".join(f"{phase} {seconds:.1f} s" for phase, seconds in result["seconds"].items())
    return (
        f"  {times}\n"
        "  resumed at step {resumed_step} of {final_step}, {skipped_steps} steps skipped, "
        "{tokens_per_second:,.0f} target tokens/s\n"
        "  BLEU {bleu:.2f}, chrF {chrf:.2f}".format(**result)
    )


def main(argv: list[str]) -> None:
    """Runs the job for each of --models, and writes results.json in --workdir."""
    with handle_user_errors():
        start_time, workdir = time.perf_counter(), Path(_WORKDIR.value).resolve()
        for path in (_SOURCE.value, _TARGET.value):
            Path(path).stat()  # fail before training if it is missing
        workdir.mkdir(parents=True)
        # Subprocesses inherit this, and so start with an empty compilation cache.
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        os.environ["XDG_CACHE_HOME"] = str(workdir / "cache")
        device_kind = get_device_kind(workdir)
        print(f"Device: {device_kind}", flush=True)

        results = {}
        for gin_file in _MODELS.value:
            name = Path(gin_file).stem
            print(name, flush=True)
            results[name] = run_job(gin_file, workdir / name, device_kind)
            print(format_result(results[name]), flush=True)
        total_seconds = time.perf_counter() - start_time
        print(f"Total: {total_seconds:.1f} s")
        summary = {"device": device_kind, "seconds": total_seconds, "models": results}
        (workdir / "results.json").write_text(json.dumps(summary, indent=1) + "\n")

        for name, result in results.items():
            if result["bleu"] < _MIN_BLEU.value:
                raise UserError(
                    f"{name} scored {result['bleu']:.2f} BLEU, below --min_bleu={_MIN_BLEU.value:g}"
                )


if __name__ == "__main__":
    app.run(main)
