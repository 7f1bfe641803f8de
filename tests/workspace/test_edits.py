import subprocess
import sys
from pathlib import Path

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from wisp.workspace.edits import Exactly, apply_edit, plan_edit
from wisp.workspace.rewrites import Append, Replace, ReplaceLine, ReplaceLines, Write, drafts
from wisp.workspace.text_file import EditRefused, TextFile

FUNCTIONS = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(30)).encode()
LATIN = b"name = M\xfcller\nage = 3\n"
RECIPE = b"all:\n\tcc -o a a.c\n\tstrip a\n"
CLASS = b"class A:\n    def f(self):\n        x = 1\n        y = 2\n        return x\n"


def planned(project, name, before, request):
    if before is not None:
        (project / name).write_bytes(before)
    return plan_edit(project / name, request)


MEANT = {
    "a rewrite keeps CRLF, the mark and the last break": (
        ("a.txt", b"\xef\xbb\xbfa\r\nb\r\n", Write("a\nc")),
        b"\xef\xbb\xbfa\r\nc\r\n",
    ),
    "mixed endings stay": (("a.txt", b"a\r\nb\nc\r\nd\r\n", Write("z\na\nb\nc\n")), b"z\r\na\r\nb\nc\r\n"),
    "CRLF that is asked for": (("a.bat", None, Write("a\r\nb\r\n")), b"a\r\nb\r\n"),
    "an appended line is a line": (("a.txt", b"a\r\nb", Append("c")), b"a\r\nb\r\nc"),
    "the file sent again with a new line": (("a.txt", b"a\nb\n", Append("a\nb\nc")), b"a\nb\nc\n"),
    "numbers in a rewrite": (("a.txt", b"a\n\nb\n", Write("1\ta\n2\t\n3\tc\nd\n[end of file]")), b"a\n\nc\nd\n"),
    "numbers in a copy": (("b.py", None, Write("1\tx = 1\n2\ty = 2\n")), b"x = 1\ny = 2\n"),
    "numbers of the model's own": (("a.py", b"a\nb\nc\n", Write("1: a\n2: b\n3: d\n")), b"a\nb\nd\n"),
    "numbers in find": (("a.txt", b"a\nb\n", Replace("2\tb", "2\tc")), b"a\nc\n"),
    "a number on one line": (("a.txt", b"a\nb\n", ReplaceLine(2, "2\tc")), b"a\nc\n"),
    "a number on an appended line": (("a.txt", b"a\nb\n", Append("3\tc\n")), b"a\nb\nc\n"),
    "a table's own numbers": (("a.tsv", b"1\ta\n2\tb\n", Write("1\ta\n2\tc\n")), b"1\ta\n2\tc\n"),
    "a table's numbers and ours": (("a.tsv", b"1\ta\n2\tb\n", Write("1\t1\ta\n2\t2\tc\n")), b"1\ta\n2\tc\n"),
    "a table's first row": (("a.tsv", b"id\tname\n", Append("1\ta\n")), b"id\tname\n1\ta\n"),
    "a new table": (("a.tsv", None, Write("1\ta\n2\tb\n")), b"1\ta\n2\tb\n"),
    "a list that is numbered": (("a.txt", b"a\nb\n", Write("1 a\n2 b\n")), b"1 a\n2 b\n"),
    "only numbers": (("a.out", None, Write("1\n2\n")), b"1\n2\n"),
    "a fence": (("a.sh", None, Write("Here it is:\n```sh\nls\n```\n")), b"ls\n"),
    "a fence in Markdown": (("a.md", b"a\n", Append("```sh\nls\n```\n")), b"a\n```sh\nls\n```\n"),
    "an end marker": (("a.txt", None, Write("a\n<|im_end|>")), b"a\n"),
    "escaped twice": (("a.py", None, Write('x = \\"a\\"\\nprint(x)\\n')), b'x = "a"\nprint(x)\n'),
    "escaped twice in find": (("a.txt", b"a\nb\n", Replace("a\\nb", "a\\nc")), b"a\nc\n"),
    "an escape in a string": (("a.py", None, Write('print("a\\n\\n")')), b'print("a\\n\\n")'),
    "a Windows path": (("a.txt", None, Write("C:\\new\\notes")), b"C:\\new\\notes"),
    "Latin-1 in a rewrite": (("a.ini", LATIN, Write("name = M\ufffdller\nage = 4\n")), LATIN.replace(b"3", b"4")),
    "Latin-1 in find": (("a.ini", LATIN, Replace("= M\ufffdller", "= Dr M\ufffdller")), LATIN.replace(b"M", b"Dr M")),
    "spaces for tabs": (
        ("Makefile", RECIPE, Replace("    cc -o a a.c\n    strip a", "    cc -O2 -o a a.c\n    strip a\n    ls")),
        b"all:\n\tcc -O2 -o a a.c\n\tstrip a\n\tls\n",
    ),
    "spaces for tabs in a rewrite": (("Makefile", RECIPE, Write("all:\n    cc a.c\n")), b"all:\n\tcc a.c\n"),
    "spaces that are asked for": (("a.go", b"a\n\tb\n", Write("a\n  b\n")), b"a\n  b\n"),
    "another depth and step": (
        ("a.py", CLASS, Replace("x = 1\ny = 2", "x = 1\nif x:\n  y = 3")),
        CLASS.replace(b"y = 2", b"if x:\n            y = 3"),
    ),
    "other quotes and spacing": (
        ("a.py", b"a = 'x'  \nb = f(1, 2)\n", Replace('a = "x"\nb = f(1,2)', 'a = "x"\nb = 3')),
        b"a = 'x'  \nb = 3\n",
    ),
    "a loose deletion": (("Makefile", RECIPE, Replace("    strip a\n", "")), b"all:\n\tcc -o a a.c\n"),
    "lines that come without their indentation": (
        ("a.py", CLASS, Replace("return x", "z = 3\nreturn z")),
        CLASS.replace(b"return x", b"z = 3\n        return z"),
    ),
    "a block that comes without it": (
        ("a.py", CLASS, Replace("y = 2", "if x:\n    y = 2")),
        CLASS.replace(b"y = 2", b"if x:\n            y = 2"),
    ),
    "a new function after the last line": (
        ("a.py", CLASS, Replace("return x", "return x\n\ndef g():\n    pass")),
        CLASS + b"\ndef g():\n    pass\n",
    ),
    "indentation given twice": (("a.yml", b"a:\n  b: 1\n", Replace("b: 1", "  b: 2")), b"a:\n  b: 2\n"),
    "a lost line break": (("a.txt", b"a\nb\n", Replace("a\n", "c")), b"c\nb\n"),
    "the lines that follow, sent too": (
        ("a.py", CLASS, Replace("x = 1", "x = 5\n        y = 2\n        return x")),
        CLASS.replace(b"1", b"5"),
    ),
    "the whole word of two matches": (("a.py", b"max = 1\nx = 1\n", Replace("x = 1", "x = 2")), b"max = 1\nx = 2\n"),
    "a method without its indentation": (
        ("a.py", CLASS, ReplaceLines(2, 5, "```python\ndef f(self):\n    return 0\n```")),
        b"class A:\n    def f(self):\n        return 0\n",
    ),
    "an ellipsis that loses nothing": (("a.py", b"a = 1\n", Append("def f(): ...\n")), b"a = 1\ndef f(): ...\n"),
    "a file that did not parse before": (("a.json", b"{a: 1}", Replace("1", "2")), b"{a: 2}"),
}


@pytest.mark.parametrize(("edit", "after"), MEANT.values(), ids=MEANT)
def test_an_edit_does_what_was_meant(edit, after, project):
    assert planned(project, *edit).after == after


@pytest.mark.parametrize(
    ("name", "before", "request_", "cause"),
    [
        ("a.py", FUNCTIONS, Write("def f0():\n    return 9\n\n# ... rest unchanged ...\n"), "would be written"),
        ("a.txt", b"a\nb\nc\nd\n", Write("z\n[...]\n"), "would be written"),
        ("a.css", b"a {\n b: 1;\n c: 2;\n d: 3;\n}\n", Write("a {\n /* existing code */\n}\n"), "would be written"),
        ("a.py", CLASS, ReplaceLines(3, 5, "x = 2\n# ... der Rest bleibt ..."), "would be written"),
        ("a.py", CLASS, Write("class A:\n    def f(self): ...\n"), "would be written"),
        ("a.py", FUNCTIONS, Write("def f7():\n    return 8\n"), "leave 2 of its 60 lines"),
        ("a.txt", FUNCTIONS, Write(FUNCTIONS[:500].decode()), "replaces the whole file"),
        ("a.txt", b"a\nb\n", Write("1\tz\n[more: call again with offset 2]"), "was not shown"),
        ("a.txt", b"a\n", Write("--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-a\n+b\n"), "is a patch"),
        ("a.txt", b"a\n", Append("\bword\b"), r"U\+0008"),
        ("a.txt", b"a\n", Write(" \n"), "would erase"),
        ("a.ini", LATIN, Write("name = Müller\nage = 4\n"), "not saved as UTF-8"),
        ("a.ini", LATIN, Write("name = Mller\nage = 4\n"), "not saved as UTF-8"),
        ("a.ini", LATIN, Append("city = Köln\n"), "not saved as UTF-8"),
        ("a.ini", None, Write("name = M\ufffdller\n"), "could not be read"),
        ("a.txt", "a\n".encode("utf-16"), Append("b\n"), "UTF-16"),
        ("a.ini", b"port = 8080\n", Replace("port = 80", "port = 81"), "nearest is:\n1\tport = 8080"),
        ("a.py", CLASS, Replace("x = 1\ny = 3", "z"), "nearest is:\n3\t        x = 1\n4\t        y = 2$"),
        ("a.txt", b"\ta b\n\ta  b\n", Replace("a   b", "z"), r"more than once \(line 1, 2\)"),
        ("a.py", b"import a\nimport b\n", Replace("import a", "import a\nimport b"), "already has"),
        ("a.py", CLASS, Replace("x = 1", "x = (1"), "no longer parse.*line 3: x = \\(1"),
        ("a.py", CLASS, ReplaceLine(5, "return x"), "outside function"),
        ("a.json", b'{"a": 1}', Replace("1", "1,"), "no longer parse"),
        ("a.toml", b"a = 1\n", Append("a = 2\n"), "no longer parse.*line 2"),
        ("a.js", b"function f() {\n  return 1;\n}\n", Replace("}", ""), "no longer parse"),
        ("a.ts", b"let a: number = 1;\n", Replace("number", ""), "no longer parse"),
        ("a.c", b"int f(void) {\n  return 1;\n}\n", Replace("1;", "1"), "; is missing, at line 2"),
        ("a.py", b"a = 1\n", Exactly(b"a = 1\n", b"a ="), "no longer parse"),
        ("a.py", b"a = 1\n", Exactly(b"a = 2\n", b"a = 3\n"), "changed while"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_edit_that_would_do_damage_is_refused_with_the_cause(name, before, request_, cause, project):
    with pytest.raises(EditRefused, match=cause):
        planned(project, name, before, request_)


def test_a_new_file_that_does_not_parse_is_allowed_with_the_reason(project):
    assert "line 1" in planned(project, "a.py", None, Write("def f(:\n")).syntax_error


@given(st.lists(st.tuples(st.text("ab é", min_size=1), st.sampled_from(["\n", "\r\n", "\r"])), min_size=1), st.data())
def test_replacing_a_line_leaves_the_others_and_every_ending(rows, data):
    file = TextFile.of(Path("f"), "".join(text + ending for text, ending in rows).encode())
    index = data.draw(st.integers(0, len(rows) - 1))
    rows[index] = (" new", rows[index][1])
    (draft,) = drafts(file, ReplaceLine(index + 1, " new"))
    assert file.encode(draft.applied_to(file.text)).decode() == "".join(text + ending for text, ending in rows)


PIECES = st.lists(st.sampled_from(["a", "b", " ", "  ", "\t", "\n", "\\n", "1\t", "(", "'", "\u200b", "\ufffd"]))


@given(PIECES.map("".join), PIECES.map("".join), PIECES.map("".join))
def test_a_replacement_is_refused_or_loses_no_word_outside_what_it_found(text, find, content):
    file = TextFile.of(Path("f"), f"START\n{text}\nEND\n".encode())
    try:
        changed = drafts(file, Replace(find, content))[0].applied_to(file.text)
    except EditRefused:
        return
    assert changed.startswith("START") and "END" in changed
    assert all(
        changed.count(letter) >= text.count(letter) - find.count(letter) - content.count(letter) for letter in "ab"
    )


async def test_edits_that_were_planned_side_by_side_are_all_kept(project, history):
    (project / "f").write_text("".join(f"line {n}.\n" for n in range(20)))
    requests = [Replace(f"line {n}.", f"new {n}") if n % 2 else ReplaceLine(n + 1, f"new {n}") for n in range(20)]
    async with trio.open_nursery() as nursery:
        for edit in [plan_edit(project / "f", request) for request in requests]:
            nursery.start_soon(apply_edit, edit, history, "turn")
    assert (project / "f").read_text() == "".join(f"new {n}\n" for n in range(20))


@pytest.mark.parametrize("request_", [Write("a\nz\n"), ReplaceLine(2, "z")])
async def test_an_edit_that_would_now_change_other_lines_is_refused(request_, project, history):
    edit = planned(project, "f", b"a\nb\n", request_)
    (project / "f").write_text("mine\na\nb\n")
    with pytest.raises(EditRefused, match="changed while the edit waited"):
        await apply_edit(edit, history, "turn")
    assert (project / "f").read_text() == "mine\na\nb\n"


APPENDER = """
import sys, trio
from pathlib import Path
from wisp.workspace.edits import apply_edit, plan_edit
from wisp.workspace.history import History
from wisp.workspace.rewrites import Append
file, home = map(Path, sys.argv[1:])
print(flush=True); input()
for n in range(15):
    trio.run(apply_edit, plan_edit(file, Append(f"{home.name} {n}\\n")), History(file.parent, home / "a"), "turn")
"""


def test_two_processes_lose_none_of_each_others_edits_even_with_homes_of_their_own(project, tmp_path):
    (project / "f").write_text("")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [subprocess.Popen([sys.executable, "-c", APPENDER, project / "f", tmp_path / n], **pipes) for n in "xy"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [process.communicate() and process.returncode for process in both] == [0, 0]
    assert len(set((project / "f").read_text().splitlines())) == 30


async def test_python_runs_an_edit_that_keeps_the_size_and_the_second(project, history):
    (project / "m.py").write_text("print(0)\n")
    for number in (1, 2, 3):
        await apply_edit(plan_edit(project / "m.py", Write(f"print({number})\n")), history, "turn")
        ran = await trio.run_process([sys.executable, "-ESc", "import m"], cwd=project, capture_stdout=True)
        assert int(ran.stdout) == number
