"""The guarantees of the front end, for a model that emits anything."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphnmt import Pipeline

from support.frontend import STATISTICS, DictionaryModel, RandomModel, create_pipeline

SPANS = ["https://example.org/a?b", "jo@example.org", "{name}", "%1$d", "&copy;", "😀", "→", "<x/>"]
WORDS = st.sampled_from(
    [
        *[
            "A",
            "a",
            "dog",
            "DOG",
            "RUNS",
            "Big",
            "sees",
            "with",
            "John",
            ".",
            ",",
            "!",
            "“",
            "”",
            "2",
            "&amp;",
            "<br/>",
            "é",
        ],
        "\t",
    ]
)


def enclose_text(children):
    return st.builds(
        lambda name, items, space: f"<{name}>{space.join(items)}</{name}>",
        st.sampled_from(["b", "i", "g", "p"]),
        st.lists(children, max_size=4),
        st.sampled_from([" ", ""]),
    )


MARKUP = st.lists(st.recursive(WORDS, enclose_text, max_leaves=12), max_size=12).map(" ".join)


@pytest.fixture(scope="module", params=["bpe", "segmentation", "lemma_tag", "lemma_tag_factored"])
def model(request, data_dirs):
    return RandomModel(Pipeline.load(data_dirs[request.param]))


def list_element_paths(line):
    """Returns how often each chain of nested element names occurs in the XML fragment `line`."""

    def iterate_paths(element, prefix):
        yield (path := f"{prefix}/{element.tag}")
        for child in element:
            yield from iterate_paths(child, path)

    return Counter(iterate_paths(ElementTree.fromstring(f"<line>{line}</line>"), ""))


@settings(max_examples=60)
@given(MARKUP)
def test_markup_stays_well_formed_with_the_same_nesting(model, line):
    for hypothesis in model.list_hypotheses(f"<p>{line}</p>", n_best=2):
        text = re.sub(r"[\x00-\x08\x0e-\x1f]", "", hypothesis.text)
        assert list_element_paths(text) == list_element_paths(f"<p>{line}</p>")


@settings(max_examples=60)
@given(st.lists(WORDS | st.sampled_from(SPANS) | st.integers(100, 999_999).map(str), max_size=25))
def test_spans_and_numbers_survive(model, words):
    line = " ".join(words)
    for hypothesis in model.list_hypotheses(line, n_best=2):
        assert all(hypothesis.text.count(span) == words.count(span) for span in [*SPANS, "\t"])
        assert all(word in hypothesis.text for word in words if word.isdigit() and word != "2")


@settings(max_examples=300)
@given(
    st.lists(st.text(max_size=4) | WORDS | st.sampled_from(["<b>", "</b>", "\ufffc", "*", "1.5"]))
)
def test_any_text_gives_one_line(parts):
    model = RandomModel(create_pipeline())
    for options in ({}, {"adapt_text": False}):
        assert len(f"{model.translate(''.join(parts), **options)}.".splitlines()) == 1
    assert all(len(ids) < 2 * STATISTICS.max_source_length for ids in model.inputs)


@pytest.mark.parametrize(
    "unit", ["A dog runs. ", "dog ", "<b>dog</b> ", "<b>", "{a} 1,000 ", "<!--", "a.", "{", "x"]
)
def test_model_input_is_linear_in_the_length_of_a_line(unit):
    def count_tokens(repeat_count):
        model = DictionaryModel()
        model.list_hypotheses(f"dog {unit * repeat_count} dog", n_best=3)
        return sum(map(len, model.inputs))

    assert count_tokens(400) <= 5 * count_tokens(100)
