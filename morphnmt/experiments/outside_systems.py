"""Reads the translations of the systems that an experiment did not train."""

from collections.abc import Iterator
from dataclasses import dataclass

from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.evaluation.inputs import open_inputs
from morphnmt.evaluation.metrics import Scoring
from morphnmt.experiments.design import Experiment
from morphnmt.experiments.planner import Planner


@dataclass(frozen=True)
class OutsideSystem:
    """By test set, the path and the normalized lines of each seed's translation."""

    name: str
    translations: dict[str, dict[str, list[str]]]


def read_outside_systems(
    experiment: Experiment, planner: Planner, scoring: Scoring
) -> Iterator[OutsideSystem]:
    """Yields `experiment.outside_systems`. Raises `UserError` if a file does not fit its set."""
    for name in experiment.outside_systems:
        translations = {}
        for test_set, files in experiment.get_outside_files(name).items():
            corpus = planner.plan_corpus(test_set)
            corpus.step.build_output()
            references = [reference for _, reference in corpus.files.read()]
            with prefix_user_errors(f"outside system {name} on {test_set}"):
                translations[test_set] = dict(
                    _read_translation(experiment, file, references, scoring) for file in files
                )
        yield OutsideSystem(name, translations)


def _read_translation(
    experiment: Experiment, file: str, references: list[str], scoring: Scoring
) -> tuple[str, list[str]]:
    path = str(experiment.resolve_path(file))
    languages = experiment.source_lang, experiment.target_lang
    with open_inputs([references], [path], languages) as inputs:
        if len(inputs.systems) > 1:
            raise UserError(f"expected one system in {path}, got {len(inputs.systems)}")
        if scoring.tokenize != "none":
            inputs.warn_if_tokenized()
        return path, list(inputs.systems[0])
