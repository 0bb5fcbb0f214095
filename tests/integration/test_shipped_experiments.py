"""Builds the papers' data conditions from mock archives, and plans every shipped experiment."""

import dataclasses

import pytest

import morphnmt
from morphnmt.cli import gin_config
from morphnmt.cli.design import GinDesign
from morphnmt.corpora.cleaning.settings import Cleaning
from morphnmt.corpora.filters import Limits
from morphnmt.experiments.grid import Grid
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.steps import Workdir
from morphnmt.text.lines import read_lines

from support import czech
from support.experiments import build_mock_corpora, select_short_pairs
from support.files import write_lines

# The number of systems, and of cells.
GRID_SIZES = {
    "demo": (3, 3),
    "morphology_table5": (9, 9),
    "morphology_table6": (9, 9),
    "morphology_table8": (9, 9),
    "morphology_table9": (9, 9),
    "morphology_table17": (8, 8),
    "wmt18_medical_en_de_gru": (6, 2),
    "wmt18_medical_en_de_transformer": (5, 4),
    "wmt18_medical_de_en": (4, 3),
    "wmt18_news_en_de": (5, 2),
    "wmt18_news_de_en": (1, 1),
    "multi30k_en_de": (3, 3),
    "multi30k_en_cs": (3, 3),
    "multi30k_ensemble": (5, 4),
    "multi30k_best": (1, 1),
    "iwslt14_de_en": (1, 1),
}


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory, corpus):
    directory = tmp_path_factory.mktemp("corpora")
    build_mock_corpora(directory, select_short_pairs(corpus))
    # Planning reads only the checksums of these, so they need not match the text.
    for stem in ("en-cs/small", "en-cs/medium"):
        write_lines(directory / f"{stem}.cs.conllu", czech.ROWS)
    return directory


def test_conditions_combine_the_archives(corpus_directory, corpus):
    pairs = select_short_pairs(corpus)
    german = [target for _, target in pairs]
    small, medium, large = (
        list(read_lines(corpus_directory / f"en-de/{name}.de"))
        for name in ("small", "medium", "large")
    )
    assert (small, medium[:30], large) == (german[:30], german[:30], german[:80])
    assert len(set(medium[30:]) & set(german[30:80])) == 20 and medium[30:] != german[30:50]
    english = read_lines(corpus_directory / "en-de/medium.en")
    assert set(zip(english, medium, strict=True)) <= set(pairs)
    assert len(list(read_lines(corpus_directory / "en-cs/medium.cs"))) == 100


@pytest.mark.parametrize("name", gin_config.list_shipped_files("experiments"))
def test_shipped_experiment_plans_distinct_systems(name, corpus_directory, tmp_path):
    # MorphoDiTa is an optional dependency.
    bindings = ["lemma_tag/Text.analyzers=['conllu']"] if name == "morphology_table17" else []
    gin_config.parse_config([name], bindings, {"Experiment.corpus_dir": str(corpus_directory)})
    design = GinDesign(tmp_path)
    grid = Grid(design, Planner(design, Workdir(tmp_path), worker_count=1))
    assert (len(grid.systems), len(grid.cells)) == GRID_SIZES[name]
    digests = [system.translations[design.experiment.tests[0]].digest for system in grid.systems]
    assert len(set(digests)) == len(digests)


def test_czech_experiment_of_the_paper_names_morphodita(tmp_path):
    gin_config.parse_config(["morphology_table17"], [], {})
    settings = GinDesign(tmp_path).build_preparation_settings("lemma_tag_full", is_backward=False)
    assert settings.text.analyzers == ["morphodita"]


@pytest.mark.parametrize("name", GRID_SIZES)
def test_only_the_papers_experiments_have_the_papers_filters(name, tmp_path):
    gin_config.parse_config([name], [], {})
    settings = GinDesign(tmp_path).build_preparation_settings("bpe", is_backward=False)
    if name.startswith(("morphology", "wmt18")):
        assert settings.limits == Limits(max_tokens=50, max_subwords=60, max_characters=None)
        assert not any(dataclasses.astuple(settings.cleaning))
    else:
        assert (settings.limits, settings.cleaning) == (Limits(), Cleaning())


@pytest.mark.parametrize(
    "names",
    [
        ("morphology_table5", "morphology_table6"),
        ("morphology_table8", "morphology_table9"),
        ("wmt18_medical_en_de_gru", "wmt18_medical_en_de_transformer"),
    ],
    ids="-".join,
)
def test_related_experiments_share_their_last_model(names, corpus_directory, tmp_path):
    flags = {"corpus_dir": corpus_directory, "workdir": tmp_path, "list_cells": True}
    first, second = (morphnmt.run_experiment(gin_file=name, **flags).cells for name in names)
    assert first[-1].model_dir == second[-1].model_dir
