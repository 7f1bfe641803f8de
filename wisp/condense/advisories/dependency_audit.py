"""The `dependency_audit` condenser, which lists an audit's advisories with the most urgent first."""

from collections import Counter

from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.text import counted, one_line, shorten
from wisp.base.wire import Malformed
from wisp.condense.advisories.formats import NO_FIX, Advisory, Audited, read_audit
from wisp.condense.condenser import Call, Condenser, Sourced
from wisp.condense.condenser_report import Report, fitting, quoted
from wisp.condense.documents import LARGEST_DOCUMENT, read_documents
from wisp.condense.input import Input, whole_text

_MAX_ADVISORIES = 40
_MAX_WARNINGS = 20
_MAX_TITLE = 120
# An advisory that nobody has rated may be grave, so it comes before those known to be slight.
_RANKS = {name: rank for rank, name in enumerate(("critical", "high", "moderate", "unknown", "low", "info"))}


@frozen
class Findings:
    tool: str
    counts: dict[str, int]
    more: bool
    warnings: tuple[str, ...]
    advisories: tuple[Advisory, ...]


def dependency_audit(given: Input) -> Report:
    """List the advisories in an audit tool's report, the most urgent first."""
    audited = _read(given)
    ranked = sorted(dict.fromkeys(audited.advisories), key=_urgency)
    warnings = fitting((quoted(warning, 2 * _MAX_TITLE) for warning in audited.warnings), _MAX_WARNINGS)
    titled = (evolve(advisory, title=quoted(advisory.title, _MAX_TITLE)) for advisory in ranked)
    listed = fitting(titled, _MAX_ADVISORIES, beside=warnings)
    counts = dict(Counter(advisory.severity for advisory in ranked))
    findings = Findings(audited.tool, counts, len(listed) < len(ranked), warnings, listed)
    hidden = {"less urgent advisories": len(ranked) - len(listed), "warnings": len(audited.warnings) - len(warnings)}
    notes = tuple(
        f"{what} not shown: {rest:,}; see the audit's own report" for what, rest in hidden.items() if rest > 0
    )
    rows = (*map(_row, findings.advisories), *(f"warning\t{one_line(warning)}" for warning in findings.warnings))
    return Report(_headline(findings, ranked), rows, findings, notes)


def _read(given: Input) -> Audited:
    for document in read_documents(whole_text(given.blocks(), LARGEST_DOCUMENT)).values:
        try:
            if audited := read_audit(document):
                return audited
        except Malformed as error:
            raise WispError(f"the audit's report is not as expected: {shorten(str(error), 300)}") from None
    raise WispError("this JSON is not from `npm audit --json`, `cargo audit --json` or `pip-audit -f json`")


def _urgency(advisory: Advisory) -> tuple[int, bool, str]:
    return _RANKS.get(advisory.severity, _RANKS["unknown"]), advisory.fix == NO_FIX, advisory.package


def _headline(findings: Findings, ranked: list[Advisory]) -> str:
    if not ranked:
        return f"{findings.tool}: no advisories"
    advisories = "1 advisory" if len(ranked) == 1 else f"{len(ranked):,} advisories"
    packages = counted(len({advisory.package for advisory in ranked}), "package")
    severities = ", ".join(f"{count} {severity}" for severity, count in findings.counts.items())
    fixable = sum(advisory.fix != NO_FIX for advisory in ranked)
    return one_line(f"{findings.tool}: {advisories} in {packages}; {severities}; {fixable} with a fix")


def _row(advisory: Advisory) -> str:
    package = f"{advisory.package} {advisory.version}"
    if advisory.direct:
        package += " (direct)"
    return "\t".join(map(one_line, (advisory.severity, package, advisory.id, advisory.title, f"fix: {advisory.fix}")))


async def run(given: Input, arguments: Sourced, call: Call) -> Report:
    return await call.compute(dependency_audit, given)


CONDENSER = Condenser(
    name="dependency_audit",
    title="Condense a dependency audit",
    description="Reduce a dependency audit to one line for each advisory, the most urgent first. Reads npm audit "
    "--json, cargo audit --json and pip-audit -f json. No model; up to 16 MiB.",
    arguments=Sourced,
    run=run,
    session_prefix="deps",
    reads_documents=True,
    failing_is_normal=True,
)
