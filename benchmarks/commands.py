"""Times each command and `Translator` on Multi30k, for each representation and architecture."""

import json
import statistics
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from absl import flags
from processes import MORPHNMT_COMMAND, call_in_subprocess, time_command
from results import ResultRow
from translators import TranslatorLoader, load_morphnmt
from workdir import Workdir

from morphnmt.formats.layout import METRICS_FILE
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.text.lines import read_lines

_BASELINE, _FACTORED = "bpe", "lemma_tag_factored"
_REPRESENTATIONS = flags.DEFINE_list(
    "representations",
    ["segmentation", "lemma_tag", _FACTORED],
    "The representations to time in addition to bpe.",
)
_MODELS = flags.DEFINE_list(
    "models", ["transformer_tiny", "gru_tiny"], "The gin files to train on each representation."
)
_EPOCHS = 1.5  # enough for translations of a realistic length
_ROUND_COUNT = 4  # the first round includes compilation


def benchmark_commands(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields command times and sentences per second for --representations and --models."""
    directory = workdir.clear_subdirectory("commands")
    representations = [_BASELINE, *_REPRESENTATIONS.value]
    for name in representations:
        seconds = _time_text_commands(workdir, name, directory / name)
        yield ResultRow(f"Text commands with {name}, seconds", seconds)
    for model in _MODELS.value:
        paths = {name: directory / f"{name}-{model}" for name in representations}
        speeds = {}
        for name, path in paths.items():
            speeds[name] = {"trained": _measure_training_speed(directory / name, model, path)}
            yield ResultRow(f"{model} with {name}, seconds", _time_model_commands(workdir, path))
        lines = workdir.read_corpus_lines("multi30k", "test")
        loaders = {name: partial(load_morphnmt, path) for name, path in paths.items()}
        for name, speed in call_in_subprocess(_measure_translation_speeds, loaders, lines).items():
            speeds[name]["translated"] = speed
            yield ResultRow(f"{model} with {name}, sentences per second", speeds[name])
        for key in ("trained", "translated") if _FACTORED in representations else ():
            values = {name: speeds[name][key] for name in (_FACTORED, _BASELINE)}
            row_name = f"{model} with factors, sentences {key} per second"
            yield ResultRow.from_speeds(row_name, values, 0.8)


def _time_text_commands(
    workdir: Workdir, representation: str, data_directory: Path
) -> dict[str, float]:
    representation_flag = f"--representation={representation}"
    seconds = {"prepare": workdir.prepare_corpus("multi30k", data_directory, representation_flag)}
    lines = workdir.read_corpus_lines("multi30k", "test", "target")
    encoded_lines = DataDirectory.open(data_directory).pipeline.target.encode_all(lines)
    for name, inputs in (("encode", lines), ("decode", encoded_lines)):
        command = *MORPHNMT_COMMAND, name, f"--dir={data_directory}", "--side=target"
        seconds[f"{name} {len(inputs):,} lines"] = time_command(command, "\n".join(inputs))
    return seconds


def _measure_training_speed(data_directory: Path, gin_file: str, model_directory: Path) -> float:
    """Trains a model, and returns its median speed in sentence pairs per second."""
    time_command(
        [
            *(*MORPHNMT_COMMAND, "train", f"--data_dir={data_directory}"),
            *(f"--model_dir={model_directory}", f"--gin_file={gin_file}", f"--epochs={_EPOCHS}"),
            "--gin_bindings=Recipe.log_every=10",
        ]
    )
    records = map(json.loads, read_lines(model_directory / METRICS_FILE))
    speed = statistics.median(x["tokens_per_second"] for x in records if "tokens_per_second" in x)
    shards = DataDirectory.open(data_directory).shards
    return speed * sum(x.pair_count for x in shards) / sum(x.target_token_count for x in shards)


def _time_model_commands(workdir: Workdir, model_directory: Path) -> dict[str, float]:
    """Returns the shorter time of two runs, since the first fills the compilation cache."""
    lines = workdir.read_corpus_lines("multi30k", "test")
    file_flags = (
        f"--{side}={workdir.get_corpus_path('multi30k', 'test', side)}"
        for side in ("source", "target")
    )
    translate_command = *MORPHNMT_COMMAND, "translate", f"--model_dir={model_directory}"
    score_command = *MORPHNMT_COMMAND, "score", f"--model_dir={model_directory}", *file_flags
    runs = {
        "translate 1 line": (translate_command, lines[0]),
        f"translate {len(lines):,}": (translate_command, "\n".join(lines)),
        f"score {len(lines):,}": (score_command, ""),
    }
    return {name: min(time_command(*run), time_command(*run)) for name, run in runs.items()}


def _measure_translation_speeds(
    loaders: dict[str, TranslatorLoader], lines: list[str]
) -> dict[str, float]:
    """Returns lines per second. Runs are interleaved, so that machine load affects all equally."""

    def time_loader(loader: TranslatorLoader) -> float:
        with loader() as translator:
            return timeit.timeit(partial(translator.translate, lines), number=1)

    rounds = [{name: time_loader(x) for name, x in loaders.items()} for _ in range(_ROUND_COUNT)]
    return {name: len(lines) / min(seconds[name] for seconds in rounds) for name in loaders}
