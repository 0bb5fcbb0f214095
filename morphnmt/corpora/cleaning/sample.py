"""A bounded random sample of a corpus that is read once."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

Item = TypeVar("Item")


class HashSample(Generic[Item]):
    """Keeps the items with the `size` smallest hashes, whatever their order and repetitions."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._items: dict[int, Item] = {}
        self._max_hash = np.iinfo(np.uint64).max

    def add_items(self, hashes: np.ndarray, get_item: Callable[[int], Item | None]) -> None:
        """Offers `get_item(i)` under `hashes[i]`, and skips None. Few items are requested."""
        for index in np.flatnonzero(hashes <= self._max_hash).tolist():
            if (item := get_item(index)) is not None:
                self._items.setdefault(int(hashes[index]), item)
        if len(self._items) > self._size:
            kept_hashes = sorted(self._items)[: self._size]
            self._items = {key: self._items[key] for key in kept_hashes}
            self._max_hash = kept_hashes[-1]

    def list_items(self) -> list[Item]:
        """Returns the sample in the order of the hashes, so that each prefix is a sample too."""
        return [self._items[key] for key in sorted(self._items)]
