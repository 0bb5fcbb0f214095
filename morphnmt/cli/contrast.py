"""`morphnmt contrast`, and the function `morphnmt.contrast`."""

import dataclasses
import json
import logging
from collections.abc import Mapping

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, define_repeated_flags, require_flags
from morphnmt.corpora.parallel import ParallelFiles
from morphnmt.errors import UserError
from morphnmt.evaluation.contrastive.pairs import sample_pairs
from morphnmt.evaluation.contrastive.results import ContrastiveResult
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.settings import NonNegativeInt, PositiveInt, check_type
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import PathArgument, RepeatedArgument, list_strings
from morphnmt.text.lines import open_line_writer

_log = logging.getLogger(__name__)

_DEFAULT_PAIRS_PER_FEATURE = 1000


def contrast(
    *,
    source: PathArgument,
    reference: PathArgument,
    model_dir: RepeatedArgument = (),
    generator_dir: PathArgument | None = None,
    pairs_per_feature: int = _DEFAULT_PAIRS_PER_FEATURE,
    seed: int = 0,
    output: PathArgument | None = None,
) -> ContrastiveResult:
    """Tests how often models score a reference above a variant with one wrongly inflected word.

    Args:
        source: The source file of the test set: raw text or SGML.
        reference: Its translation.
        model_dir: One or more model directories, which are scored separately on the same pairs.
        generator_dir: The model or data directory whose analyzer and generator create the pairs.
            By default, the first lemma-tag model, or else the first model.
        pairs_per_feature: The maximum number of pairs for each feature.
        seed: The seed with which the pairs are sampled.
        output: A file to which the pairs are written as JSON Lines.

    Returns:
        The `pairs`, and by model directory their `margins` and `accuracies`.

    Raises:
        UserError: If an argument or a file's content is invalid, or no word has a variant.
        OSError: If a file cannot be read or written.
    """
    check_type("pairs_per_feature", pairs_per_feature, PositiveInt)
    check_type("seed", seed, NonNegativeInt)
    models = list(dict.fromkeys(list_strings(model_dir)))
    directories = list_strings(generator_dir or ()) + models
    if not directories:
        raise UserError("expected --model_dir or --generator_dir")
    pipelines = {directory: Pipeline.load(directory) for directory in directories}
    _check_pipelines(pipelines)
    lemma_tag_models = [model for model in models if pipelines[model].target.lemma_tag]
    generator = directories[0] if generator_dir or not lemma_tag_models else lemma_tag_models[0]

    taggers = (pipelines[model].source.tagger for model in models)
    conllu_tagger = next((x for x in taggers if x and x.requires_conllu), None)
    files = ParallelFiles(parse_path(source), parse_path(reference))
    sentences = list(files.read([conllu_tagger, None]))
    if not (pairs := sample_pairs(sentences, pipelines[generator], pairs_per_feature, seed)):
        language = pipelines[generator].target.language
        raise UserError(f"no word of {reference} has a variant; is its language {language}?")
    _log.info(f"Created {len(pairs):,} pairs with the generator of {generator}")
    if output is not None:
        with open_line_writer(parse_path(output)) as write_lines:
            write_lines([json.dumps(dataclasses.asdict(x), ensure_ascii=False) for x in pairs])

    from morphnmt.evaluation.contrastive.scoring import compute_margins  # loads JAX

    sources, margins = [line for line, _ in sentences], {}
    for model in models:
        _log.info(f"Scoring with {model}")
        margins[model] = compute_margins(parse_path(model), sources, pairs)
    return ContrastiveResult(pairs, margins)


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `morphnmt contrast`."""
    define_repeated_flags(values, model_dir="A model directory. Each is scored separately.")
    define_path_flags(
        values,
        source="The source of the test set: raw text or SGML.",
        reference="Its translation.",
        generator_dir="The model or data directory whose analyzer and generator create the pairs. "
        "Default: the first lemma-tag model, or else the first model.",
        output="A file to which the pairs are written as JSON Lines.",
    )
    description = "The maximum number of pairs for each feature."
    flags.DEFINE_integer(
        "pairs_per_feature", _DEFAULT_PAIRS_PER_FEATURE, description, flag_values=values
    )
    flags.DEFINE_integer("seed", 0, "The seed for sampling the pairs.", flag_values=values)
    flags.DEFINE_bool("json", False, "Print a JSON object with the counts of each model.", values)


def run(values: flags.FlagValues) -> None:
    """Calls `contrast` with the flags, and prints the results."""
    require_flags(values, "source", "reference")
    result = contrast(**{name: getattr(values, name) for name in values if name != "json"})
    if not values.json:
        print(result.to_text())
        return
    for model, accuracies in result.accuracies.items():
        print(json.dumps({"model_dir": model} | {x: y._asdict() for x, y in accuracies.items()}))


def _check_pipelines(pipelines: Mapping[str, Pipeline]) -> None:
    """Raises `UserError` unless all `pipelines`, by directory, can encode the same pairs."""
    first_directory, first = next(iter(pipelines.items()))
    for directory, pipeline in pipelines.items():
        if pipeline.languages != first.languages:
            raise UserError(
                f"{first_directory} has the language pair {'-'.join(first.languages)}, "
                f"but {directory} has {'-'.join(pipeline.languages)}"
            )
        if pipeline.target.tagger and pipeline.target.tagger.requires_conllu:
            raise UserError(
                f"{directory} has the analyzer conllu for its target, which cannot tag variants"
            )
