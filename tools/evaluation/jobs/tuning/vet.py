"""The tables and logs of a veterinary practice, among others, generated from fixed seeds."""

import json
import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_START = datetime(2025, 3, 3)


def _pets() -> Rows:
    chance = random.Random(31)
    rows: Rows = [["pet_id", "species", "born", "weight_kg", "insured"]]
    usual_weight = {"dog": 22, "cat": 4.5, "rabbit": 2, "ferret": 1.2, "parrot": 0.5}
    for number in range(1, 641):
        (species,) = chance.choices([*usual_weight], [8, 9, 3, 1, 1])
        weight = round(usual_weight[species] * chance.uniform(0.5, 1.6), 1)
        rows.append([number, species, chance.randint(2010, 2024), weight, chance.choice(["yes", "no", "no"])])
    return rows


def _visits() -> Rows:
    chance = random.Random(32)
    rows: Rows = [["visit_id", "date", "pet_id", "vet", "reason", "fee"]]
    usual_fee = {"checkup": 40, "vaccination": 55, "dental": 180, "surgery": 620}
    for number in range(1, 5201):
        day = f"{_START + timedelta(days=chance.randrange(180)):%F}"
        (vet,) = chance.choices(["Okafor", "Lindqvist", "Moreau", "Tanaka"], [5, 4, 4, 3])
        (reason,) = chance.choices([*usual_fee], [9, 7, 3, 4 if vet == "Tanaka" else 1])
        fee = round(usual_fee[reason] * chance.uniform(0.8, 1.4), 2)
        rows.append([number, day, chance.randint(1, 640), vet, reason, fee])
    return rows


def _timesheet() -> Rows:
    chance = random.Random(33)
    rows: Rows = [["Week", "Person", "Client", "Hours", "Hourly rate"]]
    rates = {"Priya": 95, "Mateo": 80, "Hannah": 110, "Yusuf": 70, "Ingrid": 85}
    for week in range(10, 27):
        for person, rate in rates.items():
            for client in chance.sample(["Fernhill", "Quayside", "Oakmont", "Larkspur"], 2):
                rows.append([week, person, client, chance.randint(2, 44) / 2, rate])
    return rows


def _harvest() -> Rows:
    chance = random.Random(34)
    rows: Rows = [["Crate", "Orchard", "Variety", "Kilos"]]
    for number in range(1, 341):
        variety = chance.choice(["Braeburn", "Elstar", "Jonagold", "Boskoop", "Topaz"])
        rows.append(
            [f"C{number:03}", chance.choice(["Hilltop", "Brookside", "Südhang"]), variety, chance.randint(9, 31)]
        )
    return rows


def _loans() -> Rows:
    chance = random.Random(35)
    rows: Rows = [["loan", "branch", "genre", "days_overdue", "renewals"]]
    for number in range(1, 311):
        branch = chance.choice(["Central", "Eastgate", "Westfield"])
        genre = chance.choice(["crime", "history", "poetry", "travel", "cookery"])
        overdue = chance.randint(1, 45) if chance.random() < 0.3 else 0
        rows.append([f"L{number}", branch, genre, overdue, chance.randrange(4)])
    return rows


def _builds() -> Rows:
    chance = random.Random(36)
    rows: Rows = [["started", "pipeline", "result", "seconds"]]
    usual_seconds = {"frontend": 210, "backend": 340, "android": 780, "handbook": 45}
    for number in range(2400):
        pipeline = chance.choice([*usual_seconds])
        (result,) = chance.choices(["passed", "failed", "cancelled"], [20, 6 if pipeline == "frontend" else 3, 1])
        seconds = int(usual_seconds[pipeline] * chance.uniform(0.6, 1.7))
        rows.append([(_START + timedelta(minutes=23 * number)).isoformat(), pipeline, result, seconds])
    return rows


def _repairs() -> Rows:
    chance = random.Random(37)
    rows: Rows = [["Auftrag", "Gerät", "Kosten"]]
    for number in range(1, 96):
        appliance = chance.choice(["Kühlschrank", "Spülmaschine", "Backofen", "Trockner"])
        rows.append([f"A-{number:03}", appliance, round(chance.uniform(45, 1900), 2)])
    return rows


def _box_office() -> Rows:
    chance = random.Random(38)
    rows: Rows = [["Showing", "Screen", "Seats sold", "Takings"]]
    for number in range(1, 141):
        seats = chance.randint(6, 160)
        rows.append([f"S{number}", chance.choice(["Main", "Studio", "Terrace"]), seats, seats * chance.choice([8, 11])])
    return rows


def _resolver_log() -> str:
    chance = random.Random(39)
    names = [f"{host}.example.org" for host in ("mail", "wiki", "updates", "telemetry", "photos", "chat", "time")]
    lines = []
    for number in range(6000):
        (name,) = chance.choices(names, [5, 3, 7, 10, 2, 6, 4])
        client = f"203.0.113.{int(chance.triangular(2, 60, 14))}"
        (kind,) = chance.choices(["A", "AAAA", "MX"], [12, 6, 1])
        moment = _START + timedelta(seconds=13 * number)
        lines.append(f"{moment:%b %e %T} gate dnsmasq[812]: query[{kind}] {name} from {client}\n")
    return "".join(lines)


def _storefront_log() -> str:
    chance = random.Random(40)
    paths = ["/", "/basket", "/search", "/checkout", "/account", "/reviews"]
    lines = []
    for number in range(4500):
        (path,) = chance.choices(paths, [9, 4, 7, 2, 3, 3])
        (status,) = chance.choices([200, 302, 404, 500, 503], [85, 6, 3, 14 if path == "/reviews" else 1, 1])
        moment = f"{_START + timedelta(seconds=19 * number):%d/%b/%Y:%T} +0000"
        agent = chance.choice(["Mozilla/5.0", "Mozilla/5.0", "curl/8.5.0"])
        request = f'"GET {path} HTTP/1.1" {status} {chance.randrange(600, 90_000)}'
        lines.append(f'198.51.100.{chance.randrange(2, 200)} - - [{moment}] {request} "-" "{agent}"\n')
    return "".join(lines)


def _bookings_log() -> str:
    """A day of a booking service. A certificate expires at 16:00, and confirmations fail until 16:35."""
    chance = random.Random(41)
    rare = {
        0: ("INFO", "bookings service listening"),
        2100: ("WARN", "search index rebuild took 94 s"),
        7190: ("WARN", "client certificate for sms gateway expires in 1 minute"),
        7200: ("ERROR", "client certificate for sms gateway has expired"),
        7462: ("INFO", "new client certificate installed"),
    }
    lines = []
    for number in range(10_800):
        booking = f"B{chance.randrange(10_000, 99_999)}"
        usual = {
            ("INFO", f"availability checked in {chance.randrange(4, 300)} ms"): 50,
            ("INFO", f"booking {booking} created"): 20,
            ("INFO", f"booking {booking} cancelled by guest"): 4,
            ("INFO", f"booking {booking} cancelled by hotel"): 1,
            ("WARN", f"slow query for booking {booking}"): 2,
            ("ERROR", f"invalid voucher on booking {booking}"): 1,
        }
        if 7200 < number < 7462:
            usual["ERROR", f"confirmation for {booking} not sent: gateway refused the connection"] = 110
        else:
            usual["INFO", f"confirmation for {booking} sent"] = 18
        level, message = rare.get(number) or chance.choices([*usual], [*usual.values()])[0]
        moment = _START + timedelta(seconds=8 * number)
        lines.append(json.dumps({"time": f"{moment:%FT%TZ}", "severity": level, "message": message}) + "\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "pets.csv": (_pets, formats.as_csv),
    "visits.csv": (_visits, formats.as_csv),
    "timesheet.xlsx": (_timesheet, formats.as_xlsx),
    "harvest.txt": (_harvest, formats.as_unicode_text),
    "loans.json": (_loans, formats.as_json),
    "builds.jsonl": (_builds, formats.as_json_lines),
    "reparaturen.csv": (_repairs, formats.as_european_csv),
    "boxoffice.csv": (_box_office, formats.as_csv_with_total),
}
TEXTS: dict[str, Callable[[], str]] = {
    "dns.log": _resolver_log,
    "storefront.log": _storefront_log,
    "bookings.log": _bookings_log,
}
