"""Data directories of the `lemma_tag_factored` representation, whose tags are token factors."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphnmt import Pipeline, UserError
from morphnmt.formats.tokens import join_factors, split_factors
from morphnmt.input_pipeline.data_directory import DataDirectory

from support.text_pipelines import run_filter

LINE = "Die Hunde sehen Raubfische."


@pytest.fixture(scope="module")
def data_dir(data_dirs):
    return data_dirs["lemma_tag_factored"]


@pytest.fixture(scope="module")
def target_pipeline(data_dir):
    return Pipeline.load(data_dir).target


def test_tags_add_no_tokens_to_the_sequence(data_dirs, target_pipeline):
    interleaved_line = Pipeline.load(data_dirs["lemma_tag"]).target.encode(LINE, subwords=False)
    assert target_pipeline.encode(LINE, subwords=False) == interleaved_line
    subwords = target_pipeline.subwords
    subword_ids = [
        split_factors(token_id, len(subwords))[0] for token_id in target_pipeline.to_ids(LINE)
    ]
    assert subword_ids == subwords.to_ids(re.sub(r"<\S+ ", "", interleaved_line))


def test_encode_appends_each_tag_to_its_last_subword_and_decode_inverts_it(data_dir):
    encoded = run_filter("encode", dir=data_dir, side="target", stdin=LINE)
    assert re.fullmatch(r"\S+\|<\+ART>\S+ Hund\|<\+NN>\S+ .*## \w+\|<\+NN>\S+ @\.\n", encoded)
    assert run_filter("decode", dir=data_dir, side="target", stdin=encoded) == f"{LINE}\n"


def test_tfrecords_preserve_tags(data_dir, target_pipeline):
    dev_set = DataDirectory.open(data_dir).read_dev_set()
    decoded_lines = [target_pipeline.from_ids(ids) for ids in dev_set.ids.target]
    assert decoded_lines == [target for _, target in dev_set.text]


@given(data=st.data())
def test_any_token_sequence_decodes_and_round_trips_through_pieces(target_pipeline, data):
    subwords = target_pipeline.subwords
    factors = st.tuples(st.integers(3, len(subwords) - 1), st.integers(0, len(subwords.tags)))
    ids = [join_factors(*pair, len(subwords)) for pair in data.draw(st.lists(factors))]
    text = target_pipeline.from_ids(ids)
    assert not any(tag in text for tag in subwords.tags)
    assert subwords.read_pieces(subwords.write_pieces(ids)) == ids


def test_unknown_tag_and_tagged_eos_are_rejected(target_pipeline):
    subwords = target_pipeline.subwords
    with pytest.raises(UserError, match=re.escape("<+Unknown>")):
        subwords.read_pieces("▁Hund|<+Unknown>")
    with pytest.raises(UserError, match=r"</s>.* tag"):
        subwords.read_pieces(f"</s>|{subwords.tags[0]}")
