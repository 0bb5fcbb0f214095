"""Lemma hints in training pairs."""

import re

import numpy as np
import pytest

from morphnmt.corpora.synthetic_lexicon import ANIMATE_NOUNS
from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.glossary.hints import HintWriter
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.hint_sampling import HintSampler

HINT = re.compile(r"<0xFD> (.*?) <0xFE> (.*?) <0xFF>")
LEMMA_BY_SOURCE = {
    source: noun.singular
    for noun in ANIMATE_NOUNS
    for source in (noun.english, noun.english_plural)
}


@pytest.fixture(scope="module", params=["bpe", "segmentation", "lemma_tag", "lemma_tag_factored"])
def data(request, data_dirs):
    return DataDirectory.open(data_dirs[request.param])


def add_hints(data, max_length=200, seed=0, pairs=None):
    pairs = data.read_shard(0) if pairs is None else pairs
    return HintSampler(data.pipeline, 1)(pairs, max_length, np.random.default_rng(seed))


def test_hints_have_the_lemma_of_their_source_word_and_change_nothing_else(data, monkeypatch):
    monkeypatch.setattr("morphnmt.input_pipeline.hint_sampling._CONTRADICTION_RATE", 0)
    subwords, original, hinted = data.pipeline.subwords, data.read_shard(0), add_hints(data)
    assert list(hinted.target) == list(original.target)
    lines = list(map(subwords.write_pieces, hinted.source))
    assert list(map(HintWriter(subwords).remove_hints, hinted.source)) == list(original.source)
    is_correct = []
    for pieces in HINT.findall(" ".join(lines)):
        source, hint = (subwords.from_ids(subwords.read_pieces(x)) for x in pieces)
        if source in LEMMA_BY_SOURCE:
            is_correct.append(re.sub(r"<\S+ | \$\$", "", hint) == LEMMA_BY_SOURCE[source])
    assert len(is_correct) > 100 and np.mean(is_correct) > 0.8


def test_some_hints_contradict_their_source_word_but_keep_its_last_letter(data, monkeypatch):
    def list_hints():
        text = " ".join(map(data.pipeline.subwords.write_pieces, add_hints(data).source))
        return HINT.findall(text)

    actual = list_hints()
    monkeypatch.setattr("morphnmt.input_pipeline.hint_sampling._CONTRADICTION_RATE", 0)
    expected = list_hints()
    assert [(x[-1], hint) for x, hint in actual] == [(x[-1], hint) for x, hint in expected]
    assert 0.1 < np.mean([x != y for x, y in zip(actual, expected, strict=True)]) < 0.5


def test_hints_depend_on_the_seed_alone_and_fit_the_maximum_length(data):
    max_length = data.max_length
    first, second, other = (add_hints(data, max_length, seed).source for seed in (0, 0, 1))
    assert list(first) == list(second) != list(other)
    assert first.lengths.max() <= max_length


def test_pairs_without_content_words_are_unchanged(data):
    sequences = TokenSequences.from_lists([data.pipeline.subwords.to_ids("1 2"), []])
    assert list(add_hints(data, pairs=SequencePairs(sequences, sequences)).source) == list(
        sequences
    )
