"""Builds the papers' small, medium and large data conditions from the public WMT corpora."""

import itertools
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from morphnmt.corpora.download import download_file
from morphnmt.corpora.parallel import ParallelFiles, SentencePair, sample_pairs
from morphnmt.errors import UserError
from morphnmt.formats.directories import create_directory
from morphnmt.storage.files import compute_checksum


@dataclass(frozen=True)
class Archive:
    """A remote tar file, and the members to extract from it."""

    url: str
    sha256: str | None
    members: Mapping[str, str]
    """Maps output file names to member names. Both are templates of `side` and `language`."""


def _define_parallel_archive(name: str, member: str, url: str, sha256: str) -> Archive:
    return Archive(url, sha256, {f"{name}.{{side}}": f"{member}.{{language}}-en.{{side}}"})


ARCHIVES = {
    "news_commentary": _define_parallel_archive(
        "news_commentary",
        "news-commentary-v11",
        "http://data.statmt.org/wmt16/translation-task/training-parallel-nc-v11.tgz",
        "cfe8ab047e05043476e498ee765c98e939c7b7d6d294e856344c84476b619d6a",
    ),
    "news_commentary_v12": _define_parallel_archive(  # for the WMT18 systems
        "news_commentary_v12",
        "news-commentary-v12",
        "http://data.statmt.org/wmt17/translation-task/training-parallel-nc-v12.tgz",
        "2b45f30ef1d550d302fd17dd3a5cbe19134ccc4c2cf50c2dae534aee600101a2",
    ),
    "europarl": _define_parallel_archive(
        "europarl",
        "europarl-v7",
        "http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz",
        "0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7",
    ),
    "commoncrawl": _define_parallel_archive(
        "commoncrawl",
        "commoncrawl",
        "http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz",
        "c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5",
    ),
    "himl": Archive(
        "http://www.himl.eu/files/himl-test-2015.tgz",
        None,
        {
            f"{domain}_{split}.{{side}}.sgm": f"{domain}.{split}.{{side}}.sgm"
            for domain in ("cochrane", "nhs24")
            for split in ("tuning", "testing")
        },
    ),
}
_GERMAN_ARCHIVES = "news_commentary_v12", "himl"
NEWSTESTS = {f"newstest20{year}": f"wmt{year}" for year in (12, 13, 14, 15, 16)}
MEDIUM_PAIR_COUNT = 1_000_000


def build_conditions(
    language: str, output_directory: Path, archive_directory: Path, mirror: str | None
) -> None:
    """Creates `output_directory` with the corpora for English and `language`, "de" or "cs".

    Downloads are kept in `archive_directory`, since both languages use the same archives.
    """
    with create_directory(output_directory) as directory:

        def get_files(name: str) -> ParallelFiles:
            return ParallelFiles(directory / f"{name}.en", directory / f"{name}.{language}")

        def read_corpora(*names: str) -> Iterator[SentencePair]:
            return itertools.chain.from_iterable(get_files(name).read() for name in names)

        for name, archive in ARCHIVES.items():
            if language == "de" or name not in _GERMAN_ARCHIVES:
                archive_path = _fetch_archive(archive, archive_directory, mirror)
                _extract_members(archive_path, archive, language, directory)
        for name, test_set in NEWSTESTS.items():
            get_files(name).write(_fetch_test_set(test_set, language).read())
        get_files("small").write(read_corpora("news_commentary"))
        if language == "cs":
            get_files("medium").write(read_corpora("news_commentary", "commoncrawl", "europarl"))
            return
        sample_size = MEDIUM_PAIR_COUNT - sum(1 for _ in read_corpora("small"))
        europarl_sample = sample_pairs(get_files("europarl").read, sample_size)
        get_files("medium").write(itertools.chain(read_corpora("small"), europarl_sample))
        get_files("large").write(read_corpora("news_commentary", "europarl"))


def _fetch_archive(archive: Archive, directory: Path, mirror: str | None) -> Path:
    """Returns the verified copy of `archive` in `directory`, downloading it if it is missing."""
    base_url, _, name = archive.url.rpartition("/")
    if not (path := directory / name).exists():
        download_file(f"{(mirror or base_url).rstrip('/')}/{name}", path, archive.sha256)
    elif archive.sha256 not in (None, sha256 := compute_checksum(path)):
        raise UserError(f"{path} has the SHA-256 {sha256}, expected {archive.sha256}; remove it")
    return path


def _extract_members(path: Path, archive: Archive, language: str, directory: Path) -> None:
    """Extracts only `archive.members`, and never to a path that the tar file specifies."""
    output_paths = {
        member.format(language=language, side=side): directory / name.format(side=side)
        for name, member in archive.members.items()
        for side in ("en", language)
    }
    try:
        with tarfile.open(path) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                if output_path := output_paths.pop(member.name.rpartition("/")[2], None):
                    with output_path.open("wb") as file:
                        shutil.copyfileobj(tar.extractfile(member), file)  # type: ignore[arg-type]
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"{path} is truncated or corrupt; remove it") from error
    if output_paths:
        raise UserError(f"{path} lacks the members {', '.join(output_paths)}")


def _fetch_test_set(test_set: str, language: str) -> ParallelFiles:
    """Returns the files of a WMT test set, which sacreBLEU downloads, verifies and caches."""
    import sacrebleu

    language_pair = f"en-{language}"
    source_path = sacrebleu.get_source_file(test_set, language_pair)
    reference_paths = sacrebleu.get_reference_files(test_set, language_pair)
    return ParallelFiles(Path(source_path), Path(reference_paths[0]))
