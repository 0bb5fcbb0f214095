"""Prints the percentage of a lemma-tag model's translation time spent on reinflection, as JSON.

    python benchmarks/reinflection.py --model_dir=model --input=test.en

Translation is timed after compilation, and reinflection with empty caches.
"""

import json
import time
from pathlib import Path

from absl import app, flags

from morphnmt import Pipeline, Translator
from morphnmt.cli.error_handling import handle_user_errors
from morphnmt.text.lines import read_lines

_MODEL_DIR = flags.DEFINE_string(
    "model_dir", None, "A model with lemma-tag on the target side.", required=True
)
_INPUT = flags.DEFINE_string("input", None, "Raw text to translate.", required=True)


def main(argv: list[str]) -> None:
    """Times the translation of --input, and then the reinflection of its output."""
    with handle_user_errors():
        translator, lines = Translator.load(_MODEL_DIR.value), list(read_lines(Path(_INPUT.value)))
        subwords = translator.pipeline.subwords
        output_ids = [subwords.read_pieces(best.pieces) for (best,) in translator.nbest(lines, 1)]
        tagged_lines = list(map(subwords.from_ids, output_ids))
        (stage,) = Pipeline.load(_MODEL_DIR.value).target.morphology_stages

        start_time = time.perf_counter()
        translator.translate(lines)
        seconds = {"translating": time.perf_counter() - start_time}
        start_time = time.perf_counter()
        for line in tagged_lines:
            stage.decode(line)
        seconds["reinflecting"] = time.perf_counter() - start_time
        percentage = 100 * seconds["reinflecting"] / seconds["translating"]
        print(json.dumps({"seconds": seconds, "per_cent": percentage}))


if __name__ == "__main__":
    app.run(main)
