"""The tables and logs of a campsite, generated from fixed seeds."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta

from tools.evaluation.jobs import formats
from tools.evaluation.jobs.formats import Rows, Table

_OPENING = datetime(2025, 5, 1)
_FIELDS = ("Orchard", "Riverside", "Hilltop", "Meadow")
_RATES = {"tent": 18.0, "caravan": 27.5, "cabin": 64.0}


def _pitches() -> Rows:
    chance = random.Random(201)
    rows: Rows = [["pitch_id", "field", "type", "electric", "nightly_rate"]]
    for number in range(1, 97):
        (field,) = chance.choices(_FIELDS, [3, 5, 2, 3])
        (kind,) = chance.choices([*_RATES], [6, 4, 1])
        electric = "yes" if kind != "tent" or chance.random() < 0.3 else "no"
        rows.append([number, field, kind, electric, _RATES[kind]])
    return rows


def _stays() -> Rows:
    chance = random.Random(202)
    rates = {row[0]: row[-1] for row in _pitches()[1:]}
    rows: Rows = [["stay_id", "pitch_id", "arrival", "nights", "guests", "country", "paid"]]
    days = sorted(int(chance.triangular(0, 153, 95)) for _ in range(2600))
    for number, day in enumerate(days, 1):
        pitch, nights, guests = chance.randint(1, 96), chance.randint(1, 7), chance.randint(1, 6)
        (country,) = chance.choices(["Ireland", "Germany", "Belgium", "Norway", "Austria"], [9, 6, 4, 1, 2])
        arrival = f"{_OPENING + timedelta(days=day):%F}"
        rows.append([number, pitch, arrival, nights, guests, country, nights * rates[pitch]])
    return rows


def _firewood() -> Rows:
    chance = random.Random(203)
    rows: Rows = [["Delivered", "Supplier", "Bags", "Price per bag"]]
    for number in range(60):
        supplier = chance.choice(["Ashgrove", "Kindle Brothers", "Timberline"])
        delivered = f"{_OPENING + timedelta(days=number * 5 // 2):%F}"
        rows.append([delivered, supplier, chance.randint(10, 80), chance.choice([3.5, 3.75, 4.2])])
    return rows


def _canoe_hire() -> Rows:
    chance = random.Random(204)
    rows: Rows = [["Receipt", "Boat", "Hours", "Charge"]]
    hourly = {"Canoe": 12.5, "Kayak": 9.0, "Paddleboard": 7.25}
    for number in range(1, 341):
        boat, hours = chance.choice([*hourly]), chance.randint(1, 5)
        rows.append([f"R{number}", boat, hours, hours * hourly[boat]])
    return rows


def _faults() -> Rows:
    chance = random.Random(205)
    rows: Rows = [["id", "place", "reported", "assignee", "status"]]
    for number in range(1, 161):
        place = chance.choice(["showers", "laundry", "playground", "jetty", "reception"])
        (assignee,) = chance.choices(["Aoife", "Bastian", "Carmen", "Tomek"], [3, 2, 3, 5])
        is_open = chance.random() < (0.6 if assignee == "Bastian" else 0.1)
        reported = f"{_OPENING + timedelta(days=number - 1):%F}"
        rows.append([number, place, reported, assignee, "open" if is_open else "fixed"])
    return rows


def _water() -> Rows:
    chance = random.Random(206)
    rows: Rows = [["day", "meter", "litres"]]
    for day in range(153):
        for meter, usual in {"showers": 5200, "kitchen": 1400, "pool": 2300}.items():
            rows.append([f"{_OPENING + timedelta(days=day):%F}", meter, int(chance.gauss(usual, usual / 5))])
    return rows


def _costs() -> Rows:
    chance = random.Random(207)
    rows: Rows = [["Bon", "Categorie", "Leverancier", "Bedrag"]]
    for number in range(1, 131):
        category = chance.choice(["schoonmaak", "onderhoud", "energie", "reclame"])
        supplier = chance.choice(["De Vries", "Zoë Groen", "Bakker en Zn"])
        rows.append([f"B{number:03}", category, supplier, round(chance.uniform(20, 1900), 2)])
    return rows


def _barrier_log() -> str:
    chance = random.Random(208)
    plates = [f"{letters}{chance.randint(100, 999)}" for letters in ("KD", "MX", "RB", "TW", "ZP") for _ in range(12)]
    lines = []
    for number in range(3600):
        plate = chance.choice(plates)
        (message,) = chance.choices(["INFO opened for", "WARN refused"], [20, 30 if plate == plates[41] else 1])
        moment = _OPENING + timedelta(hours=6, seconds=71 * number)
        lines.append(f"{moment:%F %T} {chance.choice(['entry', 'exit'])} {message} {plate}\n")
    return "".join(lines)


def _hookups_log() -> str:
    chance = random.Random(209)
    lines = []
    for number in range(3000):
        post = f"P{chance.randint(1, 30):02}"
        if post in ("P04", "P17", "P26") and chance.random() < 0.08:
            event = f'level=error post={post} msg="breaker tripped"'
        elif chance.random() < 0.04:
            event = f'level=warn post={post} msg="high load"'
        else:
            event = f'level=info post={post} msg="reading" amps={chance.uniform(0, 9):.1f}'
        lines.append(f"ts={(_OPENING + timedelta(minutes=number)).isoformat()} {event}\n")
    return "".join(lines)


def _wifi_log() -> str:
    """A day of the guests' network. Its pool of addresses runs out at 18:00, and nobody can join from then on."""
    chance = random.Random(210)
    lines = []
    for number in range(2640):
        device = f"guest-{chance.randint(1000, 9999)}"
        if number == 0:
            message = "portal: started, firmware 4.2.7"
        elif number == 900:
            message = "radio: interference on channel 6, moved to 11"
        elif number == 2160:
            message = "dhcp: address pool exhausted, 254 of 254 leases in use"
        elif number > 2160:
            message = chance.choice([f"radio: {device} associated", f"portal: {device} timed out while joining"])
        else:
            usual = [f"radio: {device} associated", f"portal: {device} online", f"portal: {device} gave a bad voucher"]
            (message,) = chance.choices(usual, [15, 15, 1])
        lines.append(f"{_OPENING + timedelta(seconds=30 * number):%b %d %T} mast {message}\n")
    return "".join(lines)


TABLES: dict[str, Table] = {
    "pitches.csv": (_pitches, formats.as_csv),
    "stays.csv": (_stays, formats.as_csv),
    "firewood.xlsx": (_firewood, formats.as_xlsx),
    "canoe_hire.csv": (_canoe_hire, formats.as_csv_with_total),
    "faults.json": (_faults, formats.as_json),
    "water.jsonl": (_water, formats.as_json_lines),
    "kosten.csv": (_costs, formats.as_european_csv),
}
TEXTS: dict[str, Callable[[], str]] = {
    "barrier.log": _barrier_log,
    "hookups.log": _hookups_log,
    "wifi.log": _wifi_log,
}
