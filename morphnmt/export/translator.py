"""Translates raw text with an export directory and CTranslate2. This module does not import JAX."""

import functools
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import ctranslate2
import numpy as np

from morphnmt.formats.manifests import ExportManifest, read_manifest
from morphnmt.formats.tokens import PAD_ID, UNK_ID
from morphnmt.inference.frontend.alignment import IdPair
from morphnmt.inference.frontend.hypotheses import Hypothesis
from morphnmt.inference.frontend.segments import TextOptions
from morphnmt.inference.frontend.translation import LineTranslator, SegmentPosition
from morphnmt.inference.requests import Candidate, TokenIds, TranslationRequest
from morphnmt.inference.silent_tokens import classify_tokens, find_looping_tokens
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.storage import expand_home

DEFAULT_PATIENCE = 2
"""CTranslate2 stops once `patience * beam_size` hypotheses have finished."""

_CHUNK_SIZE = 4096
_SCORING_BATCH_SIZE = 64


class ExportedTranslator:
    """A CTranslate2 model with its text pipeline, and the search settings of `Translator`."""

    def __init__(self, directory: str | os.PathLike[str], **options: Any) -> None:
        """Loads the local export `directory`, and passes `options` to `ctranslate2.Translator`."""
        path = expand_home(directory)
        self._manifest = read_manifest(path, ExportManifest)
        self.pipeline = Pipeline.load(path)
        self._line_translator = LineTranslator(
            self.pipeline, self._manifest.statistics, self._score_tokens
        )
        self._silent_classes_V = classify_tokens(self.pipeline.target)
        self._target_order = slice(None, None, -1 if self._manifest.right_to_left else 1)
        self._engine = ctranslate2.Translator(str(path), **options)

    def translate(
        self,
        lines: Iterable[str],
        beam_size: int = 5,
        patience: float = DEFAULT_PATIENCE,
        batch_size: int = 32,
        **text_options: bool,
    ) -> list[str]:
        """Returns the best translation of each line. `text_options` are those of `TextOptions`."""
        hypotheses = self.translate_with_checks(
            lines, beam_size, patience, batch_size, **text_options
        )
        return [hypothesis.text for hypothesis in hypotheses]

    def translate_with_checks(
        self,
        lines: Iterable[str],
        beam_size: int = 5,
        patience: float = DEFAULT_PATIENCE,
        batch_size: int = 32,
        **text_options: bool,
    ) -> list[Hypothesis]:
        """Returns the best hypothesis of each line, whose `flags` name the failed checks."""
        options = {"beam_size": beam_size, "patience": patience}
        search = functools.partial(self._start_search, batch_size, options)
        hypotheses = self._line_translator.translate_lines(
            lines, search, TextOptions(**text_options), _CHUNK_SIZE
        )
        return [best for (best,) in hypotheses]

    def _start_search(
        self,
        batch_size: int,
        options: dict[str, float],
        requests: Sequence[TranslationRequest],
        positions: Sequence[SegmentPosition],
    ) -> Callable[[], list[list[Candidate]]]:
        """Implements `Search`."""
        sources = [request.source_ids for request in requests]
        # Longest first, so that CTranslate2's threads finish at about the same time.
        sorted_sources = sorted(set(sources), key=lambda ids: (len(ids), ids), reverse=True)
        futures = []
        for start in range(0, len(sorted_sources), batch_size):
            futures += self._submit_batch(sorted_sources[start : start + batch_size], options)

        def collect_candidates() -> list[list[Candidate]]:
            candidates = {
                source: self._collect_candidate(source, future, options)
                for source, future in zip(sorted_sources, futures, strict=True)
            }
            return [[candidates[source]] for source in sources]

        return collect_candidates

    def _submit_batch(
        self,
        sources: Sequence[TokenIds],
        options: dict[str, float],
        banned_ids: Collection[int] = (),
    ) -> list[Any]:
        """Returns a future for each of `sources`, of which the first is the longest."""
        return self._engine.translate_batch(
            list(map(self._to_pieces, sources)),
            asynchronous=True,
            return_scores=True,
            suppress_sequences=[self._to_pieces([x]) for x in (PAD_ID, UNK_ID, *banned_ids)],
            max_decoding_length=self._manifest.statistics.get_max_target_length(
                len(sources[0]) + 1
            ),
            **options,
        )

    def _collect_candidate(
        self, source: TokenIds, future: Any, options: dict[str, float]
    ) -> Candidate:
        """Waits for `future`. If the search looped on silent tokens, repeats it without them."""
        banned_ids: set[int] = set()
        while True:
            result = future.result()
            ids = self.pipeline.subwords.read_pieces(" ".join(result.hypotheses[0]))
            if not (looping_ids := find_looping_tokens(ids, self._silent_classes_V)):
                (score,) = result.scores
                return Candidate(tuple(ids[self._target_order]), score * (len(ids) + 1), score)
            banned_ids |= looping_ids
            (future,) = self._submit_batch([source], options, banned_ids)

    def _score_tokens(self, pairs: Sequence[IdPair]) -> list[np.ndarray]:
        """Implements `TokenScorer`."""
        results = self._engine.score_batch(
            [self._to_pieces(source) for source, _ in pairs],
            [self._to_pieces(target[self._target_order]) for _, target in pairs],
            max_batch_size=_SCORING_BATCH_SIZE,
        )
        scores = (result.log_probs for result in results)
        return [np.array([*x[:-1][self._target_order], x[-1]]) for x in scores]

    def _to_pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.pipeline.subwords.pieces[token] for token in ids]
