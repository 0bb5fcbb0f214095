"""The `download` command, which fetches a public corpus or model."""

import logging

from absl import flags

from morphnmt.cli.flag_helpers import define_path_flags
from morphnmt.corpora.download import (
    CORPORA,
    MORPHODITA_ATTRIBUTION,
    download_corpus,
    download_morphodita,
)
from morphnmt.errors import UserError
from morphnmt.morphology.analyzers.morphodita import get_official_model_directory
from morphnmt.storage import parse_path

TAKES_OPERANDS = True

_log = logging.getLogger(__name__)


def define_flags(values: flags.FlagValues) -> None:
    """Defines the flags of `download`."""
    define_path_flags(
        values, output_dir="The directory to create. Default: depends on the download."
    )
    flags.DEFINE_string("mirror", None, "An alternative base URL for the same files.", values)


def run(values: flags.FlagValues, operands: list[str]) -> None:
    """Downloads the corpus or model that `operands` names, and prints its directory."""
    if operands == ["morphodita"]:
        directory = parse_path(values.output_dir or get_official_model_directory())
        _log.info(MORPHODITA_ATTRIBUTION)
        download_morphodita(directory, values.mirror)
    elif len(operands) == 1 and (corpus := CORPORA.get(operands[0])):
        directory = parse_path(values.output_dir or operands[0])
        _log.info(corpus.attribution)
        download_corpus(corpus, directory, values.mirror)
    else:
        raise UserError(f"expected one of {', '.join(CORPORA)}, morphodita; got {operands}")
    print(directory)
