"""`train --dev`, which names one file with both sides."""

from support.commands import run_command
from support.corpus_files import write_tmx
from support.files import write_lines
from support.training import write_training_inputs


def test_dev_files_are_read_in_the_languages_of_the_data(tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr("morphnmt.training.train.train_model", lambda job, *_: jobs.append(job))
    dev = [
        write_tmx(tmp_path / "a", [("a", "b")]),
        write_lines(tmp_path / "b.csv", ["de,en", "d,c"]),
    ]
    run_command("train", **write_training_inputs(tmp_path), dev=dev, model_dir=tmp_path / "model")
    assert [list(dev_set.read()) for dev_set in jobs[0].dev_sets] == [
        [("a", "b")],
        [("c", "d")],
        [("The dog sees a cat.", "Der Hund sieht eine Katze.")],
    ]
