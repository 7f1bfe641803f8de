"""Each folder here is a home as a released wisp wrote it. Add one for a release that changes a format; edit none."""

import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from attrs import evolve

from tests.support.cli import run_wisp
from wisp.approval.approvals import read_standing
from wisp.approval.pending.folder import Folder
from wisp.audit.reader import read
from wisp.base.wire import parse, to_json
from wisp.config.load import load
from wisp.context import transcripts
from wisp.facts.book import book_from
from wisp.facts.fact_file import decoded
from wisp.journal import file as journal_file
from wisp.journal.record import Record
from wisp.journal.results import CommandResult
from wisp.linear.examples import read_examples
from wisp.risk.classifier.store import LABELS, ClassifierStore, opinion_of
from wisp.risk.rating import rate_line
from wisp.workspace.history import History

FORMAT_1, FORMAT_2 = "0.1", "0.1-format-2"
STORED_PROJECT = b"/home/dev/orchard"


def only(folder):
    """Marks a test that reads one of the stored homes, and not each."""
    return pytest.mark.parametrize("stored", [Path(__file__).with_name(folder)], indirect=True, ids=[folder])


def holds(opened, saved):
    """Whether every stored value is there unchanged. A later release may add fields."""
    if isinstance(saved, dict):
        return all(key in opened and holds(opened[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(opened) == len(saved) and all(map(holds, opened, saved))
    return opened == saved


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name)
def stored(request, home):
    shutil.copytree(request.param, home.root)
    return home


def test_the_config_opens_with_no_note(stored):
    loaded = load(stored)
    model = parse(stored.config_file.read_bytes())["model"]
    assert (loaded.settings.model, loaded.settings.approval.persist_days, loaded.notes) == (model, 365, ())


def test_approvals_and_facts_open_whole(stored, monkeypatch):
    monkeypatch.setattr("wisp.approval.approvals.now", lambda: datetime(2027, 1, 2, tzinfo=UTC))  # None has expired.
    opened = {
        stored.approvals_file: read_standing(stored.approvals_file),
        stored.facts_file: decoded(stored.facts_file),
    }
    for path, value in opened.items():
        assert to_json(value) == parse(path.read_bytes())


@only(FORMAT_1)
def test_a_transcript_of_format_1_opens_whole(stored):
    saved, entries = (
        parse((stored.transcripts / "orchard.json").read_bytes()),
        transcripts.load(stored.transcripts, "orchard"),
    )
    record, items = Record.of(entries), saved["record"].pop("items")
    assert (record.model, list(record.sessions)) == (saved["model"], saved["sessions"])
    assert to_json(book_from(entries)) == saved["facts"]
    assert saved["record"].items() <= to_json(evolve(record, items=())).items()
    assert [
        (item.id, item.turn, to_json(item.time), item.content.text, getattr(item.content, "event", None))
        for item in record.items
    ] == [
        (item["id"], item["turn"], item["time"], old.get("text") or old["output"], old.get("event"))
        for item in items
        for old in [item["content"]]
    ]
    assert record.calls_of(1)[0].result == CommandResult("touch harvest.txt", 0)


def test_every_line_of_the_audit_log_is_read(stored):
    assert len(read(stored.audit_file)) == stored.audit_file.read_text().count("\n") > 20


@only(FORMAT_1)
def test_a_request_to_keep_a_fact_can_still_be_answered(stored):
    stored.pending.chmod(0o700)
    [request] = Folder(stored.pending).requests()
    assert (request.fact.value, request.stale) == ("count", False)


@only(FORMAT_1)
def test_the_last_turns_edit_can_be_undone(stored, project):
    (project / "cart.py").write_text("RATE = 3\n\n\ndef total(n):\n    return n * RATE\n")
    [record] = stored.undo.iterdir()
    journal = record.rename(History.of(stored, project).folder) / "journal.json"
    journal.write_bytes(journal.read_bytes().replace(STORED_PROJECT, bytes(project)))

    assert run_wisp("undo", cwd=project).stdout == "restored cart.py\n"
    assert (project / "cart.py").read_text().startswith("RATE = 2\n")


def test_a_trained_classifier_gives_the_same_opinions(stored, project):
    store = ClassifierStore.of(stored)
    _, version = store.versions()
    assert to_json(store.manifest(version)) == parse((store.folder / version / "manifest.json").read_bytes())
    examples = [("ls -l", "safe"), ("touch harvest.txt", "moderate")]
    if store.held_out.exists():
        examples = [(example.text, example.label) for example in read_examples(store.held_out, LABELS)]
    for line, level in examples:
        [part] = rate_line(line, project).parts
        assert opinion_of(store.model(version), part, 0).level == level


@only(FORMAT_2)
def test_a_transcript_of_format_2_opens_whole(stored):
    saved = parse((stored.transcripts / "orchard.json").read_bytes())
    entries = transcripts.load(stored.transcripts, "orchard")
    assert holds([parse(entry.encoded) for entry in entries], saved["entries"])
    assert Record.of(entries).turns == 4


@only(FORMAT_2)
def test_every_journal_opens_whole(stored):
    entry_kinds, result_kinds = set(), set()
    for path in stored.journals.glob("*/*.jsonl"):
        saved = [parse(line) for line in path.read_bytes().splitlines()[1:]]
        entries, _ = journal_file.read(path)
        assert holds([parse(entry.encoded) for entry in entries], saved)
        entry_kinds |= {entry["kind"] for entry in saved}
        result_kinds |= {entry["result"]["kind"] for entry in saved if "result" in entry}
    assert (len(entry_kinds), len(result_kinds)) == (15, 12)  # All that the release had.


def test_a_journal_of_format_3_opens_whole():
    """Format 3 added plans and outcomes to the journal, so only a journal is stored for it."""
    path = Path(__file__).with_name("journal-format-3.jsonl")
    header, *saved = map(parse, path.read_bytes().splitlines())

    entries, record = journal_file.read(path)

    assert header["version"] == 3
    assert holds([parse(entry.encoded) for entry in entries], saved)
    assert [(turn, outcome.task.job, outcome.verdict) for turn, outcome in record.outcomes] == [
        (1, "callers", "done"),
        (2, "rename", "done"),
    ]


@only(FORMAT_2)
def test_the_turns_on_record_can_be_shown_and_undone(stored, project):
    lay_out_the_stored_project(stored, project)

    assert "-Prune in winter.\n+Prune in March.\n" in run_wisp("diff", cwd=project).stdout
    undone = run_wisp("undo", "--turns", 3, cwd=project)

    assert undone.returncode == 0, undone.stdout + undone.stderr
    assert {path.name: path.read_text() for path in project.iterdir() if path.name != "test_crop.py"} == {
        "crop.py": "def total(rows):\n    return sum(rows) - 1\n",
        "report.py": "from crop import total\n\nprint(total([1]))\n",
        "notes.txt": "Prune in winter.\n",
        "old.txt": "Last year's plan.\n",
    }
    assert not os.access(project / "report.py", os.X_OK)


def lay_out_the_stored_project(home, project):
    """Write the files as the stored turns left them, and move the record, whose paths are absolute, to `project`."""
    (project / "plans").mkdir()
    (project / "plans/spring.txt").write_text("Graft.\n")
    (project / "notes.txt").write_text("Prune in March.\n")
    (project / "latest").symlink_to("notes.txt")
    (project / "crop.py").write_text("def weight(rows):\n    return sum(rows)\n")
    (project / "report.py").write_text("from crop import weight\n\nprint(weight([1]))\n")
    (project / "report.py").chmod(0o755)
    (project / "test_crop.py").write_text(
        "import unittest\n\nfrom crop import weight\n\n\nclass Crop(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(weight([1, 2]), 3)\n"
    )
    [record] = home.undo.iterdir()
    record = record.rename(History.of(home, project).folder)
    with closing(sqlite3.connect(record / "history.db")) as db, db:
        db.create_function("moved", 1, lambda path: path.replace(STORED_PROJECT, bytes(project)))
        db.execute("update changes set path = moved(path)")
        db.execute("update files set path = moved(path)")
