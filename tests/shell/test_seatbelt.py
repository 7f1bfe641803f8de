"""The profile's text, which can be checked on any system. On a Mac, the other tests here run it."""

import os
import re
import sys

from tests.support.commands import repository
from wisp.config.home import Home
from wisp.config.settings import SandboxSettings
from wisp.shell.confinement import confine
from wisp.shell.sandboxes.sandbox import launch_for
from wisp.shell.sandboxes.seatbelt import Seatbelt


def profile_of(confinement, directory):
    """The profile as written, and with its parameters filled in."""
    argv = launch_for("true", directory, confinement, Seatbelt()).argv
    profile, *parameters = argv[2 : argv.index("--")]
    paths = dict(parameter.removeprefix("-D").split("=", 1) for parameter in parameters)
    return profile, re.sub(r'\(param "(\w+)"\)', lambda found: paths[found[1]], profile)


def test_roots_are_granted_and_then_the_guarded_paths_denied(confined, tmp_path):
    project = repository(tmp_path.resolve() / 'odd") (allow default')
    written, filled = profile_of(confined(project, Home(project / "state" / "wisp")), project)
    assert "odd" not in written and written.count("(") == written.count(")")
    granted = filled.index(f"(allow file-write* (subpath {project}))")
    assert filled.index("(deny file-write*)") < granted
    for denial in (
        f"(deny file-write* (subpath {project}/state/wisp))",
        f"(deny file-write* (subpath {project}/.git/hooks))",
        f"(deny file-write-unlink (literal {project}/state))",
        f"(deny network-outbound (remote unix-socket (subpath {project}/state/wisp/engine)))",
    ):
        assert filled.index(denial) > granted


def test_the_network_is_open_local_or_off(confined, project):
    profiles = [
        profile_of(confined(project, **settings), project)[0]
        for settings in ({"network_when_safe": True}, {}, {"allow_network": False})
    ]
    assert [("(deny network*)" in each, '"localhost:*"' in each) for each in profiles] == [
        (False, False),
        (True, True),
        (True, False),
    ]


def test_credentials_preferences_and_the_users_caches_are_out_of_reach(home, project, tmp_path, monkeypatch):
    (tmp_path / "me" / ".ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "confstr", lambda name: f"{tmp_path}/T/")
    confinement = confine(SandboxSettings(), home, project)
    monkeypatch.undo()
    assert confinement.temporary == tmp_path / "T" and tmp_path / "me/Library/Caches" not in confinement.roots
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    _, filled = profile_of(confinement, project)
    assert f"(deny file-read* file-write* (subpath {tmp_path}/me/.ssh))" in filled
    assert "(deny user-preference-write)" in filled
