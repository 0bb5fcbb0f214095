"""Length filters for training pairs."""

from dataclasses import dataclass

from morphnmt.settings import PositiveInt, Settings
from morphnmt.text.subwords import Subwords
from morphnmt.text.truecaser import KEEP_CASE


@dataclass(frozen=True)
class Limits(Settings):
    """Maximum lengths per side. The defaults keep real sentences, under any vocabulary."""

    max_tokens: PositiveInt = 200
    max_subwords: PositiveInt | None = None
    max_characters: PositiveInt | None = 1500
    """Bounds text that has few spaces, and therefore few tokens."""

    def get_character_drop_reason(self, source: str, target: str) -> str | None:
        """Returns why the normalized pair is dropped, or None if it is kept."""
        is_long = self.max_characters and max(len(source), len(target)) > self.max_characters
        return "too_many_characters" if is_long else None

    def get_token_drop_reason(self, source: str, target: str) -> str | None:
        """Returns why the tokenized pair is dropped, or None if it is kept."""
        if not source or not target:
            return "empty"
        if max(_count_tokens(source), _count_tokens(target)) > self.max_tokens:
            return "too_many_tokens"
        return None

    def get_subword_drop_reason(self, baseline: Subwords, source: str, target: str) -> str | None:
        """Returns why the pair is dropped after segmentation by `baseline`, or None."""
        length = max(len(baseline.to_ids(source)), len(baseline.to_ids(target)))
        return "too_many_subwords" if self.max_subwords and length > self.max_subwords else None


def _count_tokens(line: str) -> int:
    return line.removeprefix(f"{KEEP_CASE} ").count(" ") + 1
