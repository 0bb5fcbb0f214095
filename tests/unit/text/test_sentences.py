"""Sentence boundaries, marked with | in the examples."""

import itertools

import pytest

from morphnmt.text.sentences import find_central_boundary, find_sentence_starts


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "A dog runs. |A cat sleeps!  |Why? |It is looking up. |Two men watch."),
        ("en", "He is next to Mrs. Green at 3 p.m. on Monday, in the U.S. Senate."),
        ("en", 'He said: "Go home. |It is late." |"Why?" she asked. |(Really.) |Yes.'),
        ("en", "a dog runs. |a cat sleeps."),
        ("en", "Open file.Name, then run it."),
        ("de", "Er kam am 3. Mai bzw. Juni. |Das 19. Jahrhundert endete 1900. |Der 1. FC gewann."),
        ("de", "Er wurde 25. |Dann ging er."),
        ("de-CH", "Er sagte: «Geh.» |Sie ging."),
        ("cs", "Je to tzv. Velká cena. |Přišel 3. května."),
        ("tr", "Dr. Ali geldi. |3. Ordu gitti."),
        ("zh", "你好。|我很好。"),
        ("xx", "One sentence. |Another one."),
    ],
)
def test_sentences_start_at_the_marks(language, text):
    expected = list(itertools.accumulate(map(len, text.split("|"))))[:-1]
    assert find_sentence_starts(text.replace("|", ""), language, ["Dann"].__contains__) == expected


@pytest.mark.parametrize(
    "text", ["Nach sehr langer Zeit,| da ging er dann heim, ja.", "one two| three four", "abc|def"]
)
def test_central_boundary_prefers_clauses_then_words(text):
    assert find_central_boundary(text.replace("|", "")) == text.index("|")
