"""Finds the ending that a Snowball stemmer strips from a word, as the word spells it."""

import functools

import Stemmer

from morphnmt.errors import UserError
from morphnmt.text.casing import to_lowercase

LANGUAGE_CODES = """ar ca cs da de el en eo es et eu fa fi fr ga hi hu hy id it lt nb ne nl no pl pt
    ro ru sr st sv ta tr uk yi""".split()

_ALGORITHM_ALIASES = {"nb": "no"}
_MIN_STEM_LENGTH = 2
_MAX_WORD_LENGTH = 100


def find_ending(language: str, word: str, pass_count: int = 1) -> str:
    """Returns the end of `word` that the stemmer of `language` strips, or "".

    Each of `pass_count` passes stems the text before the ending of the previous pass.
    """
    if len(word) > _MAX_WORD_LENGTH:
        return ""
    stem = to_lowercase(word, language)
    for _ in range(pass_count):
        if (stem_end := _find_stem_end(language, stem)) >= _MIN_STEM_LENGTH:
            stem = stem[:stem_end]
    return word[len(stem) :]


def check_language(language: str) -> None:
    """Raises `UserError` unless `language` has a stemmer."""
    if language not in LANGUAGE_CODES:
        raise UserError(
            f"there is no Snowball stemmer for {language}, only for {', '.join(LANGUAGE_CODES)}"
        )


def stem_word(language: str, word: str) -> str:
    """Returns the stem of the lowercase `word`. `language` is one of `LANGUAGE_CODES`."""
    # An instance is neither thread-safe nor picklable, and is cheap to create without its cache.
    return Stemmer.Stemmer(_ALGORITHM_ALIASES.get(language, language), 0).stemWord(word)


@functools.lru_cache(1 << 12)
def _normalize_character(language: str, character: str) -> str:
    """Returns the stemmer's spelling: `e` for `é`, `lj` for `љ`, "" for an Arabic vowel mark."""
    return stem_word(language, character) or (character if character.isalpha() else "")


def _find_stem_end(language: str, word: str) -> int:
    """Returns the end index of the substring of `word` with the least edit distance to its stem.

    A stemmer may also strip a prefix or rewrite letters. The last index wins a tie, so a rewritten
    letter belongs to the stem: `huiz|en` for the stem `huis`.
    """
    stem = stem_word(language, word)
    if word == stem or (word.startswith(stem) and _normalize_character(language, word[len(stem)])):
        return len(stem)
    # distances[length] is the least edit distance of stem[:length] to a substring that ends here.
    distances = list(range(len(stem) + 1))
    best_distance, best_end = len(stem), 0
    for end, character in enumerate(word, 1):
        for letter in _normalize_character(language, character):
            previous, distances = distances, [0]
            for index, stem_letter in enumerate(stem):
                substitution = previous[index] + (letter != stem_letter)
                distances.append(min(substitution, previous[index + 1] + 1, distances[index] + 1))
        if distances[-1] <= best_distance:
            best_distance, best_end = distances[-1], end
    return best_end
