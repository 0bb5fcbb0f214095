"""What `prepare` drops, holds out and refuses."""

import json
import random
from collections import Counter

import pytest

import morphnmt
from morphnmt import UserError
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.preprocessing import chunks

from support.corpus_files import write_tmx
from support.files import read_dropped_pairs, write_corpus, write_lines
from support.text_pipelines import decode_shards

DEV_PAIRS = [("The train leaves at noon.", "Der Zug fährt mittags ab.")]
GOOD_PAIR = ("The bridge was opened in 1987.", "Die Brücke wurde 1987 eröffnet.")
BAD_PAIRS = {
    "duplicate": ("The  bridge was opened in 1987. ", GOOD_PAIR[1]),
    "in_dev": ("THE TRAIN LEAVES AT NOON", "Mittags geht der Zug."),
    "untranslated": ("Open the settings menu.", "open the Settings menu"),
    "length_ratio": ("Yes.", "Der Ausschuss hat den Bericht nach langer Debatte angenommen."),
    "wrong_language": ("We walked home together.", "Šli jsme společně domů přes řeku."),
    "mismatched_numbers": ("The tower is 87 metres high.", "Der Turm ist 45 Meter hoch."),
}


def run_prepare(directory, train, dev=DEV_PAIRS, **arguments):
    """Prepares the pairs into `directory / "data"`, without a dev set if `dev` is None."""
    flags = write_corpus(directory, train, dev or [])
    if dev is None:
        del flags["dev_source"], flags["dev_target"]
    return morphnmt.prepare(**flags | arguments, output_dir=directory / "data", workers=1)


@pytest.fixture(scope="module")
def pairs(corpus):
    """Distinct pairs of one to four sentences, whose lengths vary as those of real text do."""
    rng = random.Random(0)
    groups = (rng.sample(corpus.train, rng.randint(1, 4)) for _ in range(1100))
    joined = (tuple(map(" ".join, zip(*group, strict=True))) for group in groups)
    return list(dict(joined).items())[:1000]


def shift_targets(pairs, start, stop):
    """Moves the targets in `start:stop` down by one line, and the last of them to `start`."""
    sources, targets = map(list, zip(*pairs, strict=True))
    targets[start:stop] = [targets[stop - 1], *targets[start : stop - 1]]
    return list(zip(sources, targets, strict=True))


def test_each_bad_pair_is_dropped_counted_and_listed(tmp_path, pairs):
    good_pairs = [*pairs[:200], GOOD_PAIR]
    summary = run_prepare(tmp_path, [*good_pairs, *BAD_PAIRS.values(), ("", "Leer"), ("", "Leer")])
    assert summary.dropped_pair_counts == dict.fromkeys(BAD_PAIRS, 1) | {"empty": 2}
    assert Counter(decode_shards(tmp_path / "data")) == Counter(good_pairs)
    assert read_dropped_pairs(tmp_path / "data")[:6] == [
        {"reason": reason, "corpus": 1, "pair": number, "source": " ".join(x.split()), "target": y}
        for number, (reason, (x, y)) in enumerate(BAD_PAIRS.items(), 202)
    ]


@pytest.mark.parametrize("reason", BAD_PAIRS)
def test_gin_switches_off_one_filter(tmp_path, pairs, reason):
    binding = f"Cleaning.{reason}={None if reason == 'length_ratio' else False}"
    bad_pairs = BAD_PAIRS | {"untranslated": ("Garmisch", "Garmisch")}
    train = [*pairs[:100], GOOD_PAIR, *bad_pairs.values()]
    summary = run_prepare(tmp_path, train, gin_bindings=binding)
    assert summary.dropped_pair_counts.keys() == BAD_PAIRS.keys() - {reason}
    manifest = json.loads((tmp_path / "data" / "manifest.json").read_bytes())
    assert [name for name, value in manifest["cleaning"].items() if not value] == [reason]


@pytest.mark.parametrize("gin_file", ["no_cleaning", "papers_filters"])
def test_shipped_files_switch_off_all_cleaning(tmp_path, corpus, gin_file):
    train = [*shift_targets(corpus.train[:200], 0, 200), GOOD_PAIR, *BAD_PAIRS.values()]
    assert run_prepare(tmp_path, train, gin_file=gin_file).dropped_pair_counts == {}


def test_dropped_pairs_are_numbered_within_their_corpus(tmp_path, pairs, monkeypatch):
    monkeypatch.setattr(chunks, "_PAIRS_PER_CHUNK", 7)
    long_pair = ("A dog, " * 70 + "runs", "Ein Hund, " * 70 + "rennt")
    first = write_corpus(tmp_path / "first", pairs[:30], DEV_PAIRS)
    second = write_corpus(tmp_path / "second", [*pairs[30:50], pairs[3], long_pair], [])
    paths = {name: [first[name], second[name]] for name in ("train_source", "train_target")}
    morphnmt.prepare(**first | paths, output_dir=tmp_path / "data", workers=1)
    assert [tuple(record.values()) for record in read_dropped_pairs(tmp_path / "data")] == [
        ("duplicate", 2, 21, *pairs[3]),
        ("too_many_tokens", 2, 22, *long_pair),
    ]


def test_held_out_dev_set_is_clean_and_disjoint_from_training(tmp_path, pairs):
    variants = [(source, f"{target} Ja.") for source, target in pairs[:300]]
    copies = [(source, source) for source, _ in pairs[300:600]]
    summary = run_prepare(tmp_path, [*pairs, *variants, *copies, *pairs], None, dev_size=100)
    dev_pairs = DataDirectory.open(tmp_path / "data").dev_text
    assert summary.dev_pair_count == summary.dropped_pair_counts["held_out"] == 100
    assert len(set(dev_pairs) & {*pairs, *variants}) == 100
    for dev_lines, train_lines in zip(
        zip(*dev_pairs, strict=True),
        zip(*decode_shards(tmp_path / "data"), strict=True),
        strict=True,
    ):
        assert not set(dev_lines) & set(train_lines)


def test_held_out_dev_set_depends_on_the_seed_but_not_on_the_order(tmp_path, pairs):
    def hold_out(name, train, **arguments):
        run_prepare(tmp_path / name, train, None, **arguments)
        return DataDirectory.open(tmp_path / name / "data").dev_text

    expected = hold_out("default", pairs)
    assert len(expected) == 50
    assert hold_out("reversed", pairs[::-1] * 2) == expected
    assert len(set(hold_out("seed", pairs, gin_bindings="Sharding.seed=1")) & set(expected)) < 15


def test_default_dev_size_counts_only_clean_pairs(tmp_path, pairs):
    long_pairs = [(f"{'a ' * 200}{x}", f"{'b ' * 200}{y}") for x, y in pairs[400:600]]
    run_prepare(tmp_path, [*pairs[:100], *((x, x) for x, _ in pairs[100:400]), *long_pairs], None)
    dev_pairs = DataDirectory.open(tmp_path / "data").dev_text
    assert len(dev_pairs) == 5 and set(dev_pairs) <= set(pairs[:100])


def test_excluded_test_sets_leave_the_training_and_the_dev_set(tmp_path, pairs):
    test_sets = [
        write_tmx(tmp_path / "test.tmx", [(source, "Anders.") for source, _ in pairs[:40]]),
        write_lines(tmp_path / "test.de", [f"{target}\r" for _, target in pairs[40:80]]),
    ]
    summary = run_prepare(tmp_path, pairs[:100], None, exclude=test_sets, dev_size=5)
    assert summary.dropped_pair_counts == {"excluded": 80, "held_out": 5}


def test_untranslated_file_among_several_is_dropped(tmp_path, pairs):
    memory = write_tmx(tmp_path / "names.tmx", [(source, source) for source, _ in pairs[:20]])
    summary = morphnmt.prepare(
        **write_corpus(tmp_path, pairs[20:60], DEV_PAIRS),
        train=memory,
        output_dir=tmp_path / "data",
    )
    assert summary.dropped_pair_counts == {"untranslated": 20}


def test_variants_of_one_language_may_rarely_differ(tmp_path, pairs):
    train = [*((source, source) for source, _ in pairs[:100]), ("The color.", "The colour.")]
    assert run_prepare(tmp_path, train, target_lang="en-GB").kept_pair_count == 101


def test_dev_size_above_the_corpus_is_refused(tmp_path, pairs):
    with pytest.raises(UserError, match="cannot hold out dev_size=21 pairs: only 20 of 20"):
        run_prepare(tmp_path, pairs[:20], None, dev_size=21)


@pytest.mark.parametrize("start", [0, 437])
def test_shifted_corpus_is_refused_with_its_line(tmp_path, pairs, start):
    with pytest.raises(UserError, match=r"train.target: .* the target has 1 extra line") as error:
        run_prepare(tmp_path, shift_targets(pairs, start, len(pairs)))
    assert abs(int(str(error.value).split("about line ")[1].split(",")[0]) - start - 1) <= 2
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("last_lines", [[], [""]])
def test_header_on_one_side_is_refused(tmp_path, pairs, last_lines):
    sources, targets = zip(*pairs[:40], strict=True)
    files = {
        "train_source": write_lines(tmp_path / "en", ["English", *sources]),
        "train_target": write_lines(tmp_path / "de", [*targets, *last_lines]),
    }
    with pytest.raises(UserError, match=r"from about line [12], the source has 1 extra line"):
        run_prepare(tmp_path, [], **files)


def test_short_misaligned_section_is_dropped(tmp_path, pairs):
    run_prepare(tmp_path, shift_targets(pairs, 300, 400), None)
    records = read_dropped_pairs(tmp_path / "data")
    assert [x["pair"] for x in records if x["reason"] == "misaligned"] == list(range(301, 401))
    data = DataDirectory.open(tmp_path / "data")
    assert {*data.dev_text, *decode_shards(data.path)} <= set(pairs)


@pytest.mark.parametrize("split", ["train", "dev"])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((0, 0), "the source and the target are the same text"),
        ((1, 0), "the source is mostly in the language de, not en; swap the sides"),
    ],
)
def test_wrong_side_is_refused(tmp_path, pairs, split, columns, message):
    splits = {"train": pairs[:100], "dev": pairs[100:130]}
    splits[split] = [(pair[columns[0]], pair[columns[1]]) for pair in splits[split]]
    with pytest.raises(UserError, match=f"{split}.target: {message}"):
        run_prepare(tmp_path, **splits)


def test_wrong_language_code_is_refused(tmp_path, pairs):
    with pytest.raises(UserError, match="target is mostly in the language de, not fr; correct"):
        run_prepare(tmp_path, pairs[:100], target_lang="fr")


@pytest.mark.parametrize(("source_lang", "target_lang"), [("src", "trg"), ("en", "gsw")])
def test_languages_that_the_detector_lacks_keep_their_pairs(
    tmp_path, pairs, source_lang, target_lang
):
    summary = run_prepare(tmp_path, pairs, source_lang=source_lang, target_lang=target_lang)
    assert summary.dropped_pair_counts == {}
