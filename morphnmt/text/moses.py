"""The Moses tokenizer, for comparison with published work. It is lossy."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

from morphnmt.text.tokenizer import HYPHEN


@dataclass(frozen=True)
class MosesTokenizer:
    """The stage that wraps sacremoses."""

    language: str

    name: ClassVar[str] = "moses"
    markers: ClassVar[tuple[str, ...]] = (HYPHEN,)

    def encode(self, line: str) -> str:
        """Tokenizes `line`, splitting at hyphens and escaping nothing."""
        tokenizer, _ = _load_moses(self.language)
        return " ".join(tokenizer.tokenize(line, aggressive_dash_splits=True, escape=False))

    def decode(self, line: str) -> str:
        """Detokenizes `line`. Spaces are restored by heuristics, so they may differ."""
        _, detokenizer = _load_moses(self.language)
        text = detokenizer.detokenize(line.split(), unescape=False)
        return text.replace(HYPHEN, "-")  # Moses keeps the marker at the start or end of a line.


def tokenize_for_scoring(lines: list[str], language: str) -> list[str]:
    """Tokenizes `lines` like Multi30k: normalizes punctuation, and does not split at hyphens."""
    import sacremoses

    tokenizer, _ = _load_moses(language)
    normalize = sacremoses.MosesPunctNormalizer(language).normalize
    return [" ".join(tokenizer.tokenize(normalize(line), escape=False)) for line in lines]


@functools.cache
def _load_moses(language: str) -> tuple[Any, Any]:
    import sacremoses  # Slow to import, and rarely used.

    return sacremoses.MosesTokenizer(language), sacremoses.MosesDetokenizer(language)
