"""Training and translating with the morphological representations."""

import json
import re
import shutil

import pytest

from morphnmt import Pipeline, Translator, UserError
from morphnmt.evaluation.scores import Scorer
from morphnmt.morphology import analyzers
from morphnmt.morphology.analyzers.interface import Sentence

from support.commands import run_command, run_subprocess
from support.configs import DEFAULT_XLA_ENVIRONMENT
from support.czech import format_conllu_row
from support.files import read_directory, write_corpus, write_lines
from support.paths import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY

GERMAN_SOURCE_MODEL = FORMAT_2_DIRECTORY / "lemma_tag_de_en"


@pytest.fixture(scope="module")
def german_pairs():
    """German-English pairs that `GERMAN_SOURCE_MODEL` translates exactly."""
    expected = json.loads((FORMAT_2_DIRECTORY / "expected_pinned.json").read_bytes())
    return expected["models"][GERMAN_SOURCE_MODEL.name]["pairs"]


def write_conllu(path, lines):
    """Writes the built-in analyzer's analyses of `lines`, which end in a period, as CoNLL-U."""
    sentences = [Sentence([*line.removesuffix(".").split(), "."]) for line in lines]
    analyses = analyzers.load_analyzer("builtin").analyze(sentences)
    rows = []
    for sentence, words in zip(sentences, analyses, strict=True):
        for index, (token, word) in enumerate(zip(sentence.tokens, words, strict=True), 1):
            misc = "SpaceAfter=No" if index == len(words) - 1 else "_"
            columns = word.lemma, word.pos, word.fine_pos, word.features or "_", misc
            rows.append(format_conllu_row(index, token, *columns))
        rows.append("")
    return write_lines(path, rows)


def test_model_trained_on_segmented_targets_outputs_plain_text(
    tmp_path, data_dirs, corpus, small_gin
):
    flags = {"data_dir": data_dirs["segmentation"], "model_dir": tmp_path, "gin_file": small_gin}
    run_subprocess("train", **flags, epochs=12, env=DEFAULT_XLA_ENVIRONMENT)
    translator = Translator.load(tmp_path)
    assert translator.pipeline.target.encode("Kinder", subwords=False) == "Kind $$er"
    sources, references = zip(*corpus.test, strict=True)
    outputs = translator.translate(sources)
    assert not re.search("[@$#]", "".join(outputs))
    assert Scorer([references])(outputs)["bleu"].score > 50


def test_training_and_translating_into_german_load_no_analyzer(
    tmp_path, data_dirs, small_gin, monkeypatch
):
    data_directory = data_dirs["lemma_tag"]
    monkeypatch.setattr(analyzers, "load_analyzer", None)
    flags = {"data_dir": data_directory, "model_dir": tmp_path, "gin_file": small_gin}
    run_command("train", **flags, epochs=0.02)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["analyzers"]["target"]["name"] == "builtin"

    expected = json.loads((FORMAT_1_DIRECTORY / "expected.json").read_bytes())
    translator = Translator.load(FORMAT_1_DIRECTORY / "transformer")
    assert translator.pipeline.settings.representation == "lemma_tag"
    actual = translator.translate([source for source, _ in expected["pairs"]])
    assert actual == expected["transformer"]["translations"]


def test_raw_text_model_translates_the_sentences_of_a_treebank(tmp_path, german_pairs):
    sources, references = zip(*german_pairs, strict=True)
    flags = {"input": write_conllu(tmp_path / "input.conllu", sources), "output": tmp_path / "out"}
    run_command("translate", model_dir=GERMAN_SOURCE_MODEL, **flags)
    assert flags["output"].read_text().splitlines() == list(references)


def test_conllu_model_translates_text_with_a_sidecar(tmp_path, german_pairs):
    # The sidecar holds the analyses that the model was trained on, so its tagger can be replaced.
    model_directory = shutil.copytree(GERMAN_SOURCE_MODEL, tmp_path / "model")
    pipeline_path = model_directory / "pipeline" / "pipeline.json"
    content = json.loads(pipeline_path.read_bytes())
    content["source"]["tagger"] |= {"analyzer": "conllu", "version": "CoNLL-U"}
    pipeline_path.write_text(json.dumps(content))
    assert Pipeline.load(model_directory).source.tagger.requires_conllu

    sources, references = zip(*german_pairs, strict=True)
    flags = {"input": write_lines(tmp_path / "input.de", sources), "output": tmp_path / "out"}
    with pytest.raises(UserError, match=r"requires the sidecar file .*input\.de\.conllu"):
        run_command("translate", model_dir=model_directory, **flags)
    write_conllu(tmp_path / "input.de.conllu", sources)
    run_command("translate", model_dir=model_directory, **flags)
    assert flags["output"].read_text().splitlines() == list(references)


def test_lemma_tag_records_are_independent_of_workers_and_reuse(tmp_path, corpus):
    # Two chunks, the second of which has unseen sentences. Repeated sentences are fast to tag.
    pairs = corpus.train[:100] * 50 + corpus.train[100:400]
    flags = write_corpus(tmp_path, pairs, corpus.dev) | {"representation": "lemma_tag"}
    serial, parallel, reused = (tmp_path / name for name in ("serial", "parallel", "reused"))
    run_command("prepare", **flags, output_dir=serial, workers=1)
    summary, log = run_subprocess("prepare", **flags, output_dir=parallel, workers=2)
    run_command("prepare", **flags, output_dir=reused, reuse=serial, analyzer="builtin", workers=1)
    assert read_directory(serial) == read_directory(parallel) == read_directory(reused)
    assert log.count("Tagging the target: 2 of 2") == 1
    assert analyzers.load_analyzer("builtin").version in summary
