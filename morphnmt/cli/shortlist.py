"""`morphnmt shortlist`: learns a model's lexical shortlist from its training data."""

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, define_repeated_flags, require_flags
from morphnmt.formats.layout import SHORTLIST_FILE
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import parse_paths


def define_flags(values: flags.FlagValues) -> None:
    """Defines the command's flags in `values`."""
    define_path_flags(values, model_dir=f"The model directory in which to write {SHORTLIST_FILE}.")
    define_repeated_flags(
        values, data_dir="A data directory on which the model or its parent was trained."
    )


def run(values: flags.FlagValues) -> None:
    """Fits one shortlist to all values of `--data_dir`, and saves it in `--model_dir`."""
    # These import JAX, which --help does not need.
    from morphnmt import runtime
    from morphnmt.inference.shortlist_fitting import write_shortlist
    from morphnmt.models.directory import ModelDirectory

    require_flags(values, "model_dir", "data_dir")
    runtime.configure_process()
    model = ModelDirectory.open(parse_path(values.model_dir))
    data_directories = list(map(DataDirectory.open, parse_paths(values.data_dir)))
    for directory in data_directories:
        model.pipeline.check_compatible(model.path, directory.pipeline, directory.path)
    write_shortlist(model, data_directories)
