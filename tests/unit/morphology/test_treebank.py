"""Reading treebanks as examples, and scoring analyses against them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt.errors import UserError
from morphnmt.morphology.accuracy import compute_accuracies
from morphnmt.morphology.treebank import read_treebank, remove_compound_marks
from morphnmt.morphology.words import Word

from support.czech import format_conllu_row as format_row

NOUN_ROW = format_row(9, "ev", "ev", "NOUN", features="Case=Nom")


def read_sentence(directory, *rows):
    """Returns the sentence of `rows`, without the final noun that makes it a valid treebank."""
    path = directory / "a.conllu"
    path.write_text("\n".join([*rows, NOUN_ROW]) + "\n")
    ((words, tokens),) = read_treebank(path)
    return words[:-1], tokens[:-1]


@pytest.mark.parametrize(
    ("form", "lemma", "expected"),
    [
        ("kesämekon", "kesä#mekko", "kesämekko"),
        ("EU-jäsenmaissa", "EU#jäsen#maa", "EU-jäsenmaa"),
        ("raudteed", "raud_tee", "raudtee"),
        ("x_0", "x_0", "x_0"),
        ("C#:lla", "C#", "C#"),
    ],
)
def test_compound_marks_are_removed(form, lemma, expected):
    assert remove_compound_marks(form, lemma) == expected


def test_clitic_becomes_a_feature_layer_of_its_host(tmp_path):
    words, tokens = read_sentence(
        tmp_path,
        format_row("1-2", "evdeydim"),
        format_row(1, "evde", "ev", "NOUN", features="Case=Loc|Person=3"),
        format_row(2, "ydim", "y", "AUX", features="Person=1|Tense=Past"),
    )
    assert [form for form, _ in words] == ["evde", "ydim"]
    features = "Case=Loc|Person=3|Person[aux]=1|Tense[aux]=Past"
    assert tokens == [("evdeydim", Word("ev", "NOUN", features))]


def test_contraction_has_only_its_parts_of_speech(tmp_path):
    _, tokens = read_sentence(
        tmp_path,
        format_row("1-2", "im"),
        format_row(1, "in", "in", "ADP"),
        format_row(2, "dem", "der", "DET", features="Case=Dat"),
    )
    assert tokens == [("im", Word("im", "X", "", "ADP+DET"))]


def test_tokens_that_we_split_or_join_get_no_lemma(tmp_path):
    _, tokens = read_sentence(
        tmp_path,
        format_row(1, "Van'da", "Van", "PROPN", features="Case=Loc"),
        format_row(2, "EU", "EU", "PROPN", misc="SpaceAfter=No"),
        format_row(3, "-", "-", "PUNCT", misc="SpaceAfter=No"),
        format_row(4, "Staaten", "Staat", "NOUN", features="Number=Plur"),
        format_row(5, "10 000", "10 000", "NUM"),
    )
    assert tokens == [
        ("Van", Word("", "PROPN")),
        ("'", Word("", "PUNCT")),
        ("da", Word("", "PROPN")),
        ("EU-Staaten", Word("", "NOUN", "Number=Plur")),
        ("10", Word("", "NUM")),
        ("000", Word("", "NUM")),
    ]


def test_number_placeholder_becomes_a_digit(tmp_path):
    rows = format_row(1, "#", "&camount;", "NUM"), format_row(2, "#", "#", "SYM")
    words, tokens = read_sentence(tmp_path, *rows)
    assert [form for form, _ in [*words, *tokens]] == ["#", "#", "0", "#"]


def test_misspelled_word_keeps_its_tag_but_not_its_lemma(tmp_path):
    row = format_row(1, "Huas", "Haus", "NOUN", features="Case=Nom|Typo=Yes")
    assert read_sentence(tmp_path, row)[0] == [("Huas", Word("", "NOUN", "Case=Nom"))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (format_row(1, "ev", pos="NOUN", features="Case=Nom"), r"no lemmas \(column LEMMA\),"),
        (format_row(1, "ev", "ev", "NOUN"), r"no features \(column FEATS\),"),
        (format_row(1, "ev"), "no lemmas .* and no parts of speech .* and no features"),
        (format_row(1, "_", "ev", "NOUN", features="Case=Nom"), r"no word forms \(column FORM\),"),
        ("# text = ev", "no sentences"),
    ],
)
def test_missing_annotation_is_refused_by_name(tmp_path, row, message):
    (path := tmp_path / "a.conllu").write_text(row + "\n")
    with pytest.raises(UserError, match=rf"a\.conllu has {message}"):
        read_treebank(path)


def test_accuracies_cover_the_words_that_they_apply_to():
    gold = [
        ("İşte", Word("İş", "NOUN", "Case=Loc|Number=Sing")),
        ("kesämekko", Word("kesä#mekko", "NOUN", "Case=Nom")),
        ("iyi", Word("iyi", "ADJ")),
        (".", Word(".", "PUNCT")),
    ]
    predicted = [
        Word("iş", "NOUN", "Case=Loc|Number=Plur"),
        Word("kesämekko", "PROPN", "Case=Nom|Number=Sing"),
        Word("iy", "ADJ"),
        Word("", "PUNCT"),
    ]
    expected = {"parts_of_speech": 75, "tags": 50, "features": 50, "lemmas": 66.67}
    assert compute_accuracies([gold], [predicted], "tr") == expected
    assert set(compute_accuracies([gold[3:]], [predicted[3:]], "tr")) == {"parts_of_speech", "tags"}


FORMS = st.lists(st.sampled_from([*"aä1.,-@#' \u0301", "&nbsp;", "&#39;", "&at;"]), min_size=1).map(
    "".join
)


@given(st.lists(st.tuples(FORMS, st.sampled_from(["_", "SpaceAfter=No"])), max_size=5))
def test_every_token_of_any_sentence_gets_an_analysis(tmp_path_factory, forms):
    rows = [format_row(i, x, "a", "X", misc=misc) for i, (x, misc) in enumerate(forms, 1)]
    path = tmp_path_factory.mktemp("treebank") / "a.conllu"
    path.write_text("\n".join([*rows, NOUN_ROW]) + "\n")
    ((_, tokens),) = read_treebank(path)
    assert tokens[-1][0].endswith("ev") and tokens[-1][1].features == "Case=Nom"
    assert all(word.pos != "NOUN" for _, word in tokens[:-1])
