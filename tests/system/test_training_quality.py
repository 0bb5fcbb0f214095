"""Runs that are long enough to show that the model learns."""

import json
import random
import re

import pytest

import morphnmt
from morphnmt import Translator
from morphnmt.models.directory import ModelDirectory

from support.commands import run_command, run_subprocess
from support.configs import DEFAULT_XLA_ENVIRONMENT
from support.files import read_checkpoint, read_metric, write_corpus


@pytest.fixture(scope="module")
def domain_data_dir(tmp_path_factory, corpus, model_dir):
    """Ten pairs with the pipeline of `model_dir`, whose targets end in an additional word."""
    directory = tmp_path_factory.mktemp("domain")
    pairs = [(source, target.replace(".", " Hund.")) for source, target in corpus.train[:10]]
    files = write_corpus(directory, pairs, pairs) | {"gin_file": "no_cleaning"}
    run_command("prepare", **files, reuse=model_dir, output_dir=directory / "data")
    return directory / "data"


def test_model_learns_to_copy(tmp_path, small_gin):
    rng = random.Random(0)
    lines = [" ".join(rng.choices("abcdefghij", k=rng.randint(3, 9))) for _ in range(4100)]
    test_lines, pairs = lines[:100], [(line, line) for line in lines[100:]]
    data_dir, model_dir = tmp_path / "data", tmp_path / "model"
    files = write_corpus(tmp_path, pairs, pairs[:20]) | {"gin_file": "no_cleaning"}
    run_command("prepare", **files, output_dir=data_dir, representation="pretokenized")
    morphnmt.train(data_dir=data_dir, model_dir=model_dir, gin_file=small_gin)
    outputs = Translator.load(model_dir).translate(test_lines)
    assert (
        sum(actual == expected for actual, expected in zip(outputs, test_lines, strict=True)) >= 97
    )


def test_adam_with_subword_sampling_reduces_the_loss(tmp_path, data_dirs, small_gin):
    morphnmt.train(
        data_dir=data_dirs["unigram"],
        model_dir=tmp_path,
        gin_file=[small_gin, "subword_sampling", "adam"],
        gin_bindings="Recipe.log_every=1",
        max_steps=40,
    )
    losses = read_metric(tmp_path, "loss")
    assert losses[40] < losses[1] - 2


def test_fine_tuning_adapts_the_model_to_a_domain(tmp_path, model_dir, domain_data_dir):
    progress = morphnmt.train(
        data_dir=domain_data_dir,
        model_dir=tmp_path,
        init_from=model_dir,
        epochs=30,
        gin_bindings="Recipe.learning_rate=0.005",
    )
    assert 30 < read_metric(tmp_path, "dev_bleu")[0] < progress.best_bleu - 10
    child, parent = map(ModelDirectory.open, (tmp_path, model_dir))
    assert child.manifest.recipe.learning_rate == 0.005
    assert child.statistics.max_source_length == parent.statistics.max_source_length
    assert child.pipeline.subwords.fingerprint == parent.pipeline.subwords.fingerprint


def test_harmful_fine_tuning_keeps_the_parent_weights_and_direction(
    tmp_path, gru_dirs, domain_data_dir
):
    parent_dir, lines = gru_dirs[True], ["The dog sees a cat."]
    progress = morphnmt.train(
        data_dir=domain_data_dir,
        model_dir=tmp_path,
        init_from=parent_dir,
        epochs=2,
        gin_bindings="Recipe.learning_rate=9",
    )
    assert progress.best_step == 0
    assert Translator.load(tmp_path).nbest(lines, 1) == Translator.load(parent_dir).nbest(lines, 1)


def test_mixture_validates_on_the_dev_set_of_each_data_directory(
    tmp_path, data_dirs, domain_data_dir, small_gin
):
    directories = [data_dirs["bpe"], domain_data_dir]
    flags = {"data_dir": directories, "weight": [0.1, 10], "gin_file": small_gin, "epochs": 1}
    default_dir, explicit_dir = tmp_path / "default", tmp_path / "explicit"
    reversed_dev_sets = {
        f"dev_{side}": [directory / f"dev.{side}.txt" for directory in reversed(directories)]
        for side in ("source", "target")
    }
    run_command("train", **flags, model_dir=default_dir)
    run_command("train", **flags, **reversed_dev_sets, model_dir=explicit_dir)

    (step,) = read_metric(default_dir, "dev_perplexity")
    assert read_checkpoint(default_dir, step)["position"]["pairs"] == 200 + 100
    default, explicit = (
        [read_metric(path, name)[step] for name in ("dev_perplexity", "dev2_perplexity")]
        for path in (default_dir, explicit_dir)
    )
    assert default == explicit[::-1] != explicit


def test_multi30k_model_reaches_its_bleu_without_markers(tmp_path, corpora, small_gin):
    """Segmentation adds its stages to those of BPE, so this covers both representations."""
    multi30k = corpora / "multi30k"
    data_dir, model_dir, output = tmp_path / "data", tmp_path / "model", tmp_path / "output.de"
    run_command(
        "prepare",
        source_lang="en",
        target_lang="de",
        train_source=multi30k / "train.en",
        train_target=multi30k / "train.de",
        dev_source=multi30k / "val.en",
        dev_target=multi30k / "val.de",
        gin_file="segmentation",
        vocab_size=3000,
        output_dir=data_dir,
    )
    arguments = {"model_dir": model_dir, "env": DEFAULT_XLA_ENVIRONMENT}
    bindings = ["Batching.tokens=1536", "Recipe.validate_every=9999"]
    run_subprocess(
        "train",
        **arguments,
        data_dir=data_dir,
        gin_file=small_gin,
        gin_bindings=bindings,
        epochs=1.5,
    )
    run_subprocess("translate", **arguments, input=multi30k / "test2016.en", output=output)
    # One source line has a number sign, which is a protected span.
    assert re.findall(r"[@$#▁<>|]", output.read_text(encoding="utf-8")) == ["#"]
    reference = multi30k / "test2016.de"
    scores, _ = run_subprocess("evaluate", "--json", reference=reference, hypothesis=output)
    assert json.loads(scores)["bleu"]["score"] > 17  # 19.6 on a CPU with AVX2
