"""Computes sacreBLEU's scores, with p-values and confidence intervals."""

import array
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_intl import TokenizerV14International
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from morphnmt.errors import UserError
from morphnmt.evaluation import bootstrap
from morphnmt.evaluation.metrics import METRICS, Scoring
from morphnmt.formats.results import Score
from morphnmt.text.lines import normalize_line
from morphnmt.text.moses import tokenize_for_scoring

MAX_TER_WORD_COUNT = 1000
"""TER's time and memory are at least quadratic in the length of a segment."""

# Each caches 65,536 lines of any length.
_CACHING_TOKENIZERS = (Tokenizer13a, TokenizerRegexp, TokenizerV14International, TercomTokenizer)
_MAX_CACHED_CHARACTERS = 1_000_000


class MetricStatistics:
    """One metric's sufficient `statistics`, with shape [segment, translation, statistic]."""

    def __init__(self, name: str, metric: Metric, statistics: np.ndarray, scoring: Scoring) -> None:
        self._attribute = METRICS[name].attribute
        self._metric = metric
        self._statistics = statistics
        self._scoring = scoring
        totals = statistics.sum(axis=0, dtype=np.float64).tolist()
        self._values = np.array(list(map(self._compute_value, totals)), np.float64)

    def compute_score(
        self, indices: list[int], baseline_indices: list[int], confidence: bool = False
    ) -> Score:
        """Returns the mean score of the translations `indices`, which are one system's seeds."""
        values, p_value, half_width = self._values[indices], None, None
        if indices != baseline_indices:
            baseline = self._values[baseline_indices], self._samples[baseline_indices]
            p_value = bootstrap.compute_p_value(values, self._samples[indices], *baseline)
        if confidence:
            half_width = bootstrap.compute_confidence(values, self._samples[indices])
        deviation = float(values.std(ddof=1)) if len(values) > 1 else None
        signature = self._format_signature(is_resampled=confidence or len(self._values) > 1)
        return Score(float(values.mean()), signature, p_value, half_width, deviation)

    def compute_segment_scores(self, index: int, segment_count: int) -> list[float]:
        """Returns the scores of the first `segment_count` segments of the translation `index`."""
        return list(map(self._compute_value, self._statistics[:segment_count, index].tolist()))

    @functools.cached_property
    def _samples(self) -> np.ndarray:
        seed = bootstrap.get_bootstrap_seed()
        return bootstrap.resample_scores(self._compute_value, self._statistics, seed)

    def _compute_value(self, totals: Any) -> float:
        return getattr(self._metric._compute_score_from_stats(totals), self._attribute)

    def _format_signature(self, is_resampled: bool) -> str:
        signature = self._metric.get_signature()
        if is_resampled:
            signature.update("seed", str(bootstrap.get_bootstrap_seed()).lower())
            signature.update("bs", bootstrap.SAMPLE_COUNT)
        if self._scoring.tokenize == "moses":
            return f"{signature}|pretok:sacremoses-{self._scoring.language}"
        return str(signature)


class Scorer:
    """Scores any number of systems against `references`, which has the lines of each reference.

    sacreBLEU's `corpus_score` and `PairedTest` hold all reference n-grams and all bootstrap samples
    in memory. This calls the same methods one segment at a time, and keeps only the statistics.
    """

    def __init__(self, references: Sequence[Iterable[str]], scoring: Scoring = Scoring()) -> None:
        self._references = references
        self._scoring = scoring
        self._metrics = {name: METRICS[name].create_metric(scoring) for name in scoring.metrics}

    def __call__(self, hypotheses: Iterable[str]) -> dict[str, Score]:
        """Returns the scores of one system's lines, by metric."""
        statistics = self.compute_statistics([hypotheses])
        return {name: metric.compute_score([0], [0]) for name, metric in statistics.items()}

    def compute_statistics(self, systems: Sequence[Iterable[str]]) -> dict[str, MetricStatistics]:
        """Returns the statistics of all `systems`, by metric."""
        buffers = {name: array.array(METRICS[name].typecode) for name in self._metrics}
        reference_count, segment_count = len(self._references), 0
        for row in self._preprocess_rows(zip(*self._references, *systems, strict=True)):
            segment_count += 1
            references, hypotheses = row[:reference_count], row[reference_count:]
            for name, metric in self._metrics.items():
                (reference_info,) = metric._cache_references([[line] for line in references])
                statistics_by_line = {
                    line: metric._compute_segment_statistics(
                        metric._preprocess_segment(line), reference_info
                    )
                    for line in set(hypotheses)
                }
                for line in hypotheses:
                    buffers[name].extend(statistics_by_line[line])
        shape = segment_count, len(systems), -1
        return {
            name: MetricStatistics(
                name, metric, np.asarray(buffers[name]).reshape(shape), self._scoring
            )
            for name, metric in self._metrics.items()
        }

    def _preprocess_rows(self, rows: Iterable[Sequence[str]]) -> Iterator[list[str]]:
        cached_character_count = 0
        for number, row in enumerate(rows, 1):
            lines = list(map(normalize_line, row))
            if self._scoring.tokenize == "moses":
                lines = tokenize_for_scoring(lines, str(self._scoring.language))
            if "ter" in self._metrics and max(len(x.split()) for x in lines) > MAX_TER_WORD_COUNT:
                raise UserError(
                    f"segment {number} exceeds the limit of {MAX_TER_WORD_COUNT:,} words for TER; "
                    "remove ter from the metrics"
                )
            yield lines
            cached_character_count += sum(map(len, lines))
            if cached_character_count > _MAX_CACHED_CHARACTERS:
                cached_character_count = 0
                for tokenizer in _CACHING_TOKENIZERS:
                    tokenizer.__call__.cache_clear()
