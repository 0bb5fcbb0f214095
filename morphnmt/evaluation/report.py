"""The report of `experiment` and `evaluate`: as text, as LaTeX, and as one offline HTML file."""

import base64
import functools
import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import msgspec

from morphnmt.evaluation import analysis_tables, latex, score_tables
from morphnmt.evaluation.charts import LineChart, Points
from morphnmt.evaluation.comparison import Comparison, Excerpt
from morphnmt.evaluation.table import Table
from morphnmt.formats.records import serialize_record
from morphnmt.formats.results import ExperimentResults, SystemSummary, VocabularyStatistics
from morphnmt.storage.files import write_file

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearningCurve:
    """The (epoch, value) points of one training run."""

    stage: str
    label: str
    loss: Points
    dev_bleu: Points


@dataclass(frozen=True)
class Report:
    """The results, with the content that `results.json` omits."""

    results: ExperimentResults
    note: str
    excerpts: list[Excerpt]
    curves: Sequence[LearningCurve]

    @classmethod
    def from_comparisons(
        cls,
        title: str,
        summaries: Sequence[SystemSummary],
        comparisons: Sequence[Comparison],
        note: str = "",
        vocabularies: Sequence[VocabularyStatistics] = (),
        curves: Sequence[LearningCurve] = (),
    ) -> "Report":
        """Returns the report on the systems `summaries`, with test scores from `comparisons`."""

        def add_test_scores(summary: SystemSummary) -> SystemSummary:
            key = summary.system, summary.condition
            scores = {x.test_set: x.mean_scores[key] for x in comparisons if key in x.mean_scores}
            return msgspec.structs.replace(summary, test_scores=scores)

        systems = [result for comparison in comparisons for result in comparison.results]
        summaries = list(map(add_test_scores, summaries))
        results = ExperimentResults(title, systems, list(vocabularies), summaries)
        return cls(results, note, [x.excerpt for x in comparisons if x.excerpt], curves)

    def to_text(self) -> str:
        """Returns the main tables and the note, for a terminal."""
        tables = self._select_tables("scores", "features", "words", "costs")
        return "\n\n".join(filter(None, [*map(Table.to_text, tables), self.note]))

    def to_latex(self) -> str:
        """Returns the tables for a paper."""
        return latex.render_tables(self._select_tables("scores", "intervals", "features", "costs"))

    def to_html(self) -> str:
        """Returns the whole report as an HTML document, which loads no other resource."""
        loader = jinja2.PackageLoader(__package__)
        environment = jinja2.Environment(
            loader=loader,
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": ",:"}
        script = loader.get_source(environment, "report.js")[0]
        return environment.get_template("report.html").render(
            report=self,
            tables=self._tables,
            excerpts=msgspec.to_builtins(self.excerpts),
            build_chart=LineChart.from_series,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def write_files(self, directory: Path) -> None:
        """Replaces `results.json`, `results.tex` and `report.html` in `directory`."""
        results = json.dumps(serialize_record(self.results), ensure_ascii=False, indent=1) + "\n"
        contents = {"results.json": results, "results.tex": self.to_latex()}
        for name, content in (contents | {"report.html": self.to_html()}).items():
            # A file name may have undecodable bytes, which Python represents as lone surrogates.
            write_file(directory / name, content.encode(errors="backslashreplace"))
        _log.info("\nWrote results.json, results.tex and report.html in %s\n", directory)

    @functools.cached_property
    def _tables(self) -> dict[str, list[Table]]:
        results = self.results

        def build_by_test_set(build_table: Callable[..., Table | None]) -> list[Table | None]:
            return [build_table(results, excerpt.test_set) for excerpt in self.excerpts]

        tables: dict[str, Sequence[Table | None]] = {
            "scores": score_tables.build_score_tables(results),
            "intervals": build_by_test_set(score_tables.build_interval_table),
            "seeds": build_by_test_set(score_tables.build_seed_table),
            "features": build_by_test_set(analysis_tables.build_feature_table),
            "words": build_by_test_set(analysis_tables.build_word_table),
            "costs": [analysis_tables.build_cost_table(results.summaries)],
            "vocabularies": [analysis_tables.build_vocabulary_table(results.vocabularies)],
            "settings": [analysis_tables.build_settings_table(results.summaries)],
        }
        return {topic: list(filter(None, entries)) for topic, entries in tables.items()}

    def _select_tables(self, *topics: str) -> list[Table]:
        return [table for topic in topics for table in self._tables[topic]]
