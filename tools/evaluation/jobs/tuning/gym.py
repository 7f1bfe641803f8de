"""The tables and logs of a climbing gym, generated from fixed seeds."""

import json
import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_START = datetime(2025, 9, 1)
_FIRST_NAMES = ("Ada", "Bram", "Cleo", "Dev", "Elif", "Finn", "Gus", "Hana", "Ivo", "Juno", "Kofi", "Lena")
_LAST_NAMES = ("Abara", "Brandt", "Costa", "Dunne", "Eklund", "Farah", "Greco", "Horvat", "Imai", "Joshi")


def _members() -> Rows:
    chance = random.Random(101)
    names = [f"{first} {last}" for first in _FIRST_NAMES for last in _LAST_NAMES]
    chance.shuffle(names)
    fees = {"adult": 54.0, "student": 36.5, "offpeak": 41.0, "family": 89.0}
    rows: Rows = [["member_id", "name", "plan", "joined", "monthly_fee", "waiver_signed"]]
    for number, name in enumerate(names, 1):
        (plan,) = chance.choices([*fees], [6, 4, 2, 1])
        joined = f"{_START - timedelta(days=chance.randint(1, 1200)):%F}"
        rows.append([number, name, plan, joined, fees[plan], "no" if number % 37 == 0 else "yes"])
    return rows


def _checkins() -> Rows:
    chance = random.Random(102)
    keenness = [4 if member == 58 else chance.uniform(0.3, 2) for member in range(1, 121)]
    rows: Rows = [["checkin_id", "member_id", "date", "area", "minutes"]]
    days = sorted(int(chance.triangular(0, 91, 50)) for _ in range(4200))
    for number, day in enumerate(days, 1):
        (member,) = chance.choices(range(1, 121), keenness)
        (area,) = chance.choices(["bouldering", "lead", "toprope", "training"], [9, 3, 4, 2])
        minutes = chance.randint(30, 170) + (25 if area == "lead" else 0)
        rows.append([number, member, f"{_START + timedelta(days=day):%F}", area, minutes])
    return rows


def _routes() -> Rows:
    chance = random.Random(103)
    rows: Rows = [["id", "wall", "colour", "grade", "setter", "ascents"]]
    for number in range(1, 191):
        wall = chance.choice(["cave", "slab", "prow", "arch"])
        colour = chance.choice(["yellow", "green", "blue", "red", "black"])
        (setter,) = chance.choices(["Marek", "Noor", "Otis", "Priya"], [3, 6, 2, 4])
        rows.append([number, wall, colour, f"V{chance.randint(0, 8)}", setter, chance.randint(0, 240)])
    return rows


def _classes() -> Rows:
    chance = random.Random(104)
    rows: Rows = [["Date", "Class", "Coach", "Places", "Booked"]]
    places = {"Intro": 8, "Youth squad": 14, "Lead skills": 6, "Mobility": 16}
    for number in range(150):
        name = chance.choice([*places])
        booked = min(places[name], chance.randint(2, places[name] + 3))
        coach = chance.choice(["Quinn", "Rosa", "Sami"])
        rows.append([f"{_START + timedelta(days=number // 2):%F}", name, coach, places[name], booked])
    return rows


def _gear_sales() -> Rows:
    chance = random.Random(105)
    rows: Rows = [["Sale", "Product", "Paid by", "Amount"]]
    prices = {"Chalk": 6.5, "Tape": 4.25, "Brush": 8.0, "Shoes": 94.99, "Harness": 61.5}
    for number in range(1, 391):
        (product,) = chance.choices([*prices], [10, 7, 4, 2, 1])
        rows.append([f"S{number}", product, chance.choice(["card", "card", "cash"]), prices[product]])
    return rows


def _air() -> Rows:
    chance = random.Random(106)
    rows: Rows = [["time", "room", "co2_ppm", "celsius"]]
    for number in range(1800):
        room = ("hall", "studio", "cafe")[number % 3]
        carbon = int(chance.gauss(930 if room == "studio" else 760, 130))
        moment = _START + timedelta(minutes=20 * (number // 3))
        rows.append([moment.isoformat(), room, carbon, round(chance.gauss(19, 1.6), 1)])
    return rows


def _purchases() -> Rows:
    chance = random.Random(107)
    rows: Rows = [["Factura", "Proveedor", "Concepto", "Importe"]]
    for number in range(1, 111):
        supplier = chance.choice(["Rocalia", "Nudos Peña", "Vertiko"])
        goods = chance.choice(["presas", "cuerdas", "colchonetas", "magnesio"])
        rows.append([f"F-{number:03}", supplier, goods, round(chance.uniform(60, 2400), 2)])
    return rows


def _members_api_log() -> str:
    chance = random.Random(108)
    usual_times = {"/checkin": 40, "/profile": 70, "/classes": 110, "/invoices": 620}
    lines = []
    for number in range(3000):
        (path,) = chance.choices([*usual_times], [10, 5, 6, 2])
        (status,) = chance.choices([200, 401, 500, 503], [200, 8, 3, 2])
        entry = {
            "time": (_START + timedelta(hours=7, seconds=17 * number)).isoformat(),
            "path": path,
            "status": status,
            "ms": int(usual_times[path] * chance.uniform(0.4, 1.8)),
        }
        lines.append(json.dumps(entry) + "\n")
    return "".join(lines)


def _lockers_log() -> str:
    chance = random.Random(109)
    lines = []
    for number in range(4400):
        locker = f"L{chance.randint(1, 40):02}"
        (message,) = chance.choices(
            ["INFO {} locked", "INFO {} opened", "WARN {} wrong PIN", "WARN {} battery low"],
            [40, 40, 30 if locker == "L27" else 4, 9 if locker in ("L08", "L19", "L33") else 0],
        )
        moment = _START + timedelta(hours=7, seconds=47 * number)
        lines.append(f"{moment:%b %d %T} frontdesk lockerd[812]: {message.format(locker)}\n")
    return "".join(lines)


def _billing_log() -> str:
    """A night's billing run. The bank's certificate expires at 03:00, and every charge fails from then on."""
    chance = random.Random(110)
    lines = []
    for number in range(2400):
        invoice = f"invoice {50_000 + number}"
        if number == 0:
            message = "INFO  billing run started, version 2.8.1"
        elif number == 310:
            message = "WARN  mail queue is slow, receipts are delayed"
        elif number == 1800:
            message = "ERROR handshake with bank.example failed: certificate has expired"
        elif number > 1800:
            message = chance.choice([f"INFO  {invoice} prepared", f"ERROR {invoice} not charged: no bank session"])
        else:
            usual = [f"INFO  {invoice} prepared", f"INFO  {invoice} charged", f"WARN  {invoice} insufficient funds"]
            (message,) = chance.choices(usual, [20, 20, 1])
        lines.append(f"{_START + timedelta(hours=2, seconds=2 * number):%F %T} {message}\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "members.csv": (_members, formats.as_csv),
    "checkins.csv": (_checkins, formats.as_csv),
    "routes.json": (_routes, formats.as_json),
    "classes.xlsx": (_classes, formats.as_xlsx),
    "gear_sales.csv": (_gear_sales, formats.as_csv_with_total),
    "air.jsonl": (_air, formats.as_json_lines),
    "compras.csv": (_purchases, formats.as_european_csv),
}
TEXTS: dict[str, Callable[[], str]] = {
    "members-api.log": _members_api_log,
    "lockers.log": _lockers_log,
    "billing.log": _billing_log,
}
