"""Converts raw parallel text to a data directory: `morphnmt prepare_beam` as an absl binary.

It takes the flags of `morphnmt prepare`, and Beam's pipeline options such as --runner.
"""

from absl import app, flags

from morphnmt.cli import prepare_beam
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.cli.flag_helpers import define_global_flags


def parse_flags(argv: list[str]) -> list[str]:
    """Parses the known flags, and returns the program name and the arguments for Beam."""
    with handle_user_errors():
        return flags.FLAGS(argv, known_only=True)


def main(argv: list[str]) -> None:
    """Runs the command with the parsed flags."""
    with handle_user_errors():
        prepare_beam.run(flags.FLAGS, argv[1:])


if __name__ == "__main__":
    define_global_flags(prepare_beam.define_flags)
    app.run(main, flags_parser=parse_flags)
