"""Converts the `glossary` argument of the Python API."""

import functools
import os
from collections.abc import Mapping, Sequence

from morphnmt.errors import UserError
from morphnmt.glossary.matching import Glossary
from morphnmt.glossary.terms import Term
from morphnmt.storage.arguments import PathArgument
from morphnmt.text.languages import is_same_language

SingleGlossary = Glossary | PathArgument | Mapping[str, str] | None
GlossaryArgument = SingleGlossary | Sequence[SingleGlossary]
"""One glossary for all lines, or a list with one for each."""


def resolve_glossaries(
    argument: GlossaryArgument, line_count: int, source_language: str, target_language: str
) -> list[Glossary | None]:
    """Returns the glossary of each line. A file is read once."""
    languages = source_language, target_language
    load_file = functools.cache(lambda path: Glossary.load(path, *languages))

    def resolve_glossary(value: SingleGlossary) -> Glossary | None:
        if isinstance(value, Mapping):
            return Glossary((Term(*item) for item in value.items()), *languages)
        if isinstance(value, str | os.PathLike):
            return load_file(os.fspath(value))
        if not isinstance(value, Glossary | None):
            raise TypeError(f"expected a Glossary, a path or a dictionary, got {value!r:.60}")
        if value is not None and not all(map(is_same_language, value.languages, languages)):
            raise UserError(
                f"the glossary is for {'-'.join(value.languages)}, not {'-'.join(languages)}"
            )
        return value

    if isinstance(argument, str) or not isinstance(argument, Sequence):
        return [resolve_glossary(argument)] * line_count
    if len(argument) != line_count:
        raise UserError(
            f"expected one glossary per line: got {len(argument)} for {line_count} lines"
        )
    values = {id(value): value for value in argument}
    glossaries = {key: resolve_glossary(value) for key, value in values.items()}
    return [glossaries[id(value)] for value in argument]
