"""`morphnmt score`: prints the log-probability of each sentence pair."""

import itertools

from absl import flags

import morphnmt
from morphnmt.cli.flag_helpers import define_path_flags, require_flags
from morphnmt.cli.translate import define_model_flags, get_text_options
from morphnmt.errors import UserError
from morphnmt.morphology.tagging import get_line_reader
from morphnmt.storage import parse_path
from morphnmt.text.lines import open_line_writer, read_lines, read_parallel

_PAIRS_PER_BLOCK = 10_000


def define_flags(values: flags.FlagValues) -> None:
    """Defines the command's flags in `values`."""
    define_model_flags(values)
    define_path_flags(
        values,
        source="The source text, plain or compressed.",
        target="The target text, with one line per line of --source.",
    )
    description = "Read --target as subword pieces, in the format of an n-best list."
    flags.DEFINE_bool("pieces", False, description, values)


def run(values: flags.FlagValues) -> None:
    """Prints one log-probability for each line of `--source` and `--target`."""
    require_flags(values, "model_dir", "source", "target")
    from morphnmt.inference.loading import resolve_precision  # --help does not need JAX

    precision = resolve_precision(values.precision)
    translator = morphnmt.Translator.load(values.model_dir, precision, shortlist=False)
    read_source, read_target = map(get_line_reader, translator.pipeline.taggers)
    readers = read_source, read_lines if values.pieces else read_target
    pairs = read_parallel(parse_path(values.source), parse_path(values.target), readers)
    with open_line_writer(None) as write_lines:
        for start in itertools.count(0, _PAIRS_PER_BLOCK):
            if not (block := list(itertools.islice(pairs, _PAIRS_PER_BLOCK))):
                return
            sources, targets = zip(*block, strict=True)
            if values.pieces and start == 0:
                _check_pieces_format("".join(targets), values.target)
            scores = translator.score(
                sources, targets, values.pieces, start, **get_text_options(values)
            )
            write_lines([f"{score:.6f}" for score in scores])


def _check_pieces_format(text: str, file_name: str) -> None:
    if text.strip() and "▁" not in text:
        raise UserError(f"--pieces expects pieces such as '▁Wir t', but {file_name} has no '▁'")
