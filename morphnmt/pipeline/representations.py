"""The representations, and the settings that select and configure one."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from morphnmt.errors import UserError
from morphnmt.morphology.inflection.generator import LATEST_REVISION
from morphnmt.morphology.lemma_tag import LemmaTag, LemmaTagLearner
from morphnmt.morphology.segmentation.compounds import CompoundSplitter
from morphnmt.morphology.segmentation.endings import EndingSplitter
from morphnmt.morphology.segmentation.learners import get_segmentation_learners
from morphnmt.morphology.segmentation.suffixes import SuffixSplitter
from morphnmt.morphology.tagging import Tagger, select_taggers
from morphnmt.settings import PositiveInt, Settings, check_choice
from morphnmt.text.casing import DOTLESS_I_LANGUAGES
from morphnmt.text.moses import MosesTokenizer
from morphnmt.text.stage import FixedLearner, Learner, Stage
from morphnmt.text.subwords import SubwordAlgorithm
from morphnmt.text.tokenizer import Tokenizer
from morphnmt.text.truecaser import Truecaser


@dataclass(frozen=True)
class MorphologyPlan:
    """The tagger and the stage learners of one side, between the shared stages and subwords."""

    learners: Sequence[Learner] = ()
    tagger: Tagger | None = None


MorphologyPlanner = Callable[["Text", Sequence[str], Sequence[bool], int], list[MorphologyPlan]]
"""Has the signature of `Text.plan_morphology`."""


@dataclass(frozen=True)
class Representation:
    """The steps after tokenizing and truecasing: morphology per language, then joint subwords."""

    subwords: SubwordAlgorithm
    planner: MorphologyPlanner | None = None
    factored: bool = False
    """Whether tags are factors of subwords instead of separate tokens."""

    @property
    def pretokenized(self) -> bool:
        """Whether input tokens are used unchanged, without shared stages or subwords."""
        return self.subwords == "word"


def _plan_segmentation(
    settings: "Text", languages: Sequence[str], has_conllu: Sequence[bool], stored_format: int
) -> list[MorphologyPlan]:
    learners = get_segmentation_learners(
        languages, settings.aggressive_suffixes, settings.short_compound_parts, stored_format
    )
    return [MorphologyPlan(learners.get(language, ())) for language in languages]


def _plan_lemma_tag(
    settings: "Text", languages: Sequence[str], has_conllu: Sequence[bool], stored_format: int
) -> list[MorphologyPlan]:
    revision = 1 if stored_format <= 4 else LATEST_REVISION

    def plan_side(tagger: Tagger) -> MorphologyPlan:
        # The learner is pickled with each chunk that it counts, and never runs the analyzer.
        learner = LemmaTagLearner(dataclasses.replace(tagger, archive=None), revision)
        return MorphologyPlan([learner], tagger)

    taggers = select_taggers(
        languages, settings.analyzers, has_conllu, settings.full_tags, stored_format
    )
    return [plan_side(tagger) if tagger else MorphologyPlan() for tagger in taggers]


REPRESENTATIONS = {
    "bpe": Representation("bpe"),
    "unigram": Representation("unigram"),
    "segmentation": Representation("bpe", _plan_segmentation),
    "lemma_tag": Representation("bpe", _plan_lemma_tag),
    "lemma_tag_factored": Representation("bpe", _plan_lemma_tag, factored=True),
    "pretokenized": Representation("word"),
}

RECOMMENDED_REPRESENTATIONS = {"cs": "lemma_tag_factored", "de": "lemma_tag_factored"}
"""By target language, where docs/representations.md has measured a gain over BPE."""

TOKENIZERS: dict[str, Callable[[str], Stage]] = {
    "reversible": lambda language: Tokenizer(),
    "moses": MosesTokenizer,
}

STAGES: dict[str, Callable[..., Stage]] = {
    stage.name: stage
    for stage in (
        Tokenizer,
        MosesTokenizer,
        Truecaser,
        SuffixSplitter,
        EndingSplitter,
        CompoundSplitter,
        LemmaTag,
    )
}


@dataclass(frozen=True)
class Text(Settings):
    """The settings for fitting a new pipeline, which docs/text.md describes."""

    representation: str = "bpe"
    tokenizer: str = "reversible"
    truecase: bool = True
    vocab_size: PositiveInt | None = None
    aggressive_suffixes: bool = False
    short_compound_parts: bool = True
    analyzers: Sequence[str] = ()
    full_tags: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("Text.representation", self.representation, REPRESENTATIONS)
        check_choice("Text.tokenizer", self.tokenizer, TOKENIZERS)
        if self.analyzers and REPRESENTATIONS[self.representation].planner is not _plan_lemma_tag:
            raise UserError(
                f"representation {self.representation} uses no analyzer; "
                "--analyzer requires lemma_tag or lemma_tag_factored"
            )

    def get_shared_learners(self, language: str, stored_format: int) -> list[Learner]:
        """Returns the learners of the tokenizer and the truecaser, where they apply."""
        if REPRESENTATIONS[self.representation].pretokenized:
            return []
        tokenizer = FixedLearner(TOKENIZERS[self.tokenizer](language))
        truecaser = Truecaser(dotless_i=language in DOTLESS_I_LANGUAGES and stored_format > 4)
        return [tokenizer, truecaser] if self.truecase else [tokenizer]

    def plan_morphology(
        self, languages: Sequence[str], has_conllu: Sequence[bool], stored_format: int
    ) -> list[MorphologyPlan]:
        """Returns each side's plan, given its language and whether it has a CoNLL-U file.

        `stored_format` is the format of the output directory, whose defaults apply.
        """
        if planner := REPRESENTATIONS[self.representation].planner:
            return planner(self, languages, has_conllu, stored_format)
        return [MorphologyPlan() for _ in languages]
