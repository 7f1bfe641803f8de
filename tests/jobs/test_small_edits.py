import pytest

from wisp.jobs.repair.small_edits import small_edits
from wisp.jobs.repair.suspects import Span, Suspect
from wisp.workspace.code_map import SourceFile


def tried(*lines):
    file = SourceFile.of("a.py", "\n".join(["def f(low, high, items):", *lines]))
    suspect = Suspect(Span("a.py", 1, len(file.lines), 1, "f"), {}, tuple(range(1, len(file.lines) + 1)))
    return [edit.new for edit in small_edits({"a.py": file}, [suspect])]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("if low > high:", "if low >= high:"),
        ("while (a && b) {", "while (a || b) {"),
        ("if not items:", "if items:"),
        ("if any(items):", "if not any(items):"),
        ("if low is None:", "if low is not None:"),
        ("if low in items:", "if low not in items:"),
        ("if (low) {", "if (!low) {"),
        ("return max(low, high)", "return min(low, high)"),
        ("return f(high, low)", "return f(low, high)"),
        ("return f(low % high, high)", "return f(high, low % high)"),
        ("days = due.day - len(items)", "days = len(items) - due.day"),
        ("return items[low : high - 1]", "return items[low : high]"),
        ("for n in range(len(items)):", "for n in range(len(items) + 1):"),
        ("return f(n, high)", "return f(n + 1, high)"),
        ("return low  # the low end", "return high  # the low end"),
    ],
)
def test_a_slip_of_each_kind_is_undone(wrong, right):
    assert right in tried(wrong)


def test_strings_comments_assertions_and_the_header_stay():
    assert not tried('    """low < high"""', "    # low + 1", "    assert low < high", "    print('low - 1, high')")


def test_operators_come_first_and_nothing_comes_twice():
    edits = tried("x = low", "return low < high")
    assert edits[0] == "return low <= high" and len(set(edits)) == len(edits)
