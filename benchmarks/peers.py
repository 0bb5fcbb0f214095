"""Installs the peers, Sockeye and Marian, in a separate environment, and builds their commands."""

import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from absl import flags
from processes import time_command

from morphnmt.cli import gin_config
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.models.config import GruConfig, ModelConfig, TransformerConfig
from morphnmt.preprocessing.workers import count_cores

_REQUIREMENTS = [
    "torch==2.13.0",
    "numpy<2",
    "pyyaml",
    "sacrebleu",
    "packaging",
    "pymarian==1.12.42",
    "sacremoses==0.2.0",
    "subword-nmt==0.3.8",
]
# Installed with --no-deps, since it pins an older torch than it needs.
_SOCKEYE_REQUIREMENT = "sockeye==3.1.34"
_ENVIRONMENT = flags.DEFINE_string(
    "peers",
    str(Path(__file__).parent / ".peers"),
    "The peers' virtual environment, created if it does not exist.",
)
_MAX_BATCH_TOKENS = 4096


@dataclass(frozen=True)
class TrainingTask:
    """The subwords, model shape and batch size that every system trains with."""

    gin_file: str
    config: ModelConfig
    batch_tokens: int
    data: DataDirectory
    peer_data_directory: Path
    """`data` as the text files {train,dev}.{source,target}, and in Sockeye's prepared format."""
    peer_environment: Path

    @classmethod
    def from_gin_file(
        cls, gin_file: str, data: DataDirectory, peer_data_directory: Path, peer_environment: Path
    ) -> "TrainingTask":
        """Returns the task with the model shape and batch size of `gin_file`."""
        gin_config.parse_config([gin_file], [], {})
        settings = gin_config.build_training_settings()
        tokens = min(settings.batching.tokens, _MAX_BATCH_TOKENS)
        return cls(gin_file, settings.config, tokens, data, peer_data_directory, peer_environment)


def install_peers() -> Path:
    """Installs any missing packages, and returns the path of the virtual environment."""
    environment = Path(_ENVIRONMENT.value).resolve()
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip_install = [str(environment / "bin" / "pip"), "install", "--quiet"]
    subprocess.run([*pip_install, *_REQUIREMENTS], check=True)
    subprocess.run([*pip_install, "--no-deps", _SOCKEYE_REQUIREMENT], check=True)
    return environment


def format_ids(ids: Iterable[int]) -> str:
    """Returns subword ids as text tokens that cannot collide with a peer's special tokens."""
    return " ".join(f"w{token_id}" for token_id in ids)


def parse_ids(line: str) -> list[int]:
    """Returns the subword ids in a line in the format of `format_ids`."""
    return list(map(int, re.findall(r"w(\d+)", line)))


def prepare_sockeye_data(environment: Path, directory: Path, max_length: int) -> None:
    """Converts train.source and train.target in `directory` to Sockeye's prepared format."""
    command = [
        *(environment / "bin" / "sockeye-prepare-data", "--output", directory / "sockeye"),
        *("--source", directory / "train.source", "--target", directory / "train.target"),
        # Narrow buckets need less padding than Sockeye's default.
        *("--shared-vocab", "--max-seq-len", max_length, "--bucket-width", 2),
    ]
    time_command(command)


def build_sockeye_train_command(
    task: TrainingTask, output_directory: Path, checkpoint_interval: int = 10**6
) -> list[object]:
    """Returns a command that trains in float32: --amp needs CUDA, and training ignores --dtype."""
    config = task.config
    assert isinstance(config, TransformerConfig)
    return [
        *(task.peer_environment / "bin" / "python", Path(__file__).with_name("sockeye_train.py")),
        *("--prepared-data", task.peer_data_directory / "sockeye"),
        *("--validation-source", task.peer_data_directory / "dev.source"),
        *("--validation-target", task.peer_data_directory / "dev.target"),
        *("--output", output_directory, "--use-cpu", "--shared-vocab"),
        *("--weight-tying-type", "src_trg_softmax"),
        *("--num-layers", f"{config.encoder_layers}:{config.decoder_layers}"),
        *("--transformer-model-size", config.width, "--num-embed", config.width),
        *("--transformer-feed-forward-num-hidden", config.feed_forward),
        *("--transformer-attention-heads", config.heads),
        *("--transformer-dropout-prepost", config.dropout),
        *("--transformer-dropout-attention", config.attention_dropout),
        *("--transformer-dropout-act", config.activation_dropout),
        *("--batch-type", "word", "--batch-size", task.batch_tokens, "--max-updates", 10**6),
        *("--checkpoint-interval", checkpoint_interval, "--decode-and-evaluate", 0),
    ]


def build_marian_train_command(task: TrainingTask, output_directory: Path) -> list[object]:
    """Writes a vocabulary file to `output_directory`, and returns a command that trains there."""
    files = [task.peer_data_directory / f"train.{side}" for side in ("source", "target")]
    pieces = sorted({piece for file in files for piece in file.read_text().split()})
    vocabulary = output_directory / "vocabulary.txt"
    vocabulary.write_text("\n".join(["</s>", "<unk>", *pieces]) + "\n")
    return [
        *(task.peer_environment / "bin" / "pymarian", "train"),
        *_build_marian_model_flags(task.config),
        *("--train-sets", *files, "--vocabs", vocabulary, vocabulary),
        *("--model", output_directory / "model.npz"),
        *("--tied-embeddings-all", "--label-smoothing", 0.1),
        *("--max-length", task.data.max_length, "--mini-batch-words", task.batch_tokens),
        *("--maxi-batch", 1000, "--shuffle-in-ram"),
        *("--cpu-threads", count_cores(), "--sync-sgd", "--disp-freq", 1),
    ]


def _build_marian_model_flags(config: ModelConfig) -> list[object]:
    if isinstance(config, GruConfig):
        return [
            *("--type", "s2s", "--dim-emb", config.embedding, "--dim-rnn", config.hidden),
            *("--dropout-rnn", config.hidden_dropout),
        ]
    assert isinstance(config, TransformerConfig)
    return [
        *("--type", "transformer", "--dim-emb", config.width),
        *("--enc-depth", config.encoder_layers, "--dec-depth", config.decoder_layers),
        *("--transformer-dim-ffn", config.feed_forward, "--transformer-heads", config.heads),
        *("--transformer-ffn-activation", "relu", "--transformer-dropout", config.dropout),
        *("--transformer-preprocess", "n", "--transformer-postprocess", "da"),
        *("--transformer-postprocess-top", "n"),
    ]
