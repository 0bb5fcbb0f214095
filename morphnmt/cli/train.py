"""`morphnmt train` and `morphnmt.train`. JAX is imported only after the settings are validated."""

import contextlib
import dataclasses
from collections.abc import Sequence

from absl import flags

from morphnmt.cli import gin_config
from morphnmt.cli.flag_helpers import (
    define_accelerator_flag,
    define_path_flags,
    define_repeated_flags,
    require_flags,
)
from morphnmt.cli.training_config import TrainingConfig, choose_settings
from morphnmt.corpora.parallel import ParallelCorpus, ParallelFiles
from morphnmt.corpora.readers import CorpusFile
from morphnmt.errors import UserError
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import PathArgument, RepeatedArgument, list_strings, parse_paths
from morphnmt.training.job import ClusterConfig, TrainingJob
from morphnmt.training.progress import Progress
from morphnmt.training.recipe import RunLimits


def train(
    *,
    data_dir: RepeatedArgument,
    model_dir: PathArgument,
    gin_file: RepeatedArgument = (),
    gin_bindings: str | Sequence[str] = (),
    weight: float | Sequence[float] = (),
    init_from: PathArgument | None = None,
    dev: RepeatedArgument = (),
    dev_source: RepeatedArgument = (),
    dev_target: RepeatedArgument = (),
    epochs: float | None = None,
    seed: int | None = None,
    right_to_left: bool | None = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    require_accelerator: bool = False,
    distributed: bool = False,
    coordinator: str | None = None,
    processes: int | None = None,
    process_index: int | None = None,
) -> Progress:
    """Trains a model, or resumes the run in `model_dir`. A finished run is left unchanged.

    The arguments are the flags of `morphnmt train`. A path is a `str` or a `Path`. Where a flag may
    repeat, the argument is one value or a list.

    Args:
        data_dir: Data directories written by `prepare`, all with the same text pipeline.
        model_dir: The model directory to create or resume.
        gin_file: Gin files, or bare names of shipped ones such as "transformer_tiny". If none
            selects a model, the model and the recipe are chosen for the data and the device.
        gin_bindings: Settings that override the files, such as "Recipe.learning_rate=0.003".
        weight: The number of passes per epoch over each `data_dir`. The default is 1 for each.
        init_from: A model directory whose best weights initialize the model. If no `gin_file`
            selects a model, it also supplies every setting that is not given.
        dev: TMX, TSV, CSV or WMT XML files to validate on, instead of the dev sets of `data_dir`.
        dev_source: Source files to validate on, in the same way. They follow the sets in `dev`.
        dev_target: The reference translation of each `dev_source`.
        epochs: The length of the schedule. Overrides `Recipe.epochs`.
        seed: The seed for initialization, batch order and dropout. Overrides `Recipe.seed`.
        right_to_left: Whether to generate targets in reverse. Overrides `Recipe.right_to_left`.
        max_steps: The step at which to validate, save and return, without changing the schedule.
        max_minutes: The duration of this call after which to validate, save and return.
        require_accelerator: Whether to fail at the start if JAX finds no GPU or TPU.
        distributed: Whether to join the Slurm job, TPU slice or GKE workload that JAX detects.
            With this or `coordinator`, the process must not have computed with JAX before it joins.
        coordinator: HOST:PORT of process 0, to join a cluster without detection.
        processes: The number of processes, with `coordinator`.
        process_index: The zero-based index of this process, with `coordinator`.

    Returns:
        The run's progress: `step` is the last step, `best_step` is the step of the best checkpoint,
        and `best_bleu` and `best_perplexity` are that checkpoint's dev scores.

    Raises:
        UserError: An argument, setting or directory is invalid, or training diverged.
        OSError: A file cannot be read or written.
        KeyboardInterrupt: The main thread received Ctrl-C. During training, a checkpoint is saved
            first, from which the same call resumes. SIGTERM likewise saves and raises `SystemExit`.
    """
    data_dirs, model_path = parse_paths(data_dir), parse_path(model_dir)
    parent_path = parse_path(init_from) if init_from else None
    dev_sources, dev_targets = parse_paths(dev_source), parse_paths(dev_target)
    if len(dev_sources) != len(dev_targets):
        raise UserError(
            f"expected one --dev_target per --dev_source: got {len(dev_targets)} for "
            f"{len(dev_sources)} source files"
        )
    recipe_values = {"epochs": epochs, "seed": seed, "right_to_left": right_to_left}
    overrides = {f"Recipe.{name}": x for name, x in recipe_values.items() if x is not None}
    config = TrainingConfig(list_strings(gin_file), list_strings(gin_bindings), overrides)
    needs_defaults = not parent_path and config.allows_default_model()
    # The defaults depend on the devices, so the settings are first validated with a placeholder.
    validated = config.add_defaults("transformer_tiny", {}) if needs_defaults else config
    settings = validated.build_settings(parent_path)
    weights = list(weight) if isinstance(weight, Sequence) else [weight]
    dev_sets: list[ParallelCorpus] = []
    if data_dirs and (dev_paths := parse_paths(dev)):
        source_language, target_language = Pipeline.load(data_dirs[0]).languages
        dev_sets += [CorpusFile(path, source_language, target_language) for path in dev_paths]
    dev_sets += map(ParallelFiles, dev_sources, dev_targets)
    job = TrainingJob(data_dirs, weights or [1] * len(data_dirs), settings, dev_sets, parent_path)
    limits = RunLimits(max_steps, max_minutes)
    cluster = ClusterConfig(coordinator, processes, process_index)

    from morphnmt import runtime
    from morphnmt.ops.platform import check_accelerator
    from morphnmt.training.cluster import initialize_distributed
    from morphnmt.training.train import train_model

    with (
        initialize_distributed(cluster) if distributed or coordinator else contextlib.nullcontext()
    ):
        runtime.configure_process()  # before JAX starts its threads to detect the devices
        if require_accelerator:
            check_accelerator()
        if needs_defaults:
            job = dataclasses.replace(job, settings=choose_settings(config, job, model_path))
        return train_model(job, model_path, limits)


def define_flags(values: flags.FlagValues) -> None:
    """Defines a flag for each parameter of `train`."""
    define_repeated_flags(values, data_dir="A data directory written by prepare.")
    description = "The passes per epoch over each --data_dir, in the same order. Default: 1."
    flags.DEFINE_multi_float("weight", [], description, flag_values=values)
    define_path_flags(
        values,
        model_dir="The model directory to create or resume.",
        init_from="A model directory whose best weights initialize the model.",
    )
    define_repeated_flags(
        values,
        dev="A TMX, TSV, CSV or WMT XML file to validate on, instead of the --data_dir dev sets.",
        dev_source="A source file to validate on, instead of the dev sets of --data_dir.",
        dev_target="The reference translation of a --dev_source.",
    )
    gin_config.define_flags(values)
    flags.DEFINE_float("epochs", None, "The schedule length in epochs.", 0, None, values)
    flags.DEFINE_integer("max_steps", None, "Save and stop at this step.", 1, None, values)
    flags.DEFINE_float(
        "max_minutes", None, "Save and stop after this many minutes.", 0, None, values
    )
    description = "The seed for initialization, batch order and dropout."
    flags.DEFINE_integer("seed", None, description, 0, None, values)
    flags.DEFINE_bool("right_to_left", None, "Generate each target in reverse order.", values)
    define_accelerator_flag(values)
    description = "Join the other processes of this Slurm job, TPU slice or GKE workload."
    flags.DEFINE_bool("distributed", False, description, values)
    description = "HOST:PORT of process 0, to join a cluster without detection."
    flags.DEFINE_string("coordinator", None, description, values)
    description = "The number of processes, with --coordinator."
    flags.DEFINE_integer("processes", None, description, 1, None, values)
    description = "The zero-based index of this process, with --coordinator."
    flags.DEFINE_integer("process_index", None, description, 0, None, values)


def run(values: flags.FlagValues) -> None:
    """Calls `train` with the parsed flags."""
    require_flags(values, "data_dir", "model_dir")
    train(**values.flag_values_dict())
