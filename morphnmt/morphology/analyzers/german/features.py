"""Feature extraction and labels for the CRF of the built-in German analyzer.

The weights are indexed by these strings. After a change, run preprocess/train_german_tagger.py.
"""

from collections.abc import Sequence

from morphnmt.morphology.inflection.suffix_index import get_common_prefix_length
from morphnmt.morphology.words import Word, join_features

_EMPTY_LABEL = "_"

_NOMINAL_POS = {"NOUN", "PROPN", "ADJ", "DET", "PRON"}
_HEAD_POS = {"NOUN", "PROPN", "PRON"}
_OPEN_CLASS_POS = {"NOUN", "PROPN", "ADJ", "VERB", "NUM", "ADV"}
_PRENOMINAL_POS = {"DET", "ADJ", "NUM", "ADV"}
_CLAUSE_BOUNDARY_TAGS = {"$,", "$.", "KOUS", "KOUI"}
_PADDING_LENGTH = 3
_PADDING_WORD = Word("", "", "", "EDGE")


def get_label(words: Sequence[Word], index: int) -> str:
    """Returns the CRF label of `words[index]`: the morphological features to predict."""
    word = words[index]
    if word.pos == "ADP":  # The label is the governed case, which transitions propagate.
        cases = (x.get("Case") for x in words[index : index + 5])
        return f"Governs={next(filter(None, cases), '')}"
    if word.pos in ("VERB", "AUX") and word.get("VerbForm") == "Fin":
        names = ["Mood", "Number", "Person", "Tense"]
    elif word.pos in ("VERB", "AUX"):
        names = ["VerbForm"]
    elif word.pos in _NOMINAL_POS and word.get("Case") and word.get("Number"):
        has_gender = word.pos == "NOUN" or word.get("Number") == "Sing"
        names = (
            ["Case", "Number", "Gender"]
            if has_gender and "," not in word.get("Gender")
            else ["Case", "Number"]
        )
    else:
        return _EMPTY_LABEL
    return join_features({name: word.get(name) for name in names}) or _EMPTY_LABEL


def extract_features(tokens: Sequence[str], words: Sequence[Word]) -> list[list[str]]:
    """Returns the CRF features of each of a sentence's `tokens`, given HanTa's analyses."""
    padding = [""] * _PADDING_LENGTH
    forms = padding + [token.lower() for token in tokens] + padding
    words = [*[_PADDING_WORD] * _PADDING_LENGTH, *words, *[_PADDING_WORD] * _PADDING_LENGTH]
    signatures = list(map(_get_signature, forms, words))
    verbs, subjects = _find_clause_context(words, signatures)
    sentence_features = []
    for i in range(_PADDING_LENGTH, len(words) - _PADDING_LENGTH):
        word, form, signature = words[i], forms[i], signatures[i]
        features = [f"s={signature}"]
        if word.pos in _NOMINAL_POS:
            features += _extract_phrase_features(i, forms, words, signatures, verbs[i], subjects)
        elif word.pos == "ADP":
            features += [f"s+1={signature} {signatures[i + 1]}", f"v={signature} {verbs[i]}"]
        elif word.pos in ("VERB", "AUX"):
            ending = _get_ending(form, word.lemma)
            features += [f"w={form}", f"p={word.fine_pos} {ending}", f"e={form[-3:]}"]
            features += [f"v{offset:+}={signatures[i + offset]}" for offset in (-1, 1, -2)]
            features += [f"vo={signature} {subjects[i]}", f"vv={signature} {verbs[i]}"]
        sentence_features.append(features)
    return sentence_features


def _extract_phrase_features(
    i: int,
    forms: list[str],
    words: Sequence[Word],
    signatures: list[str],
    verb: str,
    subjects: list[str],
) -> list[str]:
    """Returns the features of word `i` that describe its noun phrase and that phrase's context."""
    start = head = i
    while words[start].pos != "DET" and words[start - 1].pos in _PRENOMINAL_POS and i - start < 8:
        start -= 1
    while (
        words[head].pos not in _HEAD_POS
        and words[head + 1].pos in _PRENOMINAL_POS | _HEAD_POS
        and head - i < 8
    ):
        head += 1
    signature, first_signature = signatures[i], signatures[start]
    preceding_signature, following_signature = signatures[start - 1], signatures[head + 1]
    lemma = words[head].lemma.lower()
    features = [
        f"h={words[head].pos} {signatures[head]}",
        f"o={first_signature}",
        f"b={preceding_signature}",
        f"bp={words[start - 1].fine_pos} {first_signature}",
        f"bo={preceding_signature} {first_signature}"
        if words[start - 1].pos == "ADP"
        else f"c={verb} {subjects[start]}",
        f"bb={words[start - 2].fine_pos} {words[start - 1].fine_pos}",
        f"a={words[start - 1].fine_pos} {following_signature}",
        f"os={first_signature} {signature}",
        f"s+1={signature} {signatures[i + 1]}",
        f"ce={subjects[start]} {words[start - 1].pos}",
    ]
    if i == head:
        features += [f"w={forms[i]}", f"e={forms[i][-3:]}"]
        features += [f"l{length}={lemma[-length:]}" for length in range(1, min(len(lemma), 6) + 1)]
    return features


def _get_signature(form: str, word: Word) -> str:
    """Returns the part of speech with a function word's form, or an open-class word's ending."""
    if word.pos == "NOUN":
        return f"{word.fine_pos}+{_get_ending(form, word.lemma)}"
    if word.pos in _OPEN_CLASS_POS:
        return f"{word.fine_pos}+{form[-2:] if word.pos in ('ADJ', 'VERB') else form[-1:] == 's'}"
    return f"{word.fine_pos}:{form}"


def _get_ending(form: str, lemma: str) -> str:
    stem_length = get_common_prefix_length(form, lemma := lemma.lower())
    return form[stem_length:] if len(lemma) - stem_length < 3 else f"*{form[-2:]}"


def _find_clause_context(
    words: Sequence[Word], signatures: list[str]
) -> tuple[list[str], list[str]]:
    """Returns for each word the verb of its clause, and the clause's preceding subject, if any.

    The subject is the start of the first noun phrase that no preposition governs.
    """
    verbs, subjects = [""] * len(words), [""] * len(words)
    start, subject, verb, is_governed = 0, "", "", False
    for i, word in enumerate(words):
        subjects[i] = subject
        if word.pos == "VERB" or (word.pos == "AUX" and not verb):
            verb = word.lemma
        starts_phrase = word.pos in _NOMINAL_POS and words[i - 1].pos not in ("DET", "ADJ", "NOUN")
        if starts_phrase and not is_governed and not subject:
            subject = signatures[i] if word.pos in ("DET", "PRON") else word.pos
        is_governed = word.pos == "ADP" or (is_governed and word.pos in _PRENOMINAL_POS)
        if word.fine_pos in _CLAUSE_BOUNDARY_TAGS or i == len(words) - 1:
            verbs[start : i + 1] = [verb] * (i + 1 - start)
            start, subject, verb = i + 1, "", ""
    return verbs, subjects
