"""The switches of the cleaning filters, which docs/cleaning.md describes."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from morphnmt.settings import Settings


@dataclass(frozen=True)
class Cleaning(Settings):
    """Each field is named after the reason under which its filter counts dropped pairs."""

    duplicate: bool = True
    misaligned: bool = True
    in_dev: bool = True
    untranslated: bool = True
    length_ratio: Annotated[float, Meta(gt=1, le=1000)] | None = 2.0
    """The maximum ratio of the two lengths, relative to the usual ratio in the corpus."""
    wrong_language: bool = True
    mismatched_numbers: bool = True
