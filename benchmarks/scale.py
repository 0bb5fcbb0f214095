"""Measures memory, start-up time and input pipeline speed on a large, augmented corpus.

python benchmarks/scale.py --source=train.en.gz --target=train.de.gz
"""

import itertools
import os
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from absl import app, flags
from processes import MORPHNMT_COMMAND, match_output_lines, measure_commands, start_process

from morphnmt.corpora.parallel import ParallelFiles, SentencePair
from morphnmt.input_pipeline.batches import Batching, BatchLoader, LoaderPosition
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.mixture import Mixture

_SOURCE = flags.DEFINE_string("source", None, "Raw English text.", required=True)
_TARGET = flags.DEFINE_string("target", None, "The German translation of --source.", required=True)
_PAIR_COUNT = flags.DEFINE_integer(
    "pairs", 2_200_000, "The number of pairs to generate, before filtering."
)
_MODEL = flags.DEFINE_string("model", "transformer_tiny", "The gin file to train with.")
_STEPS = flags.DEFINE_integer("steps", 1500, "Training steps; enough to reach a second shard.")

_GPU_BATCHING = Batching(tokens=32_768)


def augment_pairs(pairs: list[SentencePair]) -> Iterator[SentencePair]:
    """Cycles over `pairs`. Swaps two words per line, and adds a compound to 20 % of the lines."""
    rng = random.Random(0)

    def perturb_line(line: str) -> str:
        words = line.split() or [""]
        i, j = (rng.randrange(len(words)) for _ in range(2))
        words[i], words[j] = words[j], words[i]
        if rng.random() < 0.2:
            words[i] += words[j].lower()
        return " ".join(words)

    return ((perturb_line(src), perturb_line(tgt)) for src, tgt in itertools.cycle(pairs))


def time_first_step(train_command: list[str], cwd: Path) -> float:
    """Returns the seconds from the start of `train_command` until it logs step 1."""
    start_time = time.perf_counter()
    with start_process([*train_command, "--gin_bindings=Recipe.log_every=1"], cwd) as process:
        log_time, _ = next(match_output_lines(process, "^step 1 "))
    return log_time - start_time


def measure_input_pipeline(data: DataDirectory) -> float:
    """Returns the target tokens per second of `BatchLoader` over one epoch, on one core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    loader, token_count = BatchLoader(Mixture([data], [1]), _GPU_BATCHING, 0), 0
    start_time = time.perf_counter()
    for batch, position in loader.iterate_from(LoaderPosition()):
        token_count += batch.target_token_count
        if position.pair_count >= loader.pairs_per_epoch:
            break
    return token_count / (time.perf_counter() - start_time)


def main(argv: list[str]) -> None:
    """Generates the corpus, runs `prepare` and `train` on it, and prints the measurements."""
    pairs = list(ParallelFiles(Path(_SOURCE.value), Path(_TARGET.value)).read())
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        os.environ["XDG_CACHE_HOME"] = temporary_directory  # an empty compilation cache
        prepare_flags = ["--source_lang=en", "--target_lang=de", "--output_dir=data"]
        for split, pair_count in (("train", _PAIR_COUNT.value), ("dev", 500)):
            files = ParallelFiles(directory / f"{split}.en", directory / f"{split}.de")
            files.write(itertools.islice(augment_pairs(pairs), pair_count))
            prepare_flags += [
                f"--{split}_source={files.source}",
                f"--{split}_target={files.target}",
            ]
        usage = measure_commands([[*MORPHNMT_COMMAND, "prepare", *prepare_flags]], directory)
        data = DataDirectory.open(directory / "data")
        print(f"{sum(data.shard_sizes):,} pairs kept, {len(data.pipeline.subwords):,} subwords")
        print("prepare: {seconds:.0f} s, {megabytes:,.0f} MB".format(**usage), flush=True)

        train_command = [*MORPHNMT_COMMAND, "train", "--data_dir=data", "--model_dir=model"]
        train_command.append(f"--gin_file={_MODEL.value}")
        for cache_state in ("empty", "warm"):
            seconds = time_first_step(train_command, directory)
            print(f"first step, cache {cache_state}: {seconds:.1f} s")
        usage = measure_commands([[*train_command, f"--max_steps={_STEPS.value}"]], directory)
        print("train: {seconds:.0f} s, {megabytes:,.0f} MB".format(**usage), flush=True)
        print(f"input pipeline: {measure_input_pipeline(data):,.0f} target tokens per second")


if __name__ == "__main__":
    app.run(main)
