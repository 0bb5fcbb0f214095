"""Word precision and recall by training frequency, novel words and inflection errors."""

import bisect
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from morphnmt.formats.results import FrequencyBand, WordAnalysis
from morphnmt.morphology.segmentation import languages, snowball
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter
from morphnmt.text.lines import normalize_line
from morphnmt.text.tokenizer import extract_words

_BAND_LOWER_BOUNDS = {
    "0": 0,
    "1": 1,
    "2-4": 2,
    "5-9": 5,
    "10-99": 10,
    "100-999": 100,
    "1000+": 1000,
}
_MAX_EXAMPLE_COUNT = 20
_UMLAUT_FOLDING = str.maketrans({"ä": "a", "ö": "o", "ü": "u", "ß": "ss"})


class TrainingWords(NamedTuple):
    """The word counts of a system's training targets, and their language."""

    counts: Counter[str]
    language: str


def analyze_words(
    hypotheses: Iterable[str],
    references: Sequence[Iterable[str]],
    training_counts: Counter[str],
    language: str,
) -> WordAnalysis:
    """Compares the lowercased words of `hypotheses` with `references` and `training_counts`.

    As in BLEU, a word's confirmed count is clipped to its highest count in any reference of its
    sentence. Recall is measured on the first reference.
    """
    stem_word = _create_stemmer(language)
    output_counts, reference_counts, confirmed_counts, recalled_counts = (
        Counter[str]() for _ in range(4)
    )
    inflection_error_count = 0
    for lines in zip(hypotheses, *references, strict=True):
        output, first_reference, *other_references = (
            Counter(extract_words(normalize_line(line))) for line in lines
        )
        reference_union = functools.reduce(Counter.__or__, other_references, first_reference)
        output_counts.update(output)
        reference_counts.update(first_reference)
        confirmed_counts.update(output & reference_union)
        recalled_counts.update(output & first_reference)
        if stem_word:
            extra_stems = Counter(map(stem_word, (output - reference_union).elements()))
            missing_stems = Counter(map(stem_word, (reference_union - output).elements()))
            inflection_error_count += (extra_stems & missing_stems).total()

    def sum_by_band(word_counts: Counter[str]) -> list[int]:
        totals, lower_bounds = [0] * len(_BAND_LOWER_BOUNDS), list(_BAND_LOWER_BOUNDS.values())
        for word, count in word_counts.items():
            totals[bisect.bisect(lower_bounds, training_counts[word]) - 1] += count
        return totals

    totals = map(sum_by_band, (output_counts, reference_counts, confirmed_counts, recalled_counts))
    bands = dict(zip(_BAND_LOWER_BOUNDS, map(_build_band, *totals), strict=True))
    confirmed_novel_words = [word for word in confirmed_counts if not training_counts[word]]
    return WordAnalysis(
        word_count=output_counts.total(),
        novel_count=bands["0"].output_count,
        confirmed_novel_count=bands["0"].confirmed_count,
        inflection_error_count=inflection_error_count if stem_word else None,
        frequency_bands=bands,
        confirmed_novel_examples=confirmed_novel_words[:_MAX_EXAMPLE_COUNT],
    )


def format_word_analysis(analysis: WordAnalysis) -> list[str]:
    """Returns `analysis` as lines for a terminal."""
    lines = [
        f"{analysis.word_count:,} words; {analysis.novel_count:,} never seen in training, "
        f"of which the reference confirms {analysis.confirmed_novel_count:,}"
    ]
    if (error_count := analysis.inflection_error_count) is not None:
        error_rate = error_count / max(1, analysis.word_count)
        lines.append(f"{error_count:,} ({error_rate:.1%}) with the right stem, wrongly inflected")
    lines.append("Training frequency    Output  Reference  Precision  Recall")
    return lines + [
        f"{name:>18}{band.output_count:10,}{band.reference_count:11,}"
        f"{band.precision:11.1f}{band.recall:8.1f}"
        for name, band in analysis.frequency_bands.items()
    ]


def _build_band(
    output_count: int, reference_count: int, confirmed_count: int, recalled_count: int
) -> FrequencyBand:
    precision = _compute_percentage(confirmed_count, output_count)
    recall = _compute_percentage(recalled_count, reference_count)
    return FrequencyBand(output_count, reference_count, confirmed_count, precision, recall)


def _compute_percentage(count: int, total: int) -> float:
    return round(100 * count / total, 2) if total else 0.0


def _create_stemmer(language: str) -> Callable[[str], str] | None:
    """Returns a function from a word to its stem, or None for English or without a stemmer."""
    if language in languages.list_language_codes():
        splitter = SuffixSplitter(language)
        return lambda word: splitter.encode(word).split()[0].translate(_UMLAUT_FOLDING)
    if language in snowball.LANGUAGE_CODES and language != "en":
        return lambda word: word.removesuffix(snowball.find_ending(language, word))
    return None
