"""The morphnmt command to launch, and the interface of the launchers that run it."""

import dataclasses
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from morphnmt.errors import UserError
from morphnmt.storage import parse_path

_OUTPUT_PATTERNS = {
    "train": ("checkpoints/latest/*",),
    "experiment": ("data/*", "models/*/checkpoints/latest/*", "translations/*"),
}


@dataclass(frozen=True)
class Command:
    """A `train` or `experiment` command line."""

    program: Sequence[str]
    """The command line that starts morphnmt on the target."""
    name: Literal["train", "experiment"]
    arguments: Sequence[str]
    output_directory: str
    """The value of `--model_dir` or `--workdir` in `arguments`."""
    cell: int | None = None
    """The index of the cell to run. An experiment without one writes the report."""

    @property
    def is_training(self) -> bool:
        """Whether the command is `train`."""
        return self.name == "train"

    @property
    def label(self) -> str:
        """The name of the command in log messages."""
        if self.cell is not None:
            return f"cell {self.cell}"
        return "training" if self.is_training else "the report"

    def select_cell(self, cell: int | None) -> "Command":
        """Returns a copy that runs the cell with index `cell`."""
        return dataclasses.replace(self, cell=cell)

    def require_accelerator(self) -> "Command":
        """Returns a copy that fails without an accelerator, unless `arguments` negate the flag."""
        return dataclasses.replace(self, arguments=["--require_accelerator", *self.arguments])

    def build_argv(self, *extra_flags: str) -> list[str]:
        """Returns the command line with `extra_flags` appended."""
        cell_flags = [] if self.cell is None else [f"--cell={self.cell}"]
        return [*self.program, self.name, *self.arguments, *cell_flags, *extra_flags]

    def format_shell_command(self, unquoted_flags: str = "") -> str:
        """Returns the command line as shell text, in which only `unquoted_flags` is expanded."""
        return f"{shlex.join(self.build_argv())} {unquoted_flags}".rstrip()

    def list_outputs(self) -> set[str]:
        """Returns the checkpoints and outputs that this machine can list. A new one is progress."""
        directory = parse_path(self.output_directory)
        patterns = _OUTPUT_PATTERNS[self.name]
        try:
            return {str(path) for pattern in patterns for path in directory.glob(pattern)}
        except (OSError, UserError):  # the command reports the error if it has no access either
            return set()


class Launcher(Protocol):
    """Runs the `cells` of `command` in parallel, and then `command`. Training has no cells."""

    @property
    def requests_accelerators(self) -> bool:
        """Whether the settings ask for GPUs or TPUs, so that the command must not run on CPUs."""

    def check_command(self, command: Command) -> None:
        """Raises `UserError` if the launcher's settings are invalid for `command`."""

    def format_dry_run(self, command: Command, cells: Sequence[int]) -> Iterable[str]:
        """Returns as shell text the commands that `launch_command` runs if none fails."""

    def launch_command(self, command: Command, cells: Sequence[int]) -> int:
        """Runs or submits the cells and `command`. Returns the launcher's exit status."""
