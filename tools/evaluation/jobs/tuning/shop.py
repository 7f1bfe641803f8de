"""The tables and logs of a shop, generated from fixed seeds."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_START = datetime(2025, 3, 1)
_PRICES = {"kettle": 34.5, "lamp": 19.99, "desk": 249.0, "chair": 89.9, "mug": 6.25, "rug": 120.0, "clock": 27.4}


def _customers() -> Rows:
    chance = random.Random(1)
    rows: Rows = [["customer_id", "company", "country", "plan"]]
    for first in ("Alder", "Birch", "Cedar", "Hazel", "Larch", "Maple", "Rowan", "Willow"):
        for second in ("Foods", "Labs", "Motors", "Print", "Travel"):
            country = chance.choice(["France", "Germany", "Poland", "Spain", "Sweden"])
            rows.append([100 + len(rows), f"{first} {second}", country, chance.choice(["free", "team", "business"])])
    return rows


def _orders() -> Rows:
    chance = random.Random(2)
    rows: Rows = [["order_id", "date", "customer_id", "product", "quantity", "total", "status"]]
    for number in range(10_001, 15_001):
        day = f"{_START + timedelta(days=chance.randrange(270)):%F}"
        product, quantity = chance.choice([*_PRICES]), chance.randint(1, 6)
        (status,) = chance.choices(["shipped", "returned", "cancelled"], [90, 6, 4])
        customer = int(chance.triangular(101, 141, 117))
        rows.append([number, day, customer, product, quantity, round(_PRICES[product] * quantity, 2), status])
    return rows


def _expenses() -> Rows:
    chance = random.Random(3)
    rows: Rows = [["Date", "Team", "Category", "Amount"]]
    for _ in range(140):
        day = f"{_START + timedelta(days=chance.randrange(90)):%F}"
        team = chance.choice(["Design", "Support", "Platform", "Sales"])
        category = chance.choice(["Travel", "Software", "Hardware", "Meals"])
        rows.append([day, team, category, round(chance.uniform(8, 2400), 2)])
    return rows


def _users() -> Rows:
    chance = random.Random(4)
    rows: Rows = [["id", "login", "role", "active", "version"]]
    for number in range(1, 181):
        (role,) = chance.choices(["viewer", "editor", "admin"], [6, 3, 1])
        rows.append([number, f"user{number}", role, chance.random() < 0.7, chance.choice(["3.1", "3.9", "3.10"])])
    return rows


def _page_views() -> Rows:
    chance = random.Random(5)
    usual_ms = {"/home": 120, "/pricing": 180, "/docs": 150, "/signup": 420}
    rows: Rows = [["user", "page", "ms"]]
    for page in chance.choices([*usual_ms], [5, 2, 6, 1], k=4000):
        rows.append([f"u{chance.randrange(700)}", page, int(chance.uniform(0.3, 1.7) * usual_ms[page])])
    return rows


def _rents() -> Rows:
    chance = random.Random(6)
    rows: Rows = [["Wohnung", "Stadt", "Miete"]]
    for number in range(1, 61):
        rows.append([f"W{number}", chance.choice(["Köln", "München", "Lübeck"]), round(chance.uniform(480, 2300), 2)])
    return rows


def _access_log() -> str:
    chance = random.Random(7)
    addresses = [f"203.0.113.{host}" for host in chance.sample(range(2, 250), 60)]
    weights = [1 / rank for rank in range(2, 62)]
    lines = []
    for number in range(6000):
        (address,) = chance.choices(addresses, weights)
        path = chance.choice(["/", "/cart", "/checkout", "/search", "/login", "/static/app.js"])
        (status,) = chance.choices([200, 302, 404, 500], [85, 6, 7, 12 if path == "/checkout" else 1])
        moment = f"{_START + timedelta(seconds=13 * number):%d/%b/%Y:%T} +0000"
        size = chance.randrange(200, 9000)
        lines.append(f'{address} - - [{moment}] "GET {path} HTTP/1.1" {status} {size} "-" "Mozilla/5.0"\n')
    return "".join(lines)


def _auth_log() -> str:
    chance = random.Random(8)
    lines = []
    for number in range(2500):
        source = f"from 198.51.100.{chance.randrange(2, 40)} port {chance.randrange(30_000, 60_000)} ssh2"
        if chance.random() < 0.3:
            (user,) = chance.choices(["root", "deploy", "postgres", "backup", "www"], [4, 2, 6, 1, 1])
            message = f"Failed password for {user} {source}"
        else:
            message = f"Accepted publickey for {chance.choice(['deploy', 'deploy', 'backup'])} {source}"
        lines.append(f"{_START + timedelta(seconds=31 * number):%b %e %T} web1 sshd[{2000 + number}]: {message}\n")
    return "".join(lines)


def _outage_log() -> str:
    """A day of a service. A deploy just before 14:05 shrinks its pool, and requests fail until it is rolled back."""
    chance = random.Random(9)
    rare = {
        2: "INFO  boot: starting orders-api version 4.17.2",
        4100: "WARN  tls: the certificate for pay.internal expires on 2025-04-19",
        10_130: "INFO  deploy: rolling out release 4.18.0, db pool size 50 -> 5",
        10_500: "INFO  deploy: rolled back to 4.17.2",
    }
    lines = []
    for number in range(16_000):
        order = chance.randrange(9999)
        usual = {
            f"INFO  http: GET /orders/{order} 200 in {chance.randrange(5, 300)} ms": 70,
            f"INFO  session: user connected id={order}": 8,
            f"INFO  session: user disconnected id={order}": 7,
            f"INFO  payments: payment authorized for order {order}": 10,
            f"WARN  payments: payment not authorized for order {order}": 2,
            f"ERROR mail: connection refused by smtp-{order % 3}": 1,
        }
        if 10_138 < number < 10_500:
            usual[f"ERROR db: connection pool exhausted after waiting {chance.randrange(5000, 5100)} ms"] = 150
            usual[f"ERROR http: GET /orders/{order} 503 in {chance.randrange(5000, 5100)} ms"] = 150
        message = rare.get(number) or chance.choices([*usual], [*usual.values()])[0]
        lines.append(f"{_START + timedelta(seconds=5 * number):%F %T} {message}\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "customers.csv": (_customers, formats.as_csv),
    "orders.csv": (_orders, formats.as_csv),
    "expenses.xlsx": (_expenses, formats.as_xlsx),
    "report.csv": (_expenses, formats.as_csv_with_total),
    "export.txt": (_expenses, formats.as_unicode_text),
    "users.json": (_users, formats.as_json),
    "views.jsonl": (_page_views, formats.as_json_lines),
    "mieten.csv": (_rents, formats.as_european_csv),
}
TEXTS: dict[str, Callable[[], str]] = {"access.log": _access_log, "auth.log": _auth_log, "app.log": _outage_log}
