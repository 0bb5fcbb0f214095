"""Converts treebanks to the classes and the examples of the tagger and the lemmatizer."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from morphnmt.formats.analyzer import AnalyzerRecord, EditScript, TagRecord
from morphnmt.morphology.analyzers.neural.lemmatizer import is_word
from morphnmt.morphology.inflection.suffix_index import get_common_prefix_length
from morphnmt.morphology.treebank import TreebankSentence
from morphnmt.morphology.words import Analyses, to_lowercase

_MAX_TAG_COUNT = 1500
_MAX_ENDING_COUNT = 400
_MAX_WORD_LENGTH = 100
_INFIX_LENGTHS = range(1, 6)
_MIN_INFIX_FRACTION = 0.03

_Tag = tuple[str, str, str]
"""The fields of a `Word` after its lemma."""


class TaggedSentence(NamedTuple):
    """An example for the tagger."""

    tokens: Sequence[str]
    tag_ids: Sequence[int]
    """-1 for a tag that is too rare to learn."""
    treebank_index: int
    weight: float
    """The probability that an epoch includes the sentence."""


class LemmaExample(NamedTuple):
    """An example for the lemmatizer, in lowercase."""

    form: str
    tag_id: int
    lemma: str


class Examples(NamedTuple):
    """The training data of an analyzer."""

    record: AnalyzerRecord
    sentences: list[TaggedSentence]
    lemmas: list[LemmaExample]
    """One for each form and tag: by treebank, and then from the most frequent."""
    edit_scripts: list[EditScript]
    """The script of each of `lemmas`."""


class _WeightedSentence(NamedTuple):
    analyses: Analyses
    treebank_index: int
    weight: float


def build_examples(language: str, treebanks: Sequence[Sequence[TreebankSentence]]) -> Examples:
    """Returns the examples in `treebanks`. A sentence's two tokenizations share its weight."""
    sentences = []
    tag_counts: Counter[_Tag] = Counter()
    for index, treebank in enumerate(treebanks):
        for words, tokens in treebank:
            tokenizations = [words] if words == tokens else [words, tokens]
            weight = 1 / len(tokenizations)
            sentences += [_WeightedSentence(x, index, weight) for x in tokenizations if x]
            # A word that both tokenizations have counts once.
            tag_counts.update(Counter(x[1:] for _, x in words) | Counter(x[1:] for _, x in tokens))
    tag_ids = {tag: i for i, (tag, _) in enumerate(tag_counts.most_common(_MAX_TAG_COUNT))}
    lemmas = _select_lemma_examples(sentences, tag_ids)
    infixes = _find_infixes(lemmas)
    scripts = [_compute_edit_script(x.form, x.lemma, infixes.get(x.tag_id, "")) for x in lemmas]
    record = AnalyzerRecord(
        language,
        [TagRecord(*tag, infixes.get(tag_id, "")) for tag, tag_id in tag_ids.items()],
        _select_endings(scripts),
        [script for script, _ in Counter(scripts).most_common()],
    )
    tagged_sentences = []
    for analyses, index, weight in sentences:
        ids = [tag_ids.get(word[1:], -1) for _, word in analyses]
        tagged_sentences.append(TaggedSentence([form for form, _ in analyses], ids, index, weight))
    return Examples(record, tagged_sentences, lemmas, scripts)


def _select_lemma_examples(
    sentences: Iterable[_WeightedSentence], tag_ids: Mapping[_Tag, int]
) -> list[LemmaExample]:
    counts: dict[tuple[int, LemmaExample], float] = defaultdict(float)
    for analyses, treebank_index, weight in sentences:
        for form, word in analyses:
            if word.lemma and word[1:] in tag_ids and len(form + word.lemma) < _MAX_WORD_LENGTH:
                form, lemma = to_lowercase(form), to_lowercase(word.lemma)
                counts[treebank_index, LemmaExample(form, tag_ids[word[1:]], lemma)] += weight
    examples: dict[tuple[str, int], LemmaExample] = {}
    for _, example in sorted(counts, key=lambda key: (key[0], -counts[key])):
        if is_word(example.form):
            examples.setdefault((example.form, example.tag_id), example)
    return list(examples.values())


def _find_infixes(examples: Iterable[LemmaExample]) -> dict[int, str]:
    """Returns the most frequent infix of each tag id, if enough of the tag's forms have it."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for form, tag_id, lemma in examples:
        counts[tag_id][_find_infix(form, lemma)] += 1
    return {
        tag_id: infix
        for tag_id, infixes in counts.items()
        for infix, count in reversed(infixes.most_common())
        if infix and count >= _MIN_INFIX_FRACTION * infixes.total()
    }


def _find_infix(form: str, lemma: str) -> str:
    """Returns the text whose removal from `form` most extends the match with `lemma`, or ""."""
    match_length = get_common_prefix_length(form, lemma)
    best_infix, best_length = "", match_length + 2
    if best_length < len(lemma):
        for length, start in itertools.product(_INFIX_LENGTHS, range(match_length + 1)):
            infix = form[start : start + length]
            if (
                new_length := get_common_prefix_length(form.replace(infix, "", 1), lemma)
            ) > best_length:
                best_infix, best_length = infix, new_length
    return best_infix


def _compute_edit_script(form: str, lemma: str, infix: str) -> EditScript:
    """Returns the script with the shortest ending that turns `form` into `lemma`."""
    scripts = []
    for removed_infix in ("", infix):
        variant = form.replace(removed_infix, "", 1)
        stem_length = get_common_prefix_length(variant, lemma)
        scripts.append((removed_infix, len(variant) - stem_length, lemma[stem_length:]))
    return min(scripts, key=lambda script: len(script[2]))


def _select_endings(scripts: Iterable[EditScript]) -> list[str]:
    """Returns the empty ending, and the most frequent other endings of `scripts`."""
    counts = Counter(ending for _, _, ending in scripts if ending)
    return ["", *(ending for ending, count in counts.most_common(_MAX_ENDING_COUNT) if count > 1)]
