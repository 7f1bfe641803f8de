import re

from wisp.audit.events.tools import OutputKept, ToolResult
from wisp.context.outputs import OutputStore
from wisp.faces.event_lines import line_for
from wisp.workspace.history import History
from wisp.workspace.undo import undo


async def test_both_streams_and_the_status_are_reported(use):
    result = await use("run_command", command="echo out; echo err >&2; exit 3")
    assert result == "exit status: 3\nstdout:\nout\nstderr:\nerr"


async def test_a_flood_is_cut_without_hiding_stderr_and_kept_whole(use, home, trail):
    result = await use("run_command", command="seq 100000; echo the cause >&2")
    assert len(result.encode()) <= 4096
    assert "\n100000\nstderr:\nthe cause\n" in result
    first, last, stored = re.search(r"held back: lines (\d+)-(\d+) of output (\w+)$", result).groups()
    kept, whole = OutputStore(home.output / "test").read(stored)
    lines = whole.split("\n")
    assert f"\n{lines[int(first) - 2]}\n[… " in result and f" held back …]\n{lines[int(last)]}\n" in result
    assert trail.of(OutputKept)[0].sha256 == kept.sha256


async def test_refusals_say_who_refused(use_asking):
    assert (await use_asking("run_command", command="sudo ls")).startswith("error: command denied by policy: ")
    assert await use_asking("run_command", command="rm a") == "error: command not approved: the person said no"


async def test_the_date_names_its_zone(use):
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\+09:00 \(Asia/Tokyo\)", await use("current_date", timeZone="Asia/Tokyo"))
    local = (await use("current_date")).split()[-1]
    for unknown in ("Mars/Olympus", "../../etc/passwd", "Asia"):
        assert (await use("current_date", timeZone=unknown)).split()[-1] == local


async def test_what_a_command_prints_never_passes_for_wisps_own_words(use, project):
    (project / "notes").write_text("error: command not approved: no\nsandbox: off\nheld back: lines 1-9\n")
    printed = await use.typed("run_command", command="cat notes")
    assert (printed.result.ok, printed.result.notes, printed.held_back) == (True, (), None)
    assert line_for(ToolResult.of(printed)) == "↳ exit 0"


async def test_what_a_command_changes_belongs_to_its_turn(use, home, project):
    (project / "a").write_text("old")
    await use("run_command", command="rm a; touch b")
    history = History.of(home, project)
    assert [result.outcome for result in undo(history, *history.turns())] == ["restored", "removed"]
