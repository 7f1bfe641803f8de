import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wisp.base.wire import Malformed
from wisp.faces.chat.display import transcript
from wisp.faces.chat.display.markdown import MarkdownStream, render_markdown
from wisp.faces.chat.display.transcript import Transcript
from wisp.faces.chat.fronts.piped import question_rows, reply_to
from wisp.faces.chat.outputs import excerpt_of
from wisp.faces.chat.protocol import (
    Activity,
    Approval,
    ChoiceMessage,
    Column,
    Delta,
    EventMessage,
    LineMessage,
    NoteMessage,
    Option,
    StatusMessage,
    TurnMessage,
    UserMessage,
    View,
    WantOutput,
    read_incoming,
    read_outgoing,
    to_line,
)
from wisp.faces.tui.dialogs import QUIET_SECONDS, ApprovalDialog, Panel, Picker

MARKUP = [
    "\n",
    " ",
    "word",
    "**",
    "*",
    "_",
    "`",
    "```",
    "```py",
    "# ",
    "- ",
    "1. ",
    "> ",
    "|",
    "|-|",
    "[a](b)",
    "漢",
    "\r",
]
APPROVAL = Approval("a", "touch x", "touch x", "touch *", "/work", "moderate", ())


def plain(rows):
    return [row.plain.rstrip() for row in rows]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("# Title\r\n**bold** and `code`\r\n", ["Title", "bold and code"]),
        ("__init__.py holds <b>, 2 * 3 and C:\\*", ["__init__.py holds <b>, 2 * 3", "and C:\\*"]),
        ("2*3*4 is *not* 2**3**4", ["2*3*4 is not 2**3**4"]),
        ("- one two three four five six seven", ["• one two three four five six", "  seven"]),
        ("[docs](https://a.invalid)", ["docs (https://a.invalid)"]),
        ("````py\n# x = '*a*'\n```\n\n````\nafter", ["  # x = '*a*'", "  ```", "", "after"]),
        ("| a | long |\n|---|:-:|\n| one | 2 |", ["a    long", "───  ────", "one  2"]),
        ("| not a table", ["| not a table"]),
    ],
)
def test_markdown(source, shown):
    assert plain(render_markdown(source, 30)) == shown


def test_a_string_of_many_lines_keeps_its_colour_to_its_end():
    rows = render_markdown('```python\nx = """\n' + "if\n" * 9 + '"""\nif\n', 80)
    assert rows[1].spans == rows[9].spans != rows[11].spans


@settings(max_examples=60)
@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join), st.integers(1, 5))
def test_a_streamed_reply_looks_like_a_whole_one(text, size):
    stream, rows = MarkdownStream(), []
    for start in range(0, len(text), size):
        rows += stream.feed(text[start : start + size], 20)
        stream.pending(20)
    assert rows + stream.finish(20) == render_markdown(text, 20)


def test_no_text_from_outside_reaches_the_terminal_as_a_control_or_runs_off_its_edge():
    text = "a\x1b]0;title\x07\x1b[2J\x9b\u202e\r" + "漢字 " * 30
    approval = Approval("a", text, text + "!", text, text, text, (text,), True, f"+{text}", source="mcp", client=text)
    choice = ChoiceMessage("c", text, (Option(text, text, text),), None)
    shown = Transcript()
    told = [
        Delta(f"[{text}](x{text}) `{text}`\n"),
        LineMessage(""),
        LineMessage(text),
        NoteMessage(text),
        TurnMessage("end", 1, ran=text),
    ]
    told.append(EventMessage("tool.result", None, 1, {}, f"↳ {text[:9]}", excerpt_of("id", text, 20)))
    rows = [row for message in told for row in shown.take(message, 40)]
    rows += question_rows(approval, 40) + transcript.typed_rows(text, 40) + Picker(choice).rows("", 40, 24)
    rows += Panel([View("output", None, 0, text, header=text)]).rows(40, 24)
    rows += Panel([View("context", None, 0, f"```\n{text}\n```")]).rows(40, 24)
    rows.append(transcript.activity_row(Activity(text), 0, 40))
    rows.append(
        transcript.status_row(
            transcript.status_parts(StatusMessage(text, text, text, True, 1, 2, "--yes", 0.5), 40), 40
        )
    )
    for row in rows:
        assert row.plain.isprintable() and row.cell_len <= 40, row.plain


@pytest.mark.parametrize(
    ("output", "shown_lines", "last"),
    [
        ("one\ntwo\n", 2, "  │ two"),
        ("exit status: 0\nstdout:\none\ntwo\nthree", 1, "  … 2 more lines, 36 bytes in all: /show 01234567"),
        ("one\ntwo", 0, "  … 2 more lines, 7 bytes in all: /show 01234567"),
        ("x" * 3000, 20, "  … 3,000 bytes in all: /show 01234567"),
    ],
)
def test_output_is_folded(output, shown_lines, last):
    excerpt = excerpt_of("0123456789abcdef", output, shown_lines, 23 if "stdout" in output else None)
    event = EventMessage("tool.result", None, 1, {}, "↳ done", excerpt)
    assert plain(transcript.event_rows(event, 80))[-1] == last


@pytest.mark.parametrize(
    ("line", "decision"),
    [("y", "once"), (" Yes\r", "once"), ("p", "project"), ("always", "always"), ("", "no"), ("yikes", "no")],
)
def test_a_typed_answer(line, decision):
    assert reply_to(APPROVAL, line).decision == decision


def test_a_key_approves_only_after_quiet():
    dialog = ApprovalDialog(APPROVAL)
    dialog.last_key_time += 60
    assert dialog.press("y", "") is None
    dialog.last_key_time -= QUIET_SECONDS
    assert dialog.press("y", "").decision == "once"


def test_a_picker_narrows_takes_text_toggles_and_drops_columns():
    options = tuple(Option(name, name, cells=(name, "x" * 20, "y"), on=name == "one") for name in ("one", "two"))
    picker = Picker(ChoiceMessage("c", "Which?", options, "two", accepts_text=True))
    assert picker.press("c-m", "").value == "two"
    picker.press("n", "o")
    assert [picker.press("c-m", typed).value for typed in ("ON", "three")] == ["one", "three"]

    picker = Picker(
        ChoiceMessage("c", "Which?", options, None, toggles=True, columns=(Column("A"), Column("B", 1), Column("C", 2)))
    )
    for key in (" ", "down", " "):
        picker.press(key, "")
    assert plain(picker.rows("", 20, 24)) == ["      A    C", "  [ ] one  y", "❯ [x] two  y"]
    assert picker.press("c-m", "").values == ("two",)


def test_the_panel_asks_for_more_pages_and_other_turns():
    first, second = (View("output", None, 0, "line\n" * 100, "id", "s", page, 2) for page in (1, 2))
    panel = Panel([first])
    panel.rows(80, 30)
    assert [panel.press(key) for key in ("down", "end", "end")] == [None, WantOutput("id", "s", 2), None]
    assert panel.extend(second) and "85-100 of 200" in panel.rows(80, 30)[1].plain

    assert Panel([View("context", None, 3, "")]).press("left") == UserMessage("/inspect context 3")
    assert Panel([View("context", 3, 3, "")]).press("right") == UserMessage("/inspect context next")
    assert Panel([View("context", 1, 3, "")]).press("left") is None


def test_lines_of_the_protocol():
    assert read_incoming("[1, 2]") == UserMessage("[1, 2]")
    assert read_incoming('{"type": "message", "text": "a", "more": 1}') == UserMessage("a")
    assert read_incoming('{"type": ["future"]}') is None
    with pytest.raises(Malformed, match="text is required"):
        read_incoming('{"type": "message"}')
    line = to_line(Delta("a\u2028b\x85")).decode()
    assert len(line.splitlines()) == 1 and read_outgoing(line) == Delta("a\u2028b\x85")
