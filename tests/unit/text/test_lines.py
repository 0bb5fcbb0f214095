"""Reading and writing lines."""

import contextlib
import gzip
import io
import os
from pathlib import Path

import pytest

from morphnmt import UserError
from morphnmt.errors import LineCountError
from morphnmt.text import lines
from morphnmt.text.lines import (
    MAX_LINE_BYTES,
    normalize_line,
    open_line_writer,
    read_lines,
    read_parallel,
    split_blocks,
)


def write_and_read_lines(path, content):
    path.write_bytes(content)
    return list(read_lines(path))


@contextlib.contextmanager
def redirect_descriptor(descriptor, path, mode):
    saved_descriptor = os.dup(descriptor)
    try:
        with path.open(mode) as file:
            os.dup2(file.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved_descriptor, descriptor)
        os.close(saved_descriptor)


def test_lf_is_the_only_line_terminator(tmp_path):
    line = "a\u2028b\u0085c\x0cd\re"
    assert write_and_read_lines(tmp_path / "f", f"{line}\n".encode()) == [line]
    assert normalize_line(line) == "a b c d e"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crlf", "Haus\r\n\r\nTür\r\n".encode()),
        ("no final newline", "Haus\n\nTür".encode()),
        ("concatenated é", "\ufeffHaus\n\n\ufeffTür\n\ufeff".encode()),
        # A fixed mtime keeps the test id stable.
        ("compressed.gz", gzip.compress("Haus\n\nTür\n".encode(), mtime=0)),
    ],
)
def test_reader_accepts_crlf_byte_order_marks_and_gzip(tmp_path, name, content):
    assert [normalize_line(line) for line in write_and_read_lines(tmp_path / name, content)] == [
        "Haus",
        "",
        "Tür",
    ]


@pytest.mark.parametrize(
    ("content", "line_number"),
    [
        (b"one\ntw\xffo\n", 2),
        ("one\ntwo\nTür\n".encode("latin-1"), 3),
        ("one\ntwo\n".encode("utf-16"), 1),
        ("one\ntwo\n".encode("utf-16-le"), 1),
        ("one\ntwo\n".encode("utf-16-be"), 1),
    ],
)
def test_invalid_utf8_error_names_file_and_line(tmp_path, content, line_number):
    with pytest.raises(UserError, match=f"bad.txt, line {line_number}: expected UTF-8"):
        write_and_read_lines(tmp_path / "bad.txt", content)


def test_lines_and_characters_may_span_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 3)
    text = ["příliš žluťoučký", "", "😀😀", "x"]
    assert write_and_read_lines(tmp_path / "f", "\n".join(text).encode()) == text
    with pytest.raises(UserError, match="line 5"):
        write_and_read_lines(tmp_path / "f", "\n".join(text).encode() + b"\n\xff")


def test_truncated_gzip_error_names_file(tmp_path):
    with pytest.raises(UserError, match=r"truncated\.gz is a truncated or invalid gzip file"):
        write_and_read_lines(tmp_path / "truncated.gz", gzip.compress(b"line\n" * 100)[:-10])


def test_line_count_mismatch_error_has_both_counts(tmp_path):
    (tmp_path / "a").write_text("1\n2\n")
    (tmp_path / "b").write_text("1\n2\n3\n4\n")
    with pytest.raises(LineCountError, match=r"a has 2 lines, but .*b has 4"):
        list(read_parallel(tmp_path / "a", tmp_path / "b"))


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_only_surplus_blank_lines_are_ignored(tmp_path, order):
    (tmp_path / "a").write_text("1\n\n\n")
    (tmp_path / "b").write_text("1\n\n\n\n \t\r\n\ufeff\n\u00a0")
    paths = [tmp_path / name for name in order]
    assert list(read_parallel(*paths)) == [("1", "1"), ("", ""), ("", "")]


def test_text_after_surplus_blank_lines_is_a_mismatch(tmp_path):
    (tmp_path / "a").write_text("1\n\n\n4\n\n")
    (tmp_path / "b").write_text("1\n")
    with pytest.raises(LineCountError, match=r"a has 5 lines, but .*b has 1"):
        list(read_parallel(tmp_path / "a", tmp_path / "b"))


@pytest.mark.parametrize(
    "content",
    [
        b"one\rtwo",
        b"one\rtwo\r",
        b"one\rtwo\rthree\n",
        b"one\rtwo\rthree\r\n",
        b"one\rtwo\rthree\r\n\n",
        pytest.param(b"one\r" * MAX_LINE_BYTES, id="longer than the line limit"),
    ],
)
def test_cr_terminators_error_names_the_cause(tmp_path, content):
    with pytest.raises(UserError, match=r"mac\.txt: lines end in CR alone"):
        write_and_read_lines(tmp_path / "mac.txt", content)


@pytest.mark.parametrize(
    "content", ["one\r", "one\r\r\n", "a\rb\r\n", "a\rb\rc\nd", "a\nb\rc\rd\n", "a\nb\rc\rd"]
)
def test_stray_cr_stays_inside_its_line(tmp_path, content):
    expected = content.removesuffix("\n").split("\n")
    assert write_and_read_lines(tmp_path / "f", content.encode()) == expected


@pytest.mark.parametrize("block_bytes", [1, 5, 1000])
@pytest.mark.parametrize("ending", ["", "\n", "\nlast\n"])
def test_line_limit_is_exact_for_any_block_size(monkeypatch, block_bytes, ending):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 8)
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block_bytes)

    def split_lines(text):
        blocks = split_blocks(io.BytesIO(text.encode()).read, "name")
        return [line for block in blocks for line in block]

    assert split_lines(f"a\nb\nüüüü{ending}")[:3] == ["a", "b", "üüüü"]
    with pytest.raises(UserError, match="name, line 3: longer than the limit of 8 bytes"):
        split_lines(f"a\nb\nüüüü!{ending}")


def test_long_line_is_refused_before_it_is_read_to_its_end():
    file = io.BytesIO(b"a" * (10 * MAX_LINE_BYTES))
    with pytest.raises(UserError, match="limit of 1,048,576 bytes"):
        list(split_blocks(file.read, "name"))
    assert file.tell() <= 2 * MAX_LINE_BYTES


@pytest.mark.parametrize("name", ["text", "link"])
def test_writer_refuses_the_file_that_stdin_is_redirected_from(tmp_path, name):
    (tmp_path / "text").write_text("old\n")
    (tmp_path / "link").symlink_to("text")
    with (
        redirect_descriptor(0, tmp_path / "text", "r"),
        pytest.raises(UserError, match="would overwrite the input"),
        open_line_writer(tmp_path / name) as write_lines,
    ):
        write_lines(["new"])
    assert (tmp_path / "text").read_text() == "old\n"


def test_writer_accepts_the_device_that_stdin_is_redirected_from():
    null_device = Path(os.devnull)
    with redirect_descriptor(0, null_device, "r"), open_line_writer(null_device) as write_lines:
        write_lines(["new"])
    assert null_device.is_char_device()


@pytest.mark.parametrize("reads_stdin", [False, True])
def test_reader_refuses_the_file_that_stdout_appends_to(tmp_path, reads_stdin):
    (path := tmp_path / "text").write_text("old\n")
    with (
        redirect_descriptor(0, path, "r"),
        redirect_descriptor(1, path, "a"),
        pytest.raises(UserError, match="standard output is the same file as"),
    ):
        list(lines.read_blocks(None if reads_stdin else path))


def test_failed_write_keeps_existing_file(tmp_path):
    (tmp_path / "out").write_text("old\n")
    with pytest.raises(UserError), open_line_writer(tmp_path / "out") as write_lines:
        write_lines(["new"])
        raise UserError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old\n"}


def test_writer_compresses_gz_paths(tmp_path):
    with open_line_writer(tmp_path / "out.gz") as write_lines:
        write_lines(["Tür"])
        write_lines([""])
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == "Tür\n\n"


def test_writer_does_not_replace_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with open_line_writer(tmp_path / "pipe") as write_lines:
        write_lines(["hello"])
    assert os.read(reader, 100) == b"hello\n"
    os.close(reader)


def test_writer_appends_to_file_that_stdout_is_redirected_to(tmp_path):
    (tmp_path / "log").write_text("old\n")
    with (
        redirect_descriptor(1, tmp_path / "log", "a"),
        open_line_writer(Path("/dev/stdout")) as write_lines,
    ):
        write_lines(["new"])
    assert (tmp_path / "log").read_text() == "old\nnew\n"
