"""A dev set, as text for BLEU and as token ids for the loss."""

from dataclasses import dataclass

from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.lines import normalize_line


@dataclass(frozen=True)
class DevSet:
    """Normalized sentence pairs, and their token ids in the same order."""

    text: list[tuple[str, str]]
    ids: SequencePairs

    @classmethod
    def encode(cls, pairs: list[tuple[str, str]], pipeline: Pipeline) -> "DevSet":
        """Returns the dev set of the raw sentence pairs `pairs`, encoded by `pipeline`."""
        sources, targets = zip(*pairs, strict=True)
        ids = SequencePairs(
            TokenSequences.from_lists(pipeline.source.batch_to_ids(sources)),
            TokenSequences.from_lists(pipeline.target.batch_to_ids(targets)),
        )
        return cls(
            [(normalize_line(source), normalize_line(target)) for source, target in pairs], ids
        )
