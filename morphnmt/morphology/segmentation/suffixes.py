"""Suffix splitting, which leaves the stem unchanged: `wirtschaft $$lich $$en`."""

import functools
from dataclasses import dataclass
from typing import ClassVar

from morphnmt.errors import UserError
from morphnmt.morphology.segmentation import languages
from morphnmt.morphology.segmentation.rules import SuffixRules
from morphnmt.text.stage import TokenCache

SUFFIX_MARKER = "$$"


@dataclass(frozen=True)
class SuffixSplitter:
    """The stage that detaches suffixes by the light or aggressive rules of `language`."""

    language: str
    aggressive: bool = False

    name: ClassVar[str] = "suffixes"

    @property
    def markers(self) -> list[str]:
        """One marker per suffix."""
        rules = _load_suffix_rules(self.language, self.aggressive)
        return [SUFFIX_MARKER + suffix for suffix in rules.suffixes]

    def encode(self, line: str) -> str:
        """Detaches the suffixes of each alphabetic token in `line`."""
        return " ".join(self._encoded_tokens.map_tokens(line))

    def decode(self, line: str) -> str:
        """Appends each suffix to the preceding word."""
        return attach_suffixes(line)

    @functools.cached_property
    def _encoded_tokens(self) -> TokenCache[str]:
        return TokenCache(self._encode_token)

    def _encode_token(self, token: str) -> str:
        if not token.isalpha():
            return token
        suffixes = _load_suffix_rules(self.language, self.aggressive).find_suffixes(token)
        return f" {SUFFIX_MARKER}".join([token.removesuffix("".join(suffixes)), *suffixes])


def attach_suffixes(line: str) -> str:
    """Appends each suffix token of `line` to the preceding word. Accepts any token sequence."""
    words: list[str] = []
    for token in line.split():
        suffix = token.removeprefix(SUFFIX_MARKER)
        if suffix != token and words and words[-1][0].isalnum():
            words[-1] += suffix
        elif suffix:  # A suffix without a preceding word becomes a word.
            words.append(suffix)
    return " ".join(words)


@functools.cache
def _load_suffix_rules(code: str, aggressive: bool) -> SuffixRules:
    language_rules = languages.load_rules(code)
    if (rules := language_rules.aggressive if aggressive else language_rules.light) is None:
        raise UserError(f"there are no aggressive suffix rules for {code}")
    return rules
