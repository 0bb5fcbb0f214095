"""Computes dev metrics. Perplexity depends on the representation; BLEU and chrF do not."""

import math
from collections.abc import Sequence

import numpy as np

from morphnmt.errors import UserError
from morphnmt.evaluation.scores import Scorer
from morphnmt.formats.sequences import (
    SequencePairs,
    TokenSequences,
    concatenate_ranges,
    get_start_offsets,
)
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.scoring import MAX_SCORED_LENGTH, score_pairs
from morphnmt.inference.translator import Translator
from morphnmt.models.directory import ModelDirectory
from morphnmt.models.interface import Weights
from morphnmt.pipeline.dev_set import DevSet

_MAX_CROSS_ENTROPY = 700  # math.exp overflows above 709


class Validator:
    """Evaluates weights for the model in `directory` on `dev_sets`."""

    def __init__(
        self, dev_sets: Sequence[DevSet], directory: ModelDirectory, precision: str, beam_size: int
    ) -> None:
        self._dev_sets = dev_sets
        self._scorers = [Scorer([[target for _, target in dev_set.text]]) for dev_set in dev_sets]
        self._directory = directory
        self._precision = precision
        self._beam_size = beam_size
        directory.pipeline.target.check_decoding()
        try:
            directory.pipeline.source.to_ids("a")
            self._can_encode_sources = True
        except UserError:  # the source's analyzer needs CoNLL-U, or is not installed
            self._can_encode_sources = False

    def compute_metrics(self, weights: Weights) -> dict[str, float]:
        """Returns `dev_perplexity`, `dev_bleu` and `dev_chrf`, then `dev2_perplexity` and so on."""
        ensemble = Ensemble.from_weights([self._directory], [weights], self._precision)
        return {
            f"dev{index + 1 if index else ''}_{name}": value
            for index, (dev_set, scorer) in enumerate(
                zip(self._dev_sets, self._scorers, strict=True)
            )
            for name, value in self._evaluate_dev_set(ensemble, dev_set, scorer).items()
        }

    def _evaluate_dev_set(
        self, ensemble: Ensemble, dev_set: DevSet, scorer: Scorer
    ) -> dict[str, float]:
        pairs = SequencePairs(*map(_truncate_sequences, (dev_set.ids.source, dev_set.ids.target)))
        cross_entropy = -score_pairs(ensemble, pairs).sum() / len(pairs.target.ids)
        translator = Translator(ensemble, pruning=False)
        if self._can_encode_sources:
            hypotheses = translator.translate((x for x, _ in dev_set.text), self._beam_size)
        else:
            sources_without_eos = (ids[:-1] for ids in dev_set.ids.source)
            hypotheses = translator.translate_ids(sources_without_eos, self._beam_size)
        scores = {name: result.score for name, result in scorer(hypotheses).items()}
        return {"perplexity": math.exp(min(cross_entropy, _MAX_CROSS_ENTROPY)), **scores}


def _truncate_sequences(sequences: TokenSequences) -> TokenSequences:
    lengths = np.minimum(sequences.lengths, MAX_SCORED_LENGTH)
    indices = concatenate_ranges(get_start_offsets(sequences.lengths), lengths)
    return TokenSequences(sequences.ids[indices], lengths)
