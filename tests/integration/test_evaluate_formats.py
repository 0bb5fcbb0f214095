"""`evaluate` and `translate` on WMT XML, TMX and tables, and the limits of `evaluate`."""

import gzip
import random
import string

import pytest
import sacrebleu
from sacrebleu.dataset.wmt_xml import WMTXMLDataset

import morphnmt
from morphnmt import UserError
from morphnmt.evaluation import inputs

from support.caps import run_expecting_refusal, run_with_caps
from support.commands import build_command_line, run_command, run_subprocess
from support.corpus_files import (
    format_tmx,
    format_wmt_document,
    open_pipe,
    write_tmx,
    write_wmt_xml,
)
from support.files import write_lines

PAIRS = [("The dog runs.", "Der Hund, der dort läuft."), ("A cat.", "Eine Katze schläft im Haus.")]
TARGETS = [target for _, target in PAIRS]


@pytest.fixture
def wmt_path(tmp_path, corpus):
    """A test set with two references, of which one is partial, two systems and a test suite."""
    documents = []
    for start in (0, 12, 24):
        sources, targets = zip(*corpus.test[start : start + 12], strict=True)
        references = {"A": ["", *targets[1:]], "B": [None, *(x[4:] for x in targets[1:9])]}
        systems = {name: [x.replace(name, "o") for x in targets] for name in ("ei", "a")}
        if start == 12:
            del references["B"]
        documents.append(format_wmt_document(start, sources, references, systems))
    documents.append(format_wmt_document("unreferenced", ["A cat."], systems={"a": ["x"]}))
    documents.append(format_wmt_document("suite", ["A cat."], {"A": "x"}, None, 'testsuite="s"'))
    return write_wmt_xml(tmp_path / "test.xml", documents)


def test_wmt_xml_scores_match_sacrebleu(tmp_path, wmt_path):
    fields = WMTXMLDataset._unwrap_wmt21_or_later(wmt_path)
    references = [fields["ref:A"], fields["ref:B"]]
    plain = write_lines(tmp_path / "plain", fields["a"])
    reordered = [
        format_wmt_document(start, ["x"] * 12, systems={"a": ["x", *fields["a"][index:][:11]]})
        for start, index in ((24, 22), (0, 0), (12, 11))
    ]
    hypotheses = [wmt_path, plain, write_wmt_xml(tmp_path / "reordered", reordered)]
    actual = morphnmt.evaluate(reference=wmt_path, hypothesis=hypotheses)
    assert [x.hypothesis for x in actual[:3]] == [f"{wmt_path}:ei", f"{wmt_path}:a", str(plain)]
    for evaluation, system in zip(actual, ["ei", "a", "a", "a"], strict=True):
        assert evaluation.bleu.score == sacrebleu.corpus_bleu(fields[system], references).score
        assert evaluation.chrf.score == sacrebleu.corpus_chrf(fields[system], references).score


def test_wmt_xml_without_the_required_text_is_refused(tmp_path, wmt_path):
    sources = write_wmt_xml(tmp_path / "sources", [format_wmt_document("a", ["A cat."])])
    with pytest.raises(UserError, match="has no reference segments"):
        morphnmt.evaluate(reference=sources, hypothesis=wmt_path)
    with pytest.raises(UserError, match="has no hypothesis segments"):
        morphnmt.evaluate(reference=wmt_path, hypothesis=sources)
    with pytest.raises(UserError, match="no reference segments for cs, only for de"):
        morphnmt.evaluate(reference=wmt_path, hypothesis=wmt_path, language="cs")


@pytest.mark.parametrize("name", ["wmt", "blind", "tmx", "sgml"])
def test_translate_writes_one_line_for_each_scored_segment(tmp_path, model_dir, wmt_path, name):
    path, sources = tmp_path / "input", [source for source, _ in PAIRS]
    if name == "wmt":
        path, sources = wmt_path, WMTXMLDataset._unwrap_wmt21_or_later(wmt_path)["src"]
    elif name == "blind":
        write_wmt_xml(path, [format_wmt_document("a", sources, attributes='testsuite="s"')])
    elif name == "tmx":
        path.write_text(format_tmx([{"en": "Only."}, *({"de": y, "en": x} for x, y in PAIRS)]))
    else:
        write_lines(path, ["<srcset><doc>", *(f"<seg>{x}</seg>" for x in sources), "</doc>"])
    run_command("translate", model_dir=model_dir, input=path, output=tmp_path / "output")
    expected = morphnmt.Translator.load(model_dir).translate(sources)
    assert (tmp_path / "output").read_text().splitlines() == expected


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("a", format_tmx({"de": y, "en": x} for x, y in PAIRS), None),
        ("a", format_tmx({"fr": "x", "de-DE": y, "en": x} for x, y in PAIRS), "de"),
        ("a.tsv", "".join(f"{x}\t{y}\n" for x, y in PAIRS), None),
        ("a.csv", "Deutsch;English\n" + "".join(f"{y};{x}\n" for x, y in PAIRS), "de"),
        ("a.csv", "id;target;source\n" + "".join(f"1;{y};{x}\n" for x, y in PAIRS), None),
        ("one_column.csv", "\n".join(TARGETS), None),
        ("one_column.tsv", "\n".join(TARGETS), None),
        ("tabs.txt", "\n".join(TARGETS).replace(" ", "\t", 1), None),
        ("surplus", "\n".join(TARGETS) + "\n\n \r\n", None),
    ],
    ids=range(9),
)
def test_reference_is_the_target_text(tmp_path, name, text, language):
    (tmp_path / name).write_text(text)
    hypothesis = write_lines(tmp_path / "hypothesis", [*TARGETS, ""])
    (actual,) = morphnmt.evaluate(
        reference=tmp_path / name, hypothesis=hypothesis, language=language
    )
    assert actual.chrf.score == 100


def test_multilingual_reference_requires_languages(tmp_path):
    units = [*({"fr": "x", "de": y, "en": x} for x, y in PAIRS), {"fr": "x", "de": "y"}]
    memory = write_lines(tmp_path / "a.tmx", [format_tmx(units)])
    for reference in (memory, write_lines(tmp_path / "a.csv", ["en,de", "a,b"])):
        with pytest.raises(UserError, match=r"with --language: .*de"):
            morphnmt.evaluate(reference=reference, hypothesis_lines=TARGETS)
    (actual,) = morphnmt.evaluate(
        reference=memory, hypothesis_lines=TARGETS, language="de", source_language="en"
    )
    assert actual.chrf.score == 100


def test_tmx_hypothesis_is_refused(tmp_path):
    with pytest.raises(UserError, match="is TMX, so it cannot be a hypothesis"):
        morphnmt.evaluate(reference_lines=TARGETS, hypothesis=write_tmx(tmp_path / "a", PAIRS))


def test_pipes_are_read():
    sgml = "<refset><doc>" + "".join(f"<seg>{x}</seg>" for x in TARGETS).replace("ä", "&#xE4;")
    with open_pipe(sgml) as reference, open_pipe("\n".join(TARGETS)) as hypothesis:
        assert morphnmt.evaluate(reference=reference, hypothesis=hypothesis)[0].chrf.score == 100


def test_tokenized_hypotheses_get_one_warning(tmp_path):
    path = write_lines(tmp_path / "tokenized", ["Ein Hund läuft ."] * 100)
    flags = {"reference": path, "hypothesis": [path, path]}
    output, warning = run_subprocess("evaluate", **flags)
    assert warning.count("\n") == 1 and "forgot to detokenize" in warning
    assert "detokenize" not in output
    assert run_subprocess("evaluate", **flags, tokenize="none")[1] == ""


def test_significance_test_runs_in_bounded_memory(tmp_path):
    # sacreBLEU's `PairedTest` needs 750 MB for these lines.
    generator = random.Random(0)
    lines = ["".join(generator.choices(string.ascii_letters + "  ", k=90)) for _ in range(6000)]
    path = write_lines(tmp_path / "text", lines)
    command_line = build_command_line("evaluate", reference=path, hypothesis=[path, path])
    assert "chrF 100.00 (p = 1.000)" in run_with_caps(command_line, max_megabytes=150).stdout


@pytest.mark.parametrize(
    ("block", "message"),
    [(b"a" * 200_000, "100,000 characters per segment"), (b"a\n" * 2**20, "4,000,000 segments")],
    ids=["long", "many"],
)
def test_oversized_input_is_refused_before_scoring(tmp_path, block, message):
    (path := tmp_path / "text.gz").write_bytes(gzip.compress(block) * 4)
    command_line = build_command_line("evaluate", reference=path, hypothesis=path)
    assert message in run_expecting_refusal(command_line, max_megabytes=200)


@pytest.mark.parametrize("limit", ["MAX_TOTAL_CHARACTERS", "MAX_TRANSLATIONS"])
def test_limits_apply_to_lists_of_lines(monkeypatch, limit):
    monkeypatch.setattr(inputs, limit, 2)
    with pytest.raises(UserError, match="exceeds the limit of 2 "):
        morphnmt.evaluate(reference_lines=["a"], hypothesis_lines=[["a"], ["b"]])


@pytest.mark.parametrize("role", ["reference", "hypothesis"])
def test_csv_with_one_column_is_unquoted(tmp_path, role):
    lines = ['Er sagte: "Ja, gut."', "", "Der Hund läuft über die Wiese."]
    rows = ['"Er sagte: ""Ja, gut."""', '""', lines[2]]
    paths = dict.fromkeys(["reference", "hypothesis"], write_lines(tmp_path / "a.txt", lines))
    (result,) = morphnmt.evaluate(**paths | {role: write_lines(tmp_path / "a.csv", rows)})
    assert result.chrf.score == 100


def test_translate_reads_the_source_column_of_a_table(tmp_path, model_dir, corpus):
    pairs = corpus.dev[:3]
    table = write_lines(tmp_path / "a.csv", ["de;en", *(f"{y};{x}" for x, y in pairs)])
    run_command("translate", model_dir=model_dir, input=table, output=tmp_path / "output")
    expected = morphnmt.Translator.load(model_dir).translate([source for source, _ in pairs])
    assert (tmp_path / "output").read_text().splitlines() == expected
