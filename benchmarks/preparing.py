"""Times `prepare` against a Moses, subword-nmt and Sockeye baseline, and at larger corpus sizes.

    python benchmarks/preparing.py --train_source=train.en.gz --train_target=train.de.gz \\
      --dev_source=dev.en --dev_target=dev.de

All times are from raw English and German text to training data, and include start-up. Only
`prepare` cleans the corpus.
"""

import json
import string
import tempfile
from pathlib import Path

import peers
from absl import app, flags
from processes import MORPHNMT_COMMAND, measure_commands

from morphnmt.preprocessing.workers import count_cores
from morphnmt.text.lines import open_line_writer, read_lines

_FILE_FLAGS = {
    (split, language): flags.DEFINE_string(f"{split}_{side}", None, f"Raw text in {language}.")
    for split in ("train", "dev")
    for side, language in (("source", "en"), ("target", "de"))
}
_OUTPUT = flags.DEFINE_string("output", None, "A path to write the results to, as JSON.")

_MERGE_COUNT = 29_500
_REPRESENTATIONS = ("bpe", "segmentation")
_REPEAT_COUNTS = (1, 3, 10)


def time_baseline(environment: Path, directory: Path) -> dict[str, float]:
    """Returns the seconds of each baseline stage. Where possible, the languages run in parallel."""

    def expand_languages(*commands: str) -> list[str]:
        script = " && ".join(commands)
        return [script.replace("LANG", language) for language in ("en", "de")]

    def expand_splits(command: str) -> list[str]:
        return [command.replace("SPLIT", split) for split in ("train", "dev")]

    moses = f"sacremoses -q -l LANG -j {max(1, count_cores() // 2)}"
    scripts_by_stage = {
        "Moses": expand_languages(
            *expand_splits(f"{moses} tokenize -a -x < SPLIT.LANG > SPLIT.tok.LANG"),
            f"{moses} train-truecase -m truecaser.LANG < train.tok.LANG > /dev/null",
            *expand_splits(
                f"{moses} truecase -m truecaser.LANG < SPLIT.tok.LANG > SPLIT.true.LANG"
            ),
        ),
        "learning BPE": [
            f"cat train.true.en train.true.de > joint && subword-nmt learn-bpe -s {_MERGE_COUNT} "
            f"--num-workers {count_cores()} -i joint -o merges"
        ],
        "applying BPE": expand_languages(
            *expand_splits("subword-nmt apply-bpe -c merges < SPLIT.true.LANG > SPLIT.bpe.LANG")
        ),
        "Sockeye": [
            "sockeye-prepare-data -s train.bpe.en -t train.bpe.de --shared-vocab --max-seq-len 60 "
            f"--max-processes {count_cores()} -o sockeye"
        ],
    }
    seconds, bin_directory = {}, str(environment / "bin")
    for stage, scripts in scripts_by_stage.items():
        commands = [["sh", "-c", f'PATH="$0:$PATH"; {x}', bin_directory] for x in scripts]
        seconds[stage] = measure_commands(commands, directory)["seconds"]
    return seconds


def measure_prepare(representation: str, directory: Path) -> dict[str, float]:
    """Returns the seconds and peak megabytes of `prepare` on the corpus in `directory`."""
    file_flags = [f"--{x.name}={split}.{language}" for (split, language), x in _FILE_FLAGS.items()]
    with tempfile.TemporaryDirectory(dir=directory) as output_parent:
        command = [
            *(*MORPHNMT_COMMAND, "prepare", "--source_lang=en", "--target_lang=de"),
            *(*file_flags, f"--representation={representation}", f"--vocab_size={_MERGE_COUNT}"),
            f"--output_dir={output_parent}/data",
        ]
        return measure_commands([command], directory)


def _write_corpus(directory: Path, repeat_count: int) -> None:
    """Writes the corpus `repeat_count` times. A word on both sides makes each copy distinct."""
    for (split, language), flag in _FILE_FLAGS.items():
        lines = list(read_lines(Path(str(flag.value))))
        with open_line_writer(directory / f"{split}.{language}") as write:
            write(lines)
            for index in range(1, repeat_count if split == "train" else 1):
                write([f"{line} {string.ascii_uppercase[index]}" for line in lines])


def main(argv: list[str]) -> None:
    """Prints the baseline's time, and that of `prepare` for each representation and size."""
    environment = peers.install_peers()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        _write_corpus(directory, 1)
        stage_seconds = time_baseline(environment, directory)
        results, baseline_seconds = {"chain": stage_seconds}, sum(stage_seconds.values())
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stage_seconds.items())
        print(f"{'baseline':20}{baseline_seconds:7.1f} s  ({stages})", flush=True)
        for repeat_count in _REPEAT_COUNTS:
            _write_corpus(directory, repeat_count)
            for representation in _REPRESENTATIONS:
                name = f"{representation} × {repeat_count}"
                usage = results[name] = measure_prepare(representation, directory)
                line = f"{name:20}{usage['seconds']:7.1f} s {usage['megabytes']:6,.0f} MB"
                if repeat_count == 1:
                    line += f"  {baseline_seconds / usage['seconds']:.1f} times as fast"
                print(line, flush=True)
    if _OUTPUT.value:
        Path(_OUTPUT.value).write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    flags.mark_flags_as_required([flag.name for flag in _FILE_FLAGS.values()])
    app.run(main)
