"""Recognizes lines in the wrong language, with CLD2 and the words of the corpus itself.

CLD2 confuses related languages on short lines, and is misled by names and placeholders. So it
judges only a line whose words are unusual on its side of the corpus, without the words that the
line shares with its translation.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import pycld2
import regex

from morphnmt.text.languages import get_base_language
from morphnmt.text.stage import count_tokens
from morphnmt.text.tokenizer import extract_words

_UNKNOWN_CODE = "un"
# With the hint `zh`, CLD2 takes much traditional Chinese for Japanese.
_CLD2_CODES = {"he": "iw", "jv": "jw", "nb": "no", "fil": "tl", "zh": "zh-Hant"}
# CLD2 raises an error for control characters and noncharacters.
_INVALID_CHARACTER = regex.compile(r"[\p{Cc}\p{Noncharacter_Code_Point}]")
_MIN_TYPICAL_FRACTION = 0.5
_MAX_SHARED_FRACTION = 0.8
_MIN_TEXT_LENGTH = 16


@dataclass(frozen=True)
class LanguageFilter:
    """The language filter of one side of a corpus."""

    language: str
    other_language: str
    """The language of the other side."""
    typical_tokens: frozenset[str]
    """The lowercased tokens that are more frequent in `language` than in other text."""

    @classmethod
    def fit(
        cls, language: str, other_language: str, lines: Sequence[str], translations: Sequence[str]
    ) -> "LanguageFilter":
        """Returns the filter for the side of which `lines` is a sample."""
        positive_lines: list[str] = []
        negative_lines = list(translations)
        for line in lines:
            is_foreign = detect_wrong_language(line, language, other_language)
            (negative_lines if is_foreign else positive_lines).append(line)
        counts = count_tokens(map(str.lower, positive_lines))
        counts -= count_tokens(map(str.lower, negative_lines))
        return cls(language, other_language, frozenset(counts))

    def is_wrong_language(self, line: str, translation: str) -> bool:
        """Returns whether `line` is in another language than `self.language`."""
        tokens = line.lower().split()
        typical_count = sum(map(self.typical_tokens.__contains__, tokens))
        if typical_count >= _MIN_TYPICAL_FRACTION * len(tokens):
            return False
        if not detect_wrong_language(line, self.language, self.other_language):
            return False
        words, shared_words = extract_words(line), set(extract_words(translation))
        unshared_words = [word for word in words if word not in shared_words]
        is_near_copy = len(words) - len(unshared_words) > _MAX_SHARED_FRACTION * len(words)
        text = " ".join(words if is_near_copy else unshared_words)
        return len(text) >= _MIN_TEXT_LENGTH and bool(
            detect_wrong_language(text, self.language, self.other_language)
        )


def detect_wrong_language(text: str, language: str, other_language: str) -> str | None:
    """Returns the language that CLD2 finds in `text`, or None if it may be `language`.

    If CLD2 does not know `language`, only `other_language` counts as wrong.
    """
    code = _get_cld2_code(language)
    text = text if text.isprintable() else _INVALID_CHARACTER.sub(" ", text)
    _, _, details = pycld2.detect(text, isPlainText=True, **{"hintLanguage": code} if code else {})
    detected = get_base_language(details[0][1])
    if code:
        return None if detected in (get_base_language(code), _UNKNOWN_CODE) else detected
    other_code = _get_cld2_code(other_language)
    return detected if other_code and detected == get_base_language(other_code) else None


@functools.cache
def _get_cld2_code(language: str) -> str | None:
    """Returns CLD2's code for `language`, or None if CLD2 cannot detect it."""
    code = get_base_language(language)
    code = _CLD2_CODES.get(code, code)
    names = {name for name, candidate in pycld2.LANGUAGES if candidate == code}
    return code if names.intersection(pycld2.DETECTED_LANGUAGES) else None
