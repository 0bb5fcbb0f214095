"""A toy Czech treebank, written for these tests."""

import itertools

_CASES = {"Nom": "1", "Dat": "3", "Acc": "4"}
NOUNS = {
    "žena": ("žena", "ženě", "ženu"),
    "matka": ("matka", "matce", "matku"),
    "kočka": ("kočka", "kočce", "kočku"),
    "sestra": ("sestra", "sestře", "sestru"),
}


def format_conllu_row(index, form, lemma="_", pos="_", fine_pos="_", features="_", misc="_"):
    """Returns one CoNLL-U line."""
    return f"{index}\t{form}\t{lemma}\t{pos}\t{fine_pos}\t{features}\t_\t_\t_\t{misc}"


def _inflect_noun(index, lemma, case, misc="_"):
    form = dict(zip(_CASES, NOUNS[lemma], strict=True))[case]
    features = f"Case={case}|Gender=Fem|Number=Sing"
    return form, format_conllu_row(
        index, form, lemma, "NOUN", f"NNFS{_CASES[case]}-----A----", features, misc
    )


def generate_sentences():
    """Yields the English text, the Czech text and the CoNLL-U rows of each sentence."""
    for subject, recipient, direct_object in itertools.permutations(NOUNS, 3):
        nominative, dative = _inflect_noun(1, subject, "Nom"), _inflect_noun(3, recipient, "Dat")
        accusative = _inflect_noun(4, direct_object, "Acc", "SpaceAfter=No")
        verb = format_conllu_row(
            2, "dává", "dávat", "VERB", "VB-S---3P-AAI--", "Number=Sing|Person=3"
        )
        rows = [
            nominative[1],
            verb,
            dative[1],
            accusative[1],
            format_conllu_row(5, ".", ".", "PUNCT", "Z:-------------"),
        ]
        yield (
            f"{subject} gives {recipient} {direct_object}.",
            f"{nominative[0]} dává {dative[0]} {accusative[0]}.",
            [*rows, ""],
        )


PAIRS = [(english, czech) for english, czech, _ in generate_sentences()]
ROWS = [line for _, _, rows in generate_sentences() for line in rows]
