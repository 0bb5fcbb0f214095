"""The analyzer for input that is already tagged as CoNLL-U."""

import itertools
from collections.abc import Sequence

from morphnmt.errors import UserError
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence
from morphnmt.morphology.words import UNKNOWN_WORD, Word


class PretaggedAnalyzer(Analyzer):
    """The analyzer `conllu`, for any language."""

    name = "conllu"
    version = "CoNLL-U"
    language = None

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns the analyses that `sentences` carry, aligned with their tokens."""
        return [_align_analyses(sentence) for sentence in sentences]


def _align_analyses(sentence: Sentence) -> list[Word]:
    """Matches tokens by their end offsets, because the two tokenizations may differ."""
    if not sentence.tokens:
        return []
    if sentence.analyses is None:
        raise UserError("expected CoNLL-U; this pipeline's conllu analyzer cannot read raw text")
    forms = [form.replace(" ", "").casefold() for form, _ in sentence.analyses]
    form_ends = itertools.accumulate(map(len, forms))
    analyses_by_end = dict(zip(form_ends, sentence.analyses, strict=True))
    tokens = [token.casefold() for token in sentence.tokens]
    # The sentence may be one segment of a long line.
    start = max(0, "".join(forms).find("".join(tokens)))
    token_ends = itertools.accumulate(map(len, tokens))
    return [analyses_by_end.get(start + end, ("", UNKNOWN_WORD))[1] for end in token_ends]
