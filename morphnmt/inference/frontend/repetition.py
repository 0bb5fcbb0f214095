"""Finds and removes the repetitions into which a model degenerates."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import regex

from morphnmt.pipeline.fitted import LanguagePipeline
from morphnmt.text.tokenizer import extract_words

# Shorter words repeat in correct text: Frauen, die die Straße überqueren.
_CONTENT_WORD = regex.compile(r"\p{L}{4}")
_PHRASE_LENGTH = 4


def remove_repetitions(
    ids: Sequence[int], source_ids: Sequence[int], target: LanguagePipeline
) -> Sequence[int]:
    """Keeps one copy of words that follow themselves, unless the source has such words too."""
    starts_word = target.subwords.starts_word
    while repeats := list(_find_tandem_repeats(ids, starts_word)):
        ranges = (x for x in repeats if _CONTENT_WORD.search(target.from_ids(ids[x[0] : x[1]])))
        if not (first := next(ranges, None)) or any(_find_tandem_repeats(source_ids, starts_word)):
            break
        ids = [*ids[: first[0]], *ids[first[1] :]]
    return ids


def has_repeated_phrase(translation: str, source: str) -> bool:
    """Returns whether `translation` repeats a phrase, and `source` repeats no pair of words."""
    return _count_repeats(translation, _PHRASE_LENGTH) > 0 and not _count_repeats(source, 2)


def _find_tandem_repeats(
    ids: Sequence[int], starts_word: Callable[[int], bool]
) -> Iterator[tuple[int, int]]:
    """Yields the bounds of each run of whole words that an equal run follows."""
    previous_indices: dict[int, list[int]] = {}
    for end, token in enumerate(ids):
        for start in previous_indices.setdefault(token, []):
            after = 2 * end - start
            if ids[start:end] == ids[end:after] and all(
                map(starts_word, [token, *ids[after : after + 1]])
            ):
                yield start, end
        previous_indices[token].append(end)


def _count_repeats(text: str, length: int) -> int:
    words = extract_words(text)
    phrases = Counter(zip(*(words[start:] for start in range(length)), strict=False))
    return phrases.total() - len(phrases)
