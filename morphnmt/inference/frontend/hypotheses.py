"""Combines the translations of a line's segments into its n-best list."""

import heapq
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from morphnmt.formats.tokens import EOS_ID
from morphnmt.inference.frontend.checks import FLAGS
from morphnmt.inference.frontend.encoding import EncodedLine, Source
from morphnmt.inference.requests import Candidate
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.locales import has_word_spaces


@dataclass(frozen=True)
class Hypothesis:
    """A translation of a line."""

    text: str
    pieces: str
    """The model's output as subword pieces, with `</s>` between the segments of the line."""
    log_probability: float
    score: float
    """The ranking key: the log-probability per token, or the reranked score."""
    flags: tuple[str, ...] = ()
    """The names of the checks that the translation failed."""


def select_n_best(candidates_by_part: Sequence[list[Candidate]], n: int) -> list[list[int]]:
    """Returns the `n` combinations with the highest total score, as one rank for each part."""
    totals, back_pointers = [0.0], []
    for candidates in candidates_by_part:
        extensions = (
            (total + candidate.score, parent, rank)
            for parent, total in enumerate(totals)
            # The others are dominated by at least n extensions.
            for rank, candidate in enumerate(candidates[: n // (parent + 1)])
        )
        back_pointers.append(heapq.nlargest(n, extensions, key=lambda extension: extension[0]))
        totals = [total for total, _, _ in back_pointers[-1]]
    combinations = []
    for index in range(len(totals)):
        ranks = []
        for step in reversed(back_pointers):
            _, index, rank = step[index]
            ranks.append(rank)
        combinations.append(ranks[::-1])
    return combinations


def join_segments(line: EncodedLine, parts: Sequence[Hypothesis], pipeline: Pipeline) -> Hypothesis:
    """Returns the hypothesis of `line`, from one of `parts` for each of its segments."""
    texts, part_iterator = [], iter(parts)
    for previous, item in itertools.pairwise(["", *line]):
        if isinstance(previous, Source) and isinstance(item, Source):
            texts.append(" " if has_word_spaces(pipeline.target.language) else "")
        texts.append(item if isinstance(item, str) else next(part_iterator).text)
    flags = {flag for part in parts for flag in part.flags}
    return Hypothesis(
        "".join(texts),
        f" {pipeline.subwords.pieces[EOS_ID]} ".join(part.pieces for part in parts),
        sum((part.log_probability for part in parts), 0.0),
        statistics.fmean([part.score for part in parts]) if parts else 0.0,
        tuple(flag for flag in FLAGS if flag in flags),
    )
