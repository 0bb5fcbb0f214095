"""The `prepare_beam` command, which takes the flags of `prepare` and Beam's pipeline options."""

import importlib.util
import logging
from collections.abc import Sequence

from absl import flags

from morphnmt.cli import prepare
from morphnmt.cli.flag_helpers import HELP_ARGUMENTS, format_flag_help
from morphnmt.errors import UserError

_USAGE = """morphnmt prepare_beam: Run prepare as an Apache Beam job.

Also takes Beam's pipeline options, such as --runner and --temp_location, and after -- those of a
job server."""


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `prepare`."""
    prepare.define_flags(values)
    values["workers"].help = "The number of processes if --runner is unset. Default: 1."


def run_arguments(arguments: Sequence[str]) -> None:
    """Runs the command line `arguments`, and passes those that are not its flags to Beam."""
    values = flags.FlagValues()
    define_flags(values)
    if HELP_ARGUMENTS.intersection(arguments):
        print(f"{_USAGE}\n\n{format_flag_help(values)}")
    else:
        # Adds a handler for Beam's progress logs, and hides its import warnings on the root logger.
        logging.basicConfig(level=logging.CRITICAL)
        run(values, values(["prepare_beam", *arguments], known_only=True)[1:])


def run(values: flags.FlagValues, beam_arguments: Sequence[str]) -> None:
    """Runs `prepare` with the flags in `values`, on the runner that `beam_arguments` select."""
    if not importlib.util.find_spec("apache_beam"):
        raise UserError(
            "Apache Beam is not installed; install morphnmt's beam extra, as in "
            "pip install '.[beam]'"
        )
    from morphnmt.preprocessing.beam.options import create_pipeline
    from morphnmt.preprocessing.beam.runner import open_runner_factory

    pipeline = create_pipeline(beam_arguments, values.workers)
    with open_runner_factory(pipeline, values.output_dir) as runner_factory:
        prepare.run(values, runner_factory)
