"""Ranks the candidates that beam search generates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.glossary.hints import HintWriter
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.requests import Candidate, CandidatesByRequest, TranslationRequest
from morphnmt.inference.scoring import score_pairs


class Selector(Protocol):
    """Ranks each request's candidates. `translate` returns the first, and `nbest` the first n."""

    @property
    def min_candidate_count(self) -> int:
        """The number of candidates to generate for each request, even if fewer are returned."""

    def rank_candidates(self, candidates_by_request: CandidatesByRequest) -> CandidatesByRequest:
        """Returns each request's candidates with their final scores, in descending order."""


class ModelScoreSelector:
    """Ranks candidates by the generating model's log-probability per token."""

    min_candidate_count = 1

    def rank_candidates(self, candidates_by_request: CandidatesByRequest) -> CandidatesByRequest:
        """Returns `candidates_by_request`, which beam search has already sorted."""
        return candidates_by_request


@dataclass(frozen=True)
class Reranker:
    """Interpolates each candidate's score with the mean log-probability per token of `models`."""

    min_candidate_count: ClassVar[int] = 50
    models: Sequence[Ensemble]
    weight: float
    """The interpolation weight of `models`, from 0 to 1."""

    def rank_candidates(self, candidates_by_request: CandidatesByRequest) -> CandidatesByRequest:
        """Returns each request's candidates with their interpolated scores, in descending order."""
        items = candidates_by_request.items()
        sources = [self._get_source(x) for x, candidates in items for _ in candidates]
        targets: list[Sequence[int]] = [x.ids for _, candidates in items for x in candidates]
        pairs = SequencePairs(*map(TokenSequences.from_lists, (sources, targets)))
        log_probabilities = np.mean([score_pairs(model, pairs) for model in self.models], axis=0)
        reranker_scores = iter((log_probabilities / pairs.target.lengths).tolist())

        def rescore_candidate(candidate: Candidate) -> Candidate:
            score = (1 - self.weight) * candidate.score + self.weight * next(reranker_scores)
            return candidate._replace(score=score)

        return {
            request: sorted(map(rescore_candidate, candidates), key=lambda x: -x.score)
            for request, candidates in items
        }

    def _get_source(self, request: TranslationRequest) -> Sequence[int]:
        if not request.constraints or all(model.follows_hints for model in self.models):
            return request.source_ids
        return HintWriter(self.models[0].pipeline.subwords).remove_hints(request.source_ids)
