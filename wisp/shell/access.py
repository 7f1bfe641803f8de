"""What a line wants beyond writing in the roots, and the stores of credentials that are hidden until it is approved.

All of it looks at the disk.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from attrs import frozen

from wisp.base.files import is_below, real_path
from wisp.base.resources import resource_table
from wisp.risk.rating import paths_read, rate_line
from wisp.risk.rules.forms import table
from wisp.risk.syntax.command import SimpleCommand
from wisp.risk.verdict import Level, Part, RatedLine
from wisp.shell import repository
from wisp.shell.confinement import Confinement, outermost
from wisp.shell.git_review import is_harmless

Need = Literal["network", "credentials"]

_SETS_UP_A_REPOSITORY = ("git", "gh", "glab")

# Variables that move a store, each with the store's name. One may hold several paths.
_VARIABLES = {
    "AWS_SHARED_CREDENTIALS_FILE": "aws",
    "AZURE_CONFIG_DIR": "azure",
    "CLOUDSDK_CONFIG": "google",
    "GH_CONFIG_DIR": "forges",
    "GNUPGHOME": "gnupg",
    "GOOGLE_APPLICATION_CREDENTIALS": "google",
    "KUBECONFIG": "kubernetes",
    "NETRC": "netrc",
    "NPM_CONFIG_USERCONFIG": "npm",
    "PASSWORD_STORE_DIR": "gnupg",
    "PGPASSFILE": "databases",
}
# Variables that move a folder in which some stores lie.
_BASES = {
    ".config/": "XDG_CONFIG_HOME",
    ".local/share/": "XDG_DATA_HOME",
    ".cargo/": "CARGO_HOME",
    ".docker/": "DOCKER_CONFIG",
}
_READS_WISPS_HOME = ("logs", "config", "approvals", "facts", "questions", "models", "doctor", "classifier", "diff")


@frozen
class Wants:
    """The person is told `reasons`. With `person_only`, nobody else can approve, and nothing is remembered."""

    only_reads: bool = False
    reasons: tuple[str, ...] = ()
    person_only: bool = False
    credentials: tuple[Path, ...] = ()
    git_controls: tuple[str, ...] = ()
    refusal: str | None = None


def wants_of(line: str, need: Need | None, directory: Path, confinement: Confinement) -> Wants:
    rated = rate_line(line, directory)
    if not confinement.settings.enabled:
        return Wants(rated.whole.known_safe)
    uses = uses_of(rated, directory, confinement)
    named = uses.named or (tuple(stores(confinement)) if need == "credentials" else ())
    opened = tuple(dict.fromkeys((*named, *uses.own)))
    reasons = [f"can read {listed(opened)}, which the sandbox otherwise hides"] * bool(opened)
    reasons += ["asks for the network"] * (need == "network" and confinement.settings.allow_network)
    gits = _git_commands(rated)
    return Wants(
        rated.whole.known_safe,
        tuple(reasons),
        person_only=bool(named),
        credentials=opened,
        git_controls=_controls_for(gits),
        refusal=next(filter(None, (_worktree_refusal(git, directory, confinement) for git in gits)), None),
    )


def _git_commands(rated: RatedLine) -> list[SimpleCommand]:
    changing = (part.syntax for part in rated.parts if part.verdict.level is not Level.SAFE)
    return [command for command in changing if command and command.program in _SETS_UP_A_REPOSITORY]


def _controls_for(gits: list[SimpleCommand]) -> tuple[str, ...]:
    """Renaming a branch, tracking one and much else write the config. What they write is reviewed afterwards."""
    if any(git.verb == "worktree" for git in gits):
        return ("config", "config.worktree", "commondir")
    return ("config", "config.worktree") if any(map(_may_set_the_harmless, gits)) else ()


def _may_set_the_harmless(git: SimpleCommand) -> bool:
    keys = [word.text for word in git.arguments.operands[1:3] if "." in word.text]
    return git.verb != "config" or (bool(keys) and is_harmless(keys[0]))


def _worktree_refusal(git: SimpleCommand, directory: Path, confinement: Confinement) -> str | None:
    """git would change the repository first, and only then find that it cannot change the other folder."""
    match [word.text for word in git.arguments.operands]:
        case ["worktree", "add" | "remove" | "move" as action, *names] if git.program == "git" and names:
            base = real_path(next((word.text for word in git.arguments.values("-C")), "."), directory)
            trees = {tree.name: tree for folder in confinement.git_folders for tree in repository.worktrees(folder)}
            for name in names[: 2 if action == "move" else 1]:
                path = trees[name] if action != "add" and name in trees else real_path(name, base)
                if not confinement.in_roots(path.parent):
                    return f"git would stop half way, since {path} is outside the writable folders"
    return None


@frozen
class Uses:
    """`named` stores are read by their paths. `own` ones hold the credentials of the program that the line runs."""

    named: tuple[Path, ...] = ()
    own: tuple[Path, ...] = ()


def _usual_places() -> Mapping[str, list[str]]:
    return resource_table("risk/credential-stores.toml")


def stores(confinement: Confinement) -> dict[Path, str]:
    """The real path and the name of each store that exists, but for those that the person has given to commands."""
    home, project = os.path.expanduser("~"), confinement.project
    places = {f"{home}/{place}": name for name, usual in _usual_places().items() for place in usual}
    for base, variable in _BASES.items():
        if moved := os.environ.get(variable):
            places |= {place.replace(f"{home}/{base}", f"{moved}/"): name for place, name in places.items()}
    places |= {place: name for each, name in _VARIABLES.items() for place in os.environ.get(each, "").split(":")}
    found = {real_path(place, project): name for place, name in places.items() if _is_a_store(place)}
    found = {
        path: name for path, name in found.items() if not is_below(path, project) or project in Path(home, "a").parents
    }
    readable = [real_path(path, project) for path in confinement.settings.readable_paths]
    needed = [project, Path(home), *confinement.roots, *readable]
    return {
        path: name
        for path, name in (found | {confinement.home.root: "wisp"}).items()
        if not any(each == path or is_below(each, path) for each in needed)
        and not any(is_below(path, each) for each in readable)
    }


def _is_a_store(place: str) -> bool:
    return os.path.isabs(place) and os.access(place, os.F_OK) and (os.path.isfile(place) or os.path.isdir(place))


def hidden(confinement: Confinement) -> list[Path]:
    opened = confinement.access.credentials
    if opened == "all":
        return []
    closed = [path for path in stores(confinement) if path not in opened]
    return outermost([*closed, *confinement.access.unreadable])


def is_in_a_hidden_store(confinement: Confinement, path: Path) -> bool:
    """wisp's own home is left to the rules, which know its parts."""
    others = (store for store in hidden(confinement) if store != confinement.home.root)
    return confinement.settings.enabled and any(map(path.is_relative_to, others))


def uses_of(rated: RatedLine, directory: Path, confinement: Confinement) -> Uses:
    """A program gets its own store only on a line where nothing else could read it too."""
    known = stores(confinement)
    read = paths_read(rated.line, directory)
    if any(
        part.syntax and part.syntax.program == "wisp" and part.syntax.verb in _READS_WISPS_HOME for part in rated.parts
    ):
        read.add(str(confinement.home.root))
    named = tuple(store for store in known if any(path == str(store) or is_below(path, store) for path in read))
    acting = [part for part in rated.parts if not part.verdict.known_safe]
    if not rated.readable or len({part.syntax and part.syntax.program for part in acting}) != 1:
        return Uses(named)
    names = {name for part in acting for name in _stores_of(part)}
    return Uses(named, tuple(store for store, name in known.items() if name in names))


def _stores_of(part: Part) -> list[str]:
    command = part.syntax
    if not command or not command.words or "/" in command.words[0].text or part.verdict.level is Level.SAFE:
        return []
    return " ".join(table("credential-users").reasons(command)).split()


def listed(paths: Iterable[Path]) -> str:
    home = os.path.expanduser("~")
    return ", ".join(f"~{str(path)[len(home) :]}" if is_below(path, Path(home)) else str(path) for path in paths)
