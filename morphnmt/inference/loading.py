"""Loads models for translation, and resolves the defaults of `precision` and `shortlist`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.formats.layout import SHORTLIST_FILE
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.shortlist import Shortlist
from morphnmt.ops.platform import get_search_precision

_log = logging.getLogger(__name__)


def resolve_precision(precision: str) -> str:
    """Returns the precision of the probabilities that users see."""
    return "float32" if precision == "auto" else precision


def load_ensembles(
    paths: Sequence[Path], precision: str, use_shortlist: bool | None
) -> tuple[Ensemble, Ensemble]:
    """Returns the ensemble with the given settings, and a faster approximation or the same object.

    Only the settings that have their defaults, "auto" and None, differ between the two.
    """
    ensemble = fast_ensemble = Ensemble.load(paths, resolve_precision(precision))
    if precision == "auto" and get_search_precision() != "float32":
        fast_ensemble = ensemble.cast_weights(get_search_precision())
    fingerprint = ensemble.pipeline.subwords.fingerprint
    if use_shortlist:
        shortlist = Shortlist.load(paths[0], fingerprint)
        restricted = ensemble.restrict_vocabulary(shortlist)
        is_same = fast_ensemble is ensemble
        return restricted, restricted if is_same else fast_ensemble.restrict_vocabulary(shortlist)
    # The other models of an ensemble may have learned from other data.
    if use_shortlist is None and len(paths) == 1 and (paths[0] / SHORTLIST_FILE).exists():
        try:
            if (shortlist := Shortlist.load(paths[0], fingerprint)).is_default:
                return ensemble, fast_ensemble.restrict_vocabulary(shortlist)
        except UserError as error:
            _log.warning(f"Translating without a shortlist: {error}")
    return ensemble, fast_ensemble
