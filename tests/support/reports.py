"""Builds reports from lines in memory."""

from morphnmt.evaluation.comparison import EvaluationSet, SystemOutput, compare_outputs, name_runs
from morphnmt.evaluation.metrics import Scoring
from morphnmt.evaluation.report import Report
from morphnmt.formats.results import SystemSummary

MARKUP = '</td></script><script>window.injected=1</script><img src=x onerror="injected=1">&amp;<!--'


def compare_lines(test_set, systems, analyzer=None, training_words=None, sources=()):
    """`test_set` is a name and its references, and `systems` has (name, lines) for each seed."""
    names = name_runs([name for name, _ in systems])
    outputs = [
        SystemOutput(*name, "", "", lines, training_words)
        for name, (_, lines) in zip(names, systems, strict=True)
    ]
    evaluation_set = EvaluationSet(test_set[0], sources, [test_set[1]])
    options = {"confidence": True, "include_excerpt": True}
    return compare_outputs(evaluation_set, outputs, Scoring(), analyzer, **options)


def build_report(title, *comparisons, **content):
    """Returns the report on the systems of the first of `comparisons`."""
    names = [system for system, _ in comparisons[0].mean_scores]
    summaries = [SystemSummary.from_files(name, "", [[name]]) for name in names]
    return Report.from_comparisons(title, summaries, comparisons, **content)
