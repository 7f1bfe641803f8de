"""The backend for `system`, this machine's embedded model: the best one of a ranked list that is available."""

import shlex
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.filesystem import private_folder
from wisp.base.text import shorten
from wisp.base.wire import Malformed, from_json, parse, write_json
from wisp.config.home import Home
from wisp.models.description import Description, Memory
from wisp.models.engine import gguf
from wisp.models.engine.actor import WillNotLoad
from wisp.models.engine.gguf import ranked
from wisp.models.engine.weights import NotDownloaded, find
from wisp.models.hub import HubRefused, HubUnreachable
from wisp.models.protocol import Model, ModelUnavailable, Note, Report
from wisp.models.registry import BackendServices, survey
from wisp.models.servers.http import is_on_this_machine

_USUAL_SERVERS = ("ollama", "lmstudio", "llamacpp")


@frozen
class Choice:
    """What earlier starts found out: the source that worked, and those that could not be fetched or loaded."""

    chosen: str | None = None
    passed_over: tuple[str, ...] = ()


def choice_file(home: Home) -> Path:
    return home.models / "system.json"


def candidates(home: Home) -> list[str]:
    """List the sources to try, in order."""
    choice = _remembered(home)
    sources = [choice.chosen] if choice.chosen else []
    sources += ranked(Memory.now().installed)
    return [source for source in dict.fromkeys(sources) if source not in choice.passed_over]


async def open_model(name: str, host: BackendServices, report: Report, download: bool) -> Model:
    """Open the first candidate that can be fetched and loaded, and remember which it was."""
    sources = candidates(host.home)
    if download and host.settings.model == "system" and not choice_file(host.home).exists():
        await _mention_running_servers(host, report)
    one_would_not_load = False
    while sources:
        source = sources.pop(0)
        try:
            model = await gguf.open_model(source, host, report, download)
        except HubRefused as error:
            await _pass_over(source, error.cause, sources, host.home, report)
        except WillNotLoad as error:
            if one_would_not_load:  # Two bad files are less likely than one bad engine, and each try is gigabytes.
                raise
            one_would_not_load = True
            await _pass_over(source, str(error), sources, host.home, report)
        except (HubUnreachable, NotDownloaded) as error:
            sources = [source for source in sources if find(source, host.home)]
            if not sources and download:
                raise
            if not sources:
                raise NotDownloaded("system is not downloaded yet; wisp models pull system fetches it") from error
            if download:
                report(Note(f"the hub cannot be reached; using {sources[0]}, which is on this machine"))
        else:
            if download:
                await _remember(host.home, evolve(_remembered(host.home), chosen=source))
            return evolve(model, info=evolve(model.info, name="system"))
    await _remember(host.home, Choice())
    raise ModelUnavailable("none of the default models can be had; name another with -m gguf:REPO or -m ollama:NAME")


async def _pass_over(source: str, cause: str, others: list[str], home: Home, report: Report) -> None:
    """Tell the person why `source` is not used, and leave it out of later starts."""
    report(Note(f"{cause}; trying {others[0]}" if others else cause))
    await _remember(home, Choice(None, (*_remembered(home).passed_over, source)))


async def list_models(host: BackendServices) -> list[Description]:
    sources = candidates(host.home) or ranked(Memory.now().installed)
    for source in sources:
        if file := find(source, host.home):
            return [evolve(await gguf.describe(source, file, host.settings.engine), name="system")]
    return [Description("system", "engine", location=f"{sources[0]}, on first use")]


async def _mention_running_servers(host: BackendServices, report: Report) -> None:
    """Name the models of any server that already runs here, since the person may prefer one to a download."""
    local = [name for name in _USUAL_SERVERS if is_on_this_machine(getattr(host.settings, name).base_url)]
    found, _ = await survey(host, local, seconds=2)
    if names := [description.name for description in found if not description.problem]:
        report(
            Note(
                f"a model server already runs here, with {shorten(', '.join(names), 300)}. To use it and skip the "
                f"download, press Ctrl-C and run: wisp config set model {shlex.quote(names[0])}"
            )
        )


def _remembered(home: Home) -> Choice:
    with suppress(OSError, Malformed):
        return from_json(parse(choice_file(home).read_bytes()), Choice)
    return Choice()


async def _remember(home: Home, choice: Choice) -> None:
    if choice != _remembered(home):
        private_folder(home.models)
        await trio.to_thread.run_sync(write_json, choice_file(home), choice)
