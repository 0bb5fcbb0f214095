"""`morphnmt export`: converts a Transformer to a CTranslate2 model."""

import importlib.util
import logging

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, require_flags
from morphnmt.errors import UserError
from morphnmt.storage import parse_path

_log = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    """Defines the command's flags in `values`."""
    define_path_flags(
        values,
        model_dir="The model directory of a Transformer.",
        output_dir="The export directory to create.",
    )
    description = "The dtype of the stored weight matrices."
    flags.DEFINE_enum("precision", "float32", ["float32", "int8"], description, values)


def run(values: flags.FlagValues) -> None:
    """Exports `--model_dir` to `--output_dir`."""
    require_flags(values, "model_dir", "output_dir")
    if not importlib.util.find_spec("ctranslate2"):
        raise UserError("CTranslate2 is not installed: run pip install ctranslate2")

    from morphnmt.export.conversion import export_model  # imports JAX, which would delay --help

    model_dir, output_dir = parse_path(values.model_dir), parse_path(values.output_dir)
    export_model(model_dir, output_dir, values.precision)
    _log.info("Exported %s to %s in %s.", model_dir, output_dir, values.precision)
