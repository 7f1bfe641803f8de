import json
import sys

import pytest
from attrs import evolve

from tests.support.condensing import given
from tests.support.credentials import github_token, private_key
from wisp.audit.events.subcommands import Redaction, SecretsScan
from wisp.base.errors import WispError
from wisp.base.wire import compact
from wisp.condense.secrets import redact, scan
from wisp.models.protocol import ModelError

TOKEN = github_token()


async def scanned(call, text, **arguments):
    return await scan.run(given(text), scan.ScanArguments(path="/a", **arguments), call)


async def redacted(call, text, **arguments):
    return await redact.run(given(text), redact.RedactArguments(path="/a", **arguments), call)


def found(report):
    return [(finding.location, finding.kind, finding.detector) for finding in report.data.findings]


async def test_a_scan_says_where_but_never_what(call, trail, models):
    report = await scanned(call, f"kim@harbour.org\n{private_key()}\nuse({TOKEN!r})\n")
    assert report.structured["findings"][1] == {
        "kind": "github-token",
        "category": "secret",
        "location": "line 10",
        "preview": "ghp_…(40 chars)",
        "detector": "rule",
    }
    assert report.text.split("\n")[::2] == ["2 credentials found", "line 10\tgithub-token\tghp_…(40 chars)"]
    (event,) = trail.of(SecretsScan)
    assert (event.findings, event.kinds) == (2, {"private-key": 1, "github-token": 1})
    assert (report.data.chunks, models.opened) == (None, [])


async def test_a_diff_is_scanned_by_its_added_lines_and_its_message(call):
    hunk = f"@@ -7,2 +7,2 @@\n kept {TOKEN}\n-old {TOKEN}\n+new {TOKEN}\n"
    report = await scanned(
        call, f"Use {TOKEN}\ndiff --git a/my app.py b/my app.py\n--- a/my app.py\n+++ b/my app.py\n{hunk}"
    )
    assert [place for place, _, _ in found(report)] == ["line 1", "my app.py:8"]
    assert report.data.diff


async def test_the_cap_keeps_credentials_before_personal_data(call):
    report = await scanned(call, f"kim@harbour.org\n{TOKEN}", personal=True, max_findings=1)
    assert (found(report), report.data.more) == ([("line 2", "github-token", "rule")], True)
    assert report.headline == "1 credential and 1 piece of personal data found"


async def test_the_model_adds_only_what_is_really_in_the_text(call, trail, models):
    values = ["opensesame", "invented", "REDACTED", "door c", "the door code is opensesame"]
    models.replies = [{"passwords": values}]
    report = await scanned(call, f"{TOKEN}\nthe door code is opensesame", thorough=True)
    assert found(report) == [("line 1", "github-token", "rule"), ("line 2", "password", "model")]
    assert TOKEN not in str(models.requests)
    assert "opensesame" not in json.dumps([report.structured, *(entry.as_json() for entry in trail.entries)])


async def test_a_failing_model_costs_no_finding_of_the_rules(call, models):
    models.replies = [ModelError("busy"), ModelError("busy"), {"passwords": []}]
    report = await scanned(call, f"{TOKEN}\n" + "a line\n" * 700, thorough=True)
    assert (len(report.data.findings), report.data.chunks, report.data.failed_chunks) == (1, 2, (1,))
    assert report.headline.endswith("1 of 2 chunks checked by rule only")


async def test_redaction_numbers_its_markers_and_records_counts(call, trail):
    text = f"kim@harbour.org sent {TOKEN} to kim@harbour.org\n"
    report = await redacted(call, text)
    assert report.text == (
        "3 values replaced: 2 email, 1 github-token\n\n"
        "[REDACTED:email#1] sent [REDACTED:github-token#1] to [REDACTED:email#1]\n"
    )
    assert trail.of(Redaction)[0].replaced == report.structured["replaced"] == {"email": 2, "github-token": 1}
    assert (await redacted(call, text, secrets_only=True)).data.replaced == {"github-token": 1}


async def test_redaction_cuts_after_replacing_and_says_what_is_missing(call):
    report = await redacted(call, f"one\n{TOKEN}\nthree\n", max_bytes=20)
    assert (report.data.text, report.structured["truncated"]) == ("one\n", True)
    assert report.notes == ("the last 2 lines left out; set max_bytes to 36, or from_line to 2",)


@pytest.mark.parametrize("line", ["a\n", '"\\' * 40 + "\n", f"é {TOKEN} " * 9 + "\n"], ids=["short", "escaped", "long"])
async def test_pages_of_a_redaction_are_small_and_make_up_the_whole(call, line):
    text, read = line * 300, ""
    while (done := read.count("\n")) < 300:
        page = await redacted(call, text, from_line=done + 1)
        assert len(compact(page.structured).encode()) < 10240
        assert page.text.count("\n") < 256
        read += page.data.text
    assert read == (await redacted(call, text, max_bytes=10**6)).data.text
    with pytest.raises(WispError, match="ends at line 300"):
        await redacted(call, text, from_line=301)


async def test_a_value_that_the_model_names_is_replaced_everywhere(call, models):
    models.replies = [{"people": ["Kim Lee", "said Kim Lee"], "phones": ["met"]}]
    report = await redacted(call, "Kim Lee met Kim Leeds, said Kim Lee.", thorough=True)
    assert report.data.text == "[REDACTED:person-name#1] met Kim Leeds, said [REDACTED:person-name#1]."


async def test_with_no_model_the_rules_still_redact(call, models):
    report = await redacted(call, TOKEN, thorough=True)
    assert (report.data.text, report.data.failed_chunks) == ("[REDACTED:github-token#1]", (1,))
    assert models.opened == [("system", False)]


async def test_a_diff_by_words_is_scanned_whole(call):
    report = await scanned(call, f"--- a/f\n+++ b/f\n@@ -1 +1 @@\n    use([-x-]{{+{TOKEN}+}})\n")
    assert found(report) == [("line 4", "github-token", "rule")]


async def test_one_huge_line_is_cut_to_a_small_result(call):
    report = await redacted(call, '"' * 20_000)
    assert len(compact(report.structured)) < 10240
    assert report.notes == ("the text stops partway through line 1 of 1; set max_bytes to 20000",)


SAVED = {
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "colour": lambda text: text.replace("=", "\x1b[1m=\x1b[0m").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 after utf-8": lambda text: b"start " + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32-le"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
async def test_redaction_changes_no_byte_but_those_of_the_values(call, save):
    written, text = [], "café\npassword={}\n{}\nend"
    saved = save(text.format("tr0ub4dor-and-3", private_key()))
    await redacted(evolve(call, sink=written.append), saved, max_bytes=sys.maxsize)
    key = "[REDACTED:private-key#1]" + "\n" * private_key().count("\n")
    assert b"".join(written) == save(text.format("[REDACTED:assigned-secret#1]", key))
    assert [place for place, _, _ in found(await scanned(call, saved))] == ["line 2", "line 3"]


async def test_a_credential_in_a_terminals_link_is_found(call):
    report = await redacted(call, f"\x1b]8;;https://a.io/?t={TOKEN}\x07here\x1b]8;;\x07\n")
    assert report.data.replaced == {"github-token": 1}


async def test_all_of_a_long_diff_is_scanned(call):
    lines = [f"-old {TOKEN}", f"+{TOKEN}", *["+" + "x" * 99] * 25_000, f"+{TOKEN}"]
    header = f"diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1,{len(lines) - 1} @@\n"
    named = f"diff --git a/{TOKEN} b/{TOKEN}\nnew file mode 100644\n"
    report = await scanned(call, header + "\n".join(lines) + "\n" + named)
    assert [place for place, _, _ in found(report)] == ["f:1", "f:25002", "line 25008"]
