"""The protocols of text stages and their learners, and the token cache that stages share."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

Value = TypeVar("Value")

_MAX_CACHE_SIZE = 1 << 19


class Stage(Protocol):
    """A reversible transformation of one line, whose tokens are separated by single spaces.

    A stage is a frozen dataclass. `formats/pipeline.py` has the schema of its fields under `name`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]

    @property
    def markers(self) -> Collection[str]:
        """The tokens that the stage adds. Each gets exactly one id."""

    def encode(self, line: str) -> str:
        """Transforms `line`, which is the output of the previous stage."""

    def decode(self, line: str) -> str:
        """Inverts `encode`. Accepts any token sequence that a model may emit."""


class Learner(Protocol):
    """Fits a stage from counts, so that chunks of a corpus can be processed in parallel."""

    def count(self, lines: Iterable[str]) -> Counter[str]:
        """Returns the counts in `lines`, one chunk of the previous stage's output."""

    def fit(self, counts: Counter[str]) -> Stage:
        """Returns the stage for `counts`, the sum over all chunks."""


@dataclass(frozen=True)
class FixedLearner:
    """The learner of a stage that does not depend on the corpus."""

    stage: Stage

    def count(self, lines: Iterable[str]) -> Counter[str]:
        """Returns no counts."""
        return Counter()

    def fit(self, counts: Counter[str]) -> Stage:
        """Returns `stage`."""
        return self.stage


class TokenCache(dict[str, Value]):
    """Memoizes a function of one token. Tokens repeat, and a dict lookup is many times faster."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, token: str) -> Value:
        if len(self) >= _MAX_CACHE_SIZE:
            self.clear()
        value = self[token] = self._function(token)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenCache, (self._function,)  # Entries are not sent to worker processes.

    def map_tokens(self, line: str) -> Iterator[Value]:
        """Yields the function's value for each token of `line`."""
        return map(self.__getitem__, line.split())


def count_tokens(lines: Iterable[str]) -> Counter[str]:
    """Returns the frequency of each whitespace-separated token in `lines`."""
    return Counter(" ".join(lines).split())
