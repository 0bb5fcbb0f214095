"""Detection of protected spans."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.text.spans import SpanKind, mask_spans


def is_known(character):
    return len(character) == 1 and (character.isalpha() or character in ",.'\"-()!?:%$/")


@pytest.mark.parametrize(
    "span",
    [
        *(
            "https://example.org/a?b=1&amp;c=(2)",
            "www.example.com",
            "example.org/dog",
            "a.b+c@example.org",
        ),
        *(
            "{name}",
            "{{ user.name }}",
            "${HOME}",
            "%{count}",
            "{0}{1}",
            "%s",
            "%1$d",
            "%(name)s",
            "%.2f",
            "%1",
        ),
        *("<https://example.org>", "{h}:{m}", "$name", "<%= a %>", "{n, plural, one {# dog}}"),
        *("+420 777 123 456", "0800 123 456", "(555) 123-4567", "192.168.100.200", "v1.2.3"),
        *("550e8400-e29b-41d4-a716-446655440000", "src/main/dog.cpp", "Ctrl+C"),
        *(
            "%APPDATA%",
            "$HOME",
            "@user",
            "#topic",
            "C++",
            "user_id",
            "AT&amp;T",
            "`ls -l`",
            "notes.txt",
        ),
        *(
            "/usr/bin/env",
            "C:\\Temp\\a",
            "<name>",
            '<ph id="1">&lt;br&gt;</ph>',
            '<span translate="no">a b</span>',
        ),
    ],
)
def test_word_span_excludes_the_punctuation_around_it(span):
    for template in ("See {}.", "See ({}), now", "{} is here"):
        masked, _ = mask_spans(template.format(span), is_known)
        assert [(x.text, x.kind) for x in masked.spans] == [(span, SpanKind.WORD)]


@pytest.mark.parametrize(
    "text",
    ["It is 5% of 20%, so 100%sure.", "and/or $5, e.g. at 3 p.m.", "%1,250 or +5 of 1,000 000"],
)
def test_ordinary_text_has_no_span(text):
    assert mask_spans(text, is_known)[0].spans == []


@pytest.mark.parametrize(
    "span", ["👍🏽", "👨‍👩‍👧", "🇩🇪", "❤️", "1️⃣", "©", "&#8594;", ":-)", "<!-- a > b -->"]
)
def test_symbol_is_one_span(span):
    masked, _ = mask_spans(f"a {span} b", is_known)
    assert [(x.text, x.kind) for x in masked.spans] == [(span, SpanKind.POINT)]


@given(
    st.lists(
        st.text(max_size=3) | st.sampled_from(["<b>", "</b>", "<code>", "</code>", "{", "}", "*"])
    )
)
def test_masking_is_reversible(parts):
    line = "".join(parts).replace("&", "")
    assert mask_spans(line, is_known)[0].restore_spans() == line
