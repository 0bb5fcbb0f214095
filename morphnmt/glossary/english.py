"""Undoes English inflection. A stemmer would also equate `adjustment` with `adjust`."""

import re
from collections.abc import Iterator

_MIN_BASE_LENGTH = 3
_PLURAL_RULES = (
    *(("(?<!s)s", ""), ("(?:(?<=[sxzo])|(?<=[cs]h))es", ""), ("ies", "y"), ("ves", "f")),
    *(("ves", "fe"), ("(?<=[sx])es", "is"), ("ices", "ex"), ("ices", "ix"), ("ae", "a")),
    *(("men", "man"), ("children", "child"), ("feet", "foot"), ("teeth", "tooth")),
    *(
        ("mice", "mouse"),
        ("people", "person"),
        ("geese", "goose"),
        ("(?<=ri|en)a", "on"),
        ("(?<=ri|di|tr)a", "um"),
    ),
    ("(?<=di|ul|le|ng|ct)i", "us"),
)
_VERB_RULES = (
    *(("ed|ing", ""), ("ed|ing", "e"), ("ied", "y"), ("ying", "ie")),
    (r"(?P<letter>[^aeiou])(?P=letter)(?:ed|ing)", r"\g<letter>"),
)
_PLURAL_PATTERNS, _VERB_PATTERNS = (
    [(re.compile(rf"(?:{ending})$"), replacement) for ending, replacement in rules]
    for rules in (_PLURAL_RULES, _VERB_RULES)
)
_NOT_PLURALS = frozenset("news means goods series species lens hers ours yours does".split())
_NUMBER = re.compile(
    r"[\d.,]*\d|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion"
)
_IRREGULAR_VERBS = """bear bore borne, become became, begin began begun, bend bent, bind bound,
    bite bit bitten, bleed bled, blow blew blown, break broke broken, bring brought, build built,
    burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug,
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, fly flew flown, forbid forbade forbidden,
    forget forgot forgotten, freeze froze frozen, give gave given, grow grew grown, hang hung,
    hear heard, hide hid hidden, hold held, keep kept, know knew known, lay laid, lead led,
    lend lent, lose lost, make made, mean meant, meet met, override overrode overridden, pay paid,
    ride rode ridden, ring rang rung, rise risen, run ran, say said, see seen, seek sought,
    sell sold, send sent, shake shook shaken, shoot shot, show shown, shrink shrank shrunk,
    sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid, speak spoke spoken,
    spend spent, spin spun, stand stood, steal stole stolen, stick stuck, strike struck,
    swell swollen, swim swam swum, swing swung, take took taken, teach taught, tear tore torn,
    tell told, think thought, throw threw thrown, understand understood, wake woke woken,
    wear wore worn, win won, withdraw withdrew withdrawn, write wrote written"""
_VERB_BY_IRREGULAR_FORM = {
    form: verb for verb, *forms in map(str.split, _IRREGULAR_VERBS.split(",")) for form in forms
}


def list_singulars(word: str) -> list[str]:
    """Returns the words of which the lowercase `word` may be the plural or the third person."""
    return [] if word in _NOT_PLURALS else list(_apply_rules(word, _PLURAL_PATTERNS))


def list_infinitives(word: str) -> list[str]:
    """Returns the verbs of which the lowercase `word` may be the past tense or a participle."""
    return [*filter(None, [_VERB_BY_IRREGULAR_FORM.get(word)]), *_apply_rules(word, _VERB_PATTERNS)]


def find_head(words: list[str]) -> int:
    """Returns the index of the word that carries the number of a lowercase noun phrase."""
    return (words.index("of", 1) if "of" in words[1:] else len(words)) - 1


def is_number(word: str) -> bool:
    """Returns whether the lowercase `word` is a cardinal number, in digits or letters."""
    return bool(_NUMBER.fullmatch(word))


def _apply_rules(word: str, patterns: list[tuple[re.Pattern[str], str]]) -> Iterator[str]:
    for pattern, replacement in patterns:
        base = pattern.sub(replacement, word)
        if base != word and len(base) >= _MIN_BASE_LENGTH:
            yield base
