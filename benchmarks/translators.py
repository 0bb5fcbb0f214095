"""Loads each system as a raw-text translator with morphnmt's text pipeline and beam size 5."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import peers
from processes import get_peak_megabytes, match_output_lines, start_process

import morphnmt
from morphnmt.export.translator import ExportedTranslator
from morphnmt.inference.shortlist import Shortlist

_VMAP_IDS_PER_SUBWORD = 6  # about as many as morphnmt selects


class LoadedTranslator(NamedTuple):
    """A translation function, and the id of the process that holds its model."""

    translate: Callable[[list[str]], list[str]]
    pid: int


TranslatorLoader = Callable[[], contextlib.AbstractContextManager[LoadedTranslator]]


class TranslationMeasurement(NamedTuple):
    """The output, wall time and peak memory of translating a test set."""

    translations: list[str]
    seconds: float
    peak_megabytes: float


@contextlib.contextmanager
def load_morphnmt(
    model_directory: Path, warmup_lines: Sequence[str] = (), **options: Any
) -> Iterator[LoadedTranslator]:
    """Yields a `Translator` whose programs are compiled for `warmup_lines`."""
    # Only the timed input is certain to cover every batch shape. Warming up a separate translator
    # leaves the word caches of the timed one empty.
    morphnmt.Translator.load(model_directory, **options).translate(warmup_lines)
    translator = morphnmt.Translator.load(model_directory, **options)
    yield LoadedTranslator(translator.translate, os.getpid())


class _VmapTranslator(ExportedTranslator):
    """Restricts the vocabulary of each batch with the file that `write_vmap` creates."""

    def _submit_batch(self, sources: Any, options: dict[str, float], banned_ids: Any = ()) -> Any:
        return super()._submit_batch(sources, {**options, "use_vmap": True}, banned_ids)


def write_vmap(model_directory: Path, export_directory: Path) -> None:
    """Converts the model's shortlist to CTranslate2's, in which an empty key is for all sources."""
    subwords = morphnmt.Pipeline.load(model_directory).subwords
    shortlist, pieces = Shortlist.load(model_directory, subwords.fingerprint), subwords.pieces
    rows = zip(pieces, shortlist.target_ids_VN[:, :_VMAP_IDS_PER_SUBWORD], strict=True)
    with (export_directory / "vmap.txt").open("w", encoding="utf-8") as file:
        for key, ids in [("", shortlist.common_ids), *rows]:
            print(key, " ".join(pieces[x] for x in ids), sep="\t", file=file)


@contextlib.contextmanager
def load_ctranslate2(
    export_directory: Path, batch_size: int = 1, use_vmap: bool = False, **options: Any
) -> Iterator[LoadedTranslator]:
    """Yields CTranslate2 with `patience=1`, its default. Matching morphnmt's search is slower."""
    translator = (_VmapTranslator if use_vmap else ExportedTranslator)(export_directory, **options)
    translate = functools.partial(translator.translate, patience=1, batch_size=batch_size)
    yield LoadedTranslator(translate, os.getpid())


@contextlib.contextmanager
def load_sockeye(
    environment: Path,
    model_directory: Path,
    data_directory: Path,
    chunk_size: int,
    batch_size: int,
    extra_flags: Sequence[object] = (),
) -> Iterator[LoadedTranslator]:
    """Yields a `sockeye-translate` subprocess, which sorts and translates `chunk_size` lines."""
    pipeline = morphnmt.Pipeline.load(data_directory)
    command = [
        *(environment / "bin" / "sockeye-translate", "--models", model_directory, "--use-cpu"),
        *("--beam-size", 5, "--batch-size", batch_size, "--chunk-size", chunk_size, *extra_flags),
        *("--output-type", "translation_with_score"),  # distinguishes translations from log lines
    ]
    with start_process(command, model_directory) as process:
        matches = match_output_lines(process, r"^-?(?:[\d.]+|inf)\t(.*)")

        def translate_lines(lines: list[str]) -> list[str]:
            sources = list(map(peers.format_ids, pipeline.source.batch_to_ids(lines)))
            padding = [""] * (chunk_size - len(lines))
            print(*sources, *padding, sep="\n", file=process.stdin, flush=True)
            outputs = [next(matches)[1][1] for _ in range(chunk_size)]
            return [pipeline.target.from_ids(peers.parse_ids(x)) for x in outputs[: len(lines)]]

        yield LoadedTranslator(translate_lines, process.pid)


def measure_translation(loader: TranslatorLoader, lines: list[str]) -> TranslationMeasurement:
    """Times `lines`, after a warm-up on the longest 2 % and on every tenth of the others."""
    sorted_lines = sorted(lines, key=len, reverse=True)
    long_count = len(lines) // 50
    with loader() as translator:
        translator.translate(sorted_lines[:long_count] + sorted_lines[long_count::10])
        start_time = time.perf_counter()
        translations = translator.translate(lines)
        seconds = time.perf_counter() - start_time
        return TranslationMeasurement(translations, seconds, get_peak_megabytes(translator.pid))
