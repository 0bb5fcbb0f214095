"""Upgrades the JSON of older formats to the current one, in memory and one version at a time.

Format 2 adds tags as factors, rotary positions and the consistency loss. Format 3 adds the version
of morphnmt, stores every setting with its declared type, and gives a model's origin a schema.
Format 4 adds cleaning, a limit on characters, and the length histogram of each shard.
Format 5 adds the language and the generator's revision to the lemma-tag stage, and Turkish casing
to the truecaser.
Format 6 adds lemma hints, format 7 composed embeddings, and format 8 aligned embeddings and the
sampled softmax.
Migrations name stored keys only, and never import a schema, so that they need no later change.
"""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from morphnmt.errors import UserError

Json = dict[str, Any]
Migration = Callable[[Json], None]

FORMAT_VERSION = 8

ADDED_SETTINGS: dict[int, dict[str, Json]] = {
    2: {"recipe": {"consistency": 0.0}, "transformer": {"rotary": False}},
    4: {
        "limits": {"max_characters": None},
        "cleaning": {
            "duplicate": False,
            "misaligned": False,
            "in_dev": False,
            "untranslated": False,
            "length_ratio": None,
            "wrong_language": False,
            "mismatched_numbers": False,
        },
    },
    6: {"batching": {"hint_fraction": 0.0}},
    7: {"recipe": {"composed_embeddings": False}},
    8: {"recipe": {"aligned_embeddings": False, "sampled_softmax": False}},
}
"""By format and section: each new setting, with the value that reproduces earlier formats."""

# Formats 1 and 2 stored settings as gin gave them, and used these by their truth value.
_BOOLEAN_KEYS = {
    *("truecase", "aggressive_suffixes", "short_compound_parts", "full_tags", "aggressive"),
    *("full", "generates", "rotary", "right_to_left", "sample_subwords"),
}
_ORIGIN_KEYS = {
    "the data": "data_fingerprints",
    "the data's weighting": "data_weights",
    "the first dev set": "dev_fingerprint",
    "the parent": "parent_fingerprint",
    "the averaged steps": "steps",
}


def migrate_manifest(content: Json, version: int, path: Path) -> None:
    """Upgrades the manifest `content`, read from `path`, from format `version` in place."""
    migrations: dict[int, Migration] = {
        2: _migrate_manifest_to_2,
        3: _migrate_manifest_to_3,
        4: _migrate_manifest_to_4,
        **{version: functools.partial(_add_model_settings, version) for version in (6, 7, 8)},
    }
    _apply_migrations(migrations, content, version, path)


def migrate_pipeline(content: Json, version: int, path: Path) -> None:
    """Upgrades the pipeline `content`, read from `path`, from format `version` in place.

    These migrations must be idempotent: resuming rewrites the pipeline before the manifest, which
    holds the version.
    """
    migrations = {3: _migrate_pipeline_to_3, 5: _migrate_pipeline_to_5}
    _apply_migrations(migrations, content, version, path)


def _apply_migrations(
    migrations: Mapping[int, Migration], content: Json, version: int, path: Path
) -> None:
    try:
        for target_version, migrate in migrations.items():
            if version < target_version:
                migrate(content)
    except KeyError as error:
        raise UserError(f"{path} is invalid: missing required field `{error.args[0]}`") from error
    except (TypeError, AttributeError) as error:
        raise UserError(f"{path} is invalid in format {version}: {error}") from error


def _migrate_manifest_to_2(manifest: Json) -> None:
    if manifest["kind"] == "model":
        added = ADDED_SETTINGS[2]
        manifest["recipe"] = added["recipe"] | manifest["recipe"]
        manifest["config"] = added.get(manifest["model"], {}) | manifest["config"]


def _migrate_manifest_to_3(manifest: Json) -> None:
    if manifest["kind"] == "data":
        _coerce_types(manifest["limits"])
    elif manifest["kind"] == "model":
        for section in ("config", "recipe", "batching"):
            _coerce_types(manifest[section])
        manifest["config"]["model"] = manifest.pop("model")
        origin = {_ORIGIN_KEYS.get(key, key): value for key, value in manifest["origin"].items()}
        if "data_weights" in origin:
            origin["data_weights"] = [+weight for weight in origin["data_weights"]]  # True is 1
        manifest["origin"] = {"type": "average" if "steps" in origin else "training", **origin}


def _migrate_manifest_to_4(manifest: Json) -> None:
    if manifest["kind"] == "data":
        for section, added in ADDED_SETTINGS[4].items():
            manifest[section] = added | manifest.get(section, {})
        for shard in manifest["shards"]:
            shard["length_histogram"] = []  # without one, all rows fit the longest pair


def _add_model_settings(version: int, manifest: Json) -> None:
    if manifest["kind"] == "model":
        for section, added in ADDED_SETTINGS[version].items():
            manifest[section] = added | manifest[section]


def _migrate_pipeline_to_3(pipeline: Json) -> None:
    _coerce_types(pipeline["text"])
    pipeline["text"]["analyzers"] = pipeline["text"]["analyzers"] or []
    for vocabulary in ("subwords", "baseline"):
        pipeline[vocabulary].setdefault("tags", [])
    for side in (pipeline["source"], pipeline["target"]):
        _coerce_types(side["tagger"] or {})
        for stage in side["morphology"]:
            _coerce_types(stage["fields"])


def _migrate_pipeline_to_5(pipeline: Json) -> None:
    for side in (pipeline["source"], pipeline["target"]):
        for stage in side["shared"]:
            if stage["name"] == "truecaser":
                stage["fields"].setdefault("dotless_i", False)
        for stage in side["morphology"]:
            if stage["name"] == "lemma_tag":
                added = {"language": side["tagger"]["language"], "revision": 1}
                stage["fields"] = added | stage["fields"]


def _coerce_types(settings: Json) -> None:
    for key, value in settings.items():
        if key in _BOOLEAN_KEYS:
            settings[key] = bool(value)
        elif isinstance(value, bool):
            settings[key] = int(value)
