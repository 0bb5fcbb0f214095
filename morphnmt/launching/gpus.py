"""Divides the GPUs of a node among its processes, each of which would otherwise open them all."""

import itertools
import os
import re
import subprocess

from morphnmt.errors import UserError

Environment = dict[str, str]

_GPU_ID = re.compile(r"\d+$|GPU-|MIG-")


def divide_gpus(process_count: int) -> list[Environment]:
    """Returns for each process the variables that select its equal share of the visible GPUs.

    They are empty for a single process, and on a node without GPUs.
    """
    if process_count == 1 or not (gpus := _list_visible_gpus()):
        return [{}] * process_count
    share = count_gpus_per_process(len(gpus), process_count)
    return [
        {"CUDA_VISIBLE_DEVICES": ",".join(gpus[start : start + share])}
        for start in range(0, len(gpus), share)
    ]


def count_gpus_per_process(gpu_count: int, process_count: int) -> int:
    """Returns the size of each process's share, or raises `UserError` if the shares are unequal."""
    if gpu_count % process_count:
        raise UserError(
            f"cannot divide a node's GPUs equally: got {gpu_count} for {process_count} processes; "
            "change either number, or set JAX_PLATFORMS=cpu to use no GPU"
        )
    return gpu_count // process_count


def _list_visible_gpus() -> list[str]:
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return []
    if (visible_devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA ignores the list from its first invalid entry, such as -1.
        return list(itertools.takewhile(_GPU_ID.match, map(str.strip, visible_devices.split(","))))
    try:
        result = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    except FileNotFoundError:
        return []
    gpu_count = len(re.findall(r"^GPU \d+:", result.stdout, re.MULTILINE))
    return list(map(str, range(gpu_count)))
