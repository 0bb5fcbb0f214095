"""Trains the CRF weights of the built-in German analyzer.

    python preprocess/train_german_tagger.py --treebank=de_gsd-ud-dev.conllu --text=corpus.de.gz

spaCy labels the text, so this needs the `spacy` extra and a German pipeline.
"""

import contextlib
import functools
import lzma
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pycrfsuite
from absl import app, flags

from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.morphology import analyzers, conllu
from morphnmt.morphology.analyzers.german.analyzer import WEIGHTS_PATH
from morphnmt.morphology.analyzers.german.features import extract_features, get_label
from morphnmt.morphology.analyzers.german.hanta import HantaTagger
from morphnmt.morphology.tagging import split_for_analysis
from morphnmt.morphology.words import Word
from morphnmt.preprocessing.workers import WorkerPool, count_cores
from morphnmt.text.lines import normalize_line, read_lines
from morphnmt.text.tokenizer import Tokenizer

_TREEBANK = flags.DEFINE_string("treebank", None, "A German CoNLL-U file.", required=True)
_TEXT = flags.DEFINE_string("text", None, "Raw German text, one sentence per line.", required=True)
_TEACHER = flags.DEFINE_string(
    "teacher", "spacy:de_core_news_sm", "The analyzer that labels --text."
)
_OUTPUT = flags.DEFINE_string("output", str(WEIGHTS_PATH), "The output file for the weights.")

_TREEBANK_REPEAT_COUNT = 10
_LINES_PER_CHUNK = 5000
_CRF_PARAMETERS = {"max_iterations": 6, "feature.minfreq": 4}

Example = tuple[list[list[str]], list[str]]
"""The features and the label of each token of a sentence."""

_load_hanta = functools.cache(HantaTagger)


def create_example(tokens: Sequence[str], analyses: Sequence[Word]) -> Example:
    """Returns the features of the sentence `tokens`, with labels from the reference `analyses`."""
    labels = [get_label(analyses, index) for index in range(len(tokens))]
    return extract_features(tokens, _load_hanta().analyze_tokens(tokens)), labels


def read_treebank_examples(path: Path) -> Iterator[Example]:
    """Yields one example per sentence of the CoNLL-U file `path`."""
    for sentence in conllu.read_words(path):
        yield create_example([form for form, _ in sentence], [word for _, word in sentence])


def label_lines(teacher: str, lines: Sequence[str]) -> list[Example]:
    """Returns examples for the raw `lines`, with labels from the analyzer `teacher`."""
    token_lists = (Tokenizer().encode(normalize_line(line)).split() for line in lines)
    sentences = [
        sentence
        for line_tokens in token_lists
        for _, sentence in split_for_analysis(line_tokens, None)
    ]
    analyses = analyzers.load_analyzer(teacher).analyze(sentences)
    return list(map(create_example, (sentence.tokens for sentence in sentences), analyses))


def train_crf(examples: list[Example]) -> bytes:
    """Shuffles `examples`, and returns the compressed weights of an averaged perceptron."""
    random.Random(0).shuffle(examples)
    trainer = pycrfsuite.Trainer("ap", _CRF_PARAMETERS, verbose=False)
    for features, labels in examples:
        trainer.append(features, labels)
    with tempfile.NamedTemporaryFile() as file:
        trainer.train(file.name)
        return lzma.compress(Path(file.name).read_bytes())


def main(argv: list[str]) -> None:
    """Trains on `--treebank` and `--text`, and writes the weights to `--output`."""
    with handle_user_errors(), contextlib.closing(WorkerPool(count_cores())) as workers:
        examples = _TREEBANK_REPEAT_COUNT * list(read_treebank_examples(Path(_TREEBANK.value)))
        lines = list(read_lines(Path(_TEXT.value)))
        starts = range(0, len(lines), _LINES_PER_CHUNK)
        chunks = [lines[start : start + _LINES_PER_CHUNK] for start in starts]
        label_chunk = functools.partial(label_lines, _TEACHER.value)
        for chunk_examples in workers.map(label_chunk, chunks, "Labeling", log_progress=True):
            examples += chunk_examples
        Path(_OUTPUT.value).write_bytes(train_crf(examples))


if __name__ == "__main__":
    app.run(main)
