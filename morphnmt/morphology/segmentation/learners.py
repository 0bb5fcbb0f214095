"""Linguistic segmentation (Weller-Di Marco, Huck and Fraser 2022): suffixes, then compounds."""

import logging
from collections.abc import Collection

from morphnmt.errors import UserError
from morphnmt.morphology.segmentation import languages, snowball
from morphnmt.morphology.segmentation.compounds import CompoundLearner
from morphnmt.morphology.segmentation.endings import EndingLearner
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter
from morphnmt.text.stage import FixedLearner, Learner

_log = logging.getLogger(__name__)

_FIRST_FORMAT_WITH_STEMMERS = 5


def get_segmentation_learners(
    codes: Collection[str], aggressive: bool, allow_short_parts: bool, stored_format: int
) -> dict[str, list[Learner]]:
    """Returns the stage learners for each of the language `codes` that is segmented.

    A language's own rules take precedence over its stemmer. `stored_format` is the format of the
    output directory.
    """
    segmented_codes = _select_languages(codes, stored_format)
    rules_by_code = {
        code: languages.load_rules(code)
        for code in segmented_codes
        if code in languages.list_language_codes()
    }
    learners: dict[str, list[Learner]] = {
        code: [EndingLearner(code, aggressive)]
        for code in segmented_codes
        if code not in rules_by_code
    }
    if aggressive and not (learners or any(rules.aggressive for rules in rules_by_code.values())):
        raise UserError(f"there are no aggressive suffix rules for {' or '.join(rules_by_code)}")
    for code in set(codes) - {*segmented_codes, "en"}:
        _log.warning("Segmentation does not apply to %s, so it uses subwords only.", code)

    for code, rules in rules_by_code.items():
        learners[code] = [FixedLearner(SuffixSplitter(code, aggressive and bool(rules.aggressive)))]
        if rules.compound_fillers is not None:
            learners[code].append(CompoundLearner(rules.compound_fillers, allow_short_parts))
    return learners


def _select_languages(codes: Collection[str], stored_format: int) -> list[str]:
    """Returns the `codes` that have rules or a stemmer. English counts only if it is alone."""
    codes_with_rules = [code for code in codes if code in languages.list_language_codes()]
    if codes_with_rules and stored_format < _FIRST_FORMAT_WITH_STEMMERS:
        return codes_with_rules  # so that rerunning a command reproduces its directory
    all_codes = {*languages.list_language_codes(), *snowball.LANGUAGE_CODES}
    if not (supported_codes := [code for code in codes if code in all_codes]):
        raise UserError(
            f"segmentation has no suffix rules or stemmer for {' or '.join(codes)}; "
            f"the supported languages are {', '.join(sorted(all_codes))}"
        )
    return [code for code in supported_codes if code != "en"] or supported_codes
