"""Drives the HTML report in headless Chromium."""

from collections import Counter

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from morphnmt.evaluation.report import LearningCurve
from morphnmt.evaluation.word_analysis import TrainingWords
from morphnmt.morphology.analyzers import find_shipped_analyzer

from support.browser import has_chromium, start_browser
from support.reports import MARKUP, build_report, compare_lines

pytestmark = pytest.mark.skipif(not has_chromium(), reason="run .ci/install-chromium")

HOSTILE_TEXT = f"{MARKUP} {{{{ 7 * 7 }}}} ${{x}} \\u0041 ]]> \u202e \x00 \x1b 𝒳"
# The emoji is one code point in Python, and two code units in JavaScript.
REFERENCES = ["😀 Er spielt mit den Kindern.", "Die Katze schläft im Haus.", HOSTILE_TEXT]
BASELINE = ["😀 Er spielt mit den Kindern.", "Die Maus rennt.", HOSTILE_TEXT]
SYSTEM = ["😀 Er spielt mit dem Kind.", "Die Katze schläft im Garten.", HOSTILE_TEXT]


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    words = TrainingWords(Counter("er spielt mit den kind die katze schläft im".split()), "de")
    short = compare_lines(
        (MARKUP, REFERENCES),
        [("baseline", BASELINE), (MARKUP, SYSTEM)],
        find_shipped_analyzer("de"),
        words,
        sources=["He plays with the children.", "The cat sleeps in the house.", HOSTILE_TEXT],
    )
    lines = [f"Satz {number}" for number in range(1, 121)]
    long = compare_lines(("long", lines), [("baseline", lines), (MARKUP, lines), ("third", lines)])
    curves = [LearningCurve(MARKUP, MARKUP, [(0.5, 3), (1, 2)], [])]
    directory = tmp_path_factory.mktemp("report")
    build_report(MARKUP, short, long, note=MARKUP, curves=curves).write_files(directory)
    return (directory / "report.html").as_uri()


@pytest.fixture
def page(browser, report_url):
    browser.get(report_url)
    yield browser
    assert browser.get_log("browser") == []  # no script error and no blocked request


def get_texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)"
    return page.execute_script(script, selector)


def get_sentence_numbers(page):
    return [int(text.split()[1].strip(",")) for text in get_texts(page, ".sentence caption")]


def select_option(page, name, value):
    Select(page.find_element(By.NAME, name)).select_by_value(value)


def test_hostile_text_stays_text(page):
    assert get_texts(page, ".sentence:last-child .text") == [HOSTILE_TEXT] * 4
    assert page.title == MARKUP
    for selector in ("h1", "pre", "h3", "#scores .label", ".sentence .label", "option", "g title"):
        assert MARKUP in get_texts(page, selector), selector
    assert page.execute_script("return [window.injected, document.images.length]") == [None, 0]
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_sentences_sort_by_score_difference(page):
    assert get_sentence_numbers(page) == [1, 2, 3]
    for order, expected in (("gain", [2, 3, 1]), ("loss", [1, 3, 2])):
        select_option(page, "order", order)
        assert get_sentence_numbers(page) == expected
    select_option(page, "baseline", MARKUP)
    assert get_sentence_numbers(page) == [1, 2, 3]


def test_sentences_filter_by_difference_feature_and_text(page):
    page.find_element(By.NAME, "minDifference").send_keys("1")
    assert get_sentence_numbers(page) == [1, 2]
    select_option(page, "feature", "number")
    assert get_sentence_numbers(page) == [1]
    page.find_element(By.NAME, "query").send_keys("GARTEN")
    assert get_texts(page, "#status") == ["No matching sentences"]
    select_option(page, "feature", "")
    assert get_sentence_numbers(page) == [2]


def test_differences_wrong_forms_and_novel_words_are_marked(page):
    system_row = ".sentence:nth-child({}) tr:last-child .{}".format
    assert get_texts(page, system_row(1, "inflection")) == ["dem", "Kind"]
    tooltip = page.find_elements(By.CSS_SELECTOR, ".text .inflection")[1].get_attribute("title")
    assert tooltip == "Reference: Kindern\nnumber: Sing instead of Plur"
    assert get_texts(page, system_row(1, "novel")) == ["dem"]
    assert get_texts(page, system_row(2, "different")) == ["Garten"]
    select_option(page, "comparand", "baseline")
    assert get_texts(page, system_row(2, "different")) == ["Katze", "schläft", "im", "Garten"]


def test_pages_cover_all_sentences_of_another_test_set(page):
    select_option(page, "testSet", "long")
    select_option(page, "scope", "all")
    assert get_texts(page, ".sentence:first-child .label") == [
        *("Reference", "baseline", MARKUP, "third")
    ]
    numbers, button = get_sentence_numbers(page), page.find_element(By.ID, "next")
    while button.is_enabled():
        button.click()
        numbers += get_sentence_numbers(page)
    assert numbers == list(range(1, 121))
    assert get_texts(page, "#status") == ["101–120 of 120 sentences"]
