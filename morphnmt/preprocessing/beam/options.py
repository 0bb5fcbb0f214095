"""Validates Beam's pipeline options, and creates a pipeline on the runner that they select."""

import argparse
import logging
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    StandardOptions,
)
from apache_beam.portability.api import beam_provision_api_pb2
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner.fn_runner import (
    ExtendedProvisionInfo,
    FnApiRunner,
)
from apache_beam.runners.portability.portable_runner import JobServiceHandle

from morphnmt.errors import UserError


def create_pipeline(arguments: Sequence[str], worker_count: int | None) -> beam.Pipeline:
    """Returns an empty pipeline with the options `arguments`.

    Those after `--` are not validated, since a job server may define its own. `worker_count`
    applies only if `arguments` select no runner.
    """
    separator_index = [*arguments, "--"].index("--")
    _check_arguments(arguments[:separator_index])
    arguments = [*arguments[:separator_index], *arguments[separator_index + 1 :]]
    options = PipelineOptions(arguments)
    runner_name = options.view_as(StandardOptions).runner
    temp_location = options.view_as(GoogleCloudOptions).temp_location
    try:
        FileSystems.get_filesystem(temp_location or ".")
        runner = runner_name and create_runner(runner_name)
    except (ImportError, ValueError) as error:
        raise UserError(str(error)) from error
    if not runner:
        return _create_local_pipeline(arguments, worker_count or 1)
    if not temp_location and type(runner).__name__ not in StandardOptions.LOCAL_RUNNERS:
        raise UserError(f"{runner_name} needs --temp_location, a directory its workers can access")
    logging.getLogger("apache_beam").setLevel(logging.INFO)  # logs the job's URL and progress
    return beam.Pipeline(runner, options)


def _create_local_pipeline(arguments: Sequence[str], worker_count: int) -> beam.Pipeline:
    """Uses `FnApiRunner`, since Beam's default, `DirectRunner`, downloads the Prism binary."""
    # A failure is raised as an exception, so logging it would report it twice.
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    defaults = ["--default_sdk_harness_log_level=CRITICAL", f"--direct_num_workers={worker_count}"]
    if worker_count > 1:
        defaults.append("--direct_running_mode=multi_processing")
    options = PipelineOptions([*defaults, *arguments])
    worker_options = JobServiceHandle.encode_pipeline_options(options.get_all_options())
    provision = beam_provision_api_pb2.ProvisionInfo(pipeline_options=worker_options)
    return beam.Pipeline(FnApiRunner(provision_info=ExtendedProvisionInfo(provision)), options)


def _check_arguments(arguments: Sequence[str]) -> None:
    """Rejects unknown arguments. Beam would ignore a misspelled flag, and produce wrong data."""
    parser: Any = argparse.ArgumentParser(allow_abbrev=False, exit_on_error=False)
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    try:
        _, unknown_arguments = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise UserError(str(error)) from error
    if unknown_arguments:
        raise UserError(
            f"unexpected argument {unknown_arguments[0]!r}; pass job server options after --"
        )
