"""Round trips and morphology on real corpora."""

import itertools
import json
import os
import re

import pytest

from morphnmt import Pipeline
from morphnmt.morphology import conllu
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter
from morphnmt.text.lines import normalize_line, read_parallel

from support.commands import run_command
from support.text_pipelines import prepare_pairs

TRAINING_PAIR_COUNT = 2000


def require_path(path):
    if not path.exists():
        pytest.skip(f"{path} does not exist")
    return path


def infer_language(path):
    """Returns the language of a file, or en if its name has no other."""
    if match := re.search(r"(?:\.|/)(de|cs|fi|ru|tr)(?:\.gz|_.*conllu\.gz)?$", str(path)):
        return match[1]
    return "de" if "german" in path.parent.name else "en"


def find_round_trip_failures(target_pipeline, lines):
    subwords = target_pipeline.subwords
    return [
        line
        for line, tokens in zip(
            lines, target_pipeline.encode_all(lines, subwords=False), strict=True
        )
        if target_pipeline.from_ids(subwords.to_ids(tokens)) != normalize_line(line)
        or target_pipeline.decode(
            tokens if target_pipeline.pretokenized else subwords.encode(tokens)
        )
        != normalize_line(line)
    ]


@pytest.mark.parametrize(
    ("gin_file", "target_language", "languages", "lines_per_file"),
    [
        ("bpe", "de", "en de cs", 500),
        ("unigram", "de", "en de cs", 300),
        ("pretokenized", "de", "en de cs", 300),
        ("segmentation", "de", "de", 1000),
        ("segmentation", "cs", "cs", 1000),
        ("segmentation_aggressive", "cs", "cs", 1000),
        ("lemma_tag", "de", "de", 200),
        ("lemma_tag", "cs", "cs", 200),
        ("segmentation", "ru", "ru", 300),
        ("segmentation_aggressive", "tr", "tr", 300),
        ("lemma_tag", "fi", "fi", 200),
        ("lemma_tag_factored", "ru", "ru", 200),
        ("lemma_tag_full", "tr", "tr", 200),
    ],
)
def test_lines_of_every_file_round_trip(
    tmp_path, corpora, gin_file, target_language, languages, lines_per_file
):
    """Checks the first lines of each file, or all of them if MORPHNMT_ALL_LINES is set."""
    flags = {"gin_file": gin_file, "target_lang": target_language, "vocab_size": 3000}
    pattern = "multi30k/train.{}" if target_language in ("de", "cs") else "mix/en-{1}.{0}.gz"
    names = [pattern.format(side, target_language) for side in ("en", target_language)]
    pairs = read_parallel(*(require_path(corpora / name) for name in names))
    directory = prepare_pairs(tmp_path, list(itertools.islice(pairs, TRAINING_PAIR_COUNT)), **flags)
    target_pipeline = Pipeline.load(directory).target
    max_lines = None if os.environ.get("MORPHNMT_ALL_LINES") else lines_per_file
    line_count = 0
    for path in sorted(corpora.rglob("*")):
        if path.is_file() and infer_language(path) in languages:
            lines = list(itertools.islice(conllu.read_text(path), max_lines))
            assert find_round_trip_failures(target_pipeline, lines) == [], path
            line_count += len(lines)
    assert line_count >= 3 * lines_per_file  # Multi30k has three files per language.


def test_german_stems_match_snowball_reference(corpora):
    directory = require_path(corpora / "oracles" / "snowball-german")
    folding_table = str.maketrans({"ä": "a", "ö": "o", "ü": "u", "ß": "ss"})
    splitter = SuffixSplitter("de")
    pairs = list(read_parallel(directory / "voc.txt", directory / "output.txt"))
    for word, expected in pairs:
        for form in (word, word.capitalize()):
            assert splitter.encode(form).split()[0].lower().translate(folding_table) == expected
    assert len(pairs) > 35_000


def test_segmentation_reduces_german_word_types_and_keeps_the_same_pairs(tmp_path, corpora):
    flags = {
        "source_lang": "en",
        "target_lang": "de",
        "train_source": require_path(corpora / "mix" / "en-de.en.gz"),
        "train_target": corpora / "mix" / "en-de.de.gz",
        "dev_source": corpora / "multi30k" / "val.en",
        "dev_target": corpora / "multi30k" / "val.de",
        "workers": 1,
    }
    summaries = []
    for name in ("bpe", "segmentation"):
        run_command("prepare", **flags, output_dir=tmp_path / name, representation=name)
        summaries.append(json.loads((tmp_path / name / "summary.json").read_text()))
    baseline, segmented = summaries
    assert segmented["pairs_dropped"] == baseline["pairs_dropped"]
    assert segmented["word_types"]["target"] <= 0.45 * baseline["word_types"]["target"]
