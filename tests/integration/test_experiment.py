"""Planning, validation and reporting, on a finished workdir so that nothing is trained."""

import json
import statistics
from pathlib import Path

import pytest

import morphnmt
from morphnmt import UserError
from morphnmt.cli import experiment, gin_config
from morphnmt.cli.design import GinDesign
from morphnmt.experiments.design import Cell
from morphnmt.experiments.planner import Planner
from morphnmt.experiments.steps import Workdir
from morphnmt.formats.summary import read_summary

from support.commands import run_command
from support.experiments import copy_released_experiment, write_parallel_files
from support.files import read_directory, write_lines
from support.paths import FORMAT_2_DIRECTORY


@pytest.fixture
def flags(tmp_path):
    return copy_released_experiment(tmp_path)


@pytest.fixture
def new_workdir_flags(tmp_path):
    """The flags of the released experiment, with a workdir that does not exist."""
    corpus_directory = FORMAT_2_DIRECTORY / "experiment"
    gin_file = corpus_directory / "fine_tuning.gin"
    return {"gin_file": gin_file, "corpus_dir": corpus_directory, "workdir": tmp_path / "new"}


def assert_contains(actual, expected):
    """Compares JSON values. `actual` may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_entry, expected_entry in zip(actual, expected, strict=True):
            assert_contains(actual_entry, expected_entry)
    else:  # the last digits of sacreBLEU's scores differ between Python 3.11 and 3.12
        assert actual == pytest.approx(expected, abs=1e-10)


def test_results_json_keeps_the_content_of_the_released_file(tmp_path, flags, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("workdir/results.json")
    expected = json.loads(path.read_text())
    path.unlink()
    morphnmt.run_experiment(**flags | {"workdir": "workdir"})
    assert_contains(json.loads(path.read_text()), expected)


def test_results_match_evaluate_and_all_outputs(flags, capsys):
    experiment_run = morphnmt.run_experiment(**flags)
    assert capsys.readouterr().out == ""
    systems = experiment_run.results.systems
    assert [result.system.removeprefix("sinusoidal subwords") for result in systems] == [
        *(", seed 0", ", seed 1", " + tuned, seed 0", " + tuned, seed 1"),
        *(" + tuned, ensemble of 2", " + tuned, ensemble of 2, reranked"),
    ]
    evaluations = morphnmt.evaluate(
        reference=flags["corpus_dir"] / "test.de",
        hypothesis=[result.translation_path for result in systems],
        confidence=True,
    )
    expected = [{"bleu": evaluation.bleu, "chrf": evaluation.chrf} for evaluation in evaluations]
    assert [result.scores for result in systems] == expected
    last_bleu = f"{evaluations[-1].bleu.score:.2f}"
    latex_lines = (flags["workdir"] / "results.tex").read_text().splitlines()
    assert last_bleu in next(line for line in latex_lines if "reranked & " in line)
    report = (flags["workdir"] / "report.html").read_text()
    assert f">{last_bleu}</span>" in report and '"total_count":10' in report
    assert report.count("<polyline") == 2 * 5  # loss and BLEU of each forward model
    assert "The training time requires" in report and "The speed is unknown" in report
    seed_scores = [result.scores["bleu"].score for result in systems[2:4]]
    mean, deviation = statistics.fmean(seed_scores), statistics.stdev(seed_scores)
    assert f"{mean:.2f} ± {deviation:.2f}" in experiment_run.tables
    single, _, ensemble, reranked = (x.parameter_count for x in experiment_run.results.summaries)
    assert 2 * single == ensemble < reranked

    files_before = read_directory(flags["workdir"])
    run_command("experiment", **flags)
    assert capsys.readouterr().out == experiment_run.tables + "\n"
    assert read_directory(flags["workdir"]) == files_before


def test_cell_is_selected_by_name_or_index(flags):
    (flags["workdir"] / "results.json").unlink()
    for cell in (1, "tuned/subwords/sinusoidal/seed1"):
        assert morphnmt.run_experiment(**flags, cell=cell).results is None
    assert not (flags["workdir"] / "results.json").exists()
    with pytest.raises(UserError, match="unknown --cell=3"):
        morphnmt.run_experiment(**flags, cell=3)


@pytest.mark.parametrize(
    ("binding", "expected"),
    [
        ("Recipe.accumulation=2", [True, True, True]),
        ("Recipe.epochs=30.0", [True, True, True]),
        ("tuned/Stage.dev=['domain_dev']", [True, True, True]),
        ("tuned/Recipe.epochs=0.5", [False, False, True]),
        ("backward/Recipe.epochs=1", [False, False, True]),
        ("right_to_left/Recipe.epochs=1", [True, True, False]),
        ("Text.truecase=False", [False, False, False]),
        # The stage's own binding of 4 epochs takes precedence over the model's.
        ("sinusoidal/Recipe.epochs=30", [True, True, True]),
        ("sinusoidal/tuned/Recipe.epochs=30", [False, False, True]),
    ],
)
def test_binding_invalidates_only_dependent_models(flags, binding, expected):
    cells = morphnmt.run_experiment(**flags, gin_bindings=binding, list_cells=True).cells
    assert [cell.is_finished for cell in cells] == expected


def test_changed_corpus_invalidates_only_dependent_models(flags, capsys):
    write_parallel_files(flags["corpus_dir"] / "domain_a", [("The dog.", "Der Hund.")])
    run_command("experiment", "--list_cells", **flags)
    assert capsys.readouterr().out.splitlines() == [
        "0\ttuned/subwords/sinusoidal/seed0\topen",
        "1\ttuned/subwords/sinusoidal/seed1\topen",
        "2\tgeneral/subwords/reranker/seed0/right_to_left\tfinished",
    ]


def list_model_names(flags, **arguments):
    cells = morphnmt.run_experiment(**flags | arguments, list_cells=True).cells
    return [cell.model_dir.name for cell in cells]


def test_released_workdir_keeps_its_defaults_and_a_new_one_cleans_and_hints(flags, tmp_path):
    released, new_workdir = list_model_names(flags), tmp_path / "new"
    Workdir(new_workdir).initialize()
    assert set(list_model_names(flags, workdir=new_workdir)).isdisjoint(released)
    assert set(list_model_names(flags, gin_bindings="Cleaning.duplicate=True")).isdisjoint(released)
    gin_files = ["papers_filters", flags["gin_file"]]
    assert set(list_model_names(flags, workdir=new_workdir, gin_file=gin_files)).isdisjoint(
        released
    )
    old_bindings = [
        "Batching.hint_fraction=0",
        *(
            f"Recipe.{name}=False"
            for name in ("composed_embeddings", "aligned_embeddings", "sampled_softmax")
        ),
    ]
    old_defaults = {"gin_file": gin_files, "gin_bindings": old_bindings}
    assert list_model_names(flags, workdir=new_workdir, **old_defaults) == released


def test_each_stage_trains_without_the_sentences_of_its_dev_set(tmp_path, corpus):
    for name, stop in (("text", 60), ("first_dev", 2), ("second_dev", 5)):
        write_parallel_files(tmp_path / name, corpus.train[:stop])
    bindings = [
        *("Experiment.source_lang='en'", "Experiment.target_lang='de'"),
        *("Experiment.dev=['first_dev']", "Experiment.tests=['first_dev']"),
        *("Experiment.stages=['tuned']", "tuned/Stage.after='text'"),
        *("tuned/Stage.corpora={'text': 1}", "tuned/Stage.dev=['second_dev']"),
    ]
    gin_config.parse_config([], bindings, {"Experiment.corpus_dir": str(tmp_path)})
    planner = Planner(GinDesign(tmp_path), Workdir(tmp_path / "workdir"), worker_count=1)
    for stage, expected_count in (("text", 2), ("tuned", 5)):
        (step,) = planner.plan_training_data(Cell(stage, "bpe", "transformer_tiny", 0))
        assert read_summary(step.build_output()).dropped_pair_counts == {"in_dev": expected_count}


def test_scoring_settings_apply_to_results(flags):
    bindings = ["Scoring.lowercase=True", "Scoring.tokenize='moses'"]
    morphnmt.run_experiment(**flags, gin_bindings=bindings)
    result = json.loads((flags["workdir"] / "results.json").read_text())["results"][0]
    signature = result["scores"]["bleu"]["signature"]
    assert "case:lc" in signature and signature.endswith("sacremoses-de")


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("tuend/Recipe.epochs=1", "tuend is not a stage, model or representation"),
        ("tuned/Recipe.epoch=1", "'epoch'"),
        ("tuned/Recipe.epochs=-1", "invalid Recipe.epochs=-1"),
        ("tuned/Text.vocab_size=9", "tuned/Text.vocab_size: the scope must be a representation"),
        ("tuned/Scoring.lowercase=True", "Scoring settings cannot have a scope"),
        ("Recipe.seed=3", "set Experiment.seeds"),
        ("Text.representation='unigram'", "set Experiment.representations"),
        ("Experiment.models=['gru_tniy']", "gru_tniy is neither"),
        ("Experiment.models=['rotary.gin', 'other/rotary.gin']", "needs distinct file names"),
        ("Experiment.tests=['absent']", r"corpus absent: cannot find .*absent\.de"),
        ("Experiment.tests=['test', 'test']", "Experiment.tests has a duplicate"),
        ("Experiment.seeds=[0]", "Experiment.ensemble requires two or more"),
        ("Experiment.rerank_stage='domain'", "set Experiment.pipeline_corpus"),
        ("general/Stage.after='tuned'", "cycle: tuned -> general -> tuned"),
        ("searched/Corpus.back_translate_with='tuned'", "cannot train on searched"),
        ("domain/Corpus.distill_with='tuned'", "domain is translated by tuned, which itself"),
        ("searched/Corpus.distill_with='general'", "set only one of"),
        ("domain/Corpus.teacher='gru_tiny'", "Corpus.teacher requires"),
        ("Stage.after='general'", "Stage.after requires exactly one scope"),
        ("Text.truecase='False'", "invalid Text.truecase='False'"),
        ("backward/Text.truecase='False'", "invalid Text.truecase='False'"),
        ("Scoring.lowercase='False'", "invalid Scoring.lowercase='False'"),
        ("TransformerConfig.heads=True", "invalid TransformerConfig.heads=True"),
        ("Experiment.ensemble='False'", "invalid Experiment.ensemble='False'"),
        ("Experiment.tests='test'", "invalid Experiment.tests='test'"),
        ("Experiment.rerank_with=['gru_tiny']", "invalid Experiment.rerank_with"),
        ("sampled/Corpus.sample='False'", "sampled: invalid Corpus.sample='False'"),
        ("domain/Corpus.files=[('a', 'b', 'c')]", "domain: invalid Corpus.files"),
        ("tuned/Stage.corpora={'general': '1'}", "tuned: invalid Stage.corpora"),
    ],
)
def test_invalid_binding_is_refused_before_any_step(new_workdir_flags, binding, message):
    with pytest.raises(UserError, match=message):
        morphnmt.run_experiment(**new_workdir_flags, gin_bindings=binding)
    assert not new_workdir_flags["workdir"].exists()


def write_variants(directory, field, first_binding, second_binding):
    """Writes two gin files, and returns the binding that assigns them to `Experiment.field`."""
    include = {"representations": "include 'unigram'", "models": "include 'gru_tiny'"}[field]
    paths = [
        str(write_lines(directory / f"{name}.gin", [include, binding]))
        for name, binding in (("first", first_binding), ("second", second_binding))
    ]
    return f"Experiment.{field}={paths}"


@pytest.mark.parametrize(
    ("field", "file_bindings", "override", "message"),
    [
        # common.gin sets Text.vocab_size = 420.
        ("representations", ["Text.vocab_size=500", "Text.vocab_size=600"], "", "Text.vocab_size;"),
        (
            "representations",
            ["", "Text.truecase=False"],
            "first/Text.truecase=False",
            "overridden by first/Text.truecase;",
        ),
        (
            "representations",
            ["Recipe.consistency=1", "Recipe.consistency=2"],
            "",
            "overridden by Recipe.consistency in sinusoidal.gin;",
        ),
        ("models", ["", "GruConfig.hidden=8"], "GruConfig.hidden=16", "by GruConfig.hidden;"),
        (
            "models",
            ["", "Recipe.optimizer='adam'"],
            "Recipe.optimizer='adam'",
            "overridden by Recipe.optimizer;",
        ),
        ("models", ["", "Recipe.log_every=7"], "", "differ in no setting that affects the model"),
    ],
)
def test_identical_systems_are_refused(
    tmp_path, new_workdir_flags, field, file_bindings, override, message
):
    bindings = [write_variants(tmp_path, field, *file_bindings), override]
    with pytest.raises(UserError, match=f"first.* and .*second.* are identical: .*{message}"):
        morphnmt.run_experiment(**new_workdir_flags, gin_bindings=bindings)
    assert not new_workdir_flags["workdir"].exists()


@pytest.mark.parametrize("binding", ["Text.truecase=False", "Batching.sample_subwords=True"])
def test_representations_with_one_remaining_difference_are_accepted(
    tmp_path, new_workdir_flags, binding
):
    variants = write_variants(tmp_path, "representations", "Text.vocab_size=500", binding)
    cells = morphnmt.run_experiment(
        **new_workdir_flags, gin_bindings=variants, list_cells=True
    ).cells
    assert len({cell.model_dir.name.rpartition("-")[2] for cell in cells}) == len(cells) == 6


def test_models_that_differ_only_in_fine_tuning_are_accepted(tmp_path, new_workdir_flags):
    variants = write_variants(tmp_path, "models", "", "Recipe.optimizer='adam'")
    bindings = [variants, "general/Recipe.optimizer='adam'"]
    cells = morphnmt.run_experiment(
        **new_workdir_flags, gin_bindings=bindings, list_cells=True
    ).cells
    assert {"first", "second"} <= {cell.name.split("/")[2] for cell in cells}


def test_unused_scope_logs_a_warning(new_workdir_flags, monkeypatch):
    scopes = []
    monkeypatch.setattr(experiment._log, "warning", lambda _, scope: scopes.append(scope))
    bindings = ["tuend/Stage.after='general'", "gru/Recipe.epochs=1", "reranker/Recipe.epochs=1"]
    morphnmt.run_experiment(**new_workdir_flags, gin_bindings=bindings, list_cells=True)
    assert scopes == ["gru", "tuend"]


def test_misaligned_test_set_is_refused_before_training(tmp_path, new_workdir_flags):
    write_lines(tmp_path / "misaligned.en", ["a", "b"])
    write_lines(tmp_path / "misaligned.de", ["a"])
    binding = f"Experiment.tests=['{tmp_path}/misaligned']"
    with pytest.raises(UserError, match="has 2 lines, but"):
        morphnmt.run_experiment(**new_workdir_flags, gin_bindings=binding)
    assert not (new_workdir_flags["workdir"] / "models").exists()


def test_directory_with_other_files_is_refused_as_workdir(tmp_path, new_workdir_flags):
    path = write_lines(tmp_path / "report.html", ["user content"])
    with pytest.raises(UserError, match="not an experiment workdir"):
        morphnmt.run_experiment(**new_workdir_flags | {"workdir": tmp_path})
    assert path.read_text() == "user content\n"


@pytest.mark.parametrize(("name", "value"), [("gin_file", []), ("workers", 0)])
def test_invalid_argument_raises_user_error(new_workdir_flags, name, value):
    with pytest.raises(UserError, match=name):
        morphnmt.run_experiment(**new_workdir_flags | {name: value})
