"""Prints the inflection accuracy of a lemma-tag data directory's generator, as JSON.

    python benchmarks/generation.py --data_dir=data --corpus=train.de.gz --text=test.de \\
      --conllu=de_gsd-ud-test.conllu

`unseen` is the accuracy, in percent, on tokens that do not occur in --corpus and that differ from
their lemma. Tags come from the analyzer. Lemmas come from the analyzer for --text, and from the
treebank for --conllu, which is also scored with its gold tags. `literal` is the percentage of all
words that keep their surface form because generation failed. `literal_as_analyzed` also counts the
words that are encoded with another lemma or tag than the analyzer's.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import app, flags

from morphnmt import Pipeline
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.morphology import conllu
from morphnmt.morphology.analyzers.interface import Sentence
from morphnmt.morphology.lemma_tag import AnnotatedToken, LemmaTag
from morphnmt.morphology.tagging import Tagger
from morphnmt.morphology.tags import compute_tags, is_literal
from morphnmt.text.lines import normalize_line, read_lines
from morphnmt.text.tokenizer import LETTERS, extract_words

_DATA_DIR = flags.DEFINE_string(
    "data_dir", None, "A data directory with lemma-tag on the target side.", required=True
)
_CORPUS = flags.DEFINE_string("corpus", None, "The target text of --data_dir.", required=True)
_TEXT = flags.DEFINE_string("text", None, "Held-out raw text.", required=True)
_CONLLU = flags.DEFINE_string("conllu", None, "A treebank in CoNLL-U format.", required=True)


def read_treebank_analyses(
    tagger: Tagger, path: Path, use_gold_tags: bool
) -> Iterator[AnnotatedToken]:
    """Yields the form, tag and gold lemma of each alphabetic word in the treebank at `path`."""
    treebank = conllu.read_words(path)
    sentences = [Sentence([form for form, _ in entries], entries) for entries in treebank]
    predictions = tagger.load_analyzer().analyze(sentences)
    for sentence, entries, predicted_words in zip(sentences, treebank, predictions, strict=True):
        words = [
            gold if use_gold_tags else predicted._replace(lemma=gold.lemma)
            for predicted, (_, gold) in zip(predicted_words, entries, strict=True)
        ]
        tags = compute_tags(tagger.language, sentence.tokens, words)
        for token, tag, word in zip(sentence.tokens, tags, words, strict=True):
            if LETTERS.fullmatch(form := token.rpartition("-")[2]) and tagger.get_lemma(word):
                yield AnnotatedToken(form, tag, tagger.get_lemma(word))


def score_unseen_forms(
    stage: LemmaTag, analyses: Iterable[AnnotatedToken], seen_forms: set[str]
) -> dict[str, float]:
    """Returns the accuracy of `stage` on inflected forms outside `seen_forms`, and their count."""
    is_correct = [
        stage.inflect(x.tag, lemma) == x.form
        for x in analyses
        if not is_literal(x.tag) and x.form.lower() not in seen_forms
        if (lemma := x.get_lemma(stage.casing)) != x.form
    ]
    accuracy = round(100 * sum(is_correct) / len(is_correct), 2)
    return {"unseen": accuracy, "unseen_words": len(is_correct)}


def main(argv: list[str]) -> None:
    """Scores the generator on --text and --conllu."""
    with handle_user_errors():
        pipeline = Pipeline.load(_DATA_DIR.value).target
        (stage,) = pipeline.morphology_stages
        assert pipeline.tagger and isinstance(stage, LemmaTag)
        corpus = map(normalize_line, read_lines(Path(_CORPUS.value)))
        seen_forms = {word for line in corpus for word in extract_words(line)}
        tagged_lines = dict(pipeline.run_stages(list(read_lines(Path(_TEXT.value)))))["tagger"]
        token_counts = Counter(token for line in tagged_lines for token in line.split())
        text_analyses = filter(None, map(AnnotatedToken.parse, token_counts.elements()))
        results = {
            "analyzer": pipeline.tagger.version,
            "corpus": {"literal": stage.literal_percentage, "tags": len(stage.lexicon)},
            "text": {
                "literal": stage.compute_literal_percentage(token_counts),
                "literal_as_analyzed": stage.compute_literal_percentage(
                    token_counts, reanalyze=False
                ),
                **score_unseen_forms(stage, text_analyses, seen_forms),
            },
        }
        for name, use_gold_tags in (("treebank", False), ("treebank_with_its_tags", True)):
            analyses = read_treebank_analyses(pipeline.tagger, Path(_CONLLU.value), use_gold_tags)
            results[name] = score_unseen_forms(stage, analyses, seen_forms)
        print(json.dumps(results, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    app.run(main)
