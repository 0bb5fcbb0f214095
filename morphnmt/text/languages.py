"""Language codes, normalized with CLDR's aliases and likely subtags.

Babel is imported on first use, because a plain two-letter code needs no data.
"""

import functools
import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

LanguagePair = tuple[str | None, str | None]
"""The codes of a source and a target language. None matches any language."""

_SCRIPT = re.compile("[a-z]{4}")
_REGION = re.compile(r"[a-z]{2}|\d{3}")
_PLACEHOLDER_CODE = "src"  # CLDR maps it to Sardinian


class _Locale(NamedTuple):
    language: str
    script: str
    region: str


@functools.lru_cache(1024)
def get_base_language(code: str) -> str:
    """Returns the language of `code` without subtags: `de` for `de-CH`, `DE`, `deu` and `ger`."""
    return _split_subtags(code)[0]


@functools.lru_cache(1024)
def normalize_language(code: str) -> str:
    """Returns the base language of `code`, with each subtag that is not that language's default.

    `de-DE` becomes `de`, and `DE_ch` becomes `de-CH`. An unknown code is only lowercased.
    """
    language, *subtags = _split_subtags(code)
    if not subtags:
        return language
    if not (default := _load_table("likely_subtags").get(language)):
        return code.lower()
    subtags = [_format_subtag(subtag) for subtag in subtags]
    return "-".join([language, *(x for x in subtags if x not in default.split("_")[1:])])


@functools.lru_cache(1024)
def find_language_pair(codes: tuple[str, ...], languages: LanguagePair) -> tuple[int, int] | None:
    """Returns the indices in `codes` that best match the source and the target, or None.

    Another variant of a language matches if the requested one is missing. Empty codes never match.
    """
    source, target = languages
    is_monolingual = source and target and _expand_locale(source) == _expand_locale(target)
    candidates = [
        (source_distance + target_distance, source_index, target_index)
        for (source_index, source_distance), (target_index, target_distance) in itertools.product(
            find_variants(codes, source), find_variants(codes, target)
        )
        if source_index != target_index
        and (
            is_monolingual
            or _expand_locale(codes[source_index]) != _expand_locale(codes[target_index])
        )
    ]
    return min(candidates)[1:] if candidates else None


def is_same_language(first_code: str, second_code: str) -> bool:
    """Returns whether two codes are variants of one language, as `iw` and `he-IL` are."""
    return _expand_locale(first_code).language == _expand_locale(second_code).language


def find_variants(codes: tuple[str, ...], language: str | None) -> list[tuple[int, int]]:
    """Returns the index and the distance of the two codes that are closest to `language`."""
    variants = [
        (index, _compute_distance(code, language) if language else 0)
        for index, code in enumerate(codes)
        if code and (not language or is_same_language(code, language))
    ]
    return sorted(variants, key=lambda variant: variant[1])[:2]


def _compute_distance(code: str, language: str) -> int:
    """Ranks a variant of `language`: the same, the default, another region, another script."""
    actual, expected = _expand_locale(code), _expand_locale(language)
    if actual == expected:
        return 0
    return 1 + (actual != _expand_locale(actual.language)) + 2 * (actual.script != expected.script)


@functools.lru_cache(1024)
def _expand_locale(code: str) -> _Locale:
    """Returns `code` with its likely script and region: `zh`, `Hant` and `TW` for `zh-TW`."""
    language, *subtags = _split_subtags(code)
    if len(language) == 2:  # deprecated codes, such as `iw`
        language = _load_table("language_aliases").get(language, language).partition("_")[0]
    script = next(filter(_SCRIPT.fullmatch, subtags), "").title()
    region = next(filter(_REGION.fullmatch, subtags), "").upper()
    likely_subtags = _load_table("likely_subtags")
    default = likely_subtags.get(f"{language}_{script or region}") or likely_subtags.get(language)
    _, default_script, default_region = (default or "__").split("_")
    return _Locale(language, script or default_script, region or default_region)


def _split_subtags(code: str) -> list[str]:
    """Returns the lowercased subtags of `code`, with a three-letter alias resolved."""
    language, *subtags = re.split("[-_]", code.strip().lower())
    if len(language) == 3 and language != _PLACEHOLDER_CODE:
        alias = _load_table("language_aliases").get(language, language)
        language, *implied_subtags = alias.lower().split("_")
        subtags = subtags or implied_subtags
    return [language, *subtags]


def _format_subtag(subtag: str) -> str:
    if _SCRIPT.fullmatch(subtag):
        return subtag.title()
    return subtag.upper() if _REGION.fullmatch(subtag) else subtag


def _load_table(name: str) -> Mapping[str, str]:
    import babel.core

    return babel.core.get_global(name)  # type: ignore[arg-type]
