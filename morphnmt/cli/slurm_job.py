"""The entry point of the batch scripts that `morphnmt launch slurm` submits."""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.cli.launch import parse_command
from morphnmt.launching.slurm_attempt import JobAttempt

_TASK_PROGRAM = (sys.executable, "-m", "morphnmt.cli.slurm_task")


def run_attempt(argv: Sequence[str]) -> int:
    """Runs one attempt of the command after `--` in `argv`, and returns its exit status."""
    values = flags.FlagValues()
    flags.DEFINE_string("logs", None, "The directory for the restart counter.", values)
    flags.DEFINE_string("program", None, "The command that starts morphnmt.", values)
    flags.DEFINE_integer("max_restarts", None, "The launcher's --max_restarts.", flag_values=values)
    flags.DEFINE_integer("cell", None, "The index of the cell to run.", flag_values=values)
    flags.DEFINE_bool("setup_failed", False, "Count a failed attempt without running it.", values)
    operands = values(argv)[1:]
    command = parse_command(values.program, operands)[0].select_cell(values.cell)
    attempt = JobAttempt(command, Path(values.logs), values.max_restarts, _TASK_PROGRAM)
    return attempt.run_command(values.setup_failed)


if __name__ == "__main__":
    with handle_user_errors():
        sys.exit(run_attempt(sys.argv))
