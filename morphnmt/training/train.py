"""Runs a training job: opens its inputs, builds the trainer and handles signals."""

import contextlib
import dataclasses
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from morphnmt import runtime
from morphnmt.errors import UserError, describe_differences
from morphnmt.formats.directories import has_manifest
from morphnmt.formats.layout import GIN_CONFIG_FILE, SHORTLIST_FILE
from morphnmt.formats.manifests import (
    CorpusStatistics,
    ModelManifest,
    TrainingOrigin,
    read_manifest,
)
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.formats.records import to_record
from morphnmt.formats.sequences import SequencePairs
from morphnmt.formats.settings import BatchingRecord, RecipeRecord
from morphnmt.inference.shortlist_fitting import benefits_from_shortlist, write_shortlist
from morphnmt.input_pipeline.batches import Augmentation, Batching, BatchLoader, BatchShape
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.hint_sampling import HintSampler
from morphnmt.input_pipeline.mixture import Mixture
from morphnmt.input_pipeline.subword_sampling import SubwordSampler
from morphnmt.models.config import get_shape_settings, to_config_record
from morphnmt.models.directory import ModelDirectory
from morphnmt.pipeline.dev_set import DevSet
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.pipeline.representations import REPRESENTATIONS
from morphnmt.storage import get_file_system
from morphnmt.storage.files import compute_fingerprint, write_file
from morphnmt.text.subwords import Subwords
from morphnmt.training import distributed
from morphnmt.training.composition import Compositions, build_compositions
from morphnmt.training.job import TrainingJob, VersionedDefaults
from morphnmt.training.lexicon import learn_lexicon
from morphnmt.training.loop import TIME_LIMIT_STOP_CODE, Trainer
from morphnmt.training.partitioning import Partitioner
from morphnmt.training.progress import Progress
from morphnmt.training.recipe import Recipe, RunLimits
from morphnmt.training.resuming import acquire_directory
from morphnmt.training.saving import call_after_saving
from morphnmt.training.softmax_sampling import SoftmaxSampler
from morphnmt.training.train_step import TrainStep, get_compute_config
from morphnmt.training.validation import Validator

_log = logging.getLogger(__name__)

_SAMPLE_PAIR_COUNT = 100_000


def train_model(job: TrainingJob, model_dir: Path, limits: RunLimits) -> Progress:
    """Starts or resumes `job` in `model_dir`, and returns its progress when it stops.

    On the main thread, SIGINT saves a checkpoint and raises `KeyboardInterrupt`. SIGTERM saves one
    and raises `SystemExit(143)`.
    """
    max_minutes = math.inf if limits.max_minutes is None else limits.max_minutes
    deadline = time.monotonic() + 60 * max_minutes
    max_steps = limits.max_steps or math.inf
    runtime.configure_process()
    defaults = VersionedDefaults(*distributed.run_on_primary_host(lambda: _get_defaults(model_dir)))
    job = dataclasses.replace(job, settings=job.settings.apply_defaults(defaults))
    settings, recipe, batching = job.settings, job.settings.recipe, job.settings.batching
    partitioner = Partitioner(jax.devices(), settings.parallelism)
    datasets = list(map(DataDirectory.open, job.data_dirs))
    parent = ModelDirectory.open(job.init_from) if job.init_from else None
    for other in filter(None, [*datasets[1:], parent]):
        datasets[0].pipeline.check_compatible(datasets[0].path, other.pipeline, other.path)
    dev_sets = _load_dev_sets(job, datasets)
    directory = _build_model_directory(model_dir, job, datasets, dev_sets, parent)
    augmentations = list(_build_augmentations(datasets[0].pipeline, batching))
    mixture = Mixture(datasets, job.weights)
    batches = BatchLoader(mixture, batching, recipe.seed, augmentations, directory.right_to_left)
    compute = get_compute_config(recipe, settings.parallelism)
    distributed.check_equal_on_all_hosts(
        "settings or data", (settings, compute, max_steps, directory.manifest.origin)
    )

    with contextlib.ExitStack() as stack, _convert_out_of_memory_errors():
        lock = contextlib.ExitStack()
        stack.callback(call_after_saving, lock.close)
        distributed.run_on_primary_host(lambda: lock.enter_context(acquire_directory(directory)))
        validator = Validator(dev_sets, directory, compute.precision, recipe.validation_beam_size)
        architecture = directory.get_architecture(compute)
        compositions, sampler = _fit_to_corpus(mixture, directory.pipeline.subwords, recipe)
        train_step = TrainStep(architecture, recipe, partitioner, compositions, sampler)
        trainer = Trainer(directory, recipe, train_step, batches, validator.compute_metrics, parent)
        first_step = trainer.progress.step
        if not trainer.is_finished and first_step < max_steps:
            distributed.run_on_primary_host(
                lambda: _write_settings(directory, settings.config_text, first_step)
            )
            shapes = " or ".join(_describe_batch_shape(x, train_step) for x in batches.shapes)
            _log.info(
                f"Training from epoch {trainer.epoch:.2f} to {recipe.epochs:g} on "
                f"{partitioner.mesh.size} × {jax.devices()[0].device_kind} in {compute.precision}, "
                f"in batches of {shapes}."
            )
            _run_trainer(trainer, max_steps, deadline)
        # After fine-tuning, a shortlist would need the parent's data too.
        if trainer.is_finished and not parent and benefits_from_shortlist(directory):
            has_trained = trainer.progress.step > first_step
            distributed.run_on_primary_host(
                lambda: _update_shortlist(directory, datasets, compute.precision, has_trained)
            )
    # The other hosts wait here, since JAX's shutdown barrier has a short timeout.
    distributed.run_on_primary_host(lambda: _log_summary(trainer, recipe))
    return trainer.progress


def _load_dev_sets(job: TrainingJob, datasets: list[DataDirectory]) -> list[DevSet]:
    if job.dev_sets:
        pipeline = datasets[0].pipeline
        return [
            DevSet.encode(list(files.read(pipeline.taggers)), pipeline) for files in job.dev_sets
        ]
    datasets_by_dev_text = {tuple(dataset.dev_text): dataset for dataset in datasets}
    return [dataset.read_dev_set() for dataset in datasets_by_dev_text.values()]


def _build_model_directory(
    path: Path,
    job: TrainingJob,
    datasets: list[DataDirectory],
    dev_sets: list[DevSet],
    parent: ModelDirectory | None,
) -> ModelDirectory:
    """Returns the model directory that `job` describes, without writing to `path`."""
    config, recipe = job.settings.config, job.settings.recipe
    if parent:
        if parent.path.resolve() == path.resolve():
            raise UserError(f"--model_dir must differ from --init_from={parent.path}")
        if differences := describe_differences(*map(get_shape_settings, (parent.config, config))):
            raise UserError(f"cannot initialize from {parent.path}: {differences}")
    if recipe.right_to_left is None:
        recipe = dataclasses.replace(recipe, right_to_left=bool(parent and parent.right_to_left))
    origin = TrainingOrigin(
        data_fingerprints=[dataset.fingerprint for dataset in datasets],
        data_weights=list(job.weights),
        dev_fingerprint=compute_fingerprint(dev_sets[0].text),
        parent_fingerprint=parent.get_weights_fingerprint() if parent else None,
    )
    pipeline = datasets[0].pipeline
    manifest = ModelManifest(
        vocabulary_fingerprint=pipeline.subwords.fingerprint,
        analyzers=pipeline.analyzers,
        config=to_config_record(config),
        recipe=to_record(recipe, RecipeRecord),
        batching=to_record(job.settings.batching, BatchingRecord),
        origin=origin,
        statistics=CorpusStatistics.merge(x.statistics for x in [*datasets, parent] if x),
    )
    return ModelDirectory(path, pipeline, manifest)


def _get_defaults(model_dir: Path) -> VersionedDefaults:
    if has_manifest(model_dir):
        return VersionedDefaults.from_manifest(read_manifest(model_dir, ModelManifest))
    return VersionedDefaults.from_format(FORMAT_VERSION)


def _build_augmentations(pipeline: Pipeline, batching: Batching) -> Iterator[Augmentation]:
    if batching.sample_subwords:
        representation = pipeline.settings.representation
        if REPRESENTATIONS[representation].subwords != "unigram":
            raise UserError(
                "Batching.sample_subwords needs data prepared with --representation=unigram, "
                f"not {representation}"
            )
        yield SubwordSampler(
            pipeline.subwords, batching.sampling_candidates, batching.sampling_alpha
        )
    if batching.hint_fraction:
        yield HintSampler(pipeline, batching.hint_fraction)


def _fit_to_corpus(
    mixture: Mixture, subwords: Subwords, recipe: Recipe
) -> tuple[Compositions | None, SoftmaxSampler | None]:
    """Returns the compositions and the sampler that `recipe` asks for."""
    vocab_size, lexicon, sampler = len(subwords), None, None
    is_aligned = recipe.composed_embeddings and recipe.aligned_embeddings
    if is_aligned or recipe.sampled_softmax:
        sample = mixture.read_sample(_SAMPLE_PAIR_COUNT)
        pairs = SequencePairs(*(x.remove_tags(vocab_size) for x in (sample.source, sample.target)))
        if is_aligned:
            lexicon = learn_lexicon(pairs, vocab_size)
        if recipe.sampled_softmax:
            sampler = SoftmaxSampler(np.bincount(pairs.target.ids, minlength=vocab_size))
    return build_compositions(subwords, lexicon) if recipe.composed_embeddings else None, sampler


def _write_settings(directory: ModelDirectory, config_text: str, first_step: int) -> None:
    """Stores the current settings, which may differ from those that started the run."""
    directory.write_metadata(directory.path)
    write_file(directory.path / GIN_CONFIG_FILE, config_text.encode())
    if first_step == 0:  # it would be of an earlier run, whose checkpoints were deleted
        get_file_system(directory.path).delete(directory.path / SHORTLIST_FILE)


def _update_shortlist(
    directory: ModelDirectory, datasets: list[DataDirectory], precision: str, has_trained: bool
) -> None:
    if has_trained or not (directory.path / SHORTLIST_FILE).exists():
        write_shortlist(directory, datasets, precision)


def _describe_batch_shape(shape: BatchShape, train_step: TrainStep) -> str:
    microbatch_count = train_step.count_microbatches(*shape)
    suffix = f" ({microbatch_count} microbatches)" if microbatch_count > 1 else ""
    return f"{shape.row_count} rows of {shape.row_length} tokens{suffix}"


def _run_trainer(trainer: Trainer, max_steps: float, deadline: float) -> None:
    """Runs `trainer`. If any host received a signal, all raise after the checkpoint is saved."""
    with _defer_stop_signals() as signal_numbers:

        def get_stop_code() -> int:
            return max(
                [TIME_LIMIT_STOP_CODE if time.monotonic() > deadline else 0, *signal_numbers]
            )

        trainer.run(max_steps, get_stop_code)
    if signal_number := max(distributed.run_on_all_hosts(lambda: max(signal_numbers, default=0))):
        _log.info(f"Saved at step {trainer.progress.step}; rerun the command to resume.")
        if signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + signal_number)


def _log_summary(trainer: Trainer, recipe: Recipe) -> None:
    progress = trainer.progress
    _log.info(f"{'Finished' if trainer.is_finished else 'Stopped'} at step {progress.step}.")
    if progress.is_patience_exhausted(recipe):
        validation_count = progress.validations_without_improvement
        _log.info(f"Dev perplexity has not improved in {validation_count} validations.")
    if progress.best_step >= 0:
        _log.info(f"Best at step {progress.best_step}, with dev BLEU {progress.best_bleu:.2f}.")


@contextlib.contextmanager
def _convert_out_of_memory_errors() -> Iterator[None]:
    """Converts XLA's out-of-memory errors, which occur by the first step, to `UserError`."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "out of memory" not in str(error).lower() and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise UserError(
            "a batch does not fit in memory: increase Recipe.accumulation, set "
            "Parallelism.rematerialize, or decrease Batching.tokens"
        ) from error


@contextlib.contextmanager
def _defer_stop_signals() -> Iterator[list[int]]:
    """Records the first SIGINT and the first SIGTERM in the yielded list, instead of exiting."""
    received_signals: list[int] = []
    # Only the main thread can install signal handlers.
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    previous_handlers = {number: signal.getsignal(number) for number in signal_numbers}

    def record_signal(signal_number: int, frame: object) -> None:
        received_signals.append(signal_number)
        signal.signal(signal_number, previous_handlers[signal_number])

    for signal_number in signal_numbers:
        signal.signal(signal_number, record_signal)
    try:
        yield received_signals
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
