"""Encodes a variant in each way in which a lemma-tag model could produce it."""

from collections.abc import Iterator, Sequence

from morphnmt.morphology.lemma_tag import AnnotatedToken, LemmaTag
from morphnmt.morphology.tagging import FIELD_SEPARATOR
from morphnmt.pipeline.fitted import LanguagePipeline

_MAX_TAGS_PER_WORD = 3

_Ids = tuple[int, ...]


def encode_readings(
    target: LanguagePipeline, pairs: Sequence[tuple[str, str]]
) -> list[tuple[_Ids, set[_Ids]]]:
    """Returns the ids of the reference and of each reading of the variant, for each of `pairs`.

    One reading is the pipeline's own encoding, and without lemma-tag there is no other. The
    analyzer may mistag an ungrammatical sentence, or leave the changed word without a tag, which
    would lower its score. So the others keep the reference's analyses, except for that word.
    """
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    outputs = dict(target.run_stages(texts))
    *_, encoded_lines = outputs.values()
    ids = {x: tuple(target.subwords.to_ids(y)) for x, y in zip(texts, encoded_lines, strict=True)}
    results = [(ids[reference], {ids[variant]}) for reference, variant in pairs]
    if stage := target.lemma_tag:
        tagged_lines = dict(zip(texts, outputs["tagger"], strict=True))
        for (reference, variant), (_, readings) in zip(pairs, results, strict=True):
            for line in _substitute_word(stage, tagged_lines[reference], tagged_lines[variant]):
                readings.add(tuple(target.subwords.to_ids(stage.encode(line))))
    return results


def _substitute_word(stage: LemmaTag, reference: str, variant: str) -> Iterator[str]:
    """Yields the tagged `reference` with the word of `variant`, under each of its nearest tags."""
    tokens, variant_tokens = reference.split(), variant.split()
    # Indices count from the end, since only one line may start with the truecaser's marker.
    for index in range(-1, -1 - min(len(tokens), len(variant_tokens)), -1):
        if (form := _get_form(variant_tokens[index])) != _get_form(tokens[index]):
            break
    else:
        return
    for token in [variant_tokens[index], *_annotate_form(stage, form, tokens[index])]:
        tokens[index] = token
        yield " ".join(tokens)


def _annotate_form(stage: LemmaTag, form: str, original_token: str) -> Iterator[str]:
    """Yields `form` with its analyses in the lexicon that are nearest to `original_token`."""
    original = AnnotatedToken.parse(original_token) or AnnotatedToken(original_token, "", "")
    original_lemma = stage.casing.lower(original.get_lemma(stage.casing))
    compute_distance = stage.word_generator.lexicon.compute_distance
    analyses = sorted(
        stage.word_classes.find_analyses(stage.casing.lower(form)),
        key=lambda x: (x[1] != original_lemma, compute_distance(original.tag, x[0])),
    )
    for tag, lemma in analyses[:_MAX_TAGS_PER_WORD]:
        # The original's lemma has the compound structure, under `Text.full_tags`.
        annotated_lemma = original.annotated_lemma if lemma == original_lemma else lemma
        yield FIELD_SEPARATOR.join([form, tag, annotated_lemma])


def _get_form(token: str) -> str:
    return annotated.form if (annotated := AnnotatedToken.parse(token)) else token
