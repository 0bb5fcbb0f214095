"""Downloads the papers' public corpora, and builds their small, medium and large conditions.

    python preprocess/build_conditions.py --language=de

This is `morphnmt build_conditions` as an absl binary. It creates `corpora/en-de`, which the papers'
experiment files read.
"""

from absl import app, flags

from morphnmt.cli import build_conditions
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.cli.flag_helpers import define_global_flags


def main(argv: list[str]) -> None:
    """Runs the command with the parsed flags."""
    if len(argv) > 1:
        raise app.UsageError(f"unexpected argument {argv[1]!r}")
    with handle_user_errors():
        build_conditions.run(flags.FLAGS)


if __name__ == "__main__":
    define_global_flags(build_conditions.define_flags)
    app.run(main)
