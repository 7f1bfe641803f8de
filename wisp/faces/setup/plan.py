"""Find what a client has of wisp now, and plan the edits that give it what the person asks for.

Every function here blocks.
"""

from attrs import frozen

from wisp.base.wire import Json
from wisp.faces.setup.clients import Client, Launch, own_program, unusual_home
from wisp.faces.setup.files import ClientFile, Edit, Item, OwnFile, edit_for, read_settings, value_at

ALLOW_EDITS = "--allow-edits"


@frozen
class Installed:
    """What a client has of wisp.

    `server` is its entry for wisp, which is empty if it has none. `flags` are those that follow `wisp mcp` there.
    """

    server: Json
    flags: tuple[str, ...]
    has_hook: bool


def installed_in(client: Client) -> Installed:
    """Read a client's settings to find what it has of wisp."""
    server = value_at(read_settings(client.server_file()), client.server_table)
    if not isinstance(server, dict):
        server = {}
    arguments = server.get("args")
    flags: tuple[str, ...] = ()
    if isinstance(arguments, list) and "mcp" in arguments:
        flags = tuple(map(str, arguments[arguments.index("mcp") + 1 :]))
    return Installed(server, flags, _has_hook(client))


def _has_hook(client: Client) -> bool:
    """Return whether the hook is installed, as the first of its files shows."""
    if client.hook_files is None:
        return False
    first = client.hook_files(Launch("wisp", (), None))[0]
    if isinstance(first, OwnFile):
        return first.path.exists()
    (hook,) = first.entries
    assert isinstance(hook, Item)
    return any(map(hook.matches, value_at(read_settings(first.path), hook.keys) or ()))


def edits_to_install(client: Client, allow_edits: bool | None, hook: bool | None) -> list[Edit]:
    """Plan the edits that set wisp up in `client`.

    A choice that is `None` stays as it is now, and so does any other flag that the person gave the server.
    """
    installed = installed_in(client)
    flags = _with_needed_flags(installed.flags, client)
    if allow_edits and ALLOW_EDITS not in flags:
        flags.append(ALLOW_EDITS)
    if allow_edits is False:
        flags = [flag for flag in flags if flag != ALLOW_EDITS]
    launch = Launch(own_program(), tuple(flags), unusual_home())
    wanted = client.files(launch)
    unwanted = []
    if client.hook_files and (hook or installed.has_hook):
        if hook is False:
            unwanted = client.hook_files(launch)
        else:
            wanted += client.hook_files(launch)
    return _edits(wanted, unwanted)


def edits_to_complete(client: Client) -> list[Edit]:
    """Plan the edits that the client's present set-up still lacks. A sound set-up needs none."""
    installed = installed_in(client)
    flags = tuple(_with_needed_flags(installed.flags, client))
    launch = Launch(installed.server["command"], flags, unusual_home())
    wanted = client.files(launch)
    if client.hook_files and installed.has_hook:
        wanted += client.hook_files(launch)
    return _edits(wanted, [])


def _with_needed_flags(given: tuple[str, ...], client: Client) -> list[str]:
    flags = list(given)
    names = {flag.partition("=")[0] for flag in given}
    for flag, value in client.flags:
        if flag not in names:
            flags += [flag, value]
    return flags


def edits_to_remove(client: Client) -> list[Edit]:
    """Plan the edits that take all of wisp out of `client`."""
    installed = installed_in(client)
    # A rule names the home of the wisp that was set up, which may not be this one's.
    launch = Launch(own_program(), (), value_at(installed.server, ("env", "WISP_HOME")))
    unwanted = client.files(launch)
    if client.hook_files and installed.has_hook:
        unwanted += client.hook_files(launch)
    return _edits([], unwanted)


def _edits(wanted: list[ClientFile], unwanted: list[ClientFile]) -> list[Edit]:
    edits = []
    for path in dict.fromkeys(file.path for file in [*wanted, *unwanted]):
        to_add = [file for file in wanted if file.path == path]
        to_remove = [file for file in unwanted if file.path == path]
        if edit := edit_for(path, to_add, to_remove):
            edits.append(edit)
    return edits
