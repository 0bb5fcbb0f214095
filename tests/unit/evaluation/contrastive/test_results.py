from morphnmt.evaluation.contrastive.pairs import ContrastivePair
from morphnmt.evaluation.contrastive.results import ContrastiveResult


def test_tie_is_wrong_and_features_without_pairs_are_omitted():
    pairs = [
        ContrastivePair(1, feature, *[""] * 7) for feature in ("tense", "case", "case", "case")
    ]
    result = ContrastiveResult(pairs, {"model": [0.5, 2.0, 0.0, -1.0]})
    assert result.accuracies == {"model": {"case": (1, 3), "tense": (1, 1), "all": (2, 4)}}
    header, *rows, _ = map(str.split, result.to_text().splitlines())
    assert header[-3:] == ["case", "tense", "all"]
    assert rows == [["Pairs", "3", "1", "4"], ["model", "33.3", "100.0", "50.0"]]
