"""The tables of scores: means over seeds, confidence intervals, and each seed's scores."""

from collections.abc import Iterable, Sequence

from morphnmt.evaluation.columns import Value, build_column, build_labels, build_score_column
from morphnmt.evaluation.metrics import METRICS
from morphnmt.evaluation.table import Cell, Column, Table
from morphnmt.formats.results import SIGNIFICANCE_LEVEL, ExperimentResults, Score, SystemSummary

_MAX_COLUMN_COUNT = 6
_DEV_REASON_BY_KIND = {
    "model": "A model is validated only on the dev set of its stage.",
    "combination": "Ensembles and reranked systems have no dev scores.",
    "outside": "Outside systems have no dev scores.",
}


def build_score_tables(results: ExperimentResults) -> list[Table]:
    """Returns the dev and test scores of each system: in one table if they fit, else by metric."""
    summaries = results.summaries
    rows = list({summary.system: summary for summary in summaries}.values())
    groups = [
        *dict.fromkeys((x.dev_set, x.condition, True) for x in summaries if x.dev_set),
        *dict.fromkeys((x.test_set, x.condition, False) for x in results.systems),
    ]
    summary_by_key = {(summary.system, summary.condition): summary for summary in summaries}
    columns: list[tuple[str, Column]] = []
    for corpus, condition, is_dev in groups:
        entries = [
            _find_scores(summary_by_key.get((row.system, condition)), corpus, is_dev)
            for row in rows
        ]
        heading = " ".join(filter(None, [corpus, condition, "(dev)" * is_dev]))
        for metric in next((x for x in entries if isinstance(x, dict)), ()):
            scores = [x if isinstance(x, str) else x[metric] for x in entries]
            columns.append((metric, build_score_column(metric, scores, heading)))
    metrics = list(dict.fromkeys(metric for metric, _ in columns))
    fits = len(columns) <= _MAX_COLUMN_COUNT or sum(not is_dev for *_, is_dev in groups) == 1
    tables = []
    for table_metrics in [metrics] if fits else [[metric] for metric in metrics]:
        table_columns = [column for metric, column in columns if metric in table_metrics]
        tables.append(
            Table(
                _write_caption(results, table_columns),
                *build_labels(rows, include_condition=False),
                table_columns,
                _get_signatures(results, table_metrics),
            )
        )
    return tables


def build_interval_table(results: ExperimentResults, test_set: str) -> Table:
    """Returns the confidence interval and the p-value of each system's scores on `test_set`."""
    summaries = [summary for summary in results.summaries if test_set in summary.test_scores]
    columns = []
    for metric in results.systems[0].scores:
        spec, scores = METRICS[metric], [x.test_scores[test_set][metric] for x in summaries]
        bounds = ((x.score - (x.confidence or 0), x.score + (x.confidence or 0)) for x in scores)
        intervals = [
            Cell(f"[{spec.format_value(max(low, 0))}, {spec.format_value(high)}]")
            for low, high in bounds
        ]
        p_values = [
            "The baseline has no p-value." if x.p_value is None else Value(x.p_value)
            for x in scores
        ]
        columns.append(Column(spec.title, "Interval", intervals))
        columns.append(build_column("p", p_values, digit_count=3, group=spec.title))
    caption = (
        f"95% confidence intervals on {test_set}, and p-values against "
        f"{_describe_baseline(results)} ({_describe_test(summaries)})."
    )
    signatures = _get_signatures(results, results.systems[0].scores)
    return Table(caption, *build_labels(summaries), columns, signatures)


def build_seed_table(results: ExperimentResults, test_set: str) -> Table | None:
    """Returns the scores of each seed on `test_set`, or None if no system has several seeds."""
    if not (runs := [x for x in results.systems if x.test_set == test_set and x.seed_group]):
        return None
    columns = [
        build_column(spec.title, [Value(x.scores[metric].score) for x in runs], spec.digit_count)
        for metric, spec in METRICS.items()
        if metric in runs[0].scores
    ]
    caption = f"The scores of each seed on {test_set}."
    return Table(caption, ["System"], [[run.label] for run in runs], columns)


def _find_scores(
    summary: SystemSummary | None, corpus: str, is_dev: bool
) -> dict[str, Score] | str:
    """Returns the scores on `corpus` by metric, or the reason why there are none."""
    if summary is None:
        return "A system that continues from one stage is trained only in that condition."
    if is_dev:
        has_scores = summary.dev_set == corpus and summary.dev_scores
        return summary.dev_scores if has_scores else _DEV_REASON_BY_KIND[summary.kind]
    if summary.kind == "outside":
        return summary.test_scores.get(corpus, f"{summary.system} has no file for {corpus}.")
    return summary.test_scores.get(corpus, "Only systems selected on the dev set are tested.")


def _write_caption(results: ExperimentResults, columns: list[Column]) -> str:
    cells = [cell for column in columns for cell in column.cells]
    sentences = [results.title if results.title.endswith(tuple(".!?")) else f"{results.title}."]
    if seed_counts := sorted({x.seed_count for x in results.summaries} - {1}):
        counts = " or ".join(map(str, seed_counts))
        sentences.append(f"Mean ± standard deviation over {counts} seeds.")
    if any(summary.dev_scores for summary in results.summaries):
        sentences.append(
            "Dev scores are from the validation of the best checkpoint, cased and with the "
            "13a tokenizer."
        )
    tested_summaries = [summary for summary in results.summaries if summary.test_scores]
    if len({summary.system for summary in tested_summaries}) > 1:
        subject = "* differs" if any(x.is_significant for x in cells) else "No test score differs"
        sentences.append(
            f"{subject} from {_describe_baseline(results)} at p < {SIGNIFICANCE_LEVEL} "
            f"({_describe_test(tested_summaries)})."
        )
    return " ".join(sentences)


def _describe_baseline(results: ExperimentResults) -> str:
    is_first_row = all(summary.test_scores for summary in results.summaries)
    return f"the first {'row' if is_first_row else 'tested row'} of its column"


def _describe_test(summaries: Sequence[SystemSummary]) -> str:
    has_seeds = any(summary.seed_count > 1 for summary in summaries)
    return "paired bootstrap" + " over sentences, with Welch’s t over seeds" * has_seeds


def _get_signatures(results: ExperimentResults, metrics: Iterable[str]) -> dict[str, str]:
    scores = results.systems[0].scores
    return {METRICS[name].title: scores[name].signature for name in metrics if name in scores}
