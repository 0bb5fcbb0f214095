"""Models for the tests of the front end, whose output the tests control. They need no JAX."""

import functools
import random
import zlib

import numpy as np
import regex

from morphnmt.formats.manifests import CorpusStatistics
from morphnmt.formats.tokens import UNK_ID, join_factors
from morphnmt.inference.frontend.segments import TextOptions
from morphnmt.inference.frontend.translation import LineTranslator
from morphnmt.inference.requests import Candidate
from morphnmt.pipeline.fitted import LanguagePipeline, Pipeline
from morphnmt.pipeline.representations import Text
from morphnmt.text.stage import count_tokens
from morphnmt.text.subwords import Subwords
from morphnmt.text.tokenizer import Tokenizer
from morphnmt.text.truecaser import Truecaser

_ENTRIES = (
    "a=ein the=das dog=Hund dogs=Hunde cat=Katze man=Mann sees=sieht runs=rennt sleeps=schläft "
    "plays=spielt with=mit in=in on=auf at=um and=und park=Park street=Straße big=groß red=rot "
    "not=nicht number=Nummer dose=Dosis is=ist mg=mg pm=Uhr green=grün who=wer says=sagt "
    "version=Version John=John Tom=Tom Peter=Peter NASA=NASA Mrs=Frau Smith=Smith s=s 2=zwei"
)
DICTIONARY = dict(entry.split("=") for entry in _ENTRIES.split())
STATISTICS = CorpusStatistics(24, 20, 1.0, 0.0)
_HINT = regex.compile("<0xFD>.*?<0xFE>(.*?)<0xFF>")
_WORD = regex.compile(r"\d+(?:[.,]\d+)*|\w+")


@functools.cache
def create_pipeline(source_language="en", target_language="de"):
    """Returns a BPE pipeline in which each word of `DICTIONARY` is one subword."""
    symbols = '"x", (x) x\'s x-x x: x; x! x? x. 0123456789 abcdefghijklmnopqrstuvwxyz'
    sides = [
        [Tokenizer().encode(f"X {' '.join(words)} {symbols} {symbols[-26:].upper()}")] * 3
        for words in (DICTIONARY, DICTIONARY.values())
    ]
    markers = [*Tokenizer.markers, *Truecaser.markers]
    subwords = Subwords.fit(count_tokens(sides[0] + sides[1]), "bpe", 2000, markers)
    source, target = (
        LanguagePipeline(
            language,
            [Tokenizer(), Truecaser().fit(Truecaser.count(lines))],
            None,
            [],
            subwords,
            False,
        )
        for language, lines in zip((source_language, target_language), sides, strict=True)
    )
    return Pipeline(Text(), source, target, subwords)


class FakeModel:
    """Translates lines through the front end. Subclasses define the search and the scores."""

    def __init__(self, pipeline, statistics=STATISTICS):
        self.pipeline = pipeline
        self.requests = []
        self._translator = LineTranslator(pipeline, statistics, self.score_tokens, True)

    @property
    def inputs(self):
        """The source ids of all requests."""
        return [request.source_ids for request in self.requests]

    def list_hypotheses(self, line, n_best=1, glossary=None, **options):
        """Returns the n-best list of `line`."""

        def search(requests, positions):
            self.requests += requests
            return lambda: [self.generate_candidates(x.source_ids) for x in requests]

        translate_lines = self._translator.translate_lines
        return translate_lines([line], search, TextOptions(**options), 8, n_best, [glossary])[0]

    def translate(self, line, **options):
        """Returns the text of the best hypothesis."""
        return self.list_hypotheses(line, **options)[0].text


class DictionaryModel(FakeModel):
    """Translates word by word, and moves `sieht` to the end, before a period that it always adds.

    Like a weak model, it drops unknown words, and writes 38 for most numbers above 99. `outputs`
    overrides the translations of the given source texts. It follows hints.
    """

    def __init__(self, outputs=(), max_source_length=24, **languages):
        statistics = CorpusStatistics(max_source_length, max_source_length, 1.0, 0.0)
        super().__init__(create_pipeline(**languages), statistics)
        self._outputs = dict(outputs)

    def generate_candidates(self, ids):
        subwords, hints = self.pipeline.subwords, []

        def extract_hint(match):
            hints.append(self.pipeline.target.from_ids(subwords.read_pieces(f"▁#keep {match[1]}")))
            return subwords.write_pieces(subwords.to_ids("HINT"))

        pieces = _HINT.sub(extract_hint, subwords.write_pieces(ids))
        source = self.pipeline.source.from_ids(subwords.read_pieces(pieces))
        text = " ".join(_WORD.sub(lambda word: _translate_word(word[0]), source).split())
        text = regex.sub(r" sieht(.*?)\.?$", r"\1 sieht", text).removesuffix(".") + "."
        text = self._outputs.get(source, text[0].upper() + text[1:])
        tokens = self.pipeline.target.encode(text, subwords=False)
        tokens = regex.sub("HINT", lambda _: Tokenizer().encode(hints.pop(0)), tokens)
        target_ids = tuple(subwords.to_ids(tokens))
        return [Candidate(target_ids, -0.1 * (len(target_ids) + 1), -0.1)]

    def score_tokens(self, pairs):
        return [np.array([*self._score_pair(*pair), 0.0]) for pair in pairs]

    def _score_pair(self, source_ids, target_ids):
        source_words = _WORD.findall(self.pipeline.source.from_ids(source_ids))
        expected_words = {_translate_word(word).lower() for word in source_words}
        subwords, scores = self.pipeline.subwords, []
        starts = [index for index, token in enumerate(target_ids) if subwords.starts_word(token)]
        for start, end in zip(starts, [*starts[1:], len(target_ids)], strict=True):
            word = subwords.from_ids(target_ids[start:end]).lower()
            scores += [-3.0 * (word.isalnum() and word not in expected_words)] * (end - start)
        return scores


class RandomModel(FakeModel):
    """Emits random tokens, mixed with those of the source, and gives random scores."""

    def generate_candidates(self, ids):
        rng, subwords = random.Random(zlib.crc32(repr(ids).encode())), self.pipeline.subwords

        def sample_token():
            subword = rng.randrange(UNK_ID + 1, len(subwords))
            token = join_factors(subword, rng.randint(0, len(subwords.tags)), len(subwords))
            return rng.choice(ids) if ids and rng.random() < 0.7 else token

        sequences = [tuple(sample_token() for _ in range(rng.randint(1, 12))) for _ in range(3)]
        return [Candidate(x, -rank * (len(x) + 1), -rank) for rank, x in enumerate(sequences, 1)]

    def score_tokens(self, pairs):
        rng = np.random.default_rng(len(pairs))
        return [-rng.exponential(3, len(target) + 1) for _, target in pairs]


def _translate_word(word):
    if word == "HINT":
        return word
    if word[0].isdigit():
        return DICTIONARY.get(word, word if len(word) <= 2 or not word.isdigit() else "38")
    return DICTIONARY.get(word) or DICTIONARY.get(word[0].lower() + word[1:], "")
