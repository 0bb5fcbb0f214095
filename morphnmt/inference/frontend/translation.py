"""Translates lines: searches for each segment, retries with other stand-ins, and restores it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.glossary.matching import Glossary
from morphnmt.inference.frontend import checks
from morphnmt.inference.frontend.alignment import (
    SentencePair,
    TokenScorer,
    align_words,
    compute_evidence,
)
from morphnmt.inference.frontend.encoding import (
    EncodedLine,
    Source,
    SourceEncoder,
    iterate_sources,
    list_lines,
)
from morphnmt.inference.frontend.hypotheses import Hypothesis, join_segments, select_n_best
from morphnmt.inference.frontend.omission import prefers_omission
from morphnmt.inference.frontend.repetition import has_repeated_phrase, remove_repetitions
from morphnmt.inference.frontend.restoration import find_words_to_align, restore_segment
from morphnmt.inference.frontend.segments import Segment, TextOptions
from morphnmt.inference.frontend.slots import SlotMatches, match_slots
from morphnmt.inference.frontend.terms import TermOutput, TermTranslator, link_terms, mask_terms
from morphnmt.inference.frontend.variants import ATTEMPT_COUNT, has_optional_words
from morphnmt.inference.requests import Candidate, TranslationRequest
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.casing import starts_in_lowercase
from morphnmt.text.truecaser import KEEP_CASE

SegmentPosition = tuple[int, int]
"""The index of a line, and that of a segment in it."""
Search = Callable[
    [Sequence[TranslationRequest], Sequence[SegmentPosition]], Callable[[], list[list[Candidate]]]
]
"""Starts decoding requests. Returns a function that waits for each one's ranked candidates."""


class _DecodedCandidate(NamedTuple):
    """A candidate for a source, decoded and compared with the source's slots."""

    source: Source
    candidate: Candidate
    ids: Sequence[int]
    """The candidate's ids without repetitions."""
    text: str
    matches: SlotMatches
    terms: Sequence[TermOutput]
    evidence_ST: np.ndarray | None = None
    """The result of `compute_evidence`, once it is needed."""

    def create_pair(self) -> SentencePair:
        """Returns the input of `compute_evidence`."""
        _, variant, source_ids = self.source
        words = find_words_to_align(variant, self.matches)
        return SentencePair(variant.text, source_ids, self.text, self.ids, words)


class _SearchResult(NamedTuple):
    """The candidates for a source."""

    best: _DecodedCandidate
    candidates: list[Candidate]


class LineTranslator:
    """Translates lines with the model that has `pipeline`, and was trained on `corpus`."""

    def __init__(
        self,
        pipeline: Pipeline,
        corpus: CorpusStatistics,
        score_tokens: TokenScorer,
        follows_hints: bool = False,
    ) -> None:
        pipeline.target.check_decoding()
        self.encoder = SourceEncoder(pipeline, corpus, score_tokens)
        self._pipeline = pipeline
        self._corpus = corpus
        self._terms = TermTranslator(pipeline, follows_hints)
        self._score_tokens = score_tokens
        self._languages = pipeline.source.language, pipeline.target.language

    def translate_lines(
        self,
        lines: Iterable[str],
        search: Search,
        options: TextOptions,
        chunk_size: int,
        n_best: int = 1,
        glossaries: Sequence[Glossary | None] = (),
        rescore_below: float = -math.inf,
    ) -> list[list[Hypothesis]]:
        """Returns the `n_best` hypotheses of each line, with its entry of `glossaries` if any.

        The model decodes one chunk of lines while this thread processes the text of the others.
        Forced decoding corrects the results of `search` whose score is below `rescore_below`.
        """
        lines = list_lines(lines)

        def start_chunk(start: int) -> Iterator[list[Hypothesis]]:
            indices = slice(start, start + chunk_size)
            chunk = self.encoder.encode_lines(lines[indices], options, glossaries[indices])
            positions = {
                source.segment: (line_index, index)
                for line_index, line in enumerate(chunk, start)
                for index, source in enumerate(iterate_sources([line]))
            }

            def start_search(sources: list[Source]) -> Iterator[_SearchResult]:
                requests = list(map(self._create_request, sources))
                wait = search(requests, [positions[x.segment] for x in sources])
                return self._collect_results(sources, wait)

            results = start_search(list(iterate_sources(chunk)))
            return self._finish_chunk(chunk, results, start_search, n_best, rescore_below)

        hypotheses: list[list[Hypothesis]] = []
        pending_chunk: Iterable[list[Hypothesis]] = ()
        for next_chunk in map(start_chunk, range(0, len(lines), chunk_size)):
            hypotheses += pending_chunk
            pending_chunk = next_chunk
        return [*hypotheses, *pending_chunk]

    def _create_request(self, source: Source) -> TranslationRequest:
        return self._terms.create_request(source.variant.text, source.ids, source.variant.terms)

    def _collect_results(
        self, sources: list[Source], wait: Callable[[], list[list[Candidate]]]
    ) -> Iterator[_SearchResult]:
        """Yields the result of each source. It calls `wait` only on the first iteration."""
        for source, candidates in zip(sources, wait(), strict=True):
            yield _SearchResult(self._decode_candidate(source, candidates[0]), candidates)

    def _finish_chunk(
        self,
        chunk: list[EncodedLine],
        first_results: Iterator[_SearchResult],
        start_search: Callable[[list[Source]], Iterator[_SearchResult]],
        n_best: int,
        rescore_below: float,
    ) -> Iterator[list[Hypothesis]]:
        results = {result.best.source.segment: result for result in first_results}
        self._try_other_variants(results, start_search)
        outputs: dict[tuple[Segment, int], _DecodedCandidate] = {}
        selections = []
        for line in chunk:
            segments = [source.segment for source in iterate_sources([line])]
            rankings = select_n_best([results[x].candidates for x in segments], n_best)
            selections.append([list(zip(segments, ranks, strict=True)) for ranks in rankings])
            for segment, rank in set(itertools.chain(*selections[-1])):
                best, candidates = results[segment]
                outputs[segment, rank] = (
                    self._decode_candidate(best.source, candidates[rank]) if rank else best
                )
        if keys := [key for key, x in outputs.items() if x.candidate.score < rescore_below]:
            outputs.update(
                zip(keys, self._rescore_outputs([outputs[x] for x in keys]), strict=True)
            )
        hypotheses = dict(zip(outputs, self._restore_outputs(list(outputs.values())), strict=True))
        for line, line_selections in zip(chunk, selections, strict=True):
            yield [
                join_segments(line, [hypotheses[x] for x in selection], self._pipeline)
                for selection in line_selections
            ]

    def _try_other_variants(
        self,
        results: dict[Segment, _SearchResult],
        start_search: Callable[[list[Source]], Iterator[_SearchResult]],
    ) -> None:
        """Replaces each of `results` for which another variant is better."""
        segments = list(filter(has_optional_words, results))
        omissions = start_search(self.encoder.encode_segments(segments, 0, omit_words=True))
        for attempt in range(1, ATTEMPT_COUNT):
            failed = [x for x, result in results.items() if result.best.matches.error_count]
            sources = self.encoder.encode_segments(failed, attempt)
            for segment, result in zip(failed, start_search(sources), strict=True):
                if result.best.matches.error_count < results[segment].best.matches.error_count:
                    results[segment] = result
        omission_results = list(omissions)
        outputs = self._add_evidence([result.best for result in omission_results])
        for segment, output, (_, candidates) in zip(
            segments, outputs, omission_results, strict=True
        ):
            best = results[segment].best
            assert output.evidence_ST is not None
            score_gain = output.candidate.score - best.candidate.score
            if prefers_omission(
                output.source.variant,
                output.evidence_ST,
                score_gain,
                best.matches.error_count - output.matches.error_count,
            ):
                results[segment] = _SearchResult(output, candidates)

    def _rescore_outputs(self, outputs: list[_DecodedCandidate]) -> Iterator[_DecodedCandidate]:
        """Yields `outputs` with the log-probabilities of forced decoding, and matching scores."""
        pairs = [(self._create_request(x.source).source_ids, x.candidate.ids) for x in outputs]
        for output, scores_T in zip(outputs, self._score_tokens(pairs), strict=True):
            ids, approximation, score = output.candidate
            log_probability = float(scores_T.sum())
            score += (log_probability - approximation) / len(scores_T)
            yield output._replace(candidate=Candidate(ids, log_probability, score))

    def _add_evidence(self, outputs: list[_DecodedCandidate]) -> Iterator[_DecodedCandidate]:
        """Yields `outputs`, with `evidence_ST` for those that need an alignment."""
        is_needed = [
            x.evidence_ST is None and bool(x.source.variant.anchors or x.matches.slots_to_insert)
            for x in outputs
        ]
        pairs = [output.create_pair() for output in itertools.compress(outputs, is_needed)]
        evidence = compute_evidence(pairs, self._pipeline, self._score_tokens)
        for output, is_missing in zip(outputs, is_needed, strict=True):
            yield output._replace(evidence_ST=next(evidence)) if is_missing else output

    def _decode_candidate(self, source: Source, candidate: Candidate) -> _DecodedCandidate:
        segment, target, ids = source.segment, self._pipeline.target, candidate.ids
        prefix = []
        if segment.is_continuation or (segment.is_adapted and starts_in_lowercase(segment.text)):
            prefix = list(filter(None, [target.subwords.get_marker_id(KEEP_CASE)]))
        kept_ids = remove_repetitions(ids, source.ids, target) if segment.is_adapted else ids
        text, terms = self._terms.decode_ids([*prefix, *kept_ids], source.variant.terms)
        if len(terms) < len(source.variant.terms):  # a repetition was a term
            kept_ids = ids
            text, terms = self._terms.decode_ids([*prefix, *ids], source.variant.terms)
        matches = SlotMatches()
        if segment.is_adapted:
            matches = match_slots(source.variant, mask_terms(text, terms), self._languages)
        return _DecodedCandidate(source, candidate, kept_ids, text, matches, terms)

    def _restore_outputs(self, outputs: list[_DecodedCandidate]) -> Iterator[Hypothesis]:
        """Yields the hypothesis of each output's segment."""
        for output in self._add_evidence(outputs):
            (segment, variant, source_ids), candidate, ids, text, matches, terms, evidence_ST = (
                output
            )
            flags = list(checks.check_candidate(candidate, len(source_ids), self._corpus))
            if flags and variant.terms:  # the hints may account for the length
                request = self._create_request(output.source)
                other_flags = checks.check_candidate(
                    candidate, len(request.source_ids), self._corpus
                )
                flags = [flag for flag in other_flags if flag in flags]
            if matches.has_changed_number:
                flags.append(checks.CHANGED_NUMBER)
            if len(ids) < len(candidate.ids) or has_repeated_phrase(text, variant.text):
                flags.append(checks.REPETITION)
            alignment = None
            if evidence_ST is not None:
                alignment = align_words(variant.text, text, evidence_ST)
                link_terms(alignment, variant.text, text, terms)
            yield Hypothesis(
                restore_segment(segment, variant, text, matches, alignment, self._languages[1]),
                self._pipeline.subwords.write_pieces(candidate.ids),
                candidate.log_probability,
                candidate.score,
                tuple(flags),
            )
