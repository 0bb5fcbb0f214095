"""`morphnmt experiment`, and the function `morphnmt.run_experiment`."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from absl import flags

from morphnmt.cli import gin_config
from morphnmt.cli.design import GinDesign
from morphnmt.cli.flag_helpers import define_accelerator_flag, define_path_flags, require_flags
from morphnmt.errors import UserError
from morphnmt.experiments.grid import Grid
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.results import ReportBuilder
from morphnmt.experiments.steps import Workdir
from morphnmt.formats.directories import predates_cleaning
from morphnmt.formats.results import ExperimentResults
from morphnmt.preprocessing.workers import count_cores
from morphnmt.settings import WorkerCount, check_type
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import PathArgument, RepeatedArgument, list_strings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CellStatus:
    """One cell of the grid: its name, its model directory, and whether training has finished."""

    name: str
    model_dir: Path
    is_finished: bool


@dataclass(frozen=True)
class ExperimentRun:
    """The return value of `run_experiment`."""

    cells: list[CellStatus]
    """The state of the grid after the call, in the order of the cell indices."""
    results: ExperimentResults | None = None
    """The content of `results.json`, or None if `cell` or `list_cells` was set."""
    tables: str = ""
    """The results as the command prints them."""


def run_experiment(
    *,
    gin_file: RepeatedArgument,
    workdir: PathArgument,
    gin_bindings: RepeatedArgument = (),
    corpus_dir: PathArgument | None = None,
    cell: str | int | None = None,
    list_cells: bool = False,
    workers: int | None = None,
    require_accelerator: bool = False,
) -> ExperimentRun:
    """Prepares, trains, translates and scores the systems that `gin_file` describes.

    Writes `results.json`, `results.tex` and `report.html` in `workdir`. Finished steps are not
    repeated, so calling it again resumes an interrupted experiment. It replaces gin's global
    configuration, and logs progress to the `morphnmt` logger.

    Args:
        gin_file: One or more gin files, as paths or as the bare names of shipped files.
        workdir: The directory for all outputs: new, empty, or the workdir of an experiment.
        gin_bindings: One or more bindings that override the files, such as `"Recipe.epochs=3"`.
        corpus_dir: The base directory of relative corpus paths. Overrides `Experiment.corpus_dir`.
        cell: The name or index of the only cell to train and test. No results are written.
        list_cells: Whether to only plan the experiment, and write nothing.
        workers: The number of processes for data preparation. The default is one per core.
        require_accelerator: Whether to fail at the start if JAX finds no GPU or TPU.

    Returns:
        The status of each cell and, after a full run, the results. `results.systems` has the scores
        and paths of each seed on each test set, and `results.summaries` the rows of the tables.

    Raises:
        UserError: If a setting or corpus is invalid. Settings are checked before any step runs.
        OSError: If a file cannot be read or written.
    """
    check_type("workers", workers, WorkerCount | None)
    if not (gin_files := list_strings(gin_file)):
        raise UserError("gin_file must name at least one file")
    overrides = {} if corpus_dir is None else {"Experiment.corpus_dir": os.fspath(corpus_dir)}
    output_directory, filter_files = Workdir(parse_path(workdir)), []
    if predates_cleaning(output_directory.stored_format):
        filter_files = gin_config.get_earlier_default_files(output_directory.path)
    with gin_config.CONFIG_LOCK:
        gin_config.parse_config(gin_files, list_strings(gin_bindings), overrides)
        design = GinDesign(parse_path(gin_files[-1]).parent, filter_files)
        planner = Planner(design, output_directory, workers or count_cores())
        grid = Grid(design, planner)
    for scope in design.list_unused_scopes():
        _log.warning("The scope %s matches no step of this experiment.", scope)
    if list_cells:
        return ExperimentRun(_get_cell_statuses(grid, planner))
    selected_cell = None if cell is None else grid.find_cell(str(cell))

    from morphnmt import runtime  # imports JAX, which --help and --list_cells do not need
    from morphnmt.ops.platform import check_accelerator

    runtime.configure_process()  # before data preparation starts TensorFlow's threads
    if require_accelerator:
        check_accelerator()
    output_directory.initialize()
    if selected_cell:
        grid.run_cell(selected_cell)
        return ExperimentRun(_get_cell_statuses(grid, planner))
    report_builder = ReportBuilder(design.experiment, planner, grid, design.scoring)
    grid.run_all_steps()
    report = report_builder.build_report()
    report.write_files(output_directory.path)
    return ExperimentRun(_get_cell_statuses(grid, planner), report.results, report.to_text())


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `morphnmt experiment`."""
    gin_config.define_flags(values)
    define_path_flags(
        values,
        workdir="The directory for all outputs of the experiment.",
        corpus_dir="The base directory of relative corpus paths. Default: Experiment.corpus_dir.",
    )
    define_accelerator_flag(values)
    flags.DEFINE_string("cell", None, "Train and test only this cell: a name or index.", values)
    flags.DEFINE_bool("list_cells", False, "Print the cells without running them.", values)
    flags.DEFINE_integer(
        "workers", None, "Processes for data preparation. Default: one per core.", 1, None, values
    )


def run(values: flags.FlagValues) -> None:
    """Calls `run_experiment` with the flags, and prints the cells or the tables."""
    require_flags(values, "gin_file", "workdir")
    experiment_run = run_experiment(**values.flag_values_dict())
    if values.list_cells:
        for index, status in enumerate(experiment_run.cells):  # the launchers parse these lines
            print(index, status.name, "finished" if status.is_finished else "open", sep="\t")
    elif experiment_run.results:
        print(experiment_run.tables)


def _get_cell_statuses(grid: Grid, planner: Planner) -> list[CellStatus]:
    steps = {cell: planner.plan_model(cell) for cell in grid.cells}
    return [CellStatus(cell.name, step.path, step.is_finished) for cell, step in steps.items()]
