"""The paths of the repository and of the fixtures that released versions wrote."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
FORMATS_DIRECTORY = REPOSITORY_ROOT / "tests" / "formats"
FORMAT_1_DIRECTORY = FORMATS_DIRECTORY / "1"
FORMAT_2_DIRECTORY = FORMATS_DIRECTORY / "2"
FORMAT_3_DIRECTORY = FORMATS_DIRECTORY / "3"
FORMAT_4_DIRECTORY = FORMATS_DIRECTORY / "4"
FORMAT_5_DIRECTORY = FORMATS_DIRECTORY / "5"
