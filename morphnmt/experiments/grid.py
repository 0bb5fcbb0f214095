"""The systems that an experiment compares, and the order in which their steps run."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.experiments.design import Cell, Design, Sweep, SweepValue, format_sweep
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.selection import select_cells
from morphnmt.experiments.steps import Step
from morphnmt.formats.cache_keys import TRANSLATION_REVISION


@dataclass(frozen=True, eq=False)
class System:
    """One model or an ensemble, optionally reranked."""

    base_name: str
    """The name without `sweep` and `seed`."""
    sweep: Sweep
    """The swept values that distinguish this system from others."""
    seed: int | None
    """Set if other systems differ from this one only in their seed."""
    condition: str
    """The system's first training stage, or "" if that is the same for all systems."""
    cells: list[Cell]
    reranker: Cell | None
    translations: dict[str, Step]
    """The translation step of each test set, by its name."""

    @property
    def group(self) -> str:
        """The name that all seeds share, which labels a row of the tables."""
        return ", ".join(filter(None, [self.base_name, *format_sweep(self.sweep)]))

    @property
    def name(self) -> str:
        """The name with the seed, if there are several."""
        return self.group if self.seed is None else f"{self.group}, seed {self.seed}"

    @property
    def all_cells(self) -> list[Cell]:
        """The `cells`, and the `reranker` if there is one."""
        return [*self.cells, self.reranker] if self.reranker else self.cells


class Grid:
    """Plans every step on construction, so that invalid settings fail before any work."""

    def __init__(self, design: Design, planner: Planner) -> None:
        self._experiment = experiment = design.experiment
        self._planner = planner
        self._is_applicable = functools.cache(design.is_applicable)
        chains = list(map(planner.get_stage_chain, experiment.stages))
        self._conditions = list(dict.fromkeys(chain[0] for chain in chains))
        self._stages = list(dict.fromkeys(itertools.chain(*chains)))
        first_seed_cells = self._list_first_seed_cells()
        self._requested_cells = [x for x in first_seed_cells if x.stage in experiment.stages]
        # A finished experiment keeps its translations. Otherwise, all have the current revision,
        # since scores of different revisions are not comparable.
        for revision in (*range(TRANSLATION_REVISION, -1, -1), TRANSLATION_REVISION):
            self._revision = revision
            self.systems = [
                system for cell in first_seed_cells for system in self._plan_systems(cell)
            ]
            if self._is_finished():
                break
        # Systems may share an earlier stage, and differ only in how they are fine-tuned.
        self._check_distinct_models(design, self._requested_cells)
        # Planned here, since the design may be read only during planning.
        self.models = {x: planner.plan_model(x) for y in self.cells for x in self._get_chain(y)}
        """The model step of each cell and of its earlier stages."""
        names = {name for system in self.systems for name in (system.name, system.group)}
        if conflicts := names.intersection(experiment.outside_systems):
            raise UserError(
                f"Experiment.outside_systems: {min(conflicts)!r} is the name of a trained system"
            )

    @property
    def cells(self) -> list[Cell]:
        """The cells that can run in parallel. Running one includes its earlier stages.

        With a selection, only the winners need a reranker, so the final run trains it.
        """
        all_cells = (cell for system in self.systems for cell in system.cells)
        requested_cells = (cell for cell in all_cells if cell.stage in self._experiment.stages)
        systems = [] if self._experiment.selected_axes else self.systems
        rerankers = filter(None, (system.reranker for system in systems))
        return list(dict.fromkeys([*requested_cells, *rerankers]))

    def list_tested_systems(self) -> list[System]:
        """Returns all systems or, with a selection, the winners and their earlier stages."""
        experiment = self._experiment
        if not experiment.selected_axes:
            return self.systems
        winners = select_cells(experiment, self._planner, self._requested_cells)
        cells = {
            cell._replace(seed=seed)
            for winner in winners
            for cell in self._get_chain(winner)
            for seed in experiment.seeds
        }
        return [system for system in self.systems if system.cells[0] in cells]

    def find_cell(self, name_or_index: str) -> Cell:
        """Returns the cell that the value of `--cell` selects."""
        for index, cell in enumerate(self.cells):
            if name_or_index in (cell.name, str(index)):
                return cell
        raise UserError(f"unknown --cell={name_or_index}; --list_cells prints the valid values")

    def run_cell(self, cell: Cell) -> None:
        """Trains `cell` and, if it is certain to be tested, translates at each stage."""
        self._planner.prepare_inputs(cell)
        self._planner.plan_model(cell).build_output()
        if cell.right_to_left or self._experiment.selected_axes:
            return
        for stage_cell in self._planner.get_cell_chain(cell):
            for test_set in self._experiment.tests:
                self._planner.plan_translation(
                    [stage_cell], None, test_set, self._revision
                ).build_output()

    def run_all_steps(self) -> None:
        """Prepares all inputs, then trains every system and translates the test sets."""
        for cell in self.cells:
            self._planner.prepare_inputs(cell)
        for model in self._list_selection_models():
            model.build_output()
        for system in self.list_tested_systems():
            for translation in system.translations.values():
                translation.build_output()
            # The report reads these models, which may have been deleted after they translated.
            for cell in itertools.chain(*map(self._planner.get_cell_chain, system.all_cells)):
                self._planner.plan_model(cell).build_output()

    def _list_selection_models(self) -> list[Step]:
        """Returns the models that must finish before the tested systems are known."""
        systems = self.systems if self._experiment.selected_axes else []
        return [self._planner.plan_model(cell) for system in systems for cell in system.cells]

    def _list_translations(self) -> list[Step]:
        return [x for system in self.list_tested_systems() for x in system.translations.values()]

    def _is_finished(self) -> bool:
        if not all(model.is_finished for model in self._list_selection_models()):
            return False
        return all(translation.is_finished for translation in self._list_translations())

    def _list_first_seed_cells(self) -> list[Cell]:
        experiment = self._experiment
        axes = [
            [SweepValue(setting, str(value)) for value in values]
            for setting, values in experiment.sweep.items()
        ]
        cells = [
            self._restrict_sweep(Cell(stage, representation, model, experiment.seeds[0], sweep=x))
            for model in experiment.models
            for representation in experiment.representations
            for x in itertools.product(*axes)
            for stage in self._stages
        ]
        applied_settings = {value.setting for cell in cells for value in cell.sweep}
        if unused := experiment.sweep.keys() - applied_settings:
            raise UserError(
                f"Experiment.sweep: {min(unused)} applies to no stage, representation and model "
                "of the grid"
            )
        return list(dict.fromkeys(cells))

    def _get_chain(self, cell: Cell) -> list[Cell]:
        """Returns `cell` at each of its stages, with the swept values that apply there."""
        return list(map(self._restrict_sweep, self._planner.get_cell_chain(cell)))

    def _restrict_sweep(self, cell: Cell) -> Cell:
        """Returns `cell` without the swept values that apply to none of its stages."""
        chain = self._planner.get_cell_chain(cell)
        sweep = (x for x in cell.sweep if any(self._is_applicable(x.setting, y) for y in chain))
        return cell._replace(sweep=tuple(sweep))

    def _check_distinct_models(self, design: Design, cells: list[Cell]) -> None:
        """Raises `UserError` if two `cells` of one stage have the same cache key."""
        first_cell_by_key: dict[tuple[str, str], Cell] = {}
        for cell in cells:
            key = cell.stage, self._planner.plan_model(cell).digest
            if (first := first_cell_by_key.setdefault(key, cell)) is cell:
                continue
            if overrides := design.find_overridden_differences(first, cell):
                cause = f"their difference is overridden by {', '.join(overrides)}"
                hint = "remove the override, or limit it with a scope"
            else:
                cause = "they differ in no setting that affects the model"
                hint = "remove one from Experiment.representations, models or sweep"
            raise UserError(f"cells {first.name} and {cell.name} are identical: {cause}; {hint}")

    def _plan_systems(self, first_cell: Cell) -> Iterator[System]:
        """Yields `first_cell` under each seed, then its ensemble and reranked system, if any."""
        experiment, planner = self._experiment, self._planner
        name = self._get_base_name(first_cell)
        cells = [first_cell._replace(seed=seed) for seed in experiment.seeds]
        for cell in cells:
            yield self._plan_system(name, [cell], seed=cell.seed if len(cells) > 1 else None)
        if first_cell.stage not in experiment.stages:
            return
        if experiment.ensemble:
            name = f"{name}, ensemble of {len(cells)}"
            yield self._plan_system(name, cells)
        elif len(cells) > 1:
            name, cells = f"{name}, seed {first_cell.seed}", [first_cell]
        if experiment.rerank_with:
            reranker = first_cell._replace(
                stage=experiment.rerank_stage or first_cell.stage,
                model=experiment.rerank_with,
                right_to_left=True,
            )
            reranker = self._restrict_sweep(reranker)
            if planner.plan_pipeline(reranker).path != planner.plan_pipeline(first_cell).path:
                raise UserError(
                    f"Experiment.rerank_stage={reranker.stage!r} and the stage {first_cell.stage} "
                    "have different text pipelines; set Experiment.pipeline_corpus"
                )
            yield self._plan_system(f"{name}, reranked", cells, reranker)

    def _plan_system(
        self,
        base_name: str,
        cells: list[Cell],
        reranker: Cell | None = None,
        seed: int | None = None,
    ) -> System:
        experiment, planner = self._experiment, self._planner
        condition = planner.get_stage_chain(cells[0].stage)[0] if len(self._conditions) > 1 else ""
        translations = {
            test_set: planner.plan_translation(cells, reranker, test_set, self._revision)
            for test_set in experiment.tests
        }
        sweep = tuple(x for x in cells[0].sweep if len(experiment.sweep[x.setting]) > 1)
        return System(base_name, sweep, seed, condition, cells, reranker, translations)

    def _get_base_name(self, cell: Cell) -> str:
        """Returns the model, representation and stage. A sweep omits those that never differ."""
        experiment = self._experiment
        model, representation = Path(cell.model).stem, Path(cell.representation).stem
        has_variants = len(self._stages) > 1 or experiment.ensemble or experiment.rerank_with
        if all(len(values) == 1 for values in experiment.sweep.values()):
            name = f"{model} {representation}"
        elif len(experiment.models) > 1:
            name = f"{model} {representation}" if len(experiment.representations) > 1 else model
        else:
            name = representation if has_variants or len(experiment.representations) > 1 else ""
        return name if cell.stage in self._conditions else f"{name} + {cell.stage}"
