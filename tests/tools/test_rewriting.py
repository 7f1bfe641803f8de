"""`edit_file` with only a path."""

import pytest

from tests.support.model_server import calls
from tests.support.threads import conversation

KEEP, REMOVE = {"remove": False}, {"remove": True}


def fenced(text):
    return f"Here:\n```text\n{text}\n```\nDone."


@pytest.fixture
def rewrite(model_server, home, project):
    model_server.configure(home)

    async def turn(prompt, *answers, path="f.txt", first=(), yes=True):
        model_server.script(*first, calls("edit_file", path=path), *answers, "Done.")
        async with conversation(project, yes=yes) as thread:
            reply = await thread.respond(prompt)
        assert reply.text == "Done."
        return reply.calls[-1]

    return turn


@pytest.mark.parametrize(
    ("before", "rewritten", "after"),
    [
        (b"\xef\xbb\xbfa:\r\n  b: 1\r\n", "a:\n  b: 2", b"\xef\xbb\xbfa:\r\n  b: 2\r\n"),
        (b"a\r\nb", "a\nb\nc", b"a\r\nb\r\nc"),
        (b"a\nb\n", "c\n\na\nb", b"c\na\nb\n"),
        (b"a\n", "f.txt\na\nb", b"a\nb\n"),
        (b"caf\xe9\n1\n", "caf\ufffd\n2", b"caf\xe9\n2\n"),
        (b"", "a", b"a\n"),
        (None, "a", b"a\n"),
    ],
)
async def test_the_files_other_bytes_are_kept(before, rewritten, after, rewrite, project):
    if before is not None:
        (project / "f.txt").write_bytes(before)
    await rewrite("change f.txt", fenced(rewritten))
    assert (project / "f.txt").read_bytes() == after


@pytest.mark.parametrize(
    ("prompt", "before", "rewritten", "asked", "after"),
    [
        ("Set host to b and port to 2", "host a|user u|port 1", "host b|port 2", [KEEP], "host b|user u|port 2"),
        ("Remove cake", "soup|cake|tea|nuts", "soup|tea", [KEEP], "soup|tea|nuts"),
        ("Remove cake and add pie", "cake|soup", "soup|pie", [], "soup|pie"),
        ("Remove the last one", "soup|cake", "soup", [REMOVE], "soup"),
        ("Rename old to new", "def old():|x = old()", "def new():", [KEEP], "def new():|x = new()"),
        ("Set b to 2", "\ta 1|\tb 1", "a 1|\tb 2", [], "\ta 1|\tb 2"),
        ("Sort it, apple first", "pear|fig|apple", "apple|fig|pear", [], "apple|fig|pear"),
        ("Guard it", "a|b", "if c:|  a|b", [], "if c:|  a|b"),
    ],
)
async def test_a_line_that_was_dropped_is_removed_only_if_that_was_meant(
    prompt, before, rewritten, asked, after, rewrite, project
):
    before, rewritten, after = (text.replace("|", "\n") for text in (before, rewritten, after))
    (project / "f.txt").write_text(before)
    await rewrite(prompt, fenced(rewritten), *asked)
    assert (project / "f.txt").read_text() == after


async def test_it_reaches_the_middle_of_a_long_file_and_changes_only_that(rewrite, project, model_server):
    lines = [f"key{n} = off" for n in range(300)]
    (project / "f.txt").write_text("\n".join(lines))

    def switch(body):
        shown = body["messages"][-1]["content"].split("```\n")[1].removesuffix("\n")
        assert shown.count("\n") < 24
        return fenced(shown.replace("140 = off", "140 = on"))

    await rewrite("turn key140 in f.txt from off to on", switch)
    assert (project / "f.txt").read_text() == "\n".join(lines).replace("140 = off", "140 = on")


async def test_it_is_told_what_the_turn_has_found(rewrite, project, model_server):
    (project / "a.txt").write_text("ripe\n")
    await rewrite("Put the word from a.txt in f.txt", fenced("ripe"), first=[calls("read_file", path="a.txt")])
    assert model_server.requests[2]["messages"][-1]["content"].startswith("a.txt contains:\nripe")


@pytest.mark.parametrize(
    ("before", "answers", "message"),
    [
        ("a\n", ["I cannot do that."], "wrote no text"),
        ("a\n", [fenced("a")] * 3, "nothing was changed"),
        ("a\nb\nc\nd\n", [fenced("x\n# ... rest of the code unchanged")], "lost"),
        ("# data\n" + "port 1 " * 500, [], "too long"),
    ],
)
async def test_what_is_no_rewriting_changes_nothing(before, answers, message, rewrite, project):
    (project / "f.txt").write_text(before)
    assert message in (await rewrite("Set port to 2", *answers)).result.message
    assert (project / "f.txt").read_text() == before


LONG = "import os\n\n\nclass Shape:\n    def __init__(self):\n        self.r = 1\n" + "".join(
    f"\n    def {name}(self):\n        return 3 * self.r\n"
    for name in (*(f"other{n}" for n in range(15)), "area", "last")
)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ("x = 1", "left it as it is"),
        ("x = (2", "does not parse"),
        ("x = two", "uses two"),
        ("x = 1\nif x:\n    x = 2\nelse:\n    x = 2", "do the same"),
    ],
)
async def test_a_rewriting_that_is_plainly_wrong_goes_back_with_the_reason(wrong, told, rewrite, project, model_server):
    (project / "a.py").write_text("x = 1\n")
    await rewrite("Make x 2 in a.py", fenced(wrong), fenced("x = 2"), path="a.py")
    assert told in model_server.requests[2]["messages"][-1]["content"] and (project / "a.py").read_text() == "x = 2\n"


@pytest.mark.parametrize("imports", ["", "import os\nimport math\n\n"])
async def test_a_method_of_a_long_file_is_shown_alone_and_put_back_with_its_import(
    imports, rewrite, project, model_server
):
    (project / "a.py").write_text(LONG)
    await rewrite("Exact area in a.py", fenced(f"{imports}def area(self):\n    return math.pi * self.r"), path="a.py")
    assert "```\ndef area(self):\n    return 3 * self.r\n```" in model_server.requests[1]["messages"][-1]["content"]
    right = LONG.replace("area(self):\n        return 3", "area(self):\n        return math.pi")
    assert (project / "a.py").read_text() == f"import math\n{right}"


async def test_a_long_class_gains_a_method_at_its_end(rewrite, project):
    (project / "a.py").write_text(LONG)
    added = "\n    def grow(self):\n        self.r += 1\n"

    def extend(body):
        shown = body["messages"][-1]["content"].split("```\n")[1]
        assert "self.r = 1" in shown and "other3" not in shown
        return fenced(shown + added.rstrip())

    await rewrite("Let a Shape grow, in a.py", extend, path="a.py")
    assert (project / "a.py").read_text() == LONG + added


async def test_a_function_is_added_without_harm_to_those_that_do_not_use_it(rewrite, project):
    before = "def big(a, b):\n    return a > b\n\n\ndef main():\n    return big(1, 2)\n"
    after = before.replace("big(1", "small(1") + "\n\ndef small(a, b):\n    return a < b\n"
    (project / "a.py").write_text(before)
    await rewrite("In a.py add small, like big, and use it", fenced(after.replace(">", "<").rstrip()), path="a.py")
    assert (project / "a.py").read_text() == after


@pytest.mark.parametrize(("where", "elsewhere"), [("", "b.org"), (" in f.txt", "a.org")])
async def test_a_new_address_reaches_every_file_unless_one_is_named(where, elsewhere, rewrite, project):
    (project / "f.txt").write_text("host a.org\n")
    (project / "g.txt").write_text("Ask at a.org\n")
    await rewrite(f"The host went from a.org to b.org{where}", fenced("host b.org"))
    assert (project / "g.txt").read_text() == f"Ask at {elsewhere}\n"


async def test_a_credential_file_is_not_shown_to_the_model_unapproved(rewrite, project, model_server):
    (project / ".env").write_text("WORD=quince\n")
    assert (await rewrite("tidy it", path=".env", yes=False)).result.kind == "refused"
    assert "quince" not in str(model_server.requests)
