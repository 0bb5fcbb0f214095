"""German: the suffixes that NLTK's Snowball stemmer removes, step by step."""

import functools
import re
from collections.abc import Callable

from morphnmt.morphology.segmentation.rules import LanguageRules, SuffixRules

# The suffixes that each of Snowball's three steps can remove, in their order within a word.
_STEP_SUFFIXES = (
    "end enheit enlich erheit erlich heit ig igend igkeit igung ik isch keit lich lichkeit ung",
    "en er est st",
    "e em en er ern es s se sen ses",
)
_SUFFIX_SEQUENCE = re.compile("".join(f"({step.replace(' ', '|')})?" for step in _STEP_SUFFIXES))
_SUFFIXES = frozenset(" ".join(_STEP_SUFFIXES).split())


def _find_suffixes(word: str) -> list[str]:
    # The stemmer lowercases and replaces ß by ss, so only the stem's length is usable.
    suffix_length = len(word.lower().replace("ß", "ss")) - len(_load_stemmer()(word))
    match = _SUFFIX_SEQUENCE.fullmatch(word[len(word) - suffix_length :])
    return [suffix for suffix in match.groups() if suffix] if match else []


@functools.cache
def _load_stemmer() -> Callable[[str], str]:
    from nltk.stem.snowball import GermanStemmer  # Slow to import, and only encoding needs it.

    return GermanStemmer().stem


RULES = LanguageRules(
    SuffixRules(_SUFFIXES, _find_suffixes),
    compound_fillers={"zu", *_SUFFIXES, *(f"{suffix}s" for suffix in _SUFFIXES)},
)
