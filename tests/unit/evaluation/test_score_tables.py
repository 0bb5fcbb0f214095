import msgspec

from morphnmt.evaluation.score_tables import build_interval_table, build_score_tables
from morphnmt.formats.results import ExperimentResults, Score, SystemResult, SystemSummary


def create_summary(system, scores, condition="", **fields):
    summary = SystemSummary.from_files(system, condition, [["path"]])
    return msgspec.structs.replace(
        summary, test_scores={"news": scores} if scores else {}, **fields
    )


def create_results(*summaries):
    systems = [
        SystemResult(x.system, None, x.condition, "news", "", [], x.test_scores["news"], None, None)
        for x in summaries
        if x.test_scores
    ]
    return ExperimentResults("Title", systems, [], list(summaries))


def create_swept_summary(rate, dev_bleu, scores):
    fields = {"kind": "model", "base_name": "", "seed_count": 2, "dev_set": "val"}
    fields["dev_scores"] = {"bleu": Score(dev_bleu, "", None, deviation=0.25)}
    return create_summary(rate, scores, sweep={"Recipe.learning_rate": rate}, **fields)


def test_sweep_table_has_a_column_per_setting_and_explains_missing_scores():
    results = create_results(
        create_swept_summary("0.003", 9, {}),
        create_swept_summary("0.01", 12, {"bleu": Score(11.5, "tok:13a", None, 1, 2.121)}),
        create_summary("Marian", {"bleu": Score(20, "tok:13a", 0.01, 0.5)}),
    )
    (table,) = build_score_tables(results)
    assert table.to_text().splitlines()[:5] == [
        "               val (dev)      news",
        "Learning rate          BLEU           BLEU",
        "0.003           9.00 ± 0.25       –",
        "0.01           12.00 ± 0.25   11.50 ± 2.12",
        "Marian             –          20.00*",
    ]
    assert "over 2 seeds" in table.caption and "first tested row" in table.caption
    assert "Outside systems have no dev scores. Only systems selected" in table.missing_note
    assert table.signatures == {"BLEU": "tok:13a"}
    intervals, p_values = build_interval_table(results, "news").columns
    assert [cell.text for cell in intervals.cells] == ["[10.50, 12.50]", "[19.50, 20.50]"]
    assert [cell.text for cell in p_values.cells] == ["–", "0.010"]


def test_best_is_lowest_for_ter_shared_by_ties_and_absent_for_length_ratio():
    summaries = (
        create_summary(str(x), dict.fromkeys(["bleu", "ter", "length_ratio"], Score(x, "", None)))
        for x in (1, 2.001, 2.002)
    )
    (table,) = build_score_tables(create_results(*summaries))
    assert [[cell.is_best for cell in column.cells] for column in table.columns] == [
        *([False, True, True], [True, False, False], [False, False, False])
    ]


def test_many_conditions_give_a_table_per_metric():
    scores = dict.fromkeys(["bleu", "chrf"], Score(1, "", None))
    summaries = (create_summary("bpe", scores, condition) for condition in "abcd")
    tables = build_score_tables(create_results(*summaries))
    assert [list(table.signatures) for table in tables] == [["BLEU"], ["chrF"]]
    assert tables[0].groups == [(f"news {condition}", 1) for condition in "abcd"]
    assert tables[0].row_labels == [["bpe"]]
