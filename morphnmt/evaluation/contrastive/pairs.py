"""Samples the contrastive pairs of a test set."""

import dataclasses
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from morphnmt.corpora.parallel import SentencePair
from morphnmt.errors import UserError
from morphnmt.evaluation.contrastive.features import FEATURES
from morphnmt.evaluation.contrastive.variants import Variant, VariantFinder
from morphnmt.glossary.vocabulary_generator import learn_generator
from morphnmt.morphology.analyzers import NEURAL
from morphnmt.morphology.lemma_tag import AnnotatedToken, LemmaTag, LemmaTagLearner
from morphnmt.morphology.tagging import select_taggers
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.lines import normalize_line
from morphnmt.text.tokenizer import Tokenizer
from morphnmt.text.truecaser import KEEP_CASE, Truecaser

_Position = tuple[int, int]
"""The index of a line, and that of a token in it."""


@dataclass(frozen=True)
class ContrastivePair:
    """A reference, and the same sentence with `variant_word` in place of one `reference_word`."""

    line: int
    """The line number in the test set, from 1."""
    feature: str
    reference_value: str
    variant_value: str
    reference_word: str
    variant_word: str
    source: str
    reference: str
    variant: str


def sample_pairs(
    sentences: Sequence[SentencePair], pipeline: Pipeline, pairs_per_feature: int, seed: int
) -> list[ContrastivePair]:
    """Returns up to `pairs_per_feature` pairs of each feature, ordered by line.

    A word has at most one pair per feature, and a variant belongs to one feature. `pipeline`
    provides the analyzer and the generator.
    """
    references = [normalize_line(reference) for _, reference in sentences]
    tokenized_lines = list(map(Tokenizer().encode, references))
    stage, tagged_lines = _analyze_lines(tokenized_lines, pipeline)
    candidates = _collect_candidates(tagged_lines, stage)
    rng = random.Random(seed)
    selected: dict[tuple[_Position, str], Variant] = {}
    # Features with few candidates have priority for a form that fits several features.
    for feature in sorted(FEATURES, key=lambda feature: len(candidates[feature])):
        options = [
            (position, unused)
            for position, variants in candidates[feature].items()
            if (unused := [x for x in variants if (position, x.form) not in selected])
        ]
        for position, variants in rng.sample(options, min(len(options), pairs_per_feature)):
            variant = rng.choice(variants)
            selected[position, variant.form] = variant
    pairs = []
    for ((line_index, token_index), _), variant in sorted(selected.items()):
        tokens = tokenized_lines[line_index].split()
        word = tokens[token_index]
        tokens[token_index] = stage.casing.copy(word, variant.form)
        pairs.append(
            ContrastivePair(
                line=line_index + 1,
                feature=variant.feature,
                reference_value=variant.original_value,
                variant_value=variant.value,
                reference_word=word,
                variant_word=tokens[token_index],
                source=normalize_line(sentences[line_index][0]),
                reference=references[line_index],
                variant=Tokenizer().decode(" ".join(tokens)),
            )
        )
    return pairs


def _analyze_lines(lines: Sequence[str], pipeline: Pipeline) -> tuple[LemmaTag, list[str]]:
    """Returns the stage with the generator, and the tokenized `lines` with annotated tokens."""
    target = pipeline.target
    if (stage := target.lemma_tag or learn_generator(pipeline)) is None:
        raise UserError(
            f"{target.language} has no shipped analyzer; pass a lemma-tag model or data directory "
            "as --generator_dir"
        )
    tagger = target.tagger or select_taggers([stage.language], [NEURAL], [False], False)[0]
    assert tagger
    truecaser = next((x for x in target.shared_stages if isinstance(x, Truecaser)), Truecaser())
    lines = [truecaser.encode(line).removeprefix(f"{KEEP_CASE} ") for line in lines]
    tagged_lines = tagger.tag_lines(lines, [None] * len(lines))
    if not target.lemma_tag:  # Add the references' entries, which override those without context.
        learner = LemmaTagLearner(tagger)
        entries = learner.fit(learner.count(tagged_lines)).lexicon
        merged = {tag: f"{stage.lexicon.get(tag, '')} {entries[tag]}" for tag in entries}
        stage = dataclasses.replace(stage, lexicon={**stage.lexicon, **merged})
    return stage, tagged_lines


def _collect_candidates(
    tagged_lines: Sequence[str], stage: LemmaTag
) -> dict[str, dict[_Position, list[Variant]]]:
    """Returns the variants of each word, by feature."""
    tokens = {
        (line_index, token_index): token
        for line_index, line in enumerate(tagged_lines)
        for token_index, token in enumerate(map(AnnotatedToken.parse, line.split()))
        if token
    }
    finder = VariantFinder(stage, tokens.values())
    candidates: dict[str, dict[_Position, list[Variant]]] = {x: defaultdict(list) for x in FEATURES}
    for position, token in tokens.items():
        for variant in finder.find_variants(token):
            candidates[variant.feature][position].append(variant)
    return candidates
