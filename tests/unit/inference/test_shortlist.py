"""The stored form of a shortlist, and the ids that a released one selects."""

import json

import numpy as np
import pytest

from morphnmt import Pipeline, UserError
from morphnmt.inference.shortlist import Shortlist

from support.paths import FORMAT_2_DIRECTORY

EXPECTED = json.loads((FORMAT_2_DIRECTORY / "expected_pinned.json").read_bytes())["shortlist"]
MODEL_DIR = FORMAT_2_DIRECTORY / EXPECTED["model"]
RELEASED_PATH = MODEL_DIR / "shortlist.npz"


@pytest.fixture(scope="module")
def shortlist():
    return Shortlist.load(MODEL_DIR, Pipeline.load(MODEL_DIR).subwords.fingerprint)


def test_released_shortlist_selects_recorded_ids(shortlist):
    expected = EXPECTED["selection"]
    count = shortlist.count_source_specific_ids(expected["padded_source_length"])
    actual = shortlist.select_source_specific_ids(expected["source_ids"], count)
    assert actual.tolist() == expected["source_specific_ids"]
    assert shortlist.common_ids.tolist() == expected["common_ids"]


def test_saved_archive_has_released_keys_and_arrays(shortlist, tmp_path):
    shortlist.save(tmp_path)
    with np.load(tmp_path / "shortlist.npz") as actual, np.load(RELEASED_PATH) as expected:
        added_values = {key: actual[key].item() for key in set(actual) - set(expected)}
        assert added_values == {"common_count": 1024, "ids_per_token": 8, "is_default": False}
        for key in expected:
            np.testing.assert_array_equal(actual[key], expected[key], strict=True)


def test_shortlist_of_another_vocabulary_is_rejected(shortlist):
    message = f"vocabulary {shortlist.vocabulary_fingerprint}, but the model has 0123"
    with pytest.raises(UserError, match=message):
        Shortlist.load(MODEL_DIR, "0123")


@pytest.mark.parametrize(
    ("write_archive", "message"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.write_bytes(RELEASED_PATH.read_bytes()[:900]), "is corrupt"),
        (lambda path: np.savez(path, vocabulary=np.array([{}])), "is corrupt.*allow_pickle"),
        (lambda path: np.savez(path, vocabulary="0123"), "is invalid.*by_frequency"),
    ],
    ids=["missing", "truncated", "pickled", "incomplete"],
)
def test_unreadable_archive_is_rejected(write_archive, message, tmp_path):
    write_archive(tmp_path / "shortlist.npz")
    with pytest.raises(UserError, match=f"shortlist.npz {message}.*run morphnmt shortlist"):
        Shortlist.load(tmp_path, "0123")
