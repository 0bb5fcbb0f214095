"""The available metrics, which are all sacreBLEU's, and the settings that select them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric

from morphnmt.errors import UserError
from morphnmt.settings import Settings, check_choice, check_distinct_entries

DEFAULT_METRICS = ("bleu", "chrf")
TOKENIZERS = ("13a", "intl", "none", "moses")


@dataclass(frozen=True)
class Scoring(Settings):
    """What is measured, and how hypotheses and references are preprocessed for it."""

    lowercase: bool = False
    tokenize: str = "13a"
    language: str | None = None
    """The language code for the Moses tokenizer and the analyzer."""
    metrics: Sequence[str] = DEFAULT_METRICS
    analyzer: str | None = None
    """The analyzer that finds wrong features. The default is the language's shipped one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("Scoring.tokenize", self.tokenize, TOKENIZERS)
        if self.tokenize == "moses" and not self.language:
            raise UserError("--tokenize=moses requires --language")
        check_distinct_entries("Scoring.metrics", self.metrics)
        for metric in self.metrics:
            check_choice("Scoring.metrics", metric, METRICS)


@dataclass(frozen=True)
class MetricSpec:
    """How to compute and display one metric."""

    title: str
    create_metric: Callable[[Scoring], Metric]
    best: Literal["max", "min"] | None = "max"
    attribute: str = "score"
    """The attribute of sacreBLEU's result that holds the value."""
    digit_count: int = 2
    typecode: str = "f"
    """The `array` type code that represents a segment's statistics exactly."""

    def format_value(self, value: float) -> str:
        """Returns `value` with `digit_count` decimals."""
        return f"{value:.{self.digit_count}f}"


def _create_bleu(scoring: Scoring, max_ngram_order: int = 4) -> BLEU:
    tokenize = "none" if scoring.tokenize == "moses" else scoring.tokenize
    return BLEU(lowercase=scoring.lowercase, tokenize=tokenize, max_ngram_order=max_ngram_order)


METRICS = {
    "bleu": MetricSpec("BLEU", _create_bleu),
    "chrf": MetricSpec("chrF", lambda scoring: CHRF(lowercase=scoring.lowercase)),
    "chrf++": MetricSpec("chrF++", lambda scoring: CHRF(word_order=2, lowercase=scoring.lowercase)),
    # The mean length of several references is fractional.
    "ter": MetricSpec("TER", lambda _: TER(), best="min", typecode="d"),
    "length_ratio": MetricSpec(
        "Length ratio",
        lambda scoring: _create_bleu(scoring, max_ngram_order=1),
        best=None,
        attribute="ratio",
        digit_count=3,
    ),
}
