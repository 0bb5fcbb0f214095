"""The joint subword vocabulary, a sentencepiece model with byte fallback."""

import functools
import hashlib
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, Literal

import sentencepiece

from morphnmt.errors import UserError
from morphnmt.formats.tokens import EOS_ID, PAD_ID, UNK_ID, split_factors
from morphnmt.text.stage import TokenCache

SubwordAlgorithm = Literal["bpe", "unigram", "word"]
COMPOUND_MARKER = re.compile("<[A-Z]+>")
"""Matches a marker that may occur inside a word."""

_CONTINUATION_SUFFIX = "##"
WORD_START = "▁"
# sentencepiece reads "▁" as a space. Normalized text has no em space, so it is the escape.
_ESCAPED_WORD_START = "\u2003"
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
_MAX_TRAINING_WORD_LENGTH = 200
_RESERVED_PIECE_COUNT = 384  # for bytes, special ids and markers, beside one piece per character
_INNER_MARKER = re.compile(rf"(?<=\w){COMPOUND_MARKER.pattern}")


class Subwords:
    """Converts lines of tokens to subword ids and back. Each of `markers` has exactly one id."""

    tags: tuple[str, ...] = ()
    """The tags that are factors, and therefore not pieces of the vocabulary."""

    def __init__(self, model: bytes, markers: Collection[str]) -> None:
        self.model = model
        self.markers = frozenset(markers)
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._word_ids = TokenCache(self._segment_word)

    def __reduce__(self) -> tuple[Any, ...]:
        return Subwords, (self.model, self.markers)

    def __len__(self) -> int:
        return len(self._processor)

    @classmethod
    def fit(
        cls,
        counts: Counter[str],
        algorithm: SubwordAlgorithm,
        vocab_size: int,
        markers: Collection[str],
    ) -> "Subwords":
        """Learns up to `vocab_size` pieces from the token frequencies `counts`."""
        word_counts: Counter[str] = Counter()
        for token, count in counts.items():
            for word in _isolate_markers(token, markers).split(" "):
                word_counts[word] += count
        rows = [
            f"{_escape_word_starts(word)}\t{count}"
            for word, count in sorted(word_counts.items())
            if word not in markers and len(word) <= _MAX_TRAINING_WORD_LENGTH
        ]
        if not rows:
            raise UserError(
                f"the corpus has no word of {_MAX_TRAINING_WORD_LENGTH} characters or fewer"
            )
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.Train(
                sentence_iterator=iter(rows),
                input_format="tsv",
                model_writer=model,
                model_type=algorithm,
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                # Including the word-start character prevents a separate piece for it.
                user_defined_symbols=[WORD_START + marker for marker in sorted(markers)],
                normalization_rule_name="identity",
                byte_fallback=True,
                character_coverage=1.0 if algorithm == "word" else 0.99999,
                pad_id=PAD_ID,
                eos_id=EOS_ID,
                unk_id=UNK_ID,
                bos_id=-1,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            match = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
            reason = f"this corpus needs at least {match[1]}" if match else error
            raise UserError(
                f"cannot learn a vocabulary with vocab_size={vocab_size}: {reason}"
            ) from error
        return cls(model.getvalue(), markers)

    @functools.cached_property
    def pieces(self) -> list[str]:
        """The piece of each id, in sentencepiece's notation."""
        return self._processor.IdToPiece(list(range(len(self))))

    @functools.cached_property
    def scores(self) -> list[float]:
        """The log-probability of each id, if this is a unigram model."""
        return self._processor.GetScore(list(range(len(self))))

    @property
    def fingerprint(self) -> str:
        """A hash of the pieces and tags."""
        return hashlib.sha256("\n".join([*self.pieces, *self.tags]).encode()).hexdigest()[:16]

    def get_marker_id(self, marker: str) -> int | None:
        """Returns the id of `marker`, or None if it is not a marker of this vocabulary."""
        return self._word_ids[marker][0] if marker in self.markers else None

    def starts_word(self, token_id: int) -> bool:
        """Returns whether the token `token_id` is the first subword of a word."""
        return self.pieces[split_factors(token_id, len(self))[0]].startswith(WORD_START)

    def to_ids(self, line: str) -> list[int]:
        """Returns the subword ids of the tokens in `line`."""
        return list(itertools.chain.from_iterable(self._word_ids.map_tokens(line)))

    def from_ids(self, ids: Iterable[int]) -> str:
        """Inverts `to_ids`. Drops special ids and invalid UTF-8."""
        return _unescape_word_starts(self.detokenize_escaped(ids))

    def detokenize_escaped(self, ids: Iterable[int]) -> str:
        """Returns the text of `ids` with `▁` still escaped, as input for sentencepiece."""
        return _join_surfaces(self._surfaces[token_id] for token_id in ids)

    def encode(self, line: str) -> str:
        """Returns `line` with one token per id, and `##` after non-final pieces: `Wir## t`."""
        words = (
            [self.pieces[token_id] for token_id in ids] for ids in self._word_ids.map_tokens(line)
        )
        notation = " ".join(f"{_CONTINUATION_SUFFIX} ".join(word) for word in words)
        return _unescape_word_starts(notation.replace(WORD_START, ""))

    def decode(self, line: str) -> str:
        """Inverts `encode`."""
        surfaces, start = [], WORD_START
        for token in line.split():
            piece = _escape_word_starts(token.removesuffix(_CONTINUATION_SUFFIX))
            surfaces += [self._get_surface(start), self._get_surface(piece)]
            start = "" if token.endswith(_CONTINUATION_SUFFIX) else WORD_START
        return _unescape_word_starts(_join_surfaces(surfaces))

    def write_pieces(self, ids: Iterable[int]) -> str:
        """Returns `ids` as pieces, `▁Wir t`. Unlike `encode`'s notation, this covers any ids."""
        return " ".join(map(self._format_piece, ids))

    def read_pieces(self, line: str) -> list[int]:
        """Inverts `write_pieces`. Raises `UserError` for an unknown piece."""
        return list(map(self._parse_piece, filter(None, line.strip("\ufeff\r").split(" "))))

    def _format_piece(self, token_id: int) -> str:
        return self.pieces[token_id]

    def _parse_piece(self, text: str) -> int:
        if (token_id := self._processor.PieceToId(text)) in (PAD_ID, UNK_ID):
            raise UserError(f"{text!r} is not a piece of this vocabulary")
        return token_id

    def _segment_word(self, word: str) -> list[int]:
        return self._processor.Encode(_escape_word_starts(_isolate_markers(word, self.markers)))

    @functools.cached_property
    def _surfaces(self) -> list[bytes]:
        """The UTF-8 surface form of each id. Special ids have an empty one."""
        return [b""] * (UNK_ID + 1) + list(map(self._get_surface, self.pieces[UNK_ID + 1 :]))

    def _get_surface(self, piece: str) -> bytes:
        if byte := _BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(byte[1])
        if piece.removeprefix(WORD_START) in self.markers:
            return f" {piece} ".encode()  # A marker is a separate token in any context.
        return piece.encode()


def get_default_vocab_size(counts: Counter[str], algorithm: SubwordAlgorithm) -> int:
    """Returns a size at which each piece is frequent, for the token frequencies `counts`."""
    if algorithm == "word":
        return 65_536
    size = min(32_000, max(1024, 128 * round(9 * math.sqrt(counts.total()) / 128)))
    return max(size, len(set("".join(counts))) + _RESERVED_PIECE_COUNT)


def _isolate_markers(token: str, markers: Collection[str]) -> str:
    """Splits `Raub<NN>Fisch` at the marker, so that each part gets its usual ids."""
    if "<" not in token:
        return token
    return _INNER_MARKER.sub(
        lambda match: f" {match[0]} " if match[0] in markers else match[0], token
    )


def _escape_word_starts(text: str) -> str:
    return text.replace(WORD_START, _ESCAPED_WORD_START)


def _unescape_word_starts(text: str) -> str:
    return text.replace(_ESCAPED_WORD_START, WORD_START)


def _join_surfaces(surfaces: Iterable[bytes]) -> str:
    # A model may emit byte pieces that are invalid UTF-8.
    text = b"".join(surfaces).decode(errors="ignore").replace(WORD_START, " ")
    return " ".join(filter(None, text.split(" ")))
