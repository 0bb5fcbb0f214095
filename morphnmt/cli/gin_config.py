"""Builds the library's settings dataclasses from gin files and bindings."""

import logging
import re
import threading
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import gin
import msgspec
from absl import flags

from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.errors import UserError
from morphnmt.evaluation.metrics import Scoring
from morphnmt.experiments.design import Corpus, Experiment, Stage
from morphnmt.formats.manifests import ModelManifest, read_manifest
from morphnmt.input_pipeline.batches import Batching
from morphnmt.models.config import MODEL_CONFIGS, ModelConfig, from_config_record
from morphnmt.pipeline.representations import Text
from morphnmt.preprocessing.shards import Sharding
from morphnmt.storage import expand_home
from morphnmt.text.lines import read_lines
from morphnmt.training.job import TrainingSettings
from morphnmt.training.recipe import Parallelism, Recipe

_log = logging.getLogger(__name__)

SettingsType = TypeVar("SettingsType")

CONFIG_LOCK = threading.Lock()
"""Held from `parse_config` until all settings are built, since gin's state is global."""

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel contains the checkout's gin/ as morphnmt/configs.
SHIPPED_DIRECTORY = (
    _PACKAGE_DIRECTORY / "configs"
    if (_PACKAGE_DIRECTORY / "configs").is_dir()
    else _PACKAGE_DIRECTORY.parent / "gin"
)
_INCLUDE_PATTERN = re.compile(r"""^[ \t]*include[ \t]*['"](.+?)['"].*$""", re.MULTILINE)


@dataclass(frozen=True)
class Model:
    """Holds the model that a gin file selects, as in `Model.config = @TransformerConfig()`."""

    config: ModelConfig | None = None


_CONFIGURABLES: dict[type, Any] = {
    settings_class: gin.external_configurable(settings_class)
    for settings_class in (
        *(Text, Limits, Cleaning, Sharding),
        *(Batching, Recipe, Parallelism, Model, *MODEL_CONFIGS),
        *(Experiment, Stage, Corpus, Scoring),
    )
}


def define_flags(values: flags.FlagValues) -> None:
    """Defines `--gin_file` and `--gin_bindings`."""
    flags.DEFINE_multi_string(
        "gin_file", [], "A gin file, or the bare name of a shipped one. May repeat.", values
    )
    flags.DEFINE_multi_string(
        "gin_bindings", [], "A setting that overrides the files: Class.name=value.", values
    )


def parse_config(
    files: Sequence[str],
    bindings: Sequence[str],
    overrides: Mapping[str, Any],
    search_directory: Path = Path(),
) -> list[str]:
    """Replaces gin's configuration with `files`, then `bindings`, then `overrides`.

    Returns the stems of the files read, each after those that it includes.
    """
    gin.clear_config()
    stems = [stem for name in files for stem in _parse_file(_find_file(name, search_directory), ())]
    for binding in bindings:
        _parse_text(binding, f"--gin_bindings={binding}")
    for name, value in overrides.items():
        gin.bind_parameter(name, value)
    try:
        gin.finalize()
    except ValueError as error:  # an undefined macro
        raise UserError(str(error).splitlines()[0]) from error
    return stems


def build_settings(settings_class: type[SettingsType]) -> SettingsType:
    """Returns an instance of `settings_class` with the parsed bindings applied."""
    try:
        return _CONFIGURABLES[settings_class]()
    except (UserError, TypeError) as error:  # gin appends lines that describe the call site
        raise UserError(str(error).splitlines()[0]) from error


def get_bindings(settings_class: type) -> dict[str, Any]:
    """Returns the fields of `settings_class` that the parsed configuration sets."""
    return gin.get_bindings(settings_class.__name__)


def is_bound(setting: str) -> bool:
    """Returns whether the parsed configuration sets `setting`, such as `Recipe.epochs`."""
    class_name, field = setting.split(".")
    return field in gin.get_bindings(class_name, resolve_references=False)


def inherit_settings(model_directory: Path) -> None:
    """Binds the model, and each unset setting, to its value in `model_directory`."""
    manifest = read_manifest(model_directory, ModelManifest)
    config_class = type(from_config_record(manifest.config))
    records = {config_class: manifest.config, Recipe: manifest.recipe, Batching: manifest.batching}
    with gin.unlock_config():
        gin.parse_config(f"Model.config = @{config_class.__name__}()")
        for settings_class, record in records.items():
            inherited = msgspec.structs.asdict(record)
            for name in inherited.keys() - get_bindings(settings_class).keys() - {"row_length"}:
                gin.bind_parameter(f"{settings_class.__name__}.{name}", inherited[name])


def build_training_settings() -> TrainingSettings:
    """Returns the settings of `train` from the parsed configuration."""
    config = build_settings(Model).config
    if not isinstance(config, ModelConfig):
        names = ", ".join(list_shipped_files("models"))
        raise UserError(f"choose a model with --gin_file: {names}")
    settings = build_settings(Recipe), build_settings(Batching), build_settings(Parallelism)
    return TrainingSettings(config, *settings, gin.operative_config_str())


def list_shipped_files(subdirectory: str = "*") -> dict[str, Path]:
    """Returns the shipped gin files in `subdirectory`, by stem."""
    return {path.stem: path for path in sorted(SHIPPED_DIRECTORY.glob(f"{subdirectory}/*.gin"))}


def get_earlier_default_files(directory: Path) -> list[str]:
    """Returns the gin files with the default filters of `directory`, which predates cleaning."""
    _log.info("%s keeps the default filters that it was created with: papers_filters.", directory)
    return [str(list_shipped_files("filters")["papers_filters"])]


def _find_file(name: str, search_directory: Path) -> Path:
    if (path := search_directory / expand_home(name)).is_file():
        return path
    shipped_files = list_shipped_files()
    if shipped_path := shipped_files.get(name.removesuffix(".gin")):
        return shipped_path
    raise UserError(f"{name} is neither a gin file nor one of {', '.join(shipped_files)}")


def _parse_file(path: Path, include_stack: tuple[Path, ...]) -> Iterator[str]:
    """Resolves includes itself, since gin supports neither relative paths nor bare names."""
    if path.resolve() in include_stack:
        raise UserError(f"{path} includes itself")
    text = "\n".join(line.strip("\ufeff\r") for line in read_lines(path))
    for index, part in enumerate(_INCLUDE_PATTERN.split(text)):
        if index % 2:
            yield from _parse_file(_find_file(part, path.parent), (*include_stack, path.resolve()))
        else:
            _parse_text(part, str(path))
    yield path.stem


def _parse_text(text: str, origin: str) -> None:
    try:
        gin.parse_config(text)
    except SyntaxError as error:
        hint = "a setting looks like Recipe.optimizer='adam', with quotes around strings"
        raise UserError(f"{origin}: cannot parse {(error.text or '').strip()!r}; {hint}") from error
    except (ValueError, ImportError, OSError, tokenize.TokenError) as error:
        raise UserError(f"{origin}: {str(error).splitlines()[0]}") from error
