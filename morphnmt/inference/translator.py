"""`Translator`: translation, n-best lists, sampling and scoring, from raw text to raw text."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor

import numpy as np

from morphnmt import runtime
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.formats.tokens import EOS_ID
from morphnmt.glossary.arguments import GlossaryArgument, resolve_glossaries
from morphnmt.glossary.matching import Glossary
from morphnmt.inference import devices
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.frontend.alignment import IdPair
from morphnmt.inference.frontend.checks import MAX_SUSPECT_SCORE
from morphnmt.inference.frontend.encoding import EncodedLine, iterate_sources, list_lines
from morphnmt.inference.frontend.hypotheses import Hypothesis
from morphnmt.inference.frontend.segments import TextOptions
from morphnmt.inference.frontend.translation import LineTranslator, SegmentPosition
from morphnmt.inference.generation import generate_candidates, get_chunk_size
from morphnmt.inference.loading import load_ensembles, resolve_precision
from morphnmt.inference.requests import (
    MAX_BEAM_SIZE,
    Candidate,
    DecodingOptions,
    SamplingOptions,
    TokenIds,
    TranslationRequest,
)
from morphnmt.inference.scoring import MAX_SCORED_LENGTH, score_tokens
from morphnmt.inference.selection import ModelScoreSelector, Reranker, Selector
from morphnmt.settings import NonNegativeInt, check_choice, check_type
from morphnmt.storage.arguments import RepeatedArgument, parse_paths


class Translator:
    """Translates and scores raw text with a model or an ensemble. Create one with `load`.

    The methods take the fields of `TextOptions` as the keyword arguments `text_options`. A
    `glossary` is a `Glossary`, the path of its file, a dictionary from source to target terms, or a
    list with one of those or None for each line.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        selector: Selector | None = None,
        fast_ensemble: Ensemble | None = None,
        pruning: bool = True,
    ) -> None:
        """`fast_ensemble` approximates `ensemble` in searches for the best translation alone."""
        self.pipeline = ensemble.pipeline
        self._ensemble = ensemble
        self._fast_ensemble = fast_ensemble or ensemble
        self._pruning = pruning
        self._selector = selector or ModelScoreSelector()
        scorer = functools.partial(score_tokens, ensemble)
        self._line_translator = LineTranslator(
            ensemble.pipeline, ensemble.statistics, scorer, ensemble.follows_hints
        )
        self._encoder = self._line_translator.encoder

    @classmethod
    def load(
        cls,
        model_dir: RepeatedArgument,
        precision: str = "auto",
        rerank_with: RepeatedArgument = (),
        rerank_share: float | None = None,
        shortlist: bool | None = None,
        pruning: bool = True,
    ) -> "Translator":
        """Loads the best checkpoint of a model directory. Several directories form an ensemble.

        Args:
            model_dir: A model directory, or a list of them.
            precision: The dtype of matrix multiplications: float32, bfloat16 or int8. `auto` is
                float32, except that an accelerator finds the best translation in bfloat16.
            rerank_with: Model directories that rescore the 50 best hypotheses.
            rerank_share: The total weight of `rerank_with`, from 0 to 1. By default, all models
                have equal weight.
            shortlist: Whether to restrict the vocabulary with the first model's shortlist. By
                default, a single model does so to find the best translation, if that is accurate.
            pruning: Whether the search for the best translation drops improbable hypotheses.
        """
        check_choice("precision", precision, ("auto", "float32", "bfloat16", "int8"))
        if not (model_paths := parse_paths(model_dir)):
            raise UserError("model_dir must name at least one model directory")
        if rerank_share is not None and not 0 <= rerank_share <= 1:
            raise UserError(f"rerank_share must be from 0 to 1, not {rerank_share}")
        runtime.configure_process()
        ensemble, fast_ensemble = load_ensembles(model_paths, precision, shortlist)
        rerankers = []
        for path in parse_paths(rerank_with):
            rerankers.append(Ensemble.load([path], resolve_precision(precision)))
            ensemble.pipeline.check_compatible(model_paths[0], rerankers[-1].pipeline, path)
        if rerank_share is None:
            rerank_share = len(rerankers) / (len(rerankers) + len(model_paths))
        selector = Reranker(rerankers, rerank_share) if rerankers else None
        return cls(ensemble, selector, fast_ensemble, pruning)

    def translate(
        self,
        lines: Iterable[str],
        beam_size: int = 5,
        *,
        glossary: GlossaryArgument = None,
        **text_options: bool,
    ) -> list[str]:
        """Returns the best translation of each line, in order."""
        lists = self.nbest(lines, 1, beam_size, glossary=glossary, rescore=False, **text_options)
        return [best.text for (best,) in lists]

    def translate_with_checks(
        self,
        lines: Iterable[str],
        beam_size: int = 5,
        *,
        glossary: GlossaryArgument = None,
        **text_options: bool,
    ) -> list[Hypothesis]:
        """Returns the best hypothesis of each line, whose `flags` name the failed checks."""
        return [
            best for (best,) in self.nbest(lines, 1, beam_size, glossary=glossary, **text_options)
        ]

    def translate_ids(self, sources: Iterable[Sequence[int]], beam_size: int = 5) -> list[str]:
        """Returns the best translation of each source, given as token ids without EOS.

        A source is only split at multiples of the maximum length.
        """
        size, options = self._encoder.max_length, self._get_decoding_options(beam_size)
        lines = [
            [ids[start : start + size] for start in range(0, len(ids), size)]
            for ids in map(self._encoder.drop_rare_case_marker, sources)
        ]
        with devices.open_executor() as executor:
            requests = [TranslationRequest(part) for line in lines for part in line]
            results = iter(self._start_search(requests, options, self._selector, executor)())
        from_ids = self.pipeline.target.from_ids
        return [from_ids([token for _ in line for token in next(results)[0].ids]) for line in lines]

    def nbest(
        self,
        lines: Iterable[str],
        n: int,
        beam_size: int = 5,
        *,
        glossary: GlossaryArgument = None,
        rescore: bool = True,
        **text_options: bool,
    ) -> list[list[Hypothesis]]:
        """Returns each line's `n` best hypotheses, best first. The beam size is at least `n`.

        For `n=1`, the search may approximate probabilities. With `rescore`, the exact ones replace
        them, which takes longer. Without it, only those that the checks depend on are exact.
        """
        options, lines = self._get_decoding_options(beam_size, n), list_lines(lines)
        rescore_below = math.inf if rescore else MAX_SUSPECT_SCORE
        if options.n_best > 1 or self._fast_ensemble is self._ensemble or self._ensemble.shortlist:
            rescore_below = -math.inf
        return self._translate_lines(
            lines,
            TextOptions(**text_options),
            options,
            self._selector,
            lambda request, _: request,
            n,
            resolve_glossaries(glossary, len(lines), *self.pipeline.languages),
            rescore_below,
        )

    def sample(
        self,
        lines: Iterable[str],
        seed: int = 0,
        temperature: float = 1.0,
        top_k: int | None = None,
        first_line: int = 0,
        **text_options: bool,
    ) -> list[str]:
        """Returns one sampled translation of each line.

        A line's random key depends on `seed` and on its index, which counts from `first_line`.
        """
        check_type("seed", operator.index(seed), NonNegativeInt)
        check_type("first_line", operator.index(first_line), NonNegativeInt)
        sampling = SamplingOptions(temperature, top_k)

        def add_sampling(
            request: TranslationRequest, position: SegmentPosition
        ) -> TranslationRequest:
            return request._replace(
                sampling=sampling, seed=(seed, first_line + position[0], position[1])
            )

        hypotheses = self._translate_lines(
            lines,
            TextOptions(**text_options),
            DecodingOptions(),
            ModelScoreSelector(),
            add_sampling,
        )
        return [sample.text for (sample,) in hypotheses]

    def score(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        pieces: bool = False,
        first_line: int = 0,
        **text_options: bool,
    ) -> list[float]:
        """Returns the log-probability of each target given its source.

        If `pieces` is set, targets have the format of `Hypothesis.pieces`, and the sources are
        processed as for translation. `first_line` is the index of the first pair, for error
        messages.
        """
        sources, targets = list_lines(sources), list_lines(targets)
        if len(sources) != len(targets):
            raise UserError(
                f"expected one target per source: got {len(targets)} for {len(sources)} sources"
            )
        lines = self._encoder.encode_lines(sources if pieces else [], TextOptions(**text_options))
        encoded_targets = [] if pieces else self.pipeline.target.batch_to_ids(targets)
        parts: list[tuple[int, list[IdPair]]] = []
        for index, source_ids in enumerate(self._encoder.to_ids(sources)):
            with prefix_user_errors(f"line {first_line + index + 1}"):
                if pieces:
                    target_ids = self.pipeline.subwords.read_pieces(targets[index])
                    line_parts = self._pair_segments(lines[index], source_ids, target_ids)
                else:
                    line_parts = [[(source_ids, encoded_targets[index])]]
                length = max(
                    (len(x) for part in line_parts for pair in part for x in pair), default=0
                )
                if length >= MAX_SCORED_LENGTH:
                    raise UserError(
                        f"{length} subwords exceed the maximum of {MAX_SCORED_LENGTH - 1}"
                    )
            parts += [(index, part) for part in line_parts if any(part[0])]
        if not parts:
            return [0.0] * len(sources)
        line_indices, pairs = zip(*parts, strict=True)
        scores = iter(score_tokens(self._ensemble, list(itertools.chain(*pairs))))
        best_scores = [max(next(scores).sum() for _ in part) for part in pairs]
        return np.bincount(line_indices, best_scores, len(sources)).tolist()

    def _pair_segments(
        self, line: EncodedLine, source_ids: TokenIds, target_ids: Sequence[int]
    ) -> list[list[IdPair]]:
        """Pairs each part of the target between EOS tokens with all variants of its segment."""
        sources = list(iterate_sources([line]))
        groups = itertools.groupby(target_ids, lambda token: token != EOS_ID)
        targets = [list(group) for is_part, group in groups if is_part]
        if len(sources) == len(targets):
            return [
                [(ids, target) for ids in self._encoder.encode_all_variants(source)]
                for source, target in zip(sources, targets, strict=True)
            ]
        if EOS_ID in target_ids:
            raise UserError(
                f"the target has {len(targets)} parts separated by </s>, but the source splits "
                f"into {len(sources)}"
            )
        return [[(source_ids, target_ids)]]

    def _get_decoding_options(self, beam_size: int, n_best: int = 1) -> DecodingOptions:
        """Validates both sizes, and increases them to the number that the selector needs."""
        for name, value in (("beam_size", beam_size), ("n (--nbest)", n_best)):
            if not 1 <= value <= MAX_BEAM_SIZE:
                raise UserError(f"{name} must be from 1 to {MAX_BEAM_SIZE}, not {value}")
        candidate_count = max(n_best, self._selector.min_candidate_count)
        prunes = self._pruning and candidate_count == 1 and beam_size > 1
        return DecodingOptions(max(beam_size, candidate_count), candidate_count, prunes)

    def _translate_lines(
        self,
        lines: Iterable[str],
        text_options: TextOptions,
        options: DecodingOptions,
        selector: Selector,
        complete_request: Callable[[TranslationRequest, SegmentPosition], TranslationRequest],
        n_best: int = 1,
        glossaries: Sequence[Glossary | None] = (),
        rescore_below: float = -math.inf,
    ) -> list[list[Hypothesis]]:
        def search(
            requests: Sequence[TranslationRequest], positions: Sequence[SegmentPosition]
        ) -> Callable[[], list[list[Candidate]]]:
            completed_requests = list(map(complete_request, requests, positions))
            return self._start_search(completed_requests, options, selector, executor)

        with devices.open_executor() as executor:
            return self._line_translator.translate_lines(
                lines,
                search,
                text_options,
                get_chunk_size(options),
                n_best,
                glossaries,
                rescore_below,
            )

    def _start_search(
        self,
        requests: list[TranslationRequest],
        options: DecodingOptions,
        selector: Selector,
        executor: Executor,
    ) -> Callable[[], list[list[Candidate]]]:
        """Submits `requests`. Returns a function that waits for each one's ranked candidates."""
        needs_best_only = options.n_best == 1 and not any(x.sampling for x in requests)
        ensemble = self._fast_ensemble if needs_best_only else self._ensemble
        futures = generate_candidates(ensemble, set(requests), options, executor)

        def collect_candidates() -> list[list[Candidate]]:
            candidates = dict(itertools.chain(*(future.result().items() for future in futures)))
            ranked_candidates = selector.rank_candidates(candidates) if candidates else {}
            return [ranked_candidates[request] for request in requests]

        return collect_candidates
