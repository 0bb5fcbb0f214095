"""Downloads public corpora, verified against known checksums, and MorphoDiTa's Czech model."""

import gzip
import hashlib
import http.client
import logging
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

from morphnmt import storage
from morphnmt.errors import UserError
from morphnmt.formats.directories import create_directory
from morphnmt.morphology.analyzers.morphodita import OFFICIAL_MODEL

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class RemoteFile:
    """The gzip file `remote_name`, with the checksum `sha256`, which is decompressed to `name`."""

    name: str
    remote_name: str
    sha256: str


@dataclass(frozen=True)
class PublicCorpus:
    """A corpus that `morphnmt download` offers."""

    attribution: str
    base_url: str
    files: tuple[RemoteFile, ...]


_MULTI30K_CHECKSUMS = {
    "train.en": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.de": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.cs": "a65adb8b32e3bc664f21ecba7a6e7f6950fd1f405e135f7c312faabdb6255077",
    "val.en": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.de": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.cs": "b63226e05c4bd5dd6a42897d74b86a1b9d2c31498252c572b1ea7f7996927fcc",
    "test2016.en": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test2016.de": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test2016.cs": "200a4a74cc9560f051924abb9803be008d1908d77f747e9141aeb86dfd2797f1",
}

CORPORA = {
    "multi30k": PublicCorpus(
        attribution="Multi30k is by Elliott et al. (2016) and Barrault et al. (2018), "
        "for research use.",
        base_url="https://raw.githubusercontent.com/multi30k/dataset/"
        "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw",
        files=tuple(
            RemoteFile(name, name.replace("test2016", "test_2016_flickr") + ".gz", checksum)
            for name, checksum in _MULTI30K_CHECKSUMS.items()
        ),
    )
}

MORPHODITA_ATTRIBUTION = (
    "MorphoDiTa's Czech model (MorfFlex CZ 2.0 and PDT-C 1.0) is by ÚFAL, Charles University. Its "
    "license is CC BY-NC-SA 4.0, which prohibits commercial use: "
    "https://creativecommons.org/licenses/by-nc-sa/4.0/"
)
_MORPHODITA_BASE_URL = (
    "https://lindat.mff.cuni.cz/repository/server/api/core/bitstreams/handle/11234/1-4794"
)


def download_corpus(corpus: PublicCorpus, directory: Path, mirror: str | None = None) -> None:
    """Creates `directory` with the decompressed files of `corpus`. `mirror` replaces its URL."""
    with create_directory(directory) as staging_directory:
        for file in corpus.files:
            url = f"{(mirror or corpus.base_url).rstrip('/')}/{file.remote_name}"
            download_file(url, gzip_path := staging_directory / file.remote_name, file.sha256)
            (staging_directory / file.name).write_bytes(gzip.decompress(gzip_path.read_bytes()))
            gzip_path.unlink()


def download_morphodita(directory: Path, mirror: str | None = None) -> None:
    """Creates `directory` with the Czech model. Only the archive's own CRCs can be verified."""
    release = OFFICIAL_MODEL.removesuffix(".tagger")
    url = f"{(mirror or _MORPHODITA_BASE_URL).rstrip('/')}/{release}.zip"
    with create_directory(directory) as staging_directory:
        download_file(url, archive_path := staging_directory / "archive.zip", None)
        try:
            with zipfile.ZipFile(archive_path) as archive:
                model = archive.read(f"{release}/{OFFICIAL_MODEL}")
        except (zipfile.BadZipFile, KeyError) as error:
            raise UserError(f"{url} is not a zip archive with {OFFICIAL_MODEL}: {error}") from error
        (staging_directory / OFFICIAL_MODEL).write_bytes(model)
        archive_path.unlink()


def download_file(url: str, path: Path, expected_sha256: str | None) -> None:
    """Writes `url` to `path` atomically, after verifying `expected_sha256` unless it is None."""
    _log.info("Downloading %s", url)
    digest = hashlib.sha256()
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            storage.get_file_system(path).write_atomically(path) as file,
        ):
            while block := response.read(_BLOCK_BYTES):
                file.write(block)
                digest.update(block)
            if expected_sha256 not in (None, sha256 := digest.hexdigest()):
                raise UserError(f"{url} has the SHA-256 {sha256}, expected {expected_sha256}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"cannot download {url}: {error}") from error
