"""Segmentation rules: one module per language, named by its code, that defines `RULES`."""

import importlib
import pkgutil

from morphnmt.errors import UserError
from morphnmt.morphology.segmentation.rules import LanguageRules


def list_language_codes() -> list[str]:
    """Returns the codes of the languages that have rules."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load_rules(code: str) -> LanguageRules:
    """Returns the rules of the language `code`."""
    if code not in list_language_codes():  # `code` may come from an untrusted model directory.
        raise UserError(
            f"there are no suffix rules for {code}, only for {', '.join(list_language_codes())}"
        )
    return importlib.import_module(f"{__name__}.{code}").RULES
