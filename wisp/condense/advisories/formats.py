"""Reads the JSON reports of npm, cargo-audit and pip-audit into one form."""

import re
from typing import Any, Literal

from attrs import field, frozen

from wisp.base.errors import WispError
from wisp.base.wire import from_json

NO_FIX = "none available"


@frozen
class Advisory:
    """One known vulnerability of one package. Only npm says whether a package is a `direct` dependency."""

    package: str
    version: str
    severity: str
    id: str
    title: str
    fix: str
    direct: bool | None


@frozen
class Audited:
    tool: Literal["npm", "cargo", "pip-audit"]
    advisories: list[Advisory]
    warnings: list[str] = field(factory=list)


def read_audit(document: object) -> Audited | None:
    """Read an audit's report, or return None for JSON of another kind."""
    match document:
        case {"vulnerabilities": {"list": list(found)}, **rest}:
            return _cargo(found, rest.get("warnings"))
        case {"vulnerabilities": dict(found)}:
            return _npm(from_json(list(found.values()), tuple[_NpmPackage, ...]))
        case {"dependencies": list(found)} | list(found) if all(map(_is_pip_package, found)):
            return _pip(from_json(found, tuple[_PipPackage, ...]))
        case {"advisories": dict()}:
            raise WispError("this is the report of npm 6 or pnpm; run `npm audit --json` with npm 7 or later")
        case {"error": {"summary": str(summary)}, **rest}:
            raise WispError(f"the audit did not run: {(summary or str(rest.get('message')))[:300]}")
    return None


def _is_pip_package(entry: object) -> bool:
    return isinstance(entry, dict) and ("vulns" in entry or "skip_reason" in entry)


def _upgrade(versions: tuple[str, ...]) -> str:
    return f"upgrade to {' or '.join(versions)}" if versions else NO_FIX


@frozen
class _NpmAdvisory:
    title: str
    severity: str = "unknown"
    url: str | None = None
    source: int | str = ""


@frozen
class _NpmFix:
    name: str
    version: str
    is_sem_ver_major: bool = False


@frozen
class _NpmPackage:
    """One package in npm's report.

    `via` has advisories, and the names of other packages that have their own. `fix_available` may be a boolean.
    """

    name: str
    via: tuple[Any, ...]
    range: str = ""
    fix_available: Any = False
    is_direct: bool | None = None


def _npm(packages: tuple[_NpmPackage, ...]) -> Audited:
    advisories = []
    for package in packages:
        fix = _npm_fix(package.fix_available)
        for own in (from_json(via, _NpmAdvisory) for via in package.via if not isinstance(via, str)):
            name = (own.url or "").rstrip("/").rpartition("/")[2] or str(own.source)
            advisories.append(
                Advisory(package.name, package.range, own.severity, name, own.title, fix, package.is_direct)
            )
    return Audited("npm", advisories)


def _npm_fix(available: object) -> str:
    if not isinstance(available, dict):
        return "npm audit fix" if available else NO_FIX
    fix = from_json(available, _NpmFix)
    upgrade = f"upgrade {fix.name} to {fix.version}"
    return f"{upgrade} (breaking)" if fix.is_sem_ver_major else upgrade


@frozen
class _Crate:
    name: str
    version: str


@frozen
class _CargoAdvisory:
    id: str
    title: str
    cvss: str | None = None


@frozen
class _CargoVersions:
    patched: tuple[str, ...] = ()


@frozen
class _CargoVulnerability:
    package: _Crate
    advisory: _CargoAdvisory
    versions: _CargoVersions = _CargoVersions()


@frozen
class _CargoWarning:
    package: _Crate
    advisory: _CargoAdvisory | None = None


def _cargo(found: list[Any], warned: object) -> Audited:
    advisories = [
        Advisory(
            each.package.name,
            each.package.version,
            severity_of(each.advisory.cvss),
            each.advisory.id,
            each.advisory.title,
            _upgrade(each.versions.patched),
            None,
        )
        for each in from_json(found, tuple[_CargoVulnerability, ...])
    ]
    warnings = []
    if isinstance(warned, dict):
        for kind, listed in warned.items():
            for each in from_json(listed, tuple[_CargoWarning, ...]):
                detail = f": {each.advisory.id} {each.advisory.title}" if each.advisory else ""
                warnings.append(f"{each.package.name} {each.package.version} is {kind}{detail}")
    return Audited("cargo", advisories, warnings)


@frozen
class _PipVulnerability:
    id: str
    fix_versions: tuple[str, ...] = field(default=(), metadata={"key": "fix_versions"})
    description: str | None = None


@frozen
class _PipPackage:
    name: str
    version: str = ""
    vulns: tuple[_PipVulnerability, ...] = ()
    skip_reason: str | None = field(default=None, metadata={"key": "skip_reason"})


def _pip(packages: tuple[_PipPackage, ...]) -> Audited:
    if not packages:
        return Audited("pip-audit", [], ["the report lists no package, so none was audited"])
    advisories = []
    for package in packages:
        for each in package.vulns:
            title, fix = _title(each.description), _upgrade(each.fix_versions)
            advisories.append(Advisory(package.name, package.version, "unknown", each.id, title, fix, None))
    skipped = [f"{package.name} was not audited: {package.skip_reason}" for package in packages if package.skip_reason]
    return Audited("pip-audit", advisories, skipped)


def _title(description: str | None) -> str:
    """Make a title from pip-audit's description, which may open with a Markdown heading."""
    return " ".join(re.sub(r"^#+ *(?:Impact|Summary|Description)?", "", (description or "")[:4096].strip()).split())


# Weights and formulas of the CVSS 3.1 base score.
_WEIGHTS = {
    "AV": {"N": 0.85, "A": 0.62, "L": 0.55, "P": 0.2},
    "AC": {"L": 0.77, "H": 0.44},
    "PR": {"N": 0.85, "L": 0.62, "H": 0.27},
    "UI": {"N": 0.85, "R": 0.62, "P": 0.62, "A": 0.62},
}
_PRIVILEGES_IF_SCOPE_CHANGES = {"N": 0.85, "L": 0.68, "H": 0.5}
_IMPACTS = {"H": 0.56, "L": 0.22, "N": 0.0}
# A score is rounded up to a tenth, so each band starts just above these.
_BANDS = {"critical": 8.9, "high": 6.9, "moderate": 3.9, "low": 0.0}


def severity_of(vector: str | None) -> str:
    """Name the severity of a CVSS vector. This is exact for version 3, and an estimate for version 4."""
    metrics = {name: value for name, _, value in (part.partition(":") for part in (vector or "").split("/"))}
    try:
        score = _score(metrics)
    except KeyError:
        return "unknown"
    return next((name for name, floor in _BANDS.items() if score > floor), "info")


def _score(metrics: dict[str, str]) -> float:
    changed = metrics.get("S") == "C"
    exploitability = 8.22
    for name, weights in _WEIGHTS.items():
        if changed and name == "PR":
            weights = _PRIVILEGES_IF_SCOPE_CHANGES
        exploitability *= weights[metrics[name]]
    unharmed = 1.0
    for name in "CIA":
        unharmed *= 1 - _IMPACTS[metrics.get(name) or metrics[f"V{name}"]]
    harm = 1 - unharmed
    impact = 7.52 * (harm - 0.029) - 3.25 * (harm - 0.02) ** 15 if changed else 6.42 * harm
    if impact <= 0:
        return 0
    return 1.08 * (impact + exploitability) if changed else impact + exploitability
