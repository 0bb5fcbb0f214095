"""Installs morphnmt with plain pip, and uses it outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import morphnmt

from support import czech
from support.commands import build_arguments
from support.configs import SMALL_TRANSFORMER_GIN
from support.files import write_lines
from support.paths import REPOSITORY_ROOT

# It has no `__main__` guard, like the cells of a notebook.
SCRIPT = """
import json, sys
import morphnmt

flags = json.loads(sys.argv[1])
morphnmt.prepare(**flags, output_dir="data", vocab_size=600, representation="lemma_tag_factored")
morphnmt.train(data_dir="data", model_dir="model", gin_file="small.gin", epochs=12)
outputs = morphnmt.Translator.load("model").translate(open(flags["dev_source"]))
(result,) = morphnmt.evaluate(reference=flags["dev_target"], hypothesis_lines=outputs)
cells = morphnmt.run_experiment(gin_file="demo", workdir="demo", list_cells=True).cells
print(json.dumps([morphnmt.__file__, result.bleu.score, [cell.name for cell in cells]]))
"""


def run_process(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["XLA_FLAGS"] = ""  # the installed jaxlib may differ from the locked one
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    process = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """The `bin` directory of a new virtual environment, in which the wheel is installed."""
    directory = tmp_path_factory.mktemp("installation")
    run_process(sys.executable, "-m", "venv", "environment", cwd=directory)
    pip = directory / "environment" / "bin" / "pip"
    run_process(pip, "wheel", "--no-deps", REPOSITORY_ROOT, cwd=directory)
    run_process(pip, "install", "--no-compile", *directory.glob("morphnmt-*.whl"), cwd=directory)
    yield pip.parent
    shutil.rmtree(directory)  # it takes gigabytes


def test_python_api_trains_a_working_model(bin_directory, text_flags, tmp_path):
    write_lines(tmp_path / "small.gin", [SMALL_TRANSFORMER_GIN])
    script = write_lines(tmp_path / "script.py", [SCRIPT])
    flags = json.dumps(text_flags, default=str)
    output = run_process(bin_directory / "python", script, flags, cwd=tmp_path)
    module_path, bleu, cell_names = json.loads(output)
    assert Path(module_path).is_relative_to(bin_directory.parent)
    assert bleu > 80
    assert [name.split("/")[1] for name in cell_names] == ["bpe", "segmentation", "lemma_tag"]
    manifest = json.loads((tmp_path / "model" / "manifest.json").read_bytes())
    assert manifest["morphnmt_version"] == morphnmt.__version__


def test_launchers_and_preprocessing_binaries_are_installed(bin_directory, tmp_path):
    program = bin_directory / "morphnmt"
    assert run_process(program, "--version", cwd=tmp_path) == f"morphnmt {morphnmt.__version__}\n"
    assert "--corpus_dir" in run_process(program, "build_conditions", "--help", cwd=tmp_path)
    assert "--train_source" in run_process(program, "prepare_beam", "--help", cwd=tmp_path)
    experiment = "experiment", "--gin_file=demo", "--workdir=demo"
    script = run_process(program, "launch", "slurm", "--dry_run", "--", *experiment, cwd=tmp_path)
    assert "--array=0,1,2" in script and str(bin_directory) in script


def test_git_url_builds_a_wheel_with_all_data_files(bin_directory, tmp_path):
    url = f"git+{REPOSITORY_ROOT.as_uri()}"
    run_process(bin_directory / "pip", "install", "--no-deps", "--target=site", url, cwd=tmp_path)
    package_directory = tmp_path / "site" / "morphnmt"
    assert (package_directory / "configs" / "experiments" / "demo.gin").is_file()
    assert list(package_directory.rglob("*.crfsuite.xz")) and list(package_directory.rglob("*.css"))
    assert (package_directory / "evaluation" / "templates" / "report.html").is_file()


def test_default_czech_analyzer_needs_no_extra(bin_directory, tmp_path):
    sources, targets = zip(*czech.PAIRS, strict=True)
    flags = {"source_lang": "en", "target_lang": "cs", "representation": "lemma_tag"}
    for split in ("train", "dev"):
        flags[f"{split}_source"] = write_lines(tmp_path / "text.en", sources)
        flags[f"{split}_target"] = write_lines(tmp_path / "text.cs", targets)
    arguments = build_arguments("prepare", **flags, gin_file="no_cleaning", output_dir="data")
    assert "neural cs" in run_process(bin_directory / "morphnmt", *arguments, cwd=tmp_path)
