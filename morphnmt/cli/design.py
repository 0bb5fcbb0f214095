"""Reads an experiment from gin. A scope limits a binding, as in `medical/Recipe.epochs`."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gin

from morphnmt.cli import gin_config
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.evaluation.metrics import Scoring
from morphnmt.experiments.design import (
    BACKWARD_SCOPE,
    RIGHT_TO_LEFT_SCOPE,
    Cell,
    Corpus,
    Experiment,
    PreparationSettings,
    Stage,
    Sweep,
)
from morphnmt.input_pipeline.batches import Batching
from morphnmt.models.config import MODEL_CONFIGS
from morphnmt.pipeline.representations import Text
from morphnmt.preprocessing.shards import Sharding
from morphnmt.settings import check_choice
from morphnmt.training.job import TrainingSettings
from morphnmt.training.recipe import Recipe

_BINDING_PATTERN = re.compile(r"^(?:([\w/.]+)/)?(?:[\w.]+\.)?([A-Z]\w*)\.\w+ =", re.MULTILINE)
_PREPARATION_CLASSES = {"Text", "Limits", "Cleaning", "Sharding"}
_SWEEP_KEY_PATTERN = re.compile(r"(?:([\w.]+(?:/[\w.]+)*)/)?(\w+)\.(\w+)")
_SWEPT_CLASSES = {
    x.__name__: x for x in (Text, Limits, Cleaning, Sharding, Batching, Recipe, *MODEL_CONFIGS)
}
_UNSCOPED_CLASSES = {"Experiment", "Scoring"}
_GRID_FIELD_BY_SETTING = {
    "Model.config": "models",
    "Text.representation": "representations",
    "Recipe.seed": "seeds",
    "Recipe.right_to_left": "rerank_with",
}


class _BindingKey(NamedTuple):
    """The left-hand side of `scope/class_name.field = value`."""

    scope: str
    class_name: str
    field: str

    @property
    def setting(self) -> str:
        return f"{self.class_name}.{self.field}"

    def __str__(self) -> str:
        return f"{self.scope}/{self.setting}".lstrip("/")


class GinDesign:
    """Implements `Design` from the configuration that gin holds on construction.

    The files of representations and models are resolved relative to `search_directory`.
    `filter_files` replace the defaults of `Limits` and `Cleaning`.
    """

    def __init__(self, search_directory: Path, filter_files: Sequence[str] = ()) -> None:
        self.experiment = gin_config.build_settings(Experiment)
        defaults: dict[str, Any] = {"language": self.experiment.target_lang}
        self.scoring = Scoring(**defaults | gin_config.get_bindings(Scoring))
        self._search_directory = search_directory
        self._filter_files = filter_files
        self._bindings = _read_bindings()
        self._sweep_keys = {name: _parse_sweep_key(name) for name in self.experiment.sweep}
        self._stages = self._build_named_settings(Stage)
        self._corpora = self._build_named_settings(Corpus)
        self._used_scopes: set[str] = set()
        self._check_bindings()

    def list_unused_scopes(self) -> list[str]:
        """Returns the scopes that matched no step. Shared files may define unused corpora."""
        scopes = {key.scope for key in self._bindings if key.class_name != "Corpus"}
        return sorted(scopes - self._used_scopes)

    def get_stage(self, name: str) -> Stage:
        """See `Design.get_stage`."""
        return self._stages.get(name) or Stage()

    def get_corpus(self, name: str) -> Corpus:
        """See `Design.get_corpus`."""
        return self._corpora.get(name) or Corpus([name])

    def build_preparation_settings(
        self, representation: str, is_backward: bool, sweep: Sweep = ()
    ) -> PreparationSettings:
        """See `Design.build_preparation_settings`."""
        files = [*self._filter_files, representation]
        self._parse_with_overrides(files, [BACKWARD_SCOPE] * is_backward, sweep, {})
        return PreparationSettings(
            gin_config.build_settings(Text),
            gin_config.build_settings(Limits),
            gin_config.build_settings(Cleaning),
            gin_config.build_settings(Sharding),
        )

    def build_training_settings(self, cell: Cell, is_backward: bool) -> TrainingSettings:
        """See `Design.build_training_settings`."""
        self._parse_with_overrides(
            [cell.representation, cell.model],
            _get_scopes(cell) + [BACKWARD_SCOPE] * is_backward,
            cell.sweep,
            {"Recipe.seed": cell.seed, "Recipe.right_to_left": cell.right_to_left},
        )
        return gin_config.build_training_settings()

    def is_applicable(self, setting: str, cell: Cell) -> bool:
        """See `Design.is_applicable`."""
        key = self._sweep_keys[setting]
        settings_class = _SWEPT_CLASSES[key.class_name]
        all_keys = dict.fromkeys([*self._bindings, *self._sweep_keys.values()])
        competing_keys = (other for other in all_keys if other.setting == key.setting)
        keys = self._select_keys(
            competing_keys, [cell.representation, cell.model], _get_scopes(cell)
        )
        if key not in keys or (key != keys[-1] and cell.stage not in self.experiment.stages):
            return False
        return settings_class not in MODEL_CONFIGS or isinstance(
            self.build_training_settings(cell, is_backward=False).config, settings_class
        )

    def find_overridden_differences(self, first: Cell, second: Cell) -> list[str]:
        """See `Design.find_overridden_differences`."""
        differences = self._compare_files(first.representation, second.representation)
        overrides = {
            f"{setting} in {model}"
            for model in (first.model, second.model)
            for setting in differences & self._read_file_settings(model).keys()
        }
        differences |= self._compare_files(first.model, second.model)
        swept_keys = {self._sweep_keys[x.setting] for x in {*first.sweep} ^ {*second.sweep}}
        differences |= {key.setting for key in swept_keys}
        for cell in (first, second):
            files = [cell.representation, cell.model]
            keys = self._select_keys(self._bindings.keys() - swept_keys, files, [cell.stage])
            overrides |= {str(key) for key in keys if key.setting in differences}
        return sorted(overrides)

    def _compare_files(self, first_file: str, second_file: str) -> set[str]:
        """Returns the settings that the two gin files do not bind to the same value."""
        first, second = map(self._read_file_settings, (first_file, second_file))
        return {
            setting
            for setting in first | second
            if setting not in first.keys() & second.keys() or first[setting] != second[setting]
        }

    def _read_file_settings(self, file: str) -> dict[str, Any]:
        gin_config.parse_config([file], [], {}, self._search_directory)
        # Reading Model.config would construct a config that may be valid only with its overrides.
        return {key.setting: value for key, value in _read_bindings("Model").items()}

    def _select_keys(
        self, keys: Iterable[_BindingKey], files: list[str], scopes: Sequence[str]
    ) -> list[_BindingKey]:
        """Returns the `keys` that apply to `files` and `scopes`, by increasing precedence."""
        stems = gin_config.parse_config(files, [], {}, self._search_directory)
        active_scopes = ["", *stems, *scopes]

        def get_precedence(key: _BindingKey) -> list[int]:
            return sorted(map(active_scopes.index, key.scope.split("/")), reverse=True)

        active_keys = (key for key in keys if set(key.scope.split("/")) <= set(active_scopes))
        return sorted(active_keys, key=get_precedence)

    def _parse_with_overrides(
        self,
        files: list[str],
        scopes: Sequence[str],
        sweep: Sweep,
        final_overrides: Mapping[str, Any],
    ) -> None:
        """Configures gin from `files`, then the experiment's bindings, then `final_overrides`.

        A value in `sweep` replaces the experiment's binding with the same scope.
        """
        bindings = self._bindings | {
            self._sweep_keys[setting]: value
            for setting, text in sweep
            for value in self.experiment.sweep[setting]
            if str(value) == text
        }
        keys = self._select_keys(bindings, files, scopes)
        self._used_scopes.update(key.scope for key in keys)
        overrides = {key.setting: bindings[key] for key in keys}
        gin_config.parse_config(files, [], {**overrides, **final_overrides}, self._search_directory)

    def _build_named_settings(self, settings_class: type) -> dict[str, Any]:
        """Returns an instance of `Stage` or `Corpus` for each scope that configures one."""
        fields_by_name: dict[str, dict[str, Any]] = {}
        for key, value in self._bindings.items():
            if key.class_name == settings_class.__name__:
                if not key.scope or "/" in key.scope:
                    raise UserError(f"{key} requires exactly one scope, as in news/{key.setting}")
                fields_by_name.setdefault(key.scope, {})[key.field] = value
        instances = {}
        for name, fields in fields_by_name.items():
            with prefix_user_errors(name):
                instances[name] = settings_class(**fields)
        return instances

    def _check_bindings(self) -> None:
        """Raises `UserError` for a binding without effect, since gin accepts any scope."""
        experiment = self.experiment
        preparation_scopes = {
            *("", BACKWARD_SCOPE),
            *gin_config.list_shipped_files("representations"),
            *(Path(file).stem for file in experiment.representations),
        }
        known_scopes = {
            *preparation_scopes,
            RIGHT_TO_LEFT_SCOPE,
            *gin_config.list_shipped_files(),
            *(Path(file).stem for file in [*experiment.models, experiment.rerank_with or ""]),
            *(Path(corpus.teacher or "").stem for corpus in self._corpora.values()),
            *experiment.stages,
            *self._stages,
            *(stage.after for stage in self._stages.values()),
            *self._corpora,  # each corpus is also an implicit stage
        }
        for key in [*self._bindings, *self._sweep_keys.values()]:
            scopes = set(key.scope.split("/"))
            if unknown := scopes - known_scopes:
                raise UserError(f"{key}: {min(unknown)} is not a stage, model or representation")
            if key.class_name in _PREPARATION_CLASSES and scopes - preparation_scopes:
                raise UserError(f"{key}: the scope must be a representation or {BACKWARD_SCOPE}")
            if key.class_name in _UNSCOPED_CLASSES and key.scope:
                raise UserError(f"{key}: {key.class_name} settings cannot have a scope")
            if grid_field := _GRID_FIELD_BY_SETTING.get(key.setting):
                raise UserError(
                    f"{key} cannot be set in an experiment; set Experiment.{grid_field}"
                )


def _get_scopes(cell: Cell) -> list[str]:
    return [cell.stage, *[RIGHT_TO_LEFT_SCOPE] * cell.right_to_left]


def _parse_sweep_key(name: str) -> _BindingKey:
    """Raises `UserError` unless `name` is a text or training setting, with an optional scope."""
    match = _SWEEP_KEY_PATTERN.fullmatch(name)
    if not match or match[2] not in _SWEPT_CLASSES:
        raise UserError(
            f"Experiment.sweep: expected a setting of {', '.join(_SWEPT_CLASSES)}, "
            f"such as 'Recipe.epochs', not {name!r}"
        )
    key = _BindingKey(*match.groups(""))
    fields = [field.name for field in dataclasses.fields(_SWEPT_CLASSES[key.class_name])]
    check_choice(f"Experiment.sweep: the field of {key.class_name}", key.field, fields)
    return key


def _read_bindings(excluded_class: str = "") -> dict[_BindingKey, Any]:
    """Returns gin's current bindings. Its public API lists scopes only in `config_str`."""
    return {
        _BindingKey(scope, class_name, field): value
        for scope, class_name in dict.fromkeys(_BINDING_PATTERN.findall(gin.config_str()))
        if class_name != excluded_class
        for field, value in gin.get_bindings(
            f"{scope}/{class_name}".lstrip("/"), inherit_scopes=False
        ).items()
    }
