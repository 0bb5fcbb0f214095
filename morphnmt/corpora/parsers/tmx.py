"""Reads TMX, the exchange format of translation memories."""

import logging
from collections.abc import Iterator

import regex

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.corpora.parsers.xml_elements import (
    Element,
    get_language,
    get_local_name,
    read_elements,
)
from morphnmt.errors import UserError
from morphnmt.text.languages import LanguagePair, find_language_pair

_log = logging.getLogger(__name__)

_MAX_LISTED_LANGUAGES = 50
_PAIRED_CODES = ("bpt", "ept", "it")
_STANDALONE_CODES = ("ph", "ut")
_CODE_MARKER = "\0"  # XML text cannot contain it
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}。，、！？"
_INNER_MARKERS = regex.compile(
    rf"(?<=[^\0\s\p{{Ps}}{_UNSPACED_SCRIPTS}])\0++(?=[^\s\p{{Pe}}.,:;!?…{_UNSPACED_SCRIPTS}])"
)


def read_tmx(file: InputFile, languages: LanguagePair) -> Iterator[tuple[str, str]]:
    """Yields the text of each translation unit that has both `languages`.

    Without a target language, the first unit must have two, of which one is the header's source.
    """
    unit_count = pair_count = 0
    found_codes: set[str] = set()
    header_language = None
    for element in read_elements(file, "tu", "header"):
        if get_local_name(element) == "header":
            header_language = element.get("srclang")
            continue
        unit_count += 1
        variants = list(element.iterchildren("{*}tuv"))
        codes = tuple(map(get_language, variants))
        if not languages[1]:
            languages = _infer_languages(file, codes, languages[0] or header_language)
        if indices := find_language_pair(codes, languages):
            pair_count += 1
            yield (
                _read_variant(file, variants[indices[0]]),
                _read_variant(file, variants[indices[1]]),
            )
        elif len(found_codes) < _MAX_LISTED_LANGUAGES:
            found_codes.update(filter(None, codes))
    description = " and ".join(code or "another language" for code in languages)
    if unit_count and not pair_count:
        raise UserError(
            f"{file.path} has no translation unit with both {description}; "
            f"its languages are: {', '.join(sorted(found_codes)) or 'none'}"
        )
    if pair_count < unit_count:
        _log.warning(
            f"Skipped {unit_count - pair_count:,} of {unit_count:,} translation units in "
            f"{file.path}, which do not have both {description}"
        )


def _infer_languages(file: InputFile, codes: tuple[str, ...], source: str | None) -> LanguagePair:
    indices = source and len(codes) == 2 and find_language_pair(codes, (source, None))
    if not indices:
        raise UserError(f"select the target of {file.path} with --language: {', '.join(codes)}")
    _log.info(f"Reading {codes[indices[1]]} as the target language of {file.path}")
    return source, codes[indices[1]]


def _read_variant(file: InputFile, variant: Element) -> str:
    text = " ".join(map(_extract_text, variant.iterchildren("{*}seg")))
    if _CODE_MARKER in text:  # A line break or tab between two words must still separate them.
        text = _INNER_MARKERS.sub(" ", text).replace(_CODE_MARKER, "")
    return file.normalize_segment(text, variant.sourceline)


def _extract_text(element: Element) -> str:
    """Returns the text of `element` without native codes, and a marker for each standalone one."""
    parts = [element.text or ""]
    for child in element:
        if (name := get_local_name(child)) in _STANDALONE_CODES:
            parts.append(_CODE_MARKER)
        elif name not in _PAIRED_CODES:
            parts.append(_extract_text(child))
        parts.append(child.tail or "")
    return "".join(parts)
