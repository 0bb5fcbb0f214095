"""German parts of speech, lemmas and compound structure from HanTa (Wartena 2019)."""

import functools
import re
from collections.abc import Sequence
from importlib import resources

from HanTa.HanoverTagger import HanoverTagger

from morphnmt.morphology.analyzers.german.agreement import is_noun_ending
from morphnmt.morphology.analyzers.interface import Modifier
from morphnmt.morphology.words import Word
from morphnmt.text.stage import TokenCache

_MAX_WORD_LENGTH = 40
_MIN_PART_LENGTH = 4
_MIN_TRANSITION_LOG_PROBABILITY = -7  # Searching rarer transitions takes a fifth of the time.
_COMPOUND_FILLERS = ("", "s", "n", "en", "es", "er")
# A word that does not match has no ending, so lemmatization skips it.
_INFLECTED_FORM_PATTERNS = {
    "NN": re.compile(r"[ensra]$|[äöü].*el$"),
    "ADJD": re.compile(r"(er|st|sten)$"),
}

# The part of speech and the features in Universal Dependencies for each group of STTS tags.
_STTS_GROUPS = {
    "NN NNA NNI": ("NOUN", ""),
    "NE": ("PROPN", ""),
    "ADJA ADJD": ("ADJ", ""),
    "ART": ("DET", "PronType=Art"),
    "PDAT": ("DET", "PronType=Dem"),
    "PIAT": ("DET", "PronType=Ind"),
    "PWAT": ("DET", "PronType=Int"),
    "PPOSAT": ("DET", "Poss=Yes|PronType=Prs"),
    "PPOSS": ("PRON", "Poss=Yes|PronType=Prs"),
    "PDS": ("PRON", "PronType=Dem"),
    "PIS": ("PRON", "PronType=Ind"),
    "PWS": ("PRON", "PronType=Int"),
    "PRELS PRELAT": ("PRON", "PronType=Rel"),
    "PPER": ("PRON", "PronType=Prs"),
    "PRF": ("PRON", "PronType=Prs|Reflex=Yes"),
    "VVFIN VVIMP VVINF VVIZU VVPP": ("VERB", ""),
    "VAFIN VAIMP VAINF VAPP VMFIN VMINF VMPP": ("AUX", ""),
    "APPR APPRART APPO APZR": ("ADP", ""),
    "CARD": ("NUM", ""),
    "ADV PROAV PWAV": ("ADV", ""),
}
_UD_LABELS = {stts: labels for tags, labels in _STTS_GROUPS.items() for stts in tags.split()}
_LEMMATIZED_POS = {"NOUN", "ADJ", "DET", "PRON", "VERB", "AUX"}
_PRONOUN_FORMS = {"ich": "mich mir", "du": "dich dir", "er": "ihn ihm", "wir": "uns", "ihr": "euch"}
_PRONOUN_LEMMAS = {form: lemma for lemma, forms in _PRONOUN_FORMS.items() for form in forms.split()}
_ROOT_POS = {"NN": "NN", "NE": "NN", "AD": "ADJ", "VV": "V"}


class HantaTagger:
    """Wraps HanTa's German model, with caches and a pruned morpheme search."""

    def __init__(self) -> None:
        self._tagger = HanoverTagger(str(resources.files("HanTa") / "morphmodel_ger.pgz"))
        self._tagger.analyze_forward = TokenCache(self._tagger.analyze_forward).__getitem__
        for transitions in self._tagger.LP_trans_nonfinal.values():
            transitions[:] = [
                transition
                for transition in transitions
                if transition[1] > _MIN_TRANSITION_LOG_PROBABILITY
            ]
        tag_ids = (self._tagger.tag2int[tag] for tag in ("NN", "NE", "ADJ", "VV", "VVnp"))
        self._roots = {root for tag_id in tag_ids for root in self._tagger.LP_m_t[tag_id]}
        self._nouns = self._tagger.LP_m_t[self._tagger.tag2int["NN"]]
        self._heads = TokenCache(self._find_head)
        self._get_word = functools.lru_cache(1 << 18)(self._analyze_token)

    def analyze_tokens(self, tokens: Sequence[str]) -> list[Word]:
        """Returns each token's lemma, part of speech and context-independent features."""
        tags = self._tagger.tag_sent([self._heads[token] for token in tokens], taglevel=0)
        return list(map(self._get_word, tokens, tags))

    def is_known_noun(self, lemma: str) -> bool:
        """Returns whether HanTa's lexicon has `lemma`, or its head if it is a compound."""
        lemma = lemma.lower()
        split_indices = range(_MIN_PART_LENGTH - 1, len(lemma) - 2)
        return lemma in self._nouns or any(
            lemma[index:] in self._nouns and self._is_modifier(lemma[:index])
            for index in split_indices
        )

    def find_modifiers(self, word: Word) -> list[Modifier]:
        """Returns the modifiers of the lemma of `word`, if it is a compound noun or adjective."""
        if word.pos not in ("NOUN", "ADJ") or len(word.lemma) > _MAX_WORD_LENGTH:
            return []
        _, morphemes, _ = self._tagger.analyze(
            word.lemma, "NN" if word.pos == "NOUN" else "ADJ(D)", 3
        )
        modifiers, form, lemma, pos = [], "", "", ""
        for morpheme, tag in morphemes:
            if pos and tag in ("NN", "ADJ"):
                modifiers.append(Modifier(form, _get_citation_form(lemma, pos), pos))
                form, lemma, pos = "", "", ""
            form += morpheme
            if tag != "FUGE":
                stems = self._tagger.stemdict.get(self._tagger.tag2int[tag], {})
                # _EL marks an elided e, as in Grenz(e).
                lemma += stems.get(morpheme, morpheme) + "e" * tag.endswith("_EL")
            pos = _ROOT_POS.get(tag[:2], "NN" if tag.startswith("SUF") and pos else pos)
        return modifiers

    def _find_head(self, token: str) -> str:
        """Returns the head of a compound, because HanTa's time is quadratic in word length."""
        token = token.rpartition("-")[2][-_MAX_WORD_LENGTH:] or "-"
        if token[0].isdigit() and token[-1].isdigit():
            return token if len(token) < 3 else "100"
        word = token.lower()
        if word not in self._tagger.cache:
            for index in range(_MIN_PART_LENGTH, len(word) - _MIN_PART_LENGTH):
                modifier, head = word[:index], word[index:]
                if (
                    head in self._tagger.cache
                    and self._is_modifier(modifier)
                    and self._is_head(head, token)
                ):
                    return head.capitalize() if token[0].isupper() else head
        return token

    def _is_modifier(self, text: str) -> bool:
        return any(text.removesuffix(filler) in self._roots for filler in _COMPOUND_FILLERS)

    def _is_head(self, head: str, token: str) -> bool:
        best_tag = self._tagger.tag_word(head, casesensitive=False)[0][0]
        return best_tag.startswith("NN" if token[0].isupper() else "ADJ")

    def _analyze_token(self, token: str, tag: str) -> Word:
        stts = tag.replace("(", "").rstrip(")")
        pos, features = _UD_LABELS.get(stts, ("X", ""))
        head = self._heads[token].lower()
        pattern = _INFLECTED_FORM_PATTERNS.get(stts)
        if pos not in _LEMMATIZED_POS or (pattern and not pattern.search(head)):
            return Word(token, pos, features, stts)
        lemma = self._tagger.analyze(head, tag)[0].lower()
        if (
            stts == "NN"
            and head.startswith(lemma)
            and not is_noun_ending(lemma, head[len(lemma) :])
        ):
            lemma = re.sub("(?<=er)n$", "", head)
        elif stts in ("PPER", "PRF"):
            lemma = _PRONOUN_LEMMAS.get(head, head)
        elif stts == "ART":
            features = f"Definite={'Ind' if lemma == 'ein' else 'Def'}|{features}"
        elif pos == "ADJ" and (degree := _get_degree(head, lemma, stts == "ADJA")):
            features = f"Degree={degree}"
        return Word(token[: len(token) - len(head)] + lemma, pos, features, stts)


def _get_degree(form: str, lemma: str, is_attributive: bool) -> str:
    stem = re.sub("e[mnrs]?$", "", form) if is_attributive else form
    if len(stem) > 3 and stem != lemma.removesuffix("e"):
        if stem.endswith(("st", "ßt", "sten", "ßten")):
            return "Sup"
        if stem.endswith("er"):
            return "Cmp"
    return ""


def _get_citation_form(stem: str, pos: str) -> str:
    if pos == "V":
        return stem + ("n" if stem.endswith(("el", "er")) else "en")
    return stem.capitalize() if pos == "NN" else stem
