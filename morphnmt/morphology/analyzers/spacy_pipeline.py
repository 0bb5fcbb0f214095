"""The analyzer for any spaCy pipeline that predicts morphological features and lemmas."""

from collections.abc import Sequence
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence, import_extra
from morphnmt.morphology.words import Word
from morphnmt.storage import expand_home

_EXCLUDED_COMPONENTS = ("parser", "ner", "senter")
_SENTENCES_PER_BATCH = 128


class SpacyAnalyzer(Analyzer):
    """The analyzer `spacy:NAME`. `pipeline` is an installed package or a directory."""

    def __init__(self, pipeline: str) -> None:
        self._spacy = import_extra("spacy", "spacy")
        # spaCy would import any installed package, and the name may come from an untrusted
        # model directory.
        if pipeline in self._spacy.util.get_installed_models():
            source: str | Path = pipeline
        elif not ((source := expand_home(pipeline).resolve()) / "config.cfg").is_file():
            raise UserError(
                f"the spaCy pipeline {pipeline} is not installed: "
                f"run python -m spacy download {pipeline}"
            )
        self._nlp = self._spacy.load(source, exclude=_EXCLUDED_COMPONENTS)
        meta = self._nlp.meta
        self.name = f"spacy:{source}"
        self.language = self._nlp.lang
        self.version = f"spaCy's {meta['lang']}_{meta['name']} {meta['version']}"
        if not any(token.lemma_ and token.pos_ for token in self._nlp("test")):
            raise UserError(f"the spaCy pipeline {pipeline} predicts no lemmas or parts of speech")

    def analyze(self, sentences: Sequence[Sentence]) -> list[list[Word]]:
        """Returns spaCy's analyses of the given tokens, without retokenizing."""
        with self._nlp.memory_zone():  # Otherwise spaCy's string store grows without bound.
            documents = (
                self._spacy.tokens.Doc(self._nlp.vocab, list(sentence.tokens))
                for sentence in sentences
            )
            return [
                [Word(token.lemma_, token.pos_, str(token.morph), token.tag_) for token in document]
                for document in self._nlp.pipe(documents, batch_size=_SENTENCES_PER_BATCH)
            ]
