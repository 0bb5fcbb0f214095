"""Translation with a glossary, by trained models."""

import json
import re
import shutil

import pytest

from morphnmt import Glossary, Term, Translator, UserError

from support.commands import run_command, run_subprocess
from support.configs import SHORT_TRAINING_XLA_ENVIRONMENT
from support.files import write_lines
from support.inference import SOURCE
from support.paths import FORMAT_2_DIRECTORY, FORMAT_5_DIRECTORY

LINES = ["The man helps a cat.", "The cats follow a cat.", "The man sees the horse."]
GLOSSARY = Glossary([Term("cat", "Miezi", inflect=False)], "en", "de")


@pytest.fixture(scope="module")
def hinted_model_dir(data_dirs, small_gin, build_once):
    """A factored model with the default hints, and the layers to follow them."""
    flags = {"data_dir": data_dirs["lemma_tag_factored"], "gin_file": small_gin, "epochs": 12}
    flags["gin_bindings"] = [
        "TransformerConfig.encoder_layers=2",
        "Recipe.composed_embeddings=False",
    ]

    def train_model(path):
        run_subprocess("train", **flags, model_dir=path, env=SHORT_TRAINING_XLA_ENVIRONMENT)

    return build_once("hinted_transformer", train_model)


def count_terms(outputs):
    return [len(re.findall(r"\bMiezi\b", output)) for output in outputs]


def test_command_uses_each_term_once_and_leaves_other_lines_unchanged(hinted_model_dir, tmp_path):
    flags = {"model_dir": hinted_model_dir, "input": write_lines(tmp_path / "input", LINES)}
    glossary = write_lines(tmp_path / "terms.csv", ["en,de", "cat,Fuchs"])
    run_command("translate", **flags, glossary=glossary, output=tmp_path / "output")
    outputs = (tmp_path / "output").read_text().splitlines()
    assert outputs[:2] == ["Der Mann hilft einem Fuchs.", "Die Füchse folgen einem Fuchs."]
    assert outputs[2:] == Translator.load(hinted_model_dir).translate(LINES[2:])
    run_command("translate", **flags, glossary=glossary, output=tmp_path / "n_best", nbest=3)
    entries = list(map(json.loads, (tmp_path / "n_best").read_text().splitlines()))
    assert all(re.search("F[uü]chs", entry["text"]) for entry in entries if entry["line"] < 2)
    assert len({(entry["line"], entry["pieces"]) for entry in entries}) == len(entries)
    with pytest.raises(UserError, match="--sample cannot be combined with --glossary"):
        run_command("translate", **flags, glossary=glossary, sample=True)


def test_each_line_can_have_its_own_glossary(hinted_model_dir):
    glossaries = [{"cat": "Tür"}, None, {"dog": "Lehrer"}]
    translator = Translator.load(hinted_model_dir)
    actual = translator.translate([SOURCE] * 3, glossary=glossaries)
    assert [re.findall("Tür|Lehrer", line) for line in actual] == [["Tür"], [], ["Lehrer"]]
    assert actual == [translator.translate([SOURCE], glossary=x)[0] for x in glossaries]


def test_model_without_hints_has_all_terms(model_dir):
    assert count_terms(Translator.load(model_dir).translate(LINES, glossary=GLOSSARY)) == [1, 2, 0]


def test_right_to_left_model_has_all_terms_even_with_beam_size_1(gru_dirs):
    outputs = Translator.load(gru_dirs[True]).translate(LINES[:2], 1, glossary=GLOSSARY)
    assert count_terms(outputs) == [1, 2]


def test_terms_join_the_shortlist(tmp_path):
    directory = shutil.copytree(FORMAT_2_DIRECTORY / "segmentation_de_en", tmp_path / "model")
    translator = Translator.load(directory, shortlist=True)
    (output,) = translator.translate(["Die Katze schläft."], glossary={"Katze": "Жук"})
    assert output.count("Жук") == 1


def test_factored_model_without_hints_keeps_the_plural_of_an_irregular_term():
    glossary = Glossary([Term("cat", "Kaktus", gender="m", forms="Plur=Kakteen")], "en", "de")
    translator = Translator.load(FORMAT_5_DIRECTORY / "transformer")
    for hypothesis in translator.nbest(["The dog sees the cats."], 5, glossary=glossary)[0]:
        assert "Kakteen" in hypothesis.text
