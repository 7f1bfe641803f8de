"""The tables and logs of a ferry company, generated from fixed seeds."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_START = datetime(2025, 5, 1)
_ROUTES = ("Skerry", "Holm", "Tarbet", "Ness", "Voe")


def _vessels() -> Rows:
    return [
        ["vessel_id", "name", "built", "seats", "propulsion"],
        [1, "Fulmar", 1998, 220, "diesel"],
        [2, "Gannet", 2006, 340, "diesel"],
        [3, "Kittiwake", 2019, 180, "electric"],
        [4, "Petrel", 2014, 260, "hybrid"],
        [5, "Razorbill", 2022, 200, "electric"],
        [6, "Shearwater", 2001, 410, "diesel"],
    ]


def _sailings() -> Rows:
    chance = random.Random(71)
    rows: Rows = [["sailing_id", "date", "route", "vessel_id", "passengers", "cars", "delay_min", "status"]]
    for number in range(3600):
        day = f"{_START + timedelta(days=number // 30):%F}"
        (route,) = chance.choices(_ROUTES, [8, 6, 3, 5, 2])
        delay = int(chance.expovariate(1 / (14 if route == "Tarbet" else 6)))
        load: list[object] = [chance.randint(12, 180), chance.randint(0, 40), delay, "sailed"]
        if chance.random() < 0.05:
            load = [0, 0, None, "cancelled"]
        rows.append([number + 1, day, route, chance.randint(1, 6), *load])
    return rows


def _fuel() -> Rows:
    chance = random.Random(72)
    rows: Rows = [["Delivery", "Supplier", "Harbour", "Litres", "Cost"]]
    prices = {"Northoil": 0.92, "Seabunker": 0.88, "Kelpfuel": 1.07}
    for number in range(1, 161):
        supplier = chance.choice([*prices])
        litres = chance.randrange(800, 9000, 50)
        rows.append([f"D{number}", supplier, chance.choice(_ROUTES), litres, round(litres * prices[supplier], 2)])
    return rows


def _kiosk() -> Rows:
    chance = random.Random(73)
    rows: Rows = [["Receipt", "Item", "Quantity", "Amount"]]
    prices = {"Coffee": 3.2, "Soup": 5.5, "Postcard": 1.1, "Flapjack": 2.4, "Poncho": 7.0}
    for number in range(1, 481):
        (item,) = chance.choices([*prices], [9, 3, 4, 5, 1])
        quantity = chance.randint(1, 4)
        rows.append([f"R{number}", item, quantity, round(quantity * prices[item], 2)])
    return rows


def _lost_property() -> Rows:
    chance = random.Random(74)
    rows: Rows = [["tag", "item", "deck", "state"]]
    for number in range(1, 271):
        (item,) = chance.choices(["umbrella", "phone", "scarf", "wallet", "binoculars"], [6, 4, 5, 2, 1])
        state = chance.choice(["claimed", "unclaimed", "unclaimed"])
        rows.append([f"T{number}", item, chance.choice(["upper", "lounge", "car"]), state])
    return rows


def _ratings() -> Rows:
    chance = random.Random(75)
    rows: Rows = [["sent", "ticket_type", "stars"]]
    for number in range(1500):
        ticket_type = chance.choice(["single", "return", "season"])
        (stars,) = chance.choices([1, 2, 3, 4, 5], [4 if ticket_type == "season" else 1, 2, 4, 7, 6])
        rows.append([(_START + timedelta(minutes=97 * number)).isoformat(), ticket_type, stars])
    return rows


def _freight() -> Rows:
    chance = random.Random(76)
    rows: Rows = [["Bolla", "Merce", "Peso kg", "Importo"]]
    for number in range(1, 131):
        (goods,) = chance.choices(["Legname", "Caffè", "Cemento", "Formaggio"], [3, 6, 2, 4])
        weight = chance.randint(40, 900) * (4 if goods == "Cemento" else 1)
        rows.append([f"B-{number:03}", goods, weight, round(weight * chance.uniform(0.6, 0.9), 2)])
    return rows


def _gates_log() -> str:
    chance = random.Random(77)
    lines = []
    for number in range(5200):
        gate = chance.choice(["north", "south", "ramp", "pontoon"])
        ticket = f"ticket={chance.randrange(100_000, 999_999)}"
        usual = {
            f"INFO  gate={gate} {ticket} accepted": 60,
            f"WARN  gate={gate} {ticket} rejected: expired": 3,
            f"WARN  gate={gate} {ticket} rejected: already used": 2,
            f"ERROR gate={gate} scanner jammed": 3 if gate == "pontoon" else 1,
        }
        (message,) = chance.choices([*usual], [*usual.values()])
        lines.append(f"{_START + timedelta(hours=6, seconds=11 * number):%F %T} {message}\n")
    return "".join(lines)


def _access_log() -> str:
    chance = random.Random(78)
    pages = {"/": 8, "/timetable": 12, "/fares": 5, "/book": 4}
    gone = {"/winter-timetable.pdf": 0.9, "/webcam": 0.4, "/favicon.png": 0.5}
    lines = []
    for number in range(4000):
        (path,) = chance.choices([*pages, *gone], [*pages.values(), *gone.values()])
        moment = f"{_START + timedelta(seconds=21 * number):%d/%b/%Y:%T} +0000"
        request = f'"GET {path} HTTP/1.1" {404 if path in gone else 200} {chance.randrange(500, 30_000)}'
        client = f"192.0.2.{int(chance.triangular(1, 170, 60))}"
        lines.append(f'{client} - - [{moment}] {request} "-" "Mozilla/5.0"\n')
    return "".join(lines)


def _ticketing_log() -> str:
    """A day of ticket sales. A backup fills the disk at 11:20, and sales fail until 11:50."""
    chance = random.Random(79)
    rare = {
        0: "INFO [main] ticketing 4.12.3 started",
        1500: "WARN [fares] fare table reloaded with 2 unknown codes",
        4020: "INFO [backup] full backup to /var/lib/ticketing started",
        4068: "WARN [storage] /var/lib/ticketing is 97% full",
        4080: "ERROR [storage] write failed: no space left on device",
        4260: "INFO [backup] old backups removed, 41 GB free",
    }
    lines = []
    for number in range(8640):
        order = f"order {chance.randrange(10_000, 99_999)}"
        usual = {
            f"INFO [search] timetable served in {chance.randrange(5, 240)} ms": 40,
            f"INFO [refunds] {order} refunded": 2,
            f"WARN [payments] card declined for {order}": 2,
        }
        if 4080 < number < 4260:
            usual[f"ERROR [sales] {order} could not be saved"] = 70
        else:
            usual[f"INFO [sales] {order} saved"] = 25
        message = rare.get(number) or chance.choices([*usual], [*usual.values()])[0]
        lines.append(f"{_START + timedelta(seconds=10 * number):%FT%T} {message}\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "vessels.csv": (_vessels, formats.as_csv),
    "sailings.csv": (_sailings, formats.as_csv),
    "fuel.xlsx": (_fuel, formats.as_xlsx),
    "kiosk.csv": (_kiosk, formats.as_csv_with_total),
    "lost_property.json": (_lost_property, formats.as_json),
    "ratings.jsonl": (_ratings, formats.as_json_lines),
    "merci.csv": (_freight, formats.as_european_csv),
}
TEXTS: dict[str, Callable[[], str]] = {
    "gates.log": _gates_log,
    "ferry-site.log": _access_log,
    "ticketing.log": _ticketing_log,
}
