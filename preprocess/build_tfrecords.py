"""Converts raw parallel text to a data directory: `morphnmt prepare` as an absl binary."""

from absl import app, flags

from morphnmt.cli import prepare
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.cli.flag_helpers import define_global_flags


def main(argv: list[str]) -> None:
    """Runs the command with the parsed flags."""
    if len(argv) > 1:
        raise app.UsageError(f"unexpected argument {argv[1]!r}")
    with handle_user_errors():
        prepare.run(flags.FLAGS)


if __name__ == "__main__":
    define_global_flags(prepare.define_flags)
    app.run(main)
