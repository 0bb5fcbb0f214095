"""Lemma-tag (Weller-Di Marco, Huck and Fraser 2022): `<+NN><Masc><Dat><Pl><NA> Raubfisch`."""

import dataclasses
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from morphnmt.formats.records import get_field_values
from morphnmt.morphology import analyzers
from morphnmt.morphology.inflection.casing import Casing
from morphnmt.morphology.inflection.generator import LATEST_REVISION, Generator, get_casing
from morphnmt.morphology.inflection.lexicon import EntryCounts, Lexicon, learn_lexicon
from morphnmt.morphology.inflection.reanalysis import Reanalyzer
from morphnmt.morphology.inflection.word_classes import WordClasses
from morphnmt.morphology.tagging import FIELD_SEPARATOR, Tagger
from morphnmt.morphology.tags import TAG, is_literal
from morphnmt.text.stage import TokenCache, count_tokens
from morphnmt.text.tokenizer import LETTERS

_MAX_TAG_COUNT = 1500  # Each takes an id, or a row of the factored head.
_FALLBACK_LITERAL_TAG = "[X]"
_COMPOUND_MARKERS = ("<ADJ>", "<NN>", "<V>")
_MARKED_MODIFIER = re.compile(f".*?(?:{'|'.join(_COMPOUND_MARKERS)})")  # Planet<NN>
_ANNOTATED_MODIFIER = re.compile(r"([^=<>]+)=([^<]+<[A-Z]+>)")  # Planeten=Planet<NN>


class AnnotatedToken(NamedTuple):
    """A token with the annotation of `Tagger`."""

    form: str
    tag: str
    annotated_lemma: str

    @classmethod
    def parse(cls, token: str) -> "AnnotatedToken | None":
        """Returns the fields of `form|tag|lemma`, or None if `token` has no annotation."""
        fields = token.split(FIELD_SEPARATOR)
        return cls(*fields) if len(fields) == 3 and TAG.fullmatch(fields[1]) else None

    def get_lemma(self, casing: Casing) -> str:
        """Returns the lemma without compound structure, in the casing of `form`."""
        lemma = _ANNOTATED_MODIFIER.sub(r"\1", self.annotated_lemma)
        return casing.copy(self.form, casing.lower(lemma))

    def iterate_lemma_spellings(self, casing: Casing) -> Iterator[str]:
        """Yields the lemma with its compound structure if it has one, and then without."""
        structured_lemma = _ANNOTATED_MODIFIER.sub(r"\2", self.annotated_lemma)
        modifiers, bracket, head = structured_lemma.rpartition(">")
        if bracket:
            yield modifiers + bracket + (head.capitalize() if self.form[0].isupper() else head)
        yield self.get_lemma(casing)


@dataclass(frozen=True)
class LemmaTagLearner:
    """Fits `LemmaTag` on the output of `tagger`."""

    tagger: Tagger
    revision: int = LATEST_REVISION

    def count(self, lines: Iterable[str]) -> Counter[str]:
        """Returns the frequency of each annotated or plain token."""
        return count_tokens(lines)

    def fit(self, counts: Counter[str]) -> "LemmaTag":
        """Returns the stage with the lexicon, literal tags and modifier forms of `counts`."""
        language, casing = self.tagger.language, get_casing(self.tagger.language, self.revision)
        form_counts: EntryCounts = Counter()
        modifier_counts: dict[str, Counter[str]] = defaultdict(Counter)
        literal_tags = {_FALLBACK_LITERAL_TAG} if self.tagger.full_tags else set()
        for token, count in sorted(counts.items()):
            if (annotated := AnnotatedToken.parse(token)) is None:
                continue
            if is_literal(annotated.tag):
                literal_tags.add(annotated.tag)
            else:
                lemma = casing.lower(annotated.get_lemma(casing))
                form_counts[annotated.tag, lemma, casing.lower(annotated.form)] += count
            for form, modifier in _ANNOTATED_MODIFIER.findall(annotated.annotated_lemma):
                modifier_counts[modifier][form.lower()] += count
        modifiers = {name: forms.most_common(1)[0][0] for name, forms in modifier_counts.items()}
        generator = (
            [self.tagger.analyzer, self.tagger.version] if self.tagger.can_generate else None
        )
        if self.revision > 1:
            form_counts = _drop_rare_tags(form_counts)
            reanalyzer = Reanalyzer(Lexicon(learn_lexicon(form_counts), self.revision))
            form_counts = reanalyzer.correct_counts(form_counts)
        lexicon = learn_lexicon(form_counts)
        stage = LemmaTag(
            language, self.revision, lexicon, sorted(literal_tags), modifiers, generator
        )
        return dataclasses.replace(
            stage, literal_percentage=stage.compute_literal_percentage(counts)
        )


@dataclass(frozen=True)
class LemmaTag:
    """The stage that encodes a word as tag and lemma, if the generator reproduces the word."""

    language: str
    revision: int
    """The revision of the generator, whose output is part of the directory format."""
    lexicon: Mapping[str, str]
    """The result of `learn_lexicon`."""
    literal_tags: Sequence[str]
    """Empty unless `Text.full_tags` is set."""
    modifiers: Mapping[str, str]
    """The most frequent form of each compound modifier: `planeten` for `Planet<NN>`."""
    generator: Sequence[str] | None
    """The name and version of the analyzer, if it can generate."""
    literal_percentage: float = 0
    """The result of `compute_literal_percentage` on the training corpus."""

    name: ClassVar[str] = "lemma_tag"

    @property
    def markers(self) -> list[str]:
        """All tags, and the compound markers if lemmas have compound structure."""
        return [*self.lexicon, *self.literal_tags, *(_COMPOUND_MARKERS if self.modifiers else ())]

    @functools.cached_property
    def casing(self) -> Casing:
        """The casing of lemmas and forms."""
        return get_casing(self.language, self.revision)

    @functools.cached_property
    def word_classes(self) -> WordClasses:
        """The tags of the lexicon, by part of speech and gender."""
        return WordClasses(self.word_generator.lexicon)

    def encode(self, line: str) -> str:
        """Replaces each annotated token of `line` by its tag and lemma, or by its form."""
        return " ".join(self._encoded_tokens.map_tokens(line))

    def decode(self, line: str) -> str:
        """Inflects each tagged lemma. Drops tags without a lemma, and keeps untagged words."""
        pairs: list[list[str]] = []  # The tag and the lemma of each word.
        tag, previous = "", ""
        for token in line.split():
            if TAG.fullmatch(token):
                tag = token
            elif token in _COMPOUND_MARKERS:
                if LETTERS.fullmatch(previous[-1:]):
                    pairs[-1][1] += token
            elif (
                previous in _COMPOUND_MARKERS
                and pairs
                and pairs[-1][1].endswith(previous)
                and token.isalpha()
            ):
                pairs[-1][1] += token
            else:
                pairs.append([tag, token])
                tag = ""
            previous = token
        inflected_forms = self._inflected_forms
        return " ".join(inflected_forms[f"{tag} {lemma}"] for tag, lemma in pairs)

    def inflect(self, tag: str, lemma: str) -> str:
        """Returns the form of `lemma`, which may have compound structure, for `tag`."""
        if _MARKED_MODIFIER.match(lemma):
            lemma = _MARKED_MODIFIER.sub(self._get_modifier_form, lemma).lower()
            lemma = lemma.capitalize() if tag.startswith("<+NN>") else lemma
        if not tag or is_literal(tag) or not LETTERS.fullmatch(lemma):
            return lemma
        return self.word_generator.generate(tag, lemma)

    def compute_literal_percentage(self, counts: Counter[str], reanalyze: bool = True) -> float:
        """Returns the percentage of words in `counts` that have a lemma but must stay literal.

        Unless `reanalyze` is set, words whose tag or lemma must be corrected count as literal.
        """
        encode = self._encode_word if reanalyze else self._encode_as_analyzed
        word_count = literal_count = 0
        for token, count in counts.items():
            annotated = AnnotatedToken.parse(token)
            word_count += count * token[0].isalpha()
            if annotated and not is_literal(annotated.tag) and not encode(annotated):
                literal_count += count
        return round(100 * literal_count / max(1, word_count), 2)

    @functools.cached_property
    def word_generator(self) -> Generator:
        """The generator, which is loaded on first use."""
        analyzer = analyzers.load_saved_analyzer(*self.generator) if self.generator else None
        external_generator = analyzer.generate if analyzer else None
        return Generator(self.lexicon, self.language, self.revision, external_generator)

    @functools.cached_property
    def _reanalyzer(self) -> Reanalyzer:
        return Reanalyzer(self.word_generator.lexicon)

    @functools.cached_property
    def _inflected_forms(self) -> TokenCache[str]:
        self.word_generator  # noqa: B018 (raises for a missing analyzer, even on an empty line)
        return TokenCache(lambda pair: self.inflect(*pair.split(" ")))

    @functools.cached_property
    def _encoded_tokens(self) -> TokenCache[str]:
        return TokenCache(self._encode_token)

    def __getstate__(self) -> dict[str, object]:
        return get_field_values(self)

    def _get_modifier_form(self, match: re.Match[str]) -> str:
        return self.modifiers.get(match[0]) or match[0].partition("<")[0]

    def _encode_token(self, token: str) -> str:
        if (annotated := AnnotatedToken.parse(token)) is None:
            return token
        if annotated.tag in self.literal_tags:
            return f"{annotated.tag} {annotated.form}"
        if encoded := self._encode_word(annotated):
            return encoded
        return f"{_FALLBACK_LITERAL_TAG} {annotated.form}" if self.literal_tags else annotated.form

    def _encode_word(self, token: AnnotatedToken) -> str | None:
        """Returns a tag and a lemma from which the generator reproduces the form, if any."""
        if self.revision == 1:
            return self._encode_as_analyzed(token)
        analyzed = token.tag, self.casing.lower(token.get_lemma(self.casing))
        for analysis in self._reanalyzer.iterate_analyses(*analyzed, self.casing.lower(token.form)):
            candidate = token if analysis == analyzed else AnnotatedToken(token.form, *analysis)
            if encoded := self._encode_as_analyzed(candidate):
                return encoded
        return None

    def _encode_as_analyzed(self, token: AnnotatedToken) -> str | None:
        """Returns the tag and the first spelling of the lemma that reproduces the form, if any."""
        if token.tag not in self.lexicon:  # The tag has no id.
            return None
        for lemma in token.iterate_lemma_spellings(self.casing):
            if self.inflect(token.tag, lemma) == token.form:
                return f"{token.tag} {lemma}"
        return None


def _drop_rare_tags(counts: EntryCounts) -> EntryCounts:
    """Returns the `counts` of the `_MAX_TAG_COUNT` most frequent tags."""
    tag_counts: Counter[str] = Counter()
    for (tag, _, _), count in counts.items():
        tag_counts[tag] += count
    frequent_tags = dict(tag_counts.most_common(_MAX_TAG_COUNT))
    return Counter({key: count for key, count in counts.items() if key[0] in frequent_tags})
