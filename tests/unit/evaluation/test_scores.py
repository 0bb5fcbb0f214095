import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from morphnmt import UserError
from morphnmt.evaluation.metrics import Scoring
from morphnmt.evaluation.scores import Scorer
from morphnmt.formats.results import Score


def test_p_values_match_sacrebleu_except_for_ties(corpus):
    references = [target for _, target in corpus.train[:200]]
    systems = [
        [
            line.replace("e", "a") if (index + offset) % period == 0 else line
            for index, line in enumerate(references)
        ]
        for offset, period in ((0, 4), (1, 4), (0, 2), (0, 4))
    ]
    named_systems = [("", lines) for lines in systems[:3]]
    _, table = PairedTest(named_systems, {"": sacrebleu.BLEU()}, [references], "bs")()

    statistics = Scorer([references]).compute_statistics(systems)["bleu"]
    actual = [statistics.compute_score([index], [0]) for index in range(len(systems))]
    assert [score.p_value for score in actual] == [*(x.p_value for x in table["BLEU"]), 1]
    assert [score.is_significant for score in actual] == [False, False, True, False]


@pytest.mark.parametrize("line_count", [1, 37, 200])
def test_scores_signatures_p_values_and_intervals_match_sacrebleu(corpus, line_count):
    lines = [target for _, target in corpus.train[:line_count]]
    # Three references of different lengths give TER a fractional length.
    references = [lines, [x.replace("en", "er") for x in lines], [f"{x} Ja" for x in lines]]
    systems = [
        [line.replace(old, "o", 1) + "x" * i for line in lines] for i, old in enumerate("ein")
    ]
    metrics = {"bleu": sacrebleu.BLEU(lowercase=True), "chrf": sacrebleu.CHRF(lowercase=True)}
    metrics |= {"chrf++": sacrebleu.CHRF(word_order=2, lowercase=True), "ter": sacrebleu.TER()}
    signatures, table = PairedTest([("", x) for x in systems], metrics, references, "bs")()

    scorer = Scorer(references, Scoring(lowercase=True, metrics=list(metrics)))
    statistics = scorer.compute_statistics(systems)
    for name, (title, signature) in zip(metrics, signatures.items(), strict=True):
        actual = [statistics[name].compute_score([i], [0], confidence=True) for i in range(3)]
        # The last digit of a float32 sum of fractions depends on its order.
        confidences = [pytest.approx(x.ci, abs=1e-4 * (name == "ter")) for x in table[title]]
        assert actual == [
            Score(x.score, str(signature), x.p_value, confidence)
            for x, confidence in zip(table[title], confidences, strict=True)
        ]


def test_length_ratio_is_that_of_bleu():
    references, lines = (
        [["Der Hund bellt.", "a b"], ["Er bellt.", "a b c d"]],
        ["Bellt!", "a b c d"],
    )
    (score,) = Scorer(references, Scoring(metrics=["length_ratio"]))(lines).values()
    assert score.score == sacrebleu.corpus_bleu(lines, references).ratio == 6 / 7


def test_ter_refuses_a_very_long_segment():
    with pytest.raises(UserError, match="segment 2 exceeds the limit of 1,000 words for TER"):
        Scorer([["a", "b"]], Scoring(metrics=["ter"]))(["a", "b " * 1001])


def test_moses_tokenizer_requires_language():
    with pytest.raises(UserError, match="requires --language"):
        Scoring(tokenize="moses")
