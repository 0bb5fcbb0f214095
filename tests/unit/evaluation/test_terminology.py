"""Counting glossary terms in translations."""

import json

import pytest
from msgspec.structs import astuple

from morphnmt import UserError, evaluate

from support.commands import run_command
from support.files import write_lines

GLOSSARY = {"nut": "Mutter", "offset wrench": "gekröpfter Schlüssel", "drum": "Trommel"}


@pytest.mark.parametrize(
    ("source", "reference", "hypothesis", "expected"),
    [
        ("A nut.", "Eine Mutter.", "Eine Nuss.", (1, 0, 1, 0, 0, 0)),
        ("A nut.", "Eine Nuss.", "Eine Mutter, eine Mutter.", (1, 1, 0, 0, 0, 0)),
        ("Nuts, a nut.", "Muttern, eine Mutter.", "Eine Mutter.", (2, 1, 2, 1, 1, 0)),
        ("The drums.", "Die Trommeln.", "DIE TROMMELN.", (1, 1, 1, 1, 1, 1)),
        ("The drum.", "Die Trommel.", "Die Bremstrommel.", (1, 0, 1, 0, 0, 0)),
        (
            "With offset wrenches.",
            "Mit gekröpften Schlüsseln.",
            "Mit gekröpfte Schlüssel.",
            (1, 1, 1, 0, 1, 0),
        ),
        ("<code>nut</code> {nut}", "Eine Mutter.", "Eine Mutter.", (0, 0, 0, 0, 0, 0)),
        ("<b>Offset</b> wrench", "Ja", "<b>Gekr&ouml;pfter</b> Schlüssel", (1, 1, 0, 0, 0, 0)),
        ("A dog.", "Eine Mutter.", "Eine Mutter.", (0, 0, 0, 0, 0, 0)),
    ],
)
def test_counts(source, reference, hypothesis, expected):
    (result,) = evaluate(
        source_lines=[source],
        reference_lines=[reference],
        hypothesis_lines=[hypothesis],
        glossary=GLOSSARY,
        source_language="en",
        language="de",
    )
    assert astuple(result.term_analysis) == expected


def test_command_prints_the_counts_and_checks_its_flags(tmp_path, capsys):
    flags = {
        "glossary": write_lines(tmp_path / "terms.tsv", ["dog\tpes"]),
        "source": write_lines(tmp_path / "source", ["I see a dog.", "A dog barks.", ""]),
        "reference": write_lines(tmp_path / "reference", ["Vidím psa.", "Pes štěká."]),
        "hypothesis": write_lines(tmp_path / "hypothesis", ["Vidím psa.", "Hafan štěká."]),
        "source_language": "en",
        "language": "cs",
    }
    run_command("evaluate", **flags)
    assert capsys.readouterr().out.splitlines()[2:] == [
        "Terms present: 1 of 2 (50.0%)",
        "In the reference's form: 1 of 2 (50.0%)",
        "Where that form is inflected: 1 of 1 (100.0%)",
    ]
    run_command("evaluate", **flags, json=True)
    assert json.loads(capsys.readouterr().out)["terms"]["same_inflection"] == 1
    with pytest.raises(UserError, match="--glossary requires"):
        run_command("evaluate", **flags | {"source": None})
    with pytest.raises(UserError, match="has 1 lines, but the references have 2"):
        run_command("evaluate", **flags | {"source": write_lines(tmp_path / "short", ["A dog."])})
