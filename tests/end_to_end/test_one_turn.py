"""The turn that "One turn" in `docs/architecture.md` follows, on a scripted model."""

import json

from tests.support.cli import logged, run_wisp
from tests.support.threads import lay_out


def test_the_turn_leaves_the_traces_that_the_manual_lists(model, home, project):
    lay_out(project, {"rows.py": "def parse(): ...\n", "app.py": "from rows import parse\n\nparse()\n"})
    run_wisp("config", "set", "jobs.plan", "always")  # The scripted model does not say that it is small.
    model.script("callers of parse")

    done = run_wisp("who calls parse?", cwd=project)

    assert "- `app.py:3`: `parse()`" in done.stdout.splitlines()
    plan, step, checked = done.stderr.splitlines()
    assert (plan, step) == ("· plan: callers", "· tracing the uses of parse")
    assert checked.startswith("checked: ")

    [journal] = home.journals.glob("*/*.jsonl")
    _header, *entries = map(json.loads, journal.read_text().splitlines())
    assert [entry["kind"] for entry in entries] == ["settings", "model", "prompt", "plan", "outcome", "reply"]

    events = [event["kind"] for event in logged(home) if event.get("turn")]
    assert events == ["prompt", "job.plan", "job.step", "job.outcome", "response"]
