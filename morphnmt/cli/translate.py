"""`morphnmt translate`: writes translations, n-best lists or samples of raw text."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from absl import flags

import morphnmt
from morphnmt.cli.flag_helpers import (
    define_path_flags,
    define_repeated_flags,
    parse_stream_path,
    require_flags,
)
from morphnmt.corpora.readers import read_source_blocks
from morphnmt.errors import UserError
from morphnmt.glossary.matching import Glossary
from morphnmt.inference.frontend.checks import FLAGS
from morphnmt.text.lines import open_line_writer

if TYPE_CHECKING:
    from morphnmt.inference.frontend.hypotheses import Hypothesis
    from morphnmt.inference.translator import Translator

_log = logging.getLogger(__name__)

_NBEST_LINES_PER_CALL = 500  # each line keeps up to 100 hypotheses in memory
_PREREQUISITE_BY_FLAG = {
    "nbest_format": "nbest",
    "rerank_share": "rerank_with",
    "seed": "sample",
    "temperature": "sample",
    "top_k": "sample",
}


def define_flags(values: flags.FlagValues) -> None:
    """Defines the command's flags in `values`."""
    define_model_flags(values)
    define_path_flags(
        values,
        input="The source: text, TMX, WMT XML, SGML, TSV or CSV. Default: standard input.",
        output="The output file. Default: standard output.",
        glossary="A TSV, CSV or TBX file of terms that the translation must use.",
    )
    flags.DEFINE_integer("beam_size", 5, "The number of live hypotheses.", 1, None, values)
    description = "Restrict the output vocabulary, for speed. Default: where that is accurate."
    flags.DEFINE_bool("shortlist", None, description, values)
    description = "Drop improbable hypotheses in the search for the best translation, for speed."
    flags.DEFINE_bool("pruning", True, description, values)
    description = "Write a JSON object for each line, with its score and the checks that it failed."
    flags.DEFINE_bool("json", False, description, values)
    description = "Write this number of hypotheses for each line."
    flags.DEFINE_integer("nbest", None, description, 1, None, values)
    flags.DEFINE_enum("nbest_format", "json", ["json", "moses"], "The format of --nbest.", values)
    define_repeated_flags(
        values,
        rerank_with="A model directory, usually right-to-left, to rescore the 50 best hypotheses.",
    )
    description = "The total weight of the --rerank_with models. Default: equal weight per model."
    flags.DEFINE_float("rerank_share", None, description, 0, 1, values)
    flags.DEFINE_bool("sample", False, "Sample a translation instead of using beam search.", values)
    flags.DEFINE_integer("seed", 0, "The random seed of --sample.", 0, None, values)
    flags.DEFINE_float("temperature", 1, "The softmax temperature of --sample.", 0, None, values)
    description = "Restrict --sample to this number of most probable tokens."
    flags.DEFINE_integer("top_k", None, description, 1, None, values)


def define_model_flags(values: flags.FlagValues) -> None:
    """Defines the flags that `translate` and `score` share."""
    define_repeated_flags(values, model_dir="A model directory. Several form an ensemble.")
    description = "The dtype of matrix multiplications. With auto, accelerators search in bfloat16."
    precisions = ["auto", "float32", "bfloat16", "int8"]
    flags.DEFINE_enum("precision", "auto", precisions, description, values)
    description = "Split lines into sentences. Turn it off for input that is already segmented."
    flags.DEFINE_bool("split_sentences", True, description, values)
    description = "Protect markup, placeholders and numbers, and convert case and typography."
    flags.DEFINE_bool("adapt_text", True, description, values)


def get_text_options(values: flags.FlagValues) -> dict[str, bool]:
    """Returns the fields of `TextOptions`, as keyword arguments for `Translator`'s methods."""
    return {"split_sentences": values.split_sentences, "adapt_text": values.adapt_text}


def run(values: flags.FlagValues) -> None:
    """Translates `--input` to `--output`, one block of lines at a time."""
    require_flags(values, "model_dir")
    _check_flag_combination(values)
    input_path, output_path = parse_stream_path(values.input), parse_stream_path(values.output)
    if input_path and output_path and output_path.is_file() and output_path.samefile(input_path):
        raise UserError(f"--output would overwrite the input, {input_path}")
    translator = morphnmt.Translator.load(
        values.model_dir,
        values.precision,
        values.rerank_with,
        values.rerank_share,
        values.shortlist,
        values.pruning,
    )
    languages = translator.pipeline.languages
    glossary = Glossary.load(values.glossary, *languages) if values.glossary else None
    line_count = 0
    flag_counts: Counter[str] = Counter()
    with open_line_writer(output_path) as write_lines:
        for block in read_source_blocks(input_path, translator.pipeline):
            slice_size = _NBEST_LINES_PER_CALL if values.nbest or values.rerank_with else len(block)
            for start in range(0, len(block), slice_size):
                lines = block[start : start + slice_size]
                write_lines(
                    _translate_lines(
                        translator, lines, line_count + start, glossary, values, flag_counts
                    )
                )
            line_count += len(block)
    if flag_counts:
        counts = ", ".join(f"{flag_counts[name]:,} {name}" for name in FLAGS if flag_counts[name])
        _log.warning(f"Failed checks in {line_count:,} lines: {counts}. --json has each line's.")


def _check_flag_combination(values: flags.FlagValues) -> None:
    for name, prerequisite in _PREREQUISITE_BY_FLAG.items():
        if values[name].present and not values[prerequisite].value:
            raise UserError(f"--{name} requires --{prerequisite}")
    for name in ("beam_size", "glossary", "json", "nbest", "rerank_with"):
        if values.sample and values[name].present:
            raise UserError(f"--sample cannot be combined with --{name}")
    if values.json and values.nbest_format == "moses":
        raise UserError("--json cannot be combined with --nbest_format=moses")


def _translate_lines(
    translator: "Translator",
    lines: Sequence[str],
    first_line: int,
    glossary: Glossary | None,
    values: flags.FlagValues,
    flag_counts: Counter[str],
) -> list[str]:
    """Returns the output for `lines`, which start at the index `first_line` of the input.

    Adds the flags of each line's best hypothesis to `flag_counts`.
    """
    options = get_text_options(values)
    if values.sample:
        return translator.sample(
            lines, values.seed, values.temperature, values.top_k, first_line, **options
        )
    has_scores = bool(values.nbest or values.json)
    nbest_lists = translator.nbest(
        lines, values.nbest or 1, values.beam_size, glossary=glossary, rescore=has_scores, **options
    )
    flag_counts.update(flag for hypotheses in nbest_lists for flag in hypotheses[0].flags)
    if not has_scores:
        return [best.text for (best,) in nbest_lists]
    format_hypothesis = _format_json if values.nbest_format == "json" else _format_moses
    return [
        format_hypothesis(line_index, hypothesis)
        for line_index, hypotheses in enumerate(nbest_lists, first_line)
        for hypothesis in hypotheses
    ]


def _format_json(line_index: int, hypothesis: "Hypothesis") -> str:
    content = {
        "line": line_index,
        "text": hypothesis.text,
        "pieces": hypothesis.pieces,
        "log_probability": hypothesis.log_probability,
        "score": hypothesis.score,
        "flags": hypothesis.flags,
    }
    return json.dumps(content, ensure_ascii=False)


def _format_moses(line_index: int, hypothesis: "Hypothesis") -> str:
    text = hypothesis.text.replace("|||", "&#124;" * 3)  # the escape sequence of Moses
    features = f"F0= {hypothesis.log_probability:.6f}"
    return f"{line_index} ||| {text} ||| {features} ||| {hypothesis.score:.6f}"
