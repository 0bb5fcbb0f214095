"""The pinned workdir in test_released_directories.py checks the values of the keys."""

import msgspec
import pytest

from morphnmt.formats import cache_keys
from morphnmt.formats.manifests import ModelManifest, read_manifest
from morphnmt.formats.settings import RecipeRecord

from support.paths import FORMAT_1_DIRECTORY

MANIFEST = read_manifest(FORMAT_1_DIRECTORY / "transformer", ModelManifest)


def compute_key(**sections):
    settings = {name: getattr(MANIFEST, name) for name in ("config", "recipe", "batching")}
    return cache_keys.compute_model_key(**settings | sections, data_weights=[1], input_digests=[])


@pytest.mark.parametrize("section", ["config", "recipe", "batching"])
def test_key_depends_on_exactly_the_settings_that_affect_the_weights(section):
    record = getattr(MANIFEST, section)
    for name in record.__struct_fields__:
        changed_key = compute_key(**{section: msgspec.structs.replace(record, **{name: 12345})})
        has_effect = name not in ("accumulation", "keep_checkpoints", "log_every")
        assert (changed_key != compute_key()) == has_effect, name


def test_added_setting_changes_the_key_only_if_it_is_used(monkeypatch):
    expected_key = compute_key()

    class ExtendedRecipe(RecipeRecord, frozen=True):
        python_name: float = msgspec.field(name="stored_name")

    monkeypatch.setitem(cache_keys.ADDED_SETTINGS, 99, {"recipe": {"stored_name": 0.0}})
    values = msgspec.structs.astuple(MANIFEST.recipe)
    assert compute_key(recipe=ExtendedRecipe(*values, 0.0)) == expected_key
    assert compute_key(recipe=ExtendedRecipe(*values, 0.5)) != expected_key


def test_integer_and_equal_float_give_the_same_key():
    recipes = (msgspec.structs.replace(MANIFEST.recipe, epochs=value) for value in (4, 4.0))
    assert len({compute_key(recipe=recipe) for recipe in recipes}) == 1
