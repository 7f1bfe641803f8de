import pytest
from hypothesis import given
from hypothesis import strategies as st

from wisp.journal.calls import HeldBack, ToolCall
from wisp.journal.format_1 import use_from_text
from wisp.journal.results import AnswerResult, CommandResult, Failed, FileChange, FilePage, Refused

ARGUMENTS = '{"path": "a", "mode": "append"}'
PIECES = ["exit status: 1", "stdout:", "stderr:", "sandbox: off", "error: x", "1\tone", "[end of file]", "", "ripe"]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("run_command", CommandResult("a", -9, "one\n\n", "two\n")),
        ("run_command", CommandResult("a", -15, notes=("timed out: stopped after 1 second",))),
        ("run_command", Refused("command", "a", "policy", "it uses sudo")),
        ("read_file", FilePage("a", 3, ("x", "", "4\ty"), 6)),
        ("read_file", Failed("there is no file a")),
        ("edit_file", FileChange("a", "append", False, 9)),
        ("edit_file", FileChange("a", "replace", False, 9, 2, ('say "hi"', "b"), reindented=True)),
        ("ask", AnswerResult("chose: red", "red")),
    ],
)
def test_each_kind_of_result_is_known_by_its_text(tool, result):
    use = use_from_text(ToolCall(tool, ARGUMENTS), f"{result.for_model()}\nheld back: lines 4-9 of output 0123abcd")
    assert (use.result, use.held_back) == (result, HeldBack(((4, 9),), "0123abcd"))


@given(st.sampled_from(["run_command", "read_file", "edit_file", "ask"]), st.lists(st.sampled_from(PIECES)))
def test_the_model_reads_just_what_it_read_before(tool, lines):
    assert use_from_text(ToolCall(tool, ARGUMENTS), "\n".join(lines)).text == "\n".join(lines)
