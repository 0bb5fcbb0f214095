"""Export directories in new processes: without JAX, and with CTranslate2 restricted to AVX2."""

import multiprocessing
import re
import subprocess
import sys

import numpy as np
import pytest

from support.commands import run_command, run_subprocess
from support.exporting import SOURCES, TRANSFORMER_DIR, TRANSLATIONS, score_with_ctranslate2
from support.paths import REPOSITORY_ROOT

DOCUMENTATION_PATH = REPOSITORY_ROOT / "docs" / "export.md"


@pytest.fixture(scope="module")
def export_dir(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export") / "exported"
    run_command("export", model_dir=TRANSFORMER_DIR, output_dir=directory)
    return directory


def test_documented_examples_run_without_jax(export_dir):
    documentation = DOCUMENTATION_PATH.read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", documentation, re.DOTALL)
    # A None entry makes the import of that module raise an error.
    code = "\n".join(["import sys; sys.modules.update(jax=None, tensorflow=None)", *examples])
    stdout = subprocess.check_output([sys.executable, "-c", code], cwd=export_dir.parent, text=True)
    assert stdout.splitlines() == [TRANSLATIONS[0]] * 2


def test_int8_export_does_not_overflow_without_vnni(export_dir, tmp_path, monkeypatch):
    run_command("export", model_dir=TRANSFORMER_DIR, output_dir=tmp_path, precision="int8")
    # CTranslate2 reads both variables once per process.
    monkeypatch.setenv("CT2_USE_MKL", "0")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        expected, actual = pool.map(score_with_ctranslate2, [export_dir, tmp_path])
    assert 0 < np.abs(actual - expected).mean() < 0.03


def test_encode_and_decode_accept_export_directory(export_dir):
    line, flags = f"{SOURCES[0]}\n", {"dir": export_dir, "side": "source"}
    encoded, _ = run_subprocess("encode", **flags, stdin=line.encode())
    decoded, _ = run_subprocess("decode", **flags, stdin=encoded.encode())
    assert decoded == line != encoded
