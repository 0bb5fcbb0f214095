import sys

import pytest

from morphnmt import UserError
from morphnmt.corpora.parsers import xml_elements
from morphnmt.corpora.readers import CorpusFile

from support.caps import run_with_caps
from support.corpus_files import format_tmx, open_pipe, write_tmx

UNIT = {"EN-US": "A &amp; b", "de-DE": "Größe 😀"}
PAIR = ("A & b", "Größe 😀")


@pytest.fixture
def read_tmx(tmp_path):
    def read_pairs(text, languages=("en", "de"), encoding="utf-8"):
        (tmp_path / "memory").write_bytes(text.encode(encoding))
        return list(CorpusFile(tmp_path / "memory", *languages).read())

    return read_pairs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("declared_encoding", ["UTF-8", "utf-16"])
def test_unicode_encodings_are_read_whatever_the_declaration(read_tmx, encoding, declared_encoding):
    prolog = (
        f'<?xml version="1.0" encoding="{declared_encoding}"?>\r\n<!-- <a> -->'
        '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'
    )
    assert read_tmx(format_tmx([UNIT], prolog), encoding=encoding) == [PAIR]


def test_declared_code_page_is_read(read_tmx):
    text = format_tmx([{"en": "5 €", "de": "Größe"}], '<?xml version="1.0" encoding="cp1252"?>')
    assert read_tmx(text, encoding="cp1252") == [("5 €", "Größe")]


def test_namespaces_lang_attributes_and_notes(read_tmx):
    text = format_tmx([UNIT]).replace("<tmx", '<tmx xmlns="http://www.lisa.org/tmx14"')
    text = text.replace("xml:lang", "lang").replace("<seg>", "<note>n</note><prop>p</prop><seg>")
    assert read_tmx(text) == [PAIR]


def test_pipe_is_detected_by_content():
    with open_pipe(format_tmx([UNIT])) as path:
        assert list(CorpusFile(path, "en", "de").read()) == [PAIR]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<bpt i="1">&lt;b&gt;</bpt>F<ept i="1">&lt;/b&gt;</ept>ile', "File"),
        ("one<ph>&lt;br/&gt;</ph>two", "one two"),
        ("ठीक है<ph/>अब।<ph/>धन्यवाद", "ठीक है अब। धन्यवाद"),
        ('"Save"<ph/>100%<ph/>“now”<ph/>$5 (<ph/>a<ph/>)', '"Save" 100% “now” $5 (a)'),
        ("请点击<ph/>按钮", "请点击按钮"),
        ("Stop.<ph/><ut>\\par</ut>Go <ph>{0}</ph> on<ph/>.", "Stop. Go on."),
        ('a <hi>b <it pos="begin">x</it>c</hi> d', "a b c d"),
        ("a <ph>alt=<sub>image</sub></ph> b", "a b"),
        ("a\n b&#10;c\u2028d<!-- note -->e <![CDATA[<f>]]>", "a b c de <f>"),
        ("E&#x1E;Mail Sil&#x1f;be&#xB;eins&#11;zwei&#x9;&#252;", "E-Mail Silbe eins zwei ü"),
        ("&amp;#xB;", "&#xB;"),
    ],
)
def test_inline_content(read_tmx, content, expected):
    assert read_tmx(format_tmx([{"en": content, "de": "x"}])) == [(expected, "x")]


def test_control_references_are_replaced_across_blocks(read_tmx, monkeypatch):
    text = format_tmx([{"en": "a&#x1E;b&amp;&#x000B;c", "de": "x"}])
    for block_bytes in range(1, 20):
        monkeypatch.setattr(xml_elements, "_BLOCK_BYTES", block_bytes)
        assert read_tmx(text) == [("a-b& c", "x")]


def test_units_without_both_languages_are_counted_once(read_tmx, caplog):
    text = format_tmx(
        [{"pt-PT": "ecrã", "en": "screen", "pt-BR": "tela"}, {"en": "a", "pt-BR": "b"}, {"fr": "c"}]
    )
    assert read_tmx(text, ("pt-BR", "pt-PT")) == [("tela", "ecrã")]
    (message,) = caplog.messages
    assert message.startswith("Skipped 2 of 3 translation units")
    with pytest.raises(UserError, match=r"both en and de; its languages are: en, fr, pt-BR, pt-PT"):
        read_tmx(text)


@pytest.mark.parametrize("unit_count", [1, 2000])
def test_units_that_the_parser_emits_on_closing_are_read(read_tmx, unit_count):
    prolog = "<!DOCTYPE tmx [<!-- don't --><?note \" ?>]>"
    assert read_tmx(format_tmx([UNIT] * unit_count, prolog)) == [PAIR] * unit_count


def test_internal_entities_are_resolved(read_tmx):
    text = format_tmx([{"en": "&name;!", "de": "x"}], '<!DOCTYPE tmx [<!ENTITY name "Acme">]>')
    assert read_tmx(text) == [("Acme!", "x")]


@pytest.mark.parametrize(
    "doctype",
    [
        'SYSTEM "{0}/entities.dtd"',
        '[<!ENTITY x SYSTEM "{0}/text">]',
        '[<!ENTITY % p SYSTEM "{0}/entities.dtd">%p;]',
    ],
)
def test_external_entities_are_refused_before_any_pair(tmp_path, doctype):
    (tmp_path / "entities.dtd").write_text('<!ENTITY x "external">')
    (tmp_path / "text").write_text("external")
    prolog = f"<!DOCTYPE tmx {doctype.format(tmp_path)}>"
    (tmp_path / "a.tmx").write_text(format_tmx([{"en": "a &x;", "de": "b"}], prolog))
    with pytest.raises(UserError, match=r"line \d: invalid XML: Entity '.' not defined"):
        next(CorpusFile(tmp_path / "a.tmx", "en", "de").read())


def test_entity_expansion_is_bounded(read_tmx):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    prolog = f'<!DOCTYPE tmx [<!ENTITY e0 "text">{entities}]>'
    with pytest.raises(UserError, match="entity amplification"):
        read_tmx(format_tmx([{"en": "&e9;", "de": "x"}], prolog))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_tmx([UNIT, UNIT])[:-30], "line 4: invalid XML"),
        (format_tmx([UNIT, {"en": "AT&T", "de": "x"}]), "line 4: invalid XML"),
        (format_tmx([{"en": "a" * 2**20 + "a", "de": "x"}]), "line 3: longer than the limit"),
        (format_tmx([]), "has no sentence pairs"),
        (format_tmx([{"en": " ", "de": "<ph/>"}]), "has no sentence pairs"),
        (
            '<!DOCTYPE tmx [<!ENTITY x "<tu/>">]><tmx><body>&x;</body></tmx>',
            "must not contain <tu>",
        ),
        ('<?xml version="1.0"?><xliff><file/></xliff>', "is XML, but neither TMX nor WMT XML"),
    ],
    ids=range(7),
)
def test_invalid_files_are_refused(read_tmx, text, message):
    with pytest.raises(UserError, match=message):
        read_tmx(text)


def test_element_size_is_limited(read_tmx, monkeypatch):
    monkeypatch.setattr(xml_elements, "MAX_ELEMENT_BYTES", 1 << 20)
    with pytest.raises(UserError, match="no complete <tu> element within the limit of 1 MiB"):
        read_tmx(format_tmx([{"en": "<ph/>" * 250_000}]))


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = write_tmx(tmp_path / "a.tmx", [("a", "b")] * 100_000)  # 160 MB as one tree
    script = (
        "import pathlib, sys; from morphnmt.corpora.readers import CorpusFile;"
        "print(sum(1 for _ in CorpusFile(pathlib.Path(sys.argv[1]), 'en', 'de').read()))"
    )
    assert (
        run_with_caps([sys.executable, "-c", script, path], max_megabytes=120).stdout == "100000\n"
    )
