"""The entry point of `morphnmt COMMAND`. A command's module is imported only when it runs.

The module has `define_flags(values)` and `run(values)`, or `run(values, operands)` if it sets
`TAKES_OPERANDS`. A command that parses its own arguments has `run_arguments(arguments)` instead.
"""

import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

from absl import flags

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.cli.flag_helpers import HELP_ARGUMENTS, format_flag_help
from morphnmt.errors import UserError
from morphnmt.version import __version__

COMMANDS = {
    "prepare": "Convert raw parallel text to a data directory",
    "train": "Train a model on data directories, or resume training",
    "translate": "Translate raw text, one output line per input line",
    "score": "Print the log-probability of each sentence pair",
    "evaluate": "Score translations with sacreBLEU's BLEU and chrF, and test their differences",
    "contrast": "Test how often models prefer a reference to a wrongly inflected variant",
    "experiment": "Run the systems that a gin file describes, and write a report",
    "average": "Create a model from the mean of a run's last checkpoints",
    "shortlist": "Learn a model's shortlist, which speeds up translate",
    "export": "Write a Transformer as a CTranslate2 model, with its text pipeline",
    "train_analyzer": "Train a morphological analyzer on Universal Dependencies treebanks",
    "encode": "Convert standard input to the tokens that a model reads",
    "decode": "Convert the output of encode back to text",
    "download": "Download a public corpus or model: multi30k or morphodita",
    "build_conditions": "Download the papers' corpora and build their data conditions",
    "prepare_beam": "Run prepare as an Apache Beam job",
    "launch": "Run train or experiment with restarts: local, slurm, tpu_vm or gke",
}


def main() -> None:
    """Runs the command in `sys.argv`, and exits with one line for a user error."""
    # Importing TensorFlow or JAX creates millions of long-lived objects. Scanning them for cycles
    # repeatedly, and once more at exit, would add seconds to each command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with handle_user_errors():
        run(sys.argv[1:])


def run(arguments: Sequence[str]) -> None:
    """Runs the command line `arguments`, which start with the name of a command."""
    if not arguments or arguments[0] in HELP_ARGUMENTS:
        print("Usage: morphnmt COMMAND [FLAGS], morphnmt COMMAND --help or morphnmt --version\n")
        print("\n".join(f"  {name:18}{summary}" for name, summary in COMMANDS.items()))
        return
    name, *command_arguments = arguments
    if name == "--version":
        print(f"morphnmt {__version__}")
        return
    if name not in COMMANDS:
        raise UserError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
    command = importlib.import_module(f"morphnmt.cli.{name}")
    if hasattr(command, "run_arguments"):
        command.run_arguments(command_arguments)
        return
    values = flags.FlagValues()
    command.define_flags(values)
    if HELP_ARGUMENTS.intersection(command_arguments):
        print(f"morphnmt {name}: {COMMANDS[name]}.\n\n{format_flag_help(values)}")
        return
    operands = values(arguments)[1:]
    if getattr(command, "TAKES_OPERANDS", False):
        command.run(values, operands)
    elif operands:
        raise UserError(f"unexpected argument {operands[0]!r}; see morphnmt {name} --help")
    else:
        command.run(values)
