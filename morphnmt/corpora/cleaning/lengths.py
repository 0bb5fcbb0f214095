"""A measure of length that is comparable between scripts."""

import re

_WIDE_CHARACTERS = re.compile("[\u2e80-\ud7af\uf900-\ufaff]+")
_WIDE_CHARACTER_LENGTH = 3


def measure_length(line: str) -> int:
    """Returns the number of characters. A Chinese, Japanese or Korean one counts as three."""
    if line.isascii():
        return len(line)
    wide_count = sum(map(len, _WIDE_CHARACTERS.findall(line)))
    return len(line) + (_WIDE_CHARACTER_LENGTH - 1) * wide_count
