"""Real text through each interface, with trained models."""

import json

import pytest

from morphnmt import Translator

from support.commands import run_command
from support.files import write_lines
from support.inference import SOURCE, TRANSLATION

EXPECTED = {
    f"  {SOURCE} {SOURCE}\t😀": f"  {TRANSLATION} {TRANSLATION}\t😀",
    SOURCE.upper(): TRANSLATION.upper(),
    SOURCE.title(): TRANSLATION,
    "The <b>dog</b> sees <i>a cat</i>.": "Der <b>Hund</b> sieht <i>eine Katze</i>.",
    "* * *": "* * *",
}
LINES = list(EXPECTED)


@pytest.fixture(scope="module")
def translator(model_dir):
    return Translator.load(model_dir)


@pytest.mark.parametrize("name", ["transformer", "right_to_left_gru", "ensemble"])
def test_each_kind_of_model_restores_style_and_tags(name, model_dir, gru_dirs):
    directories = {
        "transformer": lambda: model_dir,
        "right_to_left_gru": lambda: gru_dirs[True],
        "ensemble": lambda: [model_dir, gru_dirs[False]],
    }
    assert Translator.load(directories[name]()).translate(LINES) == list(EXPECTED.values())


def test_export_restores_style_and_tags(model_dir, tmp_path):
    pytest.importorskip("ctranslate2")
    from morphnmt.export.translator import ExportedTranslator

    run_command("export", model_dir=model_dir, output_dir=tmp_path)
    translator = ExportedTranslator(tmp_path, intra_threads=1)
    assert translator.translate(LINES) == list(EXPECTED.values())
    (actual,) = translator.translate_with_checks([SOURCE])
    (expected,) = Translator.load(model_dir).translate_with_checks([SOURCE])
    # CTranslate2 masks the special tokens before the softmax.
    assert actual.log_probability == pytest.approx(expected.log_probability, abs=0.01)


def test_every_hypothesis_has_the_spans_and_the_score_of_its_pieces(translator):
    line = "The <b>dog</b> sees {name}. A cat sees 2,087 dogs."
    (hypotheses,) = translator.nbest([line], 5)
    assert all(
        x.text.count(span) == 1 for x in hypotheses for span in ("<b>", "</b>", "{name}", "2.087")
    )
    scores = translator.score([line] * 5, [x.pieces for x in hypotheses], pieces=True)
    assert all(
        score > x.log_probability - 1e-3 for score, x in zip(scores, hypotheses, strict=True)
    )


def test_command_writes_and_counts_flags(model_dir, tmp_path, capsys, caplog):
    input_path = write_lines(tmp_path / "input", [SOURCE, "The dog sees 2087 cats."])
    run_command("translate", model_dir=model_dir, input=input_path, json=True)
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["line"], first["text"], first["flags"]) == (0, TRANSLATION, [])
    # The synthetic corpus has no digits, so the number is inserted and flagged.
    assert "2087" in second["text"] and "changed_number" in second["flags"]
    assert "in 2 lines: 1 changed_number" in caplog.text


def test_command_can_keep_a_line_whole(model_dir, tmp_path, capsys):
    input_path = write_lines(tmp_path / "input", [f"{SOURCE} {SOURCE}"])
    for split_sentences in (True, False):
        run_command(
            "translate",
            model_dir=model_dir,
            input=input_path,
            json=True,
            split_sentences=split_sentences,
        )
        assert ("</s>" in json.loads(capsys.readouterr().out)["pieces"]) == split_sentences
