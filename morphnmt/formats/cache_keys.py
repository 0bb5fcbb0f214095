"""Cache keys of an experiment's steps, which name their outputs in a workdir.

A key covers the settings that affect a step's output, under their stored names, and the keys of
its dependencies. A setting added after format 1 counts only where it differs from the value that
reproduces earlier formats, so adding a setting changes no existing key.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from morphnmt.formats.migrations import ADDED_SETTINGS, Json
from morphnmt.formats.records import Record, serialize_record
from morphnmt.formats.settings import (
    BatchingRecord,
    CleaningRecord,
    LimitsRecord,
    ModelConfigRecord,
    RecipeRecord,
    ShardingRecord,
    TextRecord,
)
from morphnmt.storage.files import compute_checksum, compute_fingerprint

TRANSLATION_REVISION = 1
"""Increases when the same models translate differently. Revision 0 translated whole raw lines."""

_SETTINGS_WITHOUT_EFFECT = {"recipe": {"accumulation", "keep_checkpoints", "log_every"}}


class CacheKey(NamedTuple):
    subdirectory: str
    """The directory in the workdir that holds this kind of output."""
    digest: str


def compute_input_digest(paths: Sequence[Path]) -> str:
    """Returns the digest of the content of the user's files at `paths`."""
    return compute_fingerprint(list(map(compute_checksum, paths)))


def compute_swapped_digest(digest: str) -> str:
    """Returns the digest of the corpus `digest` with source and target exchanged."""
    return compute_fingerprint([digest, "swapped"])


def compute_corpus_key(
    only: int | None, without: int | None, synthetic: str | None, input_digests: Sequence[str]
) -> CacheKey:
    """Returns the key of a corpus that is concatenated, sampled or generated."""
    return _compute_key("corpora", [only, without, synthetic], input_digests)


def compute_translated_corpus_key(
    beam_size: int, sample: bool, model_digest: str, text_digest: str
) -> CacheKey:
    """Returns the key of the corpus that a model translates from monolingual text."""
    return _compute_key("corpora", "sampling" if sample else beam_size, [model_digest, text_digest])


def compute_data_key(
    languages: Sequence[str],
    text: TextRecord,
    limits: LimitsRecord,
    cleaning: CleaningRecord,
    sharding: ShardingRecord,
    pipeline_origin: str | Sequence[str | None],
    input_digests: Sequence[str],
) -> CacheKey:
    """Returns the key of a data directory.

    `pipeline_origin` is the digest of the data directory whose pipeline is reused or, for a new
    pipeline, the analyzer version of each side. The inputs are the corpus and, if its sentences
    are removed from the corpus, the dev set.
    """
    sections = {"text": text, "limits": limits, "sharding": sharding}
    settings = {name: _select_settings(name, record) for name, record in sections.items()}
    settings |= _select_settings("cleaning", cleaning)  # empty if all filters are off
    return _compute_key("data", [languages, settings, pipeline_origin], input_digests)


def compute_model_key(
    config: ModelConfigRecord,
    recipe: RecipeRecord,
    batching: BatchingRecord,
    data_weights: Sequence[float],
    input_digests: Sequence[str],
) -> CacheKey:
    """Returns the key of a model. The inputs are its parent if any, data and first dev set."""
    config_settings = _select_settings(serialize_record(config)["model"], config)
    del config_settings["model"]  # the other keys already differ between models
    settings = {
        "config": config_settings,
        "recipe": _select_settings("recipe", recipe),
        "batching": _select_settings("batching", batching),
        "weights": data_weights,
        "record": None,  # constant since format 1
    }
    return _compute_key("models", settings, input_digests)


def compute_translation_key(
    beam_size: int,
    rerank_share: float | None,
    model_digests: Sequence[str],
    reranker_digests: Sequence[str],
    text_digest: str,
    revision: int,
) -> CacheKey:
    """Returns the key of the translation of a test set by an ensemble and its rerankers."""
    settings = [beam_size, len(model_digests), rerank_share, *([revision] if revision else [])]
    return _compute_key("translations", settings, [*model_digests, *reranker_digests, text_digest])


def _select_settings(section: str, record: Record) -> Json:
    settings = serialize_record(record)
    for name in _SETTINGS_WITHOUT_EFFECT.get(section, ()):
        del settings[name]
    for added in ADDED_SETTINGS.values():
        for name, earlier_value in added.get(section, {}).items():
            if settings[name] == earlier_value:
                del settings[name]
    return settings


def _compute_key(subdirectory: str, settings: object, input_digests: Sequence[str]) -> CacheKey:
    settings = json.loads(json.dumps(settings), parse_int=float)  # 4 and 4.0 give the same key
    return CacheKey(subdirectory, compute_fingerprint([subdirectory, settings, input_digests]))
