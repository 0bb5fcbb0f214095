"""The `prepare` command, and its Python form `morphnmt.prepare`."""

import dataclasses
import functools
import inspect
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags

from morphnmt.cli import gin_config
from morphnmt.cli.flag_helpers import define_path_flags, define_repeated_flags, require_flags
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.corpora.parallel import ParallelCorpus, ParallelFiles
from morphnmt.corpora.readers import CorpusFile
from morphnmt.errors import UserError
from morphnmt.formats.directories import predates_cleaning, read_stored_format
from morphnmt.formats.summary import PreparationSummary
from morphnmt.morphology import analyzers
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.pipeline.representations import RECOMMENDED_REPRESENTATIONS, REPRESENTATIONS, Text
from morphnmt.preprocessing.corpus_runner import RunnerFactory
from morphnmt.preprocessing.fitting import PipelinePlan
from morphnmt.preprocessing.local_runner import open_local_runner
from morphnmt.preprocessing.prepare import prepare_data_directory
from morphnmt.preprocessing.selection import DevSize, Holdout
from morphnmt.preprocessing.shards import Sharding
from morphnmt.preprocessing.workers import count_cores
from morphnmt.settings import WorkerCount, check_type
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import PathArgument, RepeatedArgument, list_strings, parse_paths
from morphnmt.text.languages import get_base_language, normalize_language

_log = logging.getLogger(__name__)


def prepare(
    *,
    output_dir: PathArgument,
    train: RepeatedArgument = (),
    train_source: RepeatedArgument = (),
    train_target: RepeatedArgument = (),
    dev: PathArgument | None = None,
    dev_source: PathArgument | None = None,
    dev_target: PathArgument | None = None,
    dev_size: int | None = None,
    exclude: RepeatedArgument = (),
    source_lang: str | None = None,
    target_lang: str | None = None,
    reuse: PathArgument | None = None,
    monolingual_source: RepeatedArgument = (),
    monolingual_target: RepeatedArgument = (),
    representation: str | None = None,
    analyzer: str | Sequence[str] = (),
    vocab_size: int | None = None,
    workers: int | None = None,
    gin_file: RepeatedArgument = (),
    gin_bindings: str | Sequence[str] = (),
    runner_factory: RunnerFactory | None = None,
) -> PreparationSummary:
    """Converts raw parallel text to a data directory, as `morphnmt prepare` does.

    Cleans the training pairs, fits the text pipeline, and writes shuffled TFRecords. Paths
    are strings or path objects, local or `gs://`. Where a flag may repeat, the argument is one
    value or a list. The call replaces gin's global configuration and prints nothing on stdout.
    A calling script needs no `if __name__ == "__main__"` guard.

    Args:
        output_dir: The data directory to create. If it exists with the same content, it is left
            unchanged; any other content is an error.
        train: Training files with both sides: TMX, TSV, CSV or WMT XML, optionally compressed.
        train_source: Training files in UTF-8 with one sentence per line, optionally compressed.
        train_target: The translation of each `train_source`, line by line.
        dev: A validation file with both sides.
        dev_source: Validation text, instead of `dev`.
        dev_target: The translation of `dev_source`.
        dev_size: Without a dev set, the number of training pairs to hold out. The default is 1,000,
            or 5 % of a small corpus.
        exclude: Test sets in any format. Pairs that repeat one of their sentences are dropped.
        source_lang: The source language code, such as "en". Required unless `reuse` is set.
        target_lang: The target language code, such as "de". Required unless `reuse` is set.
        reuse: A data or model directory whose pipeline is applied, instead of fitting a new one.
        monolingual_source: Extra source-language files, for learning compounds and inflections.
        monolingual_target: Extra target-language files, for the same purpose.
        representation: "bpe" (the default), "unigram", "segmentation", "lemma_tag",
            "lemma_tag_factored" or "pretokenized".
        analyzer: The analyzers for the lemma-tag representations. The default depends on the
            language.
        vocab_size: The size of the joint vocabulary. The default depends on the corpus.
        workers: The number of processes, by default one per core. It does not affect the result.
        gin_file: Gin files, by path or by the bare name of a shipped one.
        gin_bindings: Settings that override `gin_file`, such as "Limits.max_tokens=80".
            `representation`, `analyzer` and `vocab_size` override both.
        runner_factory: Replaces the local worker processes. `morphnmt prepare_beam` sets it.

    Returns:
        The counts of pairs, word types and tokens that are also stored in `summary.json`.

    Raises:
        UserError: An argument, a setting or the content of a file is invalid.
        OSError: A file cannot be read or written.
        concurrent.futures.BrokenExecutor: A worker process was killed.
    """
    check_type("workers", workers, WorkerCount | None)
    check_type("dev_size", dev_size, DevSize | None)
    train_paths = _list_corpus_paths("train", train, train_source, train_target)
    dev_paths = _list_corpus_paths("dev", dev or (), dev_source or (), dev_target or ())
    if not train_paths:
        raise UserError("missing --train, or --train_source and --train_target")
    if len(dev_paths) + bool(dev_size) > 1:
        raise UserError("expected at most one of --dev, --dev_source and --dev_size")
    overrides = {
        "Text.representation": representation,
        "Text.vocab_size": vocab_size,
        "Text.analyzers": list_strings(analyzer) or None,
    }
    languages = {"source_lang": source_lang, "target_lang": target_lang}
    monolingual_paths = [parse_paths(monolingual_source), parse_paths(monolingual_target)]
    output_directory, gin_files = parse_path(output_dir), list_strings(gin_file)
    # An existing directory keeps the defaults of its format, so that its command can be rerun.
    stored_format = read_stored_format(output_directory)
    if predates_cleaning(stored_format):
        gin_files = gin_config.get_earlier_default_files(output_directory) + gin_files
    plan: Pipeline | PipelinePlan
    with gin_config.CONFIG_LOCK:
        gin_config.parse_config(
            gin_files,
            list_strings(gin_bindings),
            {name: value for name, value in overrides.items() if value is not None},
        )
        limits, sharding = gin_config.build_settings(Limits), gin_config.build_settings(Sharding)
        cleaning = gin_config.build_settings(Cleaning)
        is_default_representation = not (reuse or gin_config.is_bound("Text.representation"))
        if reuse:
            if any(monolingual_paths):
                raise UserError(
                    "--reuse fits no pipeline, so it cannot be combined with --monolingual_source "
                    "or --monolingual_target"
                )
            plan = _load_reused_pipeline(parse_path(reuse), languages)
        elif source_lang and target_lang:
            plan = PipelinePlan.from_settings(
                gin_config.build_settings(Text),
                (source_lang, target_lang),
                (train_paths[0][0], train_paths[0][-1]),
                monolingual_paths,
                stored_format,
            )
        else:
            missing_flags = [f"--{name}" for name, language in languages.items() if not language]
            raise UserError(f"missing {', '.join(missing_flags)}")

    def open_corpus(paths: Sequence[Path]) -> ParallelCorpus:
        if len(paths) == 2:
            return ParallelFiles(*paths)
        return CorpusFile(paths[0], plan.languages[0], plan.languages[1])

    summary = prepare_data_directory(
        runner_factory or functools.partial(open_local_runner, workers or count_cores()),
        list(map(open_corpus, train_paths)),
        open_corpus(dev_paths[0]) if dev_paths else Holdout(dev_size, sharding.seed),
        output_directory,
        plan,
        limits,
        cleaning,
        sharding,
        parse_paths(exclude),
    )
    if is_default_representation:
        _log_recommendation(plan.languages[1])
    return summary


def define_flags(values: flags.FlagValues) -> None:
    """Defines one flag for each argument of `prepare`, except `runner_factory`."""
    flags.DEFINE_string("source_lang", None, "The source language code, such as en.", values)
    flags.DEFINE_string("target_lang", None, "The target language code, such as de.", values)
    define_repeated_flags(
        values,
        train="Training pairs in one file: TMX, TSV, CSV or WMT XML, optionally compressed.",
        train_source="Training text in UTF-8, one sentence per line, optionally compressed.",
        train_target="The translation of --train_source, line by line.",
        exclude="A test set, or one side of it, whose sentences must not be trained on.",
    )
    define_path_flags(
        values,
        dev="Validation pairs in one file.",
        dev_source="Validation text, instead of --dev.",
        dev_target="The translation of --dev_source.",
        output_dir="The data directory to create.",
        reuse="A data or model directory whose text pipeline is applied, instead of fitting one.",
    )
    description = "Without a dev set, the pairs to hold out. Default: 1,000, or 5 % if fewer."
    flags.DEFINE_integer("dev_size", None, description, flag_values=values)
    description = f"One of {', '.join(REPRESENTATIONS)}. Default: bpe."
    flags.DEFINE_string("representation", None, description, values)
    define_repeated_flags(
        values,
        monolingual_source="Extra source-language text, for learning compounds and inflections.",
        monolingual_target="Extra target-language text, for learning compounds and inflections.",
        analyzer=f"For lemma-tag: {analyzers.ANALYZER_NAMES}. Default: depends on the language.",
    )
    description = "The size of the joint vocabulary. Default: depends on the corpus."
    flags.DEFINE_integer("vocab_size", None, description, lower_bound=1, flag_values=values)
    description = "The number of processes. Default: one per core."
    flags.DEFINE_integer("workers", None, description, lower_bound=1, flag_values=values)
    gin_config.define_flags(values)


def run(values: flags.FlagValues, runner_factory: RunnerFactory | None = None) -> None:
    """Calls `prepare` with the flags in `values`, and prints the summary."""
    require_flags(values, "output_dir")
    names = inspect.signature(prepare).parameters.keys() - {"runner_factory"}
    summary = prepare(
        **{name: getattr(values, name) for name in names}, runner_factory=runner_factory
    )
    print("\n".join(summary.format_lines()))


def _list_corpus_paths(
    split: str, files: RepeatedArgument, sources: RepeatedArgument, targets: RepeatedArgument
) -> list[tuple[Path, ...]]:
    """Returns the one or two paths of each corpus of `split`, which is `train` or `dev`."""
    source_paths, target_paths = parse_paths(sources), parse_paths(targets)
    if len(source_paths) != len(target_paths):
        raise UserError(
            f"expected one --{split}_target for each --{split}_source: got {len(target_paths)} "
            f"for {len(source_paths)}"
        )
    single_paths = [(path,) for path in parse_paths(files)]
    return [*single_paths, *zip(source_paths, target_paths, strict=True)]


def _log_recommendation(target_language: str) -> None:
    if name := RECOMMENDED_REPRESENTATIONS.get(get_base_language(target_language)):
        _log.info(
            f"The data uses bpe. For varied text in {target_language}, "
            f"--representation={name} usually translates better."
        )


def _load_reused_pipeline(directory: Path, languages: Mapping[str, str | None]) -> Pipeline:
    """Loads the pipeline of `directory`, and checks it against `languages` and the bindings."""
    pipeline = Pipeline.load(directory)
    requested = gin_config.get_bindings(Text)
    requested |= {name: normalize_language(code) for name, code in languages.items() if code}
    stored = dataclasses.asdict(pipeline.settings)
    stored |= dict(zip(languages, map(normalize_language, pipeline.languages), strict=True))
    # `vocab_size` and `analyzers` may match either the stored setting or its fitted value.
    if requested.get("vocab_size") != stored["vocab_size"]:
        stored["vocab_size"] = len(pipeline.subwords)
    if requested.get("analyzers") != stored["analyzers"]:
        stored["analyzers"] = list(dict.fromkeys(x.name for x in pipeline.analyzers.values()))
    for name, value in requested.items():
        if value not in (None, stored[name]):
            raise UserError(f"{name} is set to {value}, but {directory} has {stored[name]}")
    return pipeline
