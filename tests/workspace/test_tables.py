"""Files as tables: each value is the file's own, however it was saved, or a message names the cause."""

import bz2
import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import duckdb
import pytest

from tests.support.workbooks import workbook
from wisp.base.errors import WispError
from wisp.workspace.tables.attempts import run_as_given
from wisp.workspace.tables.loader import load
from wisp.workspace.tables.material import Material
from wisp.workspace.tables.schema import Source

QUESTION = "select count(*), sum(amount) from t where name != 'BO'"
CLEAN = "name,amount\nAl,1234\nBo,7\nCy,0.5\n"
RECORDS = [{"name": "Al", "amount": 1234}, {"name": "Bo", "amount": 7}, {"name": "Cy", "amount": 0.5}]


@pytest.fixture
def attempt(tmp_path):
    def attempt(content, sql, name="t.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        database = load([Source(tmp_path / name, name)], tmp_path / "cache")
        return run_as_given(Material("", database, ""), sql)

    return attempt


@pytest.fixture
def ask(attempt):
    def ask(content, sql, name="t.csv"):
        found = attempt(content, sql, name)
        assert found.rows, found.problem
        return [row[0] if len(row) == 1 else row for row in found.rows.rows]

    return ask


def zipped(name, text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return packed.getvalue()


SAVED = {
    "clean": ("t.csv", CLEAN),
    "loose": ("t.csv", '\ufeffName , AMOUNT\r\n\r\nAl,"1,234"\r\n,\r\nbo,7\r\n"Cy\r\nJr",0.5\r\n\r\n'),
    "title": ("t.csv", "Sales, first quarter;\n\nname;amount\nAl;1,234\nBo;7\nCy;0.5\n"),
    "decimal commas": ("t.csv", "name;amount\nAl;1.234,00 €\nBo;7\nCy;0,5\n"),
    "report": ("t.csv", 'Report\nname,amount\nAl,"$1,234"\nBo,$7\nCy,$0.50\nTotal,"$1,241.50"\n'),
    "declared": ("t.csv", "sep=;\rname;amount\rAl;1234\rBo;7\rCy;0.5"),
    "joined": ("t.csv", 'name, amount\nAl, "1,239"\nname, amount\nBo, 7\nCy, (4.50)\nTotal,1241.5\nSource: the till\n'),
    "sentence at the end": ("t.csv", f"{CLEAN}End of the report\n"),
    "code block": ("t.csv", f"```csv\n{CLEAN}```\n"),
    "units": ("t.csv", CLEAN.replace("Al,", ",EUR\nAl,")),
    "full width": ("t.csv", CLEAN.replace("0.5", "０．５")),
    "aligned": (
        "t.txt",
        "NAME    AMOUNT  LAST SEEN\nAl Sr   1234    2 days ago\nBo      7       now\nCy      0.5     now\n",
    ),
    "like ps": ("t.txt", "NAME  AMOUNT COMMAND\nAl      1234 sh -c x\nBo         7 ls\nCy       0.5 ls -l\n"),
    "spaces in numbers": ("t.csv", "name;amount\nAl;1\u202f234\nBo;7\nCy;0,5\n"),
    "tabs": ("t.tsv", "name\tamount\nAl, Sr\t1234\nBo\t7\nCy\t0.5\n"),
    "windows-1252": ("t.csv", "name,amount\nAl,£1234\nBo,£7\nCy,£0.50\n".encode("cp1252")),
    "utf-16": ("t.csv", CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16")),
    "gzip": ("t.csv.gz", gzip.compress(CLEAN.encode())),
    "bzip2": ("t.json.bz2", bz2.compress(json.dumps(RECORDS).encode())),
    "zip": ("all.zip", zipped("in/t.csv", CLEAN)),
    "lines": ("t.jsonl", '{"name": "Bo"}\n\n{"name": "Al", "amount": 1234}\r\n{"amount": 0.5, "name": "Cy", "a": {}}'),
    "array": ("t.json", json.dumps(RECORDS, indent=2).encode("utf-16")),
    "wrapped": ("t.json", json.dumps({"page": 1, "result": {"items": RECORDS}}, indent=1)),
    "keyed": ("t.json", json.dumps({f"k{at}": record for at, record in enumerate(RECORDS)})),
    "workbook": (
        "t.xlsx",
        workbook(Sheet1=[["Sales"], [], ["Name", "Amount"], ["Al", 1234], ["Bo", 7], ["Cy", 0.5], [None, 1241.5]]),
    ),
    "sheets": ("a.xlsx", workbook(Notes=[["text"], ["hello"]], T=[["name", "amount"], ["Al", 1234], ["Cy", 0.5]])),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_gives_the_same_answer_however_it_was_saved(ask, form):
    name, content = SAVED[form]
    assert ask(content, QUESTION, name) == [("2", "1234.5")]


def test_parquet_keeps_its_types(ask, tmp_path):
    row = "'007' AS code, 1.1::FLOAT AS rate, 2.50 AS price, DATE '2024-04-01' AS day, [1, 2] AS tags"
    duckdb.sql(f"COPY (SELECT {row}) TO '{tmp_path}/t.parquet'")
    found = ask(None, "select * from t where day like '%-04-%'", "t.parquet")
    assert found == [("007", "1.1", "2.5", "2024-04-01", "[1,2]")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "is empty"),
        ("t.json", b"[]", "is empty"),
        ("t.csv", bytes(range(256)), "binary"),
        ("t.csv", b"a,b\nx,1\ny,2\nz,1,234\n", "row 3 .* needs quotes"),
        ("t.csv", b'a,b\nx,"1\ny,2\nz,3\n', "line 2 .* quote"),
        ("t.csv", b"," * 1000 + b"a\n" + b"1," * 1000 + b"1\n", "1,001 columns"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("t.db", b"SQLite format 3\0" + b"x" * 200, "cannot be read as a table"),
        ("t.xlsx", b"PK\3\4 and no more", "cannot be read as a workbook"),
        ("t.parquet", b"PAR1 and no more", "cannot be read as a table"),
        ("t.jsonl", b'{"a": 1}\n[1]\n', "mixes JSON objects"),
        ("t.jsonl", b'{"a": 1}\n{"a": \n', "cannot be read as JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_rightly_names_the_cause(attempt, name, content, cause):
    with pytest.raises(WispError, match=cause):
        attempt(content, "select 1", name)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1.200;0,5\n7;1\n", ["1200", "7"]),
        ("a\n5-\n１２\n", ["-5", "12"]),
        ("a\n1.08347\n0.1234567891\n", ["1.08347", "0.1234567891"]),
        ("a\n1e-05\n2.5\n", ["1e-05", "2.5"]),
        ("a\n+441134960000\n+441134960001\n", ["+441134960000", "+441134960001"]),
        ("a\n12345678901234567890\n1\n", ["12345678901234567890", "1"]),
        ("a\n3.1\n3.10\n3.9\n", ["3.1", "3.10", "3.9"]),
        ("a\n31/01/2024\n1/2/2024\n", ["2024-01-31", "2024-02-01"]),
        ("a\n31/01/24\n25/12/99\n", ["2024-01-31", "1999-12-25"]),
        ("a\n25/12/55\n", ["25/12/55"]),
        ("a\n1/31/2024 2:05 PM\n1/2/2024 9:00 AM\n", ["2024-01-31 14:05:00", "2024-01-02 09:00:00"]),
        ('a\n01.02.2024\n"Mar 5, 2024"\n2024-04-01\n', ["2024-02-01", "2024-03-05", "2024-04-01"]),
        ("a\n02134\n" + "90210\n" * 19, ["02134"] + ["90210"] * 19),
        ("a\nCafe\u0301\nBar\n", ["Caf\u00e9", "Bar"]),
        ("a\nNA\nFR\nDE\n", ["NA", "FR", "DE"]),
        ("a\n1\n2\nRet\n", ["1", "2", "Ret"]),
        ("a\nAl\nBo\nCy, Jr\n", ["Al", "Bo", "Cy, Jr"]),
        ("a\nred;green\nblue\n", ["red;green", "blue"]),
        ("a\nred;green\nblue;black\n", ["red;green", "blue;black"]),
        ("a\n1,5\n2,25\n", ["1.5", "2.25"]),
        ("a,b\nAl,1\nBo,\nSource: the till\n", ["Al", "Bo"]),
        ("a,b\nAl,1\nThe Bank of the North (Leeds),\n", ["Al", "The Bank of the North (Leeds)"]),
        (",a\n0,5\n1,6\n", ["5", "6"]),
        ('a\tb\n"Big\t1\nnail\t2\n5" wide"\t3\nend"\t4\n', ['"Big', "nail", '5" wide"', 'end"']),
        ('a\tb\n"Big\t1\nnail\t2\nend"\t3\nlast\t4\n', ['"Big', "nail", 'end"', "last"]),
        ('a\tb\n"two\nlines"\t1\n', ["two\nlines"]),
    ],
)
def test_cells_are_read_as_they_were_meant(ask, content, expected):
    assert ask(content, "select a from t") == expected


def test_a_birth_date_is_in_the_past(ask):
    assert ask("born\n25/12/55\n13/01/05\n", "select born from t") == ["1955-12-25", "2005-01-13"]


def test_versions_stay_apart_and_sort_as_versions(ask):
    content = "version\n3.9\n3.10\n3.1\n3.10\n"
    assert ask(content, "select version, count(*) from t group by 1 order by 1") == [
        ("3.1", "1"),
        ("3.9", "1"),
        ("3.10", "2"),
    ]
    assert ask(None, "select max(version), sum(version > 3.9) from t") == [("3.10", "2")]
    assert ask("price\n4.5\n4.50\n", "select sum(price) from t") == ["9"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("n;a\nx;1.200\ny;3.450\nz;980\n", "1.200, which may be in thousands"),
        ("a\n1.200\n3.450\n980\n", "1.200, which may be in thousands"),
        ("a\n$10\n€10\n¥1000\n", "mixes $, € and ¥"),
        ("a\n12 kg\n3 lb\n", "mixes kg and lb"),
        ("a\n12\n5k\n3\n", "'5k' among its numbers"),
        ("a\n01/02/2024\n03/04/2024\n", "day or the month first"),
        ("a\n25/12/55\n", "1955 or 2055"),
    ],
)
def test_values_that_the_file_leaves_open_are_shown_and_give_no_number(attempt, ask, content, cause):
    for sql in ("select sum(a) from t", "select max(a) from t", "select * from t order by a"):
        found = attempt(content, sql)
        assert found.rows is None and found.is_final and cause in found.problem
    assert ask(content, "select a from t")[0] == content.split("\n")[1].removeprefix("x;")


@pytest.mark.parametrize(
    ("rows", "total", "note"),
    [
        ("Al,5\nBo,7\nSubtotal,12\nCy,1\nSubtotal,1\nGrand total,13\n", "13", "left out"),
        ("Al,5\nBo,7\nNorth total,12\nCy,1\nSouth total,1\nDi,4\n", "17", "2 rows of totals left out"),
        ("Al,5\nBo,7\nTotal sales,12\n", "12", "'Total sales', at the end"),
        ("Al,5\nBo,7\n,12\n", "12", "(no label)"),
        ("Total,12\nAl,5\nBo,7\n", "12", "left out"),
        ("2023,5\n2024,7\nTOTAL,12\nAverage,6\n", "12", "left out"),
        ("Al,5\nTotal,9\nBo,7\n", "21", "counts as data"),
        ("Al,5\nBo,7\nTotal Recall,9\n", "21", ""),
        ("Al,5\nBo,7\n,9\n", "21", ""),
        ("Al,12\nBo,#DIV/0!\nCy,3\n", "15", "'#DIV/0!', which counts as no number"),
        ("Al,12 (est.)\nBo,3rd\nCy,4*\n", "19", ""),
        ("Al,12 kg\nBo,3 kg\n", "15", "is in kg"),
    ],
)
def test_a_sum_counts_each_value_once_and_says_what_it_left_out(attempt, rows, total, note):
    found = attempt(f"a,b\n{rows}", "select sum(b) from t")
    assert found.rows.rows == ((total,),)
    assert note in " ".join(found.notes) and bool(found.notes) == bool(note)


@pytest.mark.parametrize(
    ("content", "count"),
    [("Al,5\nBo,7\n", "2"), ("2024-01-01,x\n2024-01-02,y\n", "2"), ("a,2019,2020\nAl,5,7\n", "1"), ("3\n4\n", "2")],
)
def test_a_first_row_of_data_is_no_header(ask, content, count):
    assert ask(content, "select count(*) from t") == [count]


@pytest.mark.parametrize(
    ("early", "late", "sql", "expected"),
    [
        ("1", "2.75", "sum(a)", "3002.75"),
        ("1.5", "0.125", "sum(a)", "4500.125"),
        ("1", '"$1,000"', "sum(a)", "4000"),
        ("1", "007", "min(a)", "007"),
        ("", "5", "sum(a)", "5"),
        ("01/02/2024", "01/13/2024", "min(a)", "2024-01-02"),
        ("2024-01-02", "31/12/2023", "min(a)", "2023-12-31"),
    ],
)
def test_a_cell_far_down_is_read_as_well_as_the_first(ask, early, late, sql, expected):
    assert ask("n,a\n" + f"x,{early}\n" * 3000 + f"x,{late}\n", f"select {sql} from t") == [expected]


@pytest.mark.parametrize("last", ["Total,120000\n", "short\n", "a,b\n,\n"])
def test_a_large_file_is_read_as_a_small_one_is(ask, last):
    assert ask("a,b\n" + '"some longer text, quoted",1\n' * 120_000 + last, "select sum(b) from t") == ["120000"]


def test_a_large_cell_and_a_large_record_are_read_whole(ask):
    assert ask(f"a,b\n{'x' * 140_000},1\n", "select length(a) from t") == ["140000"]
    assert (
        ask(json.dumps({"a": "x" * 3_000_000}) + '\n{"a": "y"}\n', "select length(a) from t", "t.jsonl")[0] == "3000000"
    )


def test_nested_json_keys_are_joined_and_an_array_of_values_is_a_column(ask):
    content = '[{"user": {"firstName": "Al"}, "tags": ["a", "b"]}]'
    assert ask(content, "select user_firstname, json_array_length(tags) from t", "t.json") == [("Al", "2")]
    assert ask(json.dumps(list(range(44))), "select count(*), max(value) from t", "t.json") == [("44", "43")]


def test_columns_get_names_that_need_no_quotes(ask):
    content = "Group,Zip code,2024,Group,,End\na,01,1,x,y,z\n"
    sql = "select group_, zip_code, c_2024, group__2, column_5, end from order_"
    assert ask(content, sql, "order.csv") == [("a", "01", "1", "x", "y", "z")]


def test_a_file_is_loaded_once_and_again_when_it_changes(ask, tmp_path):
    assert ask("a\n1\n", "select a from t") == ["1"]
    [store] = (tmp_path / "cache").glob("*/*.parquet")
    loaded = store.stat().st_mtime_ns
    assert ask(None, "select a from t") == ["1"] and store.stat().st_mtime_ns == loaded
    assert ask("a\n2\n", "select a from t") == ["2"] and not store.exists()


def test_a_name_with_wildcards_reads_only_that_file(ask, tmp_path):
    duckdb.sql(f"COPY (SELECT 1 AS a) TO '{tmp_path}/one.parquet'; COPY (SELECT 2 AS a) TO '{tmp_path}/t2.parquet'")
    (tmp_path / "one.parquet").rename(tmp_path / "t*.parquet")
    assert ask(None, "select a from t", "t*.parquet") == ["1"]


ORDERS = [
    ("2024-01-15", 1, "Ada", 10.5, None),
    ("2024-04-02", 4, "ada", 3, "a b"),
    ("2024-04-30", 4, "Bo", 7, "12 left"),
    ("2024-12-01", 12, "Cy", 20, "c"),
]
IN_SQLITES_DIALECT = """
select (month + 2) / 3, count(*) from t group by 1 order by 1
select sum(total) from t where day like '%-04-%' and who = 'ADA'
select strftime('%Y-%m', day) m, sum(total) from t group by m having sum(total) > 10 order by m
select (strftime('%m', day) + 2) / 3 from t
select date(day, 'start of month', '+1 month', '-1 day'), datetime(day), julianday(day) - julianday('2024-01-01') from t
select date(day, 'weekday 0'), strftime('%w', day), strftime('%s', day), date('now') > day from t
select who, max(total) from t
select who, count(*) c from t group by month order by c desc, who limit 1
select cast(total as integer), cast(remark as integer), cast(month as real) / 8, month / 0 from t
select total(month) from t
select substr(month, 1, 1), length(month), instr(who, 'd'), upper(who) || month, typeof(month) from t
select group_concat(month, ';'), count(distinct who), round(avg(total), 2), printf('%.2f', sum(total)) from t
select ifnull(remark, 'none'), iif(month > 4, 'late', 'early'), month = 4, max(month, 5) from t order by remark
select who from t where who = "Bo" or month = '12' or month like '1'
select who from t where rowid = (select rowid from t where who = 'Bo') + 1
with best as (select month, sum(total) s from t group by 1) select month, rank() over (order by s desc) from best
select month from t where total > 5 except select month from t where who = 'Cy' order by 1 limit 1, 5
"""


@pytest.mark.parametrize("sql", IN_SQLITES_DIALECT.strip().split("\n"))
def test_a_query_means_on_a_csv_file_what_it_means_in_sqlite(ask, tmp_path, sql):
    with closing(sqlite3.connect(tmp_path / "t.db")) as made, made:
        made.execute("create table t (day text, month int, who text collate nocase, total numeric, remark text)")
        made.executemany("insert into t values (?, ?, ?, ?, ?)", ORDERS)
    text = "day,month,who,total,remark\n" + "".join(",".join(str(cell or "") for cell in row) + "\n" for row in ORDERS)
    assert sorted(ask(text, sql), key=str) == sorted(ask(None, sql, "t.db"), key=str)


def test_a_database_shows_its_generated_columns_and_searches_its_full_text_index(ask, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as made:
        made.executescript("""
            pragma journal_mode = wal;
            create table t (a, twice generated always as (2 * a)); insert into t values (4);
            create virtual table notes using fts5(body); insert into notes values ('red lamp'), ('blue desk');
            create view broken as select * from gone;
        """)
    database = load([Source(path, "a.db")], tmp_path / "cache")
    assert [[column.name for column in table.columns] for table in database.tables] == [["a", "twice"], ["body"]]
    assert "broken cannot be read" in database.notes[0]
    assert ask(None, "select body, twice from notes, t where notes match 'lamp'", "a.db") == [("red lamp", "8")]
    assert list(tmp_path.iterdir()) == [path]


def test_a_database_joins_a_csv_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as made:
        made.executescript("create table people (name, city); insert into people values ('Al', 'Rome')")
    (tmp_path / "t.csv").write_text(CLEAN)
    database = load([Source(tmp_path / name, name) for name in ("a.db", "t.csv")], tmp_path / "cache")
    found = run_as_given(Material("", database, ""), "select city, amount from people join t using (name)")
    assert found.rows.rows == (("Rome", "1234"),) and found.sources == ("a.db", "t.csv")


@pytest.mark.parametrize("name", ["t.csv", "a?b.db"])
@pytest.mark.parametrize(
    "sql",
    [
        "delete from t",
        "attach 'other.db' as o",
        "vacuum into 'other.db'",
        "copy t to 'other.csv'",
        "pragma user_version = 1",
        "select 1; drop table t",
        "select * from 'private.csv'",
        "select * from read_text('private.csv')",
        "select * from glob('*')",
        "select getenv('HOME')",
    ],
)
def test_a_query_changes_nothing_and_reads_no_other_file(attempt, tmp_path, monkeypatch, name, sql):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect(tmp_path / "a?b.db")) as made:
        made.executescript("create table t (name, amount); insert into t values ('Al', 2)")
    (tmp_path / "t.csv").write_text(CLEAN)
    (tmp_path / "private.csv").write_text(CLEAN)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert attempt(None, sql, name).rows is None
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
