"""`prepare` writes the same data directory from every corpus format."""

import bz2
import csv
import gzip
import io
import lzma
from xml.sax.saxutils import escape

import pytest
from backports import zstd

import morphnmt
from morphnmt import Pipeline

from support.commands import run_command
from support.corpus_files import format_tmx, write_tmx
from support.files import read_directory, write_corpus

SPECIAL_PAIRS = [
    ('"Stop," he said; then he left.', '"Halt", sagte er; dann ging er.'),
    ("Tom & Mary buy <3 apples.", "Tom & Mary kaufen <3 Äpfel."),
    ('The 5" disk is full', 'Die 5"-Diskette ist voll'),
]


def format_table(pairs, header=(), **dialect):
    """Returns the table as a spreadsheet saves it, with a line break inside the first cell."""
    rows = [(pairs[0][0].replace(" ", "\n", 1), pairs[0][1]), *pairs[1:]]
    csv.writer(text := io.StringIO(), **dialect).writerows([header] * bool(header) + rows)
    return text.getvalue()


def format_raw_tsv(pairs):
    return "".join(f"{source}\t{target}\n" for source, target in pairs)


def format_utf16_tmx(pairs):
    units = ({"deu": escape(y), "EN-GB": f"<ph>{{1}}</ph>{escape(x)}"} for x, y in pairs)
    return format_tmx(units, '<?xml version="1.0" encoding="UTF-16"?>').replace("\n", "\r\n")


ENCODERS = {
    "opus.tsv": lambda pairs: format_raw_tsv(pairs).encode(),
    "opus.tsv.GZ": lambda pairs: gzip.compress(format_raw_tsv(pairs).encode()),
    "notepad.tsv": lambda pairs: format_raw_tsv(pairs).replace("\n", "\r\n").encode("utf-8-sig"),
    "excel.txt": lambda pairs: format_table(pairs, ("en", "de"), delimiter="\t").encode("utf-16"),
    "excel.csv": lambda pairs: format_table(pairs, ("English", "German")).encode("utf-8-sig"),
    "semicolons.csv.bz2": lambda pairs: bz2.compress(format_table(pairs, delimiter=";").encode()),
    "quoted.csv.zst": lambda pairs: zstd.compress(format_table(pairs, quoting=1).encode()),
    "trados.tmx": lambda pairs: format_utf16_tmx(pairs).encode("utf-16"),
    "trados.tmx.xz": lambda pairs: lzma.compress(format_utf16_tmx(pairs).encode("utf-16")),
}


@pytest.fixture(scope="module")
def splits(corpus):
    return {"train": corpus.train[:200] + SPECIAL_PAIRS, "dev": corpus.dev[:10]}


@pytest.fixture(scope="module")
def expected_files(splits, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plain")
    summary = morphnmt.prepare(**write_corpus(directory, **splits), output_dir=directory / "data")
    assert summary.kept_pair_count == 203
    return read_directory(directory / "data")


@pytest.mark.parametrize("name", ENCODERS)
def test_format_gives_the_directory_of_plain_files(tmp_path, splits, expected_files, name):
    paths = {split: tmp_path / f"{split}.{name}" for split in splits}
    for split, path in paths.items():
        path.write_bytes(ENCODERS[name](splits[split]))
    run_command("prepare", **paths, source_lang="en", target_lang="de", output_dir=tmp_path / "out")
    assert read_directory(tmp_path / "out") == expected_files


def test_several_files_are_concatenated(tmp_path, splits, expected_files):
    pairs = splits["train"]
    memories = [write_tmx(tmp_path / f"{i}.tmx", pairs[i : i + 50]) for i in (0, 50)]
    flags = write_corpus(tmp_path, pairs[100:], splits["dev"])
    run_command("prepare", **flags, train=memories, output_dir=tmp_path / "out")
    assert read_directory(tmp_path / "out") == expected_files


@pytest.mark.parametrize("code", ["de-DE", "DE", "deu"])
def test_language_code_aliases_give_the_same_directory(tmp_path, splits, expected_files, code):
    flags = write_corpus(tmp_path, **splits) | {"source_lang": "en_US", "target_lang": code}
    run_command("prepare", **flags, output_dir=tmp_path / "out")
    assert read_directory(tmp_path / "out") == expected_files
    run_command("prepare", **flags, reuse=tmp_path / "out", output_dir=tmp_path / "reused")


def test_regional_variant_uses_the_morphology_of_its_language(tmp_path, splits):
    flags = write_corpus(tmp_path, **splits) | {"target_lang": "de_ch"}
    run_command("prepare", **flags, representation="segmentation", output_dir=tmp_path / "out")
    target = Pipeline.load(tmp_path / "out").target
    assert target.language == "de-CH"
    assert target.encode("den Tagen", subwords=False) == "#keep den Tag $$en"
