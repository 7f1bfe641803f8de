"""A log's lines as rows, in the formats that programs write."""

import gzip
from datetime import datetime

import pytest

from wisp.jobs.data.log_material import gather_logs
from wisp.jobs.data.log_times import time_of
from wisp.workspace.tables.attempts import run_as_given, try_written
from wisp.workspace.tables.schema import Source

FORMATS = {
    "access": (
        '10.0.0.{n} - - [01/Mar/2025:14:05:0{n} +0100] "GET /a?b={n} HTTP/1.1" 50{n} 12{n} "-" "curl/8.{n}"',
        "time, ip, path, status + bytes",
        ("2025-03-01 14:05:02", "10.0.0.2", "/a", "624"),
    ),
    "syslog": (
        "Mar  1 14:05:0{n} web sshd[{n}1]: Failed password for invalid user bo from 10.0.0.{n} port 2{n} ssh2",
        "substr(time, 6), component, user, ip, port",
        ("03-01 14:05:02", "sshd", "bo", "10.0.0.2", "22"),
    ),
    "json": (
        '{{"ts": "2025-03-01T14:05:0{n}.5Z", "level": "warn", "msg": "slow call", "shop": "old town", "took": 1.{n}}}',
        "time, level, shop, took * 2",
        ("2025-03-01 14:05:02", "warning", "old town", "2.4"),
    ),
    "logfmt": (
        'time=174083790{n} level=error msg="no stock" item="red lamp"',
        "time, level, item",
        ("2025-03-01 14:05:02", "error", "red lamp"),
    ),
    "combined": (
        '::1 - ada [01/Mar/2025:14:05:0{n} +0000] "POST /pay HTTP/2.0" 201 7 "https://shop.test/" "Mozilla/5.0 (X11)"',
        "ip, user, method, referrer, agent",
        ("::1", "ada", "POST", "https://shop.test/", "Mozilla/5.0 (X11)"),
    ),
    "python": (
        "2025-03-01 14:05:0{n},120 - shop.cart - ERROR - gave up after 1.{n}s with KeyError: 'x'",
        "time, level, component, duration_ms, exception",
        ("2025-03-01 14:05:02", "error", "shop.cart", "1200", "KeyError"),
    ),
    "mail": (
        "10:00:0{n} sent to <bo@mail.example.org> via relay{n}.example.net:25",
        "email, domain",
        ("bo@mail.example.org", "mail.example.org"),
    ),
    "pasted": ("14:05:0{n} INFO Zoe\u0308 waited {n}\u00a0ms", "duration_ms, text LIKE '%zo\u00eb%'", ("2", "1")),
    "plain": (
        "[Sat Mar 01 14:05:0{n} 2025] [notice] shipped order 70{n} in {n}5 ms",
        "time, level, order_, duration_ms, message",
        ("2025-03-01 14:05:02", "notice", "702", "25", "[notice] shipped order <n> in <n> ms"),
    ),
}


def material_of(tmp_path, text, question=""):
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(text.encode()))
    return gather_logs([Source(tmp_path / "a.log.gz", "a.log.gz")], tmp_path, question, False, "", {})


@pytest.mark.parametrize("name", FORMATS)
def test_a_line_gives_its_time_level_and_fields(tmp_path, name):
    line, columns, expected = FORMATS[name]
    material = material_of(tmp_path, "".join(line.format(n=n) + "\r\n" for n in range(1, 9)))
    attempt = run_as_given(material, f"select {columns} from log where line = 2")
    assert attempt.rows and attempt.rows.rows == (expected,), attempt.problem


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("Dec 31 23:59:58", "2024-12-31 23:59:58"),
        ("Jan  2 00:00:01", "2025-01-02 00:00:01"),
        ("Jan 2, 2025 12:05:09 AM", "2025-01-02 00:05:09"),
        ("2025/01/02 14:05:09.123", "2025-01-02 14:05:09"),
        ("14:05:09", "14:05:09"),
    ],
)
def test_a_timestamp_with_no_year_is_the_last_such_before_the_log_was_written(stamp, expected):
    assert time_of(stamp, written=datetime(2025, 1, 3)) == expected


def test_a_models_own_conditions_do_not_narrow_a_search_for_words(tmp_path):
    text = "10:00:01 WARN disk 1 not ready\n10:00:02 ERROR disk 2 not ready\n10:00:03 INFO disk 3 ready\n"
    sql = "SELECT COUNT(*) FROM log WHERE message LIKE '%not ready%' AND level = 'warn'"
    for question, count in [("how often was a disk not ready", "2"), ("how many warnings of not ready", "1")]:
        assert try_written(material_of(tmp_path, text, question), [sql])[0].rows.rows == ((count,),)


TASKS = "10:00:01 INFO Finished task 1\n10:00:02 INFO timing: finish = 4\n10:00:03 INFO Running task 2\n"


def test_a_word_that_the_log_has_beside_the_one_searched_for_is_searched_for_too(tmp_path):
    material = material_of(tmp_path, TASKS, "how many tasks finished")
    [attempt] = try_written(material, ["SELECT COUNT(*) FROM log WHERE text LIKE '%finish%'"])
    assert attempt.rows.rows == (("1",),) and not attempt.flaws


def test_a_search_for_the_models_own_word_in_place_of_the_questions_is_a_flaw(tmp_path):
    text = "10:00:01 ftpd: connection from a\n" * 3 + "10:00:02 ftpd: login from b\n"
    material = material_of(tmp_path, text, "how many ftpd connections")
    [attempt] = try_written(material, ["SELECT COUNT(*) FROM log WHERE text LIKE '%ftpd: login%'"])
    assert "'connection'" in attempt.flaws[0]


@pytest.mark.parametrize("column", ["host", "text", "ip"])
def test_lines_that_a_column_cannot_tell_apart_are_grouped_by_the_field_that_can(tmp_path, column):
    names = ["alder", "birch", "birch"] * 3
    text = "".join(f"Mar  1 14:05:0{n} mx1 smtpd[{n}]: connect from {name}\n" for n, name in enumerate(names))
    material = material_of(tmp_path, text + "Mar  1 14:06:00 mx1 named[1]: 10.0.0.1 is up\n", "who connects most")
    sql = f"SELECT {column}, COUNT(*) FROM log WHERE text LIKE '%connect%' GROUP BY {column} ORDER BY 2 DESC LIMIT 1"
    assert try_written(material, [sql])[0].rows.rows == (("birch", "6"),)


PRINTING = """\
10:00:01 INFO job 71 printed on P01 for ann, 12 pages
10:00:02 INFO job 72 printed on P12 for bo, 3 pages
10:00:03 INFO job 73 printed on P12 for ann, 5 pages
10:00:04 ERROR paper jam in P12
10:00:05 WARN job 74 cancelled by bo
10:00:06 INFO ann sent it to bo
10:00:07 INFO bo sent it to ann
"""


def columns_of(material):
    """Each column beyond those of every log, as its values from the first line to the last."""
    names = [column.name for column in material.database.tables[0].columns[7:]]
    rows = run_as_given(material, f"select {', '.join(names)} from log").rows.rows
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def test_a_value_is_in_one_column_wherever_a_sentence_has_it(tmp_path):
    columns = columns_of(material_of(tmp_path, PRINTING))
    assert columns["job"] == ["71", "72", "73", None, "74", None, None]
    assert columns["pages"] == ["12", "3", "5", None, None, None, None]
    assert ["P01", "P12", "P12", "P12", None, None, None] in columns.values()
    assert ["ann", "bo", "ann", None, "bo", "ann", "bo"] in columns.values()


def test_two_values_of_one_line_are_never_in_one_column(tmp_path):
    pairs = [("ann", "bo"), ("ann", "cy"), ("bo", "cy"), ("bo", "ann"), ("cy", "ann")]
    text = "".join(f"10:00:01 INFO {one} sent it to {other}\n" for one, other in pairs)
    columns = columns_of(material_of(tmp_path, text)).values()
    assert [one for one, _ in pairs] in columns and [other for _, other in pairs] in columns


@pytest.mark.parametrize(("sizes", "total"), [(("5 KB", "2 KB"), "7"), (("5 KB", "2 MB"), None), (("5k", "2M"), None)])
def test_amounts_in_different_units_cannot_be_added_up(tmp_path, sizes, total):
    columns = columns_of(material_of(tmp_path, "".join(f"10:00:01 INFO wrote a file of {size}\n" for size in sizes)))
    sums = [
        str(sum(map(int, values))) for values in columns.values() if all(value and value.isdigit() for value in values)
    ]
    assert sums == ([total] if total else [])


def test_an_endpoint_is_a_path_without_its_ids(tmp_path):
    paths = ["/items/7/pdf", "/items/81/pdf", "/v2/cart"]
    text = "".join(f"10:00:01 INFO GET {path} 200 in 3ms\n" for path in paths)
    assert columns_of(material_of(tmp_path, text))["endpoint"] == ["/items/:id/pdf", "/items/:id/pdf", "/v2/cart"]


@pytest.mark.parametrize(
    ("question", "sql", "rows"),
    [
        ("how many lines on paper", "SELECT COUNT(*) FROM log WHERE component = 'paper'", (("1",),)),
        ("how many prints", "SELECT COUNT(*) FROM log WHERE text LIKE '%job 71 printed on%'", (("3",),)),
        ("did job 71 print", "SELECT COUNT(*) FROM log WHERE text LIKE '%job 71 printed on%'", (("1",),)),
    ],
)
def test_a_query_is_held_to_the_question_and_not_to_the_line_that_was_shown(tmp_path, question, sql, rows):
    assert try_written(material_of(tmp_path, PRINTING, question), [sql])[0].rows.rows == rows


def test_the_last_line_of_all_is_no_answer_to_a_question_on_some_lines(tmp_path):
    sql = "SELECT text FROM log ORDER BY time DESC LIMIT 1"
    assert try_written(material_of(tmp_path, PRINTING, "whats the latest entry"), [sql])[0].flaws == ()
    assert "'abort'" in try_written(material_of(tmp_path, PRINTING, "who was the last to abort"), [sql])[0].flaws[0]


def test_a_word_that_no_line_has_is_an_answer_though_the_model_adds_others(tmp_path):
    sql = "SELECT text FROM log WHERE text LIKE '%deadlock%' OR text LIKE '%mutex%'"
    [attempt] = try_written(material_of(tmp_path, TASKS, "any deadlocks?"), [sql])
    assert attempt.absent and not attempt.flaws


def test_lines_on_something_else_are_no_answer_to_what_the_log_never_says(tmp_path):
    material = material_of(tmp_path, TASKS, "did a task run out of memory")
    [attempt] = try_written(material, ["SELECT text FROM log WHERE text LIKE '%Finished task%'"])
    assert "no line says 'memory'" in " ".join(attempt.flaws)


@pytest.mark.parametrize(("question", "count"), [("how many were charged", "2"), ("charged or not, how many", "3")])
def test_a_line_that_denies_a_word_does_not_count_for_it(tmp_path, question, count):
    text = "10:00:01 INFO bill 1 charged\n10:00:02 INFO bill 2 charged\n10:00:03 WARN bill 3 not charged\n"
    sql = "SELECT COUNT(*) FROM log WHERE text LIKE '%charged%'"
    assert try_written(material_of(tmp_path, text, question), [sql])[0].rows.rows == ((count,),)


@pytest.mark.parametrize("order", ["ASC", "DESC"])
@pytest.mark.parametrize(("question", "path"), [("the slow path", "/b"), ("the fastest path", "/a")])
def test_a_ranking_by_duration_keeps_the_end_that_was_asked_for(tmp_path, order, question, path):
    text = "10:00:01 INFO GET /a 200 in 3ms\n10:00:02 INFO GET /b 200 in 900ms\n"
    sql = f"SELECT path FROM log GROUP BY path ORDER BY AVG(duration_ms) {order} LIMIT 1"
    assert try_written(material_of(tmp_path, text, question), [sql])[0].rows.rows == ((path,),)


def test_a_noun_that_names_numbers_and_texts_gives_a_column_of_one_kind(tmp_path):
    text = "".join(f"10:00:01 INFO Ran task {n}\n" for n in range(3)) + "10:00:02 INFO Saved task a_1\n"
    columns = columns_of(material_of(tmp_path, text + "10:00:03 INFO Saved task b_2\n"))
    assert columns["task"] == ["0", "1", "2", None, None]


def test_a_sum_of_a_field_takes_only_the_lines_that_have_it(tmp_path):
    material = material_of(tmp_path, PRINTING, "how many pages were printed")
    [attempt] = try_written(material, ["SELECT SUM(pages) FROM log"])
    assert attempt.rows.rows == (("20",),) and not attempt.flaws


@pytest.mark.parametrize(("question", "top"), [("who prints the most", "ann"), ("which one prints the most", "P12")])
def test_who_is_a_name_and_not_a_code(tmp_path, question, top):
    sql = "SELECT value_2 FROM log WHERE text LIKE '%printed%' GROUP BY value_2 ORDER BY COUNT(*) DESC LIMIT 1"
    assert try_written(material_of(tmp_path, PRINTING, question), [sql])[0].rows.rows == ((top,),)
