"""Input that `train_analyzer` refuses before it trains."""

import re

import pytest

from morphnmt import UserError

from support import czech
from support.commands import run_command
from support.files import write_lines

NO_LEMMA_ROW = czech.format_conllu_row(1, "žena", pos="NOUN", features="Case=Nom")


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([NO_LEMMA_ROW], {}, r"a\.conllu has no lemmas"),
        (["Raw text."], {}, r"a\.conllu, line 1: expected CoNLL-U"),
        (czech.ROWS[:12], {}, "expected at least 20 sentences to train on, got 2"),
        (czech.ROWS[:6] * 30, {}, "every training sentence is also held out"),
        ([re.sub(r"^((?:.*?\t){2})", r"\1x", x) for x in czech.ROWS], {}, "no lemma .* starts"),
        (czech.ROWS, {"epochs": 0}, "invalid --epochs=0"),
        (czech.ROWS, {"language": None}, "missing --language"),
    ],
)
def test_invalid_input_is_refused_and_leaves_no_directory(tmp_path, rows, flags, message):
    path = write_lines(tmp_path / "a.conllu", rows)
    flags = {"language": "cs", "conllu": path, "output_dir": tmp_path / "analyzer"} | flags
    with pytest.raises(UserError, match=message):
        run_command("train_analyzer", **flags)
    assert list(tmp_path.iterdir()) == [path]


def test_existing_directory_is_not_overwritten(tmp_path):
    path = write_lines(tmp_path / "a.conllu", czech.ROWS)
    with pytest.raises(UserError, match="already exists"):
        run_command("train_analyzer", language="cs", conllu=path, output_dir=tmp_path)
