import subprocess
import sys

import pytest

from morphnmt.text.languages import find_language_pair, get_base_language, normalize_language


@pytest.mark.parametrize(
    ("code", "base", "normalized"),
    [
        *((code, "de", "de") for code in ["de", "DE", "de-DE", "deu", "ger", "de-Latn-DE"]),
        ("DE_ch", "de", "de-CH"),
        ("pt-PT", "pt", "pt-PT"),
        ("pt-BR", "pt", "pt"),
        ("zho_hant", "zh", "zh-Hant"),
        ("es-419", "es", "es-419"),
        ("tl", "tl", "tl"),
        ("src", "src", "src"),
        ("Klingon", "klingon", "klingon"),
        ("XX_YY", "xx", "xx_yy"),
    ],
)
def test_codes_are_normalized(code, base, normalized):
    assert (get_base_language(code), normalize_language(code)) == (base, normalized)
    assert normalize_language(normalized) == normalized


@pytest.mark.parametrize(
    ("codes", "languages", "expected"),
    [
        ("fr DE-de EN-GB", ("en", "deu"), (2, 1)),
        ("en de-DE de-CH", ("en", "de-CH"), (0, 2)),
        ("en de-AT de-DE", ("en", "de-CH"), (0, 2)),
        ("pt-PT pt-BR", ("pt", "pt-PT"), (1, 0)),
        ("en pt-BR pt-BR", ("pt-BR", "pt-PT"), None),
        ("en zh-CN zh-HK", ("en", "zh-Hant"), (0, 2)),
        ("en iw-IL", ("en", "he"), (0, 1)),
        ("en en", ("en", "en"), (0, 1)),
        ("de en", (None, "de"), (1, 0)),
        ("en fr", ("en", "de"), None),
    ],
)
def test_find_language_pair_prefers_the_closest_variants(codes, languages, expected):
    assert find_language_pair(tuple(codes.split()), languages) == expected


def test_two_letter_codes_do_not_import_babel():
    script = (
        "import sys; from morphnmt.text.languages import normalize_language;"
        "print(normalize_language('de'), 'babel' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "de False\n"
