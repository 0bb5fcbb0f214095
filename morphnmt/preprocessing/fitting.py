"""Runs a corpus through a text pipeline, and fits the pipeline first if it is new."""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from morphnmt.corpora.filters import Limits
from morphnmt.errors import UserError
from morphnmt.morphology.conllu import find_sidecar
from morphnmt.morphology.tagging import Tagger, get_line_reader
from morphnmt.morphology.tags import TAG
from morphnmt.pipeline.fitted import LanguagePipeline, Pipeline
from morphnmt.pipeline.representations import REPRESENTATIONS, MorphologyPlan, Text
from morphnmt.preprocessing.chunks import SIDES, PairFilter, split_into_chunks
from morphnmt.preprocessing.corpus_runner import CorpusRunner, MaybeDeferred
from morphnmt.settings import VocabSize, check_type
from morphnmt.text.factored import FactoredSubwords
from morphnmt.text.languages import get_base_language, normalize_language
from morphnmt.text.stage import FixedLearner, Learner, Stage, count_tokens
from morphnmt.text.subwords import SubwordAlgorithm, Subwords, get_default_vocab_size
from morphnmt.text.tokenizer import extract_words

_StagesBySide = Mapping[str, Sequence[Stage]]


@dataclass(frozen=True)
class LanguagePlan:
    """The learners and extra text from which one `LanguagePipeline` is fitted."""

    language: str
    shared_learners: Sequence[Learner]
    morphology: MorphologyPlan
    monolingual_paths: Sequence[Path]
    """Text that the morphology learners count in addition to the corpus."""


@dataclass(frozen=True)
class PipelinePlan:
    """A pipeline that has yet to be fitted."""

    settings: Text
    sides: Mapping[str, LanguagePlan]

    @property
    def languages(self) -> list[str]:
        """The source's and the target's language code."""
        return [side.language for side in self.sides.values()]

    @property
    def taggers(self) -> list[Tagger | None]:
        """The source's and the target's tagger."""
        return [side.morphology.tagger for side in self.sides.values()]

    @classmethod
    def from_settings(
        cls,
        settings: Text,
        languages: Sequence[str],
        corpus_paths: Sequence[Path],
        monolingual_paths: Sequence[Sequence[Path]],
        stored_format: int,
    ) -> "PipelinePlan":
        """Returns the plan, or raises `UserError` for settings that cannot be fitted.

        Each sequence has the source's entry and then the target's. `stored_format` is the format of
        the data directory or the workdir, whose defaults apply.
        """
        # `Text` itself has no upper bound, because a stored pipeline may have requested any size.
        check_type("Text.vocab_size", settings.vocab_size, VocabSize | None)
        sides = {}
        has_conllu = [bool(find_sidecar(path)) for path in corpus_paths]
        base_languages = list(map(get_base_language, languages))
        morphologies = settings.plan_morphology(base_languages, has_conllu, stored_format)
        for side, language, morphology, paths in zip(
            SIDES, languages, morphologies, monolingual_paths, strict=True
        ):
            if paths and all(isinstance(learner, FixedLearner) for learner in morphology.learners):
                raise UserError(
                    f"representation {settings.representation} learns nothing from monolingual "
                    f"text in {language}; remove --monolingual_{side}"
                )
            shared_learners = settings.get_shared_learners(
                get_base_language(language), stored_format
            )
            sides[side] = LanguagePlan(
                normalize_language(language), shared_learners, morphology, paths
            )
        return cls(settings, sides)


@dataclass(frozen=True)
class FilterResult:
    """Counts taken after the last filter."""

    dropped_counts: MaybeDeferred[Counter[str]]
    """Dropped pairs, by reason."""
    target_word_counts: MaybeDeferred[Counter[str]]
    """Surface words in the kept targets, before the morphology stages."""


def fit_pipeline(
    runner: CorpusRunner, plan: PipelinePlan, limits: Limits
) -> tuple[MaybeDeferred[Pipeline], FilterResult]:
    """Returns the pipeline fitted from `plan`, and the counts after filtering by `limits`.

    Also filters the corpus in `runner`, and encodes it with every stage before subwords.
    """
    settings, sides = plan.settings, plan.sides
    shared_stages = {
        side: _fit_stages([runner], side, sides[side].shared_learners) for side in SIDES
    }
    runner.filter_pairs(limits.get_token_drop_reason)
    token_counts = _count_joint_tokens(runner)
    baseline_size = runner.schedule_call(
        _get_baseline_size, settings, token_counts, runner.count_dropped_pairs()
    )
    baseline = runner.schedule_call(
        _fit_baseline, settings, token_counts, baseline_size, shared_stages
    )
    filter_result = _filter_by_subword_count(runner, baseline, limits)

    morphology_stages = {}
    for side in SIDES:
        runners = [runner]
        if sides[side].monolingual_paths:
            runners.append(_load_monolingual_text(runner, side, sides[side], shared_stages[side]))
        if tagger := sides[side].morphology.tagger:
            for side_runner in runners:
                side_runner.apply_tagger(side, tagger)
        morphology_stages[side] = _fit_stages(runners, side, sides[side].morphology.learners)
    subwords = baseline
    algorithm = REPRESENTATIONS[settings.representation].subwords
    if algorithm != _get_baseline_algorithm(settings) or any(morphology_stages.values()):
        subwords = runner.schedule_call(
            _fit_subwords,
            settings,
            _count_joint_tokens(runner),
            filter_result.dropped_counts,
            baseline_size,
            baseline,
            morphology_stages,
        )
    pipeline = runner.schedule_call(
        _build_pipeline, plan, shared_stages, morphology_stages, subwords, baseline
    )
    return pipeline, filter_result


def apply_pipeline(runner: CorpusRunner, pipeline: Pipeline, limits: Limits) -> FilterResult:
    """Filters and encodes the corpus as `fit_pipeline` does, with the fitted `pipeline`."""
    sides = dict(zip(SIDES, (pipeline.source, pipeline.target), strict=True))
    for side, language_pipeline in sides.items():
        for stage in language_pipeline.shared_stages:
            runner.apply_stage(side, stage)
    runner.filter_pairs(limits.get_token_drop_reason)
    filter_result = _filter_by_subword_count(runner, pipeline.baseline_subwords, limits)
    for side, language_pipeline in sides.items():
        if language_pipeline.tagger:
            runner.apply_tagger(side, language_pipeline.tagger)
        for stage in language_pipeline.morphology_stages:
            runner.apply_stage(side, stage)
    return filter_result


def check_pairs_remain(kept_count: int, dropped_counts: Counter[str]) -> None:
    """Raises `UserError` if `kept_count`, of pairs or of their token types, is 0."""
    if not kept_count:
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped_counts.items())
        raise UserError(
            f"no training pair is left after filtering ({reasons}); "
            "the gin settings of Cleaning and Limits control the filters"
        )


def _fit_stages(
    runners: Sequence[CorpusRunner], side: str, learners: Sequence[Learner]
) -> list[MaybeDeferred[Stage]]:
    """Fits each learner on `side` of all `runners`, as encoded by the preceding stages."""
    stages: list[MaybeDeferred[Stage]] = []
    for learner in learners:
        if isinstance(learner, FixedLearner):
            stages.append(learner.stage)
        else:
            counts = [runner.compute_counts(side, learner.count) for runner in runners]
            stages.append(runners[0].schedule_call(_fit_stage, learner, counts))
        for runner in runners:
            runner.apply_stage(side, stages[-1])
    return stages


def _count_joint_tokens(runner: CorpusRunner) -> MaybeDeferred[Counter[str]]:
    counts = [runner.compute_counts(side, count_tokens) for side in SIDES]
    return runner.schedule_call(operator.add, *counts)


def _load_monolingual_text(
    corpus_runner: CorpusRunner,
    side: str,
    plan: LanguagePlan,
    shared_stages: Sequence[MaybeDeferred[Stage]],
) -> CorpusRunner:
    """Returns a runner with the monolingual text on `side`, and empty lines on the other side."""
    read_lines = get_line_reader(plan.morphology.tagger)
    lines = itertools.chain.from_iterable(map(read_lines, plan.monolingual_paths))
    pairs = ((line, "") if side == "source" else ("", line) for line in lines)
    runner = corpus_runner.create_runner(split_into_chunks(pairs))
    for stage in shared_stages:
        runner.apply_stage(side, stage)
    return runner


def _filter_by_subword_count(
    runner: CorpusRunner, baseline: MaybeDeferred[Subwords], limits: Limits
) -> FilterResult:
    if limits.max_subwords:
        runner.filter_pairs(runner.schedule_call(_create_subword_filter, limits, baseline))
    token_counts = runner.compute_counts("target", count_tokens)
    word_counts = runner.schedule_call(_count_surface_words, token_counts, baseline)
    return FilterResult(runner.count_dropped_pairs(), word_counts)


# The functions below run through `schedule_call`: on resolved values, possibly on another machine.


def _fit_stage(learner: Learner, counts: Sequence[Counter[str]]) -> Stage:
    return learner.fit(functools.reduce(operator.add, counts))


def _get_baseline_algorithm(settings: Text) -> SubwordAlgorithm:
    return "word" if REPRESENTATIONS[settings.representation].pretokenized else "bpe"


def _get_baseline_size(
    settings: Text, token_counts: Counter[str], dropped_counts: Counter[str]
) -> int:
    check_pairs_remain(len(token_counts), dropped_counts)
    algorithm = _get_baseline_algorithm(settings)
    return settings.vocab_size or get_default_vocab_size(token_counts, algorithm)


def _fit_baseline(
    settings: Text, token_counts: Counter[str], vocab_size: int, shared_stages: _StagesBySide
) -> Subwords:
    algorithm = _get_baseline_algorithm(settings)
    return Subwords.fit(token_counts, algorithm, vocab_size, _collect_markers(shared_stages))


def _create_subword_filter(limits: Limits, baseline: Subwords) -> PairFilter:
    return functools.partial(limits.get_subword_drop_reason, baseline)


def _count_surface_words(token_counts: Counter[str], baseline: Subwords) -> Counter[str]:
    word_counts: Counter[str] = Counter()
    for token, count in token_counts.items():
        for word in () if token in baseline.markers else extract_words(token):
            word_counts[word] += count
    return word_counts


def _fit_subwords(
    settings: Text,
    token_counts: Counter[str],
    dropped_counts: Counter[str],
    baseline_size: int,
    baseline: Subwords,
    morphology_stages: _StagesBySide,
) -> Subwords:
    """Fits the final vocabulary. By default it has `baseline_size` plus the new markers."""
    check_pairs_remain(len(token_counts), dropped_counts)
    representation = REPRESENTATIONS[settings.representation]
    new_markers = _collect_markers(morphology_stages) - baseline.markers
    tags = set(filter(TAG.fullmatch, new_markers)) if representation.factored else set()
    new_markers -= tags
    subwords = Subwords.fit(
        Counter({token: count for token, count in token_counts.items() if token not in tags}),
        representation.subwords,
        settings.vocab_size or baseline_size + len(new_markers),
        baseline.markers | new_markers,
    )
    return FactoredSubwords(subwords.model, subwords.markers, sorted(tags)) if tags else subwords


def _build_pipeline(
    plan: PipelinePlan,
    shared_stages: _StagesBySide,
    morphology_stages: _StagesBySide,
    subwords: Subwords,
    baseline: Subwords,
) -> Pipeline:
    source, target = (
        LanguagePipeline(
            plan.sides[side].language,
            shared_stages[side],
            plan.sides[side].morphology.tagger,
            morphology_stages[side],
            subwords,
            REPRESENTATIONS[plan.settings.representation].pretokenized,
        )
        for side in SIDES
    )
    return Pipeline(plan.settings, source, target, baseline)


def _collect_markers(stages_by_side: _StagesBySide) -> set[str]:
    stages = itertools.chain.from_iterable(stages_by_side.values())
    return {marker for stage in stages for marker in stage.markers}
