"""Works out what a line wants beyond writing in the writable folders: the network, credentials or git's config.

A *store* is a file or a folder of credentials, such as `~/.aws`. The sandbox hides every store from a command that has
no approval to read it. The functions here look at the disk.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from attrs import frozen

from wisp.base.filesystem import is_below, real_path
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
# The subcommands of wisp that read its home folder.
_READS_WISPS_HOME = ("logs", "config", "approvals", "facts", "questions", "models", "doctor", "classifier", "diff")


@frozen
class Wants:
    """What a line would get if it were approved.

    The person is told `reasons`. With `person_only`, nobody else can approve, and nothing is remembered. A line with a
    `refusal` cannot work in the sandbox at all.
    """

    only_reads: bool = False
    reasons: tuple[str, ...] = ()
    person_only: bool = False
    credentials: tuple[Path, ...] = ()
    git_controls: tuple[str, ...] = ()
    refusal: str | None = None


def wants_of(line: str, need: Need | None, directory: Path, confinement: Confinement) -> Wants:
    """Work out what `line` wants, from its commands and from the `need` that the model declared."""
    rated = rate_line(line, directory)
    if not confinement.settings.enabled:
        return Wants(only_reads=rated.whole.known_safe)

    known = stores(confinement)
    named = _stores_named(rated, directory, known, confinement)
    if not named and need == "credentials":
        named = list(known)
    opened = tuple(dict.fromkeys([*named, *_programs_own_stores(rated, known)]))

    reasons = []
    if opened:
        reasons.append(f"can read {listed(opened)}, which the sandbox otherwise hides")
    if need == "network" and confinement.settings.allow_network:
        reasons.append("asks for the network")

    gits = _changing_git_commands(rated)
    refusals = (_worktree_refusal(git, directory, confinement) for git in gits)
    return Wants(
        only_reads=rated.whole.known_safe,
        reasons=tuple(reasons),
        person_only=bool(named),
        credentials=opened,
        git_controls=_controls_for(gits),
        refusal=next(filter(None, refusals), None),
    )


def _changing_git_commands(rated: RatedLine) -> list[SimpleCommand]:
    changing = (part.syntax for part in rated.parts if part.verdict.level is not Level.SAFE)
    return [command for command in changing if command and command.program in _SETS_UP_A_REPOSITORY]


def _controls_for(gits: list[SimpleCommand]) -> tuple[str, ...]:
    """Name the files in the git folder that these commands may write. What they write is reviewed afterwards.

    Renaming a branch, tracking one and much else write the config.
    """
    if any(git.verb == "worktree" for git in gits):
        return ("config", "config.worktree", "commondir")
    if any(_may_set_a_harmless_key(git) for git in gits):
        return ("config", "config.worktree")
    return ()


def _may_set_a_harmless_key(git: SimpleCommand) -> bool:
    if git.verb != "config":
        return True
    keys = [word.text for word in git.arguments.operands[1:3] if "." in word.text]
    return bool(keys) and is_harmless(keys[0])


def _worktree_refusal(git: SimpleCommand, directory: Path, confinement: Confinement) -> str | None:
    """Refuse a `git worktree` command whose folder is not writable.

    git would change the repository first, and only then find that it cannot change the other folder.
    """
    match [word.text for word in git.arguments.operands]:
        case ["worktree", "add" | "remove" | "move" as action, *names] if git.program == "git" and names:
            base = real_path(next((word.text for word in git.arguments.values("-C")), "."), directory)
            trees = {tree.name: tree for folder in confinement.git_folders for tree in repository.worktrees(folder)}
            changed = names[:2] if action == "move" else names[:1]
            for name in changed:
                path = trees[name] if action != "add" and name in trees else real_path(name, base)
                if not confinement.in_roots(path.parent):
                    return f"git would stop half way, since {path} is outside the writable folders"
    return None


def _stores_named(rated: RatedLine, directory: Path, known: Iterable[Path], confinement: Confinement) -> list[Path]:
    """Find the stores that the line reads by their paths."""
    read = paths_read(rated.line, directory)
    for part in rated.parts:
        if part.syntax and part.syntax.program == "wisp" and part.syntax.verb in _READS_WISPS_HOME:
            read.add(str(confinement.home.root))
    return [store for store in known if any(path == str(store) or is_below(path, store) for path in read)]


def _programs_own_stores(rated: RatedLine, known: Mapping[Path, str]) -> list[Path]:
    """Find the stores that hold the credentials of the line's program, such as `~/.aws` for `aws`.

    A program gets its own store only on a line where no other program could read it too.
    """
    acting = [part for part in rated.parts if not part.verdict.known_safe]
    programs = {part.syntax.program if part.syntax else None for part in acting}
    if not rated.readable or len(programs) != 1:
        return []
    names = {name for part in acting for name in _store_names_used_by(part)}
    return [store for store, name in known.items() if name in names]


def _store_names_used_by(part: Part) -> list[str]:
    command = part.syntax
    if not command or not command.words or part.verdict.level is Level.SAFE:
        return []
    if "/" in command.words[0].text:  # `./aws` need not be the `aws` that the table knows.
        return []
    return " ".join(table("credential-users").reasons(command)).split()


def _usual_places() -> Mapping[str, list[str]]:
    return resource_table("risk/credential-stores.toml")


def stores(confinement: Confinement) -> dict[Path, str]:
    """Map the real path of each store that exists to its name. Those that commands are meant to reach are left out."""
    home = Path(os.path.expanduser("~"))
    project = confinement.project
    found = {real_path(place, project): name for place, name in _possible_places().items() if _is_a_store(place)}
    if not home.is_relative_to(project):
        # A store inside the project is one of the project's own files.
        found = {path: name for path, name in found.items() if not is_below(path, project)}
    found[confinement.home.root] = "wisp"

    readable = [real_path(path, project) for path in confinement.settings.readable_paths]
    needed = [project, home, *confinement.roots, *readable]

    def can_be_hidden(store: Path) -> bool:
        holds_what_is_needed = any(path == store or is_below(path, store) for path in needed)
        return not holds_what_is_needed and not any(is_below(store, path) for path in readable)

    return {path: name for path, name in found.items() if can_be_hidden(path)}


def _possible_places() -> dict[str, str]:
    """Map each place where a store may be, by default or by the environment, to the store's name."""
    home = os.path.expanduser("~")
    places = {f"{home}/{place}": name for name, usual in _usual_places().items() for place in usual}
    for base, variable in _BASES.items():
        if moved := os.environ.get(variable):
            places |= {place.replace(f"{home}/{base}", f"{moved}/"): name for place, name in places.items()}
    for variable, name in _VARIABLES.items():
        for place in os.environ.get(variable, "").split(":"):
            places[place] = name
    return places


def _is_a_store(place: str) -> bool:
    return os.path.isabs(place) and os.access(place, os.F_OK) and (os.path.isfile(place) or os.path.isdir(place))


def hidden(confinement: Confinement) -> list[Path]:
    """List the stores and the private files that a command under `confinement` must not read."""
    opened = confinement.access.credentials
    if opened == "all":
        return []
    closed = [path for path in stores(confinement) if path not in opened]
    return outermost([*closed, *confinement.access.unreadable])


def is_in_a_hidden_store(confinement: Confinement, path: Path) -> bool:
    """Say whether the sandbox hides `path`. wisp's own home is left to the risk rules, which know its parts."""
    others = [store for store in hidden(confinement) if store != confinement.home.root]
    return confinement.settings.enabled and any(path.is_relative_to(store) for store in others)


def listed(paths: Iterable[Path]) -> str:
    """Join paths for a message, with `~` for the home folder."""
    home = os.path.expanduser("~")
    names = []
    for path in paths:
        if is_below(path, Path(home)):
            names.append("~" + str(path)[len(home) :])
        else:
            names.append(str(path))
    return ", ".join(names)
