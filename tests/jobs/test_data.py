"""The jobs on data, from a question to what the person reads."""

from datetime import datetime, timedelta

import pytest

from tests.support.threads import conversation
from wisp.journal.outcomes import Done, NotDone, Place, Rows, Unsure

ORDERS = "customer_id,product,total\n1,lamp,17800\n2,lamp,5\n2,desk,7\n"
CUSTOMERS = "id,name\n1,Ada\n2,Bo\n"


def queries(*written):
    """The model's samples, each of which goes on from `SELECT`."""
    return [sql.removeprefix("SELECT") for sql in written]


def always(sql):
    """Four samples that are all one settle a vote."""
    return queries(*[sql] * 4)


def rows_of(outcome):
    return [finding.rows for finding in outcome.findings if isinstance(finding, Rows)]


@pytest.fixture
def shop(project):
    (project / "orders.csv").write_text(ORDERS)
    (project / "customers.csv").write_text(CUSTOMERS)


async def test_queries_that_agree_join_two_files_and_wisp_prints_the_rows(run_job, shop):
    joined = "FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.id ORDER BY SUM(total) DESC LIMIT 1"
    samples = [f"SELECT name, SUM(total) {joined}"] * 3 + [f"SELECT o.name {joined}"] * 2 + ["SELECT nothing FROM"]
    outcome = await run_job("table", "Which customer spent most?", *queries(*samples))
    assert isinstance(outcome, Done) and outcome.checked == "5 of 6 queries gave this result"
    assert rows_of(outcome) == [(("Ada", "17800"),)] and "Ada   17800" in run_job.reply.text


async def test_queries_that_disagree_are_unsure_and_show_each_answer(run_job, shop):
    samples = ["SELECT COUNT(*) FROM orders", "SELECT SUM(total) FROM orders"] * 3
    outcome = await run_job("table", "How much did we sell?", *queries(*samples))
    assert isinstance(outcome, Unsure) and sorted(rows_of(outcome)) == [(("17812",),), (("3",),)]
    assert all(sql in run_job.reply.text for sql in samples)


async def test_queries_that_fail_are_written_again(run_job, shop):
    samples = [*always("SELECT SUM(price) FROM orders"), *always("SELECT SUM(total) FROM orders")]
    outcome = await run_job("table", "What did we take in orders.csv?", *samples)
    assert isinstance(outcome, Done) and rows_of(outcome) == [(("17812",),)]
    assert outcome.checked == "4 of 8 queries gave this result"


@pytest.mark.parametrize(("agreeing", "verdict"), [(5, Done), (3, Unsure)])
async def test_a_vote_that_is_one_short_gets_a_second_round(run_job, shop, agreeing, verdict):
    best, rival, broken = "SELECT SUM(total) FROM orders", "SELECT MAX(total) FROM orders", "SELECT nothing FROM"
    first = [rival, broken, broken, best, best, best]
    second = [rival] * (6 - agreeing) + [best] * (agreeing - 1) + [f"{best} LIMIT 1"]
    outcome = await run_job("table", "What did we take in orders.csv?", *queries(*first, *second))
    assert isinstance(outcome, verdict) and rows_of(outcome)[0] == (("17812",),)


async def test_a_needless_condition_that_changes_nothing_does_not_cost_a_vote(run_job, shop):
    plain, needless = "SELECT SUM(total) FROM orders", "SELECT SUM(total) FROM orders, (SELECT 1) WHERE total = total"
    outcome = await run_job("table", "What did we take in orders.csv?", *queries(plain, *[needless] * 5))
    assert isinstance(outcome, Done) and outcome.checked == "6 of 6 queries gave this result"
    assert f"`{plain}`" in run_job.reply.text


async def test_one_sound_query_with_no_rival_gets_a_second_round(run_job, shop):
    lamps, everything = "SELECT SUM(total) FROM orders WHERE product = 'lamp'", "SELECT SUM(total) FROM orders"
    outcome = await run_job("table", "What did lamp bring in?", *queries(lamps, *[everything] * 5), *always(lamps))
    assert isinstance(outcome, Done) and rows_of(outcome) == [(("17805",),)]


async def test_a_column_that_no_table_has_is_not_replaced_by_another(run_job, shop):
    outcome = await run_job("table", "average shipping cost?", *always("SELECT AVG(shipping_cost) FROM orders"))
    assert isinstance(outcome, NotDone) and "shipping cost" in outcome.summary and "product, total" in outcome.remedy


async def test_values_that_the_file_leaves_open_give_a_cause_and_no_number(run_job):
    outcome = await run_job("table", "the sum?", *always("SELECT SUM(cost) FROM input"), input="cost\n$10\n€10\n")
    assert isinstance(outcome, NotDone) and "mixes $ and €" in outcome.summary and "20" not in run_job.reply.text


async def test_a_file_that_is_not_there_is_not_replaced_by_another(run_job, shop):
    outcome = await run_job("table", "sum up order.csv")
    assert isinstance(outcome, NotDone) and "the nearest are orders.csv" in outcome.summary


async def test_a_persons_query_runs_as_written_with_no_model(run_job, shop):
    outcome = await run_job("table", "SELECT (customer_id + 2) / 3 FROM orders")
    assert rows_of(outcome) == [(("1",), ("1",), ("1",))]


async def test_a_whole_result_is_saved_and_no_cell_becomes_a_formula(run_job, project):
    (project / "notes.csv").write_text("note,change\n=1+1,-5\n" + "plain,1\n" * 30)
    outcome = await run_job("export", "save every note to all.csv", *always("SELECT note, change FROM notes"))
    assert isinstance(outcome, Done)
    assert (project / "all.csv").read_text() == "note,change\n'=1+1,-5\n" + "plain,1\n" * 30


async def test_saving_never_overwrites_a_file(run_job, shop, project):
    outcome = await run_job("export", "save orders.csv by product to customers.csv")
    assert isinstance(outcome, NotDone) and (project / "customers.csv").read_text() == CUSTOMERS


@pytest.mark.parametrize(
    ("question", "sql", "expected"),
    [
        ("lines of PHP?", "SELECT SUM(lines) FROM files WHERE extension = '.php'", "5"),
        ("which has a door?", "SELECT path FROM files WHERE content LIKE '%door%'", "src/b.PHP"),
        ("how many o's?", "SELECT SUM(occurrences(content, 'O')) FROM files WHERE extension = 'php'", "4"),
    ],
)
async def test_the_files_are_a_table_less_what_is_ignored_or_private(run_job, project, question, sql, expected):
    (project / "src").mkdir()
    (project / "src/a.php").write_text("one\r\ntwo\r\nthree")
    (project / "src/b.PHP").write_text("a Door\n\n", "utf-16")
    (project / "made.php").write_text("door\n")
    (project / ".gitignore").write_text("made.*\n")
    (project / ".env").write_text("KEY=door\n")
    outcome = await run_job("files", question, *always(sql))
    assert isinstance(outcome, Done) and rows_of(outcome) == [((expected,),)]


def log_with_an_outage():
    lines = []
    for second in range(0, 7200, 5):
        said = f"INFO session: user {'dis' * (second % 15 == 0)}connected id={second}"
        if second % 300 == 0:
            said = f"ERROR mail: relay {second} refused"
        if second % 400 == 10:
            said = f"INFO payments: payment {'not ' * (second % 800 == 10)}authorized for order {second}"
        if second == 3850:
            said = "INFO deploy: release 7 sets the pool to 5"
        if 3900 <= second < 4200 and second % 10 == 0:
            said = f"ERROR db: pool exhausted after {second} ms"
        lines.append(f"{datetime(2025, 3, 1, 13) + timedelta(seconds=second)} {said}\n")
    return "".join(lines)


LOG = log_with_an_outage()


@pytest.mark.parametrize(
    ("question", "words"),
    [("how many lines say payment not authorized", "not authorized"), ("count 'connected' in app.log", " connected")],
)
async def test_lines_with_some_words_are_counted_exactly_with_no_model(run_job, project, question, words):
    (project / "app.log").write_text(LOG)
    (project / "other.log").write_text("10:00:00 nothing here\n")
    (project / ".gitignore").write_text("*.log\n")
    outcome = await run_job("log", question)
    assert isinstance(outcome, Done) and rows_of(outcome) == [((str(LOG.count(words)),),)]


async def test_words_that_no_line_has_are_said_to_be_absent(run_job):
    samples = always("SELECT text FROM log WHERE text LIKE '%segfault%'")
    outcome = await run_job("log", "any segfaults?", '"figures"', *samples, input=LOG)
    assert isinstance(outcome, Done) and outcome.summary.startswith("There are none")


def lines_shown(outcome):
    return [finding.lines[0][20:] for finding in outcome.findings if isinstance(finding, Place)]


@pytest.mark.parametrize(
    ("job", "question", "kind"), [("table", "what caused the outage?", "cause"), ("log", "and at 2:05pm?", "events")]
)
async def test_a_piped_log_shows_the_rare_line_before_its_burst_of_errors(run_job, job, question, kind):
    outcome = await run_job(job, question, f'"{kind}"', input=LOG)
    assert isinstance(outcome, Done)
    assert lines_shown(outcome) == [
        "INFO deploy: release 7 sets the pool to 5",
        "ERROR db: pool exhausted after 3900 ms",
    ]


async def test_errors_that_come_all_day_are_not_given_as_a_cause(run_job):
    steady = "".join(line for line in LOG.splitlines(keepends=True) if "pool" not in line)
    assert isinstance(await run_job("log", "what caused the outage?", '"cause"', input=steady), Unsure)


async def test_an_earlier_answer_is_saved_with_no_model(model, model_server, project, shop):
    model_server.script(*always("SELECT product, SUM(total) FROM orders GROUP BY 1 ORDER BY 1"))
    async with conversation(project, None, yes=True) as thread:
        await thread.respond("total by product in orders.csv", job="table")
        reply = await thread.respond("save that as sums.csv", job="export")
    assert reply.verdict == "done" and (project / "sums.csv").read_text() == "product,SUM(total)\ndesk,7\nlamp,17805\n"


@pytest.mark.parametrize(
    ("wanted", "value", "reply", "verdict"),
    [
        ("revenue", "total", '"yes"', Done),
        ("discount", "total", '"no"', Unsure),
        ("shipping_cost", "total / total", '"no"', Unsure),
    ],
)
async def test_a_column_that_stands_in_for_another_word_is_asked_about(run_job, wanted, value, reply, verdict):
    samples = always(f"SELECT SUM({value}) AS {wanted} FROM input")
    outcome = await run_job("table", f"what is our {wanted}?", *samples, reply, input="total\n1.5\n2.25\n")
    assert isinstance(outcome, verdict)


async def test_the_commonest_value_is_not_the_lack_of_one(run_job, project):
    (project / "visits.csv").write_text("page,city\na,\nb,\nc,Oslo\n")
    top = "SELECT city, COUNT(*) FROM visits GROUP BY city ORDER BY 2 DESC LIMIT 1"
    outcome = await run_job("table", "commonest city?", *always(top))
    assert isinstance(outcome, Unsure) and "has no city" in outcome.doubt


SHIPPING = "".join(f"10:00:0{n} INFO parcel {n} dispatched via {via}\n" for n, via in enumerate(["dhl", "ups", "dhl"]))


async def test_the_model_names_a_logs_column_and_a_saved_result_has_it_too(model, project):
    (project / "app.log").write_text(SHIPPING)
    model.standing["log.column"] = "carrier"
    model.script(*always("SELECT carrier, COUNT(*) AS n FROM log GROUP BY carrier ORDER BY n DESC"))
    model.standing["log.kind"] = '"figures"'
    async with conversation(project, yes=True) as thread:
        await thread.respond("parcels for each carrier", job="log")
        await thread.respond("save that as out.csv", job="export")
    assert (project / "out.csv").read_text() == "carrier,n\ndhl,2\nups,1\n"


@pytest.mark.parametrize(("source", "table", "count"), [("app.log", "log", "3"), ("customers.csv", "customers", "2")])
async def test_a_question_whose_words_are_in_a_log_and_in_no_table_may_go_there(
    run_job, model, project, source, table, count
):
    (project / "app.log").write_text(SHIPPING)
    (project / "customers.csv").write_text(CUSTOMERS)
    model.standing |= {"log.kind": '"figures"', "table.source": f'"{source}"'}
    outcome = await run_job("table", "number dispatched so far", *always(f"SELECT COUNT(*) FROM {table}") * 2)
    assert rows_of(outcome) == [((count,),)]


BY_PRODUCT = "FROM orders GROUP BY product ORDER BY 2 DESC"


async def test_a_whole_ranking_is_cut_to_its_top_if_the_question_wants_one(run_job, shop):
    samples = always(f"SELECT product, SUM(total) {BY_PRODUCT}")
    outcome = await run_job("table", "which product has the highest total in orders.csv", *samples)
    assert isinstance(outcome, Done) and rows_of(outcome) == [(("lamp", "17805"),)]


@pytest.mark.parametrize(("order", "verdict"), [("DESC", Done), ("ASC", Unsure)])
async def test_a_ranking_with_the_same_top_and_another_figure_is_no_rival(run_job, shop, order, verdict):
    best = f"SELECT product, SUM(total) {BY_PRODUCT} LIMIT 1"
    other = f"SELECT product, MAX(total) {BY_PRODUCT.replace('DESC', order)} LIMIT 1"
    outcome = await run_job("table", "best product?", *queries(other, other, *[best] * 4))
    assert isinstance(outcome, verdict) and rows_of(outcome)[0] == (("lamp", "17805"),)
