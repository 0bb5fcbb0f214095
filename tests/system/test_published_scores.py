"""`evaluate` on the outputs of published systems."""

import json

import pytest

from support.commands import run_subprocess

SYSTEMS = ["bpe2bpe", "bpe2char", "sennrich2016"]


def test_evaluate_reproduces_published_scores(corpora):
    directory = corpora / "oracles" / "system-outputs"
    if not directory.exists():
        pytest.skip(f"{directory} does not exist")
    hypotheses = [directory / f"{system}.newstest2016.tok.de" for system in SYSTEMS]
    reference = corpora / "newstest" / "newstest2016.en-de.de"
    output, _ = run_subprocess("evaluate", "--json", reference=reference, hypothesis=hypotheses)
    results = [json.loads(line)["bleu"] for line in output.splitlines()]
    assert [round(result["score"], 1) for result in results] == [26.5, 26.0, 34.1]
    assert [round(result["p_value"], 3) for result in results[1:]] == [0.032, 0.001]
