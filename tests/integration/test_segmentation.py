"""Linguistic segmentation, from `prepare` to `encode` and `decode`."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphnmt import Pipeline, UserError
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.morphology.segmentation import languages
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter
from morphnmt.text.lines import normalize_line

from support.files import read_directory, write_lines
from support.text_pipelines import (
    EDGE_CASE_LINES,
    TEXT_STRATEGY,
    compute_round_trips,
    prepare_pairs,
    run_filter,
)

COMPOUND_PART_LINES = [
    "die zier Fisch Grenze Wert Jahr Wechsel Patient relevant Raub Gegenstand",
    "die Nebenerwerb Land Wirt Jahre Quecksilber",
]
PAPER_EXAMPLES = {
    "wirtschaftlichen": "wirtschaft $$lich $$en",
    "Fisch Fische Fisches Fischs": "Fisch Fisch $$e Fisch $$es Fisch $$s",
    "Fischen": "Fisch $$en",
    "Tagen": "Tag $$en",
    "Zierfischen": "#U zier @@ Fisch $$en",
    "Ziergegenstand": "#U zier @@ Gegenstand",
    "Jahreswechsel": "#U Jahr @es@ Wechsel",
    "patientenrelevanten": "#L Patient @en@ relevant $$en",
    "Nebenerwerbslandwirte": "#U Nebenerwerb @s@ Land @@ Wirt $$e",
    "EU-Kommission möchte die Grenzwerte für Quecksilber in großen Raubfischen verdoppeln": (
        "EU @-@ Kommission möcht $$e die #U Grenz @@ Wert $$e für Quecksilb $$er in groß $$en "
        "#U Raub @@ Fisch $$en verdoppeln"
    ),
}


def prepare_targets(directory, lines, **flags):
    pairs = [("The fishes", line) for line in lines]
    return prepare_pairs(directory, pairs, representation="segmentation", **flags)


@pytest.fixture(scope="module")
def german_directory(tmp_path_factory):
    return prepare_targets(tmp_path_factory.mktemp("german"), COMPOUND_PART_LINES * 3)


@pytest.fixture(scope="module")
def german_pipeline(german_directory):
    return Pipeline.load(german_directory).target


@pytest.fixture(scope="module", params=["segmentation", "segmentation_aggressive"])
def czech_gin_file(request):
    return request.param


@pytest.fixture(scope="module")
def czech_pipeline(czech_gin_file, tmp_path_factory):
    flags = {"target_lang": "cs", "gin_file": czech_gin_file}
    directory = prepare_targets(tmp_path_factory.mktemp("czech"), ["Malí psi běží"], **flags)
    return Pipeline.load(directory).target


def test_commands_reproduce_paper_examples(german_directory):
    flags = {"dir": german_directory, "side": "target"}
    text = "".join(f"Die {words}\n" for words in PAPER_EXAMPLES)
    encoded = run_filter("encode", "--nosubwords", **flags, stdin=text)
    actual = [line.split(" ", 1)[1] for line in encoded.splitlines()]
    assert actual == list(PAPER_EXAMPLES.values())
    assert run_filter("decode", **flags, stdin=encoded) == text


def test_paper_example_with_subwords_decodes(german_pipeline):
    tokens = "#U Neben## erwerb @s@ Land @@ Wir## t $$e"
    assert german_pipeline.decode(tokens) == "Nebenerwerbslandwirte"


def test_each_marker_has_one_id_and_is_never_merged(german_pipeline):
    markers = german_pipeline.subwords.markers
    assert {"$$lichkeit", "$$ses", "@@", "@zu@", "@ungs@", "#U", "#L", "@-@"} <= markers
    assert {len(german_pipeline.subwords.to_ids(marker)) for marker in markers} == {1}
    assert {
        piece[1:] for piece in german_pipeline.subwords.pieces if re.search("[@$#]", piece)
    } == markers
    assert len(german_pipeline.to_ids("Jahreswechsels")) == len(
        ["#U", "Jahr", "@es@", "Wechsel", "$$s"]
    )


def test_czech_has_only_the_suffix_rules_that_gin_selects(czech_pipeline, czech_gin_file):
    expected = SuffixSplitter("cs", aggressive=czech_gin_file == "segmentation_aggressive")
    assert czech_pipeline.morphology_stages == [expected]


@settings(max_examples=500)
@given(st.one_of(TEXT_STRATEGY, st.sampled_from(EDGE_CASE_LINES), st.text("aeěíůmchovkt MÍ")))
def test_czech_round_trip_equals_normalization(czech_pipeline, text):
    assert compute_round_trips(czech_pipeline, text) == {normalize_line(text)}


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("$$en Fisch", "En Fisch"),
        ("der #U Jahr @es@", "Der Jahr"),
        ("der Fisch #U", "Der Fisch"),
        ("@@ @s@ der @@ @@ Wert", "Derwert"),
        ("der #U #L Grenz @@ Wert $$e $$en", "Der grenzwerteen"),
        ("der Grenz @@ Wert", "Der Grenzwert"),
        ("der #U $$en #L @. @s@ Wert", "Deren. Wert"),
        ("der Jahr @es@ #U Wert @@ @.", "Der Jahr Wert."),
        ("#keep $$en #keep @@ Wert", "en Wert"),
        ("der Fisch## $$en## #U## zier", "Der Fischen Zier"),
    ],
)
def test_malformed_tokens_decode_to_plain_text(german_pipeline, tokens, expected):
    assert german_pipeline.decode(tokens) == expected


def test_decoded_text_has_no_markers(german_pipeline):
    subwords = german_pipeline.subwords
    word_ids = [index for index, piece in enumerate(subwords.pieces) if piece.lstrip("▁").isalpha()]
    marker_ids = list(map(subwords.get_marker_id, sorted(subwords.markers)))
    common_ids = list(map(subwords.get_marker_id, ("#U", "#L", "#keep", "@@", "@-@")))

    @settings(max_examples=500)
    @given(st.lists(st.one_of(*map(st.sampled_from, (word_ids, marker_ids, common_ids)))))
    def check_decoded_text(ids):
        assert not re.search("[@$#]", german_pipeline.from_ids(ids))

    check_decoded_text()


def test_english_has_only_the_shared_stages(german_directory):
    english_pipeline = Pipeline.load(german_directory).source
    assert english_pipeline.encode("Well-known fishes", subwords=False) == "Well @-@ known fishes"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            {"source_lang": "ja", "target_lang": "ko"},
            "no suffix rules or stemmer for ja or ko; the supported languages are ar, ca, cs",
        ),
        ({"gin_file": "segmentation_aggressive"}, "no aggressive suffix rules for de"),
    ],
)
def test_prepare_rejects_languages_without_rules(tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        prepare_targets(tmp_path, ["Talo"], **flags)


@pytest.mark.parametrize("gin_file", ["segmentation", "segmentation_aggressive"])
def test_saved_pipeline_detaches_the_endings_of_a_stemmer(tmp_path, gin_file):
    lines = [f"Bu {stem}ler, {stem}den" for stem in ("ev", "göz", "el", "köy", "gül")]
    pipeline = Pipeline.load(prepare_targets(tmp_path, lines, target_lang="tr", gin_file=gin_file))
    assert pipeline.target.encode("Bu işlerden", subwords=False) == "Bu iş $$ler $$den"
    assert {"$$ler", "$$den"} <= pipeline.subwords.markers
    assert pipeline.source.morphology_stages == []
    assert pipeline.target.decode("iş $$ler", subwords=False) == "İşler"
    for line in [*lines, *EDGE_CASE_LINES, "İşlerden ILIK $$ler"]:
        assert compute_round_trips(pipeline.target, line) == {normalize_line(line)}


def test_one_module_adds_a_language(tmp_path, monkeypatch):
    code = """
from morphnmt.morphology.segmentation.rules import LanguageRules, SuffixStep, chain_steps
RULES = LanguageRules(chain_steps(SuffixStep("ssa sta lla"), SuffixStep("i")))
"""
    write_lines(tmp_path / "fi.py", [code])
    monkeypatch.setattr(languages, "__path__", [*languages.__path__, str(tmp_path)])
    finnish_pipeline = Pipeline.load(prepare_targets(tmp_path, ["Talo"], target_lang="fi")).target
    assert finnish_pipeline.encode("Taloissa") == "Talo $$i $$ssa"


def test_monolingual_text_affects_only_compound_frequencies(tmp_path):
    paths = [write_lines(tmp_path / name, ["Die Gärten, ein Zaun."]) for name in ("a", "b")]
    line = "Der Gärtenzaun"
    baseline = prepare_targets(tmp_path / "baseline", [line])
    extended = prepare_targets(tmp_path / "extended", [line], monolingual_target=paths)
    assert Pipeline.load(baseline).target.encode(line, subwords=False) == "Der Gärtenzaun"
    assert Pipeline.load(extended).target.encode(line, subwords=False) == "Der #U Gärt @en@ Zaun"
    assert DataDirectory.open(extended).shard_sizes == [1]
    with pytest.raises(UserError, match=r"monolingual.* en\b"):
        prepare_targets(tmp_path / "source", [line], monolingual_source=paths)


def test_reuse_keeps_the_compound_model(tmp_path, german_directory, german_pipeline):
    directory = prepare_targets(tmp_path, ["Jahreswechsel"] * 50, reuse=german_directory)
    assert read_directory(directory / "pipeline") == read_directory(german_directory / "pipeline")
    ids = next(iter(DataDirectory.open(directory).read_shard(0).target))
    assert german_pipeline.subwords.from_ids(ids) == "#U Jahr @es@ Wechsel"
