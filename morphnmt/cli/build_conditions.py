"""The `build_conditions` command, which downloads and assembles the papers' corpora."""

from absl import flags

from morphnmt.cli.flag_helpers import require_flags
from morphnmt.corpora.wmt_datasets import build_conditions
from morphnmt.storage import parse_path


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `build_conditions`."""
    flags.DEFINE_enum("language", None, ["de", "cs"], "The language paired with English.", values)
    description = "The parent of the directory to create, en-LANGUAGE."
    flags.DEFINE_string("corpus_dir", "corpora", description, values)
    flags.DEFINE_string("mirror", None, "An alternative base URL for the archives.", values)


def run(values: flags.FlagValues) -> None:
    """Creates `CORPUS_DIR/en-LANGUAGE`, and prints its path."""
    require_flags(values, "language")
    corpus_directory = parse_path(values.corpus_dir)
    output_directory = corpus_directory / f"en-{values.language}"
    archive_directory = corpus_directory / "archives"
    build_conditions(values.language, output_directory, archive_directory, values.mirror)
    print(output_directory)
