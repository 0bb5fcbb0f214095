"""Lemma-tag on input that is already tagged as CoNLL-U."""

import gzip

import pytest

from morphnmt import Pipeline, UserError
from morphnmt.formats.summary import read_summary
from morphnmt.morphology import conllu
from morphnmt.text.lines import open_line_writer

from support.commands import run_command
from support.czech import PAIRS, ROWS, format_conllu_row
from support.files import read_directory, write_corpus, write_lines
from support.text_pipelines import run_filter

GERMAN_ROWS = [
    "# text = Im EU-Haus.",
    format_conllu_row("1-2", "Im"),
    format_conllu_row(1, "In", "in", "ADP"),
    format_conllu_row(2, "dem", "der", "DET", features="Case=Dat|Number=Sing"),
    format_conllu_row(2.1, "elided"),
    format_conllu_row(
        3, "EU-Haus", "EU-Haus", "NOUN", "NN", "Case=Dat|Gender=Neut|Number=Sing", "SpaceAfter=No"
    ),
    format_conllu_row(4, ".", ".", "PUNCT"),
    "",
    format_conllu_row(1, "Häuser", "Haus", "NOUN", "NN", "Case=Nom|Gender=Neut|Number=Plur"),
]


def write_tagged_corpus(directory, pairs=PAIRS, rows=ROWS, language="sk", side="target"):
    """Writes `pairs` with `rows` as the sidecar of `side`. Returns the flags for `prepare`."""
    flags = write_corpus(directory, pairs, pairs)
    for split in ("train", "dev"):
        write_lines(directory / f"{split}.{side}.conllu", rows)
    flags |= {"target_lang": "en", f"{side}_lang": language, "output_dir": directory / "data"}
    return flags | {"representation": "lemma_tag", "analyzer": "conllu", "gin_file": "no_cleaning"}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    flags = write_tagged_corpus(tmp_path_factory.mktemp("conllu"))
    run_command("prepare", **flags)
    return flags["output_dir"]


def test_encode_reads_conllu_and_decode_writes_text(data_directory):
    flags = {"dir": data_directory, "side": "target"}
    encoded = run_filter("encode", "--nosubwords", **flags, stdin="\n".join(ROWS))
    assert encoded.splitlines()[0] == (
        "#keep <+NOUN><Nom><Fem><Sing> žena <+VERB><Sing><3> dávat <+NOUN><Dat><Fem><Sing> matka "
        "<+NOUN><Acc><Fem><Sing> kočka @."
    )
    decoded = run_filter("decode", "--nosubwords", **flags, stdin=encoded)
    assert decoded.splitlines() == [czech for _, czech in PAIRS]


def test_held_out_pairs_keep_their_analyses(tmp_path):
    flags = write_tagged_corpus(tmp_path) | {"dev_source": None, "dev_target": None}
    run_command("prepare", **flags, dev_size=1)
    assert "<+NOUN>" in read_summary(tmp_path / "data").example["target"]["lemma_tag"]


def test_encode_rejects_raw_text(data_directory):
    with pytest.raises(UserError, match="standard input, line 1: expected CoNLL-U"):
        run_filter("encode", dir=data_directory, side="target", stdin="matka\n")
    with pytest.raises(UserError, match="expected CoNLL-U"):
        Pipeline.load(data_directory).target.encode("matka")


def test_gzipped_crlf_treebank_replaces_text_and_sidecar(tmp_path, data_directory):
    treebank = tmp_path / "treebank.conllu.gz"
    treebank.write_bytes(gzip.compress(("\ufeff" + "\r\n".join(ROWS[:-1])).encode()))
    flags = write_tagged_corpus(tmp_path) | {"train_target": treebank, "dev_target": treebank}
    run_command("prepare", **flags)
    assert read_directory(tmp_path / "data") == read_directory(data_directory)


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".bz2", ".zst", ".GZ"])
def test_text_and_sidecar_take_every_compression_suffix(tmp_path, suffix):
    text_path, sidecar = tmp_path / f"text.cs{suffix}", tmp_path / f"text.cs.conllu{suffix}"
    expected = [czech for _, czech in PAIRS]
    for path, content in (text_path, expected), (sidecar, ROWS):
        with open_line_writer(path) as write:
            write(content)
    assert conllu.find_sidecar(text_path) == sidecar
    assert list(conllu.read_tagged_lines(text_path)) == list(conllu.read_text(sidecar)) == expected


@pytest.mark.parametrize("side", ["source", "target"])
def test_sidecar_aligns_multiword_tokens_and_multi_sentence_lines(tmp_path, side):
    pair = "In the house. Houses", "Im  EU-Haus. Häuser"
    pairs = [("", ""), pair if side == "target" else pair[::-1]]
    flags = write_tagged_corpus(tmp_path, pairs, GERMAN_ROWS, "de", side)
    run_command("prepare", **flags)
    lines = list(conllu.read_tagged_lines(flags[f"train_{side}"]))
    assert getattr(Pipeline.load(tmp_path / "data"), side).encode_all(lines, subwords=False) == [
        "",
        "Im EU @-@ <+NN><Neut><Dat><Sg><NA> Haus @. <+NN><Neut><Nom><Pl><NA> Haus",
    ]
    sentences = conllu.read_tagged_lines(tmp_path / f"train.{side}.conllu")
    assert list(sentences) == ["Im EU-Haus.", "Häuser"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[6:], "train.target.conllu, line 4: token 'sestru' does not match line 1 of"),
        (ROWS[:-6], "ends before the end of line 24 of"),
        (ROWS + ROWS[:6], "line 145: extra token after the end of"),
        (["1 žena žena"], "line 1: expected CoNLL-U, with 10 tab-separated columns"),
    ],
    ids=["different", "shorter", "longer", "malformed"],
)
def test_prepare_rejects_mismatched_sidecar(tmp_path, rows, message):
    flags = write_tagged_corpus(tmp_path)
    write_lines(tmp_path / "train.target.conllu", rows)
    with pytest.raises(UserError, match=message):
        run_command("prepare", **flags)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("misc", "expected"),
    [
        ("SpaceAfter=No", "ab"),
        ("SpaceAfter=No ", "ab"),
        ("Gloss=x|SpaceAfter=No|Translit=a", "ab"),
        ("CorrectSpaceAfter=No", "a b"),
        ("CorrectSpaceAfter=Yes|SpaceAfter=No", "ab"),
        ("SpaceAfter=None", "a b"),
        ("Note=SpaceAfter=No", "a b"),
    ],
)
def test_only_a_whole_misc_item_removes_the_space(tmp_path, misc, expected):
    rows = [format_conllu_row(1, "a", misc=misc), format_conllu_row(2, "b")]
    assert list(conllu.read_text(write_lines(tmp_path / "text.conllu", rows))) == [expected]
