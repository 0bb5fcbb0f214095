"""Scores both sentences of each contrastive pair with a model."""

import functools
from collections.abc import Sequence
from pathlib import Path

from morphnmt import runtime
from morphnmt.errors import UserError
from morphnmt.evaluation.contrastive.pairs import ContrastivePair
from morphnmt.evaluation.contrastive.readings import encode_readings
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.frontend.encoding import SourceEncoder
from morphnmt.inference.scoring import MAX_SCORED_LENGTH, score_tokens


def compute_margins(
    model_path: Path, sources: Sequence[str], pairs: Sequence[ContrastivePair]
) -> list[float]:
    """Returns the log-probability of each reference minus that of its variant's best reading.

    `sources` has every line of the test set. Scores are not divided by the length, which depends
    on the representation.
    """
    runtime.configure_process()
    ensemble = Ensemble.load([model_path], "float32")
    scorer = functools.partial(score_tokens, ensemble)
    source_ids = SourceEncoder(ensemble.pipeline, ensemble.statistics, scorer).to_ids(sources)
    targets = encode_readings(ensemble.pipeline.target, [(x.reference, x.variant) for x in pairs])
    # A reference is scored once for all of its pairs.
    id_pairs = {
        (pair.line, ids): (source_ids[pair.line - 1], ids)
        for pair, (reference, readings) in zip(pairs, targets, strict=True)
        for ids in (reference, *sorted(readings))
    }
    for (line, _), id_pair in id_pairs.items():
        if (length := max(map(len, id_pair))) >= MAX_SCORED_LENGTH:
            raise UserError(
                f"line {line}: {length} subwords exceed the maximum of {MAX_SCORED_LENGTH - 1}"
            )
    token_scores = scorer(list(id_pairs.values()))
    scores = {key: float(x.sum()) for key, x in zip(id_pairs, token_scores, strict=True)}
    return [
        scores[pair.line, reference] - max(scores[pair.line, ids] for ids in readings)
        for pair, (reference, readings) in zip(pairs, targets, strict=True)
    ]
