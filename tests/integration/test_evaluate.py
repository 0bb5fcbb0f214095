"""`morphnmt evaluate` and `morphnmt.evaluate`."""

import json

import pytest
import sacrebleu

import morphnmt
from morphnmt import UserError

from support.commands import run_command
from support.files import write_corpus, write_lines

SGML = """<refset setid="news" srclang="any" trglang="de">
<DOC sysid="ref" docid="b" genre="news"><p>
<seg id="1">AT&T sagt &quot;ja&quot; zu 1 &lt; 2.</seg>
<seg id=2>Der Hund läuft
über die Wiese.</seg>
</p></DOC>
<doc docid='a' sysid='ref'><seg id="1">Eine Katze schläft im Haus.</seg></doc>
</refset>"""
LINES = [
    'AT&T sagt "ja" zu 1 < 2.',
    "Der Hund läuft über die Wiese.",
    "Eine Katze schläft im Haus.",
]
OTHER_LINES = [line.replace("die Wiese", "das Feld") for line in LINES]


@pytest.fixture
def run_evaluate(capsys):
    """Returns a function that runs the command, and returns the lines of its standard output."""

    def get_output_lines(*operands, **flags):
        capsys.readouterr()
        run_command("evaluate", *operands, **flags)
        return capsys.readouterr().out.splitlines()

    return get_output_lines


def test_scores_match_sacrebleu_on_normalized_text(tmp_path, run_evaluate):
    references = ["Der Hund läuft über die Wiese.", "a b c d e", ""]
    hypotheses = ["Der Hund läuft über eine Wiese.", "a b c d e", "x"]
    files = {"reference": tmp_path / "ref", "hypothesis": write_lines(tmp_path / "hyp", hypotheses)}
    files["reference"].write_bytes(
        "\ufeffDer Hund la\u0308uft über die Wiese.\r\na\u2028b\u0085c\x0cd\re\r\n\r\n".encode()
    )
    bleu = sacrebleu.corpus_bleu(hypotheses, [references]).score
    chrf = sacrebleu.corpus_chrf(hypotheses, [references]).score

    bleu_line, chrf_line = run_evaluate(**files)
    assert bleu_line.startswith(f"BLEU {bleu:.2f}  nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|")
    assert chrf_line.startswith(f"chrF {chrf:.2f}  nrefs:1|")
    (json_line,) = run_evaluate("--json", **files)
    assert json.loads(json_line) == {
        "hypothesis": str(files["hypothesis"]),
        "bleu": {"score": bleu, "signature": bleu_line.split()[-1], "p_value": None},
        "chrf": {"score": chrf, "signature": chrf_line.split()[-1], "p_value": None},
    }

    write_lines(files["hypothesis"], hypotheses[:1])
    with pytest.raises(UserError, match="has 3 lines, but"):
        run_evaluate(**files)


def test_output_marks_significant_differences(tmp_path, corpus, run_evaluate):
    lines = [target for _, target in corpus.test]
    reference = write_lines(tmp_path / "ref", lines)
    degraded = write_lines(tmp_path / "degraded", [line.replace("e", "a") for line in lines])
    files = {"reference": reference, "hypothesis": [reference, degraded, reference]}
    output = run_evaluate(**files)
    assert output[::3] == list(map(str, files["hypothesis"]))
    assert [index for index, line in enumerate(output) if "(p = 0.001)*" in line] == [4, 5]
    records = map(json.loads, run_evaluate("--json", **files))
    assert [record["bleu"]["p_value"] for record in records] == [None, 1 / 1001, 1]


def test_metrics_confidence_and_morphology_are_printed(tmp_path, run_evaluate):
    flags = {
        "reference": write_lines(tmp_path / "ref", ["Er spielt mit den Kindern ."]),
        "hypothesis": write_lines(tmp_path / "hyp", ["Er spielt mit dem Kind ."]),
        "metrics": "ter,length_ratio",
        "language": "de",
    }
    output = run_evaluate("--confidence", "--morphology", **flags)
    assert output[0].startswith("TER 33.33 ± 0.00  nrefs:1|bs:1000|")
    assert output[1].startswith("Length ratio 1.000 ± 0.000  ")
    assert output[2] == "Right lemma, wrong form: 2 of 4 (50.0%)"
    record = json.loads(run_evaluate("--json", "--morphology", **flags)[0])
    assert list(record) == ["hypothesis", "ter", "length_ratio", "morphology"]
    assert record["morphology"]["features"]["number"] == {"compared": 4, "wrong": 2}


def test_report_groups_hypotheses_with_one_name_as_seeds(tmp_path):
    evaluations = morphnmt.evaluate(
        reference_lines=LINES,
        hypothesis_lines=[LINES, LINES, OTHER_LINES],
        name=["ours", "theirs", "ours"],
        source_lines=["one", "two", "three"],
        report_dir=tmp_path / "new" / "report",
    )
    results = json.loads((tmp_path / "new/report/results.json").read_text())
    assert [x["system"] for x in results["results"]] == ["ours, run 1", "theirs", "ours, run 2"]
    assert [(x["system"], x["seeds"]) for x in results["summaries"]] == [("ours", 2), ("theirs", 1)]
    difference = 100 - evaluations[2].chrf.score
    expected = rf"{100 - difference / 2:.2f}{{\scriptsize\,$\pm$\,{difference / 2**0.5:.2f}}}"
    assert expected in (tmp_path / "new/report/results.tex").read_text()
    assert '"sources":["one","two","three"]' in (tmp_path / "new/report/report.html").read_text()


def test_report_names_systems_by_their_files(tmp_path, run_evaluate):
    first, second = (write_lines(tmp_path / name, LINES) for name in ("a", "b"))
    run_evaluate(reference=first, hypothesis=[first, second, first], report_dir=tmp_path)
    summaries = json.loads((tmp_path / "results.json").read_text())["summaries"]
    assert [summary["system"] for summary in summaries] == ["a (1)", "b", "a (3)"]


def test_sgml_is_aligned_by_document_and_segment(tmp_path):
    reference = write_lines(tmp_path / "ref.sgm", [SGML])
    rows = SGML.splitlines()
    reordered = write_lines(tmp_path / "hyp.sgm", [rows[0], rows[6], *rows[1:6], rows[7]])
    hypotheses = [write_lines(tmp_path / "hyp", LINES), reordered]
    evaluations = morphnmt.evaluate(reference=reference, hypothesis=hypotheses)
    assert [evaluation.chrf.score for evaluation in evaluations] == [100, 100]

    write_lines(reordered, [SGML.replace("docid='a'", "docid='c'")])
    with pytest.raises(UserError, match="segment 1 of document a"):
        morphnmt.evaluate(reference=reference, hypothesis=reordered)


def test_multiple_references_from_files_sgml_or_lists(tmp_path):
    hypothesis = write_lines(tmp_path / "hyp", OTHER_LINES)
    reference = write_lines(tmp_path / "ref", LINES)
    other_sgml = SGML.replace("ref", "other").replace("die Wiese", "das Feld")
    assert morphnmt.evaluate(reference=reference, hypothesis=hypothesis)[0].bleu.score < 90
    for references in (
        {"reference": [reference, str(hypothesis)]},
        {"reference": write_lines(tmp_path / "ref.sgm", [SGML, other_sgml])},
        {"reference_lines": [LINES, OTHER_LINES]},
    ):
        (evaluation,) = morphnmt.evaluate(**references, hypothesis=hypothesis)
        assert evaluation.bleu.score == pytest.approx(100)
        assert "nrefs:2" in evaluation.bleu.signature


def test_lowercase_and_moses_tokenization(tmp_path, run_evaluate):
    files = {
        "reference": write_lines(tmp_path / "ref", ["Ein Mann mit „Hut“ trägt ein T-Shirt."]),
        "hypothesis": write_lines(tmp_path / "hyp", ['ein mann mit " hut " trägt ein t-shirt .']),
    }
    assert morphnmt.evaluate(**files)[0].bleu.score < 20
    bleu_line, _ = run_evaluate("--lowercase", **files, tokenize="moses", language="de")
    assert bleu_line.startswith("BLEU 100.00") and "case:lc" in bleu_line
    assert bleu_line.endswith("|pretok:sacremoses-de")


def test_data_dir_adds_word_analysis(tmp_path, run_evaluate):
    # The last pair is dropped for its empty source, so "Gipfel" is novel.
    pairs = [("x", "Der Turm steht."), ("x", "der Baum, der steht"), ("", "Gipfel")]
    prepare_flags = write_corpus(tmp_path, pairs, [("y", "Der Baum.")])
    run_command("prepare", **prepare_flags, output_dir=tmp_path / "data", workers=1)
    flags = {
        "reference": write_lines(tmp_path / "ref", ["Der Gipfel des Turms.", "Bäume stehen da."]),
        "hypothesis": write_lines(tmp_path / "hyp", ["Der Gipfel des Turms keep.", "Baum steht."]),
        "data_dir": tmp_path / "data",
    }
    analysis = json.loads(run_evaluate("--json", **flags)[0])["words"]
    bands = analysis.pop("by_frequency")
    assert analysis == {
        "words": 7,
        "novel": 4,
        "novel_confirmed": 3,
        "wrong_inflection": 1,
        "confirmed_examples": ["gipfel", "des", "turms"],
    }
    assert bands["0"] == {
        "output": 4,
        "reference": 6,
        "confirmed": 3,
        "precision": 75,
        "recall": 50,
    }
    assert (bands["1"]["output"], bands["2-4"]["output"], bands["2-4"]["precision"]) == (1, 2, 50)
    expected = "7 words; 4 never seen in training, of which the reference confirms 3"
    assert expected in run_evaluate(**flags)


def test_lists_of_lines_score_like_files(tmp_path, capsys):
    reference = write_lines(tmp_path / "ref", LINES)
    hypothesis = write_lines(tmp_path / "hyp", OTHER_LINES)
    for paths, lines in (
        (hypothesis, OTHER_LINES),
        ([reference, hypothesis], [LINES, OTHER_LINES]),
    ):
        expected = morphnmt.evaluate(reference=reference, hypothesis=paths)
        for references in ({"reference": reference}, {"reference_lines": LINES}):
            actual = morphnmt.evaluate(**references, hypothesis_lines=lines)
            assert [(x.bleu, x.chrf) for x in actual] == [(x.bleu, x.chrf) for x in expected]
            assert actual[0].hypothesis is None
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of hypothesis"),
        ({"hypothesis": "hyp", "hypothesis_lines": LINES}, "exactly one of hypothesis"),
        ({"hypothesis_lines": "abc"}, "hypothesis_lines must be a non-empty list"),
        ({"hypothesis_lines": []}, "hypothesis_lines must be a non-empty list"),
        ({"hypothesis_lines": [LINES, "abc"]}, "hypothesis_lines must be a non-empty list"),
        ({"hypothesis_lines": ["a", None, "c"]}, "hypothesis_lines must be a non-empty list"),
        ({"hypothesis_lines": [LINES, LINES[:2]]}, r"got \[3\] for the references and \[3, 2\]"),
        ({"hypothesis_lines": LINES, "lowercase": "False"}, "Scoring.lowercase='False'"),
        ({"hypothesis_lines": LINES, "metrics": "bleu,comet"}, "one of bleu, .* not 'comet'"),
        ({"hypothesis_lines": LINES, "morphology": True}, "--morphology requires"),
        ({"hypothesis_lines": LINES, "name": "a"}, "--name requires --report_dir"),
        (
            {"hypothesis_lines": LINES, "name": ["a", "b"], "report_dir": "x"},
            "one non-empty --name",
        ),
    ],
)
def test_invalid_arguments_raise_user_error(arguments, message):
    with pytest.raises(UserError, match=message):
        morphnmt.evaluate(reference_lines=LINES, **arguments)
