"""A vocabulary that stores a word's tag as a factor of its last subword, not as a separate token.

A token is still one integer (see `formats/tokens.py`), so TFRecords, batches and hypotheses are
independent of factors.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from morphnmt.errors import UserError
from morphnmt.formats.tokens import EOS_ID, join_factors, split_factors
from morphnmt.text.subwords import COMPOUND_MARKER, Subwords

Subword = TypeVar("Subword")
_TAG_SEPARATOR = "|"


class FactoredSubwords(Subwords):
    """Converts lines of interleaved tags and lemmas to factored tokens and back."""

    def __init__(self, model: bytes, markers: Collection[str], tags: Sequence[str]) -> None:
        super().__init__(model, markers)
        self.tags = tuple(tags)
        self._tag_ids = {tag: tag_id for tag_id, tag in enumerate(tags, 1)}
        self._tag_suffixes = ["", *(_TAG_SEPARATOR + tag for tag in tags)]
        if len(self) * len(self._tag_suffixes) >= 2**31:
            raise UserError(
                f"token ids overflow int32 with {len(self):,} subwords and {len(tags):,} tags"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return FactoredSubwords, (self.model, self.markers, self.tags)

    def to_ids(self, line: str) -> list[int]:
        """Returns the token ids of `line`, with each tag joined to its word's last subword."""
        ids, vocab_size = [], len(self)
        for word, tag_id in self._iterate_tagged_words(line):
            ids += self._word_ids[word]
            if tag_id:
                ids[-1] = join_factors(ids[-1], tag_id, vocab_size)
        return ids

    def from_ids(self, ids: Iterable[int]) -> str:
        """Returns the line of interleaved tags and lemmas for the token ids `ids`."""
        vocab_size = len(self)
        factors = (split_factors(token_id, vocab_size) for token_id in ids)
        return self._interleave_tags(factors, super().from_ids)

    def encode(self, line: str) -> str:
        """Returns `line` with one token per id: `Raub## fisch|<+NN><Masc><Dat><Pl><NA>`."""
        encode, words = super().encode, self._iterate_tagged_words(line)
        return " ".join(encode(word) + self._tag_suffixes[tag_id] for word, tag_id in words)

    def decode(self, line: str) -> str:
        """Inverts `encode`."""
        decode, factors = super().decode, map(self._split_tag, line.split())
        return self._interleave_tags(factors, lambda pieces: decode(" ".join(pieces)))

    def _format_piece(self, token_id: int) -> str:
        subword_id, tag_id = split_factors(token_id, len(self))
        return self.pieces[subword_id] + self._tag_suffixes[tag_id]

    def _parse_piece(self, text: str) -> int:
        piece, tag_id = self._split_tag(text)
        if (subword_id := super()._parse_piece(piece)) == EOS_ID and tag_id:
            raise UserError(f"the EOS piece {piece} cannot have a tag, got {text!r}")
        return join_factors(subword_id, tag_id, len(self))

    def _split_tag(self, text: str) -> tuple[str, int]:
        """Returns the piece and the tag id of `piece|tag`, or `text` and 0 if it has no tag."""
        piece, _, tag = text.rpartition(_TAG_SEPARATOR)
        return (piece, self._tag_ids[tag]) if piece and tag in self._tag_ids else (text, 0)

    def _iterate_tagged_words(self, line: str) -> Iterator[tuple[str, int]]:
        """Yields each word of `line` with the id of the tag that precedes it, or 0."""
        previous_tag_id = 0
        for token in line.split():
            if not (tag_id := self._tag_ids.get(token, 0)):
                yield token, previous_tag_id
            previous_tag_id = tag_id

    def _interleave_tags(
        self, factors: Iterable[tuple[Subword, int]], detokenize: Callable[[list[Subword]], str]
    ) -> str:
        """Ends a word at each tagged subword, and inserts the tag before that word."""
        tokens: list[str] = []
        subwords: list[Subword] = []
        for subword, tag_id in factors:
            subwords.append(subword)
            if tag_id:
                words = detokenize(subwords).split(" ")
                subwords = []
                start = len(words) - 1
                while start > 1 and COMPOUND_MARKER.fullmatch(words[start - 1]):
                    start -= 2
                tokens += [*words[:start], self.tags[tag_id - 1], *words[start:]]
        return " ".join(filter(None, [*tokens, detokenize(subwords)]))
