"""The settings of an experiment, and the interface through which the planner reads them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.corpora.synthetic import SplitName
from morphnmt.errors import UserError
from morphnmt.formats.results import abbreviate_setting
from morphnmt.inference.requests import BeamSize
from morphnmt.pipeline.representations import Text
from morphnmt.preprocessing.shards import Sharding
from morphnmt.settings import (
    NON_EMPTY,
    Fraction,
    MixtureWeight,
    PositiveInt,
    Settings,
    check_choice,
    check_distinct_entries,
)
from morphnmt.storage import parse_path
from morphnmt.storage.arguments import list_strings
from morphnmt.training.job import TrainingSettings

BACKWARD_SCOPE = "backward"
RIGHT_TO_LEFT_SCOPE = "right_to_left"
MAX_SWEEP_SIZE = 1000

_Name = Annotated[str, NON_EMPTY]
_SeedFiles = str | Sequence[str]


@dataclass(frozen=True)
class Experiment(Settings):
    """The grid of stages, representations, models and seeds, with its dev and test sets."""

    title: str = "Experiment"
    note: str = ""
    """Text that is shown with the results."""
    source_lang: str = ""
    target_lang: str = ""
    corpus_dir: str = "."
    stages: Sequence[str] = ()
    """The stages to train. Their ancestors are trained first, and reported too."""
    dev: Sequence[str] = ()
    tests: Sequence[str] = ()
    pipeline_corpus: str | None = None
    """The corpus that text pipelines are fitted to. Default: the first stage's first corpus."""
    representations: Sequence[str] = ("bpe",)
    models: Sequence[str] = ("transformer_tiny",)
    seeds: Sequence[int] = (0,)
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values of each setting to cross with the grid, by gin name with an optional scope."""
    select_on_dev: bool | Sequence[str] = False
    """The axes along which only the best system on the dev set is tested. True means all."""
    select_by: Literal["bleu", "chrf"] = "bleu"
    outside_systems: Mapping[_Name, _SeedFiles | Mapping[str, _SeedFiles]] = field(
        default_factory=dict
    )
    """Translations by system name: a file or one per seed, by test set if there are several."""
    ensemble: bool = False
    """Whether to evaluate the ensemble of all seeds too."""
    rerank_with: str | None = None
    """The gin file of a right-to-left model for reranking."""
    rerank_stage: str | None = None
    """The stage that the reranker is trained on. The default is the stage that it reranks."""
    rerank_share: Fraction | None = None
    beam_size: BeamSize = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.source_lang and self.target_lang):
            raise UserError("set Experiment.source_lang and Experiment.target_lang in a --gin_file")
        _check_distinct_entries(
            self, "stages", "dev", "tests", "representations", "models", "seeds"
        )
        for name, files in {"representations": self.representations, "models": self.models}.items():
            if len({Path(file).stem for file in files}) < len(files):
                raise UserError(
                    f"Experiment.{name} needs distinct file names, which label the results: {files}"
                )
        if self.ensemble and len(self.seeds) < 2:
            raise UserError(
                f"Experiment.ensemble requires two or more Experiment.seeds, not {self.seeds}"
            )
        self._check_sweep()
        self._check_outside_systems()

    @property
    def selected_axes(self) -> Sequence[str]:
        """The keys of `sweep`, `representations` or `models` that `select_on_dev` covers."""
        return self._axes if self.select_on_dev is True else self.select_on_dev or ()

    def resolve_path(self, text: str) -> Path:
        """Returns the path `text`, which is relative to `corpus_dir` unless it is absolute."""
        path = parse_path(text)
        return path if path.is_absolute() else parse_path(self.corpus_dir) / text

    def get_outside_files(self, name: str) -> dict[str, list[str]]:
        """Returns the file of each seed of the outside system `name`, by test set."""
        files = self.outside_systems[name]
        files_by_test_set = files if isinstance(files, Mapping) else {self.tests[0]: files}
        return {test_set: list_strings(paths) for test_set, paths in files_by_test_set.items()}

    @property
    def _axes(self) -> list[str]:
        return ["representations", "models", *self.sweep]

    def _check_sweep(self) -> None:
        for setting, values in self.sweep.items():
            check_distinct_entries(f"Experiment.sweep[{setting!r}]", list(map(str, values)))
        if (size := math.prod(map(len, self.sweep.values()))) > MAX_SWEEP_SIZE:
            raise UserError(
                f"Experiment.sweep has {size:,} combinations; the limit is {MAX_SWEEP_SIZE:,}"
            )
        for axis in self.selected_axes:
            check_choice("each entry of Experiment.select_on_dev", axis, self._axes)

    def _check_outside_systems(self) -> None:
        for name, files in self.outside_systems.items():
            setting = f"Experiment.outside_systems[{name!r}]"
            if not isinstance(files, Mapping) and len(self.tests) > 1:
                raise UserError(
                    f"{setting} must name the test set of each file, "
                    f"as in {{{self.tests[0]!r}: {files!r}}}"
                )
            if not files:
                raise UserError(f"{setting} must name at least one file")
            for test_set, paths in self.get_outside_files(name).items():
                check_choice(f"each key of {setting}", test_set, self.tests)
                check_distinct_entries(setting, paths)


@dataclass(frozen=True)
class Stage(Settings):
    """One training run, from scratch or from the best weights of the stage `after`."""

    corpora: Annotated[Mapping[str, MixtureWeight], NON_EMPTY] | None = None
    """Mixture weights by corpus name. The default is the corpus with the stage's name."""
    after: str | None = None
    dev: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dev is not None:
            _check_distinct_entries(self, "dev")


@dataclass(frozen=True)
class Corpus(Settings):
    """A concatenation of files, optionally sampled, back-translated or distilled."""

    files: Sequence[str | tuple[str, str]] = ()
    """Each entry is a path without its language suffix, or a (source, target) pair of paths."""
    without: PositiveInt | None = None
    """Excludes this many pairs from the start of a fixed random order, and their duplicates."""
    only: PositiveInt | None = None
    """Selects this many pairs, which follow the excluded ones in that order."""
    back_translate_with: str | None = None
    """The stage to train in the reverse direction. `files` are then target-language text only."""
    distill_with: str | None = None
    """The stage whose translations become the targets. `files` then need only the sources."""
    teacher: str | None = None
    """The gin file of the model that translates. The default is the experiment's first model."""
    beam_size: BeamSize = 5
    sample: bool = False
    """Whether that model uses sampling instead of beam search."""
    synthetic: SplitName | None = None
    """A split of the basic or the sparse synthetic corpus, instead of `files`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.synthetic:
            _check_distinct_entries(self, "files")
        if self.back_translate_with and self.distill_with:
            raise UserError("set only one of Corpus.back_translate_with and Corpus.distill_with")
        if self.teacher and not self.translating_stage:
            raise UserError(
                "Corpus.teacher requires Corpus.distill_with or Corpus.back_translate_with"
            )

    @property
    def translating_stage(self) -> str | None:
        """The stage whose model writes one side of the corpus."""
        return self.back_translate_with or self.distill_with

    @property
    def input_sides(self) -> tuple[int, int]:
        """The sides of `files`, 0 or 1, from which the source and the target derive."""
        return int(bool(self.back_translate_with)), int(not self.distill_with)


@dataclass(frozen=True)
class PreparationSettings:
    """The settings of `prepare`."""

    text: Text
    limits: Limits
    cleaning: Cleaning
    sharding: Sharding


class SweepValue(NamedTuple):
    """A key of `Experiment.sweep`, and one of its values as a string."""

    setting: str
    text: str


Sweep = tuple[SweepValue, ...]


def format_sweep(sweep: Iterable[SweepValue]) -> list[str]:
    """Returns a label such as `learning_rate=0.01` for each value in `sweep`."""
    return [f"{abbreviate_setting(setting)}={text}" for setting, text in sweep]


class Cell(NamedTuple):
    """One model of the grid. `representation` and `model` name gin files."""

    stage: str
    representation: str
    model: str
    seed: int
    right_to_left: bool = False
    sweep: Sweep = ()

    @property
    def name(self) -> str:
        """The name that `--cell` accepts, such as `tuned/bpe/gru_tiny/seed0`."""
        stems = Path(self.representation).stem, Path(self.model).stem
        values = map("=".join, self.sweep)
        direction = [RIGHT_TO_LEFT_SCOPE] * self.right_to_left
        return "/".join([self.stage, *stems, *values, f"seed{self.seed}", *direction])


class Design(Protocol):
    """Resolves an experiment's settings. `is_backward` selects those for back-translation."""

    experiment: Experiment

    def get_stage(self, name: str) -> Stage:
        """Returns the stage `name`. An undefined one trains from scratch on the corpus `name`."""

    def get_corpus(self, name: str) -> Corpus:
        """Returns the corpus `name`. The name of an undefined one is its path."""

    def build_preparation_settings(
        self, representation: str, is_backward: bool, sweep: Sweep = ()
    ) -> PreparationSettings:
        """Returns the settings in the file `representation`, with the experiment's overrides."""

    def build_training_settings(self, cell: Cell, is_backward: bool) -> TrainingSettings:
        """Returns the settings in the files of `cell`, with the experiment's overrides."""

    def is_applicable(self, setting: str, cell: Cell) -> bool:
        """Returns whether the scope and the class of the swept `setting` match `cell`.

        An earlier stage that overrides `setting` does not match, so it is trained only once.
        """

    def find_overridden_differences(self, first: Cell, second: Cell) -> list[str]:
        """Returns the bindings that override settings in which the two cells differ."""


def _check_distinct_entries(settings: Settings, *names: str) -> None:
    """Raises `UserError` if one of the list fields `names` is empty or has a duplicate."""
    for name in names:
        check_distinct_entries(f"{type(settings).__name__}.{name}", getattr(settings, name))
