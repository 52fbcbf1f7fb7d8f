import csv
import io

import pytest

from fastfeat import InputError
from fastfeat._base.textfile import stream_lines, table_text, text_of


def test_a_document_loses_its_marks_and_its_line_ends_are_one_kind():
    assert text_of(b"\xef\xbb\xbfa\r\nb\rc\n\xef\xbb\xbfd", "f") == "a\nb\nc\nd"


def test_utf16_is_read_only_where_the_format_has_it():
    data = "é\r\n".encode("utf-16")
    assert text_of(data, "f", utf16=True) == "é\n"
    with pytest.raises(InputError, match="UTF-16"):
        text_of(data, "f")


def test_a_stray_byte_is_kept_or_named_by_its_line():
    assert text_of(b"a\ncaf\xe9", "f") == "a\ncaf\udce9"
    with pytest.raises(InputError, match="f:2: this is not UTF-8"):
        text_of(b"a\ncaf\xe9", "f", strict=True)


def test_verbatim_lines_keep_empty_cells_and_blank_lines():
    data = b"\xef\xbb\xbf\ta\r\n\r\nb"
    assert list(stream_lines(io.BytesIO(data), "f")) == [(1, "a"), (3, "b")]
    assert list(stream_lines(io.BytesIO(data), "f", verbatim=True)) == [
        (1, "\ta"),
        (2, ""),
        (3, "b"),
    ]


@pytest.mark.parametrize("delimiter", "\t,")
def test_text_in_a_report_stays_text(delimiter):
    cells = ["=1+1", " @x", "-2+3", "+a", "a\rb", 'say "a,\tb"', -1.5, "-0.25", None]
    text = table_text(None, [cells], delimiter)
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)) == [
        ["'=1+1", "' @x", "'-2+3", "'+a", "a\rb", 'say "a,\tb"', "-1.5", "-0.25", ""]
    ]
