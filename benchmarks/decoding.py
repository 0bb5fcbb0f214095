"""Measures throughput and latency on newstest2016, against CTranslate2 with the same weights."""

import statistics
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from absl import flags
from processes import call_in_subprocess
from results import MORPHNMT_LABEL, ResultRow
from translators import (
    TranslatorLoader,
    load_ctranslate2,
    load_morphnmt,
    measure_translation,
    write_vmap,
)
from workdir import Workdir

from morphnmt.preprocessing.workers import count_cores
from morphnmt.settings import check_choice

_OPTIONS_BY_SETTING: dict[str, dict[str, Any]] = {
    "default": {},
    "exact": {"precision": "float32", "shortlist": False, "pruning": False},
    "bfloat16": {"precision": "bfloat16"},
    "int8": {"precision": "int8"},
}
_PEER_OPTIONS_BY_SETTING: dict[str, dict[str, Any]] = {
    "float32": {"compute_type": "float32"},
    "float32+shortlist": {"compute_type": "float32", "use_vmap": True},
    "int8+shortlist": {"compute_type": "int8", "use_vmap": True},
}
_DEFAULT_SETTING = "default"
_SETTINGS = flags.DEFINE_list(
    "settings", list(_OPTIONS_BY_SETTING), "The morphnmt settings to time in addition to default."
)

_BLEU_MARGIN = 0.3
_BATCH_SIZES = (8, 16, 32, 64)
_TUNING_LINE_COUNT = 512
_LATENCY_LINE_COUNT = 50


def benchmark_throughput(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the time, BLEU and memory of each of --settings and of CTranslate2."""
    for setting in _SETTINGS.value:
        check_choice("--settings", setting, _OPTIONS_BY_SETTING)
    model, lines = workdir.get_decoding_model(), workdir.read_corpus_lines("mix", "test")
    export_directory = workdir.export_model(model)
    loaders: dict[str, TranslatorLoader] = {
        f"{MORPHNMT_LABEL} {x}": partial(load_morphnmt, model, lines, **_OPTIONS_BY_SETTING[x])
        for x in (_DEFAULT_SETTING, *_SETTINGS.value)
    }
    write_vmap(model, export_directory)
    peer_loaders = {
        f"CTranslate2 {name}": _tune_ctranslate2(workdir, export_directory, options)
        for name, options in _PEER_OPTIONS_BY_SETTING.items()
    }
    name, seconds, bleu = "Decoding newstest2016", {}, {}
    for label, loader in (loaders | peer_loaders).items():
        measurement = call_in_subprocess(measure_translation, loader, lines)
        seconds[label] = measurement.seconds
        bleu[label] = workdir.compute_test_bleu("mix", measurement.translations)
        yield ResultRow(
            f"{name}, {label}",
            {"seconds": seconds[label], "BLEU": bleu[label], "peak MB": measurement.peak_megabytes},
        )

    default_label = f"{MORPHNMT_LABEL} {_DEFAULT_SETTING}"
    accurate_labels = [x for x in loaders if bleu[x] >= bleu[default_label] - _BLEU_MARGIN]
    fastest_label = min(accurate_labels, key=seconds.__getitem__)
    comparisons = {
        "default settings": (default_label, "CTranslate2 float32", 2.5),
        f"fastest setting within {_BLEU_MARGIN} BLEU": (
            fastest_label,
            min(peer_loaders, key=seconds.__getitem__),
            2,
        ),
    }
    for description, (*labels, target_speedup) in comparisons.items():
        values = {label: seconds[label] for label in labels}
        yield ResultRow.from_costs(f"{name}, {description}, seconds", values, target_speedup)


def _tune_ctranslate2(
    workdir: Workdir, export_directory: Path, options: dict[str, Any]
) -> TranslatorLoader:
    """Returns a loader with one thread per batch, and the fastest batch size on the dev set."""
    options = {**options, "inter_threads": count_cores(), "intra_threads": 1}
    loaders = [partial(load_ctranslate2, export_directory, x, **options) for x in _BATCH_SIZES]
    lines = workdir.read_corpus_lines("mix", "dev")[:_TUNING_LINE_COUNT]
    return min(loaders, key=lambda x: call_in_subprocess(measure_translation, x, lines).seconds)


def benchmark_latency(workdir: Workdir) -> Iterator[ResultRow]:
    """Yields the median time to translate a single sentence with a loaded model."""
    model, test_lines = workdir.get_decoding_model(), workdir.read_corpus_lines("mix", "test")
    lines = test_lines[:: max(1, len(test_lines) // _LATENCY_LINE_COUNT)]
    peer_loader = partial(load_ctranslate2, workdir.export_model(model), compute_type="float32")
    values = {
        MORPHNMT_LABEL: call_in_subprocess(_measure_latency, partial(load_morphnmt, model), lines),
        "CTranslate2 float32": min(
            call_in_subprocess(_measure_latency, partial(peer_loader, intra_threads=count), lines)
            for count in {1, count_cores()}
        ),
    }
    yield ResultRow.from_costs("One sentence of newstest2016, model loaded, median ms", values, 1.2)


def _measure_latency(loader: TranslatorLoader, lines: list[str]) -> float:
    """Returns the median milliseconds per line, after one warm-up pass over `lines`."""
    with loader() as translator:
        calls = [partial(translator.translate, [line]) for line in lines]
        for call in calls:
            call()
        return 1000 * statistics.median(timeit.timeit(call, number=1) for call in calls)
