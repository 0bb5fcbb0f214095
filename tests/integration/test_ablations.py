"""Sweeps, selection on dev and outside systems, on a finished workdir to avoid training."""

import json
import shutil

import pytest

import morphnmt
from morphnmt import UserError
from morphnmt.cli import gin_config
from morphnmt.cli.design import GinDesign
from morphnmt.experiments import selection
from morphnmt.experiments.grid import Grid
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.steps import Workdir
from morphnmt.text.lines import read_lines

from support.experiments import copy_released_experiment
from support.files import read_metric, write_lines
from support.paths import FORMAT_2_DIRECTORY

SINGLE_STAGE = [
    *("Experiment.stages=['general']", "Experiment.ensemble=False", "Experiment.rerank_with=None")
]
RATE_SWEEP = "Experiment.sweep={'Recipe.learning_rate': [0.01, 0.02]}"  # 0.02 is finished


@pytest.fixture
def flags(tmp_path):
    return copy_released_experiment(tmp_path)


def plan_grid(*bindings):
    """Returns the design, the planner and the grid of the released experiment."""
    directory = FORMAT_2_DIRECTORY / "experiment"
    files = ["papers_filters", str(directory / "fine_tuning.gin")]
    gin_config.parse_config(files, bindings, {"Experiment.corpus_dir": str(directory)})
    design = GinDesign(directory)
    planner = Planner(design, Workdir(FORMAT_2_DIRECTORY / "workdir"), worker_count=1)
    return design, planner, Grid(design, planner)


def list_row_names(grid):
    return list(dict.fromkeys(system.group for system in grid.systems))


def add_models(flags, bindings, dev_bleu_by_seed):
    """Fills the first cells with copies of a finished model, whose dev BLEU is replaced."""
    cells = morphnmt.run_experiment(**flags, gin_bindings=bindings, list_cells=True).cells
    for cell, dev_bleu in zip(cells, dev_bleu_by_seed, strict=False):
        path = shutil.copytree(cells[-1].model_dir, cell.model_dir) / "metrics.jsonl"
        *records, last = map(json.loads, read_lines(path))
        later = last | {"step": last["step"] + 1, "dev_bleu": 0}
        write_lines(path, map(json.dumps, [*records, last | {"dev_bleu": dev_bleu}, later]))
    return cells


def test_sweep_crosses_the_grid_and_reuses_equal_steps():
    sweep = {"Text.vocab_size": [420, 450], "Recipe.learning_rate": [0.01, 0.02]}
    design, planner, grid = plan_grid(*SINGLE_STAGE, f"Experiment.sweep={sweep}")
    assert list_row_names(grid) == [
        f"vocab_size={size}, learning_rate={rate}" for size in (420, 450) for rate in (0.01, 0.02)
    ]
    cell = grid.cells[-3]
    assert cell.name == (
        "general/subwords/sinusoidal/Text.vocab_size=450/Recipe.learning_rate=0.01/seed1"
    )
    settings = design.build_preparation_settings(cell.representation, False, cell.sweep)
    recipe = design.build_training_settings(cell, False).recipe
    assert (settings.text.vocab_size, recipe.learning_rate, recipe.seed) == (450, 0.01, 1)
    finished = [index for index, x in enumerate(grid.cells) if planner.plan_model(x).is_finished]
    assert (len(grid.cells), finished) == (8, [2, 3])
    assert len({planner.plan_pipeline(cell).path for cell in grid.cells}) == 2


def test_sweep_of_a_stage_shares_earlier_stages_and_the_reranker():
    _, planner, grid = plan_grid("Experiment.sweep={'tuned/Recipe.epochs': [4, 5]}")
    assert list_row_names(grid)[:5] == [
        "subwords",
        "subwords + tuned, tuned epochs=4",
        "subwords + tuned, ensemble of 2, tuned epochs=4",
        "subwords + tuned, ensemble of 2, reranked, tuned epochs=4",
        "subwords + tuned, tuned epochs=5",
    ]
    is_finished = [planner.plan_model(cell).is_finished for cell in grid.cells]
    assert is_finished == [True, True, False, False, True]


def test_earlier_stage_that_overrides_a_swept_setting_has_one_row():
    _, _, grid = plan_grid(RATE_SWEEP, "general/Recipe.learning_rate=0.02")
    assert [name for name in list_row_names(grid) if "tuned" not in name] == ["subwords"]
    assert "subwords + tuned, learning_rate=0.01" in list_row_names(grid)


def test_sweep_of_an_architecture_skips_other_models():
    models = "Experiment.models=['sinusoidal.gin', 'reranker.gin']"
    sweep = "Experiment.sweep={'GruConfig.hidden': [8, 12], 'Recipe.epochs': [3]}"
    _, _, grid = plan_grid(*SINGLE_STAGE, models, sweep)
    assert list_row_names(grid) == ["sinusoidal", "reranker, hidden=8", "reranker, hidden=12"]


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("sweep={'Recipe.epochs': [1, 1]}", "has a duplicate entry"),
        ("sweep={'Recipe.epochs': [1, 1.0]}", "epochs=1/seed0 and .*=1.0/seed0 are identical"),
        ("sweep={'Recipe.log_every': [1, 2]}", "identical: they differ in no setting"),
        ("sweep={'Recipe.adam_b2': [0.8, 0.9]}", "overridden by general/Recipe.adam_b2;"),
        ("sweep={'Recipe.epochs': []}", "one or more entries"),
        ("sweep={'Recipe.epochs': 3}", "invalid Experiment.sweep"),
        ("sweep={'Recipe.epochs': [1, -1]}", "invalid Recipe.epochs=-1"),
        ("sweep={'Recipe.epoch': [1]}", "must be one of epochs, .* not 'epoch'"),
        ("sweep={'epochs': [1]}", "such as 'Recipe.epochs', not 'epochs'"),
        ("sweep={'Experiment.beam_size': [1]}", "expected a setting of Text"),
        ("sweep={'Recipe.seed': [1, 2]}", "set Experiment.seeds"),
        ("sweep={'tuend/Recipe.epochs': [1]}", "tuend is not a stage"),
        ("sweep={'GruConfig.hidden': [8, 9]}", "GruConfig.hidden applies to no stage"),
        (f"sweep={{'Recipe.epochs': {list(range(1, 1002))}}}", "1,001 combinations"),
        ("select_on_dev=['Recipe.epochs']", "must be one of representations, models, not"),
        ("outside_systems={'a': {'dev': 'x'}}", "must be one of test, not 'dev'"),
        ("outside_systems={'a': []}", "at least one file"),
        ("outside_systems={'sinusoidal subwords': 'x'}", "is the name of a trained system"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_setting_is_refused_when_planning(binding, message):
    with pytest.raises(UserError, match=message):
        plan_grid(*SINGLE_STAGE, "general/Recipe.adam_b2=0.98", f"Experiment.{binding}")


def test_only_the_best_mean_on_dev_is_tested(flags):
    bindings = [*SINGLE_STAGE, RATE_SWEEP, "Experiment.select_on_dev=True"]
    # The first seed is the best of all, but the mean is not.
    cells = add_models(flags, bindings, [1.9, 0.1])
    translations = set(flags["workdir"].glob("translations/*"))
    morphnmt.run_experiment(**flags, gin_bindings=bindings, cell=0)
    loser, winner = morphnmt.run_experiment(**flags, gin_bindings=bindings).results.summaries
    assert set(flags["workdir"].glob("translations/*")) == translations
    assert (loser.test_scores, list(winner.test_scores)) == ({}, ["test"])
    assert loser.dev_scores["bleu"].score == pytest.approx(1)
    assert loser.dev_scores["bleu"].deviation == pytest.approx(0.9 * 2**0.5)
    dev_scores = [max(read_metric(x.model_dir, "dev_bleu").values()) for x in cells[2:]]
    assert winner.dev_scores["bleu"].score == pytest.approx(sum(dev_scores) / 2)
    assert winner.settings["Recipe.learning_rate"] == "0.02"


def test_winner_is_tested_with_its_earlier_stage_ensemble_and_reranker(flags):
    bindings = ["Experiment.sweep={'tuned/Recipe.epochs': [5, 4]}", "Experiment.select_on_dev=True"]
    add_models(flags, bindings, [0, 0])
    summaries = morphnmt.run_experiment(**flags, gin_bindings=bindings).results.summaries
    assert [(x.kind, *x.sweep.values(), *x.test_scores) for x in summaries] == [
        *(("model", "test"), ("model", "5"), ("model", "4", "test")),
        *[("combination", "4", "test")] * 2,
    ]


def test_selection_keeps_one_winner_for_each_other_axis(flags):
    sweep = "Experiment.sweep={'Recipe.epochs': [1, 30], 'Recipe.learning_rate': [0.01, 0.02]}"
    bindings = [*SINGLE_STAGE, sweep, "Experiment.seeds=[0]", "Experiment.beam_size=1"]
    bindings.append("Experiment.select_on_dev=['Recipe.learning_rate']")
    add_models(flags, bindings, [2, 3, 4])
    summaries = morphnmt.run_experiment(**flags, gin_bindings=bindings).results.summaries
    tested = [summary for summary in summaries if summary.test_scores]
    assert [x.system for x in tested] == [
        *("epochs=1, learning_rate=0.02", "epochs=30, learning_rate=0.01")
    ]
    assert [x.sentences_per_second is None for x in summaries] == [True, False, False, True]


@pytest.mark.parametrize(("scores", "expected"), [([3, 1, 2], [0, 0]), ([2, 3, 1], [1, 0])])
def test_model_without_a_swept_setting_competes_with_each_value(monkeypatch, scores, expected):
    design, planner, grid = plan_grid(
        *SINGLE_STAGE,
        "Experiment.seeds=[0]",
        "Experiment.models=['sinusoidal.gin', 'reranker.gin']",
        "Experiment.sweep={'GruConfig.hidden': [8, 12]}",
        "Experiment.select_on_dev=['models']",
    )
    paths = [planner.plan_model(cell).path for cell in grid.cells]
    monkeypatch.setattr(selection, "read_dev_scores", lambda x: {"bleu": scores[paths.index(x)]})
    actual = selection.select_cells(design.experiment, planner, grid.cells)
    assert actual == [grid.cells[index] for index in expected]


def test_selection_leaves_rerankers_to_the_final_run():
    _, _, grid = plan_grid(RATE_SWEEP, "Experiment.select_on_dev=True")
    assert [cell.right_to_left for cell in grid.cells] == [False] * 4


def test_outside_systems_join_the_tables(flags):
    references = list(read_lines(flags["corpus_dir"] / "test.de"))
    (flags["corpus_dir"] / "a.de").write_bytes(("\ufeff" + "\r\n".join(references)).encode())
    write_lines(flags["corpus_dir"] / "b.de", [*references[:-1], "x", ""])
    systems = {"R&D_1": "a.de", "seeds": {"test": ["a.de", "b.de"]}}
    bindings = [*SINGLE_STAGE, f"Experiment.outside_systems={systems}"]
    results = morphnmt.run_experiment(**flags, gin_bindings=bindings).results
    assert [x.system for x in results.systems[2:]] == ["R&D_1", "seeds, run 1", "seeds, run 2"]
    _, single, seeds = (summary.test_scores["test"]["chrf"] for summary in results.summaries)
    assert (single.score, single.deviation, single.is_significant) == (100, None, True)
    assert seeds.score == pytest.approx((100 + results.systems[-1].scores["chrf"].score) / 2)
    latex = (flags["workdir"] / "results.tex").read_text()
    assert "\nR\\&D\\_1 & " in latex and r"\textbf{100.00}$^*$" in latex


def test_misaligned_outside_system_is_refused_before_training(flags):
    write_lines(flags["corpus_dir"] / "short.de", ["a"])
    bindings = [*SINGLE_STAGE, RATE_SWEEP, "Experiment.outside_systems={'a': 'short.de'}"]
    models = set(flags["workdir"].glob("models/*"))
    with pytest.raises(UserError, match=r"outside system a on test: .*\[10\] .*\[1\]"):
        morphnmt.run_experiment(**flags, gin_bindings=bindings)
    assert set(flags["workdir"].glob("models/*")) == models
