"""Neural machine translation into morphologically rich languages."""

import importlib
from typing import TYPE_CHECKING, Any

from morphnmt.errors import UserError
from morphnmt.version import __version__

if TYPE_CHECKING:
    from morphnmt.glossary.matching import Glossary
    from morphnmt.glossary.terms import Term
    from morphnmt.inference.translator import Translator
    from morphnmt.pipeline.fitted import Pipeline

__all__ = [
    "Glossary",
    "Pipeline",
    "Term",
    "Translator",
    "UserError",
    "__version__",
    "contrast",
    "evaluate",
    "prepare",
    "run_experiment",
    "train",
]

# Imported on first use, so that importing the package loads neither JAX nor gin.
_MODULE_BY_NAME = {
    "Glossary": "glossary.matching",
    "Term": "glossary.terms",
    "Pipeline": "pipeline.fitted",
    "Translator": "inference.translator",
    "prepare": "cli.prepare",
    "train": "cli.train",
    "evaluate": "cli.evaluate",
    "contrast": "cli.contrast",
    "run_experiment": "cli.experiment",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
