"""Converts target terms to the token ids of a model: a hint, and the ids of each permitted form."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from morphnmt.glossary.analysis import Role, TermAnalyzer, TermWord
from morphnmt.glossary.paradigms import Paradigm, Tags
from morphnmt.glossary.terms import Term
from morphnmt.glossary.vocabulary_generator import learn_generator
from morphnmt.morphology.features import NOUNS, Features, get_features, get_word_class
from morphnmt.morphology.lemma_tag import LemmaTag
from morphnmt.pipeline.fitted import Pipeline
from morphnmt.text.truecaser import Truecaser

_Ids = tuple[int, ...]
_CACHE_SIZE = 1 << 14


@dataclass(frozen=True, eq=False)
class EncodedTerm:
    """A target term for one model."""

    hint_ids: _Ids
    forms: Mapping[_Ids, Tags | list[str]]
    """For the ids of each form: its tags in `paradigm`, or else its tokens."""
    paradigm: Paradigm | None = None

    @functools.cached_property
    def constraint(self) -> tuple[_Ids, ...]:
        """The ids of all forms, longest first."""
        return tuple(sorted(self.forms, key=len, reverse=True))

    def spell_form(self, ids: _Ids) -> list[str]:
        """Returns the tokens of the form with `ids`, without morphology."""
        if isinstance(form := self.forms[ids], list):
            return form
        assert self.paradigm
        return self.paradigm.spell_words(form)

    def get_head_features(self, ids: _Ids) -> Features:
        """Returns the values in the head's tag for the form with `ids`, if it has a tag."""
        if isinstance(form := self.forms[ids], list) or not self.paradigm:
            return frozenset()
        return get_features(form[self.paradigm.head_index])


class TermEncoder:
    """Encodes terms for `pipeline`. A form is a choice of tags, or without those a spelling."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._target = pipeline.target
        self.encode_term = functools.lru_cache(_CACHE_SIZE)(self._encode_term)

    @functools.cached_property
    def _stage(self) -> LemmaTag | None:
        return self._target.lemma_tag or learn_generator(self._pipeline)

    @functools.cached_property
    def _analyzer(self) -> TermAnalyzer | None:
        return TermAnalyzer(self._stage) if self._stage else None

    def _encode_term(self, term: Term, is_plural: bool = False) -> EncodedTerm:
        tokens = self._tokenize_text(term.target)
        given_forms = term.parse_forms() if term.inflect else {}
        irregular_forms = {x: self._tokenize_text(y) for x, y in given_forms.items()}
        words = self._analyzer.analyze_term(term, tokens) if self._analyzer else []
        if not self._stage or all(word.role is Role.FIXED for word in words):
            spellings = [tokens, *irregular_forms.values()]
            return EncodedTerm(self._encode_tokens(tokens), self._encode_spellings(spellings))
        head_index = [word.role for word in words].index(Role.HEAD)
        head_forms = {  # a form is the head alone, or the whole term
            features: form[head_index if len(form) == len(tokens) else -1]
            for features, form in irregular_forms.items()
        }
        paradigm = Paradigm(self._stage, words, head_forms, term.inflect, is_plural)
        if not self._target.lemma_tag:
            lemmas = [
                x.lemma if term.inflect and x.role is not Role.FIXED else x.text for x in words
            ]
            spellings = list(map(paradigm.spell_words, paradigm.iterate_tags()))
            if not (spellings and paradigm.is_plural):
                spellings = [tokens, *spellings]
                spellings += [x for x in irregular_forms.values() if len(x) == len(tokens)]
            return EncodedTerm(self._encode_tokens(lemmas), self._encode_spellings(spellings))
        get_citation_tag = self._stage.word_classes.get_citation_tag
        hint_tags = [word.tag and get_citation_tag(get_word_class(word.tag)) for word in words]
        forms: dict[_Ids, Tags | list[str]] = {
            self._encode_words(words, tags): tags for tags in paradigm.iterate_tags()
        }
        if not forms or not get_word_class(words[head_index].tag) & NOUNS:
            forms |= self._encode_spellings([tokens])  # a predicative adjective may have no tag
        return EncodedTerm(self._encode_words(words, hint_tags), forms, paradigm)

    def _tokenize_text(self, text: str) -> list[str]:
        for stage in self._target.shared_stages:
            text = text if isinstance(stage, Truecaser) else stage.encode(text)
        return text.split()

    def _encode_spellings(self, spellings: Iterable[list[str]]) -> dict[_Ids, Tags | list[str]]:
        return {self._encode_tokens(tokens): tokens for tokens in spellings}

    def _encode_tokens(self, tokens: Sequence[str]) -> _Ids:
        line = " ".join(tokens)
        for stage in () if self._target.tagger else self._target.morphology_stages:
            line = stage.encode(line)
        return tuple(self._target.subwords.to_ids(line))

    def _encode_words(self, words: Sequence[TermWord], tags: Sequence[str]) -> _Ids:
        tokens = (f"{tag} {x.lemma}" if tag else x.text for x, tag in zip(words, tags, strict=True))
        return tuple(self._target.subwords.to_ids(" ".join(tokens)))
