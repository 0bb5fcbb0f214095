"""Plans the steps that concatenate, sample, generate and translate an experiment's corpora."""

import collections
import dataclasses
import itertools
import logging
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

import morphnmt
from morphnmt import storage
from morphnmt.corpora import synthetic
from morphnmt.corpora.parallel import ParallelFiles, SentencePair, sample_pairs
from morphnmt.corpora.parsers.input_file import Format, detect_format
from morphnmt.corpora.readers import CorpusFile
from morphnmt.errors import UserError
from morphnmt.experiments.design import Corpus, Experiment
from morphnmt.experiments.steps import Step, Workdir
from morphnmt.formats import cache_keys
from morphnmt.formats.directories import create_directory
from morphnmt.morphology.conllu import find_sidecar, read_text
from morphnmt.storage.compression import COMPRESSION_SUFFIXES, strip_compression_suffix
from morphnmt.storage.files import compute_fingerprint
from morphnmt.text.lines import open_line_writer, read_lines

_log = logging.getLogger(__name__)

_SIDE_SUFFIXES = ("", ".sgm", ".conllu", ".sgml", ".xml")
_CORPUS_FILE_SUFFIXES = ("", ".tmx", ".tsv", ".csv", ".xml")
_COMPRESSION_SUFFIXES = ("", *COMPRESSION_SUFFIXES, *map(str.upper, COMPRESSION_SUFFIXES))


@dataclass(frozen=True)
class PlannedCorpus:
    """A pair of parallel files, and the step that provides them."""

    step: Step
    files: ParallelFiles

    @classmethod
    def from_step(cls, step: Step) -> "PlannedCorpus":
        """Returns the corpus in the output directory of `step`."""
        return cls(step, _get_output_files(step.path))

    def validate_files(self) -> None:
        """Builds and reads both files. Raises `UserError` if they are invalid or misaligned."""
        self.step.build_output()
        collections.deque(self.files.read(), maxlen=0)

    def swap_sides(self) -> "PlannedCorpus":
        """Returns the reverse direction, with a new digest so that no dependent step is shared."""
        digest = cache_keys.compute_swapped_digest(self.step.digest)
        return PlannedCorpus(dataclasses.replace(self.step, digest=digest), self.files.swap_sides())


def plan_corpus_files(
    name: str,
    corpus: Corpus,
    experiment: Experiment,
    workdir: Workdir,
    excludes_sentences: bool = False,
) -> PlannedCorpus:
    """Plans `corpus` from its input files. One whole pair of text files is not copied.

    If `corpus` is to be translated, the side that the model will write is arbitrary.
    `excludes_sentences` is the argument of `sample_pairs`.
    """
    input_files = [_resolve_entry(name, entry, corpus, experiment) for entry in corpus.files]
    paths = [path for files in input_files for path in files.paths]
    sidecars = filter(None, map(find_sidecar, paths))
    inputs = [Step.from_input_files([*paths, *sidecars])] if paths else []
    is_subset = bool(corpus.only or corpus.without)
    if len(input_files) == 1 and not is_subset and _is_plain_text(input_files[0]):
        return PlannedCorpus(inputs[0], input_files[0])

    def read_all_pairs() -> Iterable[SentencePair]:
        if corpus.synthetic:
            return synthetic.get_split(corpus.synthetic)
        pairs = itertools.chain.from_iterable(files.read() for files in input_files)
        return map(operator.itemgetter(*corpus.input_sides), pairs)

    def write_corpus(directory: Path) -> None:
        if is_subset:
            pairs = sample_pairs(
                read_all_pairs, corpus.only, corpus.without or 0, excludes_sentences
            )
            _write_pairs(directory, pairs)
        else:
            _write_pairs(directory, read_all_pairs())

    digests = [step.digest for step in inputs] + [
        _compute_reader_digest(index, file, corpus)
        for index, file in enumerate(input_files)
        if isinstance(file, CorpusFile)
    ]
    if excludes_sentences and corpus.without:
        digests.append(compute_fingerprint("excludes_sentences"))
    key = cache_keys.compute_corpus_key(corpus.only, corpus.without, corpus.synthetic, digests)
    return PlannedCorpus.from_step(workdir.create_step(key, name, inputs, write_corpus))


def plan_corpus_translation(
    name: str, corpus: Corpus, monolingual: PlannedCorpus, model: Step, workdir: Workdir
) -> PlannedCorpus:
    """Plans the translation of `monolingual` by `model`, which can take days.

    Each block of lines is saved separately, so an interrupted run resumes at the next block.
    """

    def translate_corpus(directory: Path) -> None:
        if corpus.distill_with:
            translator, input_path = morphnmt.Translator.load(model.path), monolingual.files.source
        else:
            translator, input_path = load_exact_translator([model.path]), monolingual.files.target
        block_directory = directory.with_name(f".{directory.name}.blocks")
        block_paths, line_count = [], 0
        for lines in translator.pipeline.source.read_blocks(input_path):
            block_paths.append(block_directory / str(line_count))
            if not block_paths[-1].exists():
                with open_line_writer(block_paths[-1]) as write_lines:
                    if corpus.sample:
                        write_lines(translator.sample(lines, first_line=line_count))
                    else:
                        write_lines(translator.translate(lines, corpus.beam_size))
            line_count += len(lines)
            _log.info(f"Translated {line_count:,} lines")
        translations = itertools.chain.from_iterable(map(read_lines, block_paths))
        pairs = zip(read_text(input_path), translations, strict=True)
        _write_pairs(directory, pairs if corpus.distill_with else ((y, x) for x, y in pairs))
        storage.get_file_system(block_directory).delete(block_directory)

    key = cache_keys.compute_translated_corpus_key(
        corpus.beam_size, corpus.sample, model.digest, monolingual.step.digest
    )
    step = workdir.create_step(key, name, [model, monolingual.step], translate_corpus)
    return PlannedCorpus.from_step(step)


def load_exact_translator(
    model_paths: Sequence[Path],
    reranker_paths: Sequence[Path] = (),
    rerank_share: float | None = None,
) -> "morphnmt.Translator":
    """Loads models without approximations, which could affect compared systems differently."""
    return morphnmt.Translator.load(
        model_paths, "float32", reranker_paths, rerank_share, shortlist=False, pruning=False
    )


def _write_pairs(directory: Path, pairs: Iterable[SentencePair]) -> None:
    with create_directory(directory) as staging_directory:
        _get_output_files(staging_directory).write(pairs)


def _get_output_files(directory: Path) -> ParallelFiles:
    return ParallelFiles(directory / "source.txt", directory / "target.txt")


def _is_plain_text(files: ParallelFiles | CorpusFile) -> TypeGuard[ParallelFiles]:
    return isinstance(files, ParallelFiles) and all(
        detect_format(path) is Format.TEXT for path in files.paths
    )


def _compute_reader_digest(entry_index: int, file: CorpusFile, corpus: Corpus) -> str:
    """Returns the digest of everything but the content that selects the text of `file`."""
    is_csv = strip_compression_suffix(file.path.name).lower().endswith(".csv")
    languages = file.source_language, file.target_language
    selection = "source" if corpus.distill_with else bool(corpus.back_translate_with)
    return compute_fingerprint([entry_index, languages, is_csv, selection])


def _resolve_entry(
    name: str, entry: str | tuple[str, str], corpus: Corpus, experiment: Experiment
) -> ParallelFiles | CorpusFile:
    """Returns the existing files that one `entry` of `Corpus.files` refers to."""

    def find_side(stem: str) -> Path:
        if path := _find_file(experiment.resolve_path(stem), _SIDE_SUFFIXES):
            return path
        hint = f", or {name}/Corpus.files" if name.isidentifier() else ""
        raise UserError(
            f"corpus {name}: cannot find {experiment.resolve_path(stem)}, plain or compressed; "
            f"set --corpus_dir{hint}"
        )

    source_side, target_side = corpus.input_sides
    if isinstance(entry, str):
        languages = experiment.source_lang, experiment.target_lang
        stem, entry = entry, (f"{entry}.{languages[0]}", f"{entry}.{languages[1]}")
        if not _find_file(experiment.resolve_path(entry[target_side]), _SIDE_SUFFIXES) and (
            path := _find_file(experiment.resolve_path(stem), _CORPUS_FILE_SUFFIXES)
        ):
            return CorpusFile(path, *languages)
    target = find_side(entry[target_side])
    return ParallelFiles(find_side(entry[source_side]), target)


def _find_file(prefix: Path, format_suffixes: Sequence[str]) -> Path | None:
    suffixes = map("".join, itertools.product(format_suffixes, _COMPRESSION_SUFFIXES))
    paths = (storage.parse_path(f"{prefix}{suffix}") for suffix in suffixes)
    return next((path for path in paths if path.is_file()), None)
