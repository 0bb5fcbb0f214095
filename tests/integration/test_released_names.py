"""Every name that the user documentation of version 0.3.0 shows keeps its spelling.

The names are literals, here and in `documented_names.json`. Add to them; never remove or rename.
"""

import inspect
import json
import re
import subprocess
import sys

import gin
import pytest
from absl import flags

import morphnmt
import morphnmt.cli.gin_config  # Registers the gin configurables.
from morphnmt.cli.main import run

from support.paths import FORMAT_2_DIRECTORY, REPOSITORY_ROOT

DOCUMENTED_NAMES = json.loads((FORMAT_2_DIRECTORY / "documented_names.json").read_bytes())
REMOVED_FLAGS = {"xpk_flag"}  # CHANGELOG.md has the upgrade step
INVALID_VALUE = "invalid_value"

REPRESENTATIONS = [
    "bpe",
    "unigram",
    "segmentation",
    "lemma_tag",
    "lemma_tag_factored",
    "pretokenized",
]
SCORING_TOKENIZERS = ["13a", "intl", "none", "moses"]
TYING_MODES = ["all", "inputs", "target", "none"]
FLAG_VALUES = [
    ("translate", "precision", ["float32", "bfloat16", "int8"]),
    ("translate", "nbest_format", ["json", "moses"]),
    ("export", "precision", ["float32", "int8"]),
    ("evaluate", "tokenize", SCORING_TOKENIZERS),
    ("encode", "side", ["source", "target"]),
    ("decode", "side", ["source", "target"]),
]
GIN_VALUES = {
    "Recipe.optimizer": ["muon", "adam"],
    "Recipe.precision": ["auto", "bfloat16", "float32"],
    "Recipe.best_by": ["bleu", "perplexity"],
    "Text.tokenizer": ["reversible", "moses"],
    "Scoring.tokenize": SCORING_TOKENIZERS,
    "TransformerConfig.tying": TYING_MODES,
    "GruConfig.tying": TYING_MODES,
}
ANALYZERS = ["builtin", "morphodita", "morphodita:FILE", "smor", "spacy:NAME", "conllu"]
SCOPES = ["backward", "right_to_left", "gru", "segmentation", "tuned", "transformer_tiny/tuned"]

EXPERIMENT_GIN = """
Experiment.source_lang = 'en'
Experiment.target_lang = 'de'
Experiment.stages = ['tuned']
Experiment.dev = ['dev']
Experiment.tests = ['test']
Experiment.representations = ['segmentation']
Experiment.models = ['transformer_tiny']
Experiment.rerank_with = 'wmt18_gru'
reversed/Corpus.files = ['monolingual']
reversed/Corpus.back_translate_with = 'general'
tuned/Stage.after = 'general'
tuned/Stage.corpora = {'general': 1, 'reversed': 1}
"""


@pytest.fixture(autouse=True)
def clear_gin_config():
    gin.clear_config()
    yield
    gin.clear_config()


@pytest.fixture
def plan_experiment(tmp_path):
    """Returns a function that validates gin bindings by planning an experiment without training."""
    gin_file = tmp_path / "experiment.gin"
    gin_file.write_text(EXPERIMENT_GIN)

    def run_list_cells(*bindings):
        run(
            [
                "experiment",
                "--list_cells",
                f"--gin_file={gin_file}",
                f"--corpus_dir={FORMAT_2_DIRECTORY / 'experiment'}",
                f"--workdir={tmp_path / 'workdir'}",
                *(f"--gin_bindings={binding}" for binding in bindings),
            ]
        )

    return run_list_cells


def parse_flag_names(help_text):
    """Returns the flags that `help_text` defines, including the `no` form of boolean flags."""
    matches = re.findall(r"^ +(?:-\w+,)?--(\[no\])?(\w+)", help_text, re.MULTILINE)
    return {name for _, name in matches} | {f"no{name}" for boolean, name in matches if boolean}


def get_keyword_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return {x.name for x in parameters if x.kind != inspect.Parameter.POSITIONAL_ONLY}


def get_prepare_error(tmp_path, *arguments):
    """Returns the message with which `prepare` rejects `arguments` or else its missing corpus."""
    path_flags = ["train_source", "train_target", "dev_source", "dev_target"]
    with pytest.raises((morphnmt.UserError, flags.Error, FileNotFoundError)) as error:
        run(
            [
                "prepare",
                "--source_lang=en",
                "--target_lang=de",
                "--workers=1",
                f"--output_dir={tmp_path / 'data'}",
                *(f"--{name}={tmp_path / 'missing_corpus'}" for name in path_flags),
                *arguments,
            ]
        )
    return str(error.value)


@pytest.mark.parametrize("command", DOCUMENTED_NAMES["command_flags"])
def test_command_defines_documented_flags(command, capsys):
    run([command, "--help"])
    actual = parse_flag_names(capsys.readouterr().out)
    assert set(DOCUMENTED_NAMES["command_flags"][command]) - actual == set()


@pytest.mark.parametrize("script", DOCUMENTED_NAMES["script_flags"])
def test_script_defines_documented_flags(script):
    assert (REPOSITORY_ROOT / script).is_file()
    if expected := set(DOCUMENTED_NAMES["script_flags"][script]) - REMOVED_FLAGS:
        # absl exits with status 1 after --helpfull.
        command = [sys.executable, REPOSITORY_ROOT / script, "--helpfull"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert expected - parse_flag_names(result.stdout) == set(), result.stderr


@pytest.mark.parametrize(("command", "flag", "values"), FLAG_VALUES)
def test_enum_flag_accepts_documented_values(command, flag, values):
    with pytest.raises(flags.IllegalFlagValueError):
        run([command, f"--{flag}={INVALID_VALUE}"])
    for value in values:
        # UserError reports a missing required flag, so parsing succeeded.
        with pytest.raises(morphnmt.UserError):
            run([command, f"--{flag}={value}"])


def test_prepare_accepts_documented_representations(tmp_path):
    assert INVALID_VALUE in get_prepare_error(tmp_path, f"--representation={INVALID_VALUE}")
    for representation in REPRESENTATIONS:
        assert "missing_corpus" in get_prepare_error(tmp_path, f"--representation={representation}")


def test_unknown_analyzer_error_lists_documented_analyzers(tmp_path):
    # Most analyzers need optional packages or models, so they cannot be loaded here.
    arguments = "--representation=lemma_tag", f"--analyzer={INVALID_VALUE}"
    actual = re.findall(r"\w+(?::\w+)?", get_prepare_error(tmp_path, *arguments))
    assert set(ANALYZERS) - set(actual) == set()


def test_unknown_download_error_lists_documented_operands():
    with pytest.raises(morphnmt.UserError) as error:
        run(["download", INVALID_VALUE])
    assert {"multi30k", "morphodita"} <= set(re.findall(r"\w+", str(error.value)))


@pytest.mark.parametrize("configurable", DOCUMENTED_NAMES["gin_settings"])
def test_gin_binds_documented_settings(configurable):
    with pytest.raises(ValueError, match=INVALID_VALUE):
        gin.bind_parameter(f"{configurable}.{INVALID_VALUE}", None)
    for name in DOCUMENTED_NAMES["gin_settings"][configurable]:
        gin.bind_parameter(f"{configurable}.{name}", None)


@pytest.mark.parametrize("setting", GIN_VALUES)
def test_gin_setting_accepts_documented_values(setting, plan_experiment):
    with pytest.raises(morphnmt.UserError, match=INVALID_VALUE):
        plan_experiment(f"{setting}={INVALID_VALUE!r}")
    for value in GIN_VALUES[setting]:
        plan_experiment(f"{setting}={value!r}")


@pytest.mark.parametrize("name", DOCUMENTED_NAMES["gin_files"])
def test_shipped_gin_file_resolves_by_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = [f"--gin_file={name}", "--gin_bindings=Experiment.source_lang=''"]
    # The empty language is rejected only after the file has been found and parsed.
    with pytest.raises(morphnmt.UserError, match=r"Experiment\.source_lang"):
        run(["experiment", "--list_cells", "--workdir=workdir", *arguments])


@pytest.mark.parametrize("scope", SCOPES)
def test_documented_scope_applies_its_bindings(scope, plan_experiment):
    # The value is validated only if the scope matches a training step.
    with pytest.raises(morphnmt.UserError, match=INVALID_VALUE):
        plan_experiment(f"{scope}/Recipe.optimizer={INVALID_VALUE!r}")


def test_translator_has_documented_methods():
    expected_parameters = {
        "load": {"precision", "shortlist", "rerank_with"},
        "translate": {"beam_size"},
        "nbest": set(),
        "sample": {"seed", "top_k"},
        "score": set(),
    }
    for method, expected in expected_parameters.items():
        assert expected <= get_keyword_parameters(getattr(morphnmt.Translator, method))


def test_translator_raises_user_error_for_missing_directory(tmp_path):
    with pytest.raises(morphnmt.UserError):
        morphnmt.Translator.load(tmp_path / "missing")


def test_pipeline_has_documented_attributes():
    pipeline = morphnmt.Pipeline.load(FORMAT_2_DIRECTORY / "export")
    for side, line in [(pipeline.source, "Der Hund schläft."), (pipeline.target, "A dog runs.")]:
        assert side.decode(side.encode(line)) == line
        pieces = " ".join(pipeline.subwords.pieces[index] for index in side.to_ids(line))
        assert side.from_ids(pipeline.subwords.read_pieces(pieces)) == line


def test_exported_translator_has_documented_parameters():
    pytest.importorskip("ctranslate2")
    from morphnmt.export.translator import ExportedTranslator

    translator = ExportedTranslator(FORMAT_2_DIRECTORY / "export", inter_threads=1, intra_threads=1)
    assert {"beam_size", "patience", "batch_size"} <= get_keyword_parameters(translator.translate)
