"""Lexical shortlists, which restrict the output vocabulary of each sentence for speed.

A sentence's shortlist has the common ids, which are the most frequent target subwords, and its
source-specific ids, which its source subwords make most probable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphnmt.errors import UserError
from morphnmt.formats.layout import SHORTLIST_FILE
from morphnmt.formats.records import from_record, to_record
from morphnmt.formats.shortlist import (
    ShortlistRecord,
    read_shortlist_record,
    write_shortlist_record,
)
from morphnmt.formats.tokens import split_factors


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Subword frequencies and co-occurrences. `ShortlistRecord` describes the fields."""

    vocabulary_fingerprint: str
    ids_by_frequency: np.ndarray
    target_ids_VN: np.ndarray
    probabilities_VN: np.ndarray
    common_count: int
    ids_per_token: int
    is_default: bool

    @classmethod
    def load(cls, model_dir: Path, vocabulary_fingerprint: str) -> "Shortlist":
        """Returns the shortlist of `model_dir`, which must match `vocabulary_fingerprint`."""
        hint = "run morphnmt shortlist to create it"
        try:
            record = read_shortlist_record(model_dir)
        except UserError as error:
            raise UserError(f"{error}; {hint}") from error
        if record.vocabulary_fingerprint != vocabulary_fingerprint:
            raise UserError(
                f"{model_dir / SHORTLIST_FILE} has the vocabulary {record.vocabulary_fingerprint}, "
                f"but the model has {vocabulary_fingerprint}; {hint} again"
            )
        return from_record(record, cls)

    def save(self, model_dir: Path) -> None:
        """Replaces the shortlist of `model_dir` atomically."""
        write_shortlist_record(model_dir, to_record(self, ShortlistRecord))

    @property
    def common_ids(self) -> np.ndarray:
        """The ids that every sentence's shortlist has, starting with the special ids."""
        return self.ids_by_frequency[: self.common_count]

    def count_source_specific_ids(self, source_length: int, required_count: int = 0) -> int:
        """Returns the number of ids to select for a source that is padded to `source_length`."""
        uncommon_count = len(self.ids_by_frequency) - len(self.common_ids)
        return min(self.ids_per_token * source_length + required_count, uncommon_count)

    def select_source_specific_ids(
        self, source_ids: Sequence[int], count: int, required_ids: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns `count` distinct ids other than `common_ids`.

        They are `required_ids`, and the most probable ones for `source_ids`.
        """
        vocab_size = len(self.ids_by_frequency)
        subwords = np.unique(split_factors(np.array(source_ids, np.int64), vocab_size)[0])
        fallback_ids = self.ids_by_frequency[self.common_count :][:count]
        ids = np.concatenate([self.target_ids_VN[subwords].ravel(), fallback_ids])
        weights = np.concatenate([self.probabilities_VN[subwords].ravel(), np.full(count, 1e-6)])
        scores = np.bincount(ids, weights, vocab_size)
        if required_ids is not None:
            scores[required_ids] = np.inf
        scores[self.common_ids] = 0
        candidate_ids = np.flatnonzero(scores)
        return candidate_ids[np.argsort(-scores[candidate_ids], kind="stable")[:count]]

    def to_logit_indices(self, ids: np.ndarray, source_specific_ids: np.ndarray) -> np.ndarray:
        """Returns the index of each of `ids` among `common_ids` and then `source_specific_ids`."""
        shortlist = np.concatenate([self.common_ids, source_specific_ids])
        indices = np.zeros(len(self.ids_by_frequency), np.int32)
        indices[shortlist] = np.arange(len(shortlist))
        return indices[ids]
