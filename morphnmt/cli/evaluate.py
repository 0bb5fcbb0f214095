"""`morphnmt evaluate`, and the function `morphnmt.evaluate`."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags, define_repeated_flags, require_flags
from morphnmt.corpora.readers import read_source_lines
from morphnmt.errors import UserError
from morphnmt.evaluation.comparison import EvaluationSet, SystemOutput, compare_outputs, name_runs
from morphnmt.evaluation.feature_analysis import find_analyzer, format_feature_analysis
from morphnmt.evaluation.inputs import Inputs, Translation, open_inputs
from morphnmt.evaluation.metrics import DEFAULT_METRICS, METRICS, TOKENIZERS, Scoring
from morphnmt.evaluation.report import Report
from morphnmt.evaluation.terminology import TermCounter, format_term_analysis
from morphnmt.evaluation.word_analysis import TrainingWords, format_word_analysis
from morphnmt.formats.results import Evaluation, Score, SystemSummary, TermAnalysis
from morphnmt.glossary.arguments import GlossaryArgument, resolve_glossaries
from morphnmt.glossary.markup import find_unprotected_terms
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.settings import check_type
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import PathArgument, RepeatedArgument, list_strings, parse_paths
from morphnmt.text.languages import LanguagePair
from morphnmt.text.lines import normalize_line

LinesArgument = Sequence[str] | Sequence[Sequence[str]]
"""The lines of one translation, or a list of several translations."""


def evaluate(
    *,
    reference: RepeatedArgument = (),
    hypothesis: RepeatedArgument = (),
    reference_lines: LinesArgument | None = None,
    hypothesis_lines: LinesArgument | None = None,
    data_dir: RepeatedArgument = (),
    lowercase: bool = False,
    tokenize: str = "13a",
    language: str | None = None,
    source_language: str | None = None,
    glossary: GlossaryArgument = None,
    source: PathArgument | None = None,
    source_lines: Sequence[str] | None = None,
    metrics: str | Sequence[str] = DEFAULT_METRICS,
    confidence: bool = False,
    morphology: bool = False,
    analyzer: str | None = None,
    report_dir: PathArgument | None = None,
    name: str | Sequence[str] = (),
) -> list[Evaluation]:
    """Scores translations with sacreBLEU's metrics, and tests each against the first.

    `reference` and `hypothesis` are always paths. To score text in memory, such as the output of
    `Translator.translate`, pass `reference_lines` or `hypothesis_lines` instead.

    Args:
        reference: One or more reference files: raw text, SGML, WMT XML, TMX, TSV or CSV.
        hypothesis: One or more files to score: raw text, SGML or WMT XML.
        reference_lines: A list of sentences, or a list of such lists for several references.
        hypothesis_lines: A list of sentences, or a list of such lists for several systems.
        data_dir: One or more training data directories. Enables the word analysis.
        lowercase: Whether to ignore case.
        tokenize: The tokenizer: `13a`, `intl`, `none` or `moses`.
        language: The target language's code. It selects the references in a file with several
            languages, and `tokenize="moses"` requires it.
        source_language: Restricts a TMX reference to the units that also have this language.
        glossary: Enables the term analysis, which requires the source and both languages. It has
            the same forms as in `Translator.translate`.
        source: The file that was translated, in any format that `translate` reads.
        source_lines: Its sentences, instead of `source`.
        metrics: Any of `bleu`, `chrf`, `chrf++`, `ter` and `length_ratio`, as a list or
            separated by commas.
        confidence: Whether to compute 95 % confidence intervals.
        morphology: Whether to count wrong features where the lemma is right. Requires `language`.
        analyzer: The analyzer for that, instead of the shipped one. Implies `morphology`.
        report_dir: A directory in which to replace `report.html`, `results.tex` and
            `results.json`. Implies `confidence` and, if an analyzer is available, `morphology`.
        name: The name of each hypothesis in the report. Those that share one are a system's seeds.

    Returns:
        One `Evaluation` per hypothesis, or per system in a file with several, in order. Its
        `scores` by metric, which include `bleu` and `chrf` as attributes, each have a `score`, a
        `signature`, a `confidence` and a `p_value`, which is None for the first hypothesis. Its
        `word_analysis`, `term_analysis` and `feature_analysis` are None unless enabled.

    Raises:
        UserError: If an argument or a file's content is invalid, or the line counts differ.
        OSError: If a file cannot be read.
    """
    metric_names = metrics.split(",") if isinstance(metrics, str) else metrics
    scoring = Scoring(lowercase, tokenize, language, metric_names, analyzer)
    check_type("confidence", confidence, bool)
    check_type("morphology", morphology, bool)
    check_type("name", name, str | Sequence[str])
    has_report, languages = report_dir is not None, (source_language, language)
    if name and not has_report:
        raise UserError("--name requires --report_dir")
    loaded_analyzer = find_analyzer(scoring) if morphology or analyzer or has_report else None
    if morphology and not loaded_analyzer:
        raise UserError(
            "--morphology requires --analyzer, or a --language that has a shipped analyzer"
        )
    reference_paths, hypothesis_paths = list_strings(reference), list_strings(hypothesis)
    references = _parse_lines_argument("reference", reference_lines, bool(reference_paths))
    systems = _parse_lines_argument("hypothesis", hypothesis_lines, bool(hypothesis_paths))
    training_words = _read_training_words(data_dir)
    with open_inputs(
        reference_paths or references, hypothesis_paths or systems, languages
    ) as inputs:
        if tokenize != "none":
            inputs.warn_if_tokenized()
        sources = []
        if glossary is not None or has_report:
            sources = _read_sources(source, source_lines, languages, inputs.systems[0].line_count)
        term_analyses = _analyze_terms(glossary, sources, inputs, languages)
        run_names = name_runs(_get_system_names(list_strings(name), inputs.systems))
        outputs = [
            SystemOutput(*run_name, "", system.name or "", system, training_words)
            for run_name, system in zip(run_names, inputs.systems, strict=True)
        ]
        test_name = PurePath(reference_paths[0]).name if reference_paths else "the references"
        comparison = compare_outputs(
            EvaluationSet(test_name, list(map(normalize_line, sources)), inputs.references),
            outputs,
            scoring,
            loaded_analyzer,
            confidence=confidence or has_report,
            include_excerpt=has_report,
        )
    if report_dir is not None:
        summaries = [
            SystemSummary.from_files(group, "", [[x.path for x in outputs if x.group == group]])
            for group in dict.fromkeys(output.group for output in outputs)
        ]
        report = Report.from_comparisons(f"Results on {test_name}", summaries, [comparison])
        report.write_files(parse_path(report_dir))
    return [
        Evaluation(system.name, result.scores, result.word_analysis, terms, result.feature_analysis)
        for system, result, terms in zip(
            inputs.systems, comparison.results, term_analyses, strict=True
        )
    ]


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `morphnmt evaluate`."""
    define_repeated_flags(
        values,
        reference="A reference translation: raw text, SGML, WMT XML, TMX, TSV or CSV.",
        hypothesis="A translation to score. Each is tested against the first.",
        data_dir="A training data directory, for statistics on rare and unseen words.",
        name="The name of each hypothesis in the report. Equal names are one system's seeds.",
    )
    define_path_flags(
        values,
        glossary="A TSV, CSV or TBX file, whose terms are counted in each hypothesis.",
        source="The text that was translated, for --glossary and the report.",
        analyzer="The analyzer for --morphology. Default: the shipped one of --language.",
        report_dir="A directory in which to write report.html, results.tex and results.json.",
    )
    description = f"Any of {', '.join(METRICS)}, separated by commas."
    flags.DEFINE_string("metrics", ",".join(DEFAULT_METRICS), description, values)
    flags.DEFINE_bool("confidence", False, "Add 95 % confidence intervals.", values)
    description = "Count the wrong features of words with the right lemma. Needs --language."
    flags.DEFINE_bool("morphology", False, description, values)
    flags.DEFINE_bool("lowercase", False, "Ignore case.", values)
    flags.DEFINE_enum("tokenize", "13a", TOKENIZERS, f"One of {', '.join(TOKENIZERS)}.", values)
    description = "The target language, for the analyses, --tokenize=moses or a multilingual file."
    flags.DEFINE_string("language", None, description, values)
    description = "The source language, for --glossary or TMX with more than two languages."
    flags.DEFINE_string("source_language", None, description, values)
    flags.DEFINE_bool("json", False, "Print a JSON object for each hypothesis.", values)


def run(values: flags.FlagValues) -> None:
    """Calls `evaluate` with the flags, and prints the results."""
    require_flags(values, "reference", "hypothesis")
    arguments = values.flag_values_dict()
    del arguments["json"]
    evaluations = evaluate(**arguments)
    for evaluation in evaluations:
        if values.json:
            print(json.dumps(evaluation.to_json()))
            continue
        if len(evaluations) > 1:
            print(evaluation.hypothesis)
        for metric, score in evaluation.scores.items():
            print(_format_score(metric, score))
        if evaluation.feature_analysis:
            print("\n".join(format_feature_analysis(evaluation.feature_analysis)))
        if evaluation.word_analysis:
            print("\n".join(format_word_analysis(evaluation.word_analysis)))
        if evaluation.term_analysis:
            print("\n".join(format_term_analysis(evaluation.term_analysis)))


def _read_training_words(data_dir: RepeatedArgument) -> TrainingWords | None:
    if not (directories := list(map(DataDirectory.open, parse_paths(data_dir)))):
        return None
    counts = sum(map(DataDirectory.read_target_words, directories), Counter[str]())
    return TrainingWords(counts, directories[0].pipeline.target.language)


def _read_sources(
    source: PathArgument | None,
    source_lines: Sequence[str] | None,
    languages: LanguagePair,
    line_count: int,
) -> list[str]:
    """Returns the `line_count` lines of the source, or no lines if neither argument is set."""
    if source is None and source_lines is None:
        return []
    if source is not None and source_lines is not None:
        raise UserError("expected only one of source (a path) and source_lines (sentences)")
    lines = list(read_source_lines(parse_path(source), languages) if source else source_lines or ())
    if len(lines) < line_count or "".join(lines[line_count:]).strip("\ufeff\r\t "):
        name = source or "source_lines"
        raise UserError(f"{name} has {len(lines)} lines, but the references have {line_count}")
    return lines[:line_count]


def _analyze_terms(
    glossary: GlossaryArgument, sources: list[str], inputs: Inputs, languages: LanguagePair
) -> Sequence[TermAnalysis | None]:
    """Returns the term counts of each system, which are None without `glossary`."""
    if glossary is None:
        return [None] * len(inputs.systems)
    source_language, target_language = languages
    if not (sources and source_language and target_language):
        raise UserError("--glossary requires one --source, --source_language and --language")
    glossaries = resolve_glossaries(glossary, len(sources), source_language, target_language)
    matches = [
        [] if x is None else find_unprotected_terms(line, x)
        for x, line in zip(glossaries, sources, strict=False)
    ]
    counter = TermCounter(target_language)
    return [counter.analyze_terms(matches, system, inputs.references) for system in inputs.systems]


def _get_system_names(names: list[str], systems: Sequence[Translation]) -> list[str]:
    """Returns `names` or else the paths, without their directory if all have the same one."""
    if names:
        if len(names) != len(systems) or not all(map(str.strip, names)):
            raise UserError(
                f"expected one non-empty --name per hypothesis: got {names} for {len(systems)}"
            )
        return names
    paths = [system.name or f"System {number}" for number, system in enumerate(systems, 1)]
    directories = {path[: path.rfind("/") + 1] for path in paths}
    directory_length = len(directories.pop()) if len(directories) == 1 else 0
    return [
        path[directory_length:] + f" ({number})" * (paths.count(path) > 1)
        for number, path in enumerate(paths, 1)
    ]


def _parse_lines_argument(name: str, value: Any, has_paths: bool) -> list[list[str]]:
    """Returns the translations in `value`, the argument `{name}_lines`, which may be None."""
    if has_paths == (value is not None):
        raise UserError(f"expected exactly one of {name} (paths) and {name}_lines (sentences)")
    if value is None:
        return []
    translations = [value] if _is_line_list(value) else value
    if not (
        isinstance(translations, Sequence)
        and translations
        and all(map(_is_line_list, translations))
    ):
        raise UserError(
            f"{name}_lines must be a non-empty list of strings, or a list of such lists, "
            f"not {value!r:.80}"
        )
    return list(map(list, translations))


def _is_line_list(value: object) -> bool:
    if isinstance(value, str) or not isinstance(value, Sequence):
        return False
    return bool(value) and all(isinstance(line, str) for line in value)


def _format_score(metric: str, score: Score) -> str:
    spec = METRICS[metric]
    text = f"{spec.title} {spec.format_value(score.score)}"
    if score.confidence is not None:
        text += f" ± {spec.format_value(score.confidence)}"
    if score.p_value is not None:
        text += f" (p = {score.p_value:.3f}){'*' * score.is_significant}"
    return f"{text}  {score.signature}"
