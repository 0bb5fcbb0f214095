import html.parser
import json
import os
from collections import Counter

from morphnmt.evaluation import comparison
from morphnmt.evaluation.report import LearningCurve
from morphnmt.evaluation.word_analysis import TrainingWords

from support.reports import MARKUP, build_report, compare_lines


class HtmlCollector(html.parser.HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.attributes, self.texts = Counter(), set(), []
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, value in attributes if value[:1] != "#"}

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def excerpts(self):
        return json.loads(next(text for text in self.texts if text.startswith('[{"test_set"')))


def test_html_escapes_text_and_loads_no_resources():
    results = compare_lines((MARKUP, [MARKUP]), [(MARKUP, [MARKUP])], sources=["<i>x</i>"])
    curve = LearningCurve("train", MARKUP, loss=[(0.5, 3), (1, 2)], dev_bleu=[])
    page = HtmlCollector(build_report("<b>50 % & more</b>", results, curves=[curve]).to_html())
    assert {MARKUP, "<b>50 % & more</b>"} <= set(page.texts)
    assert page.excerpts[0]["outputs"][0]["lines"] == [MARKUP]
    assert (page.tags["script"], page.tags["polyline"]) == (2, 2)
    assert not {"img", "i", "b", "link"} & page.tags.keys()
    assert not {"src", "href", "onerror"} & page.attributes


def test_html_has_novel_words_and_sentence_scores_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_EXCERPT_SIZE", 2)
    references, lines = ["Der Hund bellt.", "x", "y"], ["Der Hund bellt.", "z", "y"]
    words = TrainingWords(Counter(["der"]), "de")
    results = compare_lines(("news", references), [("a", lines)], training_words=words)
    (excerpt,) = HtmlCollector(build_report("", results).to_html()).excerpts
    assert (excerpt["total_count"], excerpt["references"]) == (3, [references[:2]])
    assert excerpt["outputs"][0]["novel_offsets"] == [[4, 9], [0]]
    assert excerpt["outputs"][0]["scores"] == [100, 0]


def test_html_explains_missing_analyses():
    document = build_report("", compare_lines(("news", ["a"]), [("a", ["a"])])).to_html()
    for text in ("No analyzer was available", "The training data is unknown", "known only for"):
        assert text in document


def test_undecodable_file_name_gives_valid_files(tmp_path):
    name = os.fsdecode(b"output\xff")
    build_report("", compare_lines(("news", ["a"]), [(name, ["a"])])).write_files(tmp_path)
    assert json.loads((tmp_path / "results.json").read_bytes())["results"][0]["system"] == name
    page = HtmlCollector((tmp_path / "report.html").read_text("utf-8"))
    assert page.excerpts[0]["outputs"][0]["label"] == name
