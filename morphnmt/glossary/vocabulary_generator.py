"""Learns a generator for a model without lemma-tag, from the words that its pipeline stores."""

from morphnmt.morphology.analyzers import NEURAL, find_shipped_analyzer
from morphnmt.morphology.lemma_tag import LemmaTag, LemmaTagLearner
from morphnmt.morphology.tagging import select_taggers
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.languages import get_base_language

_MAX_RARE_WORD_COUNT = 3000  # bounds the time to a few seconds


def learn_generator(pipeline: Pipeline) -> LemmaTag | None:
    """Returns a stage for the target language, or None if it has no shipped analyzer.

    The words are tagged without context, which confuses only tags that have the same form.
    """
    language = get_base_language(pipeline.target.language)
    if not find_shipped_analyzer(language):
        return None
    (tagger,) = select_taggers([language], [NEURAL], [False], full_tags=False)
    assert tagger
    target_words, source_words = pipeline.target.lowercase_words, pipeline.source.lowercase_words
    pieces = (x[1:] for x in pipeline.baseline_subwords.pieces if x.startswith("▁"))
    words = {
        x for x in pieces if x in target_words or (x.istitle() and x.lower() not in source_words)
    }
    words.update(sorted(target_words)[:: 1 + len(target_words) // _MAX_RARE_WORD_COUNT])
    lines = [f'" {word} "' for word in sorted(words) if word.isalpha()]  # see `analyze_phrases`
    learner = LemmaTagLearner(tagger)
    return learner.fit(learner.count(tagger.tag_lines(lines, [None] * len(lines))))
