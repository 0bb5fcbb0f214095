"""The classes and examples that an analyzer is trained on."""

from morphnmt.morphology.analyzers.neural.lemmatizer import apply_edit_script
from morphnmt.morphology.treebank import TreebankSentence
from morphnmt.morphology.words import Word
from morphnmt.training.analyzer.examples import build_examples


def create_sentence(text, pos="VERB", features="VerbForm=Part"):
    """Returns the sentence of the `form/lemma` pairs in `text`."""
    pairs = (pair.split("/") for pair in text.split())
    words = [(form, Word(lemma, pos, features)) for form, lemma in pairs]
    return TreebankSentence(words, words)


def test_edit_scripts_remove_the_infix_of_the_tag_where_the_lemma_lacks_it():
    text = "gemacht/machen aufgemacht/aufmachen gesungen/singen gehört/gehören"
    examples = build_examples("de", [[create_sentence(text)]])
    assert [tag.infix for tag in examples.record.tags] == ["ge"]
    expected = [("ge", 1, "en"), ("ge", 1, "en"), ("ge", 5, "ingen"), ("", 1, "en")]
    assert examples.edit_scripts == expected
    assert examples.record.endings == ["", "en"]
    for (form, _, lemma), script in zip(examples.lemmas, examples.edit_scripts, strict=True):
        assert apply_edit_script(form, *script) == lemma


def test_lemma_is_the_most_frequent_one_of_the_first_treebank():
    first = [create_sentence("stát/stati stát/stát Stát/Stát 12/12 bez/")]
    second = [create_sentence("stát/státi")] * 5
    assert build_examples("cs", [first, second]).lemmas == [("stát", 0, "stát")]


def test_two_tokenizations_share_the_weight_of_their_sentence():
    same, words, tokens = map(create_sentence, ("a/a", "in/in dem/der", "im/im"))
    examples = build_examples("de", [[same], [TreebankSentence(words.words, tokens.words)]])
    actual = [(x.tokens, x.treebank_index, x.weight) for x in examples.sentences]
    assert actual == [(["a"], 0, 1), (["in", "dem"], 1, 0.5), (["im"], 1, 0.5)]
