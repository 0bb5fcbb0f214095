"""Reads CoNLL-U, the format of Universal Dependencies."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from morphnmt.errors import UserError
from morphnmt.morphology.words import Analyses, TaggedLine, Word, create_tagged_line
from morphnmt.storage.compression import COMPRESSION_SUFFIXES, strip_compression_suffix
from morphnmt.text import lines
from morphnmt.text.lines import normalize_line, read_lines

_FILE_SUFFIX = ".conllu"
_SIDECAR_COMPRESSION_SUFFIXES = ("", *COMPRESSION_SUFFIXES, *map(str.upper, COMPRESSION_SUFFIXES))
_COLUMN_COUNT = 10
_LINES_PER_BLOCK = 5000
_WORD_ID = re.compile(r"(\d+)(?:([-.])(\d+))?")


@dataclass(frozen=True)
class Token:
    """A surface token. A multiword token, such as `im`, has several syntactic words."""

    form: str
    space_after: bool
    words: list[tuple[str, Word]]
    line_number: int

    @property
    def analysis(self) -> tuple[str, Word]:
        """The form and its analysis. A multiword token gets only its parts of speech."""
        if len(self.words) == 1:
            return self.form, self.words[0][1]
        fine_pos = "+".join(word.pos for _, word in self.words)
        return self.form, Word(self.form, "X", fine_pos=fine_pos)


def is_conllu(path: Path) -> bool:
    """Returns whether `path` has a CoNLL-U file extension."""
    return strip_compression_suffix(path.name).endswith(_FILE_SUFFIX)


def find_sidecar(path: Path) -> Path | None:
    """Returns `path` if it is CoNLL-U, else its plain or compressed `FILE.conllu`, or None."""
    if is_conllu(path):
        return path
    candidates = (
        path.parent / (stem + _FILE_SUFFIX + suffix)
        for stem in dict.fromkeys([strip_compression_suffix(path.name), path.name])
        for suffix in _SIDECAR_COMPRESSION_SUFFIXES
    )
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def read_text(path: Path) -> Iterator[str]:
    """Yields the lines of a text file, or the sentences of a CoNLL-U file."""
    return map(str, read_tagged_lines(path)) if is_conllu(path) else read_lines(path)


def read_tagged_lines(path: Path) -> Iterator[TaggedLine]:
    """Yields the lines of a text file with its sidecar's analyses, or CoNLL-U sentences."""
    if (sidecar := find_sidecar(path)) is None:
        path.stat()  # Reports a missing text file before its missing sidecar.
        expected_path = path.with_name(strip_compression_suffix(path.name) + _FILE_SUFFIX)
        raise UserError(f"the conllu analyzer requires the sidecar file {expected_path} for {path}")
    sentences = read_sentences(sidecar)
    if sidecar == path:
        return map(_to_tagged_line, sentences)
    return _align_lines(path, sentences, sidecar)


def read_sentences(path: Path) -> Iterator[list[Token]]:
    """Yields the surface tokens of each sentence of the CoNLL-U file `path`."""
    return _parse_sentences(read_lines(path), str(path))


def read_words(path: Path) -> list[Analyses]:
    """Returns the syntactic words of each sentence of the treebank `path`: `in dem` for `im`."""
    return [[word for token in tokens for word in token.words] for tokens in read_sentences(path)]


def read_blocks(path: Path | None) -> Iterator[list[TaggedLine]]:
    """Yields blocks of `read_tagged_lines(path)`, or of CoNLL-U on standard input for None."""
    if path:
        tagged_lines = read_tagged_lines(path)
    else:
        rows = itertools.chain.from_iterable(lines.read_blocks(None))
        tagged_lines = map(_to_tagged_line, _parse_sentences(rows, "standard input"))
    return iter(lambda: list(itertools.islice(tagged_lines, _LINES_PER_BLOCK)), [])


def _to_tagged_line(tokens: list[Token]) -> TaggedLine:
    text = "".join(token.form + " " * token.space_after for token in tokens)
    return create_tagged_line(text.rstrip(), [token.analysis for token in tokens])


def _parse_sentences(rows: Iterable[str], file_name: str) -> Iterator[list[Token]]:
    tokens: list[Token] = []
    multiword_end = 0  # The id of the last word of the current multiword token.
    for line_number, row in enumerate(itertools.chain(rows, [""]), 1):
        line = row.lstrip("\ufeff").rstrip("\r")
        if not line.strip():
            if tokens:
                yield tokens
            tokens, multiword_end = [], 0
        elif not line.startswith("#"):
            columns = line.split("\t")
            if len(columns) != _COLUMN_COUNT or not (word_id := _WORD_ID.fullmatch(columns[0])):
                raise UserError(
                    f"{file_name}, line {line_number}: expected CoNLL-U, with {_COLUMN_COUNT} "
                    "tab-separated columns, and not raw text"
                )
            if word_id[2] == ".":  # An empty node, for an elided word.
                continue
            form = normalize_line(columns[1])
            if word_id[2] or int(word_id[1]) > multiword_end:
                space_after = "SpaceAfter=No" not in columns[9].rstrip().split("|")
                tokens.append(Token(form, space_after, [], line_number))
            if word_id[2]:
                multiword_end = int(word_id[3])
            else:
                lemma, pos, fine_pos, features = (
                    "" if column == "_" else column for column in columns[2:6]
                )
                tokens[-1].words.append(
                    (form, Word(normalize_line(lemma), pos, features, fine_pos))
                )


def _align_lines(
    path: Path, sentences: Iterator[list[Token]], sidecar: Path
) -> Iterator[TaggedLine]:
    """Aligns by characters, because a tagger's sentence boundaries may differ from the lines."""
    tokens = itertools.chain.from_iterable(sentences)
    for line_number, line in enumerate(read_lines(path), 1):
        characters, offset, analyses = normalize_line(line).replace(" ", ""), 0, []
        while offset < len(characters):
            if (token := next(tokens, None)) is None:
                raise UserError(f"{sidecar} ends before the end of line {line_number} of {path}")
            if not characters.startswith(form := token.form.replace(" ", ""), offset):
                raise UserError(
                    f"{sidecar}, line {token.line_number}: token {token.form!r} does not match "
                    f"line {line_number} of {path}"
                )
            offset += len(form)
            analyses.append(token.analysis)
        yield create_tagged_line(line, analyses)
    if token := next(tokens, None):
        raise UserError(f"{sidecar}, line {token.line_number}: extra token after the end of {path}")
