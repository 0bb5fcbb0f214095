import hashlib

import pytest

from morphnmt.corpora import synthetic
from morphnmt.corpora.synthetic_lexicon import INANIMATE_NOUNS


def collect_german_words(pairs):
    return {word for _, german in pairs for word in synthetic.split_words(german)}


def test_seed_determines_corpus(corpus):
    assert synthetic.generate_corpus(0, train_size=2000, dev_size=40, test_size=40) == corpus
    assert (
        synthetic.generate_corpus(1, train_size=2000, dev_size=40, test_size=40).train
        != corpus.train
    )


def test_held_out_forms_occur_in_test_set_and_not_in_training_set(corpus):
    assert corpus.held_out_forms.isdisjoint(collect_german_words(corpus.train))
    assert len(corpus.held_out_forms & collect_german_words(corpus.test)) >= 10
    assert set(corpus.train).isdisjoint(corpus.test + corpus.dev)


@pytest.mark.parametrize(
    ("prefix", "expected"), [("", "51d74b1ae8edb92e"), ("sparse_", "0b588786e2a36c18")]
)
def test_splits_never_change_since_cache_keys_have_only_their_names(prefix, expected):
    splits = tuple(synthetic.get_split(prefix + name) for name in ("train", "dev", "test"))
    assert hashlib.sha256(repr(splits).encode()).hexdigest().startswith(expected)


def test_sparse_corpus_holds_out_german_forms_and_no_english_word():
    corpus = synthetic.generate_corpus(is_sparse=True)
    assert synthetic.get_split("sparse_test") == corpus.test
    unseen_forms = collect_german_words(corpus.test) - collect_german_words(corpus.train)
    assert len(unseen_forms & corpus.held_out_forms) >= 40
    train_words, test_words = (
        {word for english, _ in pairs for word in synthetic.split_words(english.lower())}
        for pairs in (corpus.train, corpus.test)
    )
    assert test_words <= train_words


def test_compound_inflects_like_its_head():
    noun = INANIMATE_NOUNS[0].create_compound("station", "Bahnhofs")
    cells = [("nominative", False), ("genitive", False), ("accusative", True), ("dative", True)]
    heads = [noun.get_form(*cell).removeprefix("Bahnhofs") for cell in cells]
    assert heads == ["haus", "hauses", "häuser", "häusern"]


def test_articles_adjectives_and_verbs_agree():
    corpus = synthetic.generate_corpus()
    expected_translations = {
        " helps the old ": ("hilft", ("dem alten", "der alten", "den alten")),
        "sees a small ": ("sieht", ("einen kleinen", "eine kleine", "ein kleines")),
    }
    for english, (verb, objects) in expected_translations.items():
        targets = [target for source, target in corpus.train if english in source]
        assert targets
        for target in targets:
            assert verb in target and any(phrase in target for phrase in objects)
