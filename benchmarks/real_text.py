"""Measures how a model copes with real text: paragraphs, capitals, spans, numbers and markup.

    python benchmarks/real_text.py --model_dir=model \\
      --source=multi30k/val.en --reference=multi30k/val.de

The parts `styles`, `spans` and `numbers` rewrite an English --source with a fixed seed. `markup`
needs a --source and a --reference with inline XML. `plain` runs `morphnmt translate` from this
checkout and from --baseline_checkout in turn, and needs an idle machine.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import regex
import sacrebleu
from absl import app, flags, logging

import morphnmt
from morphnmt.text.lines import read_lines

_MODEL_DIR = flags.DEFINE_string("model_dir", None, "A model directory.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "English sentences.", required=True)
_REFERENCE = flags.DEFINE_string("reference", None, "Their German translations.", required=True)
_PARTS = flags.DEFINE_list("parts", "styles,spans,numbers", "Those, or markup or plain.")
_BASELINE = flags.DEFINE_string("baseline_checkout", None, "Another checkout, for `plain`.")
_RUN_COUNT = flags.DEFINE_integer("runs", 5, "The number of timed runs of each checkout.", 1)

_SPANS = (
    *("https://example.org/a?b=1&c=2", "www.example.com", "jo@example.org"),
    *("{name}", "{{count}}", "%s", "%1$d", "${user}", "<x/>", "&amp;", "&copy;", "&#8594;"),
    *("😀", "👍🏽", "🇩🇪", "→", "©", "✓"),
)
_NOUN_PHRASE = regex.compile(
    r"(?:^A|(?<=(?:with|and|for|to|at|in|of|on) )(?:an?|the)) \p{Ll}+(?= (?:is|in|on|at|with)\b|\.)"
)
_TAG = regex.compile(r"</?\w[^<>]*>")
_ASCII_QUOTES = str.maketrans("“”„‘’", '"""\'\'')

Lines = Sequence[str]
Translate = Callable[[Lines], list[str]]


def compute_bleu(hypotheses: Lines, references: Lines) -> float:
    """Returns BLEU without case, by which `SS` equals `ß`, and with ASCII quotation marks."""
    hypotheses, references = (
        [x.translate(_ASCII_QUOTES).casefold() for x in xs] for xs in (hypotheses, references)
    )
    return sacrebleu.corpus_bleu(hypotheses, [references]).score


def print_comparison(name: str, hypotheses: Lines, plain: Lines, references: Lines) -> None:
    """Prints the BLEU of `hypotheses` beside that of the `plain` text's translations."""
    bleu, plain_bleu = compute_bleu(hypotheses, references), compute_bleu(plain, references)
    print(f"{name:38}{bleu:6.2f} BLEU, plain {plain_bleu:.2f}, {len(plain)} lines")


def print_rate(name: str, outcomes: Sequence[bool]) -> None:
    """Prints the number and the percentage of true `outcomes`."""
    print(f"{name:38}{sum(outcomes)} of {len(outcomes)}, {statistics.fmean(outcomes):.1%}")


def insert_word(line: str, word: str, rng: random.Random) -> str:
    """Returns `line` with `word` in a random gap between two words."""
    words = line.split()
    words.insert(rng.randint(1, max(1, len(words) - 1)), word)
    return " ".join(words)


def enclose_words(line: str, rng: random.Random) -> str:
    """Returns `line` with a pair of tags around one to three random words."""
    words = list(regex.finditer(r"\w+", line))
    first = rng.randrange(len(words))
    start, end = words[first].start(), rng.choice(words[first : first + 3]).end()
    return f"{line[:start]}<b>{line[start:end]}</b>{line[end:]}"


def measure_styles(translate: Translate, sources: Lines, references: Lines) -> None:
    """Compares each style with the plain text, on the lines that it changes."""
    plain, rng = translate(sources), random.Random(0)
    indices = [index for index, line in enumerate(sources) if line.endswith(".")]
    index_pairs = list(zip(indices[::2], indices[1::2], strict=False))
    joined = [[f"{xs[a]} {xs[b]}" for a, b in index_pairs] for xs in (sources, plain, references)]
    print_comparison("two sentences a line", translate(joined[0]), joined[1], joined[2])
    styles: dict[str, Callable[[str], str]] = {
        "capitals": str.upper,
        "Title Case": lambda line: regex.sub(r"(?<![\w'])\p{Ll}", lambda x: x[0].upper(), line),
        "typographic quotes": lambda line: regex.sub(r'"([^"]*)"', r"“\1”", line).replace("'", "’"),
        "invisible characters": lambda line: regex.sub(
            r"(?<=\b\w{3})(?=\w{3})", lambda _: rng.choice("\xad\u200b\u2060\u200e"), line
        ),
    }
    for name, rewrite_line in styles.items():
        rows = zip(map(rewrite_line, sources), sources, plain, references, strict=True)
        lines, _, *others = zip(*(row for row in rows if row[0] != row[1]), strict=True)
        print_comparison(name, translate(lines), *others)


def measure_spans(translate: Translate, sources: Lines, references: Lines) -> None:
    """Inserts a span or a pair of tags into each line."""
    plain, rng = translate(sources), random.Random(0)
    spans = [rng.choice(_SPANS) for _ in sources]
    outputs = translate([insert_word(*item, rng) for item in zip(sources, spans, strict=True)])
    print_rate(
        "spans, once and unchanged", [x.count(y) == 1 for x, y in zip(outputs, spans, strict=True)]
    )

    outputs = translate([enclose_words(line, rng) for line in sources])
    print_rate(
        "tag pairs, around some text",
        [_TAG.findall(x) == ["<b>", "</b>"] and "<b></b>" not in x for x in outputs],
    )
    print_comparison(
        "text beside a tag pair", [_TAG.sub("", x) for x in outputs], plain, references
    )

    outputs = translate([insert_word(line, "{name}", rng) for line in sources])
    print_rate("inserted placeholders", [output.count("{name}") == 1 for output in outputs])
    remainders = [regex.sub(r" ?\{name\}-?", " ", output) for output in outputs]
    print_comparison("text beside a placeholder", remainders, plain, references)

    # The reference has the noun phrase, so BLEU does not apply. Its preposition must remain.
    lines = [_NOUN_PHRASE.sub("{name}", line, 1) for line in sources if _NOUN_PHRASE.search(line)]
    outputs = translate(lines)
    print_rate(
        "placeholders for a noun phrase", [output.count("{name}") == 1 for output in outputs]
    )
    lines = [
        line.replace("with a ", "with {name} and a ", 1) for line in sources if "with a " in line
    ]
    print_rate("'with {name}' as 'mit {name}'", ["mit {name}" in x for x in translate(lines)])


def measure_numbers(translate: Translate, sources: Lines, references: Lines) -> None:
    """Inserts a number of three to six digits into each line. Half have English separators."""
    rng, lines, expected_numbers = random.Random(0), [], []
    for source in sources:
        value = rng.randrange(10 ** (digit_count := rng.randint(3, 6)) // 10, 10**digit_count)
        number = f"{value:,}" if rng.random() < 0.5 else str(value)
        line = regex.sub(r"\b(?:[Tt]wo|[Tt]hree|[Ff]our|[Ss]everal|[Mm]any)\b", number, source, 1)
        if line == source:
            line = regex.sub(
                r"\b(?:shirt|man|woman|boy|girl)\b(?!')",
                rf"\g<0> with the number {number}",
                source,
                1,
            )
        lines.append(insert_word(source, number, rng) if line == source else line)
        expected_numbers.append({str(value), f"{value:_}".replace("_", ".")})
    outputs = [regex.findall(r"\d+(?:[.,]\d+)*", output) for output in translate(lines)]
    counts = [sum(x in y for x in xs) for xs, y in zip(outputs, expected_numbers, strict=True)]
    print_rate("numbers, once and with their value", [count == 1 for count in counts])


def iterate_elements(line: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each element of the XML fragment `line`, the root first."""
    for element in ElementTree.fromstring(f"<line>{line}</line>").iter():
        yield element.tag, "".join(element.itertext()).strip()


def measure_markup(translate: Translate, sources: Lines, references: Lines) -> None:
    """Judges a pair of tags if the translation has the words that the reference's pair encloses."""
    is_intact, is_right = [], []
    for source, output, reference in zip(sources, translate(sources), references, strict=True):
        try:
            (_, text), *elements = iterate_elements(output)
        except ElementTree.ParseError:
            is_intact.append(False)
            continue
        is_intact.append(Counter(_TAG.findall(output)) == Counter(_TAG.findall(source)))
        for tag, words in list(iterate_elements(reference))[1:]:
            if words and regex.search(rf"(?<!\w){regex.escape(words)}(?!\w)", text):
                is_right.append((tag, words) in elements)
    print_rate("well formed, with the source's tags", is_intact)
    print(f"{sum(source.count('</') for source in sources)} pairs in the source")
    print_rate("judged pairs around the same words", is_right)


def measure_plain(references: Lines) -> None:
    """Prints cased BLEU and the median time of the command. The first run fills the caches."""
    checkouts = [Path(x).resolve() for x in (Path(__file__).parents[1], _BASELINE.value) if x]
    paths = {"model_dir": _MODEL_DIR.value, "input": _SOURCE.value}
    arguments = [f"--{name}={Path(path).resolve()}" for name, path in paths.items()]
    seconds: dict[Path, list[float]] = {checkout: [] for checkout in checkouts}
    outputs = {}
    for checkout in checkouts * (_RUN_COUNT.value + 1):
        start = time.perf_counter()
        outputs[checkout] = subprocess.run(
            [sys.executable, "-m", "morphnmt", "translate", *arguments],
            capture_output=True,
            check=True,
            cwd=checkout,
            env={**os.environ, "PYTHONPATH": str(checkout)},
        ).stdout.decode()
        seconds[checkout].append(time.perf_counter() - start)
    for checkout in checkouts:
        bleu = sacrebleu.corpus_bleu(outputs[checkout].split("\n")[:-1], [references]).score
        print(f"{checkout}: {bleu:.2f} BLEU, {statistics.median(seconds[checkout][1:]):.2f} s")


def main(_: Sequence[str]) -> None:
    """Runs each of --parts."""
    logging.set_verbosity(logging.WARNING)
    sources, references = (list(read_lines(Path(flag.value))) for flag in (_SOURCE, _REFERENCE))
    parts = {
        "styles": measure_styles,
        "spans": measure_spans,
        "numbers": measure_numbers,
        "markup": measure_markup,
    }
    for name in _PARTS.value:
        if name == "plain":
            measure_plain(references)
        else:
            parts[name](morphnmt.Translator.load(_MODEL_DIR.value).translate, sources, references)


if __name__ == "__main__":
    app.run(main)
