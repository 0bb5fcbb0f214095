import numpy as np
import pytest
from scipy.sparse import csr_array

from morphnmt import Pipeline
from morphnmt.formats.tokens import UNK_ID
from morphnmt.training.composition import build_compositions, list_piece_parts

from support.paths import FORMATS_DIRECTORY

TAG = "<+NN><Masc><Dat><Pl><NA>"


@pytest.fixture(scope="module")
def subwords():
    return Pipeline.load(FORMATS_DIRECTORY / "6" / "data").subwords


def test_word_parts_are_its_form_suffixes_and_ngrams_without_diacritics():
    assert list_piece_parts("▁Čas", markers=()) == {
        *("form čas", "suffix s", "suffix as", "suffix čas"),
        *("ngram ▁ca", "ngram cas", "ngram ▁cas"),
    }


def test_tag_parts_are_its_features():
    expected = {f"feature {name}" for name in ("NOUN", "Masc", "Dat", "Plur", "NA")}
    assert list_piece_parts(f"▁{TAG}", markers=[TAG]) == expected


@pytest.mark.parametrize("piece", ["<0x41>", "</s>", "▁", "▁@,", "▁#keep"])
def test_bytes_punctuation_and_markers_have_no_parts(piece):
    assert list_piece_parts(piece, markers=["#keep"]) == set()


def test_rows_have_unit_length_and_a_column_of_their_own(subwords):
    row_counts = len(subwords), 1 + len(subwords.tags)
    for matrix, row_count in zip(build_compositions(subwords), row_counts, strict=True):
        assert matrix.shape[0] == row_count < matrix.shape[1]
        assert matrix[:, :row_count].count_nonzero() == np.count_nonzero(matrix.diagonal())
        np.testing.assert_allclose(matrix.power(2).sum(axis=1), 1, rtol=1e-5)


def test_rows_overlap_only_if_their_pieces_share_a_part(subwords):
    matrix = build_compositions(subwords).subwords
    parts = [list_piece_parts(piece, subwords.markers) for piece in subwords.pieces]
    pairs = {(x, y) for x, y in zip(*(matrix @ matrix.T).nonzero(), strict=True) if x != y}
    assert len(pairs) > 1000
    assert all(parts[x] & parts[y] and min(x, y) > UNK_ID for x, y in pairs)


def test_translation_adds_a_share_of_its_own_column(subwords):
    lexicon = csr_array(([0.5], ([300], [400])), (len(subwords),) * 2)
    plain, aligned = (build_compositions(subwords, x).subwords.toarray() for x in (None, lexicon))
    assert aligned.shape == plain.shape and aligned[300, 400] > 0 == plain[300, 400]
    np.testing.assert_allclose(np.delete(aligned, 300, 0), np.delete(plain, 300, 0), rtol=1e-5)
    assert np.linalg.norm(aligned[300]) == pytest.approx(1)
