"""Reads a glossary from TBX, in the notation of 2008 or either one of 2019 (ISO 30042)."""

import logging
from collections.abc import Iterator

from morphnmt.corpora.parsers.input_file import InputFile
from morphnmt.corpora.parsers.xml_elements import (
    Element,
    get_language,
    get_local_name,
    read_elements,
)
from morphnmt.errors import UserError, prefix_user_errors
from morphnmt.glossary.terms import GENDER_BY_NAME, POS_BY_NAME, Term, normalize_name
from morphnmt.text.languages import LanguagePair, find_language_pair

_log = logging.getLogger(__name__)

_STATUS_NAMES = "administrativeStatus", "normativeAuthorization", "usageStatus"
_REJECTED_STATUSES = "deprecated", "superseded", "forbidden", "obsolete", "notrecommended"

_Properties = dict[str, str]
"""A term's text under `term`, and its data categories by name."""


def read_tbx_terms(file: InputFile, languages: LanguagePair) -> Iterator[Term]:
    """Yields a term for each source synonym of each concept, with the preferred target."""
    concept_count = used_count = 0
    found_codes: set[str] = set()
    for concept in read_elements(file, "termEntry", "conceptEntry"):
        concept_count += 1
        sections = list(concept.iterchildren("{*}langSet", "{*}langSec"))
        found_codes.update(codes := tuple(map(get_language, sections)))
        if not (indices := find_language_pair(codes, languages)):
            continue
        sources, targets = (list(_read_synonyms(sections[index])) for index in indices)
        targets = [x for x in targets if not _get_status(x).startswith(_REJECTED_STATUSES)]
        if not (sources and targets):
            continue
        used_count += 1
        target = max(targets, key=lambda x: _get_status(x).startswith("preferred"))
        # TBX dialects have many more values, which tell nothing about inflection.
        pos = POS_BY_NAME.get(normalize_name(target.get("partOfSpeech", "")), "")
        gender = GENDER_BY_NAME.get(normalize_name(target.get("grammaticalGender", "")), "")
        with prefix_user_errors(f"{file.path}, line {concept.sourceline}"):
            terms = [
                Term(x["term"], target["term"], pos, gender, line_number=concept.sourceline)
                for x in sources
            ]
        yield from terms
    description = " and ".join(map(str, languages))
    if concept_count and not used_count:
        raise UserError(
            f"{file.path} has no concept with terms in both {description}; "
            f"its languages are: {', '.join(sorted(found_codes)) or 'none'}"
        )
    if used_count < concept_count:
        _log.warning(
            f"Skipped {concept_count - used_count:,} of {concept_count:,} concepts in {file.path}, "
            f"which do not have a permitted term in both {description}"
        )


def _read_synonyms(section: Element) -> Iterator[_Properties]:
    for group in section.iterchildren("{*}tig", "{*}ntig", "{*}termSec"):
        properties = {
            element.get("type") or get_local_name(element): "".join(element.itertext())
            for element in group.iterdescendants("{*}*")
        }
        if properties.get("term", "").strip():
            yield properties


def _get_status(term: _Properties) -> str:
    return normalize_name("".join(term.get(name, "") for name in _STATUS_NAMES))
