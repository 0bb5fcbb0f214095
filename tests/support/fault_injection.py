"""Injects faults into commands, in processes forked from a server that preloads the libraries."""

import functools
import math
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading

from morphnmt.cli import main

from support.disk_snapshots import prepend_call

_TIMEOUT_SECONDS = 600

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"  # morphnmt sets this before it imports TensorFlow
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["morphnmt.cli.train", "morphnmt.training.train", "tensorflow"])


def run_forked(function, *arguments):
    """Returns the exit status of the call, which is negative after a signal, and its stderr."""
    with tempfile.NamedTemporaryFile() as log:
        process = _context.Process(target=_call_with_log, args=(log.name, function, arguments))
        process.start()
        process.join(_TIMEOUT_SECONDS)
        status = process.exitcode
        process.kill()
        assert status is not None, f"{function.__name__} timed out"
        return status, log.read().decode()


def _call_with_log(log_path, function, arguments):
    os.dup2(os.open(log_path, os.O_WRONLY), 2)
    function(*arguments)


def run_main(arguments):
    sys.argv[1:] = arguments
    main.main()


def run_with_resource_limit(arguments, limit, size):
    import jax

    # Otherwise JAX would leave a truncated entry in the cache that all tests share.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)
    resource.setrlimit(limit, (size, size))
    run_main(arguments)


def run_on_eight_devices(function, *arguments):
    import jax

    jax.config.update("jax_num_cpu_devices", 8)
    function(*arguments)


def run_until_killed(arguments, phase, occurrence, delay_seconds):
    """Sends SIGKILL `delay_seconds` into that occurrence of `phase`, or else when it ends.

    Saving overlaps the other phases, so it ends only at shutdown.
    """
    from morphnmt import Translator
    from morphnmt.formats.checkpoints import CheckpointStore
    from morphnmt.models.directory import ModelDirectory
    from morphnmt.training.reporting import Reporter

    kill_process = functools.partial(os.kill, os.getpid(), signal.SIGKILL)
    occurrence_count = 0

    def enter_phase(name):
        nonlocal occurrence_count
        has_ended = name == "shutdown" or "saving" not in (name, phase)
        if name != phase and has_ended and occurrence_count >= occurrence:
            kill_process()
        if name == phase:
            occurrence_count += 1
            if occurrence_count == occurrence:
                threading.Timer(delay_seconds, kill_process).start()

    for name, owner, method in (
        ("startup", ModelDirectory, "get_architecture"),
        ("step", Reporter, "update_progress"),
        ("validation", Translator, "__init__"),
        ("saving", CheckpointStore, "save"),
        ("shutdown", Reporter, "close"),
    ):
        hook = functools.partial(enter_phase, name)
        setattr(owner, method, prepend_call(getattr(owner, method), hook))
    run_main(arguments)


def run_until_signaled(arguments, signal_number):
    """Raises the signal when the first TFRecord file is being written."""
    from morphnmt.formats import tfrecords

    raise_signal = functools.partial(signal.raise_signal, signal_number)
    tfrecords._serialize_record = prepend_call(tfrecords._serialize_record, raise_signal)
    run_main(arguments)


def check_accelerators_are_hidden():
    """Gives TensorFlow a fake GPU and TPU, which `import_tensorflow` must hide."""
    import tensorflow as tf
    from tensorflow.python.eager.context import context

    from morphnmt.input_pipeline.subword_sampling import import_tensorflow

    fakes = [tf.config.PhysicalDevice(f"/physical_device:{x}:0", x) for x in ("GPU", "TPU")]
    devices = [*tf.config.list_physical_devices("CPU"), *fakes]
    context()._physical_devices, context()._visible_device_list = devices, list(devices)
    assert len(tf.config.get_visible_devices()) == 3
    assert [x.device_type for x in import_tensorflow().config.get_visible_devices()] == ["CPU"]
