"""What the probes say for and against a draft, in words for a person."""

from wisp.base.text import counted, shorten
from wisp.jobs.change.contest import Contest, Entry
from wisp.jobs.change.draft_question import CODE_SAMPLES
from wisp.jobs.change.probe_scripts import Probe, ProbeScript
from wisp.journal.outcomes import Finding, Rows

# How many samples must do the same: beside probes that pass, and with none.
_VOTES_THAT_AGREE, _VOTES_THAT_SETTLE_IT = 3, 5
_SHARE_THAT_SETTLES_NEW_CODE = 0.75
_EMPTY = ("None", "undefined", "null", "False", "false", "0", "''", "[]", "{}")
_ERRORS_OF_TYPE = ("TypeError", "AttributeError")
_MOST_CALLS_SHOWN, _LONGEST_CELL = 3, 70
# A draft that no probe confirms is not kept if it takes out more lines than this.
_MOST_LINES_REMOVED_ON_TRUST = 3


def confirmation(entry: Entry, contest: Contest) -> str:
    """Say what shows that an entry does what was asked. The text is empty if nothing does."""
    script, support = contest.script, contest.support(entry)
    if script is None or _has_a_rival(entry, contest):
        return ""
    # Among many drafts and many probes, one of each may share a mistake.
    is_seconded = support > 1 or any(script.writers_of(probe) > 1 for probe in entry.passed)
    if script.is_confirmed_by(entry.passed) and is_seconded:
        return f"{counted(len(entry.passed), 'probe')} failed before it and passed after"
    if support >= _VOTES_THAT_AGREE and 2 * len(entry.passed) > len(script.telling):
        return f"{support} samples agree, and pass most of the probes"
    if support >= _VOTES_THAT_AGREE and _only_ends_crashes(entry, script):
        return f"{support} samples give these results, where the old code crashed"
    return f"{support} samples give these results" if _is_settled_by_agreement(entry, contest, script) else ""


def _is_settled_by_agreement(entry: Entry, contest: Contest, script: ProbeScript) -> bool:
    """Whether so many samples give an entry's new results that no probe need pass."""
    if not entry.changes or entry.crashes or refuting_probe(entry, contest):
        return False
    support = contest.support(entry)
    if not script.is_of_a_new_signature:
        return support >= _VOTES_THAT_SETTLE_IT and 2 * support > contest.samples
    # Any call of new code gives something new, so it takes more to settle that.
    results = [each for probe, each in entry.changes.items() if not probe.is_loose]
    shows_something = any(each.ending == "returned" and each.text not in _EMPTY for each in results)
    fails_a_probe = any(not probe.is_derived for probe in script.telling.intersection(entry.results) - entry.passed)
    enough = max(CODE_SAMPLES, _SHARE_THAT_SETTLES_NEW_CODE * contest.samples)
    return shows_something and not fails_a_probe and support >= enough


def _only_ends_crashes(entry: Entry, script: ProbeScript) -> bool:
    """Whether a small change only makes calls return that crashed before on the type of a value.

    The model is often wrong about what such a call should return, so its probes would reject a right change.
    """
    if not entry.changes or entry.crashes or entry.draft.removed_lines[1:]:
        return False
    if script.call or script.is_of_a_new_signature or any(probe.wants_an_error for probe in entry.changes):
        return False
    before = [script.before.results.get(probe) for probe in entry.changes]
    crashed = all(old and old.ending == "crashed" and old.text.startswith(_ERRORS_OF_TYPE) for old in before)
    return crashed and all(new.ending == "returned" for new in entry.changes.values())


def _has_a_rival(entry: Entry, contest: Contest) -> bool:
    """Whether another entry passes as many probes, and not the same ones."""
    others = [other.passed for other in contest.ranking if not other.is_broken]
    return any(passed != entry.passed and len(passed) == len(entry.passed) for passed in others)


def refuting_probe(entry: Entry, contest: Contest) -> Probe | None:
    """Return a probe that an entry fails, though it is the request's own call or most of the model's tests have it."""
    script = contest.script
    if script is None or entry.passed:
        return None
    for probe in entry.results:
        is_trusted = probe.call == script.call or 2 * script.writers_of(probe) > len(script.tests)
        if is_trusted and probe in script.telling and not probe.is_derived:
            return probe
    return None


def reason_not_to_keep(entry: Entry, contest: Contest) -> str:
    """Say why an entry that is not confirmed is likelier wrong than right. The text is empty if it is not."""
    if contest.script is None or entry.passed:
        return ""
    if entry.crashes and entry.crashes == list(entry.results.values()):
        return crash_of(entry)
    calls = [probe.call for probe in entry.results if contest.script.must_change(probe.call)]
    if calls and not entry.changes:
        return f"with the model's best change, `{shorten(calls[0], _LONGEST_CELL)}` gives just what it gave before"
    if len(entry.draft.removed_lines) > _MOST_LINES_REMOVED_ON_TRUST:
        return "the change takes out much, and no probe confirmed it"
    if contest.support(entry) < 2:
        return "no two of the model's changes agree, and no probe confirmed any"
    return ""


def doubt_about(entry: Entry, contest: Contest) -> str:
    """Say why an entry that is kept is not confirmed."""
    if contest.script is None:
        return "nothing tried the new behaviour"
    if _has_a_rival(entry, contest):
        return "the samples read the request in different ways, so see that this is the one you mean"
    return crash_of(entry) if entry.crashes else "no probe confirmed the new behaviour"


def crash_of(entry: Entry) -> str:
    crash = entry.crashes[0]
    return f"a probe of the new behaviour raised {crash.text}" + (f" at the line: {crash.line}" if crash.line else "")


def calls_shown(entry: Entry, contest: Contest) -> tuple[Finding, ...]:
    """Return a table of the calls that give something new, so that a person can judge the change."""
    if contest.script is None or not entry.changes:
        return ()
    rows: dict[str, tuple[str, ...]] = {}
    for probe in sorted(entry.changes, key=lambda probe: probe not in entry.passed):
        before = contest.script.before.results.get(probe)
        cells = (
            probe.label or probe.call,
            before.text if before and before.ending != "unsound" else "",
            entry.changes[probe].text,
        )
        rows.setdefault(probe.call, tuple(shorten(" ".join(cell.split("\n")), _LONGEST_CELL) for cell in cells))
    # One call for each different result comes first.
    varied = {row[1:]: row for row in reversed(rows.values())}.values()
    shown = sorted(rows.values(), key=lambda row: row not in varied)[:_MOST_CALLS_SHOWN]
    if any(before for _, before, _ in shown):
        return (Rows(("tried", "before", "after"), tuple(shown)),)
    return (Rows(("tried", "result"), tuple((call, after) for call, _, after in shown)),)
