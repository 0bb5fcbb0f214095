"""Inputs and quality checks for the tests of translation."""

from morphnmt import Pipeline
from morphnmt.evaluation.scores import Scorer

SOURCE, TRANSLATION = "The dog sees a cat.", "Der Hund sieht eine Katze."


def select_short_pairs(model_dir, pairs):
    """Returns the sources and references of the pairs that fall into the smallest length bucket."""
    to_ids = Pipeline.load(model_dir).source.to_ids
    short_pairs = [pair for pair in pairs if len(to_ids(pair[0])) < 16]
    return tuple(map(list, zip(*short_pairs, strict=True)))


def compute_bleu(translations, references):
    """Returns the corpus BLEU of `translations`, with one reference each."""
    return Scorer([references])(translations)["bleu"].score
