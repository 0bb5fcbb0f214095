"""Token ids as TFRecords store them: the special ids, and the encoding of tag factors.

A token is `subword + vocab_size * tag`, where tag 0 means no tag. The functions take Python
integers, NumPy arrays or JAX arrays.
"""

from typing import Any

PAD_ID, EOS_ID, UNK_ID = 0, 1, 2


def join_factors(subword: Any, tag: Any, vocab_size: int) -> Any:
    """Returns the token id of `subword` with `tag`."""
    return subword + vocab_size * tag


def split_factors(token: Any, vocab_size: int) -> tuple[Any, Any]:
    """Returns the subword id and the tag id of `token`."""
    tag, subword = divmod(token, vocab_size)
    return subword, tag
