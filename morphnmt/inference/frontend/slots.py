"""Finds the stand-ins and the numbers of a variant in its translation."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import regex

from morphnmt.inference.frontend.variants import Slot, Variant
from morphnmt.text import numbers
from morphnmt.text.locales import spell_number
from morphnmt.text.numbers import DIGITS, Number
from morphnmt.text.spans import Span, SpanKind
from morphnmt.text.tokenizer import LETTERS, extract_words

_MAX_INFLECTION_LENGTH = 3

_Match: TypeAlias = re.Match[str] | regex.Match[str]


class Edit(NamedTuple):
    """A replacement of a range of a translation with protected text."""

    start: int
    end: int
    text: str
    slot: Slot | None = None


@dataclass
class SlotMatches:
    """The changes that restore the slots in a translation."""

    edits: list[Edit] = field(default_factory=list)
    slots_to_insert: list[Slot] = field(default_factory=list)
    error_count: int = 0
    """The number of missing, repeated or spurious words, which other stand-ins may avoid."""
    has_changed_number: bool = False


def match_slots(variant: Variant, translation: str, languages: tuple[str, str]) -> SlotMatches:
    """Compares `translation` with the slots of `variant`. `languages` are source and target."""
    matches = SlotMatches()
    if variant.slots or DIGITS.search(translation):
        _match_numbers(variant, translation, languages, matches)
    for slot in variant.slots:
        if isinstance(slot.content, Span):
            is_conjunction = slot.content.kind is SpanKind.CONJUNCTION
            match_slot = _match_conjunction if is_conjunction else _match_name
            if not match_slot(slot, variant, translation, matches):
                matches.slots_to_insert.append(slot)
                matches.error_count += 1
    return matches


def _match_numbers(
    variant: Variant, translation: str, languages: tuple[str, str], matches: SlotMatches
) -> None:
    source_language, target_language = languages
    expected = [(x, x.content) for x in variant.slots if isinstance(x.content, Number)]
    remainder = translation  # with the matched numbers overwritten

    def replace_number(match: _Match, text: str, slot: Slot | None) -> None:
        nonlocal remainder
        matches.edits.append(_create_edit(match, text, slot))
        remainder = remainder[: match.start()] + "_" * len(match[0]) + remainder[match.end() :]

    missing = []
    # A short number could match a part of a longer one, such as a range.
    for slot, number in sorted(expected, key=lambda item: -len(item[0].stand_in or item[0].text)):
        if match := numbers.search_number(slot.stand_in or number.pattern, remainder):
            text = slot.text if slot.stand_in else match[0]
            replace_number(match, numbers.correct_notation(text, number, target_language), slot)
        elif slot.stand_in:
            forms = spell_number(target_language, int(slot.stand_in))
            if words := [x for x in LETTERS.finditer(remainder) if x[0].lower() in forms]:
                replace_number(words[0], slot.text, slot)
            else:
                missing.append((slot, number))
        elif not numbers.is_spelled(slot.text, translation, target_language):
            missing.append((slot, number))

    repetition_count = 0
    for slot, number in expected:
        while match := numbers.search_number(slot.stand_in or number.pattern, remainder):
            replace_number(match, slot.text, None)
            repetition_count += 1
    spurious = [
        match
        for match in numbers.COMPONENT.finditer(remainder)
        if not numbers.is_spelled(match[0], variant.text, source_language)
    ]
    matches.error_count += repetition_count + max(len(missing), len(spurious) if expected else 0)
    matches.has_changed_number = bool(repetition_count or missing or spurious)
    for slot, number in sorted(missing, key=lambda item: item[0].offset):
        if spurious:
            replace_number(spurious.pop(0), slot.text, slot)
        elif slot.stand_in or not numbers.is_small_integer(number.value):  # or may be spelled out
            matches.slots_to_insert.append(slot)


def _match_name(slot: Slot, variant: Variant, translation: str, matches: SlotMatches) -> bool:
    """Replaces the stand-in of `slot`, and deletes its repetitions."""
    name = slot.stand_in or ""
    words = list(LETTERS.finditer(translation))
    if not (copies := [word for word in words if word[0].lower() == name.lower()]):
        source_words = LETTERS.findall(variant.text)
        copies = [x for x in words if x[0].startswith(name) and x[0] not in source_words][:1]
    if not copies:
        return False
    first, *repetitions = copies
    suffix = first[0][len(name) :]
    if len(suffix) > _MAX_INFLECTION_LENGTH:  # a compound
        matches.edits.append(Edit(first.start(), first.end() - len(suffix), f"{slot.text}-", slot))
        matches.error_count += 1
    elif suffix == "s" and variant.text.startswith(("'s", "’s"), slot.offset + len(name)):
        matches.edits.append(Edit(first.start(), first.end() - 1, slot.text, slot))
    else:
        matches.edits.append(_create_edit(first, slot.text, slot))
    for word in repetitions:
        has_space = translation[word.start() - 1] == " "
        matches.edits.append(Edit(word.start() - has_space, word.end(), ""))
    matches.error_count += len(repetitions)
    return True


def _match_conjunction(
    slot: Slot, variant: Variant, translation: str, matches: SlotMatches
) -> bool:
    """Replaces the n-th "and" of the translation, if `slot` is the n-th one of the source."""
    source_word = extract_words(variant.text[slot.offset :])[0]
    index = extract_words(variant.text[: slot.offset]).count(source_word)
    words = [word for word in LETTERS.finditer(translation) if word[0].lower() == slot.stand_in]
    edited_offsets = {edit.start for edit in matches.edits}
    free_words = [word for word in words[index:] + words[-1:] if word.start() not in edited_offsets]
    matches.edits += [_create_edit(word, slot.text, slot) for word in free_words[:1]]
    return bool(free_words)


def _create_edit(match: _Match, text: str, slot: Slot | None = None) -> Edit:
    return Edit(match.start(), match.end(), text, slot)
