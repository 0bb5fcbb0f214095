"""Converts the target words of a training corpus to the ids that a hint has for them."""

from collections.abc import Sequence

from morphnmt.morphology.analyzers import find_shipped_analyzer
from morphnmt.morphology.analyzers.interface import Analyzer, analyze_phrases
from morphnmt.morphology.features import get_word_class
from morphnmt.morphology.inflection.casing import Casing
from morphnmt.morphology.lemma_tag import LemmaTag
from morphnmt.pipeline.fitted import LanguagePipeline
from morphnmt.text.tokenizer import LETTERS


class LemmaEncoder:
    """Lemmatizes words of `target` by their tags or a shipped analyzer, or else keeps them."""

    def __init__(self, target: LanguagePipeline) -> None:
        self._target = target

    def encode_lemmas(self, words: Sequence[Sequence[int]]) -> list[list[int]]:
        """Returns the ids of the lemma of each of `words`, which are ids too."""
        subwords = self._target.subwords
        lines = list(map(subwords.from_ids, words))
        if stage := self._target.lemma_tag:
            lines = [_replace_tag(line, stage) for line in lines]
        elif analyzer := find_shipped_analyzer(self._target.language):
            lines = self._lemmatize_words(lines, analyzer)
        return list(map(subwords.to_ids, lines))

    def _lemmatize_words(self, lines: list[str], analyzer: Analyzer) -> list[str]:
        stages, casing = self._target.morphology_stages, Casing(self._target.language)
        for stage in reversed(stages):
            lines = list(map(stage.decode, lines))
        analyses = analyze_phrases(analyzer, ([line or "_"] for line in lines))
        lemmas = ("".join(LETTERS.findall(word.lemma)) for (word,) in analyses)
        lines = [casing.copy(x, lemma) or x for x, lemma in zip(lines, lemmas, strict=True)]
        for stage in stages:
            lines = list(map(stage.encode, lines))
        return lines


def _replace_tag(line: str, stage: LemmaTag) -> str:
    """Returns the word `line` with a tag that tells only its part of speech and gender."""
    tag, _, lemma = line.partition(" ")
    if tag not in stage.lexicon:
        return line
    return f"{stage.word_classes.get_citation_tag(get_word_class(tag))} {lemma}"
