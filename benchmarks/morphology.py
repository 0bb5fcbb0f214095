"""Prints analyzers' accuracy and speed on a treebank's gold tokenization, as one JSON line each.

    python benchmarks/morphology.py --conllu=cs_cac-ud-test.conllu --language=cs \
        --analyzer=neural [--analyzer=spacy:NAME]

`features` is the percentage of case-marked nouns, adjectives, determiners and pronouns whose case,
number and gender are all correct. It ignores features that the treebank leaves unspecified, and the
gender of German plurals other than nouns. `lemmas` is the lemma accuracy on nouns, verbs and
adjectives, without casing and compound marks. `tokens_per_second` uses CPU time, with models loaded
and caches empty.
"""

import json
import time
from pathlib import Path

from absl import app, flags

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.morphology import analyzers, conllu
from morphnmt.morphology.accuracy import compute_accuracies
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence
from morphnmt.morphology.words import Analyses

_CONLLU = flags.DEFINE_string("conllu", None, "A treebank, plain or .gz.", required=True)
_ANALYZERS = flags.DEFINE_multi_string("analyzer", ["builtin"], f"{analyzers.ANALYZER_NAMES}.")
_LANGUAGE = flags.DEFINE_string("language", None, "Selects the shipped analyzer `neural`.")


def evaluate_analyzer(analyzer: Analyzer, treebank: list[Analyses]) -> dict[str, float]:
    """Returns the accuracies and the speed of `analyzer`."""
    sentences = [Sentence([form for form, _ in entries], entries) for entries in treebank]
    start_time = time.process_time()
    predictions = analyzer.analyze(sentences)
    tokens_per_second = round(sum(map(len, treebank)) / (time.process_time() - start_time))
    accuracies = compute_accuracies(treebank, predictions, analyzer.language)
    return accuracies | {"tokens_per_second": tokens_per_second}


def main(argv: list[str]) -> None:
    """Scores each --analyzer on --conllu."""
    with handle_user_errors():
        treebank = conllu.read_words(Path(_CONLLU.value))
        for name in _ANALYZERS.value:
            results = evaluate_analyzer(analyzers.load_analyzer(name, _LANGUAGE.value), treebank)
            print(json.dumps({"analyzer": name, **results}))


if __name__ == "__main__":
    app.run(main)
