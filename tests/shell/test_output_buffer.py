import re

from hypothesis import given
from hypothesis import strategies as st

from wisp.shell.output_buffer import Capture


def captured(data, limit, piece):
    capture = Capture(limit)
    for start in range(0, len(data), piece):
        capture.feed(data[start : start + piece])
    return capture.result()


@given(st.lists(st.text("abc", max_size=8), max_size=60), st.integers(1, 300))
def test_lines_are_kept_or_counted_however_they_arrive(lines, piece):
    text = "".join(f"{line}\n" for line in lines)
    result = captured(text.encode(), 64, piece)
    assert result.total_bytes == len(text)
    assert result.cut == (len(text) > 64)
    if not result.cut:
        assert result.text == text
        return
    head, tail = re.split(rf"\[… {result.lines_left_out} lines? \(\d+ B\) left out …\]\n", result.text)
    assert text.startswith(head) and text.endswith(f"\n{tail}")
    assert head.count("\n") + result.lines_left_out + tail.count("\n") == len(lines)


def test_one_endless_line_keeps_both_ends():
    assert captured(b"a" * 500 + b"z" * 500, 8, 7).text == "aaaa\n[… 1 line (992 B) left out …]\nzzzz"


def test_bytes_that_are_not_text_are_replaced():
    assert captured("é".encode() + b"\xff", 64, 1).text == "é\ufffd"
