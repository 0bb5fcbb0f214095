"""Measures translation with glossaries: terms present, their forms, BLEU and speed.

Without --glossary, each dev sentence of --data_dir, which must be lemma-tag, gets a glossary of
the rare nouns and adjectives in its reference. docs/benchmarks.md has the commands.
"""

import functools
import itertools
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from absl import app, flags, logging

from morphnmt import Glossary, Term, Translator
from morphnmt.evaluation.scores import Scorer
from morphnmt.evaluation.terminology import TermCounter, format_term_analysis
from morphnmt.formats.sequences import SequencePairs
from morphnmt.glossary.english import list_singulars
from morphnmt.input_pipeline.data_directory import DataDirectory
from morphnmt.input_pipeline.word_alignment import WordFinder, align_words
from morphnmt.morphology.features import get_word_class
from morphnmt.text.lines import read_lines

_MODEL_DIRS = flags.DEFINE_multi_string("model_dir", None, "A model to measure.", required=True)
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The data from which to build glossaries.")
_GLOSSARY = flags.DEFINE_string("glossary", "", "A glossary for --source and --reference.")
_SOURCE = flags.DEFINE_string("source", "", "The text to translate with --glossary.")
_REFERENCE = flags.DEFINE_string("reference", "", "The reference for --source.")
_LINE_COUNT = flags.DEFINE_integer("lines", None, "The number of lines to use. Default: all.")
_ENTRY_COUNT = flags.DEFINE_integer("entries", 0, "Time --glossary, extended to this size.")

_MAX_TRAINING_COUNT = 10
_REPETITION_COUNT = 3


def extract_terms(data: DataDirectory) -> tuple[list[list[Term]], set[str]]:
    """Returns the terms of each dev pair, and the targets whose lemma training never saw."""
    pipeline, dev, train = data.pipeline, data.read_dev_set().ids, data.read_shard(0)
    to_tokens = pipeline.subwords.from_ids
    counts = Counter(x.lower() for ids in train.target for x in to_tokens(ids).split())
    pairs = SequencePairs.concatenate([dev, train])
    words = WordFinder(pipeline.target).find_words(pairs.target)
    links = align_words(WordFinder(pipeline.source).find_words(pairs.source), words)
    sources, targets = list(dev.source), list(dev.target)
    terms: list[dict[str, Term]] = [{} for _ in sources]
    for index, source_start, source_end in zip(*links, strict=True):
        if (line := words.sentences[index]) >= len(dev):
            break
        tag, _, lemma = to_tokens(targets[line][words.starts[index] : words.ends[index]]).partition(
            " "
        )
        if (
            lemma
            and get_word_class(tag) & {"NOUN", "ADJ"}
            and counts[lemma.lower()] <= _MAX_TRAINING_COUNT
        ):
            source = to_tokens(sources[line][source_start:source_end]).lower()
            singulars = (
                x
                for x in list_singulars(source)
                if x.split()[-1] in pipeline.source.lowercase_words
            )
            source = next(singulars, source)
            terms[line].setdefault(source, Term(source, lemma))
    lists = [list(line_terms.values()) for line_terms in terms]
    return lists, {x.target for x in itertools.chain(*lists) if not counts[x.target.lower()]}


def generate_rows(sources: list[str], count: int) -> Iterator[str]:
    """Yields glossary rows that start with a word of `sources`, and that never match."""
    rng = random.Random(0)
    words = sorted({word.lower() for line in sources for word in line.split() if word.isalpha()})
    for _ in range(count):
        name = "".join(rng.choices("abcdefghiklmnoprstu", k=10))
        yield " ".join([*rng.sample(words, rng.randrange(3)), name]) + f"\t{name.title()}"


def measure_seconds(function: Callable[[], object]) -> float:
    """Returns the duration of one call."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def print_speed(translator: Translator, sources: list[str]) -> None:
    """Times loading, and translation with a newly loaded glossary, after compilation."""
    rows = list(read_lines(Path(_GLOSSARY.value)))
    rows += generate_rows(sources, _ENTRY_COUNT.value - len(rows))
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "glossary.tsv")).write_text("\n".join(rows))
        load_glossary = functools.partial(Glossary.load, path, *translator.pipeline.languages)
        times = [
            (
                measure_seconds(load_glossary),
                measure_seconds(functools.partial(translator.translate, sources)),
                measure_seconds(
                    functools.partial(translator.translate, sources, glossary=load_glossary())
                ),
            )
            for _ in range(_REPETITION_COUNT)
        ]
    loading, without, with_glossary = map(statistics.median, zip(*times, strict=True))
    print(f"  {len(rows):,} entries load in {loading:.2f} s")
    print(f"  {with_glossary:.2f} s against {without:.2f} s: {with_glossary / without:.2f} ×")


def main(_: list[str]) -> None:
    """Prints the figures of each model."""
    logging.set_verbosity(logging.WARNING)
    translators = list(map(Translator.load, _MODEL_DIRS.value))
    languages, unseen_targets = translators[0].pipeline.languages, set[str]()
    if _GLOSSARY.value:
        sources, references = (list(read_lines(Path(x.value))) for x in (_SOURCE, _REFERENCE))
        glossaries = [Glossary.load(_GLOSSARY.value, *languages)] * len(sources)
    else:
        data = DataDirectory.open(Path(_DATA_DIR.value))
        sources, references = map(list, zip(*data.dev_text, strict=True))
        terms, unseen_targets = extract_terms(data)
        glossaries = [Glossary(line_terms, *languages) for line_terms in terms]
    subset = slice(_LINE_COUNT.value)
    sources, references, glossaries = sources[subset], references[subset], glossaries[subset]
    matches = list(map(Glossary.find_terms, glossaries, sources))
    subsets = {"all terms": matches}
    if unseen_targets:
        subsets["unseen terms"] = [
            [x for x in xs if x.term.target in unseen_targets] for xs in matches
        ]
    counter, scorer = TermCounter(languages[1]), Scorer([references])
    print(f"{sum(map(bool, matches)):,} of {len(sources):,} lines have a term")
    for model_dir, translator in zip(_MODEL_DIRS.value, translators, strict=True):
        outputs = [translator.translate(sources, glossary=x) for x in (None, glossaries)]
        for label, lines in zip(("without", "with"), outputs, strict=True):
            scores = ", ".join(f"{name} {x.score:.2f}" for name, x in scorer(lines).items())
            print(f"{model_dir}, {label} glossary: {scores}")
            for name, subset_matches in subsets.items():
                analysis = counter.analyze_terms(subset_matches, lines, [references])
                print(f"  {name}: {'; '.join(format_term_analysis(analysis))}")
        changed_count = sum(x != y and not z for x, y, z in zip(*outputs, matches, strict=True))
        print(f"  {changed_count} lines without a term changed")
        if _ENTRY_COUNT.value:
            print_speed(translator, sources)


if __name__ == "__main__":
    app.run(main)
