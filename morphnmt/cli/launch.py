"""`morphnmt launch TARGET [FLAGS] -- train|experiment [FLAGS]`."""

import itertools
import shlex
import subprocess
import sys
from collections.abc import Sequence

from absl import flags

from morphnmt.cli import experiment, gin_config, train
from morphnmt.cli.flag_helpers import HELP_ARGUMENTS, format_flag_help, require_flags
from morphnmt.cli.launch_targets import CURRENT_PROGRAM, TARGETS
from morphnmt.errors import TransientError, UserError
from morphnmt.launching.command import Command
from morphnmt.launching.restarts import Retrier, is_restartable
from morphnmt.launching.subprocesses import to_exit_status

_USAGE = "Usage: morphnmt launch {} [FLAGS] -- train|experiment [FLAGS]"
_HELP_ARGUMENTS = HELP_ARGUMENTS | {"--helpfull", "--helpshort"}  # as in any absl binary
_RESERVED_FLAGS = {
    "train": ("coordinator", "processes", "process_index", "distributed"),
    "experiment": ("cell", "list_cells"),
}


def run_arguments(arguments: Sequence[str]) -> None:
    """Validates and launches the command in `arguments`, which start with the name of a target."""
    if not arguments or arguments[0] in _HELP_ARGUMENTS:
        print(f"{_USAGE.format('TARGET')}\n   or: morphnmt launch TARGET --help\n")
        print("\n".join(f"  {name:10}{target.summary}" for name, target in TARGETS.items()))
        return
    target_name = arguments[0]
    if target_name not in TARGETS:
        raise UserError(f"unknown target {target_name!r}; the targets are {', '.join(TARGETS)}")
    target, values = TARGETS[target_name], flags.FlagValues()
    target.define_flags(values)
    if _HELP_ARGUMENTS.intersection(itertools.takewhile("--".__ne__, arguments)):
        print(f"{_USAGE.format(target_name)}\n\n{target.summary}.\n\n{format_flag_help(values)}")
        return
    operands = values(arguments)[1:]
    launcher = target.build_launcher(values)
    command, command_values = parse_command(values.program, operands)
    if command.is_training and values.cell:
        raise UserError("--cell applies only to experiment, not to train")
    launcher.check_command(command)
    if target.shares_file_system:
        gin_config.parse_config(command_values.gin_file, command_values.gin_bindings, {})
    cells = sorted(set(values.cell)) or Retrier(values.max_restarts).call(
        _list_unfinished_cells, command
    )
    if launcher.requests_accelerators:
        command = command.require_accelerator()
    if values.dry_run:
        print(*launcher.format_dry_run(command, cells), sep="\n", flush=True)
    elif status := launcher.launch_command(command, cells):
        sys.exit(status)


def parse_command(program: str, operands: Sequence[str]) -> tuple[Command, flags.FlagValues]:
    """Returns the command that `operands` give, and its parsed flags.

    `program` is the value of `--program`, and `operands` are the arguments after `--`.
    """
    try:
        program_argv = shlex.split(program)
    except ValueError as error:
        raise UserError(f"--program={program}: {error}") from error
    if not operands or operands[0] not in ("train", "experiment"):
        raise UserError(
            "expected -- train FLAGS or -- experiment FLAGS after the launcher's flags: "
            f"got {shlex.join(operands)!r}"
        )
    name, *arguments = operands
    values = flags.FlagValues()
    (train if name == "train" else experiment).define_flags(values)
    # After a second "--", morphnmt would not parse the flags that the launcher appends.
    if unexpected := values(operands)[1:] or [text for text in arguments if text == "--"]:
        raise UserError(f"unexpected argument {unexpected[0]!r}; see morphnmt {name} --help")
    for flag_name in _RESERVED_FLAGS[name]:
        if values[flag_name].present:
            raise UserError(f"remove --{flag_name} from the {name} command: the launcher sets it")
    if name == "train":
        require_flags(values, "data_dir", "model_dir")
        return Command(program_argv, "train", arguments, values.model_dir), values
    require_flags(values, "gin_file", "workdir")
    return Command(program_argv, "experiment", arguments, values.workdir), values


def _list_unfinished_cells(command: Command) -> list[int]:
    """Returns the indices of the cells that `experiment --list_cells` prints as `open`."""
    if command.is_training:
        return []
    argv = [*CURRENT_PROGRAM, command.name, "--list_cells", *command.arguments]
    result = subprocess.run(argv, stdout=subprocess.PIPE, text=True)
    if is_restartable(status := to_exit_status(result.returncode)):
        raise TransientError(f"experiment --list_cells failed with status {status}")
    if status:
        sys.exit(status)  # the subprocess has printed the error
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    return [int(row[0]) for row in rows if row[-1] == "open"]
