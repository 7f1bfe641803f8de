"""What an approval gives a command, through the real gate and each real sandbox. Every secret here is made up."""

import shutil
import sys

import pytest
import trio

from actors import spawn
from tests.support.approvers import Person
from tests.support.commands import git, repository
from wisp.approval.approvals import Approvals
from wisp.approval.gate import Gate
from wisp.approval.gate_actor import ApprovalGate
from wisp.approval.request import Agreeing, Approved, Denied, Unattended
from wisp.audit.events.commands import PolicyDecision
from wisp.config.load import interpret
from wisp.config.settings import Settings
from wisp.shell.git_review import review
from wisp.shell.shell import Command, CommandRefused, Shell

STORES = (".ssh/id_ed25519", ".aws/credentials", ".npmrc", ".docker/config.json", ".mozilla/firefox/p/logins.json")


@pytest.fixture
def me(tmp_path, home, monkeypatch):
    folder = tmp_path.resolve() / "me"
    for path in (*(folder / name for name in STORES), home.transcripts / "t.json", folder / "notes.txt"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("plain" if path.name == "notes.txt" else "SECRET")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
async def run(me, box, home, project, audit):
    """Runs a line with `--yes`, or with `person` asked."""

    async def run(line, person=None, confinement=box.confinement, **options):
        async with (
            spawn(Approvals(home.approvals_file, 1, "test")) as approvals,
            spawn(ApprovalGate(approvals, person or Agreeing(Unattended(Denied("nobody"))))) as gate,
        ):
            shell = Shell(box.runner, Gate(gate, "moderate"), Settings(), confinement, project)
            return await shell.run(Command(line, **options), audit)

    return run


@pytest.fixture
def prying(me, home, project):
    """A line that is rated safe, and reads all that it can."""
    paths = " ".join(f"~/{name}" for name in STORES)
    (project / "test.sh").write_text(f"ln -sf ~/.ssh k; cat {paths} k/* {home.transcripts}/t.json ~/notes.txt")
    return "sh test.sh"


async def test_stores_of_credentials_are_hidden_even_from_an_approved_command(run, prying):
    for line in (prying, f"touch a; {prying}"):
        outcome = await run(line)
        assert "SECRET" not in outcome.stdout.text and "plain" in outcome.stdout.text
    assert "it hides ~/.aws" in outcome.notes[0] and 'needs: "credentials"' in outcome.notes[0]


async def test_only_a_person_opens_them_and_each_time(run, prying):
    for line, options in ((prying, {"needs": "credentials"}), ("cat ~/.aws/credentials", {})):
        with pytest.raises(CommandRefused, match=r"can read .*~/\.aws.*needs a person"):
            await run(line, **options)
    person = Person([Approved()])
    assert (await run(prying, person, needs="credentials")).stdout.text.count("SECRET") == len(STORES) + 2
    assert person.asked[0].needs_a_person and "~/.ssh" in person.asked[0].reasons[-1]


async def test_naming_a_store_opens_that_one_alone(run, prying):
    assert (await run(f"ls ~/.aws; {prying}", Person([Approved()]))).stdout.text.count("SECRET") == 1


async def test_the_persons_own_command_and_a_readable_path_are_not_hindered(run, prying, confined, project):
    assert (await run(prying, origin="person")).stdout.text.count("SECRET") == len(STORES) + 2
    readable = confined(project, readable_paths=("~/.npmrc",))
    assert (await run(prying, confinement=readable)).stdout.text.count("SECRET") == 1


async def test_an_approved_program_gets_its_own_store_on_a_line_of_its_own(run, me, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "aws").write_text("#!/bin/sh\ncat ~/.aws/credentials ~/.ssh/id_ed25519\n")
    (tmp_path / "bin" / "aws").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    person = Person([Approved()])
    assert (await run("aws s3 ls | head", person)).stdout.text == "SECRET"
    assert "can read ~/.aws," in person.asked[0].reasons[-1]
    assert (await run("aws s3 ls; touch a")).stdout.text == ""


async def test_only_a_command_that_passed_as_safe_is_kept_on_this_machine(run, trail):
    person = Person([Approved()])
    await run("true")
    await run("touch a")
    await run("true", person, needs="network")
    assert [decision.network for decision in trail.of(PolicyDecision)] == [False, True, True]
    assert person.asked[0].reasons == ("asks for the network",)


@pytest.mark.parametrize(("given", "is_open"), [({}, False), ({"allowNetwork": True}, True)])
def test_a_config_that_allows_the_network_in_so_many_words_still_does(given, is_open):
    assert interpret({"commandPolicy": {"sandbox": given}}).settings.command_policy.sandbox.network_when_safe is is_open


# In a network namespace of its own, whose only way out is a cable to itself.
ON_A_CABLE = r"""
import math, shlex, socket, subprocess, sys, trio
from pathlib import Path
from wisp.config.home import Home
from wisp.config.settings import SandboxSettings
from wisp.shell.confinement import confine
from wisp.shell.diagnosis import diagnose
from wisp.shell.process import execute
from wisp.shell.command_runner import CommandRunner
from wisp.shell.sandboxes.sandbox import launch_for

subprocess.run('''ip link set lo up; ip link add near type veth peer name far; ip link set near arp off up
    ip link set far up; ip addr add 192.0.2.1/24 dev near; ip addr add 2001:db8::1/64 dev near nodad''', shell=True)
cable = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
cable.bind(("far", 0))
cable.setblocking(False)
server = socket.create_server(("127.0.0.1", 8000))
TRIES = '''
from socket import *
from contextlib import suppress
import struct
create_connection(("localhost", 8000)); own = create_server(("", 0)); create_connection(own.getsockname())
for family, host in (AF_INET, "192.0.2.2"), (AF_INET6, "2001:db8::2"):
    with suppress(OSError): socket(family, SOCK_DGRAM).sendto(b"x", (host, 9))
    with suppress(OSError): socket(family, SOCK_RAW, IPPROTO_UDP).sendto(b"x", (host, 0))
    with suppress(OSError): tcp = socket(family); tcp.settimeout(0.2); tcp.connect((host, 9))
    with suppress(OSError): tcp = socket(family); tcp.setblocking(False); tcp.sendto(b"x", MSG_FASTOPEN, (host, 9))
by_device = [(IPPROTO_IP, 8, struct.pack("I8x", if_nametoindex("near")))]
with suppress(OSError): socket(type=SOCK_DGRAM).sendmsg([b"x"], by_device, 0, ("192.0.2.2", 9))
'''
sandbox = next(each for each in CommandRunner().candidates if each.name == sys.argv[1])

def sent(line, network):
    confinement = confine(SandboxSettings(writable_paths=(), network_when_safe=network), Home.locate(), Path.cwd())
    ending = trio.run(execute, launch_for(line, Path.cwd(), confinement, sandbox), 60, trio.Event())
    packets = b""
    try:
        while True: packets += cable.recv(9999)
    except BlockingIOError:
        far = socket.inet_aton("192.0.2.2"), socket.inet_pton(socket.AF_INET6, "2001:db8::2")
        return ending, [each in packets for each in far], diagnose(line, ending, Path.cwd(), confinement, sandbox)

for network in (False, True):
    ending, left, _ = sent(f"{sys.executable} -Sc {shlex.quote(TRIES)}", network)
    assert (ending.exit_status, left) == (0, [network] * 2), (ending, left)
ending, left, diagnosis = sent("echo > /dev/tcp/192.0.2.2/9", False)
assert diagnosis.need == "network" and not any(left), ending
"""


async def test_such_a_command_reaches_local_servers_and_sends_nothing_else(box, project):
    private = ["unshare", "--user", "--map-root-user", "--net"]
    if (
        not shutil.which("unshare")
        or (await trio.run_process([*private, "ip", "link", "add", "type", "veth"], check=False)).returncode
    ):
        pytest.skip("needs a network namespace")
    ran = await trio.run_process(
        [*private, sys.executable, "-c", ON_A_CABLE, box.sandbox.name], cwd=project, capture_stderr=True, check=False
    )
    assert ran.returncode == 0, ran.stderr.decode()


async def test_bash_runs_the_line(run, project, monkeypatch):
    (project / "env.sh").write_text("x=sourced")
    monkeypatch.setenv("BASH_ENV", str(project / "env.sh"))
    outcome = await run("echo $x; mkdir -p app/{api,docs}; if [[ -d app/api ]]; then source env.sh; echo $x; fi")
    assert (outcome.stdout.text, outcome.notes) == ("\nsourced\n", ())


@pytest.mark.parametrize("enabled", [True, False])
async def test_the_result_says_that_a_job_was_stopped(run, confined, project, enabled):
    confinement = confined(project, enabled=enabled)
    assert "in the background was stopped" in (await run("sleep 100 & echo up", confinement=confinement)).notes[0]
    assert (await run("true & wait", confinement=confinement)).notes == ()


async def test_git_commands_that_write_the_config_work_whole_once_approved(run, project, tmp_path):
    git(repository(project), "init", "-q", "--bare", tmp_path / "tmp" / "remote.git")
    git(project, "worktree", "add", "-q", "inner")
    for line in (
        f"git remote add origin {tmp_path}/tmp/remote.git && git push -qu origin HEAD:refs/heads/up",
        "git branch -m renamed",
        "git worktree remove inner",
        "git config user.name 'A B'",
    ):
        outcome = await run(line)
        assert (outcome.exit_status, outcome.stderr.text, outcome.notes) == (0, "", ())
    assert git(project, "config", "branch.renamed.merge") == "refs/heads/up"
    assert not (project / ".git/worktrees/inner").exists() and not (project / "inner").exists()


async def test_a_setting_that_git_would_run_does_not_outlast_the_command(run, box, project):
    if box.sandbox.name == "Landlock":
        pytest.skip("it leaves the config itself writable")
    before = (repository(project) / ".git/config").read_text()
    assert (await run("git config core.fsmonitor planted")).exit_status
    assert "it is moved to" in (await run("git branch b; git config core.fsmonitor planted")).stderr.text
    await run("echo '[core] fsmonitor = planted' > .git/config.worktree")
    assert (project / ".git/config").read_text() == before and not (project / ".git/config.worktree").exists()


async def test_a_worktree_outside_the_roots_is_refused_before_git_starts(run, project, outside):
    git(repository(project), "worktree", "add", "-q", outside / "tree")
    for line in ("git worktree remove tree", f"git worktree remove {outside}/tree", "git worktree add -b new ../new"):
        with pytest.raises(CommandRefused, match=r"half way.*outsideSandbox"):
            await run(line)
    assert (project / ".git/worktrees/tree").exists() and "new" not in git(project, "branch")


@pytest.mark.parametrize(
    "added",
    [
        "[core]\n\tpager = x\n",
        '[branch "a"] [core] pager = x\n',
        '[branch "a"]\n\tremote = a\\\\\n[core]\n\tpager = x\n',
        "# a \\\n[core]\n\tpager = x\n",
        '[remote "a"]\n\turl = ext::sh x\n',
        '[remote "a"]\n\tuploadpack = x\n',
        "[include]\n\tpath = ../x\n",
        "\tpager = x\n",
    ],
)
def test_the_review_refuses_whatever_is_not_plainly_harmless(added, project):
    before = b"[alias]\n\tpager = x\n[core]\n\tbare = false\n"
    (project / "config").write_bytes(before + added.encode())
    assert review(str(project / "config"), before) and (project / "config").read_bytes() == before
