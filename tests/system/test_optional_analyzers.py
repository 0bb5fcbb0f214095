"""The optional analyzers, with their real libraries, which .ci/install-analyzers installs."""

import hashlib
import json
import shutil

import pytest

from morphnmt import Pipeline, UserError
from morphnmt.morphology import analyzers
from morphnmt.morphology.analyzers.morphodita import OFFICIAL_MODEL
from morphnmt.morphology.tagging import select_taggers

from support.commands import run_expecting_error, run_subprocess
from support.czech import PAIRS, ROWS, format_conllu_row
from support.text_pipelines import (
    EDGE_CASE_LINES,
    GERMAN_SENTENCES,
    PAPER_SENTENCE,
    compute_round_trips,
    prepare_pairs,
)

UDPIPE_HEADER_BYTES = 27
CONDITIONAL_FORMS = {"by": "-", "bych": "c", "bys": "s", "bychom": "m", "byste": "e"}
"""Each form with the 14th position of its tag."""


def prepare_and_check_round_trips(directory, pairs, language, analyzer):
    """Returns the target pipeline that `prepare` fits on `pairs` with `analyzer`."""
    flags = {"target_lang": language, "representation": "lemma_tag", "analyzer": analyzer}
    target_pipeline = Pipeline.load(prepare_pairs(directory, pairs, **flags)).target
    for line in [*(target for _, target in pairs), *EDGE_CASE_LINES]:
        assert compute_round_trips(target_pipeline, line) == {line}
    return target_pipeline


@pytest.mark.parametrize(
    ("language", "line", "expected"),
    [
        ("de", PAPER_SENTENCE, "<+V><3><Sg><Pres><Ind> wollen <+ART><NoGend><Acc><Pl><St> die"),
        (
            "cs",
            "Děti nebyly v malé škole.",
            "v <+ADJ><Loc><Pos><Fem><Sing><Pos> malý <+NOUN><Loc><Fem><Sing> škola",
        ),
    ],
    ids=["de", "cs"],
)
def test_spacy_tags_and_lemmatizes(tmp_path, language, line, expected):
    pytest.importorskip(package := f"{language}_core_news_sm")
    target_pipeline = prepare_and_check_round_trips(
        tmp_path, [("x", line)], language, f"spacy:{package}"
    )
    assert expected in target_pipeline.encode(line, subwords=False)


def test_spacy_rejects_package_that_is_not_a_pipeline():
    pytest.importorskip("spacy")
    with pytest.raises(UserError, match="run python -m spacy download pytest"):
        analyzers.load_analyzer("spacy:pytest")


def test_smor_generates_unseen_irregular_forms(tmp_path):
    pytest.importorskip("dwdsmor")
    pairs = [("x", line) for line in GERMAN_SENTENCES]
    target_pipeline = prepare_and_check_round_trips(tmp_path, pairs, "de", "smor")
    assert "<+V><3><Sg><Pres><Ind> wollen" in target_pipeline.encode(PAPER_SENTENCE, subwords=False)
    tokens = (
        "so <+V><PPast> schweigen <+V><3><Sg><Past><Ind> denken <+NN><Neut><Dat><Pl><NA> Haus "
        "<+ADJ><Comp><NoGend><Gen><Pl><St> gut <+ADJ><Fem><Nom><Sg><Wk> hoch <+V><Inf><zu> anfangen"
    )
    expected = "So geschwiegen dachte Häusern besserer hohe anzufangen"
    assert target_pipeline.decode(tokens, subwords=False) == expected


@pytest.fixture(scope="module")
def czech_model(tmp_path_factory):
    """The path of a MorphoDiTa model, which is a UDPipe tagger without its header."""
    pytest.importorskip("ufal.morphodita")
    udpipe = pytest.importorskip("ufal.udpipe")
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    conditional_rows = [
        format_conllu_row(1, form, "být", "AUX", f"Vc----------I{aggregate}-") + "\n"
        for form, aggregate in CONDITIONAL_FORMS.items()
    ]
    reader.setText("\n".join([*ROWS, *conditional_rows * 5]) + "\n")
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.push_back(sentence)
    options = "iterations=3;use_features=0;provide_features=0"
    model = udpipe.Trainer.train(
        "morphodita_parsito", sentences, udpipe.Sentences(), "none", options, "none"
    )
    path = tmp_path_factory.mktemp("morphodita") / "toy.tagger"
    path.write_bytes(model[UDPIPE_HEADER_BYTES:])
    return path


def tag_conditional_forms(tagger):
    """Returns the tag of each of `CONDITIONAL_FORMS`."""
    lines = tagger.tag_lines(list(CONDITIONAL_FORMS), [None] * len(CONDITIONAL_FORMS))
    return [line.split("|")[1] for line in lines]


def test_morphodita_generates_each_conditional_form_from_its_tag(czech_model):
    (tagger,) = select_taggers(["cs"], [f"morphodita:{czech_model}"], [False], False)
    analyzer = analyzers.load_saved_analyzer(tagger.analyzer, tagger.version)
    actual = [analyzer.generate(tag, "být") for tag in tag_conditional_forms(tagger)]
    assert actual == list(CONDITIONAL_FORMS)


def test_morphodita_keeps_the_tags_of_format_4(czech_model):
    name = f"morphodita:{czech_model}"
    checksum = hashlib.sha256(czech_model.read_bytes()).hexdigest()[:16]
    (tagger,) = select_taggers(["cs"], [name], [False], False, stored_format=4)
    assert tagger.version == f"the MorphoDiTa model with SHA-256 {checksum}"
    assert set(tag_conditional_forms(tagger)) == {"<+VERB><Imp><c>"}
    saved_analyzer = analyzers.load_saved_analyzer(name, tagger.version)
    assert saved_analyzer.generate("<+VERB><Imp><c>", "být") in CONDITIONAL_FORMS
    assert saved_analyzer.generate("<+VERB><aggr:c><Imp><c>", "být") is None
    assert analyzers.load_analyzer(name).generate("<+VERB><aggr:c><Imp><c>", "být") == "bych"


def test_morphodita_generates_and_requires_the_same_model(tmp_path, czech_model):
    model_path = shutil.copy(czech_model, tmp_path / "model.tagger")
    pairs = [pair for pair in PAIRS if "sestra" not in pair[0]]
    target_pipeline = prepare_and_check_round_trips(
        tmp_path, pairs, "cs", f"morphodita:{model_path}"
    )
    dative = "<+NOUN><Dat><Fem><Sing><Pos><N>"
    assert f"{dative} matka" in target_pipeline.encode("žena dává matce kočku.", subwords=False)
    entry = json.loads((tmp_path / "data" / "manifest.json").read_text())["analyzers"]["target"]
    assert entry["generates"] and "SHA-256" in entry["version"]

    # Each process caches its analyzers, so the following checks need subprocesses.
    options = {"dir": tmp_path / "data", "side": "target", "stdin": f"{dative} sestra\n".encode()}
    options["env"] = {"XDG_DATA_HOME": str(tmp_path)}
    assert run_subprocess("decode", **options)[0] == "Sestře\n"

    model_path.unlink()
    error = run_expecting_error("decode", **options)
    assert entry["version"] in error and "morphnmt download morphodita" in error
    official_path = tmp_path / "morphnmt" / "morphodita" / OFFICIAL_MODEL
    official_path.parent.mkdir(parents=True)
    official_path.write_bytes(czech_model.read_bytes() + b"\0")
    assert "is installed" in run_expecting_error("decode", **options)
    shutil.copy(czech_model, official_path)
    assert run_subprocess("decode", **options)[0] == "Sestře\n"
