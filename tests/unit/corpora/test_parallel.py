"""Two-file corpora, and the formats of WMT's test sets."""

import pytest

from morphnmt import UserError
from morphnmt.corpora.parallel import ParallelFiles
from morphnmt.corpora.parsers import segments
from morphnmt.corpora.readers import CorpusFile
from morphnmt.errors import LineCountError
from morphnmt.morphology.tagging import Tagger

from support.corpus_files import format_tmx, format_wmt_document, open_pipe, write_wmt_xml


@pytest.fixture
def read_sides(tmp_path):
    def read_pairs(source, target):
        (tmp_path / "source.xml").write_text(source)
        (tmp_path / "target.xml").write_text(target)
        return list(ParallelFiles(tmp_path / "source.xml", tmp_path / "target.xml").read())

    return read_pairs


def test_only_trailing_blank_pairs_are_ignored(read_sides):
    assert read_sides("a\n\nb\n \n", "x\n\n\n\r\n\n\n") == [("a", "x"), ("", ""), ("b", "")]
    with pytest.raises(LineCountError, match=r"has 3 lines, but .* has 1"):
        read_sides("a\n\nb\n", "x\n")
    with pytest.raises(UserError, match="are empty"):
        read_sides("\n", "\n\n")


@pytest.mark.parametrize(
    "line",
    [
        "<b>Save</b> it.",
        "<g><x/>a</g>",
        "<dataset> is the root.",
        "<doc><p>a</p>",
        "<?xml?> is first.",
    ],
)
def test_text_that_starts_with_markup_is_plain(read_sides, line):
    assert read_sides(f"{line}\n", "x\n") == [(line, "x")]


def test_pipes_lose_no_lines():
    with open_pipe("a\nb\n") as source, open_pipe("x\ny\n") as target:
        assert list(ParallelFiles(source, target).read()) == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize(
    ("text", "name"), [(format_tmx([{"en": "a"}]), "TMX"), ("<dataset>\n</dataset>", "WMT XML")]
)
def test_file_with_both_sides_is_refused_as_one_side(read_sides, text, name):
    with pytest.raises(UserError, match=f"is {name}, so it cannot be one side"):
        read_sides(text, text)


def test_sgml_sides_are_aligned_by_id_with_entities_resolved(read_sides):
    source = """<srcset><doc docid="a>b"><seg id=2>AT&T &copyright; x?a&copy=1</seg>
        <seg id=1>&amp;lt; <b>a</b></seg><seg id="3"/></doc></srcset>"""
    target = """<?xml version="1.0"?><!DOCTYPE mteval SYSTEM "mteval.dtd"><mteval>
        <refset refid="A"><doc docid="a>b"><seg id="1">f&#xFC;r &#252; &uuml;</seg>
        <seg id="2">b</seg><seg id="3">c</seg></doc></refset>
        <refset refid="B"><doc docid="a>b"><seg id="1">other</seg></doc></refset></mteval>"""
    assert read_sides(source, target) == [
        ("&lt; <b>a</b>", "für ü ü"),
        ("AT&T &copyright; x?a&copy=1", "b"),
        ("", "c"),
    ]
    assert [line for _, line in read_sides("a\nb\nc\n", target)] == ["für ü ü", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<seg id=1>a</seg>\n<seg id=2>b", "line 2: <seg> has no </seg>"),
        ("<seg id=1>a</seg><seg id=1>b</seg>", "segment 1 of document d twice"),
        ("<seg>a</seg>" * 4, "exceeds the limit of 3 segments"),
    ],
)
def test_invalid_sgml_is_refused(read_sides, monkeypatch, content, message):
    monkeypatch.setattr(segments, "MAX_LOADED_SEGMENTS", 3)
    with pytest.raises(UserError, match=message):
        read_sides(f"<srcset><doc docid=d>{content}", "a\nb\n")


def test_wmt_xml_gives_sources_with_their_first_reference(tmp_path):
    documents = [
        format_wmt_document("a", "abc", {"A": ["x", "", None], "B": ["other", "y", ""]}),
        format_wmt_document("b", "d"),
        format_wmt_document("c", "e", {"A": "z"}, attributes='testsuite="suite"'),
    ]
    path = write_wmt_xml(tmp_path / "test", documents)
    assert list(CorpusFile(path, "en", "de").read()) == [("a", "x"), ("b", "y")]
    assert list(CorpusFile(path, "de", "en").read()) == [("x", "a"), ("y", "b")]
    with pytest.raises(UserError, match="no references for en to cs; it has: en to de"):
        list(CorpusFile(path, "en", "cs").read())


def test_conllu_analyzer_requires_two_files(tmp_path):
    taggers = None, Tagger("de", "conllu", "1", False, False)
    with pytest.raises(UserError, match="requires a file for each side"):
        list(CorpusFile(tmp_path / "a.tsv", "en", "de").read(taggers))
