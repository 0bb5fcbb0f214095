"""`morphnmt train_analyzer`: trains the neural analyzer on Universal Dependencies treebanks."""

import json
import logging

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, define_repeated_flags, require_flags
from morphnmt.settings import PositiveFloat, check_type
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import parse_paths
from morphnmt.text.languages import get_base_language

_log = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    """Defines the command's flags in `values`."""
    define_path_flags(values, language="The treebanks' language code, as given to prepare.")
    define_repeated_flags(
        values, conllu="A treebank. Where treebanks differ in their conventions, the first wins."
    )
    define_path_flags(
        values,
        dev="A treebank on which to report accuracy. Default: a sample of the first --conllu.",
        output_dir="The analyzer directory to create.",
    )
    description = "The number of passes. Default: 20, adjusted to see 2 to 5 million words."
    flags.DEFINE_float("epochs", None, description, flag_values=values)
    flags.DEFINE_integer("seed", 0, "The random seed.", 0, 2**31 - 1, values)


def run(values: flags.FlagValues) -> None:
    """Trains an analyzer into `--output_dir`, and prints its accuracies as JSON."""
    require_flags(values, "language", "conllu", "output_dir")
    check_type("--epochs", values.epochs, PositiveFloat | None)

    from morphnmt.training.analyzer.train import train_analyzer  # JAX would delay --help

    accuracies = train_analyzer(
        get_base_language(values.language),
        parse_paths(values.conllu),
        parse_path(values.dev) if values.dev else None,
        parse_path(values.output_dir),
        values.epochs,
        values.seed,
    )
    _log.info("Use the analyzer with prepare --analyzer=neural:%s.", values.output_dir)
    print(json.dumps(accuracies))
