"""`morphnmt average`: creates a model from the mean of a run's last checkpoints."""

import logging

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, require_flags
from morphnmt.storage import parse_path

_log = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `morphnmt average`."""
    define_path_flags(
        values,
        model_dir="A model directory written by train.",
        output_dir="The model directory to create.",
    )
    description = "The number of checkpoints to average. Default: all retained ones."
    flags.DEFINE_integer("last", None, description, 1, None, values)


def run(values: flags.FlagValues) -> None:
    """Averages the last checkpoints of `--model_dir` into `--output_dir`."""
    require_flags(values, "model_dir", "output_dir")

    # These modules import JAX, which would delay --help.
    from morphnmt.models.directory import ModelDirectory
    from morphnmt.training.averaging import average_checkpoints

    directory = ModelDirectory.open(parse_path(values.model_dir))
    steps = average_checkpoints(directory, values.last, parse_path(values.output_dir))
    _log.info("Averaged the checkpoints of steps %s.", ", ".join(map(str, sorted(steps))))
