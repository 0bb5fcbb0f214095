"""`morphnmt shortlist`, and translation with its output."""

import logging
import shutil

import numpy as np
import pytest

from morphnmt import Pipeline, Translator, UserError
from morphnmt.inference import shortlist_fitting
from morphnmt.inference.frontend import checks
from morphnmt.inference.loading import load_ensembles
from morphnmt.inference.shortlist import Shortlist

from support.commands import run_command
from support.files import write_lines
from support.inference import SOURCE, TRANSLATION, select_short_pairs


@pytest.fixture
def model_copy(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "model")


@pytest.fixture
def shortlisted_dir(model_copy, data_dirs, monkeypatch):
    """A model directory whose shortlists exclude most of its small vocabulary."""
    monkeypatch.setattr(shortlist_fitting, "_MIN_COMMON_COUNT", 64)
    monkeypatch.setattr(shortlist_fitting, "_MAX_MISSED_FRACTION", 1)
    run_command("shortlist", model_dir=model_copy, data_dir=data_dirs["bpe"])
    return model_copy


def test_shortlist_covers_reference_and_copied_tokens(shortlisted_dir, corpus):
    pipeline = Pipeline.load(shortlisted_dir)
    shortlist = Shortlist.load(shortlisted_dir, pipeline.subwords.fingerprint)
    assert shortlist.common_ids[:3].tolist() == [0, 1, 2]
    is_covered = []
    for source, target in [*corpus.test, ("😀", "😀")]:
        selected_ids = shortlist.select_source_specific_ids(pipeline.source.to_ids(source), 128)
        ids = np.concatenate([shortlist.common_ids, selected_ids])
        assert len(set(ids)) == 64 + 128
        is_covered += np.isin(pipeline.target.to_ids(target), ids).tolist()
    assert np.mean(is_covered) > 0.97 and all(is_covered[-4:])


def test_shortlist_keeps_translations_whose_tokens_it_covers(shortlisted_dir, gru_dirs, corpus):
    sources, _ = select_short_pairs(shortlisted_dir, corpus.test)
    model_dirs = [shortlisted_dir, gru_dirs[False]]
    translator = Translator.load(model_dirs, "int8", shortlist=True)
    translations = translator.translate_with_checks(sources)
    # An ensemble uses no shortlist by default.
    unrestricted_translations = Translator.load(model_dirs, "int8").translate_with_checks(sources)
    pipeline = Pipeline.load(shortlisted_dir)
    shortlist = Shortlist.load(shortlisted_dir, pipeline.subwords.fingerprint)
    is_unchanged = []
    for source, actual, best in zip(sources, translations, unrestricted_translations, strict=True):
        selected_ids = shortlist.select_source_specific_ids(pipeline.source.to_ids(source), 64)
        allowed_ids = {*shortlist.common_ids, *selected_ids}
        assert allowed_ids.issuperset(pipeline.subwords.read_pieces(actual.pieces))
        assert actual.log_probability != best.log_probability
        if allowed_ids.issuperset(pipeline.subwords.read_pieces(best.pieces)):
            is_unchanged.append(actual.pieces == best.pieces)
    # Normalizing over the shortlist raises each prefix by its own amount, which can reverse a tie.
    assert len(is_unchanged) > len(sources) / 2 and np.mean(is_unchanged) > 0.8


def test_default_search_uses_the_shortlist_and_reports_exact_scores(
    shortlisted_dir, corpus, monkeypatch
):
    sources, _ = select_short_pairs(shortlisted_dir, corpus.test)
    lines = [*sources, " ".join(sources[:2]), ""]
    translator, restricted, unrestricted = (
        Translator.load(shortlisted_dir, shortlist=x) for x in (None, True, False)
    )
    monkeypatch.setattr("morphnmt.inference.translator.MAX_SUSPECT_SCORE", -np.inf)
    assert translator.nbest(lines, 1, rescore=False) == restricted.nbest(lines, 1)
    hypotheses = translator.translate_with_checks(lines)
    assert [x.text for x in hypotheses] == translator.translate(lines)
    expected = unrestricted.score(lines, [x.pieces for x in hypotheses], pieces=True)
    assert [x.log_probability for x in hypotheses] == pytest.approx(expected, abs=1e-3)
    assert hypotheses[0].score == pytest.approx(
        expected[0] / (len(hypotheses[0].pieces.split()) + 1), abs=1e-4
    )
    assert translator.nbest(sources, 5) == unrestricted.nbest(sources, 5)
    assert translator.sample(sources) == unrestricted.sample(sources)


def test_low_score_check_uses_the_exact_probability(shortlisted_dir, monkeypatch):
    translator = Translator.load(shortlisted_dir)
    ((approximate,),) = Translator.load(shortlisted_dir, shortlist=True).nbest([SOURCE], 1)
    (exact,) = translator.translate_with_checks([SOURCE])
    threshold = (approximate.score + exact.score) / 2
    monkeypatch.setattr(checks, "_MIN_LOG_PROBABILITY_PER_TOKEN", threshold)
    monkeypatch.setattr("morphnmt.inference.translator.MAX_SUSPECT_SCORE", threshold + 0.4)
    ((actual,),) = translator.nbest([SOURCE], 1, rescore=False)
    assert approximate.score > exact.score == actual.score and checks.LOW_SCORE in actual.flags


def test_accelerators_search_in_bfloat16_and_report_float32_scores(model_dir, monkeypatch):
    monkeypatch.setattr("morphnmt.inference.loading.get_search_precision", lambda: "bfloat16")
    translator = Translator.load(model_dir)
    approximate = translator.nbest([SOURCE], 1, rescore=False)
    assert approximate == Translator.load(model_dir, "bfloat16").nbest([SOURCE], 1)
    (best,) = translator.translate_with_checks([SOURCE])
    expected = Translator.load(model_dir, "float32").score([SOURCE], [best.pieces], pieces=True)
    assert [best.log_probability] == pytest.approx(expected, abs=1e-5)


def test_shortlist_grows_until_it_suffices_and_else_is_not_the_default(
    model_copy, data_dirs, monkeypatch
):
    monkeypatch.setattr(shortlist_fitting, "_MIN_COMMON_COUNT", 32)
    fingerprint = Pipeline.load(model_copy).subwords.fingerprint
    for required_count, expected in [(100, (128, True)), (400, (32, False))]:
        monkeypatch.setattr(
            shortlist_fitting,
            "get_missed_fraction",
            lambda shortlist, *_, count=required_count: shortlist.common_count < count,
        )
        run_command("shortlist", model_dir=model_copy, data_dir=data_dirs["bpe"])
        shortlist = Shortlist.load(model_copy, fingerprint)
        assert (shortlist.common_count, shortlist.is_default) == expected
    ensemble, fast_ensemble = load_ensembles([model_copy], "auto", None)
    assert fast_ensemble is ensemble and ensemble.shortlist is None


def test_finished_run_leaves_a_shortlist_that_only_more_training_replaces(
    model_copy, data_dirs, small_gin, monkeypatch
):
    monkeypatch.setattr(shortlist_fitting, "_MIN_COMMON_COUNT", 64)
    flags = {"data_dir": data_dirs["bpe"], "gin_file": small_gin, "epochs": 12}
    flags |= {"gin_bindings": "Batching.hint_fraction=0", "model_dir": model_copy}
    run_command("train", **flags)
    assert Translator.load(model_copy, shortlist=True).translate([SOURCE]) == [TRANSLATION]
    content = (model_copy / "shortlist.npz").read_bytes()
    monkeypatch.setattr(shortlist_fitting, "_MIN_COMMON_COUNT", 16)
    run_command("train", **flags)
    assert (model_copy / "shortlist.npz").read_bytes() == content

    run_command("train", **flags | {"epochs": 12.05})
    assert (model_copy / "shortlist.npz").read_bytes() != content
    shutil.rmtree(model_copy / "checkpoints")
    run_command("train", **flags, max_steps=1)
    assert not (model_copy / "shortlist.npz").exists()


def test_corrupt_shortlist_is_skipped_with_a_warning_unless_requested(model_copy, caplog):
    (model_copy / "shortlist.npz").write_bytes(b"PK")
    assert Translator.load(model_copy).translate([SOURCE]) == [TRANSLATION]
    assert "shortlist.npz is corrupt" in caplog.text
    with pytest.raises(UserError, match="is corrupt"):
        Translator.load(model_copy, shortlist=True)


def test_shortlist_of_whole_vocabulary_changes_nothing(model_copy, data_dirs, corpus, tmp_path):
    run_command("shortlist", model_dir=model_copy, data_dir=data_dirs["bpe"])
    sources, _ = select_short_pairs(model_copy, corpus.test)
    paths = {"input": write_lines(tmp_path / "input", sources), "output": tmp_path / "output"}
    run_command("translate", "--shortlist", model_dir=model_copy, **paths)
    expected = Translator.load(model_copy).translate(sources)
    assert paths["output"].read_text().splitlines() == expected


def test_command_logs_its_output_path(model_copy, data_dirs, caplog):
    with caplog.at_level(logging.INFO, "morphnmt"):
        run_command("shortlist", model_dir=model_copy, data_dir=data_dirs["bpe"])
    (message,) = caplog.messages
    assert str(model_copy / "shortlist.npz") in message


def test_data_with_another_vocabulary_is_rejected(model_copy, data_dirs):
    with pytest.raises(UserError, match="different vocabularies"):
        run_command("shortlist", model_dir=model_copy, data_dir=data_dirs["unigram"])
    with pytest.raises(UserError, match=r"shortlist\.npz is missing; run morphnmt shortlist"):
        Translator.load(model_copy, shortlist=True)
