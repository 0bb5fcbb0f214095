"""The round-trip guarantee of every representation, and the shared stages."""

import shutil
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphnmt import Pipeline, UserError
from morphnmt.pipeline.representations import REPRESENTATIONS
from morphnmt.text.lines import normalize_line

from support.text_pipelines import (
    EDGE_CASE_LINES,
    TEXT_STRATEGY,
    compute_round_trips,
    prepare_pairs,
)


@pytest.fixture(scope="module", params=list(REPRESENTATIONS))
def language_pipeline(request, data_dirs):
    return Pipeline.load(data_dirs[request.param]).target


@pytest.fixture(scope="module")
def bpe_pipeline(data_dirs):
    return Pipeline.load(data_dirs["bpe"]).target


def test_edge_cases_round_trip(language_pipeline):
    for line in EDGE_CASE_LINES:
        assert compute_round_trips(language_pipeline, line) == {line}


@settings(max_examples=500)
@given(TEXT_STRATEGY)
def test_round_trip_equals_normalization(language_pipeline, text):
    expected = " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())
    assert compute_round_trips(language_pipeline, text) == {expected}


@pytest.mark.parametrize("representation", list(REPRESENTATIONS))
def test_edge_cases_round_trip_after_fitting_on_them(tmp_path, representation):
    pairs = [(line, line) for line in EDGE_CASE_LINES] * 30
    language_pipeline = Pipeline.load(
        prepare_pairs(tmp_path, pairs, representation=representation)
    ).target
    for line in [*EDGE_CASE_LINES, "".join(EDGE_CASE_LINES)]:
        assert compute_round_trips(language_pipeline, line) == {line}


def test_equivalent_unicode_gets_the_same_ids(language_pipeline):
    assert language_pipeline.to_ids(
        unicodedata.normalize("NFD", "příliš")
    ) == language_pipeline.to_ids("příliš")
    assert language_pipeline.to_ids("3.\u00a0Mai") == language_pipeline.to_ids("3. Mai")


@given(st.data())
def test_any_ids_decode_to_one_normalized_line(language_pipeline, data):
    text = language_pipeline.from_ids(
        data.draw(st.lists(st.integers(0, len(language_pipeline.subwords) - 1)))
    )
    assert text == normalize_line(text) and "</s>" not in text and "<unk>" not in text


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("der Hund##", "Der Hund"),
        ("@. der @-@", ". Der-"),
        ("der #keep Hund #keep", "Der Hund"),
        ("der #keep## Hund", "Der Hund"),
        ("#keep #keep der", "der"),
        ("der <0xC3> <0x0A> Hund", "Der Hund"),
        ("@ ## #keep", ""),
    ],
)
def test_malformed_tokens_decode_to_plain_text(bpe_pipeline, tokens, expected):
    assert bpe_pipeline.decode(tokens) == expected


def test_shared_stage_markers_are_in_the_vocabulary(bpe_pipeline):
    assert bpe_pipeline.subwords.markers == {"@-@", "#keep"}


def test_encode_returns_one_token_per_id(bpe_pipeline):
    line = "Der Nebenerwerbslandwirt lacht 😀."
    assert "## " in bpe_pipeline.encode(line)
    assert len(bpe_pipeline.encode(line).split()) == len(bpe_pipeline.to_ids(line))


def test_pretokenized_input_is_unchanged(data_dirs):
    language_pipeline = Pipeline.load(data_dirs["pretokenized"]).target
    assert language_pipeline.encode("Der Hau@@ s, x##") == "Der Hau@@ s, x##"
    assert len(language_pipeline.to_ids("Der Hund sieht den Mann")) == 5


def test_gin_file_selects_moses_tokenizer(tmp_path, corpus):
    language_pipeline = Pipeline.load(
        prepare_pairs(tmp_path, corpus.train[:100], gin_file="moses")
    ).source
    line = "The dog's well-known toy, R&B."
    assert (
        language_pipeline.encode(line, subwords=False) == "the dog 's well @-@ known toy , R & B."
    )
    assert (
        language_pipeline.decode(language_pipeline.encode("The dog's well-known toy."))
        == "The dog's well-known toy."
    )


@pytest.mark.parametrize("name", ["subwords.model", "pipeline.json"])
def test_corrupt_pipeline_error_names_the_file(tmp_path, data_dirs, name):
    path = shutil.copytree(data_dirs["bpe"], tmp_path / "data") / "pipeline" / name
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match=f"{name} is corrupt"):
        Pipeline.load(tmp_path / "data")
