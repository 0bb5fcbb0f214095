"""Reports metrics to standard error, `metrics.jsonl` and TensorBoard."""

import contextlib
import functools
import json
import logging
import math
import sys
import time
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import Any

from tensorboardX import RecordWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar
from tqdm import tqdm

from morphnmt import storage
from morphnmt.errors import UserError, annotate_disk_full_errors, describe_error
from morphnmt.formats.layout import METRICS_FILE

_log = logging.getLogger(__name__)

_SYNC_INTERVAL_SECONDS = 60
_SYNC_TIMEOUT_SECONDS = 10
_TRAIN_METRIC_FORMATS = {
    "epoch": "epoch {:.2f}",
    "loss": "loss {:.3f}",
    "learning_rate": "learning rate {:.2g}",
    "tokens_per_second": "{:,.0f} tokens/s",
}
_DEV_METRIC_FORMATS = {
    "perplexity": "{dev_set} perplexity {value:.2f}",
    "bleu": "BLEU {value:.2f}",
    "chrf": "chrF {value:.2f}",
}


class Reporter:
    """Reports on a run that starts at `step` and `epoch`, and ends after `epochs`.

    It drops stored metrics after `step`, since the run will repeat those steps.
    """

    def __init__(self, directory: Path, step: int, epoch: float, epochs: float) -> None:
        self._writer = _MetricsWriter(directory, step)
        self._progress_bar = tqdm(
            total=epochs,
            initial=epoch,
            disable=None,  # disabled unless standard error is a terminal
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        )

    def update_progress(self, epoch: float) -> None:
        """Moves the progress bar to `epoch`."""
        self._progress_bar.update(min(epoch, self._progress_bar.total) - self._progress_bar.n)

    def write_metrics(self, step: int, metrics: dict[str, float]) -> None:
        """Prints `metrics`, and stores the finite ones."""
        finite_metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        self._writer.write_metrics(step, finite_metrics)
        line = _format_log_line(step, metrics)
        if "loss" in metrics and not self._progress_bar.disable:
            self._progress_bar.set_postfix_str(line)
        else:
            self._progress_bar.write(line, sys.stderr)

    def start_sync(self) -> Callable[[], object]:
        """Starts to store the metrics durably. Returns a function that waits briefly for that."""
        return functools.partial(futures.wait, [self._writer.start_sync()], _SYNC_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Closes the progress bar, and syncs and closes the files."""
        self._progress_bar.close()
        self._writer.close()


def _format_log_line(step: int, metrics: dict[str, float]) -> str:
    fields = [f"step {step}"]
    for name, template in _TRAIN_METRIC_FORMATS.items():
        if name in metrics:
            fields.append(template.format(metrics[name]))
    for name, value in metrics.items():
        dev_set, _, metric = name.partition("_")
        if metric in _DEV_METRIC_FORMATS:
            fields.append(_DEV_METRIC_FORMATS[metric].format(dev_set=dev_set, value=value))
    return "  ".join(fields)


class _MetricsWriter:
    """Writes local files synchronously, since a full disk would block tensorboardX's thread.

    It syncs or uploads them in the background, where a failure does not stop training.
    """

    def __init__(self, directory: Path, step: int) -> None:
        self._directory = directory
        self._file_system = storage.get_file_system(directory)
        self._paths = (
            directory / METRICS_FILE,
            directory / f"tensorboard/events.out.tfevents.{time.time():f}",
        )
        with contextlib.ExitStack() as stack:
            self._local_paths = [
                stack.enter_context(self._file_system.open_local_copy(path)) for path in self._paths
            ]
            metrics_path, events_path = self._local_paths
            _truncate_metrics_file(metrics_path, step)
            metrics_file = metrics_path.open("a", buffering=1, encoding="utf-8")
            self._metrics_file = stack.enter_context(metrics_file)
            events_path.parent.mkdir(exist_ok=True)
            self._event_writer = RecordWriter(str(events_path))
            stack.callback(self._event_writer.close)
            self._sync_executor = stack.enter_context(futures.ThreadPoolExecutor(1))
            self._exit_stack = stack.pop_all()
        self._last_sync: futures.Future[None] | None = None
        self._last_sync_time = time.monotonic()
        self._write_event(file_version="brain.Event:2")
        self._write_event(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    def write_metrics(self, step: int, metrics: dict[str, float]) -> None:
        with annotate_disk_full_errors(self._directory):
            self._metrics_file.write(json.dumps({"step": step, **metrics}) + "\n")
            for name, value in metrics.items():
                self._write_event(step=step, summary=scalar(name, value))
        if time.monotonic() - self._last_sync_time > _SYNC_INTERVAL_SECONDS:
            self.start_sync()

    def start_sync(self) -> futures.Future[None]:
        with annotate_disk_full_errors(self._directory):
            self._event_writer.flush()
        if self._last_sync:
            self._last_sync.cancel()  # has an effect only while it is queued
        self._last_sync = self._sync_executor.submit(self._sync_files)
        self._last_sync_time = time.monotonic()
        return self._last_sync

    def close(self) -> None:
        with annotate_disk_full_errors(self._directory), self._exit_stack:
            self.start_sync()

    def _write_event(self, **fields: Any) -> None:
        self._event_writer.write(Event(wall_time=time.time(), **fields).SerializeToString())

    def _sync_files(self) -> None:
        for local_path, path in zip(self._local_paths, self._paths, strict=True):
            try:
                self._file_system.put(local_path, path)
            except (UserError, OSError) as error:
                _log.warning("Could not store %s: %s", path, describe_error(error))


def _truncate_metrics_file(path: Path, step: int) -> None:
    """Truncates `path` at the first line that is invalid or belongs to a step after `step`."""
    with path.open("a+b") as file:
        file.seek(0)
        valid_byte_count = 0
        with contextlib.suppress(ValueError):  # a power failure may leave arbitrary bytes
            for line in file:
                if not line.endswith(b"\n") or json.loads(line)["step"] > step:
                    break
                valid_byte_count += len(line)
        file.truncate(valid_byte_count)
