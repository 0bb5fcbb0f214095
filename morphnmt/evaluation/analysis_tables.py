"""The tables of words, morphological features, costs, vocabularies and settings."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from morphnmt.evaluation.columns import Value, build_column, build_labels
from morphnmt.evaluation.feature_analysis import FEATURES
from morphnmt.evaluation.table import Cell, Column, Table
from morphnmt.formats.results import (
    ExperimentResults,
    FeatureCounts,
    SystemResult,
    SystemSummary,
    VocabularyStatistics,
    WordAnalysis,
)

_Analysis = TypeVar("_Analysis")

_WORD_FIELD_BY_TITLE = {
    "All": "word_count",
    "Novel": "novel_count",
    "Novel, confirmed": "confirmed_novel_count",
    "Right stem, wrong form": "inflection_error_count",
}
_VOCABULARY_FIELD_BY_TITLE = {
    "Pairs": "pair_count",
    "Symbols": "vocab_size",
    "Target word types": "target_word_type_count",
    "Target subwords": "target_subword_count",
}
_OUTSIDE_REASON = "Only the translations of an outside system are known."


def build_word_table(results: ExperimentResults, test_set: str) -> Table | None:
    """Returns the word analysis on `test_set`, or None if no system's training data is known."""
    summaries, analyses = _group_analyses(results, test_set, lambda x: x.word_analysis)
    if not any(analyses):
        return None

    def get_value(seeds: list[WordAnalysis], field: str) -> Value | str:
        if not seeds:
            return _OUTSIDE_REASON
        if None in (counts := [getattr(analysis, field) for analysis in seeds]):
            return "Stems require a stemmer for the target language, other than English."
        return Value.from_seeds(counts)

    columns = [
        build_column(title, [get_value(seeds, field) for seeds in analyses])
        for title, field in _WORD_FIELD_BY_TITLE.items()
    ]
    caption = (
        f"Output words on {test_set}. A novel word does not occur in the training targets, and is "
        "confirmed if it occurs in the reference of its sentence."
    )
    return Table(caption, *build_labels(summaries), columns)


def build_feature_table(results: ExperimentResults, test_set: str) -> Table | None:
    """Returns the error rate of each feature on `test_set`, or None without an analyzer."""
    summaries, analyses = _group_analyses(results, test_set, lambda x: x.feature_analysis)
    if not any(analyses):
        return None

    def build_rate_column(title: str, counts: list[list[FeatureCounts]]) -> Column:
        values = [
            Value.from_seeds([100 * x.wrong_count / x.compared_count for x in seeds])
            if all(x.compared_count for x in seeds)
            else "No word with the right lemma has that feature, according to the analyzer."
            for seeds in counts
        ]
        return build_column(title, values, digit_count=1, best="min", group="Wrong (%)")

    forms = [[analysis.forms for analysis in seeds] for seeds in analyses]
    word_counts = [Value.from_seeds([x.compared_count for x in seeds]) for seeds in forms]
    columns = [build_column("Words", word_counts, group="Right lemma")]
    columns.append(build_rate_column("Form", forms))
    for name in FEATURES:
        counts = [[analysis.features[name] for analysis in seeds] for seeds in analyses]
        columns.append(build_rate_column(name.capitalize(), counts))
    caption = (
        f"Inflection on {test_set}: output words with the lemma of a reference word, and the share "
        "in another form. A feature’s rate is among the words whose reference has that feature."
    )
    return Table(caption, *build_labels(summaries), columns, {"Analyzer": analyses[0][0].analyzer})


def build_cost_table(summaries: Sequence[SystemSummary]) -> Table | None:
    """Returns the size and the speed of each system, or None if all are outside systems."""
    if all(summary.kind == "outside" for summary in summaries):
        return None

    def get_value(
        summary: SystemSummary, number: float | None, unit: int, reason: str = ""
    ) -> Value | str:
        if number is not None:
            return Value(number / unit)
        return _OUTSIDE_REASON if summary.kind == "outside" else reason

    time_reason = "The training time requires the model’s tensorboard directory."
    speed_reason = (
        "The speed is unknown without a test translation, or for one by an older release."
    )
    sizes = [get_value(x, x.parameter_count, 1) for x in summaries]
    times = [get_value(x, x.training_seconds, 60, time_reason) for x in summaries]
    speeds = [get_value(x, x.sentences_per_second, 1, speed_reason) for x in summaries]
    columns = [
        build_column("Parameters", sizes),
        build_column("Training (min)", times, digit_count=1),
        build_column("Decoding (sent./s)", speeds, digit_count=1),
    ]
    caption = (
        "Size and speed, as means over seeds. Training is wall-clock time, with validation and "
        "earlier stages. Decoding excludes loading and compilation."
    )
    return Table(caption, *build_labels(summaries), columns)


def build_vocabulary_table(vocabularies: Sequence[VocabularyStatistics]) -> Table | None:
    """Returns the corpus and vocabulary sizes of each text pipeline, if there is any."""
    if not vocabularies:
        return None
    labels = [
        [x.representation + (f" ({x.analyzers})" if x.analyzers else ""), x.stage]
        for x in vocabularies
    ]
    columns = [
        build_column(title, [Value(getattr(vocabulary, field)) for vocabulary in vocabularies])
        for title, field in _VOCABULARY_FIELD_BY_TITLE.items()
    ]
    caption = "Each text pipeline, on the corpus that it was fitted to."
    return Table(caption, ["Representation", "Stage"], labels, columns)


def build_settings_table(summaries: Sequence[SystemSummary]) -> Table | None:
    """Returns the settings in which the trained models differ, if there are any."""
    models = [summary for summary in summaries if summary.kind == "model"]
    columns = []
    for setting in dict.fromkeys(setting for model in models for setting in model.settings):
        values = [model.settings.get(setting) for model in models]
        if len(set(values) - {None}) > 1:
            reason = "The setting belongs to another architecture."
            cells = [Cell(missing_reason=reason) if x is None else Cell(x) for x in values]
            group, _, title = setting.rpartition(".")
            columns.append(Column(group, title, cells))
    labels = [[model.label] for model in models]
    return Table("The settings that differ.", ["System"], labels, columns) if columns else None


def _group_analyses(
    results: ExperimentResults,
    test_set: str,
    get_analysis: Callable[[SystemResult], _Analysis | None],
) -> tuple[list[SystemSummary], list[list[_Analysis]]]:
    """Returns the systems that were tested on `test_set`, and the analyses of each one's seeds."""
    summaries = [summary for summary in results.summaries if test_set in summary.test_scores]
    return summaries, [
        [
            analysis
            for x in results.systems
            if (x.test_set, x.condition) == (test_set, summary.condition)
            and (x.seed_group or x.system) == summary.system
            and (analysis := get_analysis(x))
        ]
        for summary in summaries
    ]
