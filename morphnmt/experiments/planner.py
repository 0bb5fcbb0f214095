"""Builds the graph of steps from corpora to data directories, models and translations."""

import dataclasses
import functools
import itertools
import logging
import timeit
from collections.abc import Iterable, Sequence
from pathlib import Path

import morphnmt
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.experiments.corpora import (
    PlannedCorpus,
    load_exact_translator,
    plan_corpus_files,
    plan_corpus_translation,
)
from morphnmt.experiments.design import BACKWARD_SCOPE, Cell, Design, Sweep
from morphnmt.experiments.steps import Step, Workdir
from morphnmt.formats import cache_keys
from morphnmt.formats.decoding_speed import write_decoding_speed
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.formats.records import to_record
from morphnmt.formats.settings import (
    BatchingRecord,
    CleaningRecord,
    LimitsRecord,
    RecipeRecord,
    ShardingRecord,
    TextRecord,
)
from morphnmt.models.config import to_config_record
from morphnmt.morphology.analyzers import CONLLU, get_default_names
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.pipeline.representations import Text
from morphnmt.preprocessing.fitting import PipelinePlan
from morphnmt.preprocessing.local_runner import open_local_runner
from morphnmt.preprocessing.prepare import prepare_data_directory
from morphnmt.text.lines import open_line_writer
from morphnmt.training.job import TrainingJob, VersionedDefaults
from morphnmt.training.recipe import RunLimits

_log = logging.getLogger(__name__)

_MODEL_MARKER_FILE = "finished"
_TIMED_LINE_COUNT = 200


class Planner:
    """Creates steps without running them. Corpus, data and model steps are memoized.

    Given a `forward_planner`, it plans the reverse direction, for back-translation.
    """

    def __init__(
        self,
        design: Design,
        workdir: Workdir,
        worker_count: int,
        forward_planner: "Planner | None" = None,
    ) -> None:
        self._design = design
        self._experiment = design.experiment
        self._workdir = workdir
        self._worker_count = worker_count
        self._forward_planner = forward_planner
        self._is_backward = forward_planner is not None
        self._label_prefix = f"{BACKWARD_SCOPE}-" if self._is_backward else ""
        self._unfinished_corpora: set[str] = set()
        self.plan_corpus = functools.cache(self._create_corpus)
        self.plan_model = functools.cache(self._create_model_step)
        self._plan_data = functools.cache(self._create_data_step)

    def get_stage_chain(self, stage: str) -> list[str]:
        """Returns the ancestors of `stage` in training order, followed by `stage`."""
        chain = [stage]
        while parent := self._design.get_stage(chain[0]).after:
            if parent in chain:
                raise UserError(f"Stage.after forms a cycle: {' -> '.join([parent, *chain])}")
            chain.insert(0, parent)
        return chain

    def get_cell_chain(self, cell: Cell) -> list[Cell]:
        """Returns `cell` at each stage of its stage chain."""
        return [cell._replace(stage=stage) for stage in self.get_stage_chain(cell.stage)]

    def get_dev_sets(self, stage: str) -> Sequence[str]:
        """Returns the names of the dev sets of `stage`. The first selects the best checkpoint."""
        return self._design.get_stage(stage).dev or self._experiment.dev

    def plan_pipeline(self, cell: Cell) -> Step:
        """Returns the data step that fits the text pipeline of `cell`."""
        corpus_name = self._get_pipeline_corpus(cell.stage)
        return self._plan_data(
            cell.representation, cell.sweep, corpus_name, corpus_name, self._experiment.dev[0]
        )

    def plan_training_data(self, cell: Cell) -> list[Step]:
        """Returns the data step of each corpus in the stage of `cell`."""
        pipeline_corpus = self._get_pipeline_corpus(cell.stage)
        dev_name = self.get_dev_sets(cell.stage)[0]
        return [
            self._plan_data(cell.representation, cell.sweep, pipeline_corpus, corpus_name, dev_name)
            for corpus_name in self._get_corpus_weights(cell.stage)
        ]

    def prepare_inputs(self, cell: Cell) -> None:
        """Runs the steps of `cell` that need no model, so that a bad file fails before training."""
        for stage_cell in self.get_cell_chain(cell):
            for name in [*self.get_dev_sets(stage_cell.stage), *self._experiment.tests]:
                self.plan_corpus(name).validate_files()
            corpus_names = self._get_corpus_weights(stage_cell.stage)
            for name, step in zip(corpus_names, self.plan_training_data(stage_cell), strict=True):
                if not self._design.get_corpus(name).translating_stage:
                    step.build_output()

    def plan_translation(
        self, cells: Sequence[Cell], reranker: Cell | None, test_set: str, revision: int
    ) -> Step:
        """Returns the step that translates `test_set` with the ensemble of `cells`."""
        beam_size, corpus = self._experiment.beam_size, self.plan_corpus(test_set)
        models = list(map(self.plan_model, cells))
        rerankers = [self.plan_model(reranker)] if reranker else []
        rerank_share = self._experiment.rerank_share if reranker else None

        def translate_test_set(path: Path) -> None:
            translator = load_exact_translator(
                [step.path for step in models], [step.path for step in rerankers], rerank_share
            )
            read_blocks = translator.pipeline.source.read_blocks
            with open_line_writer(path) as write_lines:
                for lines in read_blocks(corpus.files.source):
                    write_lines(translator.translate(lines, beam_size))
                if test_set == self._experiment.tests[0]:
                    sources = itertools.chain.from_iterable(read_blocks(corpus.files.source))
                    write_decoding_speed(path, _measure_speed(translator, sources, beam_size))

        key = cache_keys.compute_translation_key(
            beam_size,
            rerank_share,
            [step.digest for step in models],
            [step.digest for step in rerankers],
            corpus.step.digest,
            revision,
        )
        suffix = "-ensemble" * (len(cells) > 1) + "-reranked" * len(rerankers)
        label = f"{test_set}-{_get_label(cells[0])}{suffix}"
        dependencies = [*models, *rerankers, corpus.step]
        return self._workdir.create_step(key, label, dependencies, translate_test_set)

    def _get_corpus_weights(self, stage: str) -> dict[str, float]:
        return dict(self._design.get_stage(stage).corpora or {stage: 1})

    def _get_pipeline_corpus(self, stage: str) -> str:
        first_stage = self.get_stage_chain(stage)[0]
        return self._experiment.pipeline_corpus or next(iter(self._get_corpus_weights(first_stage)))

    def _create_corpus(self, name: str) -> PlannedCorpus:
        experiment, corpus = self._experiment, self._design.get_corpus(name)
        if self._forward_planner:
            if corpus.back_translate_with:
                raise UserError(
                    f"{name}/Corpus.back_translate_with: a model for back-translation cannot "
                    f"train on {name}, which is itself back-translated"
                )
            return self._forward_planner.plan_corpus(name).swap_sides()
        settings = self._design.build_preparation_settings(experiment.representations[0], False)
        planned_corpus = plan_corpus_files(
            name, corpus, experiment, self._workdir, settings.cleaning.in_dev
        )
        if not (stage := corpus.translating_stage):
            return planned_corpus
        if name in self._unfinished_corpora:
            raise UserError(
                f"corpus {name} is translated by {stage}, which itself depends on {name}"
            )
        self._unfinished_corpora.add(name)
        model_file = corpus.teacher or experiment.models[0]
        cell = Cell(stage, experiment.representations[0], model_file, experiment.seeds[0])
        backward_planner = Planner(self._design, self._workdir, self._worker_count, self)
        model = (self if corpus.distill_with else backward_planner).plan_model(cell)
        self._unfinished_corpora.remove(name)
        return plan_corpus_translation(name, corpus, planned_corpus, model, self._workdir)

    def _create_data_step(
        self,
        representation: str,
        sweep: Sweep,
        pipeline_corpus: str,
        corpus_name: str,
        dev_name: str,
    ) -> Step:
        """Plans `prepare` for `corpus_name`, with the pipeline fitted to `pipeline_corpus`.

        `dev_name` selects the stage's best checkpoint, so its sentences leave the corpus.
        """
        experiment = self._experiment
        languages = [experiment.source_lang, experiment.target_lang]
        if self._is_backward:
            languages.reverse()
        settings = self._design.build_preparation_settings(representation, self._is_backward, sweep)
        cleaning = settings.cleaning
        if self._design.get_corpus(corpus_name).translating_stage:  # aligned, however poor
            cleaning = dataclasses.replace(cleaning, misaligned=False)
        if not cleaning.in_dev:
            dev_name = experiment.dev[0]
        corpus, dev_set = self.plan_corpus(corpus_name), self.plan_corpus(dev_name)
        inputs = [corpus.step, dev_set.step] if cleaning.in_dev else [corpus.step]
        if CONLLU in settings.text.analyzers and corpus.step.action:
            raise UserError(
                f"the conllu analyzer requires corpus {corpus_name} to be one whole pair of files"
            )
        stored_format = self._workdir.stored_format
        plan: Step | PipelinePlan
        pipeline_origin: str | list[str | None]
        if corpus_name == pipeline_corpus and dev_name == experiment.dev[0]:
            paths = corpus.files.source, corpus.files.target
            plan = PipelinePlan.from_settings(
                settings.text, languages, paths, ((), ()), stored_format
            )
            pipeline_origin = [tagger.version if tagger else None for tagger in plan.taggers]
        else:
            plan = self._plan_data(
                representation, sweep, pipeline_corpus, pipeline_corpus, experiment.dev[0]
            )
            pipeline_origin = plan.digest

        def prepare_data(path: Path) -> None:
            dev_set.step.build_output()  # training gets its dev sets separately
            pipeline = Pipeline.load(plan.build_output()) if isinstance(plan, Step) else plan
            limits, sharding = settings.limits, settings.sharding
            runner_factory = functools.partial(open_local_runner, self._worker_count)
            summary = prepare_data_directory(
                runner_factory,
                [corpus.files],
                dev_set.files,
                path,
                pipeline,
                limits,
                cleaning,
                sharding,
            )
            _log.info("\n".join(summary.format_lines()))

        def create_step(text: Text) -> Step:
            key = cache_keys.compute_data_key(
                languages,
                to_record(text, TextRecord),
                to_record(settings.limits, LimitsRecord),
                to_record(cleaning, CleaningRecord),
                to_record(settings.sharding, ShardingRecord),
                pipeline_origin,
                [step.digest for step in inputs],
            )
            label = f"{self._label_prefix}{corpus_name}-{Path(representation).stem}"
            return self._workdir.create_step(key, label, inputs, prepare_data)

        step = create_step(settings.text)
        # A gin file may now name the analyzers that were the defaults when the step ran.
        default_names = get_default_names(languages, stored_format)
        if stored_format < FORMAT_VERSION and list(settings.text.analyzers) == default_names:
            earlier_step = create_step(dataclasses.replace(settings.text, analyzers=()))
            return earlier_step if earlier_step.is_finished and not step.is_finished else step
        return step

    def _create_model_step(self, cell: Cell) -> Step:
        data_steps = self.plan_training_data(cell)
        parent_stage = self._design.get_stage(cell.stage).after
        parents = [self.plan_model(cell._replace(stage=parent_stage))] if parent_stage else []
        dev_sets = list(map(self.plan_corpus, self.get_dev_sets(cell.stage)))
        settings = self._design.build_training_settings(cell, self._is_backward)
        settings = settings.apply_defaults(
            VersionedDefaults.from_format(self._workdir.stored_format)
        )
        job = TrainingJob(
            [step.path for step in data_steps],
            list(self._get_corpus_weights(cell.stage).values()),
            settings,
            [dev_set.files for dev_set in dev_sets],
            parents[0].path if parents else None,
        )

        def run_training(path: Path) -> None:
            from morphnmt.training.train import train_model  # planning must not import JAX

            for dev_set in dev_sets[1:]:  # not in the key: they do not affect the weights
                dev_set.step.build_output()
            with prefix_user_errors(cell.name):
                train_model(job, path, RunLimits())

        dependencies = [*parents, *data_steps, dev_sets[0].step]
        key = cache_keys.compute_model_key(
            to_config_record(settings.config),
            to_record(settings.recipe, RecipeRecord),
            to_record(settings.batching, BatchingRecord),
            job.weights,
            [step.digest for step in dependencies],
        )
        label = self._label_prefix + _get_label(cell)
        return self._workdir.create_step(key, label, dependencies, run_training, _MODEL_MARKER_FILE)


def _get_label(cell: Cell) -> str:
    """Omits the sweep, so that equal settings share one output, whether they are swept or not."""
    return cell._replace(sweep=()).name


def _measure_speed(
    translator: "morphnmt.Translator", sources: Iterable[str], beam_size: int
) -> float:
    """Returns the lines per second of the faster of two runs, since the first may compile."""
    lines = list(itertools.islice(sources, _TIMED_LINE_COUNT))
    translate_lines = functools.partial(translator.translate, lines, beam_size)
    return len(lines) / min(timeit.repeat(translate_lines, repeat=2, number=1))
