"""Measures what `prepare` drops from a corpus, before and after bad pairs are planted in it.

    python benchmarks/cleaning.py --source_lang=en --target_lang=de \\
      --train_source=train.en --train_target=train.de --foreign=text.cs --foreign=text.fi

The planted pairs are a fifth of the result, with an equal number of each kind.
"""

import bisect
import json
import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from absl import app, flags

import morphnmt
from morphnmt.corpora.parallel import ParallelFiles, SentencePair
from morphnmt.formats.layout import DROPPED_PAIRS_FILE
from morphnmt.text.lines import read_lines

_SOURCE_LANG = flags.DEFINE_string("source_lang", None, "The source language.", required=True)
_TARGET_LANG = flags.DEFINE_string("target_lang", None, "The target language.", required=True)
_SOURCE = flags.DEFINE_string("train_source", None, "The source text.", required=True)
_TARGET = flags.DEFINE_string("train_target", None, "The target text.", required=True)
_FOREIGN = flags.DEFINE_multi_string("foreign", [], "Text in a third language. May repeat.")
_SEED = flags.DEFINE_integer("seed", 0, "The seed of the planted pairs.")

_PLANTED_FRACTION = 0.2
_NUMBER = re.compile(r"\d+")

Corruption = Callable[[str, str], SentencePair | None]
"""Returns a bad pair made from a source and a target, or None if it cannot."""


def build_corruptions(
    pairs: Sequence[SentencePair], foreign_lines: Sequence[str], rng: random.Random
) -> dict[str, Corruption]:
    """Returns the corruption of each kind. Only `length_ratio` makes the lengths implausible."""
    texts = [sorted(foreign_lines, key=len), sorted((source for source, _ in pairs), key=len)]

    def replace_language(source: str, target: str) -> SentencePair:
        lines = rng.choice([text for text in texts if text])
        index = bisect.bisect(lines, len(target), key=len) + rng.randint(-50, 50)
        return source, lines[min(max(index, 0), len(lines) - 1)]

    def change_length(source: str, target: str) -> SentencePair | None:
        if len(words := target.split()) < 8:
            return None
        if rng.random() < 0.5:
            return source, " ".join(words[: len(words) // 3])
        return " ".join(source.split()[: len(source.split()) // 3]), target

    def change_number(source: str, target: str) -> SentencePair | None:
        if not (matches := list(_NUMBER.finditer(target))):
            return None
        match = rng.choice(matches)
        number = str(rng.randrange(10 ** (len(match[0]) - 1), 10 ** len(match[0])))
        changed = target[: match.start()] + number + target[match.end() :]
        return (source, changed) if changed != target else None

    return {
        "duplicate": lambda source, target: (f"{source} ", target),
        "untranslated": lambda source, target: rng.choice([(source, source), (target, target)]),
        "wrong_language": replace_language,
        "length_ratio": change_length,
        "mismatched_numbers": change_number,
    }


def plant_pairs(
    pairs: Sequence[SentencePair], corruptions: dict[str, Corruption], rng: random.Random
) -> list[tuple[str, SentencePair]]:
    """Returns each pair with its kind, "" for the originals. A bad pair follows its original."""
    rows = [(float(index), "", pair) for index, pair in enumerate(pairs)]
    count = round(len(pairs) * _PLANTED_FRACTION / (1 - _PLANTED_FRACTION) / len(corruptions))
    for kind, corrupt in corruptions.items():
        expected_count = len(rows) + count
        while len(rows) < expected_count:
            index = rng.randrange(len(pairs))
            if pair := corrupt(*pairs[index]):
                rows.append((rng.uniform(index, len(pairs)), kind, pair))
    return [(kind, pair) for _, kind, pair in sorted(rows)]


def find_drop_reasons(pairs: Sequence[SentencePair]) -> dict[int, str]:
    """Runs `prepare` with default settings, and returns each dropped pair's reason, by index."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        train, dev = (ParallelFiles(directory / f"{x}.1", directory / f"{x}.2") for x in "td")
        train.write(pairs)
        dev.write([("development", "set")])
        morphnmt.prepare(
            source_lang=_SOURCE_LANG.value,
            target_lang=_TARGET_LANG.value,
            train_source=train.source,
            train_target=train.target,
            dev_source=dev.source,
            dev_target=dev.target,
            output_dir=directory / "data",
        )
        records = map(json.loads, read_lines(directory / "data" / DROPPED_PAIRS_FILE))
        return {record["pair"] - 1: record["reason"] for record in records}


def main(argv: list[str]) -> None:
    """Prints the dropped share of the corpus by reason, and of the planted pairs by kind."""
    pairs = list(ParallelFiles(Path(_SOURCE.value), Path(_TARGET.value)).read())
    counts = Counter(find_drop_reasons(pairs).values())
    print(f"Dropped from the {len(pairs):,} original pairs")
    for reason, count in [*counts.most_common(), ("all", counts.total())]:
        print(f"  {reason:20}{count:8,}{count / len(pairs):9.2%}")

    rng = random.Random(_SEED.value)
    foreign_lines = [line for path in _FOREIGN.value for line in read_lines(Path(path))]
    rows = plant_pairs(pairs, build_corruptions(pairs, foreign_lines, rng), rng)
    reasons = find_drop_reasons([pair for _, pair in rows])
    planted = Counter(kind for kind, _ in rows if kind)
    dropped = Counter(rows[index][0] for index in reasons if rows[index][0])
    planted["all"], dropped["all"] = planted.total(), dropped.total()
    print(f"Dropped from the {planted['all']:,} planted pairs")
    for kind, count in planted.items():
        print(f"  {kind:20}{dropped[kind]:8,}{dropped[kind] / count:9.2%}")
    print(f"Dropped from the original pairs beside them: {len(reasons) - dropped['all']:,}")


if __name__ == "__main__":
    app.run(main)
