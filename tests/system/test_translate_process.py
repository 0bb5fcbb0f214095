"""`morphnmt translate` as a process: standard streams, exit status and the compilation cache."""

import os
import re
import shutil
import subprocess

import pytest

from morphnmt import Pipeline, Translator, UserError

from support.commands import build_command_line, run_command, run_expecting_error, run_subprocess
from support.configs import DEFAULT_XLA_ENVIRONMENT
from support.files import write_corpus
from support.inference import SOURCE, TRANSLATION


def test_copied_directory_writes_one_line_per_input_line(tmp_path, model_dir, monkeypatch):
    first, last = Translator.load(model_dir).translate(["Hi", "The door sees 😀"])
    copy_dir = shutil.copytree(model_dir, tmp_path / "copied é")
    (copy_dir / "config.gin").write_text("import never_to_be_parsed")
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "LC_ALL": "C", **DEFAULT_XLA_ENVIRONMENT}
    stdin = "Hi\r\n\n   \nThe door\u2028sees 😀".encode()
    stdout, stderr = run_subprocess("translate", model_dir=copy_dir, stdin=stdin, env=env)
    assert stdout == f"{first}\n\n   \n{last}\n" and first and last
    assert re.fullmatch(r"(.*Failed checks in \d lines: .*\n)?", stderr)
    cache_directory = tmp_path / "cache" / "morphnmt" / "compiled"
    assert list(cache_directory.glob("jit_call*")) and list(cache_directory.glob("*.trace"))


def test_interactive_input_is_not_buffered_and_closed_pipe_is_silent(model_dir):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    input_line = f"{SOURCE}\n".encode()
    with subprocess.Popen(build_command_line("translate", model_dir=model_dir), **pipes) as process:
        for _ in range(2):
            os.write(process.stdin.fileno(), input_line)
            assert process.stdout.readline() == f"{TRANSLATION}\n".encode()
        process.stdout.close()
        os.write(process.stdin.fileno(), input_line)
        assert process.stderr.read() == b""


def test_invalid_utf8_leaves_no_output_file(tmp_path, model_dir):
    (tmp_path / "input").write_bytes(b"The dog.\n\xff\n")
    error = run_expecting_error(
        "translate", model_dir=model_dir, input=tmp_path / "input", output=tmp_path / "output"
    )
    assert "input, line 2" in error and "UTF-8" in error
    assert [path.name for path in tmp_path.iterdir()] == ["input"]


def test_different_vocabularies_of_equal_size_are_rejected(tmp_path, corpus, small_gin, model_dir):
    flags = write_corpus(tmp_path, corpus.train[:1500], corpus.dev[:1])
    data_dir, other_dir = tmp_path / "data", tmp_path / "other"
    run_command("prepare", **flags, output_dir=data_dir, vocab_size=600)
    run_command("train", data_dir=data_dir, model_dir=other_dir, gin_file=small_gin, max_steps=1)
    assert {len(Pipeline.load(path).subwords) for path in (model_dir, other_dir)} == {600}
    assert "fingerprints" in run_expecting_error("translate", model_dir=[model_dir, other_dir])
    with pytest.raises(UserError, match="fingerprints"):
        Translator.load(model_dir, rerank_with=other_dir)
    with pytest.raises(UserError, match="fingerprints"):
        run_command("train", data_dir=data_dir, model_dir=tmp_path / "tuned", init_from=model_dir)
