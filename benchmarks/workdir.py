"""The corpora, data directories and models that the benchmarks share, created on first use."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import peers
from absl import flags
from processes import MORPHNMT_COMMAND, time_command

from morphnmt.errors import UserError
from morphnmt.evaluation.scores import Scorer
from morphnmt.formats.directories import create_directory
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.storage import parse_path
from morphnmt.text.lines import open_line_writer, read_lines

_MODEL_DIR = flags.DEFINE_string(
    "model_dir", None, "An en-de Transformer to decode with. Default: train one on the mix."
)

_PATH_TEMPLATES = {
    "multi30k": {
        "train": "multi30k/train.{}",
        "dev": "multi30k/val.{}",
        "test": "multi30k/test2016.{}",
    },
    "mix": {
        "train": "mix/en-de.{}.gz",
        "dev": "newstest/newstest2015.en-de.{}",
        "test": "newstest/newstest2016.en-de.{}",
    },
}
_VOCABULARY_FLAGS = {"multi30k": ["--vocab_size=8000"], "mix": []}
_LANGUAGE_BY_SIDE = {"source": "en", "target": "de"}
CORPUS_NAMES = list(_PATH_TEMPLATES)


@dataclass(frozen=True)
class Workdir:
    """The benchmarks' output directory `path`, and the locations of their inputs."""

    path: Path
    corpora_directory: Path
    peer_environment: Path

    def get_corpus_path(self, corpus: str, split: str, side: str = "source") -> Path:
        """Returns the path of one side of a split: train, dev or test."""
        template = _PATH_TEMPLATES[corpus][split]
        return self.corpora_directory / template.format(_LANGUAGE_BY_SIDE[side])

    def read_corpus_lines(self, corpus: str, split: str, side: str = "source") -> list[str]:
        """Returns the lines of one side of a split."""
        return list(read_lines(self.get_corpus_path(corpus, split, side)))

    def compute_test_bleu(self, corpus: str, hypotheses: list[str]) -> float:
        """Returns the BLEU of `hypotheses` on the test set of `corpus`."""
        return Scorer([self.read_corpus_lines(corpus, "test", "target")])(hypotheses)["bleu"].score

    def get_data_directory(self, corpus: str) -> DataDirectory:
        """Returns the BPE data directory of `corpus`, preparing it if it does not exist."""
        path = self.path / "data" / corpus
        if not path.exists():
            self.prepare_corpus(corpus, path)
        return DataDirectory.open(path)

    def prepare_corpus(self, corpus: str, output_directory: Path, *extra_flags: str) -> float:
        """Runs `prepare` on `corpus`, and returns its wall time in seconds."""
        arguments = [f"--{side}_lang={language}" for side, language in _LANGUAGE_BY_SIDE.items()]
        arguments += [
            f"--{split}_{side}={self.get_corpus_path(corpus, split, side)}"
            for split in ("train", "dev")
            for side in _LANGUAGE_BY_SIDE
        ]
        arguments += [*_VOCABULARY_FLAGS[corpus], *extra_flags, f"--output_dir={output_directory}"]
        return time_command([*MORPHNMT_COMMAND, "prepare", *arguments])

    def create_training_task(self, corpus: str, gin_file: str) -> peers.TrainingTask:
        """Returns the task of training `gin_file` on `corpus`, with the data in each format."""
        data = self.get_data_directory(corpus)
        peer_data_directory = self.path / "data" / f"{corpus}_for_peers"
        if not peer_data_directory.exists():
            with create_directory(peer_data_directory) as staging_directory:
                _write_subwords(data, staging_directory)
                peers.prepare_sockeye_data(
                    self.peer_environment, staging_directory, data.max_length
                )
        return peers.TrainingTask.from_gin_file(
            gin_file, data, peer_data_directory, self.peer_environment
        )

    def get_decoding_model(self) -> Path:
        """Returns --model_dir or, by default, a `transformer_mini` that it trains on the mix."""
        if _MODEL_DIR.value:
            return parse_path(_MODEL_DIR.value).resolve()
        path = self.path / "mix_model"
        arguments = f"--data_dir={self.get_data_directory('mix').path}", f"--model_dir={path}"
        # This resumes an interrupted run, and does nothing for a finished one.
        time_command([*MORPHNMT_COMMAND, "train", *arguments, "--gin_file=transformer_mini"])
        return path

    def export_model(self, model_directory: Path) -> Path:
        """Returns a float32 export of the model, which CTranslate2 can quantize on loading."""
        path = self.clear_subdirectory("exported")
        arguments = f"--model_dir={model_directory}", f"--output_dir={path}"
        time_command([*MORPHNMT_COMMAND, "export", *arguments])
        return path

    def get_tiny_model(self, system: str) -> Path:
        """Returns the directory of the model that `--parts=quality` trained with `system`."""
        if not (path := self.path / f"tiny_{system}").exists():
            raise UserError(f"{path} does not exist; run --parts=quality first")
        return path

    def clear_subdirectory(self, name: str) -> Path:
        """Deletes the subdirectory `name` if it exists, and returns its path."""
        shutil.rmtree(self.path / name, ignore_errors=True)
        return self.path / name


def _write_subwords(data: DataDirectory, output_directory: Path) -> None:
    train_shards = [data.read_shard(index) for index in range(len(data.shards))]
    for split, shards in (("train", train_shards), ("dev", [data.read_dev_set().ids])):
        for side in _LANGUAGE_BY_SIDE:
            with open_line_writer(output_directory / f"{split}.{side}") as write:
                write([peers.format_ids(ids[:-1]) for x in shards for ids in getattr(x, side)])
