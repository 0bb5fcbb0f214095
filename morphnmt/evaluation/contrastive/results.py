"""The accuracy of models on contrastive pairs, by feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from morphnmt.evaluation.contrastive.features import FEATURES
from morphnmt.evaluation.contrastive.pairs import ContrastivePair
from morphnmt.evaluation.table import Cell, Column, Table

ALL_FEATURES = "all"


class Accuracy(NamedTuple):
    """The number of pairs whose reference has the higher score, and the number of all pairs."""

    correct_count: int
    pair_count: int

    @property
    def percentage(self) -> float:
        """`correct_count` as a percentage of `pair_count`."""
        return 100 * self.correct_count / self.pair_count


@dataclass(frozen=True)
class ContrastiveResult:
    """The pairs of a test set, and each model's scores."""

    pairs: Sequence[ContrastivePair]
    margins: Mapping[str, Sequence[float]]
    """By model directory: the log-probability of each pair's reference minus its variant's."""

    @property
    def accuracies(self) -> dict[str, dict[str, Accuracy]]:
        """By model directory, and then by each feature that has pairs and `all`. A tie is wrong."""
        groups = self._group_indices()
        return {
            model: {
                feature: Accuracy(sum(margins[index] > 0 for index in indices), len(indices))
                for feature, indices in groups.items()
            }
            for model, margins in self.margins.items()
        }

    def to_text(self) -> str:
        """Returns a table with the pair counts, and a row of percentages for each model."""
        accuracies, columns = self.accuracies, []
        for feature, indices in self._group_indices().items():
            cells = (Cell(f"{x[feature].percentage:.1f}") for x in accuracies.values())
            columns.append(Column("", feature, [Cell(f"{len(indices):,}"), *cells]))
        caption = "The percentage of pairs whose reference has the higher score."
        return Table(
            caption, [""], [[label] for label in ("Pairs", *accuracies)], columns
        ).to_text()

    def _group_indices(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {feature: [] for feature in (*FEATURES, ALL_FEATURES)}
        for index, pair in enumerate(self.pairs):
            groups[pair.feature].append(index)
            groups[ALL_FEATURES].append(index)
        return {feature: indices for feature, indices in groups.items() if indices}
