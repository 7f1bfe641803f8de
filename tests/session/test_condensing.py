import os
import sys

import pytest

from tests.support.approvers import Person
from tests.support.cli import logged
from wisp.approval.request import Approved
from wisp.base.arguments import parse_arguments
from wisp.base.errors import WispError
from wisp.base.wire import Malformed
from wisp.condense.condenser_table import condenser_for
from wisp.condense.input import MIB
from wisp.session.condenser_call import CondenserCall
from wisp.session.services import Host, Options
from wisp.session.session import open_session


@pytest.fixture
async def session(home, project):
    async with open_session(Options("mcp"), project) as session:
        yield session


@pytest.fixture
def person():
    return Person([Approved()] * 9)


@pytest.fixture
def run(session, person):
    def run(name, **given):
        condenser = condenser_for(name)
        return CondenserCall.prepare(session, condenser, parse_arguments(given, condenser.arguments)).run(Host(person))

    return run


async def failure(awaitable):
    try:
        await awaitable
    except WispError as error:
        return str(error)


@pytest.mark.parametrize("given", [{}, {"path": "/a", "command": "b"}, {"command": ""}, {"path": "/a", "model": "x y"}])
async def test_unsound_arguments_are_malformed(session, given):
    triage = condenser_for("triage")
    with pytest.raises(Malformed):
        CondenserCall.prepare(session, triage, parse_arguments(given, triage.arguments))


async def test_a_command_is_audited_in_a_session_of_its_own_and_its_failure_leads(run, home):
    report = await run("triage", command="echo second >&2; printf first; false")
    assert report.text.startswith("warning: the command exited 1\n")
    assert [line.text for line in report.data.tail] == ["first", "second"]
    kinds = [event["kind"] for event in logged(home) if event["session"].startswith("triage-")]
    assert (kinds[0], kinds[-2:]) == ("session.start", ["command.outcome", "session.end"])


async def test_the_gate_and_the_sandbox_apply(run, person, home, project):
    report = await run("triage", command=f"touch {home.root}/made")
    assert (report.data.verdict, (home.root / "made").exists()) == ("failed", False)
    person.answers.clear()
    (project / ".env").write_text("A=1")
    assert "said no" in await failure(run("redact", path=str(project / ".env")))
    assert "not approved" in await failure(run("triage", command="rm -r .env"))


async def test_only_a_regular_file_is_read(run, project):
    os.mkfifo(project / "fifo")
    (project / "link").symlink_to("/dev/zero")
    for name, cause in {
        "fifo": "a FIFO",
        "link": "device",
        ".": "directory",
        "no": "No such",
    }.items():
        assert cause in await failure(run("triage", path=str(project / name)))


async def test_all_of_a_commands_output_is_read_and_kept(run):
    script = f"print('a.c:1: error: ' + 'first' + (chr(10) + ' ' * 1023) * {17 * 1024}, end='')"
    report = await run("triage", command=f'{sys.executable} -c "{script}"; echo b.c:1: error: last >&2; false')
    assert [found.line for found in report.data.findings] == [1, 17 * 1024 + 2]
    assert (report.source.truncated, report.source.bytes > 17 * MIB) == (False, True)
    again = await run("redact", path=report.structured["outputURI"], from_line=17 * 1024 + 2)
    assert again.data.text == "b.c:1: error: last\n"


async def test_what_is_searched_for_secrets_is_not_kept(run, home):
    assert "outputURI" not in (await run("scan", command="echo hello")).structured
    assert list((home.output / "runs").iterdir()) == []


async def test_a_document_is_read_without_chatter(run):
    assert (await run("json-shape", command="echo '[1]'; echo notice >&2")).structured["format"] == "json"
    assert (await failure(run("json-shape", command="echo no route; false"))).startswith(
        "the command exited 1: no route"
    )


async def test_runs_are_approved_once(run, person):
    line = "sh -c 'if rm was; then echo t.py::a FAILED; else touch was; echo t.py::a PASSED; fi'"
    report = await run("flaky-tests", command=line, runs=2)
    once = len(person.asked)
    await run("flaky-tests", command=line, runs=4)
    assert (report.body, len(person.asked)) == (("flaky\tPF\tt.py::a",), 2 * once)
