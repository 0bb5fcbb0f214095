"""Finds sentence boundaries, and the best boundary inside a sentence that is too long."""

import itertools
from collections.abc import Callable

import regex
import sentencex

from morphnmt.text.languages import get_base_language
from morphnmt.text.locales import has_period_ordinals

_INNER_TERMINATOR = regex.compile(r"[\p{Sentence_Terminal}…][^\p{L}\s]{0,16}+\s++\S|[。！？].")
# sentencex never splits between these, so a quoted paragraph would remain one sentence.
_ENCLOSING_MARK = regex.compile(r"""["“”„«»()\[\]]|(?<!\w)['‘’‚]|['‘’](?!\w)""")
_BOUNDARY = regex.compile(r"""["“”’«»')\]」]*+(?: »(?!\w))?(?P<space>\s*+)""")
_ORDINAL = regex.compile(r"(?<=(?<![\w.,:])\d{1,3}\.)\s*+(?P<next_word>\w*)")
_FIRST_LETTER = regex.compile(r"\W{0,9}(\w)")
_CLAUSE_END = regex.compile(r"(?<=[.,;:–—])\s|(?<=[，、；])")
_WORD_END = regex.compile(r"(?<=\S)\s")


def find_sentence_starts(
    text: str, language: str, is_usually_lowercase: Callable[[str], bool]
) -> list[int]:
    """Returns the offset in `text` of each sentence after the first."""
    if not _INNER_TERMINATOR.search(text):
        return []
    masked_text = _ENCLOSING_MARK.sub(" ", text)
    sentences = sentencex.segment(get_base_language(language), masked_text)
    starts, offset = [0], 0
    for sentence in itertools.islice(sentences, max(0, len(sentences) - 1)):
        offset = masked_text.index(sentence := sentence.strip(), offset) + len(sentence)
        boundary = _BOUNDARY.match(text, offset)
        assert boundary
        if not boundary["space"] and text[offset - 1] not in "。！？":
            continue
        # sentencex knows ordinals only before the name of a month.
        ordinal = _ORDINAL.match(text, offset) if has_period_ordinals(language) else None
        if ordinal and not is_usually_lowercase(ordinal["next_word"]):
            continue
        # Before a lowercase word, a period usually ends an abbreviation that sentencex lacks.
        if _starts_in_lowercase(text, boundary.end()) and not _starts_in_lowercase(
            text, starts[-1]
        ):
            continue
        if starts[-1] < boundary.end() < len(text):
            starts.append(boundary.end())
    return starts[1:]


def find_central_boundary(text: str) -> int:
    """Returns an offset inside `text`: preferably a central clause boundary, or else a space."""
    for separator, margin in ((_CLAUSE_END, len(text) // 4), (_WORD_END, len(text) // 16)):
        matches = separator.finditer(text, max(1, margin), len(text) - max(1, margin))
        if offsets := [match.start() for match in matches]:
            return min(offsets, key=lambda offset: abs(2 * offset - len(text)))
    return len(text) // 2


def _starts_in_lowercase(text: str, offset: int) -> bool:
    match = _FIRST_LETTER.match(text, offset)
    return bool(match and match[1].islower())
