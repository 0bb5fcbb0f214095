"""Trains an analyzer on a synthetic treebank."""

import itertools
import json
import random

from morphnmt import Pipeline
from morphnmt.morphology import analyzers
from morphnmt.morphology.analyzers.interface import Sentence

from support.commands import run_subprocess
from support.czech import format_conllu_row
from support.files import write_lines
from support.text_pipelines import prepare_pairs

STEMS = ["".join(x) for x in itertools.product("lmnprstv", "aeiou", "lmnrs", "aeiou")]


def generate_words(rng, stems):
    """Returns a sentence in which only a preposition tells two cases apart.

    A noun's lemma ends in `kko`, and an oblique form in `kon`. A negated verb has the prefix `ne`.
    """
    subject, verb, complement = rng.choices(stems, k=3)
    preposition, case = rng.choice([("od", "Gen"), ("ku", "Dat")])
    prefix, polarity = rng.choice([("", "Pos"), ("ne", "Neg")])
    return [
        (f"{subject}kko", f"{subject}kko", "NOUN", "Case=Nom"),
        (f"{prefix}{verb}zit", f"{verb}za", "VERB", f"Polarity={polarity}"),
        (preposition, preposition, "ADP", ""),
        (f"{complement}kon", f"{complement}kko", "NOUN", f"Case={case}"),
    ]


def write_treebank(path, sentences):
    rows = []
    for words in sentences:
        for index, (form, lemma, pos, features) in enumerate(words, 1):
            rows.append(format_conllu_row(index, form, lemma, pos, features=features or "_"))
        rows.append("")
    return write_lines(path, rows)


def test_trained_analyzer_generalizes_to_unseen_words(tmp_path):
    rng = random.Random(0)
    stems = rng.sample(STEMS, len(STEMS))
    sentences = [generate_words(rng, stems[:600]) for _ in range(1200)]
    paths = [write_treebank(tmp_path / f"{i}.conllu", sentences[i::2]) for i in range(2)]
    directory = tmp_path / "analyzer"
    flags = {"language": "EST", "conllu": paths, "output_dir": directory, "epochs": 15}
    output, log = run_subprocess("train_analyzer", **flags, env={"XLA_FLAGS": ""})
    assert json.loads(output) == dict.fromkeys(
        ["parts_of_speech", "tags", "features", "lemmas"], 100
    )
    assert "15 epochs" in log and "holding out 124 words" in log

    expected = [generate_words(rng, stems[600:]) for _ in range(50)]
    inputs = [Sentence([word[0] for word in words]) for words in expected]
    actual = analyzers.load_analyzer(f"neural:{directory}").analyze(inputs)
    assert [word[:3] for x in actual for word in x] == [word[1:] for x in expected for word in x]

    pairs = [(f"line {i}", " ".join(x.tokens)) for i, x in enumerate(inputs)]
    flags = {"target_lang": "et", "representation": "lemma_tag", "analyzer": f"neural:{directory}"}
    pipeline = Pipeline.load(prepare_pairs(tmp_path, pairs, **flags)).target
    assert pipeline.encode("Od sumakon", subwords=False) == "od <+NOUN><Gen> sumakko"
