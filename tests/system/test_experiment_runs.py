"""Experiments that prepare, train and translate."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import morphnmt
from morphnmt.corpora import synthetic
from morphnmt.text.lines import read_lines

from support.commands import build_command_line, run_subprocess
from support.configs import DEFAULT_XLA_ENVIRONMENT
from support.experiments import (
    build_mock_corpora,
    copy_released_experiment,
    list_step_outputs,
    select_short_pairs,
    write_parallel_files,
)
from support.files import read_directory, read_metric, write_lines
from support.paths import FORMAT_2_DIRECTORY

TINY_GIN = """
Text.vocab_size = 480
Batching.tokens = 256
Batching.sentences = None
Batching.row_length = 64
Recipe.epochs = 1
Recipe.precision = 'float32'
TransformerConfig.encoder_layers = 1
TransformerConfig.decoder_layers = 1
TransformerConfig.width = 16
TransformerConfig.feed_forward = 16
TransformerConfig.heads = 1
GruConfig.embedding = 8
GruConfig.hidden = 8
Experiment.beam_size = 1
"""
DISTILLATION_GIN = """
include 'common.gin'
Experiment.stages = ['distilled']
Experiment.tests = ['test']
Experiment.representations = ['subwords.gin']
Experiment.models = ['rotary.gin']
Experiment.pipeline_corpus = 'general'
general/Corpus.files = ['general']
distilled/Corpus.files = ['sources']
distilled/Corpus.distill_with = 'general'
distilled/Corpus.teacher = 'sinusoidal.gin'
distilled/Corpus.beam_size = 2
distilled/Recipe.epochs = 1
"""


def test_demo_systems_differ_on_unseen_forms(tmp_path):
    flags = {"gin_file": "demo", "gin_bindings": "Recipe.validate_every=2000", "workdir": tmp_path}
    output, _ = run_subprocess("experiment", **flags, workers=1, env=DEFAULT_XLA_ENVIRONMENT)
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    bleu = {result["system"].split()[1]: result["scores"]["bleu"]["score"] for result in results}
    assert list(bleu) == ["bpe", "segmentation", "lemma_tag"]
    assert bleu["lemma_tag"] > bleu["bpe"] + 2, bleu
    corpus = synthetic.generate_corpus(is_sparse=True)
    for result in results:
        seen_pairs = [
            (hypothesis, reference)
            for hypothesis, (_, reference) in zip(
                read_lines(Path(result["file"])), corpus.test, strict=True
            )
            if corpus.held_out_forms.isdisjoint(synthetic.split_words(reference))
        ]
        hypotheses, references = zip(*seen_pairs, strict=True)
        (evaluation,) = morphnmt.evaluate(hypothesis_lines=hypotheses, reference_lines=references)
        assert evaluation.bleu.score > 90, result["system"]
    assert f"{bleu['lemma_tag']:.2f}" in output and "morphnmt download multi30k" in output


def remove_repetitions(text):
    """Released outputs differ only by the repetitions that translation now removes."""
    return re.sub(r"\b(\w+(?: \w+)*?)(?: \1\b)+", r"\1", text, flags=re.IGNORECASE)


def test_translation_steps_reproduce_the_released_outputs(tmp_path):
    flags = copy_released_experiment(tmp_path)
    directory = flags["workdir"] / "translations"
    released_paths = set(directory.glob("[!.]*"))
    expected = {path.name.rpartition("-")[0]: path.read_text() for path in released_paths}
    # One missing translation replaces all of the earlier revision.
    next(directory.glob("test-tuned*ensemble*")).unlink()
    morphnmt.run_experiment(**flags)
    results = json.loads((flags["workdir"] / "results.json").read_text())["results"]
    paths = {Path(result["file"]) for result in results}
    assert len(paths) > 3 and not paths & released_paths
    for path in paths:
        texts = path.read_text(), expected[path.name.rpartition("-")[0]]
        assert remove_repetitions(texts[0]) == remove_repetitions(texts[1]), path.name

    # A changed test set repeats only the translations.
    previous_paths = set(flags["workdir"].glob("*/[!.]*"))
    pairs = zip(*(read_lines(flags["corpus_dir"] / f"test.{x}") for x in ("en", "de")), strict=True)
    write_parallel_files(flags["corpus_dir"] / "test", list(pairs)[::-1])
    morphnmt.run_experiment(**flags, cell=0)
    new_paths = set(flags["workdir"].glob("*/[!.]*")) - previous_paths
    assert sorted(path.name.rpartition("-")[0] for path in new_paths) == [
        f"test-{stage}_subwords_sinusoidal_seed0" for stage in ("general", "tuned")
    ]


def test_back_translation_steps_reproduce_the_released_corpora(tmp_path):
    flags = copy_released_experiment(tmp_path)
    outputs, names = list_step_outputs(flags["workdir"]), ("searched", "sampled")

    def read_corpora():
        corpora = (read_directory(outputs[f"corpora/{name}"]) for name in names)
        return [{file: remove_repetitions(x[file].decode()) for file in x} for x in corpora]

    expected = read_corpora()
    for name in names:
        shutil.rmtree(outputs[f"corpora/{name}"])
        shutil.rmtree(outputs[f"data/{name}-subwords"])
    shutil.rmtree(outputs["models/tuned_subwords_sinusoidal_seed0"])
    morphnmt.run_experiment(**flags, cell=0)
    assert read_corpora() == expected


def test_student_trains_on_the_translations_of_its_teacher(tmp_path):
    flags = copy_released_experiment(tmp_path)
    teacher_dir = list_step_outputs(flags["workdir"])["models/general_subwords_sinusoidal_seed0"]
    sources = list(read_lines(flags["corpus_dir"] / "general.en"))
    write_lines(flags["corpus_dir"] / "sources.en", sources)
    flags["gin_file"] = write_lines(flags["corpus_dir"] / "distillation.gin", [DISTILLATION_GIN])
    (cell,) = morphnmt.run_experiment(**flags).cells
    outputs = list_step_outputs(flags["workdir"])
    assert cell.is_finished and cell.model_dir == outputs["models/distilled_subwords_rotary_seed0"]
    expected = morphnmt.Translator.load(teacher_dir).translate(sources, 2)
    assert list(read_lines(outputs["corpora/distilled"] / "source.txt")) == sources
    assert list(read_lines(outputs["corpora/distilled"] / "target.txt")) == expected


def test_killed_run_resumes_by_cell_and_rebuilds_missing_steps(tmp_path):
    flags = copy_released_experiment(tmp_path / "experiment é")
    workdir, outputs = flags["workdir"], list_step_outputs(flags["workdir"])
    corpora = [f"corpora/{name}" for name in ("domain", "domain_dev")]
    data = [f"data/{name}-subwords" for name in ("domain", "searched", "sampled")]
    models = [f"models/tuned_subwords_sinusoidal_seed{seed}" for seed in (0, 1)]
    expected_corpora = [read_directory(outputs[name]) for name in corpora]
    for name in [*corpora, *data, *models]:
        shutil.rmtree(outputs[name])
    (workdir / "results.json").unlink()

    command = build_command_line("experiment", **flags, cell=0)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Training from"))
        process.send_signal(signal.SIGKILL)
    cells = morphnmt.run_experiment(**flags, cell=1).cells
    assert [cell.is_finished for cell in cells] == [False, True, True]
    assert not (workdir / "results.json").exists()
    assert all(cell.is_finished for cell in morphnmt.run_experiment(**flags).cells)

    assert list_step_outputs(workdir) == outputs
    assert [read_directory(outputs[name]) for name in corpora] == expected_corpora
    for seed, name in enumerate(models):
        config = (outputs[name] / "config.gin").read_text()
        assert "Recipe.epochs = 4\n" in config and f"Recipe.seed = {seed}\n" in config
        # Step 0 validates the parent's weights, so it depends on no training in this test.
        released = FORMAT_2_DIRECTORY / outputs[name].relative_to(workdir.parent)
        for metric in ("dev_perplexity", "dev2_perplexity"):
            actual, expected = (read_metric(path, metric) for path in (outputs[name], released))
            assert actual.keys() == expected.keys()
            assert actual[0] == pytest.approx(expected[0], rel=1e-3)
            assert actual[max(actual)] == pytest.approx(expected[max(actual)], rel=0.05)


@pytest.mark.parametrize(
    ("name", "bindings", "expected_labels"),
    [
        # Conditions, full tags, concatenated SGML test sets, and the Sockeye regime.
        (
            "morphology_table6",
            [
                "Experiment.stages=['small', 'large']",
                "Experiment.representations=['lemma_tag_full']",
            ],
            [f"morphology_transformer lemma_tag_full ({stage})" for stage in ("small", "large")],
        ),
        # A shared pipeline, a backward model, a mixture, a reranker, and the Nematus regime.
        (
            "wmt18_news_de_en",
            ["Experiment.rerank_with='wmt18_gru'", "news_crawl/Corpus.beam_size=1"],
            ["wmt18_gru segmentation", "wmt18_gru segmentation, reranked"],
        ),
    ],
    ids=["morphology_table6", "wmt18_news_de_en"],
)
def test_paper_experiment_runs_on_mock_corpora(tmp_path, corpus, name, bindings, expected_labels):
    build_mock_corpora(tmp_path, select_short_pairs(corpus))
    experiment_run = morphnmt.run_experiment(
        gin_file=name,
        gin_bindings=[TINY_GIN, *bindings],
        corpus_dir=tmp_path,
        workdir=tmp_path / "workdir",
        workers=1,
    )
    assert [result.label for result in experiment_run.results.systems] == expected_labels
    for result in experiment_run.results.systems:
        assert len(list(read_lines(Path(result.translation_path)))) == 2
    for cell in experiment_run.cells:
        # An untrained model's perplexity is about the vocabulary size; a diverged one's is NaN.
        assert 1 < min(read_metric(cell.model_dir, "dev_perplexity").values()) < 2 * 480
        is_reranker = cell.name.endswith("right_to_left")
        config = (cell.model_dir / "config.gin").read_text()
        assert f"Recipe.right_to_left = {is_reranker}\n" in config
