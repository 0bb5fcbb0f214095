"""The reversible tokenizer.

Every character except a letter, a digit or a combining mark becomes a token, with the joiner `@` on
each side that had no space: `„@ EU @-@ Staaten @“`. Text therefore never yields a token that mixes
symbols and letters, or has two symbols, and later stages can use all such tokens as markers.
"""

from dataclasses import dataclass
from typing import ClassVar

import regex

HYPHEN = "@-@"
LETTERS = regex.compile(r"[\p{L}\p{M}]+")

_JOINER = "@"
_ESCAPED_JOINER = "&at;"

# A period or comma between digits stays inside its number.
_SYMBOL = regex.compile(r"[^\p{L}\p{M}\p{N} ](?<!\d[.,](?=\d))(?=([\p{L}\p{M}\p{N}])?)")
_JOINER_MARKUP = regex.compile(f" ?{_JOINER} ?|{_ESCAPED_JOINER}")


@dataclass(frozen=True)
class Tokenizer:
    """The stage that separates symbols from words, and records the original spacing."""

    name: ClassVar[str] = "tokenizer"
    markers: ClassVar[tuple[str, ...]] = (HYPHEN,)

    def encode(self, line: str) -> str:
        """Returns `line` with each symbol as a token that carries its joiners."""
        return _SYMBOL.sub(_detach_symbol, line)

    def decode(self, line: str) -> str:
        """Removes joiners with their adjacent spaces, and unescapes `@`."""
        return _JOINER_MARKUP.sub(
            lambda match: _JOINER if match[0] == _ESCAPED_JOINER else "", line
        )


def _detach_symbol(match: regex.Match[str]) -> str:
    start = match.start()
    token = _ESCAPED_JOINER if match[0] == _JOINER else match[0]
    if start and match.string[start - 1] != " ":
        token = f" {_JOINER}{token}"
    # If the next character is a symbol, its token carries the joiner.
    return f"{token}{_JOINER} " if match[1] else token


def extract_words(text: str) -> list[str]:
    """Returns the runs of letters in `text`, lowercased."""
    return LETTERS.findall(text.lower())
