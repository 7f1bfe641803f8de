"""Seatbelt, the sandbox of macOS: `sandbox-exec` runs the command under a profile."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.resources import resource_text
from wisp.shell import access
from wisp.shell.confinement import Confinement
from wisp.shell.process import Launch
from wisp.shell.sandboxes.sockets import powerful_sockets

_PROGRAM = "/usr/bin/sandbox-exec"
_NETWORK_PROFILES = {"all": (), "local": ("offline.sb", "local.sb"), "none": ("offline.sb",)}


@frozen
class Seatbelt:
    name = "Seatbelt"
    denials = ("Operation not permitted",)
    hides_processes = False

    def gaps(self) -> list[str]:
        return ["a process that leaves both its parent and its process group outlives the command"]

    def wrap(self, launch: Launch, confinement: Confinement) -> Launch:
        """Return the launch as a `sandbox-exec` command line, with a profile made for this confinement."""
        roots = confinement.prepare()
        guarded = confinement.guarded()
        stores = access.hidden(confinement)
        hidden = [*powerful_sockets(confinement), *stores]
        paths: list[Path] = []

        def rules(template: str, subjects: Iterable[Path]) -> list[str]:
            # Paths travel as parameters, so nothing in a name can be read as part of the profile.
            first = len(paths)
            paths.extend(subjects)
            return [template.format(f'(param "PATH{index}")') for index in range(first, len(paths))]

        profile = [  # Of two rules that match, the later wins.
            *(resource_text(f"sandbox/{name}") for name in ("base.sb", *_NETWORK_PROFILES[confinement.network])),
            *rules("(allow file-write* (subpath {}))", roots),
            *rules("(deny file-write* (subpath {}))", guarded),
            *rules("(deny file-read* file-write* (subpath {}))", stores),
            *rules("(deny file-write-unlink (literal {}))", [*confinement.pinned([*guarded, *hidden]), *hidden]),
            *rules("(deny network-outbound (remote unix-socket (subpath {})))", hidden),
        ]
        parameters = [f"-DPATH{index}={path}" for index, path in enumerate(paths)]
        argv = (_PROGRAM, "-p", "\n".join(profile), *parameters, "--", *launch.argv)
        return evolve(launch, argv=argv, reviewed=tuple(map(str, confinement.reviewed())))
