import re

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from wisp.context.truncation import budget_for, fit
from wisp.journal.calls import ToolCall, ToolUse
from wisp.journal.results import CommandResult

rows = st.tuples(st.sampled_from(["", "x", "é€", "word " * 12]), st.sampled_from([1, 3, 400]), st.integers(1, 60))
texts = st.lists(rows, min_size=1, max_size=4).map(lambda rows: "".join((t * w + "\n") * n for t, w, n in rows))


@given(st.lists(texts | st.just(""), min_size=1, max_size=2), st.integers(400, 5000))
def test_the_result_is_within_budget_and_says_what_is_missing(streams, budget):
    output = CommandResult("make", 1, *streams, notes=("sandbox: a note",))
    result, held_back = fit(output, budget)
    fitted = ToolUse(ToolCall("run_command", "{}"), result, held_back and evolve(held_back, stored="0123abcd")).text
    assert len(fitted.encode()) <= budget
    assert fitted.startswith("exit status: 1\n") and "\nsandbox: a note" in fitted
    if fitted != output.for_model():
        ranges = [range(int(a), int(b) + 1) for a, b in re.findall(r"(\d+)-(\d+)", fitted.split("\n")[-1])]
        assert [f"{len(r):,}" for r in ranges] == re.findall(r"\[… ([\d,]+) lines? ", fitted)
        outside = [line for n, line in enumerate(output.for_model().split("\n"), 1) if not any(n in r for r in ranges)]
        shown = iter(fitted.split("\n"))
        assert all(line in shown for line in outside if line)


def test_the_budget_follows_the_window_within_bounds():
    assert [budget_for(window) for window in (2048, 32_768, 1_000_000)] == [4096, 16_384, 65_536]
