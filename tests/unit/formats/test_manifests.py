"""Schemas and migrations of manifest.json and pipeline.json."""

import json
import shutil

import pytest

import morphnmt
from morphnmt import Pipeline, UserError
from morphnmt.formats.manifests import (
    AverageOrigin,
    DataManifest,
    Manifest,
    ModelManifest,
    read_manifest,
    write_manifest,
)
from morphnmt.formats.migrations import FORMAT_VERSION
from morphnmt.formats.pipeline import read_pipeline_record

from support.paths import FORMAT_1_DIRECTORY, FORMATS_DIRECTORY

RELEASED_DIRECTORIES = sorted(x.parent for x in FORMATS_DIRECTORY.rglob("manifest.json"))
MANIFEST, PIPELINE = "manifest.json", "pipeline/pipeline.json"


def copy_metadata(name, directory):
    ignore = shutil.ignore_patterns("checkpoints", "*.tfrecord", "model.bin")
    return shutil.copytree(FORMATS_DIRECTORY / name, directory / "copy", ignore=ignore)


def edit_json(path, edit):
    content = json.loads(path.read_bytes())
    edit(content)
    path.write_text(json.dumps(content))


def iterate_key_paths(content):
    """Yields the path of each key in nested JSON objects, and in the first item of each list."""
    items = content.items() if isinstance(content, dict) else enumerate(content[:1])
    for key, value in items:
        if isinstance(key, str):
            yield (key,)
        if isinstance(value, dict | list) and key not in ("analyzers", "lexicon", "frequencies"):
            yield from ((key, *path) for path in iterate_key_paths(value))


def get_nested(content, path):
    return get_nested(content[path[0]], path[1:]) if path else content


def test_released_metadata_is_unchanged_by_rewriting_in_the_current_format(tmp_path):
    assert len(RELEASED_DIRECTORIES) > 20
    for directory in RELEASED_DIRECTORIES:
        Pipeline.load(directory).save(tmp_path)
        write_manifest(tmp_path, read_manifest(directory, Manifest))
        assert read_pipeline_record(tmp_path) == read_pipeline_record(directory), directory
    header = json.loads((tmp_path / MANIFEST).read_bytes())
    assert (header["format"], header["morphnmt_version"]) == (FORMAT_VERSION, morphnmt.__version__)


def test_migration_supplies_the_settings_that_format_1_lacks():
    manifest = read_manifest(FORMAT_1_DIRECTORY / "transformer", ModelManifest)
    assert (manifest.config.rotary, manifest.recipe.consistency) == (False, 0)
    assert manifest.origin.dev_fingerprint == "8731dfe3103b9098"


@pytest.mark.parametrize("name", ["1/data", "2/data", "3/data"])
def test_migration_gives_older_shards_an_empty_length_histogram(name):
    shards = read_manifest(FORMATS_DIRECTORY / name, DataManifest).shards
    assert [shard.length_histogram for shard in shards] == [[], []]


def test_migration_reads_the_origin_of_an_averaged_model(tmp_path):
    directory = copy_metadata("2/transformer", tmp_path)
    edit_json(directory / MANIFEST, lambda x: x.update(origin={"the averaged steps": [8, 4]}))
    assert read_manifest(directory, ModelManifest).origin == AverageOrigin([8, 4])


def test_migration_keeps_the_effect_of_settings_that_had_the_wrong_type(tmp_path):
    directory = copy_metadata("2/transformer", tmp_path)
    edit_json(directory / MANIFEST, lambda x: x["config"].update(rotary="False", heads=True))
    edit_json(directory / PIPELINE, lambda x: x["text"].update(truecase="False", analyzers=None))
    edit_json(directory / PIPELINE, lambda x: x["target"]["tagger"].update(full=0))
    config, pipeline = read_manifest(directory, ModelManifest).config, Pipeline.load(directory)
    assert config.rotary is pipeline.settings.truecase is True
    assert (config.heads, pipeline.target.tagger.full_tags) == (1, False)


def test_new_pipeline_opens_with_the_old_manifest(tmp_path):
    """This is the state after a kill between the two writes that upgrade a resumed run."""
    directory = copy_metadata("2/transformer", tmp_path)
    expected = read_pipeline_record(directory)
    Pipeline.load(directory).save(directory)
    assert read_pipeline_record(directory) == expected


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("2/data", MANIFEST),
        ("2/transformer", MANIFEST),
        ("2/export", MANIFEST),
        ("1/data", PIPELINE),
    ],
)
def test_each_missing_or_unknown_key_is_reported_with_its_file(tmp_path, name, file):
    directory = copy_metadata(name, tmp_path)
    path = directory / file
    original = path.read_bytes()
    for *parents, key in iterate_key_paths(json.loads(original)):
        for is_missing in (True, False):
            content = json.loads(original)
            parent = get_nested(content, parents)
            parent.pop(key) if is_missing else parent.update(unknown_key=1)
            path.write_text(json.dumps(content))
            with pytest.raises(UserError, match=f"^{path} is invalid") as error:
                Pipeline.load(directory)
            if parents != ["origin"]:  # whose keys have other names in the current format
                assert (key if is_missing else "unknown_key") in str(error.value)


@pytest.mark.parametrize("content", ["[]", "3", "{", '{"format": "2", "kind": "data"}'])
@pytest.mark.parametrize("file", [MANIFEST, PIPELINE])
def test_malformed_json_is_reported_with_its_file(tmp_path, file, content):
    directory = copy_metadata("2/data", tmp_path)
    (directory / file).write_text(content)
    with pytest.raises(UserError, match=f"^{directory / file} is (invalid|corrupt)"):
        Pipeline.load(directory)


@pytest.mark.parametrize("file", [PIPELINE, "pipeline/subwords.model", "pipeline/baseline.model"])
def test_missing_pipeline_file_is_reported(tmp_path, file):
    directory = copy_metadata("2/data", tmp_path)
    (directory / file).unlink()
    with pytest.raises(UserError, match=f"^{directory / file} is missing"):
        Pipeline.load(directory)


def test_future_format_and_wrong_kind_are_refused(tmp_path):
    directory = copy_metadata("2/data", tmp_path)
    with pytest.raises(
        UserError, match=r"is not a model directory: manifest\.json has kind='data'"
    ):
        read_manifest(directory, ModelManifest)
    edit_json(directory / MANIFEST, lambda x: x.update(format=FORMAT_VERSION + 1))
    with pytest.raises(UserError, match=f"has format {FORMAT_VERSION + 1}.*upgrade morphnmt"):
        read_manifest(directory, Manifest)
