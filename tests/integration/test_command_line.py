"""The behavior of `python -m morphnmt` as a process: imports, streams and exit statuses."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from morphnmt.cli.main import COMMANDS

from support.commands import build_command_line, run_expecting_error, run_subprocess
from support.paths import FORMAT_1_DIRECTORY, REPOSITORY_ROOT

DATA_DIRECTORY = FORMAT_1_DIRECTORY / "data"


def test_slow_libraries_are_imported_only_where_needed():
    code = """
import sys
from morphnmt import Translator
assert not {"tensorflow", "gin", "morphnmt.training"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    code = f"""
import importlib, sys
for command in {list(COMMANDS)}:
    importlib.import_module("morphnmt.cli." + command)
assert not {{"jax", "tensorflow", "apache_beam"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "unknown command 'trian'"),
        (["train", "--epoch=3"], "'epoch'"),
        (["train", "--data_dir=d"], "missing --model_dir"),
        (["train", "--data_dir=d", "--model_dir=m"], "d is not a data directory"),
        (["encode", "file.txt"], "unexpected argument 'file.txt'"),
        (["encode", "--dir=nowhere", "--side=source"], "nowhere is not a data or model or export"),
        (["evaluate", "--reference=absent", "--hypothesis=h"], "absent: No such file"),
        (["download", "europarl"], "multi30k"),
    ],
)
def test_user_error_prints_one_line(arguments, message):
    assert message in run_expecting_error(*arguments)


@pytest.mark.parametrize(("status", "message"), [(401, "Unauthorized"), (403, "Forbidden")])
def test_gcs_error_prints_one_line(bucket, status, message):
    bucket.get_failure_status = lambda method, name: status
    assert message in run_expecting_error("encode", dir="gs://bucket/data", side="source")


@pytest.mark.parametrize(
    ("script", "flag"),
    [("tfrecords", "--gin_file"), ("tfrecords_beam", "--train_source"), ("conditions", "--mirror")],
)
def test_preprocessing_binary_lists_its_flags(script, flag):
    path = REPOSITORY_ROOT / "preprocess" / f"build_{script}.py"
    assert (
        flag
        in subprocess.run([sys.executable, path, "--help"], capture_output=True, text=True).stdout
    )


def test_full_stdout_prints_one_line():
    command = build_command_line("encode", dir=DATA_DIRECTORY, side="source")
    with Path("/dev/full").open("wb") as stdout:
        process = subprocess.run(command, input=b"A dog.", stdout=stdout, stderr=subprocess.PIPE)
    assert process.returncode == 1
    assert process.stderr == b"morphnmt: [Errno 28] No space left on device\n"


@pytest.mark.parametrize("subwords_flag", ["--subwords", "--nosubwords"])
def test_encode_and_decode_are_inverse_filters(data_dirs, subwords_flag):
    flags = {"dir": data_dirs["bpe"], "side": "target"}
    text = "\ufeffDer  EU-Haushalt\r\n\na\u2028b\u0085c\x0cd\re\n@@"
    encoded, _ = run_subprocess("encode", subwords_flag, **flags, stdin=text.encode())
    assert encoded.startswith("der EU @-@ Haushalt\n\n") == (subwords_flag == "--nosubwords")
    decoded, _ = run_subprocess("decode", subwords_flag, **flags, stdin=encoded.encode())
    assert decoded == "Der EU-Haushalt\n\na b c d e\n@@\n"


def test_compilation_cache_defaults_to_the_home_directory(tmp_path):
    code = """
import jax
from morphnmt import runtime
runtime.configure_process()
print(jax.config.jax_compilation_cache_dir)
"""
    environment = os.environ | {"HOME": str(tmp_path)}
    del environment["XDG_CACHE_HOME"], environment["JAX_COMPILATION_CACHE_DIR"]
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output == f"{tmp_path}/.cache/morphnmt/compiled\n"
