"""Glossary files, as users save them."""

import gzip
import re

import pytest

from morphnmt import Glossary, Term, UserError

TEXT = "brake drum, cactus, ABS"
PLAIN_TERMS = [Term("brake drum", "Bremstrommel"), Term("cactus", "Kaktus")]
FULL_TERMS = [
    Term("brake drum", "Bremstrommel", pos="noun", gender="f"),
    Term("cactus", "Kaktus", forms="Plur=Kakteen"),
    Term("ABS", "ABS", inflect=False),
]
TBX_2008 = """<?xml version="1.0"?><!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX"><text><body>
<termEntry><langSet xml:lang="fr"><tig><term>tambour</term></tig></langSet>
 <langSet xml:lang="en-US"><tig><term>brake drum</term></tig></langSet>
 <langSet xml:lang="de-DE">
  <tig><term>Trommel</term></tig>
  <ntig><termGrp><term>Brems<hi>trommel</hi></term>
   <termNote type="administrativeStatus">preferredTerm-admn-sts</termNote>
   <termNote type="partOfSpeech">noun</termNote>
   <termNote type="grammaticalGender">feminine</termNote></termGrp></ntig></langSet></termEntry>
<termEntry><langSet xml:lang="en"><tig><term>cactus</term></tig></langSet>
 <langSet xml:lang="de"><tig><term>Kaktee</term>
  <termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig></langSet>
</termEntry></body></text></martif>"""
TBX_2019 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="http://www.tbxinfo.net/ns/min"
 xmlns:basic="http://www.tbxinfo.net/ns/basic"><text><body><conceptEntry>
<langSec xml:lang="en"><termSec><term>drum</term></termSec>
 <termSec><term>brake drum</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Bremstrommel</term><min:partOfSpeech>noun</min:partOfSpeech>
 <basic:grammaticalGender>feminine</basic:grammaticalGender></termSec></langSec>
</conceptEntry></body></text></tbx>"""


def load_terms(directory, name, content):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [match.term for match in Glossary.load(path, "en", "de").find_terms(TEXT)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "brake drum\tBremstrommel\ncactus\tKaktus\n"),
        ("a.txt", "\ufeffbrake\xa0drum \t Brems\xadtrommel\r\n\r\ncactus\tKaktus\t\r\n"),
        ("a.txt", "brake drum\tBremstrommel\r\ncactus\tKaktus".encode("utf-16")),
        ("a.tsv.gz", gzip.compress(b"brake drum\tBremstrommel\ncactus\tKaktus\n")),
        ("a.tsv", "brake drum\tBremstrommel\ncactus\tKaktus\nBrake-Drum\tBremstrommel\n"),
        ("a.csv", '"brake drum","Bremstrommel"\ncactus,Kaktus\n'),
        ("a.csv", "reference,Quelle\nbrake drum,Bremstrommel\ncactus,Kaktus\n"),
        ("a.csv", "Term,Translation\nbrake drum,Bremstrommel\ncactus,Kaktus\n"),
        ("a.csv", "sep=;\nDeutsch;English;Note\nBremstrommel;brake drum;x\nKaktus;cactus;\n"),
    ],
)
def test_table_variants_give_the_same_terms(tmp_path, name, content):
    assert load_terms(tmp_path, name, content) == PLAIN_TERMS


@pytest.mark.parametrize(
    "content",
    [
        "brake drum\tBremstrommel\tf\tnoun\ncactus\tKaktus\tPlur=Kakteen\nABS\tABS\tinvariant\n",
        "Gender\tsource\ttarget\tPart of speech\tforms\tinflect\tdefinition\n"
        "Feminine\tbrake drum\tBremstrommel\tNOUN\t\t\tA part\n"
        "\tcactus\tKaktus\t\tPlur=Kakteen\tyes\n\tABS\tABS\t\t\tFALSE\n",
    ],
)
def test_optional_columns_are_read_with_and_without_a_header(tmp_path, content):
    assert load_terms(tmp_path, "a.tsv", content) == FULL_TERMS


@pytest.mark.parametrize(("name", "content"), [("a.tbx", TBX_2008), ("a.xml", TBX_2019)])
def test_tbx_gives_the_preferred_target_with_its_properties(tmp_path, name, content):
    assert load_terms(tmp_path, name, content) == FULL_TERMS[:1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\nbrake drum Bremstrommel\n", "line 2: expected at least 2 cells separated by tabs"),
        ("a\tb\nnut\t\n", "line 2: the target term must have a letter or a digit"),
        ("nut\tMutter\tsee page 3\n", "line 1: 'see page 3' is not a part of speech"),
        ("nut\tMutter\tPlural Muttern=\n", "line 1: a form must look like Gen,Plur=WORD"),
        ("nut\tMutter\tMany=Muttern\n", "line 1: a feature must be one of"),
        ("en\tde\tgender\nnut\tMutter\tw\n", "line 2: gender must be one of masculine, feminine"),
        ("en\tde\tinflect\nnut\tMutter\tmaybe\n", "line 2: inflect must be yes or no"),
        ("en\tde\nnut\tMutter\tf\n", "line 2: expected 2 cells"),
        ("en\tfr\nnut\técrou\n", "line 1: expected columns for en and de"),
        (f"nut\t{'x' * 201}\n", "line 1: the target term exceeds 200 characters"),
        ("nut\tMutter\na\tb\nNut\tNuss\n", "lines 1 and 3: the source term 'nut' has conflicting"),
        (
            "nut\tMutter\tf\nnut\tMutter\tm\n",
            "lines 1 and 2: the source term 'nut' has conflicting",
        ),
        ("bank\tBank\tPlur=Banken, Bänke\n", "line 1: a form must be the head word or"),
        ("de\tgender\ten\tgender\nMutter\tf\tnut\t\n", "line 1: two columns have gender"),
        ("\n", "has no terms"),
        (TBX_2019.replace('"de"', '"fr"'), "has no concept with terms in both en and de"),
        ("<tmx><body/></tmx>", "is TMX; a glossary must be TSV, CSV or TBX"),
    ],
)
def test_invalid_file_is_refused_with_its_name_and_lines(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"terms\.tsv.* {re.escape(message)}"):
        load_terms(tmp_path, "terms.tsv", content)
