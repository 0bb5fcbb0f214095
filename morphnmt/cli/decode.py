"""`morphnmt decode`: converts tokens on standard input to raw text on standard output."""

from absl import flags

from morphnmt.cli import encode
from morphnmt.text.lines import open_line_writer, read_blocks

define_flags = encode.define_flags


def run(values: flags.FlagValues) -> None:
    """Writes one line of text for each line of tokens on standard input."""
    language_pipeline, subwords = encode.load_language_pipeline(values), values.subwords
    with open_line_writer(None) as write_lines:
        for lines in read_blocks(None):
            write_lines([language_pipeline.decode(line, subwords) for line in lines])
