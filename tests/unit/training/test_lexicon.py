import numpy as np
import pytest

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.training import lexicon
from morphnmt.training.lexicon import learn_lexicon

SOURCE_IDS = np.arange(10, 50)
TRANSLATION_OFFSET = 40
NAME_ID = 95
VOCAB_SIZE = 100


@pytest.fixture(scope="module")
def pairs():
    """Word-for-word translations in shuffled order, each with a name that is copied."""
    generator = np.random.default_rng(0)
    sources = [generator.choice(SOURCE_IDS, generator.integers(2, 7)) for _ in range(1000)]
    targets = [generator.permutation(source) + TRANSLATION_OFFSET for source in sources]
    sides = ([[NAME_ID, *ids] for ids in side] for side in (sources, targets))
    return SequencePairs(*map(TokenSequences.from_lists, sides))


def test_lexicon_has_the_translations_in_both_directions_and_no_copies(pairs):
    expected = np.zeros((VOCAB_SIZE, VOCAB_SIZE))
    expected[SOURCE_IDS, SOURCE_IDS + TRANSLATION_OFFSET] = 1
    actual = learn_lexicon(pairs, VOCAB_SIZE).toarray()
    np.testing.assert_array_equal(actual > 0.5, expected + expected.T)
    assert actual[NAME_ID, NAME_ID] == 0 and actual.sum(axis=1).max() <= 1


def test_lexicon_does_not_depend_on_the_chunk_size(pairs, monkeypatch):
    expected = learn_lexicon(pairs, VOCAB_SIZE).toarray()
    monkeypatch.setattr(lexicon, "_CHUNK_CELL_COUNT", 1000)
    np.testing.assert_array_equal(learn_lexicon(pairs, VOCAB_SIZE).toarray(), expected)


def test_empty_sentences_give_an_empty_lexicon():
    sequences = TokenSequences.from_lists([[]])
    assert learn_lexicon(SequencePairs(sequences, sequences), VOCAB_SIZE).nnz == 0
