"""Beam search through `Translator.translate` and `morphnmt translate`."""

import pytest

from morphnmt import Translator, UserError
from morphnmt.inference.generation import compile_search

from support.commands import run_command
from support.files import write_lines
from support.inference import SOURCE, TRANSLATION, compute_bleu, select_short_pairs

MIN_BLEU = 90


@pytest.fixture(scope="module")
def translator(model_dir):
    return Translator.load(model_dir)


@pytest.fixture(scope="module")
def sources(corpus):
    return [source for source, _ in corpus.test]


@pytest.fixture(scope="module")
def translations(translator, sources):
    return translator.translate(sources)


def test_translations_are_accurate_raw_text(corpus, translations):
    assert compute_bleu(translations, [target for _, target in corpus.test]) > MIN_BLEU
    assert all(line[0].isupper() and "@" not in line for line in translations)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_reduced_precision_changes_few_translations(model_dir, corpus, translator, precision):
    sources, _ = select_short_pairs(model_dir, corpus.test)
    actual = Translator.load(model_dir, precision).translate([SOURCE, *sources])
    assert actual[0] == TRANSLATION
    assert compute_bleu(actual[1:], translator.translate(sources)) > MIN_BLEU


def test_pruning_changes_few_translations_and_can_be_turned_off(
    tmp_path, model_dir, corpus, translator, monkeypatch
):
    sources, _ = select_short_pairs(model_dir, corpus.test)
    pruned = translator.translate(sources)
    monkeypatch.setattr("morphnmt.inference.generation.compile_search", create_unpruned_search)
    paths = {"input": write_lines(tmp_path / "input", sources), "output": tmp_path / "output"}
    run_command("translate", "--nopruning", model_dir=model_dir, **paths)
    assert compute_bleu(pruned, paths["output"].read_text().splitlines()) > MIN_BLEU


def create_unpruned_search(architectures, shape, top_k_bound):
    assert not shape.prunes
    return compile_search(architectures, shape, top_k_bound)


def test_translation_is_independent_of_other_lines(translator, sources, translations):
    assert translator.translate(reversed(sources)) == translations[::-1]
    assert [translator.translate([source])[0] for source in sources] == translations
    assert translator.translate([sources[0], " ".join(sources)])[0] == translations[0]


def test_encoded_sources_translate_like_text(translator, sources):
    encoded_sources = translator.pipeline.source.batch_to_ids(sources)
    expected = translator.translate(sources, adapt_text=False)  # which would remove a repetition
    assert translator.translate_ids(encoded_sources) == expected


def test_chunks_keep_line_order(translator, sources, translations, monkeypatch):
    monkeypatch.setattr("morphnmt.inference.translator.get_chunk_size", lambda options: 3)
    assert translator.translate(sources) == translations


def test_long_line_is_split_and_translated_completely(translator, sources, translations):
    assert translator.translate([" ".join(sources)]) == [" ".join(translations)]
    (translation,) = translator.translate(["the dog sees the cat " * 200])
    assert len(translation.split()) > 300


def test_lowercase_start_changes_only_the_case_if_rare_in_training(translator, sources):
    capitalized = [source for source in sources if source.startswith("The ")]
    lowercased = [f"t{source[1:]}" for source in capitalized]
    expected = [f"d{line[1:]}" for line in translator.translate(capitalized)]
    assert lowercased and translator.translate(lowercased) == expected


def test_single_string_is_rejected_and_empty_list_is_accepted(translator):
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate(SOURCE)
    assert translator.translate([]) == []


def test_invalid_arguments_are_rejected(translator, model_dir):
    with pytest.raises(UserError, match="beam_size must be from 1 to 100, not 101"):
        translator.translate([SOURCE], beam_size=101)
    with pytest.raises(UserError, match=r"n \(--nbest\) must be from 1 to 100, not 0"):
        translator.nbest([SOURCE], 0)
    with pytest.raises(UserError, match="expected one target per source: got 0 for 1"):
        translator.score([SOURCE], [])
    with pytest.raises(UserError, match="rerank_share must be from 0 to 1, not 2"):
        Translator.load(model_dir, rerank_with=model_dir, rerank_share=2)
    with pytest.raises(UserError, match="at least one model directory"):
        Translator.load([])


def test_command_writes_output_file_and_never_overwrites_input(
    tmp_path, model_dir, sources, translations
):
    input_path, output_path = write_lines(tmp_path / "input", sources), tmp_path / "output"
    run_command("translate", model_dir=model_dir, input=input_path, output=output_path)
    assert output_path.read_text().splitlines() == translations
    with pytest.raises(UserError, match="would overwrite the input"):
        run_command("translate", model_dir=model_dir, input=input_path, output=input_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"temperature": 0.5}, "--temperature requires --sample"),
        ({"sample": True, "nbest": 2}, "--sample cannot be combined with --nbest"),
    ],
)
def test_ineffective_flags_are_rejected(flags, message):
    with pytest.raises(UserError, match=message):
        run_command("translate", model_dir="model", **flags)


@pytest.mark.parametrize("name", ["seed", "first_line", "temperature", "top_k"])
def test_sample_rejects_negative_arguments(translator, name):
    with pytest.raises(UserError, match=f"{name}=-1"):
        translator.sample([SOURCE], **{name: -1})
