"""Converting Prague positional tags to features."""

import pytest

from morphnmt.morphology.analyzers.morphodita import parse_positional_tag
from morphnmt.morphology.tags import get_feature_tag

CONDITIONAL_TAGS = [f"Vc----------I{aggregate}-" for aggregate in "-csme"]


def convert_tag(tag, has_aggregates=True):
    return get_feature_tag(*parse_positional_tag(tag, has_aggregates))


@pytest.mark.parametrize(("position", "letter"), list(enumerate("ApFS1FS1P1AAIs1")))
def test_every_position_affects_the_tag(position, letter):
    base = "VB" + "-" * 13
    actual = convert_tag(base[:position] + letter + base[position + 1 :])
    assert actual.startswith(("<+VERB>", "<+ADJ>")) and actual != convert_tag(base)


def test_conditional_forms_have_distinct_tags():
    expected = ["<+VERB><Imp><c>", *(f"<+VERB><aggr:{letter}><Imp><c>" for letter in "csme")]
    assert list(map(convert_tag, CONDITIONAL_TAGS)) == expected


def test_earlier_tag_set_ignores_aggregates():
    actual = {convert_tag(tag, has_aggregates=False) for tag in CONDITIONAL_TAGS}
    assert actual == {"<+VERB><Imp><c>"}
