"""Training and translation with the `lemma_tag_factored` representation."""

import re
import shutil

import numpy as np
import pytest

from morphnmt import Translator, UserError
from morphnmt.inference import shortlist_fitting

from support.commands import run_command
from support.configs import SMALL_GRU_GIN, SMALL_TRANSFORMER_GIN
from support.files import write_corpus, write_lines
from support.inference import compute_bleu

MARKUP_PATTERN = re.compile(r"[<>\[\]@#|]")
NARROW_TRANSFORMER_GIN = f"""{SMALL_TRANSFORMER_GIN}
TransformerConfig.width = 32
TransformerConfig.feed_forward = 64
TransformerConfig.heads = 2
TransformerConfig.dropout = 0
Recipe.learning_rate = 0.02
"""
NARROW_GRU_GIN = f"""{SMALL_GRU_GIN}
GruConfig.embedding = 16
GruConfig.hidden = 16
GruConfig.attention = 16
"""


def translate_and_check_nbest(translator, sources):
    """Checks 5-best lists against forced decoding, and returns each source's best translation."""
    nbest_lists = translator.nbest(sources, 5)
    hypotheses = [hypothesis for nbest in nbest_lists for hypothesis in nbest]
    assert not any(MARKUP_PATTERN.search(hypothesis.text) for hypothesis in hypotheses)
    assert all("|<+" in nbest[0].pieces for nbest in nbest_lists)
    scores = translator.score(
        [source for source in sources for _ in range(5)],
        [x.pieces for x in hypotheses],
        pieces=True,
    )
    np.testing.assert_allclose(scores, [x.log_probability for x in hypotheses], atol=1e-4)
    return [nbest[0].text for nbest in nbest_lists]


@pytest.fixture(scope="module")
def data_dir(data_dirs):
    return data_dirs["lemma_tag_factored"]


@pytest.fixture(scope="module")
def transformer_gin(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("gin") / "narrow.gin", [NARROW_TRANSFORMER_GIN])


@pytest.fixture(scope="module")
def transformer_dir(data_dir, transformer_gin, build_once):
    flags = {"data_dir": data_dir, "gin_file": transformer_gin, "epochs": 12}
    return build_once(
        "factored_transformer", lambda path: run_command("train", **flags, model_dir=path)
    )


@pytest.fixture(scope="module")
def right_to_left_gru_dir(data_dir, tmp_path_factory, build_once):
    """A briefly trained GRU. Its tests check consistency, and not translation quality."""
    gin_file = write_lines(tmp_path_factory.mktemp("gin") / "gru.gin", [NARROW_GRU_GIN])
    flags = {"data_dir": data_dir, "gin_file": gin_file, "epochs": 2, "right_to_left": True}
    return build_once("factored_gru", lambda path: run_command("train", **flags, model_dir=path))


@pytest.fixture(scope="module")
def short_pairs(corpus):
    """Test pairs of similar length, so that decoding compiles few shapes."""
    return [pair for pair in corpus.test if len(pair[0]) < 45][:12]


@pytest.fixture(scope="module")
def sources(short_pairs):
    return [source for source, _ in short_pairs]


@pytest.fixture(scope="module")
def references(short_pairs):
    return [reference for _, reference in short_pairs]


def test_transformer_is_accurate_and_matches_forced_decoding(transformer_dir, sources, references):
    translations = translate_and_check_nbest(Translator.load(transformer_dir), sources)
    assert compute_bleu(translations, references) > 90


def test_right_to_left_gru_matches_forced_decoding(right_to_left_gru_dir, sources):
    translate_and_check_nbest(Translator.load(right_to_left_gru_dir), sources[:1])


def test_top_1_sampling_equals_greedy_decoding(transformer_dir, sources):
    translator = Translator.load(transformer_dir)
    assert translator.sample(sources, top_k=1) == translator.translate(sources, beam_size=1)


def test_reranker_scores_tagged_hypotheses(transformer_dir, right_to_left_gru_dir, sources):
    translator = Translator.load(transformer_dir, rerank_with=right_to_left_gru_dir, rerank_share=1)
    (hypotheses,) = translator.nbest(sources[:1], 5)
    pieces = [hypothesis.pieces for hypothesis in hypotheses]
    log_probabilities = Translator.load(right_to_left_gru_dir).score(sources[:1] * 5, pieces, True)
    expected = np.divide(log_probabilities, [len(x.split()) + 1 for x in pieces])
    np.testing.assert_allclose([x.score for x in hypotheses], expected, atol=1e-4)


def test_int8_translations_are_accurate(transformer_dir, sources, references):
    translations = Translator.load(transformer_dir, precision="int8").translate(sources)
    assert compute_bleu(translations, references) > 90


def test_shortlist_preserves_tags(transformer_dir, data_dir, sources, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist_fitting, "_MIN_COMMON_COUNT", 64)
    monkeypatch.setattr(shortlist_fitting, "_IDS_PER_TOKEN", 8)
    monkeypatch.setattr(shortlist_fitting, "_MAX_MISSED_FRACTION", 0)  # keeps that count
    model_dir = shutil.copytree(transformer_dir, tmp_path / "model")
    run_command("shortlist", model_dir=model_dir, data_dir=data_dir)
    actual = Translator.load(model_dir, shortlist=True).translate(sources)
    assert compute_bleu(actual, Translator.load(model_dir).translate(sources)) > 90


def test_source_tags_determine_the_translation_and_are_never_generated(tmp_path, transformer_gin):
    # The sources of each noun have the same lemmas, and differ only in their tags.
    pairs = [
        ("Der Hund.", "The dog."),
        ("Die Hunde.", "The dogs."),
        ("Der Vogel.", "The bird."),
        ("Die Vögel.", "The birds."),
    ]
    flags = write_corpus(tmp_path, pairs * 20, pairs) | {"source_lang": "de", "target_lang": "en"}
    flags["gin_file"] = "no_cleaning"
    data_dir, model_dir = tmp_path / "data", tmp_path / "model"
    run_command(
        "prepare", **flags, output_dir=data_dir, representation="lemma_tag_factored", vocab_size=300
    )
    run_command(
        "train", data_dir=data_dir, model_dir=model_dir, gin_file=transformer_gin, epochs=60
    )
    translator = Translator.load(model_dir)
    sources, references = zip(*pairs, strict=True)
    assert len({re.sub(r"\|\S+", "", translator.pipeline.source.encode(x)) for x in sources}) == 2
    nbest_lists = translator.nbest(sources, 5)
    assert tuple(nbest[0].text for nbest in nbest_lists) == references
    assert not any("|<+" in hypothesis.pieces for nbest in nbest_lists for hypothesis in nbest)


def test_export_rejects_factored_models(transformer_dir, tmp_path):
    pytest.importorskip("ctranslate2")
    with pytest.raises(UserError, match="factored tags"):
        run_command("export", model_dir=transformer_dir, output_dir=tmp_path)
