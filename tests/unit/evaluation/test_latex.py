import shutil
import subprocess

import pytest

from morphnmt.evaluation.latex import escape_text, render_tables
from morphnmt.evaluation.table import Cell, Column, Table

SPECIAL_TEXT = "[a] *_ % & # $ \\input{x} ~ ^^M <|> \"q\" 'r' !` -- ,, Čeština\n\n\x00"
DOCUMENT = r"""\documentclass{article}\usepackage{booktabs,graphicx}
\begin{document}\listoftables\input{results}\end{document}"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_b 5% & #$", r"a\_b 5\% \& \#\$"),
        ("[x] \\input{y}", r"{[}x] \textbackslash{}input\{y\}"),
        ("^~", r"\textasciicircum{}\textasciitilde{}"),
        ("a--b\n\nc", r"a-\kern0pt{}-b  c"),
    ],
)
def test_special_characters_are_escaped(text, expected):
    assert escape_text(text) == expected


def test_table_has_rules_bold_marks_and_signatures():
    cells = [Cell("1.00", " ± 0.10"), Cell("2.00", is_best=True, is_significant=True)]
    columns = [Column("news", "BLEU", cells)]
    table = Table("Title.", ["Size", "Rate"], [["1", "2"], ["other"]], columns, {"BLEU": "tok:13a"})
    lines = render_tables([table]).splitlines()
    assert {r"\toprule", r"\cmidrule(lr){3-3}", r"\midrule", r"\bottomrule"} <= set(lines)
    first_row, second_row = lines[lines.index(r"\midrule") + 1 :][:2]
    assert first_row.startswith("1 & 2 & 1.00") and r"$\pm$\,0.10" in first_row
    assert second_row.startswith(r"\multicolumn{2}{l}{other} & \textbf{2.00}$^*$")
    assert r"\caption{Title. The best values are bold." in lines
    assert r"  BLEU: {\footnotesize tok:13a}.}" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_special_characters_compile_in_every_position(tmp_path):
    text = SPECIAL_TEXT
    column = Column(text, text, [Cell(text), Cell(missing_reason=text)])
    table = Table(text, [text, text], [[text, text], [text]], [column], {text: text})
    (tmp_path / "results.tex").write_text(render_tables([table]), "utf-8")
    (tmp_path / "paper.tex").write_text(DOCUMENT)
    for _ in range(2):  # the second run reads the captions back
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, result.stdout.decode(errors="replace")
