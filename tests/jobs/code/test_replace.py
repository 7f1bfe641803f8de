import pytest

from tests.support.approvers import Person
from tests.support.jobs import picks
from tests.support.threads import conversation, lay_out
from wisp.approval.request import Approved, Denied
from wisp.workspace.exact_text import Fit, find_matches


@pytest.mark.parametrize(
    ("old", "text", "fit"),
    [
        ("example.com", "https://example.com/docs.", Fit.EXACT),
        ("example.com", "api.example.com", Fit.IN_A_NAME),
        ("example.com", "example.com.au", Fit.IN_A_NAME),
        ("example.com/a/tool", "example.com/a/tool-extras", Fit.IN_A_NAME),
        ("example.com/a/tool", "example.com/a/tool.git", Fit.EXACT),
        ("os.path", "os.path.join", Fit.EXACT),
        ("1.2", "1.2.3", Fit.BY_CHANCE),
        ("1.2.3", "v1.2.3", Fit.EXACT),
        ("1.2.3", "tool-1.2.3.tar.gz", Fit.EXACT),
        ("80", "8000", Fit.BY_CHANCE),
        ("cat", "locate", Fit.BY_CHANCE),
        ("cat", "feed_cat", Fit.IN_A_WORD),
        ("colour", "Colour", Fit.OTHER_CASE),
        ("colour", "colours", Fit.IN_A_WORD),
        ("colour", r"'a\ncolour'", Fit.EXACT),
        ("颜色", "这个颜色很好", Fit.EXACT),
    ],
)
def test_a_match_is_judged_by_what_is_around_it(project, old, text, fit):
    lay_out(project, {"a.txt": text})
    matches = find_matches({old: "new"}, [str(project / "a.txt")], project, lambda path: True, lambda: None)
    assert [match.fit for match in matches.found] == [fit]


EVERYWHERE = {
    "README.md": "teal\n",
    "doc/guide.rst": "teal\n",
    "src/paint.py": "# teal\ndef mix():\n    return 'teal'\n",
    "src/old/paint.js": "// teal\n",
    "src/file-lock.js": "// teal\n",
    "package-lock.json": '"teal"\n',
}


def lines_with(word, project):
    return [
        f"{name}:{number}"
        for name in EVERYWHERE
        for number, line in enumerate((project / name).read_text().split("\n"), 1)
        if word in line
    ]


@pytest.mark.parametrize(
    ("where", "reply", "changed"),
    [
        ("only in the documentation", "only docs", ["doc/guide.rst:1"]),
        ("in markdown files", "only markdown", ["README.md:1"]),
        ("in the comments of python files", "only comments, python", ["src/paint.py:1"]),
        ("in mix", "only mix", ["src/paint.py:1", "src/paint.py:3"]),
        ("in *.js but not in src/old", "only *.js except src/old", ["src/file-lock.js:1"]),
        ("outside the code", 'except code; "not there"', ["README.md:1", "doc/guide.rst:1"]),
        ("in the code", 'except code; "there"', []),
        ("in the tests", "only tests", []),
        ("the first time only", "only certain places", []),
    ],
)
async def test_a_replacement_keeps_to_its_scope(run_job, project, where, reply, changed):
    lay_out(project, EVERYWHERE)
    outcome = await run_job(
        "replace", f"replace teal with cyan {where}", {"old": "teal", "new": "cyan"}, *reply.split("; ")
    )
    assert lines_with("cyan", project) == changed
    assert outcome.verdict == ("done" if changed else "not-done")


@pytest.mark.parametrize(
    ("words", "replies", "verdict", "text"),
    [
        ("replace colour with color", [], "unsure", "color Colour colours"),
        (
            "replace colour with color, any case",
            ["everywhere", picks("any letter case")],
            "done",
            "color Color colours",
        ),
        ("replace colour with color in all forms", ["everywhere", picks("every form")], "done", "color Color colors"),
    ],
)
async def test_a_near_match_changes_only_if_the_request_says_so(run_job, project, words, replies, verdict, text):
    lay_out(project, {"a.md": "colour Colour colours"})
    outcome = await run_job("replace", words, {"old": "colour", "new": "color"}, *replies)
    assert (outcome.verdict, (project / "a.md").read_text()) == (verdict, text)


@pytest.mark.parametrize(("answer", "text"), [(Approved(), "b.org api.b.org"), (Denied("no"), "b.org api.a.com")])
async def test_the_person_is_shown_a_near_match_and_asked(model, project, answer, text):
    lay_out(project, {"a.md": "a.com api.a.com"})
    model.script({"old": "a.com", "new": "b.org"})
    person = Person([answer])
    async with conversation(project, person, allow_edits=True) as thread:
        reply = await thread.respond("replace a.com with b.org", job="replace")
    assert (reply.verdict, (project / "a.md").read_text()) == ("done", text)
    assert [request.preview for request in person.asked] == ["a.md:1: a.com api.a.com"]


async def test_two_texts_are_replaced_at_once_or_the_second_is_doubted(run_job, project):
    lay_out(project, {"a.md": "a.org b.org"})
    words, first = "replace a.org with b.org and b.org with c.org", {"old": "a.org", "new": "b.org"}
    outcome = await run_job("replace", words, first | {"also": {"old": "b.org", "new": "c.org"}}, "everywhere")
    assert (outcome.verdict, (project / "a.md").read_text()) == ("done", "b.org c.org")
    lay_out(project, {"a.md": "a.org b.org"})
    outcome = await run_job("replace", words, first, "everywhere")
    assert "c.org" in outcome.doubt


async def test_a_version_stays_in_the_changelog_and_new_text_is_not_replaced_again(run_job, project):
    lay_out(project, {"CHANGES.md": "1.4", "a.md": "1.4 1.4.2 Acme, Acme Ltd"})
    await run_job("replace", "replace 1.4 with 1.5", {"old": "1.4", "new": "1.5"})
    await run_job("replace", "replace Acme with 'Acme Ltd'", {"old": "Acme", "new": "Acme Ltd"})
    assert (project / "CHANGES.md").read_text() == "1.4"
    assert (project / "a.md").read_text() == "1.5 1.4.2 Acme Ltd, Acme Ltd"


async def test_half_of_an_address_is_not_taken_for_the_whole(run_job, project):
    lay_out(project, {"a.md": "https://a.org/one https://a.org/two"})
    half = {"old": "https://a.org", "new": "https://b.org"}
    outcome = await run_job("replace", "replace https://a.org/one with https://b.org/one", half, half)
    assert outcome.verdict == "not-done" and "b.org" not in (project / "a.md").read_text()


async def test_a_limit_that_wisp_cannot_follow_does_not_matter_if_there_is_one_place(run_job, project):
    lay_out(project, {"only.txt": "a pichwheel\n"})
    swap = {"old": "pichwheel", "new": "pitchwheel"}
    await run_job("replace", "typo somewhere: pichwheel should be pitchwheel", swap, "only certain places")
    assert (project / "only.txt").read_text() == "a pitchwheel\n"
