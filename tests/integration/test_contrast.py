"""`morphnmt contrast` on the synthetic corpus."""

import dataclasses
import json
from collections import Counter

import numpy as np
import pytest

import morphnmt
from morphnmt.text.lines import read_lines

from support.commands import run_command
from support.paths import FORMAT_2_DIRECTORY, FORMAT_5_DIRECTORY


@pytest.fixture
def test_set(text_flags):
    return {"source": text_flags["dev_source"], "reference": text_flags["dev_target"]}


@pytest.fixture
def create_pairs(test_set, data_dirs):
    def create(**flags):
        flags = test_set | {"generator_dir": data_dirs["lemma_tag"]} | flags
        return morphnmt.contrast(**flags).pairs

    return create


def compute_score_differences(model_dir, pairs):
    score, sources = morphnmt.Translator.load(model_dir).score, [x.source for x in pairs]
    reference_scores = score(sources, [x.reference for x in pairs])
    return np.subtract(reference_scores, score(sources, [x.variant for x in pairs]))


def test_margins_equal_the_differences_of_score(test_set, model_dir):
    result = morphnmt.contrast(**test_set, model_dir=model_dir, pairs_per_feature=20)
    expected = compute_score_differences(model_dir, result.pairs)
    assert result.margins[str(model_dir)] == pytest.approx(expected, abs=1e-3)
    accuracy = result.accuracies[str(model_dir)]["case"]
    assert accuracy.pair_count == 20 and accuracy.percentage > 75


def test_lemma_tag_variant_gets_the_score_of_its_best_reading(test_set):
    model = FORMAT_5_DIRECTORY / "transformer"
    result = morphnmt.contrast(**test_set, model_dir=model, pairs_per_feature=20)
    gains = compute_score_differences(model, result.pairs) - result.margins[str(model)]
    assert gains.min() > -1e-3 and gains.max() > 1


def test_command_prints_counts_and_writes_the_pairs(
    test_set, model_dir, data_dirs, create_pairs, tmp_path, capsys
):
    flags = {"generator_dir": data_dirs["lemma_tag"], "output": tmp_path / "pairs.jsonl"}
    capsys.readouterr()
    run_command("contrast", "--json", **test_set, **flags, model_dir=model_dir, pairs_per_feature=5)
    counts, pairs = json.loads(capsys.readouterr().out), create_pairs(pairs_per_feature=5)
    assert counts["model_dir"] == str(model_dir) and counts["all"]["pair_count"] == len(pairs)
    assert list(map(json.loads, read_lines(flags["output"]))) == list(
        map(dataclasses.asdict, pairs)
    )


def test_variant_differs_in_one_word_and_occurs_once(create_pairs, corpus):
    pairs = create_pairs()
    assert {pair.feature for pair in pairs} >= {"case", "number", "gender", "negation"}
    assert len({(pair.line, pair.variant) for pair in pairs}) == len(pairs)
    for pair in pairs:
        assert (pair.source, pair.reference) == corpus.dev[pair.line - 1]
        words = zip(pair.reference[:-1].split(), pair.variant[:-1].split(), strict=True)
        assert [(x, y) for x, y in words if x != y] == [(pair.reference_word, pair.variant_word)]
        assert pair.reference_word.istitle() == pair.variant_word.istitle()


def test_seed_determines_the_pairs(create_pairs):
    pairs = create_pairs(pairs_per_feature=5)
    assert max(Counter(pair.feature for pair in pairs).values()) == 5
    assert pairs == create_pairs(pairs_per_feature=5) != create_pairs(pairs_per_feature=5, seed=1)


def test_bom_crlf_and_missing_final_newline_give_the_same_pairs(create_pairs, test_set, tmp_path):
    paths = {name: tmp_path / name for name in test_set}
    for name, path in paths.items():
        path.write_bytes("\r\n".join(read_lines(test_set[name])).encode("utf-8-sig"))
    assert create_pairs(**paths) == create_pairs()


def test_invalid_arguments_are_refused(create_pairs, model_dir, tmp_path):
    (numbers := tmp_path / "numbers").write_text("1\n")
    (long_line := tmp_path / "long").write_text("Der Hund sieht den Baum. " * 200)
    for message, flags in {
        "expected --model_dir or --generator_dir": {"generator_dir": None},
        "en-de, but .* has de-en": {"model_dir": FORMAT_2_DIRECTORY / "segmentation_de_en"},
        "invalid pairs_per_feature=0": {"pairs_per_feature": 0},
        "has 40 lines, but .* has 1": {"reference": numbers},
        "no word of .* has a variant": {"source": numbers, "reference": numbers},
        "line 1: .* exceed the maximum": {
            "source": numbers,
            "reference": long_line,
            "model_dir": model_dir,
            "pairs_per_feature": 1,
        },
    }.items():
        with pytest.raises(morphnmt.UserError, match=message):
            create_pairs(**flags)
