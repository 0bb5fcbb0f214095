"""The shipped neural analyzers."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from morphnmt.errors import UserError
from morphnmt.formats.analyzer import parse_archive
from morphnmt.morphology.analyzers.interface import Sentence
from morphnmt.morphology.analyzers.neural import loading
from morphnmt.morphology.analyzers.neural.analyzer import NeuralAnalyzer
from morphnmt.morphology.analyzers.neural.tagger import pack_sentences

load_analyzer = functools.cache(loading.load_shipped_analyzer)


def generate_sentences():
    """Returns sentences of ambiguous, unknown and degenerate tokens, of 0 to 120 tokens."""
    rng = random.Random(0)
    words = "ženy stavení hrady nové v na bez vidí jsou , . 12 Praze EU-15 \x02 ß İ 😀".split()
    words += ["ne" * 200, "", *("".join(rng.choices("aeioyšklmnt", k=9)) for _ in range(200))]
    lengths = [0, 1, 120, *(rng.randrange(20) for _ in range(300))]
    return [Sentence(rng.choices(words, k=length)) for length in lengths]


@pytest.mark.parametrize(
    ("language", "text", "index", "lemma", "pos", "case"),
    [
        ("cs", "Děti si hrají s novými mravenečníky .", 5, "mravenečník", "NOUN", "Ins"),
        ("cs", "Vláda zákon neschválila .", 2, "schválit", "VERB", ""),
        ("de", "Er spielt mit den kleinen Ameisenbären .", 4, "klein", "ADJ", "Dat"),
        ("de", "Sie hat das Fenster zugeklebt .", 4, "zukleben", "VERB", ""),
        ("fi", "Hän kertoi uudesta juhlamekostaan .", 3, "juhlamekko", "NOUN", "Ela"),
        ("ru", "Мы говорили о новых муравейниках .", 4, "муравейник", "NOUN", "Loc"),
        ("tr", "İşçiler kitaplıklarımızdan çıktı .", 0, "işçi", "NOUN", "Nom"),
    ],
)
def test_shipped_analyzer_finds_lemma_and_case(language, text, index, lemma, pos, case):
    word = load_analyzer(language).analyze([Sentence(text.split())])[0][index]
    assert (word.lemma, word.pos, word.get("Case")) == (lemma, pos, case)


@pytest.mark.parametrize("language", loading.SHIPPED_LANGUAGES)
def test_shipped_archive_is_small_and_fits_exact_arithmetic(language):
    analyzer = load_analyzer(language)
    assert analyzer.language == language
    assert len(analyzer.archive) <= 5_000_000
    _, arrays = parse_archive(analyzer.archive, language)
    kernels = [x for name, x in arrays.items() if name.endswith(("kernel", "tagger/tags"))]
    assert len(kernels) == 14
    for kernel in map(np.float64, kernels):
        steps = kernel / 2 ** np.ceil(np.log2(np.abs(kernel).max() / 127))
        assert len(kernel) <= 256 and (steps == np.rint(steps)).all()


def test_analysis_does_not_depend_on_the_batch():
    analyzer, sentences = load_analyzer("cs"), generate_sentences()
    expected = [analyzer.analyze([sentence])[0] for sentence in sentences]
    assert list(map(len, expected)) == [len(sentence.tokens) for sentence in sentences]
    assert analyzer.analyze(sentences) == expected
    assert analyzer.analyze(sentences[::-3]) == expected[::-3]
    assert analyzer.analyze([]) == []


def test_threads_get_the_same_analyses_and_restore_the_blas_limit():
    analyzer, sentences = load_analyzer("cs"), generate_sentences()
    batches = [sentences[start::8] for start in range(8)]
    thread_pools = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(analyzer.analyze, batches))
    assert actual == list(map(analyzer.analyze, batches))
    assert threadpoolctl.threadpool_info() == thread_pools


def test_packing_separates_whole_sentences():
    ranges = [range(0, 2), range(2, 7), range(7, 8), range(8, 11)]
    expected = [[2, 3, 4, 5, 6], [8, 9, 10, -1, 7], [0, 1, -1, -1, -1]]
    assert pack_sentences(ranges, 5).tolist() == expected


@pytest.mark.parametrize("length", [0, 1000])
def test_truncated_archive_is_refused(length):
    with pytest.raises(UserError, match=r"a\.npz is corrupt"):
        NeuralAnalyzer("neural", load_analyzer("tr").archive[:length], "a.npz")


def test_changed_analyzer_directory_is_refused(tmp_path):
    loading.write_analyzer_directory(tmp_path, load_analyzer("tr").archive)
    assert loading.load_trained_analyzer(str(tmp_path)).version == load_analyzer("tr").version
    (tmp_path / loading.ARCHIVE_FILE).write_bytes(load_analyzer("cs").archive)
    with pytest.raises(UserError, match=r"analyzer\.npz is corrupt: it has the SHA-256"):
        loading.load_trained_analyzer(str(tmp_path))
