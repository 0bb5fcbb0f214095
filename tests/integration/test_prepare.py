"""`morphnmt.prepare` and the `prepare` command, in one process."""

import gzip
import inspect
import logging
import re
import sys
from collections import Counter

import numpy as np
import pytest
from absl import flags as absl_flags

import morphnmt
from morphnmt import Pipeline, UserError
from morphnmt.cli.prepare import define_flags
from morphnmt.formats.directories import create_directory
from morphnmt.formats.sequences import SequencePairs, TokenSequences
from morphnmt.formats.summary import read_summary
from morphnmt.formats.tfrecords import read_records, write_records
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.subword_sampling import import_tensorflow

from support.commands import run_command
from support.files import read_directory, write_corpus, write_lines
from support.paths import FORMAT_2_DIRECTORY
from support.text_pipelines import decode_shards

RELEASED_MODEL = FORMAT_2_DIRECTORY / "segmentation_de_en"
PAIRS = [("A dog.", "Ein Hund.")]
DEV_PAIRS = [("A cat.", "Eine Katze.")]


def run_prepare(directory, train, dev=DEV_PAIRS, **arguments):
    """Prepares the pairs into `directory / "data"`, and returns the summary."""
    arguments = write_corpus(directory, train, dev) | arguments
    return morphnmt.prepare(**arguments, output_dir=directory / "data")


def test_function_has_documented_argument_for_each_flag():
    define_flags(values := absl_flags.FlagValues())
    names = set(inspect.signature(morphnmt.prepare).parameters)
    assert names == {*values, "runner_factory"}
    assert all(f"{name}:" in morphnmt.prepare.__doc__ for name in names)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [({}, True), ({"representation": "bpe"}, False), ({"target_lang": "nl"}, False)],
)
def test_better_representation_is_named_unless_one_was_chosen(
    tmp_path, caplog, arguments, expected
):
    with caplog.at_level(logging.INFO):
        run_prepare(tmp_path, PAIRS, **arguments)
    assert ("--representation=lemma_tag_factored" in caplog.text) is expected


def test_function_matches_command_and_prints_nothing(tmp_path, corpus, capfd):
    flags = write_corpus(tmp_path, corpus.train[:100], corpus.dev)
    flags |= {
        "representation": "segmentation",
        "monolingual_target": flags["dev_target"],
        "gin_file": write_lines(tmp_path / "limits.gin", ["Limits.max_tokens = 9"]),
        "gin_bindings": "Sharding.seed=1",
    }
    summary = morphnmt.prepare(**flags, output_dir=tmp_path / "paths")
    assert summary == read_summary(tmp_path / "paths")
    assert summary.dropped_pair_counts["too_many_tokens"] > 0
    strings = {name: str(value) for name, value in flags.items()}
    lists = {name: [flags[name]] for name in ("monolingual_target", "gin_file", "gin_bindings")}
    morphnmt.prepare(**strings | lists, output_dir=str(tmp_path / "lists"))
    assert capfd.readouterr().out == ""

    run_command("prepare", **flags, output_dir=tmp_path / "command")
    assert f"Pairs kept      {summary.kept_pair_count} of 100\n" in capfd.readouterr().out
    expected = read_directory(tmp_path / "command")
    assert read_directory(tmp_path / "paths") == read_directory(tmp_path / "lists") == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"workers": 0}, "invalid workers=0"),
        ({"vocab_size": "600"}, "invalid Text.vocab_size='600'"),
        ({"dev_size": 5}, "at most one of --dev, --dev_source and --dev_size"),
        ({"dev_size": 10**9}, "invalid dev_size=1000000000"),
        ({"dev_target": None}, "one --dev_target for each --dev_source: got 0 for 1"),
        ({"train_source": (), "train_target": ()}, "missing --train, or --train_source"),
        ({"target_lang": None}, "missing --target_lang$"),
        ({"representation": "lemma_tag", "analyzer": "unknown"}, "not 'unknown'"),
        ({"gin_bindings": "Limits.max_words=3"}, "max_words"),
        ({"reuse": RELEASED_MODEL, "monolingual_target": "text"}, "--reuse fits no pipeline"),
        ({"reuse": RELEASED_MODEL}, "source_lang is set to en, but .* has de"),
    ],
)
def test_invalid_argument_raises_user_error(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        run_prepare(tmp_path, PAIRS, **arguments)
    assert not (tmp_path / "data").exists()


def test_shards_have_every_pair_once_in_shuffled_order(tmp_path, corpus):
    run_prepare(tmp_path, corpus.train, gin_bindings="Sharding.pairs_per_shard=700")
    stored_pairs = decode_shards(tmp_path / "data")
    assert len(list((tmp_path / "data").glob("train-*-of-00003.tfrecord"))) == 3
    assert Counter(stored_pairs) == Counter(corpus.train)
    assert max(corpus.train.index(pair) for pair in stored_pairs[:100]) > 1500


def test_tensorflow_parses_records_as_examples(data_dirs, corpus):
    tf = import_tensorflow()
    record = next(iter(tf.data.TFRecordDataset(str(data_dirs["bpe"] / "dev.tfrecord"))))
    features = tf.train.Example.FromString(record.numpy()).features.feature
    pipeline = Pipeline.load(data_dirs["bpe"])
    source, target = corpus.dev[0]
    assert {name: list(feature.int64_list.value) for name, feature in features.items()} == {
        "inputs": [*pipeline.source.to_ids(source), 1],
        "targets": [*pipeline.target.to_ids(target), 1],
    }


def test_records_round_trip_across_varint_and_block_boundaries(tmp_path):
    rng = np.random.default_rng(0)
    lengths = [0, 1, 126, 127, 128, 20_000, *rng.integers(30, size=9000)]
    sides = (
        [(2 ** rng.uniform(1, 31, length)).astype(int).tolist() for length in side_lengths]
        for side_lengths in (lengths, lengths[::-1])
    )
    expected = SequencePairs(*map(TokenSequences.from_lists, sides))
    write_records(tmp_path / "records", expected)
    actual = read_records(tmp_path / "records", len(lengths))
    assert list(actual.source) == list(expected.source)
    assert list(actual.target) == list(expected.target)


@pytest.mark.parametrize("representation", ["bpe", "unigram", "segmentation"])
def test_papers_filters_apply_to_training_pairs_only(tmp_path, corpus, representation):
    dropped_pairs = [
        ("", "Leer"),
        ("Blank", " \t"),
        ("dog " * 5000, "Hund"),
        ("Dog", "der " * 51),
        ("Dog", "".join(chr(0x4E00 + index) for index in range(70))),
    ]
    kept_pairs = [*corpus.train, ("Dog", " ".join(["der"] * 50))]
    arguments = {"representation": representation, "vocab_size": 600, "gin_file": "papers_filters"}
    summary = run_prepare(tmp_path, dropped_pairs + kept_pairs, dropped_pairs, **arguments)
    assert summary.dropped_pair_counts == {"empty": 2, "too_many_tokens": 2, "too_many_subwords": 1}
    assert (summary.read_pair_count, summary.kept_pair_count) == (2006, 2001)
    assert Counter(decode_shards(tmp_path / "data")) == Counter(kept_pairs)
    assert len(DataDirectory.open(tmp_path / "data").read_dev_set().ids) == 5


@pytest.mark.parametrize("vocab_size", [400, 1000])
def test_default_limits_do_not_depend_on_the_vocabulary(tmp_path, corpus, vocab_size):
    kept_pairs = [*corpus.train, ("dog " * 200, "der " * 200), ("x" * 1500, "y" * 1500)]
    dropped_pairs = [("dog " * 201, "der " * 200), ("x" * 1500, "y" * 1501)]
    summary = run_prepare(tmp_path, kept_pairs + dropped_pairs, vocab_size=vocab_size)
    assert summary.dropped_pair_counts == {"too_many_characters": 1, "too_many_tokens": 1}
    assert summary.kept_pair_count == len(kept_pairs)


def test_gin_bindings_set_limits_for_one_call(tmp_path):
    pairs = [("A b c", "D"), ("A b", "D")]
    assert run_prepare(tmp_path, pairs, gin_bindings="Limits.max_tokens=2").kept_pair_count == 1
    assert run_prepare(tmp_path / "defaults", pairs).kept_pair_count == 2


def test_summary_counts_word_types_and_traces_stages(tmp_path):
    pairs = [("\ufeffHouse", "\ufeffHaus"), ("\ufeffIn a house", "\ufeffHaus")]
    summary = run_prepare(tmp_path, pairs, [("A  house.", "Ein Haus.")])
    assert summary.word_type_counts == {"source": 3, "target": 1}
    assert list(summary.example["source"].items())[:3] == [
        ("normalized", "A house."),
        ("tokenizer", "A house @."),
        ("truecaser", "a house @."),
    ]


def test_oversized_vocabulary_is_reduced_with_warning(tmp_path, caplog):
    vocab_size = run_prepare(tmp_path, PAIRS, vocab_size=30_000).vocab_size
    assert vocab_size == len(Pipeline.load(tmp_path / "data").subwords) < 400
    assert f"Reducing vocab_size from 30000 to {vocab_size}" in caplog.text


def test_default_vocabulary_has_room_for_every_character(tmp_path):
    pairs = [(f"Word {index}", chr(0x4E00 + index) * 2) for index in range(1500)]
    summary = run_prepare(tmp_path, pairs, target_lang="zh", gin_file="no_cleaning")
    assert 1756 < summary.vocab_size < 2000


def test_gzip_bom_crlf_and_special_paths_give_same_directory(tmp_path, text_flags, data_dirs):
    flags = dict(text_flags)
    for name in ("train_source", "train_target", "dev_source", "dev_target"):
        content = b"\xef\xbb\xbf" + text_flags[name].read_bytes().replace(b"\n", b"\r\n")[:-2]
        flags[name] = tmp_path / f"{name} é [1].gz"
        flags[name].write_bytes(gzip.compress(content.replace(b" ", "\u2028".encode(), 3)))
    run_command("prepare", **flags, output_dir=tmp_path / "ü [x] *", vocab_size=600)
    assert read_directory(tmp_path / "ü [x] *") == read_directory(data_dirs["bpe"])
    assert len(DataDirectory.open(tmp_path / "ü [x] *").read_shard(0)) == 2000


def test_reuse_applies_pipeline_of_model_directory(tmp_path):
    pairs = [("Zebras singen in den Gartenhäusern.", "Zebras sing."), ("Leer", "")]
    arguments = {"reuse": RELEASED_MODEL, "source_lang": None, "target_lang": None}
    assert run_prepare(tmp_path, pairs, **arguments).dropped_pair_counts == {"empty": 1}
    pipeline = Pipeline.load(RELEASED_MODEL)
    pipeline.save(tmp_path / "migrated")
    expected = read_directory(tmp_path / "migrated" / "pipeline")
    assert read_directory(tmp_path / "data" / "pipeline") == expected
    shard = DataDirectory.open(tmp_path / "data").read_shard(0)
    assert list(shard.source) == [[*pipeline.source.to_ids(pairs[0][0]), 1]]
    assert decode_shards(tmp_path / "data") == pairs[:1]
    with pytest.raises(UserError, match=r"representation is set to bpe, but .* has segmentation"):
        run_prepare(tmp_path / "other", pairs, **arguments, representation="bpe")


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (b"a\nb\nc\n", b"a\nb\n", "train.source has 3 lines, but"),
        (b"a\nb\n", b"a\n\xff\n", "train.target, line 2: expected UTF-8"),
        (b"", b"", "are empty"),
        (b"a\n\n", b"\nb\n", "no training pair is left after filtering (2 empty)"),
    ],
)
def test_invalid_corpus_leaves_no_output(tmp_path, source, target, message):
    flags = write_corpus(tmp_path / "text", [], PAIRS)
    flags["train_source"].write_bytes(source)
    flags["train_target"].write_bytes(target)
    with pytest.raises(UserError, match=re.escape(message)):
        run_command("prepare", **flags, output_dir=tmp_path / "data")
    assert [path.name for path in tmp_path.iterdir()] == ["text"]


def test_non_empty_output_directory_is_unchanged(tmp_path, text_flags):
    write_lines(tmp_path / "notes", ["text"])
    with pytest.raises(UserError, match="already exists"):
        run_command("prepare", **text_flags, output_dir=tmp_path)
    assert read_directory(tmp_path) == {"notes": b"text\n"}


def test_second_writer_of_directory_is_rejected(tmp_path, text_flags):
    with create_directory(tmp_path / "data") as staging_directory:
        write_lines(staging_directory / "first", ["text"])
        with pytest.raises(UserError, match="another morphnmt"):
            run_command("prepare", **text_flags, output_dir=tmp_path / "data")
    assert read_directory(tmp_path) == {"data/first": b"text\n"}


def test_prepare_beam_without_beam_prints_help_or_names_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    run_command("prepare_beam", "--help")
    assert "--train_source" in capsys.readouterr().out
    with pytest.raises(UserError, match="beam extra"):
        run_command("prepare_beam")
