"""Reads a treebank as examples for an analyzer, in the treebank's tokenization and in ours."""

import html
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from morphnmt.errors import UserError
from morphnmt.morphology import conllu
from morphnmt.morphology.tagging import split_for_analysis
from morphnmt.morphology.words import Analyses, Word, join_features, parse_features
from morphnmt.text.lines import normalize_line
from morphnmt.text.tokenizer import Tokenizer

_COMPOUND_MARK = re.compile(r"(?<=[^\W_])[#_=+](?=[^\W_])")
# These describe the lexeme or the sentence, and would multiply the tags without selecting a form.
_IGNORED_FEATURES = {"Derivation", "ExtPos", "Foreign", "NameType", "Typo"}
_CLITIC_HOST_POS = {"NOUN", "PROPN", "ADJ", "PRON", "NUM", "VERB", "AUX"}


class TreebankSentence(NamedTuple):
    """One sentence in two tokenizations. A word's lemma is empty where it is unknown."""

    words: Analyses
    """The treebank's syntactic words: `in dem`, `İstanbul'da`."""
    tokens: Analyses
    """What `Tagger` passes to an analyzer: `im`, `İstanbul ' da`."""


def read_treebank(path: Path) -> list[TreebankSentence]:
    """Returns the sentences of `path`. Raises `UserError` if it lacks annotation."""
    sentences = list(conllu.read_sentences(path))
    analyses = [analysis for tokens in sentences for token in tokens for analysis in token.words]
    if not (words := [word for _, word in analyses]):
        raise UserError(f"{path} has no sentences")
    counts = {
        "word forms (column FORM)": sum(form != "_" for form, _ in analyses),  # withheld text
        "lemmas (column LEMMA)": sum(bool(word.lemma) for word in words),
        "parts of speech (column UPOS)": sum(bool(word.pos) for word in words),
        "features (column FEATS)": sum(bool(parse_features(word.features)) for word in words),
    }
    if missing := [name for name, count in counts.items() if count < len(words) / 20]:
        raise UserError(f"{path} has no {' and no '.join(missing)}, which an analyzer learns from")
    return list(map(_convert_sentence, sentences))


def remove_compound_marks(form: str, lemma: str) -> str:
    """Returns `lemma` without marks: `kesä#mekko` gives `kesämekko`, and `EU#maa` `EU-maa`."""
    if _COMPOUND_MARK.search(form):
        return lemma
    result, *parts = _COMPOUND_MARK.split(lemma)
    for part in parts:
        result += "-" * form.startswith("-", len(result)) + part
    return result


def _convert_word(form: str, word: Word) -> Word:
    """Keeps the first of several lemmas, and none that also corrects the spelling of `form`."""
    lemma = "" if word.get("Typo") else word.lemma.partition("|")[0]
    return clean_word(form, word._replace(lemma=lemma))


def _convert_sentence(tokens: Sequence[conllu.Token]) -> TreebankSentence:
    words = [[(form, _convert_word(form, word)) for form, word in token.words] for token in tokens]
    analyses = [_merge_words(token.form, x) for token, x in zip(tokens, words, strict=True)]
    # Czech CAC replaces numbers by `#`, and Russian GSD escapes quotes as in HTML.
    forms = [
        "0" if (token.form, word.pos) == ("#", "NUM") else normalize_line(html.unescape(token.form))
        for token, word in zip(tokens, analyses, strict=True)
    ]
    text = "".join(x + " " * token.space_after for x, token in zip(forms, tokens, strict=True))
    segments = split_for_analysis(Tokenizer().encode(text).split(), None)
    our_forms = [form for _, sentence in segments for form in sentence.tokens]
    return TreebankSentence(
        list(itertools.chain(*words)), _align_tokens(our_forms, forms, analyses)
    )


def clean_word(form: str, word: Word) -> Word:
    """Returns `word` without compound marks, and without the features that are not learned."""
    features = parse_features(word.features)
    kept_features = {name: features[name] for name in features.keys() - _IGNORED_FEATURES}
    return Word(
        remove_compound_marks(form, word.lemma), word.pos or "X", join_features(kept_features)
    )


def _merge_words(form: str, words: Analyses) -> Word:
    """Returns one analysis for a token. A clitic's features become a layer: `Tense[aux]=Past`."""
    if len(words) == 1:
        return words[0][1]
    if not words or words[0][1].pos not in _CLITIC_HOST_POS:
        return Word(form, "X", fine_pos="+".join(word.pos for _, word in words))
    host, *clitics = (word for _, word in words)
    features = dict(parse_features(host.features))
    for clitic in clitics:
        values = parse_features(clitic.features) or {"Clitic": clitic.lemma}
        layer = clitic.pos.lower()
        features |= {f"{name.partition('[')[0]}[{layer}]": value for name, value in values.items()}
    return host._replace(features=join_features(features))


def _align_tokens(
    our_forms: Sequence[str], forms: Sequence[str], words: Sequence[Word]
) -> Analyses:
    """Gives each of `our_forms` the analysis of the treebank token in which it ends.

    A part of a treebank token gets only a part of speech, since it lacks the token's inflection.
    """
    lengths = [len("".join(form.split())) for form in forms]
    word_indices = [index for index, length in enumerate(lengths) for _ in range(length)]
    ends = list(itertools.accumulate(lengths))
    analyses = []
    for form, end in zip(our_forms, itertools.accumulate(map(len, our_forms)), strict=True):
        index = word_indices[end - 1]
        word = words[index]
        if end != ends[index] or len(form) < lengths[index]:
            word = Word("", word.pos if form[-1].isalnum() else "PUNCT")
        elif len(form) > lengths[index]:
            word = word._replace(lemma="")
        analyses.append((form, word))
    return analyses
