"""`morphnmt encode`: converts raw text on standard input to tokens on standard output."""

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, require_flags
from morphnmt.pipeline.fitted import LanguagePipeline, Pipeline
from morphnmt.storage import parse_path
from morphnmt.text.lines import open_line_writer


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags that `encode` and `decode` share."""
    define_path_flags(values, dir="A data, model or export directory.")
    flags.DEFINE_enum("side", None, ["source", "target"], "Which side's pipeline to apply.", values)
    flags.DEFINE_bool("subwords", True, "Whether words are segmented into subwords.", values)


def run(values: flags.FlagValues) -> None:
    """Writes one line of tokens for each line or CoNLL-U sentence on standard input."""
    language_pipeline = load_language_pipeline(values)
    with open_line_writer(None) as write_lines:
        for lines in language_pipeline.read_blocks(None):
            write_lines(language_pipeline.encode_all(lines, values.subwords))


def load_language_pipeline(values: flags.FlagValues) -> LanguagePipeline:
    """Returns the pipeline that `--dir` and `--side` select."""
    require_flags(values, "dir", "side")
    return getattr(Pipeline.load(parse_path(values.dir)), values.side)
