"""Trains an analyzer on treebanks, measures its accuracy, and writes its directory."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.formats.analyzer import serialize_archive
from morphnmt.formats.directories import create_directory
from morphnmt.morphology.accuracy import compute_accuracies
from morphnmt.morphology.analyzers.interface import Sentence
from morphnmt.morphology.analyzers.neural.analyzer import NeuralAnalyzer
from morphnmt.morphology.analyzers.neural.loading import write_analyzer_directory
from morphnmt.morphology.treebank import TreebankSentence, read_treebank
from morphnmt.runtime import configure_process
from morphnmt.training.analyzer.examples import Examples, build_examples
from morphnmt.training.analyzer.lemmatizer import train_lemmatizer
from morphnmt.training.analyzer.tagger import train_tagger

_log = logging.getLogger(__name__)

_MIN_SENTENCE_COUNT = 20
_MIN_EPOCHS, _USUAL_EPOCHS, _MAX_EPOCHS = 5, 20, 200
_MIN_TRAINING_WORDS, _MAX_TRAINING_WORDS = 2_000_000, 5_000_000  # summed over the epochs
_HELD_OUT_FRACTION = 0.05
_MAX_HELD_OUT_COUNT = 300


def train_analyzer(
    language: str,
    treebank_paths: Sequence[Path],
    dev_path: Path | None,
    output_directory: Path,
    epochs: float | None,
    seed: int,
) -> dict[str, float]:
    """Creates `output_directory`, and returns the accuracies on held-out sentences.

    Those are the sentences of `dev_path`, or else a sample of the first treebank.
    """
    configure_process()
    with create_directory(output_directory) as staging_directory:
        treebanks = list(map(read_treebank, treebank_paths))
        if (sentence_count := sum(map(len, treebanks))) < _MIN_SENTENCE_COUNT:
            raise UserError(
                f"expected at least {_MIN_SENTENCE_COUNT} sentences to train on, "
                f"got {sentence_count} in {', '.join(map(str, treebank_paths))}"
            )
        held_out = read_treebank(dev_path) if dev_path else _sample_sentences(treebanks[0])
        # Treebanks repeat sentences, which would inflate the accuracy.
        held_out_words = {tuple(sentence.words) for sentence in held_out}
        treebanks = [[x for x in xs if tuple(x.words) not in held_out_words] for xs in treebanks]
        if not any(treebanks):
            raise UserError(
                f"every training sentence is also held out: {dev_path or treebank_paths[0]}"
            )
        examples = build_examples(language, treebanks)
        if not any(form.startswith(lemma[0]) for form, _, lemma in examples.lemmas):
            raise UserError(f"no lemma in {treebank_paths[0]} starts like its word form")
        word_count = sum(len(x.words) for xs in treebanks for x in xs)
        epochs = epochs or get_default_epochs(word_count)
        _log.info(
            "Training for %g epochs on %s words with %s tags, and holding out %s words.",
            epochs,
            f"{word_count:,}",
            f"{len(examples.record.tags):,}",
            f"{sum(len(x.words) for x in held_out):,}",
        )
        archive = _train_archive(examples, epochs, seed)
        write_analyzer_directory(staging_directory, archive)
        analyzer = NeuralAnalyzer(str(output_directory), archive, output_directory)
        predictions = analyzer.analyze([Sentence([x for x, _ in words]) for words, _ in held_out])
    return compute_accuracies([sentence.words for sentence in held_out], predictions, language)


def get_default_epochs(word_count: int) -> int:
    """Returns enough epochs for a small treebank, and a bounded time for a large one."""
    total = min(max(_USUAL_EPOCHS * word_count, _MIN_TRAINING_WORDS), _MAX_TRAINING_WORDS)
    return min(max(total // word_count, _MIN_EPOCHS), _MAX_EPOCHS)


def _train_archive(examples: Examples, epochs: float, seed: int) -> bytes:
    """Returns the archive of a tagger and a lemmatizer that are trained on `examples`."""
    networks = {
        "lemmatizer": train_lemmatizer(examples, epochs, seed),
        "tagger": train_tagger(examples, epochs, seed),
    }
    arrays = {f"{x}/{name}": array for x in networks for name, array in networks[x].items()}
    return serialize_archive(examples.record, arrays)


def _sample_sentences(treebank: list[TreebankSentence]) -> list[TreebankSentence]:
    """Returns the sentences to hold out, which do not depend on the training seed."""
    count = min(_MAX_HELD_OUT_COUNT, int(_HELD_OUT_FRACTION * len(treebank)) + 1)
    return random.Random(0).sample(treebank, count)
