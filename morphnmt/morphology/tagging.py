"""Runs an analyzer on tokenized lines, and annotates their tokens: `Hunde|<+NN>…|Hund`."""

import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from morphnmt.errors import UserError
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.formats.records import get_field_values
from morphnmt.morphology import analyzers, conllu
from morphnmt.morphology.analyzers.interface import Analyzer, Sentence
from morphnmt.morphology.tags import compute_tags, get_literal_tag, is_literal
from morphnmt.morphology.words import Analyses, Word
from morphnmt.text.lines import LineReader
from morphnmt.text.tokenizer import HYPHEN, LETTERS, Tokenizer
from morphnmt.text.truecaser import KEEP_CASE

_log = logging.getLogger(__name__)

FIELD_SEPARATOR = "|"

_MAX_WORD_LENGTH = 100
_MAX_SENTENCE_LENGTH = 500
# SMOR's citation forms, as in the paper.
_GERMAN_ARTICLE_LEMMAS = {"Def": "die", "Ind": "eine"}
_TRAINING_HINT = "run morphnmt train_analyzer on a treebank and pass --analyzer=neural:DIR"


@dataclass(frozen=True)
class Tagger:
    """The saved description of one side's analyzer. Only tagging loads the analyzer."""

    language: str
    analyzer: str
    version: str
    can_generate: bool
    full_tags: bool
    """Whether all words get a tag, and compound lemmas their structure."""
    archive: bytes | None = field(default=None, repr=False)
    """The weights of a neural analyzer, which are used instead of those that `analyzer` names."""

    def load_analyzer(self) -> Analyzer:
        """Returns the analyzer that this tagger describes."""
        if self.archive is not None:
            return analyzers.parse_neural_analyzer(self.analyzer, self.archive, self.version)
        return analyzers.load_saved_analyzer(self.analyzer, self.version)

    def tag_lines(self, lines: Sequence[str], analyses: Sequence[Analyses | None]) -> list[str]:
        """Returns `lines` with annotated tokens. `analyses` has each line's CoNLL-U, or None."""
        token_lists = [line.split() for line in lines]
        segments = [
            (line_tokens, *segment)
            for line_tokens, line_analyses in zip(token_lists, analyses, strict=True)
            for segment in split_for_analysis(line_tokens, line_analyses)
        ]
        results = self._analyzer.analyze([sentence for _, _, sentence in segments])
        for (line_tokens, indices, sentence), words in zip(segments, results, strict=True):
            tags = compute_tags(self.language, sentence.tokens, words)
            for index, tag, word in zip(indices, tags, words, strict=True):
                line_tokens[index] = self._annotate_token(line_tokens[index], tag, word)
        return [" ".join(line_tokens) for line_tokens in token_lists]

    def get_lemma(self, word: Word) -> str:
        """Returns the lemma of `word` as lemma-tag writes it, with letters only."""
        if self.language == "de" and word.get("PronType") == "Art":
            return _GERMAN_ARTICLE_LEMMAS.get(word.get("Definite"), "die")
        # Only the last part of `EU-Staaten` is tagged. Some treebanks mark compound boundaries.
        return "".join(LETTERS.findall(word.lemma.rpartition("-")[2]))

    @property
    def requires_conllu(self) -> bool:
        """Whether the input must carry its own analyses."""
        return self.analyzer == analyzers.CONLLU

    @functools.cached_property
    def _analyzer(self) -> Analyzer:
        return self.load_analyzer()

    def __getstate__(self) -> dict[str, object]:
        return get_field_values(self)

    def _annotate_token(self, token: str, tag: str, word: Word) -> str:
        if not is_literal(tag):
            lemma = self.get_lemma(word)
            length = max(len(token), len(lemma))
            if lemma and LETTERS.fullmatch(token) and length <= _MAX_WORD_LENGTH:
                return FIELD_SEPARATOR.join([token, tag, self._annotate_compound(lemma, word)])
            tag = get_literal_tag(word)
        if self.full_tags and token.isalnum():
            return FIELD_SEPARATOR.join([token, tag, ""])
        return token

    def _annotate_compound(self, lemma: str, word: Word) -> str:
        """Returns `lemma` with each modifier's form and lemma: `Planeten=Planet<NN>bewegung`."""
        if not self.full_tags:
            return lemma
        modifiers = self._analyzer.find_modifiers(word._replace(lemma=lemma))
        head = lemma[sum(len(modifier.form) for modifier in modifiers) :]
        return "".join(f"{part.form}={part.lemma}<{part.pos}>" for part in modifiers) + head


def get_line_reader(tagger: Tagger | None) -> LineReader:
    """Returns the function that reads input files for a side with `tagger`."""
    return conllu.read_tagged_lines if tagger and tagger.requires_conllu else conllu.read_text


def select_taggers(
    languages: Sequence[str],
    analyzer_names: Sequence[str],
    has_conllu: Sequence[bool],
    full_tags: bool,
    stored_format: int = FORMAT_VERSION,
) -> list[Tagger | None]:
    """Returns each side's tagger or None, from `analyzer_names` or the languages' defaults.

    `stored_format` is the format of the output directory, which keeps the defaults of that format.
    """
    names = analyzer_names or _select_default_names(languages, stored_format)
    taggers: list[Tagger | None] = [None] * len(languages)

    def assign_analyzer(analyzer: Analyzer) -> None:
        for index in _find_side_indices(analyzer, languages, has_conllu):
            if previous := taggers[index]:
                raise UserError(
                    f"expected one analyzer for {languages[index]}, "
                    f"got {previous.analyzer} and {analyzer.name}"
                )
            description = analyzer.name, analyzer.version, analyzer.can_generate
            archive = getattr(analyzer, "archive", None)
            taggers[index] = Tagger(languages[index], *description, full_tags, archive)

    def list_remaining_languages() -> list[str]:
        return list(dict.fromkeys(x for x, y in zip(languages, taggers, strict=True) if not y))

    for name in dict.fromkeys(names):
        if name != analyzers.NEURAL:
            analyzer = analyzers.load_analyzer(name)
            assign_analyzer(analyzer.to_format_4() if stored_format <= 4 else analyzer)
    if analyzers.NEURAL in names:
        if not (shipped_analyzers := analyzers.load_shipped_analyzers(list_remaining_languages())):
            raise UserError(
                f"no side of {'-'.join(languages)} both lacks an analyzer and has a shipped neural "
                f"one; remove --analyzer=neural, or {_TRAINING_HINT}"
            )
        for analyzer in shipped_analyzers:
            assign_analyzer(analyzer)
    for code in list_remaining_languages():
        if code != "en":
            _log.warning("No analyzer is selected for %s, so it uses subwords only.", code)
    return taggers


def _select_default_names(languages: Sequence[str], stored_format: int) -> list[str]:
    if not (current_names := analyzers.get_default_names(languages)):
        raise UserError(
            f"there is no default analyzer for {' or '.join(languages)}, only for "
            f"{', '.join(analyzers.DEFAULT_ANALYZERS)}; pass --analyzer=spacy:NAME or "
            f"--analyzer=conllu, or {_TRAINING_HINT}"
        )
    names = analyzers.get_default_names(languages, stored_format) or current_names
    if names != current_names:
        message = "The output directory keeps the default analyzers that it was created with: %s."
        _log.info(message, ", ".join(names))
    return names


def _find_side_indices(
    analyzer: Analyzer, languages: Sequence[str], has_conllu: Sequence[bool]
) -> list[int]:
    """Returns the indices of the sides that `analyzer` supports. Raises `UserError` for none."""
    language = analyzer.language
    side_mask = [code == language for code in languages] if language else has_conllu
    if language and not any(side_mask):
        raise UserError(f"{analyzer.name} analyzes {language}, not {' or '.join(languages)}")
    if not any(side_mask):
        raise UserError("the conllu analyzer requires the sidecar FILE.conllu of a training FILE")
    return list(itertools.compress(range(len(languages)), side_mask))


def split_for_analysis(
    line_tokens: list[str], analyses: Analyses | None
) -> Iterator[tuple[list[int], Sentence]]:
    """Converts `line_tokens` to analyzer input: no markers, and hyphenated words rejoined.

    Yields sentences of bounded length, with the index in `line_tokens` at which each token ends.
    """
    indices: list[int] = []
    tokens: list[str] = []
    for index, token in enumerate(line_tokens):
        if token == KEEP_CASE:
            continue
        text = token if token.isalnum() else Tokenizer().decode(token) or token
        if tokens and HYPHEN in (token, line_tokens[index - 1]):
            tokens[-1] += text
            indices[-1] = index
        else:
            tokens.append(text)
            indices.append(index)
    for start in range(0, len(tokens), _MAX_SENTENCE_LENGTH):
        end = start + _MAX_SENTENCE_LENGTH
        yield indices[start:end], Sentence(tokens[start:end], analyses)
