"""The tables and logs of a bicycle hire, among others, generated from fixed seeds."""

import json
import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_START = datetime(2024, 10, 1)


def _stations() -> Rows:
    chance = random.Random(11)
    rows: Rows = [["id", "name", "district", "docks"]]
    for first in ("Mill", "Canal", "Market", "Abbey", "Bridge", "Castle"):
        for second in ("Street", "Square", "Park", "Road"):
            district = chance.choice(["Harbour", "Old Town", "University", "Riverside"])
            rows.append([len(rows), f"{first} {second}", district, chance.randrange(8, 40)])
    return rows


def _trips() -> Rows:
    chance = random.Random(12)
    rows: Rows = [["trip", "started", "station_id", "minutes", "rider", "bike"]]
    for number in range(1, 7001):
        started = f"{_START + timedelta(minutes=chance.randrange(130_000)):%F %T}"
        (rider,) = chance.choices(["member", "casual"], [7, 3])
        station, minutes = int(chance.triangular(1, 25, 9)), int(chance.expovariate(1 / 17)) + 2
        rows.append([number, started, station, minutes, rider, chance.choice(["classic", "electric"])])
    return rows


def _stock() -> Rows:
    chance = random.Random(13)
    rows: Rows = [["SKU", "Warehouse", "Supplier", "Units", "Unit cost"]]
    for number in range(220):
        warehouse = chance.choice(["Leeds", "Bristol", "Glasgow"])
        supplier = chance.choice(["Northfix", "Boltworks", "Timberline", "Coppercraft"])
        rows.append(
            [f"K-{4000 + number}", warehouse, supplier, chance.randrange(400), chance.randrange(50, 6000) / 100]
        )
    return rows


def _tickets() -> Rows:
    chance = random.Random(14)
    rows: Rows = [["key", "state", "priority", "component", "comments"]]
    for number in range(1, 261):
        (state,) = chance.choices(["open", "closed", "waiting"], [3, 6, 1])
        priority = chance.choice(["low", "normal", "urgent"])
        component = chance.choice(["billing", "mobile", "search", "exports", "onboarding"])
        rows.append([f"T-{number}", state, priority, component, chance.randrange(12)])
    return rows


def _readings() -> Rows:
    chance = random.Random(15)
    usual = {"attic": 24, "cellar": 12, "kitchen": 21, "garage": 15}
    rows: Rows = [["time", "sensor", "celsius"]]
    for number in range(3000):
        sensor, moment = chance.choice([*usual]), _START + timedelta(minutes=10 * number)
        rows.append([moment.isoformat(), sensor, round(chance.gauss(usual[sensor], 3), 1)])
    return rows


def _invoices() -> Rows:
    chance = random.Random(16)
    rows: Rows = [["Facture", "Région", "Montant"]]
    for number in range(1, 81):
        region = chance.choice(["Bretagne", "Île-de-France", "Rhône"])
        rows.append([f"F{number:03}", region, round(chance.uniform(90, 5200), 2)])
    return rows


def _donations() -> Rows:
    chance = random.Random(17)
    rows: Rows = [["Receipt", "Campaign", "Channel", "Gift"]]
    for number in range(1, 121):
        campaign = chance.choice(["Roof", "Library", "Playground"])
        rows.append([f"R{number}", campaign, chance.choice(["online", "cheque", "cash"]), 5 * chance.randint(1, 90)])
    return rows


def _gateway_log() -> str:
    chance = random.Random(18)
    clients = [f"192.0.2.{host}" for host in chance.sample(range(2, 250), 45)]
    weights = [1 / rank for rank in range(2, 47)]
    lines = []
    for number in range(5000):
        (client,) = chance.choices(clients, weights)
        path = chance.choice(["/api/items", "/api/users", "/api/upload", "/health", "/old/feed.xml"])
        (status,) = chance.choices([200, 401, 404, 502], [88, 4, 40 if path == "/old/feed.xml" else 2, 2])
        moment = f"{_START + timedelta(seconds=17 * number):%d/%b/%Y:%T} +0200"
        request = f"{chance.choice(['GET', 'GET', 'POST'])} {path} HTTP/2.0"
        lines.append(f'{client} - - [{moment}] "{request}" {status} {chance.randrange(90, 40_000)}\n')
    return "".join(lines)


def _mail_log() -> str:
    chance = random.Random(19)
    lines = []
    for number in range(3000):
        address = f"rip=198.51.100.{chance.randrange(2, 90)}"
        if chance.random() < 0.2:
            (user,) = chance.choices(["info", "sales", "admin", "scanner", "office"], [3, 2, 4, 7, 1])
            message = f"Disconnected (auth failed, 1 attempts): user=<{user}>, {address}"
        else:
            message = f"Login: user=<{chance.choice(['info', 'info', 'sales', 'office'])}>, {address}"
        lines.append(f"{_START + timedelta(seconds=27 * number):%b %e %T} mx dovecot: imap-login: {message}\n")
    return "".join(lines)


def _worker_log() -> str:
    """A day of a queue's worker. Debug tracing is switched on at 09:30, fills the disk, and jobs fail from 09:40."""
    chance = random.Random(20)
    rare = {
        1: ("info", "worker started with 8 threads"),
        1900: ("warning", "clock drift of 2 s corrected"),
        5700: ("info", "config reloaded: debug tracing enabled, writing to /var/spool"),
        5790: ("warning", "volume /var/spool is 98% full"),
        6200: ("info", "operator removed trace files, tracing disabled"),
    }
    lines = []
    for number in range(12_000):
        job = chance.randrange(99_999)
        usual = {
            ("info", f"job {job} finished in {chance.randrange(20, 900)} ms"): 70,
            ("info", f"thumbnail cached for job {job}"): 12,
            ("info", f"thumbnail not cached for job {job}"): 5,
            ("warning", f"job {job} retried after upstream timeout"): 3,
            ("error", f"webhook for job {job} returned 410"): 1,
        }
        if 5800 <= number < 6200:
            usual["error", f"job {job} failed: no space left on device"] = 250
        level, message = rare.get(number) or chance.choices([*usual], [*usual.values()])[0]
        moment = _START + timedelta(seconds=6 * number)
        lines.append(json.dumps({"ts": f"{moment:%FT%TZ}", "level": level, "msg": message}) + "\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "stations.csv": (_stations, formats.as_csv),
    "trips.csv": (_trips, formats.as_csv),
    "stock.xlsx": (_stock, formats.as_xlsx),
    "inventory.tsv": (_stock, formats.as_unicode_text),
    "tickets.json": (_tickets, formats.as_json),
    "readings.jsonl": (_readings, formats.as_json_lines),
    "factures.csv": (_invoices, formats.as_european_csv),
    "donations.csv": (_donations, formats.as_csv_with_total),
}
TEXTS: dict[str, Callable[[], str]] = {"gateway.log": _gateway_log, "mail.log": _mail_log, "worker.log": _worker_log}
