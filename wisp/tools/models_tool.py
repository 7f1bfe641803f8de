"""The work of the `models` tool, which uses the same actions as `wisp models`."""

from wisp.approval.request import NEVER_REMEMBERED
from wisp.audit.events.model_actions import Pulled
from wisp.base.errors import WispError
from wisp.journal.entries import NoticeEntry
from wisp.models.actions import capabilities, pulls, switches
from wisp.models.actions.caller import Acting
from wisp.models.actions.inventory import HEADINGS, Catalogue, Entry, list_models
from wisp.models.actions.pulls import plan_pull
from wisp.models.names import parse_model
from wisp.risk.rating import exact
from wisp.risk.verdict import Level, Part, Verdict
from wisp.tools.tool import ToolContext

_PAGE = 20
_EFFECTS = {
    "enable": "allows a model in config.json, and may run it first",
    "disable": "turns a model off in config.json",
    "check": "runs a model, and records what it can do in config.json",
}


async def act(action: str, name: str, page: int, context: ToolContext) -> str:
    """Do one action, and return what to tell the model. Any action that changes something needs approval."""
    if action == "list":
        return _page(await list_models(context.place.models), page)
    if not name:
        raise WispError(f"{action} needs a name")
    if action == "pull":
        return await _pull(name, context)
    name = str(parse_model(name))
    if action == "show":
        return await _show(name, context)
    line = f"models {action} {name}"
    acting = await _approved(Part(line, exact(line), Verdict(Level.MODERATE, (_EFFECTS[action],))), context)
    if action == "check":
        return capabilities.describe_check(await capabilities.check(acting, name))
    if action == "enable":
        return await switches.enable(acting, name)
    return await switches.disable(acting, name)


async def _show(name: str, context: ToolContext) -> str:
    entry = (await list_models(context.place.models)).find(name)
    if not entry:
        raise WispError(f"there is no model {name} here; list shows those that are")
    return "\n".join(f"{heading.lower()}: {cell}" for heading, cell in zip(HEADINGS, entry.cells(), strict=True))


def _page(catalogue: Catalogue, page: int) -> str:
    entries = catalogue.without_problems().entries
    lines = [_line(entry) for entry in entries[(page - 1) * _PAGE : page * _PAGE]]
    if len(entries) > page * _PAGE:
        lines.append(f"[more: call again with page {page + 1}]")
    else:
        lines.append("[end of the list]")
    return "\n".join(lines)


def _line(entry: Entry) -> str:
    parts = [entry.description.name]
    if entry.default:
        parts.append("default")
    if not entry.enabled:
        parts.append("disabled")
    cells = dict(zip(HEADINGS, entry.cells(), strict=True))
    parts += [cells[heading] for heading in ("SIZE", "CAPABILITIES") if cells[heading] != "-"]
    return " · ".join(parts)


async def _pull(name: str, context: ToolContext) -> str:
    plan = await plan_pull(context.place.models, name)
    reasons = [f"downloads {plan}"]
    if not plan.trusted:
        reasons.append(f"{plan.publisher} is not a trusted publisher")
    acting = await _approved(
        Part(f"models pull {plan.model}", NEVER_REMEMBERED, Verdict(Level.MODERATE, tuple(reasons))), context
    )

    async def ended(pulled: Pulled) -> None:
        context.post_notice(NoticeEntry(pulls.describe_pull(pulled)))

    await pulls.start_pull(acting, plan, ended)
    return f"pulling {plan.model} in the background. It is not ready yet; a note on a later turn says how it ended."


async def _approved(change: Part, context: ToolContext) -> Acting:
    approval = await context.place.gate.clear_change(change, context.place.directory, context.audit)
    return Acting(context.place.models, context.audit, "tool", approval)
