"""Schemas of an experiment's `results.json` and of the output of `evaluate --json`.

morphnmt never reads these back, so they have no migrations. Users' programs do: only add keys.
"""

import re
from typing import Any, Literal

from morphnmt.formats.records import Record, serialize_record

SIGNIFICANCE_LEVEL = 0.05


class Score(Record, frozen=True, omit_defaults=True):
    """A corpus-level score, or its mean over seeds, with its sacreBLEU signature."""

    score: float
    signature: str
    p_value: float | None
    """The two-sided p-value of the difference from the baseline, or None for the baseline."""
    confidence: float | None = None
    """The half-width of the 95 % confidence interval, if it was requested."""
    deviation: float | None = None
    """The sample standard deviation over seeds, if there are several."""

    @property
    def is_significant(self) -> bool:
        """Whether `p_value` is below `SIGNIFICANCE_LEVEL`."""
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL


class FrequencyBand(
    Record,
    frozen=True,
    rename={
        "output_count": "output",
        "reference_count": "reference",
        "confirmed_count": "confirmed",
    },
):
    """Token counts, and percentages, for the words in one range of training frequencies."""

    output_count: int
    reference_count: int
    confirmed_count: int
    precision: float
    recall: float


class WordAnalysis(
    Record,
    frozen=True,
    rename={
        "word_count": "words",
        "novel_count": "novel",
        "confirmed_novel_count": "novel_confirmed",
        "inflection_error_count": "wrong_inflection",
        "frequency_bands": "by_frequency",
        "confirmed_novel_examples": "confirmed_examples",
    },
):
    """Word token counts of a translation. A word is confirmed if a reference contains it."""

    word_count: int
    novel_count: int
    """Words that do not occur in the training targets."""
    confirmed_novel_count: int
    inflection_error_count: int | None
    """Unconfirmed words with the stem of an unmatched reference word. None without a stemmer."""
    frequency_bands: dict[str, FrequencyBand]
    confirmed_novel_examples: list[str]


class TermAnalysis(Record, frozen=True, rename=lambda name: name.removesuffix("_count")):
    """Counts of the occurrences of glossary terms."""

    matched_count: int
    """In the source. The other counts are parts of this one."""
    present_count: int
    reference_count: int
    """Terms that a reference has too."""
    same_form_count: int
    inflected_count: int
    """Terms that a reference has in another form than the glossary."""
    same_inflection_count: int


class FeatureCounts(Record, frozen=True, rename=lambda name: name.removesuffix("_count")):
    """Counts of the output words that have the lemma of a reference word."""

    compared_count: int
    wrong_count: int


class FeatureAnalysis(Record, frozen=True):
    """The inflection errors of a translation, according to a morphological analyzer."""

    analyzer: str
    forms: FeatureCounts
    """All words with the right lemma, and those whose form differs from the reference's."""
    features: dict[str, FeatureCounts]
    """By feature: the words whose reference has it, and those with another form and value."""


class Evaluation(
    Record,
    frozen=True,
    rename={"word_analysis": "words", "term_analysis": "terms", "feature_analysis": "morphology"},
):
    """The result of `evaluate` for one hypothesis."""

    hypothesis: str | None
    """The path as given, or None for a list of lines."""
    scores: dict[str, Score]
    """The score of each requested metric."""
    word_analysis: WordAnalysis | None
    term_analysis: TermAnalysis | None
    feature_analysis: FeatureAnalysis | None

    @property
    def bleu(self) -> Score:
        """The same as `scores["bleu"]`."""
        return self.scores["bleu"]

    @property
    def chrf(self) -> Score:
        """The same as `scores["chrf"]`."""
        return self.scores["chrf"]

    def to_json(self) -> dict[str, Any]:
        """Returns the object that `evaluate --json` prints, which omits a missing analysis."""
        content = serialize_record(self)
        content = {"hypothesis": self.hypothesis} | content.pop("scores") | content
        return {key: value for key, value in content.items() if value is not None}


def abbreviate_setting(setting: str) -> str:
    """Returns `setting` without its class: `tuned epochs` for `tuned/Recipe.epochs`."""
    return re.sub(r"\w+\.(?=\w+$)", "", setting).replace("/", " ")


def format_label(system: str, condition: str) -> str:
    """Returns the name `system`, with its `condition` if it has one."""
    return f"{system} ({condition})" if condition else system


class SystemResult(
    Record,
    frozen=True,
    rename={
        "seed_group": "seed_of",
        "test_set": "test",
        "translation_path": "file",
        "model_directories": "models",
        "word_analysis": "words",
        "feature_analysis": "morphology",
    },
):
    """The result of one system, with one seed, on one test set."""

    system: str
    seed_group: str | None
    """The name that this system shares with those that differ only in their seed."""
    condition: str
    """The system's first training stage, or "" if that is the same for all systems."""
    test_set: str
    translation_path: str
    model_directories: list[str]
    scores: dict[str, Score]
    """The score of each metric, by its name."""
    word_analysis: WordAnalysis | None
    """None if the training data is unknown."""
    feature_analysis: FeatureAnalysis | None

    @property
    def label(self) -> str:
        """The name of the system, with its condition if it has one."""
        return format_label(self.system, self.condition)


class SystemSummary(
    Record,
    frozen=True,
    rename={"seed_count": "seeds", "dev_set": "dev", "parameter_count": "parameters"},
):
    """One system over all of its seeds: a row of the tables. None means unknown."""

    system: str
    condition: str
    kind: Literal["model", "combination", "outside"]
    """A combination is an ensemble or a reranked system. An outside system has only its files."""
    base_name: str
    """The part of the name that is not in `sweep`."""
    sweep: dict[str, str]
    """The value of each swept setting that applies to this system."""
    seed_count: int
    dev_set: str | None
    dev_scores: dict[str, Score]
    """The validation scores of the best checkpoints, by metric."""
    test_scores: dict[str, dict[str, Score]]
    """By test set and metric. The p-values and intervals take the seeds into account."""
    parameter_count: int | None
    training_seconds: float | None
    sentences_per_second: float | None
    settings: dict[str, str]

    @classmethod
    def from_files(cls, system: str, condition: str, paths: list[list[str]]) -> "SystemSummary":
        """Returns an outside system without scores. `paths` has its seeds' files by test set."""
        return cls(
            system=system,
            condition=condition,
            kind="outside",
            base_name=system,
            sweep={},
            seed_count=max(map(len, paths)),
            dev_set=None,
            dev_scores={},
            test_scores={},
            parameter_count=None,
            training_seconds=None,
            sentences_per_second=None,
            settings={"Files": ", ".join(path for seed_paths in paths for path in seed_paths)},
        )

    @property
    def label(self) -> str:
        """The name of the system, with its condition if it has one."""
        return format_label(self.system, self.condition)


class VocabularyStatistics(
    Record,
    frozen=True,
    rename={
        "pair_count": "pairs",
        "vocab_size": "symbols",
        "target_word_type_count": "target_word_types",
        "target_subword_count": "target_subwords",
    },
):
    """Counts for one text pipeline, on the corpus that it was fitted to."""

    representation: str
    stage: str
    analyzers: str
    pair_count: int
    vocab_size: int
    target_word_type_count: int
    target_subword_count: int


class ExperimentResults(Record, frozen=True, rename={"systems": "results"}):
    """The content of `results.json`."""

    title: str
    systems: list[SystemResult]
    """One entry per test set and system."""
    vocabularies: list[VocabularyStatistics]
    summaries: list[SystemSummary]
