"""Inputs and helpers for testing text pipelines."""

import contextlib
import io
from unittest import mock

from hypothesis import strategies as st

from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.storage.arguments import list_strings

from support.commands import run_command
from support.files import write_corpus

MARKER_LIKE_LINES = [
    *("a@@ b", "@@", "@", "x ## y", "Wir## t", "##", "$$en", "#U", "@-@", "a @-@ b", "@s@"),
    *("<+NN><Sg>", "</s>", "<unk>", "<pad>", "<0x41>", "▁", "a▁b", "▅", "⁇", "\0"),
    *("[X]", "[APPR-Dat] in", "Raub<NN>Fisch", "<NN>", "Hunde|<+NN><Pl>|Hund", "a=b<V>"),
    *("#keep", "#keep Haus", "#L", "#U Haus @@ Tür", "Hund $$e", "$$", "&at;", "@&at;@"),
]
EDGE_CASE_LINES = [
    *MARKER_LIKE_LINES,
    *("Er sagte: „Geh!“ Dann ging er.", "Řekl: „Ano.“", "“Go!” she said.", "AT&T", "&amp;", "a|b"),
    *("EU-Staaten zahlen.", "iPhone kaufen", "klein beginnt es", "„Der Hund schläft“"),
    *("STRASSE", "ẞ", "İ", "ß", "ǆ", "ŉ", "5 m²", "½", "ﬁ", "3,5 1.000. .5"),
    *("McDonalds", "LehrerInnen", "UNESCO-Welterbes", "GartenHaus", "GARTENHÄUSER", "Ergebniße"),
    *("日本語 हिन्दी 👩‍👩‍👧", "ab" * 2500, ""),
]
_WORD_FRAGMENTS = [
    *("Der", "der", "Garten", "garten", "Haus", "haus", "HAUS", "tür"),
    *("s", "en", "ß", "İ", "ého"),
]
TEXT_STRATEGY = st.lists(
    st.one_of(
        st.text(max_size=6),
        st.sampled_from([*MARKER_LIKE_LINES, "\u0308"]),
        st.sampled_from(_WORD_FRAGMENTS),
        st.just(" "),
    )
).map("".join)

# Table 1 of Weller-Di Marco, Huck and Fraser (2022).
PAPER_SENTENCE = (
    "Die EU-Kommission will die Grenzen für Quecksilber in großen Raubfischen verdoppeln."
)
VERB_SENTENCE = "Er versucht, die Tür aufzumachen, denn sie hat den größeren Hund gesehen."
COMPOUND_SENTENCE = "Wir kennen die Planetenbewegungen und die Spitze des Turms."
GERMAN_SENTENCES = [PAPER_SENTENCE, VERB_SENTENCE, COMPOUND_SENTENCE]


def compute_round_trips(language_pipeline, text):
    """Returns the set of results of round trips through subwords, words and ids."""
    return {
        language_pipeline.decode(language_pipeline.encode(text)),
        language_pipeline.decode(language_pipeline.encode(text, subwords=False), subwords=False),
        language_pipeline.from_ids(language_pipeline.to_ids(text)),
    }


def prepare_pairs(directory, pairs, **flags):
    """Prepares all `pairs`, by default as English-German. Returns the data directory."""
    flags = write_corpus(directory, pairs, pairs[:3]) | flags
    flags["gin_file"] = ["no_cleaning", *list_strings(flags.get("gin_file", []))]
    run_command("prepare", **flags, output_dir=directory / "data")
    return directory / "data"


def decode_shards(directory):
    """Returns the training pairs in `directory` as text, in stored order."""
    data = DataDirectory.open(directory)
    return [
        (data.pipeline.source.from_ids(source), data.pipeline.target.from_ids(target))
        for shard in map(data.read_shard, range(len(data.shards)))
        for source, target in zip(shard.source, shard.target, strict=True)
    ]


def run_filter(command, *operands, stdin, **flags):
    """Runs a command in this process with the string `stdin`. Returns its standard output."""
    stdout = io.TextIOWrapper(io.BytesIO())
    with (
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        contextlib.redirect_stdout(stdout),
    ):
        run_command(command, *operands, **flags)
    return stdout.buffer.getvalue().decode()
