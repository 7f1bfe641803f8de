import json

import pytest
from attrs import astuple

from tests.support.condensing import given
from wisp.base.errors import WispError
from wisp.condense.advisories.dependency_audit import dependency_audit
from wisp.condense.advisories.formats import severity_of


def audited(document, around="{}"):
    return dependency_audit(given(around.format(json.dumps(document, indent=2))))


def npm_package(name, severity, fix):
    via = {"source": 1, "title": f"{name} leaks", "severity": severity, "url": f"https://example.com/GHSA-{name}"}
    return {"name": name, "via": [via, "other"], "range": "<2", "fixAvailable": fix, "isDirect": name == "a"}


def test_npm_advisories_come_most_severe_and_fixable_first():
    packages = [
        npm_package("a", "low", True),
        npm_package("b", "high", False),
        npm_package("c", "high", {"name": "app", "version": "3.0.0", "isSemVerMajor": True}),
        {"name": "app", "via": ["c"], "severity": "high"},
    ]
    report = audited({"vulnerabilities": {p["name"]: p for p in packages}}, "> shop audit\n{}\nnpm warn old\n")
    assert list(map(astuple, report.data.advisories)) == [
        ("c", "<2", "high", "GHSA-c", "c leaks", "upgrade app to 3.0.0 (breaking)", False),
        ("b", "<2", "high", "GHSA-b", "b leaks", "none available", False),
        ("a", "<2", "low", "GHSA-a", "a leaks", "npm audit fix", True),
    ]
    assert report.headline == "npm: 3 advisories in 3 packages; 2 high, 1 low; 2 with a fix"
    assert report.structured["counts"] == {"high": 2, "low": 1}


def test_an_npm_package_may_be_called_list():
    assert audited({"vulnerabilities": {"list": npm_package("list", "low", True)}}).data.tool == "npm"


def test_cargo_has_a_scored_severity_and_warnings():
    crate = {"name": "net", "version": "0.1.0"}
    advisory = {"id": "RUSTSEC-1", "title": "Overflow", "cvss": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}
    found = {"package": crate, "advisory": advisory, "versions": {"patched": [">=0.2", "^0.1.5"]}}
    report = audited(
        {"vulnerabilities": {"list": [found]}, "warnings": {"yanked": [{"package": crate, "advisory": None}]}}
    )
    assert report.body == (
        "critical\tnet 0.1.0\tRUSTSEC-1\tOverflow\tfix: upgrade to >=0.2 or ^0.1.5",
        "warning\tnet 0.1.0 is yanked",
    )


@pytest.mark.parametrize("wrap", [list, lambda packages: {"dependencies": packages, "fixes": []}])
def test_pip_audit_in_both_shapes_with_a_cap(wrap):
    vulns = [{"id": f"PYSEC-{n}", "fix_versions": [], "description": "### Impact\nIt\nleaks."} for n in range(45)]
    report = audited(wrap([{"name": "web", "version": "1", "vulns": vulns}, {"name": "mine", "skip_reason": "local"}]))
    assert astuple(report.data.advisories[0]) == ("web", "1", "unknown", "PYSEC-0", "It leaks.", "none available", None)
    assert (len(report.data.advisories), report.data.more, report.data.counts) == (40, True, {"unknown": 45})
    assert report.data.warnings == ("mine was not audited: local",)
    assert "not shown: 5" in report.notes[0]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"error": {"code": "ENOLOCK", "summary": "no lockfile"}}, "did not run: no lockfile"),
        ({"advisories": {}}, "npm 7 or later"),
        ({"dependencies": {"left": "1"}}, "not from"),
        ([{"name": "web", "version": "1"}], "not from"),
        ({"vulnerabilities": {"a": {"name": "a"}}}, "via is required"),
    ],
)
def test_a_failed_audit_or_other_json_is_never_a_clean_result(document, cause):
    with pytest.raises(WispError, match=cause):
        audited(document)


@pytest.mark.parametrize(
    ("vector", "severity"),
    [
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H", "high"),
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N", "moderate"),
        ("CVSS:3.1/AV:N/AC:H/PR:H/UI:R/S:U/C:L/I:L/A:L", "low"),
        ("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N", "critical"),
        ("AV:N", "unknown"),
        (None, "unknown"),
    ],
)
def test_severity_from_a_vector(vector, severity):
    assert severity_of(vector) == severity


def test_an_audit_of_no_packages_says_so():
    assert "none was audited" in audited({"dependencies": []}).text
