import gzip
from types import SimpleNamespace

import pytest

from morphnmt.corpora import synthetic
from morphnmt.experiments.corpora import plan_corpus_files, plan_corpus_translation
from morphnmt.experiments.design import Corpus, Experiment
from morphnmt.experiments.steps import Step, Workdir
from morphnmt.text.lines import read_lines

from support.corpus_files import write_tmx
from support.experiments import write_parallel_files
from support.files import write_lines


def test_subsets_partition_a_concatenated_corpus(tmp_path):
    pairs = [(str(number), "x") for number in range(100)]
    write_parallel_files(tmp_path / "a", pairs[:60])
    write_parallel_files(tmp_path / "b", pairs[60:], ("src", "tgt"))
    experiment = Experiment(
        source_lang="en",
        target_lang="de",
        corpus_dir=str(tmp_path),
        stages=["train"],
        dev=["dev"],
        tests=["test"],
    )

    def read_subset(**fields):
        corpus = Corpus(["a", ("b.src", "b.tgt")], **fields)
        planned = plan_corpus_files("subset", corpus, experiment, Workdir(tmp_path / "workdir"))
        planned.step.build_output()
        return list(planned.files.read())

    dev, test = read_subset(only=10), read_subset(without=10, only=20)
    assert (len(dev), len(test)) == (10, 20)
    assert sorted(dev + test + read_subset(without=30)) == sorted(pairs)
    assert read_subset() == pairs


@pytest.fixture
def plan_entry(tmp_path):
    def plan_corpus(entry, source_lang="en", target_lang="de", **fields):
        names = {"stages": ["train"], "dev": ["dev"], "tests": ["test"]}
        experiment = Experiment("", "", source_lang, target_lang, str(tmp_path), **names)
        workdir = Workdir(tmp_path / "workdir")
        planned = plan_corpus_files("corpus", Corpus([entry], **fields), experiment, workdir)
        planned.step.build_output()
        return planned

    return plan_corpus


def test_entry_may_be_one_file_with_or_without_its_suffixes(tmp_path, plan_entry):
    write_tmx(tmp_path / "memory.tmx", [("a", "b")])
    (tmp_path / "table.csv.GZ").write_bytes(gzip.compress(b"de,en\nb,a"))
    for entry in ("memory", "memory.tmx", "table", "table.csv", "table.csv.GZ"):
        assert list(plan_entry(entry).files.read()) == [("a", "b")]


def test_key_of_one_file_covers_what_selects_its_text(tmp_path, plan_entry):
    write_lines(tmp_path / "table.tsv", ["en\tde\tfr", "a\tb\tc"])
    assert list(plan_entry("table").files.read()) == [("a", "b")]
    assert list(plan_entry("table", "fr").files.read()) == [("c", "b")]
    assert list(plan_entry("table", back_translate_with="x").files.read()) == [("b", "b")]
    assert list(plan_entry("table", distill_with="x").files.read()) == [("a", "a")]


def test_pair_of_files_takes_precedence_and_sgml_is_converted(tmp_path, plan_entry):
    write_tmx(tmp_path / "test.tmx", [("x", "y")])
    write_lines(tmp_path / "test.en.xml", ["<srcset><doc><seg>a</seg></doc></srcset>"])
    (tmp_path / "test.de.gz").write_bytes(gzip.compress(b"b"))
    assert [path.read_text() for path in plan_entry("test").files.paths] == ["a\n", "b\n"]


def test_split_can_exclude_other_translations_of_held_out_sentences(tmp_path):
    pairs = [(f"Sentence {index % 50}.", f"Satz {index}") for index in range(200)]
    write_parallel_files(tmp_path / "memory", pairs)
    names = {"stages": ["memory"], "dev": ["memory"], "tests": ["memory"]}
    experiment = Experiment(source_lang="en", target_lang="de", corpus_dir=str(tmp_path), **names)

    def read_sources(excludes_sentences, **fields):
        corpus, workdir = Corpus(["memory"], **fields), Workdir(tmp_path / "workdir")
        planned = plan_corpus_files("split", corpus, experiment, workdir, excludes_sentences)
        planned.step.build_output()
        return {source for source, _ in planned.files.read()}

    held_out = read_sources(True, only=10)
    assert held_out <= read_sources(False, without=10)
    assert read_sources(True, without=10) == {source for source, _ in pairs} - held_out


def test_distillation_translates_the_sources_of_a_synthetic_corpus(tmp_path, monkeypatch):
    source_pipeline = SimpleNamespace(read_blocks=lambda path: [list(read_lines(path))])
    teacher = SimpleNamespace(
        pipeline=SimpleNamespace(source=source_pipeline),
        translate=lambda lines, beam_size: [line.upper() for line in lines],
    )
    monkeypatch.setattr("morphnmt.Translator.load", lambda path: teacher)
    corpus, workdir = Corpus(synthetic="dev", distill_with="x"), Workdir(tmp_path)
    inputs = plan_corpus_files("inputs", corpus, None, workdir)
    planned = plan_corpus_translation("distilled", corpus, inputs, Step("", tmp_path), workdir)
    planned.step.build_output()
    assert list(planned.files.read()) == [(x, x.upper()) for x, _ in synthetic.get_split("dev")]
