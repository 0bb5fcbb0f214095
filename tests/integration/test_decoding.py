"""Ensembles, n-best lists, scoring, reranking and sampling, with a Transformer and GRUs."""

import json
from collections import Counter

import numpy as np
import pytest

from morphnmt import Translator, UserError
from morphnmt.inference.devices import open_executor
from morphnmt.inference.ensemble import Ensemble
from morphnmt.inference.generation import compile_search, generate_candidates
from morphnmt.inference.requests import DecodingOptions, SamplingOptions, TranslationRequest

from support.commands import run_command
from support.files import write_lines
from support.inference import SOURCE, TRANSLATION, compute_bleu, select_short_pairs

SYSTEMS = ["transformer", "right_to_left_gru", "ensemble"]


@pytest.fixture(scope="module")
def translators(model_dir, gru_dirs):
    return {
        "transformer": Translator.load(model_dir),
        "right_to_left_gru": Translator.load(gru_dirs[True]),
        "ensemble": Translator.load([model_dir, gru_dirs[False]]),
    }


@pytest.fixture(scope="module")
def translator(model_dir):
    return Translator.load(model_dir)


@pytest.fixture(scope="module")
def short_pairs(model_dir, corpus):
    return select_short_pairs(model_dir, corpus.test)


@pytest.fixture(scope="module")
def sources(short_pairs):
    return short_pairs[0][:8]


@pytest.mark.parametrize("system", SYSTEMS)
def test_best_hypotheses_are_accurate_and_in_reading_order(translators, short_pairs, system):
    sources, references = short_pairs
    translations = [hypotheses[0].text for hypotheses in translators[system].nbest(sources, 5)]
    assert compute_bleu(translations, references) > 85


@pytest.mark.parametrize("system", SYSTEMS)
def test_nbest_log_probabilities_equal_forced_decoding(translators, sources, system):
    translator = translators[system]
    lines = [*sources, " ".join(sources), "", "the 😀 dog"]
    nbest_lists = translator.nbest(lines, 5)
    assert [len({x.pieces for x in hypotheses}) for hypotheses in nbest_lists] == [5] * 9 + [1, 5]
    assert nbest_lists[-3][0].pieces.count("</s>") == len(sources) - 1
    for line, hypotheses in zip(lines, nbest_lists, strict=True):
        assert hypotheses == sorted(hypotheses, key=lambda x: -x.score)
        pieces = [x.pieces for x in hypotheses]
        expected = translator.score([line] * len(pieces), pieces, pieces=True)
        np.testing.assert_allclose([x.log_probability for x in hypotheses], expected, atol=1e-4)


def test_first_nbest_hypothesis_equals_translation(translator, sources):
    lines = [*sources, " ".join(sources), "", "the 😀 dog"]
    assert [x[0].text for x in translator.nbest(lines, 5)] == translator.translate(lines)


def test_ensemble_averages_probabilities(translators, gru_dirs):
    def compute_eos_probability(translator):
        return np.exp(translator.score(["The dog."], [""])[0])

    members = translators["transformer"], Translator.load(gru_dirs[False])
    expected = np.mean(list(map(compute_eos_probability, members)))
    assert compute_eos_probability(translators["ensemble"]) == pytest.approx(expected, rel=1e-3)


def test_ensemble_of_opposite_directions_is_rejected(model_dir, gru_dirs):
    with pytest.raises(UserError, match=r"\(right_to_left=False\) with .* \(right_to_left=True\)"):
        Translator.load([model_dir, gru_dirs[True]])


def test_reranking_weights_all_models_equally(translators, model_dir, gru_dirs, sources, tmp_path):
    lines, reranker_dirs = sources[:3], [gru_dirs[True]] * 2
    reranked_lists = Translator.load(model_dir, rerank_with=reranker_dirs).nbest(lines, 50)
    original_lists = translators["transformer"].nbest(lines, 50)
    for line, original, reranked in zip(lines, original_lists, reranked_lists, strict=True):
        pieces = [x.pieces for x in original]
        reranker_scores = translators["right_to_left_gru"].score([line] * 50, pieces, pieces=True)
        expected = {
            x.pieces: (x.log_probability + 2 * reranker_score) / 3 / (len(x.pieces.split()) + 1)
            for x, reranker_score in zip(original, reranker_scores, strict=True)
        }
        assert {x.pieces: x.score for x in reranked} == pytest.approx(expected, abs=1e-4)
        assert reranked == sorted(reranked, key=lambda x: -x.score)
        assert [x.pieces for x in reranked] != pieces

    paths = {"input": write_lines(tmp_path / "input", lines), "output": tmp_path / "output"}
    run_command("translate", model_dir=model_dir, rerank_with=reranker_dirs, **paths)
    assert paths["output"].read_text().splitlines() == [x[0].text for x in reranked_lists]


def test_custom_selector_chooses_the_translation(translator, model_dir, sources):
    class ReverseSelector:
        min_candidate_count = 5

        def rank_candidates(self, candidates_by_request):
            return {request: x[::-1] for request, x in candidates_by_request.items()}

    actual = Translator(Ensemble.load([model_dir], "float32"), ReverseSelector()).translate(sources)
    assert actual == [hypotheses[-1].text for hypotheses in translator.nbest(sources, 5)]


def test_commands_write_and_score_nbest_lists(tmp_path, model_dir, sources, capsys):
    def read_output(command, *operands, **flags):
        run_command(command, *operands, model_dir=model_dir, **flags)
        return capsys.readouterr().out.splitlines()

    input_path = write_lines(tmp_path / "input", sources)
    entries = list(map(json.loads, read_output("translate", input=input_path, nbest=5)))
    assert list(entries[0]) == ["line", "text", "pieces", "log_probability", "score", "flags"]
    assert [x["line"] for x in entries] == np.repeat(range(len(sources)), 5).tolist()
    paths = {
        "source": write_lines(tmp_path / "source", [sources[x["line"]] for x in entries]),
        "target": write_lines(tmp_path / "target", [x["pieces"] + "\r" for x in entries]),
    }
    scores = list(map(float, read_output("score", "--pieces", **paths)))
    np.testing.assert_allclose(scores, [x["log_probability"] for x in entries], atol=1e-4)

    write_lines(paths["target"], [x["text"] for x in entries])
    assert float(read_output("score", **paths)[0]) == pytest.approx(scores[0], abs=1e-4)
    with pytest.raises(UserError, match="--pieces expects pieces"):
        read_output("score", "--pieces", **paths)

    moses_lines = read_output("translate", input=input_path, nbest=5, nbest_format="moses")
    line_index, text, features, score = moses_lines[7].split(" ||| ")
    assert (line_index, text) == ("1", entries[7]["text"])
    assert float(features.removeprefix("F0= ")) == pytest.approx(scores[7], abs=1e-4)
    assert float(score) == pytest.approx(entries[7]["score"], abs=1e-5)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("▁der nonesuch", "line 2: .*'nonesuch'"),
        ("▁der </s> ▁der", "line 2: the target has 2 parts .* the source splits into 1"),
        ("▁der " * 1024, "line 2: 1024 subwords exceed the maximum of 1023"),
    ],
    ids=["unknown_piece", "part_count", "too_long"],
)
def test_scoring_error_names_the_line(translator, target, message):
    with pytest.raises(UserError, match=message):
        translator.score(["a", "b"], ["▁der", target], pieces=True)


def test_sample_frequency_equals_model_probability(model_dir, translator):
    """Counts token ids, since samples with and without invalid bytes have the same text."""
    ensemble = Ensemble.load([model_dir], "float32")
    source_ids = tuple(ensemble.pipeline.source.to_ids(SOURCE))
    requests = {TranslationRequest(source_ids, SamplingOptions(), (x,)) for x in range(1500)}
    with open_executor() as executor:
        futures = generate_candidates(ensemble, requests, DecodingOptions(), executor)
        counts = Counter(sample.ids for x in futures for (sample,) in x.result().values())
    (log_probability,) = translator.score([SOURCE], [TRANSLATION])
    frequency = counts[tuple(ensemble.pipeline.target.to_ids(TRANSLATION))] / 1500
    assert len(counts) > 20
    assert frequency == pytest.approx(np.exp(log_probability), abs=0.04)


def test_seed_and_line_index_determine_a_sample(tmp_path, translator, model_dir, monkeypatch):
    lines = [SOURCE] * 40
    samples = translator.sample([SOURCE] * 200, seed=1)
    assert translator.sample(lines, seed=1, first_line=7) == samples[7:47] != samples[:40]
    assert translator.sample(lines, seed=2) != samples[:40]

    monkeypatch.setattr("morphnmt.inference.translator.get_chunk_size", lambda options: 10)
    paths = {"input": write_lines(tmp_path / "input", lines), "output": tmp_path / "output"}
    run_command("translate", "--sample", model_dir=model_dir, seed=1, **paths)
    assert paths["output"].read_text().splitlines() == samples[:40]


def test_top_1_sampling_equals_greedy_search(translator):
    expected = translator.translate([SOURCE], beam_size=1)
    assert set(translator.sample([SOURCE] * 40, top_k=1)) == set(expected) == {TRANSLATION}


def test_new_sampling_options_compile_nothing(translator):
    expected = translator.sample([SOURCE] * 40, top_k=5)
    program_count = compile_search.cache_info().currsize
    assert translator.sample([SOURCE] * 40, temperature=2.5, top_k=20) != expected
    assert compile_search.cache_info().currsize == program_count
