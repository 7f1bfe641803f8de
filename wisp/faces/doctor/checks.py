"""The doctor's checks of the machine, the config, the sandbox, the model, the stores and the front ends.

Each returns a description of what it found, or raises a `WispError` that gives the cause and the remedy.
"""

import os
import platform
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import trio

from actors import spawn
from wisp import __version__
from wisp.approval.approvals import inspect_standing
from wisp.approval.pending.folder import Folder
from wisp.base.errors import WispError, did_you_mean
from wisp.base.filesystem import NotRegularFile, private_folder
from wisp.base.text import counted, decode, human_size
from wisp.base.version import full_version
from wisp.base.wire import Malformed
from wisp.config.context_settings import FactSettings
from wisp.config.load import load
from wisp.context import transcripts
from wisp.context.truncation import budget_for
from wisp.faces.doctor.engine import describe_engine, unused_gpus
from wisp.faces.doctor.runner import Installation
from wisp.faces.tui import find_tui
from wisp.facts.fact import kinds_for
from wisp.facts.fact_file import decoded
from wisp.models.engine.weights import NotDownloaded
from wisp.models.protocol import Capability, ModelRequest, User
from wisp.notify.notice import NotShown
from wisp.notify.routes import Routes, bus_of, plan, reach_desktop
from wisp.risk.classifier.store import DEFAULT, PREFIX
from wisp.risk.rating import rate_line
from wisp.session.advisers import adviser_for
from wisp.shell.access import hidden, listed
from wisp.shell.command_runner import ChooseSandbox, CommandRunner
from wisp.shell.confinement import SETTINGS, confine
from wisp.tools.machine import operating_system

_SMALLEST_WINDOW = 4096

_TRIAL = "make test"  # The command that the classifier is tried on.
_WRITABLE_BY_OTHERS = stat.S_IWGRP | stat.S_IWOTH


async def system(_: Installation) -> str:
    """Check that this is Linux or macOS, and give the versions that a bug report needs."""
    if sys.platform not in ("linux", "darwin"):
        raise WispError(f"wisp runs on Linux and macOS, and this is {platform.system()}")
    versions = f"Python {platform.python_version()}, wisp {full_version(__version__)}"
    return f"{operating_system()} on {platform.machine()}, {versions}"


async def home(installed: Installation) -> str:
    """Check that the home folder can be written by this user, and by nobody else."""
    root = installed.home.root
    if root.exists() and not root.is_dir():
        raise WispError(f"{root} is not a folder. Move it away, or set WISP_HOME to a folder.")
    try:
        tempfile.TemporaryFile(dir=private_folder(root)).close()
    except OSError as error:
        raise WispError(
            f"{root} cannot be written ({error.strerror}). Mend it, or set WISP_HOME to another folder."
        ) from error
    if root.stat().st_mode & _WRITABLE_BY_OTHERS:
        raise WispError(f"others can write in {root}, and so approve commands for you. Run: chmod go-w {root}")
    return f"{root} is writable"


async def config(installed: Installation) -> str:
    """Check that `config.json` loads."""
    load(installed.home)
    file = installed.home.config_file
    return f"{file} loads" if file.exists() else f"there is no {file}, so the defaults apply"


async def settings(installed: Installation) -> str:
    """Check for settings that load but are probably mistakes, such as an unknown key."""
    chosen = installed.settings
    problems = list(installed.notes)
    problems += [
        f"the tool {tool.name} has a workingDirectory, {tool.working_directory}, that does not exist"
        for tool in chosen.tools.custom
        if tool.working_directory and not os.path.isdir(os.path.expanduser(tool.working_directory))
    ]
    if problems:
        raise WispError(
            "\n".join([*problems, f"Correct {installed.home.config_file}; wisp config list shows the keys."])
        )
    threshold = chosen.approval.threshold
    audit = "on" if chosen.audit.enabled else "off"
    if threshold == "never":
        return f"never asks for approval; the audit log is {audit}"
    return f"asks for approval at {threshold} risk and above; the audit log is {audit}"


async def subject_kinds(installed: Installation) -> str:
    """Check that no new kind of fact in `facts.kinds` is a misspelling of a built-in one."""
    built_in = kinds_for(FactSettings())
    for given in installed.settings.facts.kinds:
        if given.name.casefold() in built_in or given.description:
            continue
        if hint := did_you_mean(given.name, built_in):
            raise WispError(f"facts.kinds adds a new kind, {given.name}{hint} If not, give it a description.")
    return ", ".join(kinds_for(installed.settings.facts))


async def sandbox(installed: Installation) -> str:
    """Check that a sandbox really runs a command and refuses a forbidden write."""
    wanted = installed.settings.command_policy.sandbox
    if not wanted.enabled:
        raise WispError(
            f"it is off, so commands can write wherever you can. Remove {SETTINGS}.enabled from the config."
        )
    confinement = confine(wanted, installed.home, installed.directory)
    async with spawn(CommandRunner()) as runner:
        choice = await runner.ask(ChooseSandbox(confinement))
    network = {"all": "allowed", "local": "allowed once a command is approved", "none": "off"}[confinement.network]
    return "\n".join(
        [
            f"{choice.sandbox.name} ran a command and refused its forbidden write; the network is {network}",
            f"writable: {', '.join(str(root) for root in confinement.roots if root.exists())}",
            f"hidden: {listed(hidden(confinement)) or 'nothing'}",
            *confinement.notes,
            *(f"passed over {reason}" for reason in choice.passed_over),
            *(f"not enforced: {gap}" for gap in choice.sandbox.gaps()),
        ]
    )


async def model(installed: Installation) -> str:
    """Check that the model answers a prompt. One that is not downloaded yet is not tried."""
    started = trio.current_time()
    try:
        opened = await installed.models.open(installed.model, download=False)
    except NotDownloaded as error:  # As on any new machine: the first prompt fetches it.
        return "\n".join([f"not tried, since {error}", *unused_gpus()])
    await opened.generate(ModelRequest("Answer in one word.", (User("Say hello."),), max_tokens=8, temperature=0))
    info = opened.info
    if Capability.TOOLS in info.capabilities:
        tools = "it calls tools natively"
    elif Capability.SCHEMAS in info.capabilities:
        tools = "it calls tools by constrained decoding"
    else:
        tools = "it cannot call tools, so use it with --no-tools"
    answered = f"{info.name} answered in {trio.current_time() - started:.1f} s; {tools}"
    return "\n".join([answered, *await describe_engine(opened, installed.home)])


async def context_window(installed: Installation) -> str:
    """Check that the model's window is large enough for tools and their output."""
    try:
        info = (await installed.models.open(installed.model, download=False)).info
    except NotDownloaded:
        return "it is sized once the model is downloaded"
    window = f"{info.window:,} tokens"
    if info.window_note:
        window += f" ({info.window_note})"
    if info.window < _SMALLEST_WINDOW:
        raise WispError(f"{window} is too few for tools and their output. Give the model {_SMALLEST_WINDOW:,} or more.")
    return f"{window}; a tool's output is cut to {human_size(budget_for(info.window))}"


async def classifier(installed: Installation) -> str:
    """Check that the risk classifier loads and can rate a command."""
    settings = installed.settings.approval
    adviser = adviser_for(settings, installed.home, installed.models)
    if adviser is None:
        return "the rules alone, by the setting approval.classifier"
    try:
        opinion = await adviser.advise(rate_line(_TRIAL, installed.directory).parts[0])
    except WispError as error:
        remedy = "To go back to the one that ships: wisp classifier use default"
        raise WispError(f"{error}\nUntil it works, all but known-safe commands need approval. {remedy}") from None
    name = settings.coreml_model or PREFIX + DEFAULT
    if settings.classifier == "system-model":
        name = "the system model"
    return f"{name} rates `{_TRIAL}` {opinion.level}"


async def approvals(installed: Installation) -> str:
    """Count the standing approvals, and those among them whose folder is gone."""
    standing = inspect_standing(installed.home.approvals_file)
    found = counted(len(standing), "standing approval")
    if gone := sum(approval.gone for approval in standing):
        found += f", {gone} for folders that are gone; wisp approvals clear --gone removes those"
    return found


async def audit_log(installed: Installation) -> str:
    """Check that the audit log can be written."""
    file = installed.home.audit_file
    if not installed.settings.audit.enabled:
        return "off, by the setting audit.enabled"
    _require_writable(file)
    if not file.exists():
        return f"{file}, not begun"
    return f"{file}, {human_size(file.stat().st_size)}"


async def output_store(installed: Installation) -> str:
    """Check that tools' outputs can be stored, and say how much room they take."""
    folder, days = installed.home.output, installed.settings.context.output_days
    _require_writable(folder / "session")
    files = [file for file in folder.glob("*/*") if not file.suffix]
    size = human_size(sum(file.lstat().st_size for file in files))
    how_long = f"for {days} days" if days else "for ever"
    return f"{counted(len(files), 'output')}, {size}, kept {how_long}"


async def saved_transcripts(installed: Installation) -> str:
    """Check that every saved conversation can be read."""
    saved = await trio.to_thread.run_sync(transcripts.listing, installed.home.transcripts)
    if problems := [row.problem for row in saved if row.problem]:
        raise WispError("\n".join(problems))
    return counted(len(saved), "conversation")


async def facts_store(installed: Installation) -> str:
    """Check that the permanent facts can be read and written, and that no damaged copy waits to be mended."""
    file = installed.home.facts_file
    try:
        book = await trio.to_thread.run_sync(decoded, file)
    except (Malformed, NotRegularFile) as error:
        raise WispError(
            f"{file} is damaged: {error}. Correct it, or the next conversation starts without the permanent facts."
        ) from error
    _require_writable(file)
    if aside := sorted(file.parent.glob(f"{file.name}.unreadable-*")):
        raise WispError(f"a damaged {file.name} was moved to {aside[-1]}. Correct it and move it back, or remove it.")
    found = counted(len(book.current), "permanent fact")
    if not installed.settings.facts.enabled:
        found += "; facts are off"
    return found


def _require_writable(path: Path) -> None:
    """Raise `WispError` unless the file `path` can be written, or can be made along with any missing folders."""
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if nearest == path and nearest.is_dir():
        raise WispError(f"{nearest} should be a file. Move it out of the way.")
    if nearest != path and not nearest.is_dir():
        raise WispError(f"{nearest} should be a folder. Move it out of the way.")
    if not os.access(nearest, os.W_OK):
        raise WispError(f"{nearest} cannot be written. Give it back to your user with chown or chmod.")


async def notify(installed: Installation) -> str:
    """Check that a notification could be shown. Having no route is a fault only on a machine with a desktop."""
    settings = installed.settings.notifications
    if not settings.enabled:
        return "off, by the setting notifications.enabled"
    routes = plan(Routes(terminal=True), settings, os.environ)
    if bus := bus_of(os.environ):
        try:
            await reach_desktop(bus)
        except NotShown as error:
            routes["desktop"] = str(error)
    # A route is either the function that posts by it, or the reason why it cannot be used.
    working = [name for name, route in routes.items() if callable(route)]
    if working:
        return f"by {', else '.join(working)}; wisp notify hello shows one"
    why = f"none can be shown (terminal: {routes['terminal']}; desktop: {routes['desktop']})"
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        raise WispError(f"{why}. Start a notification service, or run: wisp config set notifications.enabled false")
    return f"{why}, as is usual with no desktop"


async def front_end(_: Installation) -> str:
    """Check that `wisp-tui` is installed and starts."""
    program = find_tui()
    if program is None:
        raise WispError("wisp-tui is not beside wisp, so wisp chat is line by line. Install wisp again.")
    started = await trio.run_process([program, "--help"], capture_stdout=True, stderr=subprocess.STDOUT, check=False)
    if started.returncode:
        cause = decode(started.stdout).strip().rpartition("\n")[2]
        raise WispError(f"{program} does not start ({cause}). Install wisp again, or use wisp chat --plain.")
    return f"{program} starts"


async def pending_approvals(installed: Installation) -> str:
    """Count the requests that wait for the person."""
    requests = await trio.to_thread.run_sync(Folder(installed.home.pending).requests)
    if waiting := sum(not request.stale for request in requests):
        return f"{counted(waiting, 'request')} waiting; see wisp approvals pending, wisp facts and wisp questions"
    return "nothing is waiting"
