import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphnmt import UserError
from morphnmt.corpora.readers import CorpusFile
from morphnmt.storage.compression import COMPRESSION_SUFFIXES
from morphnmt.text.lines import open_line_writer

from support.corpus_files import open_pipe

PAIRS = [("Yes, he said.", "Ja, sagte er."), ('A "big" dog; a cat', "Größe 5"), ("No", "Nein")]


@pytest.fixture(scope="module")
def read_table(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")

    def read_pairs(text, name="a.tsv", encoding="utf-8"):
        (directory / name).write_bytes(text.encode(encoding))
        return list(CorpusFile(directory / name, "en", "de").read())

    return read_pairs


def format_rows(rows, delimiter=",", **options):
    csv.writer(file := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    ("name", "delimiter"), [("a.csv", ","), ("a.CSV", ";"), ("a.csv", "\t"), ("a.txt", "\t")]
)
def test_spreadsheet_exports_give_the_same_pairs(read_table, name, delimiter, quoting, encoding):
    rows = [PAIRS[0], ("", ""), (), ('A "big"\r\ndog;\ta cat', "Größe\n\n5"), PAIRS[2], ("", "")]
    for header in ([], [("en", "de")]):
        text = format_rows(header + rows, delimiter, quoting=quoting)
        assert read_table(text, name, encoding) == PAIRS


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*[st.text('x ,;"\t\n').map("y{}".format)] * 2), min_size=1, max_size=4),
    st.sampled_from(",;"),
)
def test_written_csv_round_trips(read_table, rows, delimiter):
    expected = [tuple(" ".join(cell.split()) for cell in row) for row in rows]
    assert read_table(format_rows([("en", "de"), *rows], delimiter), "a.csv") == expected


@pytest.mark.parametrize(
    "header",
    [
        ("de", "en"),
        ("deu", "EN_us"),
        ("Deutsch", "English"),
        ("German (Germany)", "Englisch"),
        ("Target", "Source"),
        ("tgt_text", "src_text"),
        ("Translation", "English"),
        ("Source (de-DE)", "Target (en-US)"),
        ("text_de", "text_en"),
    ],
)
def test_header_selects_columns_in_any_order(read_table, header):
    rows = [(7, target, "a note", source, "") for source, target in PAIRS]
    title = [("Export of May",), ()]
    text = format_rows([*title, ("id", header[0], "comment", header[1], ""), *rows])
    assert read_table(text, "a.csv") == PAIRS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sep=;\r\na,b;c,d\r\n", [("a,b", "c,d")]),
        ("Yes; no,Ja; nein\n", [("Yes; no", "Ja; nein")]),
        ('en, de\n"a, b", "c"\n', [("a, b", "c")]),
        ("1,a,,b,0.5,\n2,c,,d,1e-3,\n", [("a", "b"), ("c", "d")]),
        ("key,old,new\n1,a,b\n2,c,d\n", [("a", "b"), ("c", "d")]),
        ("source,en,fr,de\nweb,a,b,c\n", [("a", "c")]),
        ("English,Englisch\nSource,Quelle\n", [("English", "Englisch"), ("Source", "Quelle")]),
        ("Title\n# May\n1,a,b\n2,c,d\n3,e,f\n", [("a", "b"), ("c", "d"), ("e", "f")]),
        ("a,b\nc,d\ne\n", [("a", "b"), ("c", "d"), ("e", "")]),
    ],
)
def test_csv_layouts(read_table, text, expected):
    assert read_table(text, "a.csv") == expected


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Go."', '"Geh."'), ('"Go," he said.', "x")],
        [('"Go.', "Geh."), ("a", "b")],
        [('"Go.', "Geh."), ('Now."', "Jetzt.")],
        [('"Go.', 'Geh."')],
        [('"Go."', "x"), *[("a", "b")] * 20_000, ('5" disk', "y")],
    ],
    ids=range(5),
)
def test_raw_tsv_keeps_its_quotes(read_table, pairs):
    assert read_table("".join(f"{source}\t{target}\n" for source, target in pairs)) == pairs


@pytest.mark.parametrize("text", ['a "b"\tc\n', '"a ""b"""\tc\n'])
def test_tsv_is_read_from_a_pipe(text):
    with open_pipe(text) as path:
        assert list(CorpusFile(path, "en", "de").read()) == [('a "b"', "c")]


@pytest.mark.parametrize("suffix", [*COMPRESSION_SUFFIXES, ".GZ"])
@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ";"), ("a.tsv", "\t")])
def test_compressed_table_and_swapped_sides(tmp_path, name, delimiter, suffix):
    with open_line_writer(path := tmp_path / f"{name}{suffix}") as write_lines:
        write_lines([format_rows(PAIRS, delimiter)])
    corpus = CorpusFile(path, "en", "de")
    assert list(corpus.read()) == PAIRS
    assert list(corpus.swap_sides().read()) == [pair[::-1] for pair in PAIRS]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ('en,de\n"a\nb",c\nd,e,f\n', "a.csv", "line 4: expected 2 cells, but found 3"),
        ("a\tb\nc\td\ne\tf\tg\n", "a.tsv", "line 3: expected 2 cells, but found 3"),
        ('en,de\na,b\n"c,d\ne,f\n', "a.csv", "line 3: invalid CSV"),
        ("a,b\nc,Größe\n", "a.csv", "line 2: expected UTF-8, but found the byte 0xF6"),
        ("en\tfr\na\tb\n", "a.tsv", "expected columns for en and de, but the header has en, fr"),
        ("a\tb\tc\n", "a.tsv", "found 3; name the source and target column"),
        ("a,b\nc,d\n", "a.txt", "found 1; .* CSV with the suffix .csv"),
        ("a\tb\rc\td\re\tf\r", "a.tsv", "CR alone"),
        ("PK\x03\x04", "a.xlsx", "is a spreadsheet"),
        ("en,de\n,\n", "a.csv", "has no sentence pairs"),
        ("", "a.csv", "has no sentence pairs"),
    ],
)
def test_invalid_tables_are_refused(read_table, text, name, message):
    with pytest.raises(UserError, match=message):
        read_table(text, name, "cp1252")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("source,output,reference", "output and reference have the same role"),
        ("Source,Original,Translation", "Source and Original have the same role"),
        ("source_en,output_de,reference_de", "output_de and reference_de have the same language"),
    ],
)
def test_ambiguous_columns_are_refused(read_table, header, message):
    with pytest.raises(UserError, match=f"line 1: the columns {message}"):
        read_table(f"{header}\none,eins,zwei\n", "a.csv")


def test_undeclared_compression_is_named(tmp_path):
    (tmp_path / "a.tsv").write_bytes(gzip.compress(b"one\teins\n"))
    with pytest.raises(UserError, match="has compressed content"):
        list(CorpusFile(tmp_path / "a.tsv", "en", "de").read())
