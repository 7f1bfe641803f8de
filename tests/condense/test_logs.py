import json
import random
import uuid

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from tests.support.condensing import given
from tests.support.credentials import github_token, jumble, private_key
from wisp.base.wire import Malformed, compact
from wisp.condense.logs import grouping
from wisp.condense.logs.condense_log import LogArguments, condense_log
from wisp.condense.logs.digest import digest_log
from wisp.condense.logs.system_log import SystemLogQuery

NAMES = ["kim", "lee", "noor", "sam", "ada", "test1", "olu", "bea"]
# Each header has a clock, a number, a host and a thread, and the levels are its words for info and for error.
HEADERS = {
    "iso": ("2026-03-04T{clock}.120Z {level} ", "INFO", "ERROR"),
    "python": ("2026-03-04 {clock},120 - shop.{host} - {level} - ", "INFO", "ERROR"),
    "log4j": ("2026-03-04 {clock},120 {level} [{thread}] org.shop.Server: ", "INFO", "ERROR"),
    "syslog": ("Mar  4 {clock} {host} shopd[{number}]: {level}", "", "error: "),
    "apache": ("[Wed Mar 04 {clock} 2026] [{level}] ", "notice", "error"),
    "logcat": ("03-04 {clock}.120 {number} {number} {level} Shop: ", "I", "E"),
    "glog": ("{level}0304 {clock}.120000 {number} shop.go:12] ", "I", "E"),
    "unified": ("2026-03-04 {clock}.120 {level} shopd[{number}:{number:x}] ", "Df", "E"),
    "pipes": ("20260304-{clock}:120|{level}|{number}|", "INFO", "ERROR"),
    "kernel": ("[{number:5}.120000] {level}", "", "error: "),
    "none": ("{level}:shop:", "INFO", "ERROR"),
}


def condensed(text, **arguments):
    return condense_log(given(text), LogArguments(path="/output.txt", **arguments))


def groups(text):
    return [(group.severity, group.count, group.detail or group.template) for group in condensed(text).data.groups]


def stamped(*messages):
    return "".join(f"2026-03-04 10:00:{at % 60:02} {message}\n" for at, message in enumerate(messages))


@pytest.mark.parametrize(("header", "info", "error"), HEADERS.values(), ids=HEADERS)
def test_lines_are_grouped_by_their_message_whatever_the_header(header, info, error):
    chance, lines, expected = random.Random(1), [], {}
    for at in range(1, 401):
        messages = [
            (info, f"served request {uuid.UUID(int=chance.getrandbits(128))} in {chance.randrange(900)} ms"),
            (info, f"session opened for {chance.choice(NAMES)} from 10.0.{chance.randrange(200)}.7"),
            (info, f"wrote {at} bytes{chance.choice(['', ' (1.5 KB)'])} to /var/shop/{chance.choice(NAMES)}"),
            (info, "cache is warm"),
            (error, "cache is warm"),
        ]
        which = chance.randrange(len(messages))
        level, message = messages[which]
        fields = {"clock": f"10:{at // 60:02}:{at % 60:02}", "number": chance.randrange(1, 40000), "level": level}
        fields |= {"host": chance.choice(["web", "jobs"]), "thread": chance.choice(["main", "pool 2 worker 11"])}
        lines.append(header.format(**fields) + message)
        expected.setdefault(which, []).append(at)
    found = condensed("\n".join(lines)).data.groups
    assert {(g.first_line, g.last_line, g.count) for g in found} == {(n[0], n[-1], len(n)) for n in expected.values()}
    assert [group.severity for group in found] == ["error", "info", "info", "info", "info"]


def test_the_result_has_the_template_an_example_and_true_places():
    report = condensed(stamped(*(f"INFO job {n} took 0x{n:x} ticks" for n in range(10, 30)), "ERROR disk is full"))
    assert report.structured == {
        "kind": "log",
        "lines": 21,
        "templates": 2,
        "more": False,
        "severities": {"error": 1, "info": 20},
        "notes": [],
        "groups": [
            {
                "severity": "error",
                "count": 1,
                "template": "ERROR disk is full",
                "example": "2026-03-04 10:00:20 ERROR disk is full",
                "firstLine": 21,
                "lastLine": 21,
                "firstSeen": "2026-03-04 10:00:20",
                "lastSeen": "2026-03-04 10:00:20",
            },
            {
                "severity": "info",
                "count": 20,
                "template": "INFO job <n> took <hex> ticks",
                "example": "2026-03-04 10:00:00 INFO job 10 took 0xa ticks",
                "firstLine": 1,
                "lastLine": 20,
                "firstSeen": "2026-03-04 10:00:00",
                "lastSeen": "2026-03-04 10:00:19",
            },
        ],
    }
    assert report.text.split("\n")[:2] == [
        "21 lines, 2 distinct messages; 1 error; 20 info",
        "error\t×1\tline 21\tERROR disk is full",
    ]


def test_a_slot_shows_its_values_when_they_are_few():
    log = stamped(*(f"INFO order {n} answered {7 if n == 50 else 1} by={'ab'[n % 2]}" for n in range(100)))
    assert groups(log) == [("info", 100, "INFO order <n> answered <1 ×99|7 ×1> by=<a ×50|b ×50>")]


def test_a_placeholder_fits_the_late_values_too():
    log = stamped(*(f"INFO refused {'10.0.0.' if n < 50 else 'shop.example/'}{n}" for n in range(100)))
    assert groups(log)[0][2] == "INFO refused <*>"


def test_a_few_names_are_shown_even_if_each_occurs_once():
    log = "".join(f"could not reach the host {name}\n" for name in NAMES[:5])
    assert groups(log)[0][2] == "could not reach the host <kim|lee|noor|sam|ada>"


def test_a_failing_status_stands_apart_among_many_others():
    statuses = [*(200, 201, 202, 204, 206, 301, 302, 304) * 20, 404, 500]
    line = '10.0.0.{0} - - [04/Mar/2026:10:00:00 +0000] "GET /a/{0} HTTP/1.1" {1} {0} "-" "Mozilla/5.0 (X11) {2}"'
    found = groups("\n".join(line.format(at, status, NAMES[at % 8]) for at, status in enumerate(statuses)))
    assert [(severity, count) for severity, count, _ in found] == [("error", 1), ("warning", 1), ("info", 160)]
    assert '" 500 ' in found[0][2]


@pytest.mark.parametrize("form", ["INFO backup of the shop database {}", "INFO backup of the shop database result={}"])
def test_a_failure_word_is_never_merged_away(form):
    words = ["started", "finished", "queued", "verified"] * 5 + ["failed", "timedOut"]
    assert sorted(count for _, count, _ in groups(stamped(*map(form.format, words)))) == [1, 1, 20]


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ("kernel panic in the driver", "fault"),
        ("upload failed", "error"),
        ("worker exited with code 137", "error"),
        ("connect ECONNREFUSED", "error"),
        ("npm ERR! missing script", "error"),
        ("this call is deprecated", "warning"),
        ("finished with 0 errors", "info"),
        ("done failed=0 timeout=30", "info"),
        ("compiled src/error.rs and error-chain", "info"),
        ("INFO retry after the upload failed", "info"),
    ],
)
def test_severity_is_the_stated_level_or_else_comes_from_the_words(line, severity):
    assert groups(line)[0][0] == severity


def test_a_count_of_no_failures_is_not_grouped_with_a_real_one():
    log = stamped(*["finished with 0 errors"] * 5, "finished with 3 errors")
    assert groups(log) == [("error", 1, "finished with 3 errors"), ("info", 5, "finished with 0 errors")]


def test_a_line_with_no_timestamp_takes_the_severity_of_the_one_before():
    log = stamped("INFO up") + "  see the manual\n" + stamped("FATAL no space") + "\n  see the manual\n"
    assert [group[:2] for group in groups(log) if "manual" in group[2]] == [("fault", 1), ("info", 1)]


@pytest.mark.parametrize(
    ("trace", "failure", "frame"),
    [
        (
            'Traceback (most recent call last):\n  File "a.py", line 1, in a\n    b()\n  File "b.py", line 2, in b\n'
            "    c[k]\nKeyError: 'k'\n",
            "KeyError: 'k'",
            'File "b.py", line 2, in b',
        ),
        ("java.io.IOException: gone\n\tat a.B.c(B.java:3)\n\t... 9 more\n", "java.io.IOException", "a.B.c(B.java:3)"),
        ("TypeError: x\n    at run (/a.js:1:2)\n    at main (/a.js:9:1)\n", "TypeError", "run (/a.js:1:2)"),
        ("panic: nil map\n\ngoroutine 1 [running]:\nmain.f()\n\t/a/m.go:7 +0x1d\n", "panic", "/a/m.go:7"),
        (
            "panicked here\nstack backtrace:\n   0: std::x\n   1: shop::pay\n      at ./p.rs:3\n",
            "panicked",
            "shop::pay",
        ),
    ],
)
def test_a_stack_trace_is_folded_into_the_line_that_names_the_failure(trace, failure, frame):
    log = (stamped("ERROR job crashed") + trace) * 3
    report = condensed(log)
    (traced,) = [group for group in report.data.groups if group.frames]
    assert (report.data.templates, traced.count, traced.frames[0]) == (2, 3, frame)
    assert traced.template.startswith(failure)
    assert "info" not in report.data.severities
    assert sum(report.data.severities.values()) == len([line for line in log.split("\n") if line])
    assert f"\tat {frame}" in report.text


@pytest.mark.parametrize(
    "prefix", ["2026-03-04T10:00:00.123456789Z ", "2026-03-04T10:00:00.123Z stderr F ", "web-1  | "]
)
def test_a_trace_is_folded_when_each_of_its_lines_has_a_prefix(prefix):
    lines = ["up", "Traceback (most recent call last):", '  File "a.py", line 1, in a', "    b()", "KeyError: 'k'"]
    failure, _ = condensed("\n".join(prefix + line for line in lines)).data.groups
    assert (failure.first_line, failure.frames) == (5, ('File "a.py", line 1, in a',))


def test_a_trace_shows_the_programs_own_frames():
    frames = "".join(f"\tat {name}.A.b(A.java:1)\n" for name in ["java.io"] * 4 + ["shop"])
    assert condensed("java.io.IOException: gone\n" + frames).data.groups[0].frames == ("shop.A.b(A.java:1)",)


@pytest.mark.parametrize(
    "form",
    [
        '2026-03-04T10:00:00.123456789Z stdout F {"level": "LEVEL", "msg": "WORDS"}',
        "2026-03-04T10:00:00.123456789Z stderr F LEVEL WORDS",
        'web-1  | {"level": "LEVEL", "msg": "WORDS"}',
        r'{"log": "{\"level\": \"LEVEL\", \"msg\": \"WORDS\"}", "stream": "stdout"}',
        '{"t": {"$date": "2026-03-04T10:00:00Z"}, "s": "LEVEL", "msg": "WORDS"}',
        '{"severity_text": "LEVEL", "body": "WORDS"}',
        "2026-03-04T10:00:00Z,LEVEL,WORDS",
        "LEVEL: Shop.Orders[0]\n      WORDS",
    ],
)
def test_a_level_is_found_whatever_carries_the_line(form):
    said = [("INFO", "order placed")] * 5 + [("ERROR", "ledger is off")]
    found = groups("\n".join(form.replace("LEVEL", level).replace("WORDS", words) for level, words in said))
    for words, expected in [("order placed", ("info", 5)), ("ledger is off", ("error", 1))]:
        assert [group[:2] for group in found if words in group[2]] == [expected]


def test_request_ids_do_not_part_lines_and_a_404_at_info_is_one_of_the_statuses():
    def line(n, status):
        context = f"[req-{uuid.UUID(int=n * 7**45 % 2**128)} {n * 13**34 % 2**128:032x} - - -]" if n % 3 else "[-]"
        request = f'10.0.0.{n % 9} "GET /v2/{n**20:x}/servers HTTP/1.1" status: {status} len: {n * 7} time: 0.{n}'
        return f"2026-03-04 10:00:{n % 60:02}.120 {n} INFO api.wsgi.server {context} {request}\n"

    report = condensed("".join(line(n, {0: 404, 1: 500}.get(n % 50, 200)) for n in range(200)))
    assert [group.count for group in report.data.groups] == [196, 4]
    assert "status: <200 ×192|404 ×4>" in report.data.groups[0].detail


def in_parts(log, size):
    lines = log.splitlines(keepends=True)
    return digest_log([("".join(lines[at : at + size]), at + 1) for at in range(0, len(lines), size)], 30)


def test_a_log_that_is_tallied_in_parts_gives_the_same_report(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_UNSETTLED", 0)
    log = stamped(
        *(
            f"INFO order {n} is {('paid', 'held', 'sent')[n % 3]} on /dev/sd{1 + (n == 777)} a=1,b={n}"
            for n in range(900)
        ),
        "ERROR the disk is full",
    )
    report = in_parts(log, 100)
    assert report == in_parts(log, 1000)
    assert "<paid ×300|held ×300|sent ×300> on </dev/sd1 ×899|/dev/sd2 ×1> a=1,b=<n>" in report.text


def test_a_credential_that_was_tallied_does_not_come_back(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_UNSETTLED", 0)
    report = in_parts(stamped(*(f"INFO sent Bearer {jumble(30, seed=n % 2)}1 to the shop" for n in range(200))), 50)
    assert report.data.groups[0].count == 200
    assert not any(jumble(30, seed=seed)[5:-5] in str(report.structured) for seed in range(2))


def test_with_too_many_different_lines_the_rarest_are_only_counted(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_UNSETTLED", 0)
    monkeypatch.setattr(grouping, "_ROOM", 100_000)
    chance = random.Random(1)
    words = ["".join(chance.choices("ghjklmnp", k=9)) for _ in range(3000)]
    noise = (f"INFO {' '.join(chance.sample(words, 3))}" for _ in range(500))
    users = (f"INFO user {word} signed in from the app" for word in words)
    report = in_parts(stamped("ERROR the disk is full", *users, *noise), 100)
    assert [(group.severity, group.count) for group in report.data.groups[:2]] == [("error", 1), ("info", 3000)]
    assert (sum(report.data.severities.values()), "counted but in no group" in report.text) == (3501, True)


def test_different_exceptions_stay_apart():
    assert len(groups("".join(f"failed with java.x.{name}Exception in the pool\n" for name in "ABCD"))) == 4


@pytest.mark.parametrize(
    "write", [json.dumps, lambda record: " ".join(f"{key}={json.dumps(value)}" for key, value in record.items())]
)
def test_json_and_logfmt_lines_are_grouped_by_level_and_message(write):
    records = [{"time": 1772618400 + n, "level": 30, "msg": f"paid {n}", "who": f"{NAMES[n % 8]} x"} for n in range(40)]
    records.append({"level": "error", "time": "2026-03-04T10:00:00Z", "msg": "paid 3", "err": "card refused"})
    log = "\n".join(map(write, records))
    assert groups(log) == [("error", 1, "ERROR paid 3 err=card refused"), ("info", 40, "INFO paid <n> who=<*>")]
    assert condensed(log).data.groups[0].example == write(records[-1])


@pytest.mark.parametrize(
    "form", ["INFO login password={}", "INFO run mysql -p{} shop", '{{"msg": "a", "token": "{}"}}']
)
def test_no_credential_comes_back_in_an_example_or_as_a_value(form):
    secrets = [jumble(20, seed=seed) + "1" for seed in range(3)]
    report = condensed("\n".join(map(form.format, ["true", *secrets, *secrets])))
    assert not any(secret[2:-2] in report.text + json.dumps(report.structured) for secret in secrets)


def test_a_private_key_or_a_token_past_the_cut_does_not_come_back():
    report = condensed(f"{private_key()}\n{'word ' * 57}{github_token()}\nlast one failed")
    assert private_key().split("\n")[2] not in str(report.structured)
    assert github_token()[:10] not in str(report.structured)
    assert report.data.groups[0].first_line == 10


def test_what_is_left_out_is_counted_and_line_numbers_stay_true():
    report = condensed("old line\n" * 2 + "disk failed\nall is well\nall is well\n", max_groups=1)
    assert (report.data.more, report.data.groups[0].first_line) == (True, 3)
    assert report.notes == ("2 more groups not shown; raise max_groups to see them (4 lines, info at worst)",)


def test_long_groups_are_cut_to_a_small_result_unless_more_are_asked_for():
    log = stamped(*(f"ERROR {f'{name} ' * (50 + at)}" for at, name in enumerate(NAMES * 3)))
    report = condensed(log)
    assert len(compact(report.structured)) < 10240
    assert report.notes[0].startswith(f"{report.data.templates - len(report.data.groups)} more groups not shown")
    assert len(condensed(log, max_groups=31).data.groups) == report.data.templates


def test_a_failure_at_the_end_of_a_huge_line_is_seen():
    report = condensed("word " * 20_000 + "done\n" + "word " * 20_000 + "failed")
    assert report.data.severities == {"error": 1, "info": 1}
    assert len(report.text) < 1000


PIECES = [
    "2026-03-04 10:00:00",
    "ERROR",
    "[",
    "]",
    "a=",
    "a=1,b=2",
    "12",
    "x",
    "y:",
    '"',
    "{",
    "\t",
    " ",
    "\xa0",
    "\n",
    "|",
]


@for_all(st.lists(st.sampled_from([*PIECES, " ", " ", "\n", "\x01", "\n\tat a"]), max_size=80).map("".join) | st.text())
def test_every_line_that_is_not_blank_is_counted_once(text):
    source = given(text)
    digest = condense_log(source, LogArguments(path="/a", max_groups=1000)).data
    assert digest.lines == len(list(source.lines()))
    assert sum(digest.severities.values()) == len([line for line in source.lines() if line.strip()])


def test_a_crash_report_gives_the_faulting_thread():
    heading = {
        "app_name": "Shop",
        "app_version": "2.1",
        "bug_type": "309",
        "os_version": "macOS 15.1",
        "timestamp": "t",
    }
    frames = [{"imageIndex": 1, "imageOffset": 16, "symbol": "pay"}, *[{"imageIndex": 0, "imageOffset": 255}] * 13]
    body = {
        "procName": "Shop",
        "exception": {"type": "EXC_BAD_ACCESS", "signal": "SIGSEGV", "rawCodes": [1, 0]},
        "termination": {"namespace": "SIGNAL", "indicator": "Segmentation fault: 11", "code": 11},
        "faultingThread": 1,
        "threads": [{"frames": []}, {"triggered": True, "frames": frames}],
        "usedImages": [{"name": "dyld"}, {"name": "Shop"}, {"size": 0}],
    }
    report = condensed(f"{json.dumps(heading)}\n{json.dumps(body, indent=2)}")
    result = report.structured
    assert report.headline == "Shop 2.1 crashed: EXC_BAD_ACCESS (SIGSEGV)"
    assert (result["kind"], result["bugType"], result["os"], result["faultingThread"]) == (
        "crash",
        "309",
        "macOS 15.1",
        1,
    )
    assert result["termination"] == "SIGNAL Segmentation fault: 11"
    assert result["frames"][:2] == [
        {"image": "Shop", "symbol": "pay", "offset": 16},
        {"image": "dyld", "symbol": None, "offset": 255},
    ]
    assert (len(result["frames"]), report.notes) == (12, ("2 outer frames of the faulting thread not shown",))


@pytest.mark.parametrize(
    "arguments", [{}, {"last": "5m", "path": "/a"}, {"last": "25h"}, {"last": "0s"}, {"last": "5"}, {"process": "a"}]
)
def test_wrong_sources_are_refused(arguments):
    with pytest.raises(Malformed):
        LogArguments(**arguments).origins()


def test_the_journal_is_read_as_lines_of_the_chosen_process():
    entry = {"__REALTIME_TIMESTAMP": "1772618400000000", "PRIORITY": "3", "SYSLOG_IDENTIFIER": "Shop", "_PID": "7"}
    entries = [entry | {"MESSAGE": list(b"\x1b[1mno space")}, entry | {"SYSLOG_IDENTIFIER": "cron", "MESSAGE": "hi"}]
    lines = SystemLogQuery("5m", "shop", None).journal_lines("\n".join(map(json.dumps, entries)))
    assert groups(lines) == [("error", 1, "ERROR Shop[7]: no space")]


def test_names_stay_data_in_the_command_that_reads_the_system_log():
    window = SystemLogQuery("2h", 'a" OR "b', "--x")
    assert window.unified_log_command()[-1] == r'process ==[c] "a\" OR \"b" AND subsystem BEGINSWITH "--x"'
    assert {"--since=-7200s", "--unit=--x*"} <= set(window.journal_command())


def test_a_credential_at_the_end_of_a_huge_record_does_not_come_back():
    report = condensed(json.dumps({"msg": "sent", "z": "x " * 20_000, "a": github_token()}))
    assert github_token()[4:] not in report.text
