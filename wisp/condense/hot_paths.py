"""The `hot_paths` tool: where the time goes, from a profile's folded stacks."""

from collections import Counter
from collections.abc import Iterable

from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.text import counted, one_line
from wisp.condense.condenser import Call, Condenser, Sourced
from wisp.condense.condenser_report import Report, fitting, quoted
from wisp.condense.input import Input

_TOP_FUNCTIONS = 15
_TOP_PATHS = 8
_PATH_FRAMES = 6
_MAX_NAME = 200
_LONGEST_COUNT = 20


@frozen
class Function:
    """A function's share of a profile. It was innermost in `self_` samples, and on the stack in `total`."""

    name: str
    self_: int
    total: int


@frozen
class HotPath:
    """The innermost frames of a stack, the outermost of them first."""

    frames: tuple[str, ...]
    samples: int


@frozen
class SelfTimeChange:
    """A function's self time in the two profiles."""

    name: str
    before: int
    after: int


@frozen
class Profile:
    """The result of `hot_paths`.

    Of a differential profile, all is about the second of its two, but for `samples_before` and `top_changes`.
    """

    samples: int
    stacks: int
    skipped: int
    top_self: tuple[Function, ...]
    top_paths: tuple[HotPath, ...]
    samples_before: int | None = None
    top_changes: tuple[SelfTimeChange, ...] | None = None


def hot_paths(given: Input) -> Report:
    """List the functions and the stacks that have the most samples."""
    stacks, before, skipped = _read(given.lines())
    # Any text has some lines that end in a number.
    if not (stacks.total() or before) or (skipped > len(stacks) and not any(";" in stack for stack in stacks)):
        raise WispError("the input has no samples; pass folded stacks, one `frame;frame;frame count` on each line")
    innermost = _self_time(stacks)
    if before is not None:
        stacks = +stacks  # This drops the stacks that only the first profile has.
    totals = {name: 0 for name, _ in innermost.most_common(_TOP_FUNCTIONS)}
    for stack, samples in stacks.items():
        # A set, so that a function that calls itself counts once.
        for name in totals.keys() & stack.split(";"):
            totals[name] += samples
    functions = tuple(Function(quoted(name, _MAX_NAME), innermost[name], total) for name, total in totals.items())
    heaviest = [HotPath(_innermost(stack), samples) for stack, samples in stacks.most_common(_TOP_PATHS)]
    profile = Profile(stacks.total(), len(stacks), skipped, functions, fitting(heaviest, _TOP_PATHS, beside=functions))
    notes = [f"{counted(skipped, 'line')} skipped as not a folded stack"] if skipped else []
    if rest := profile.samples - sum(function.self_ for function in profile.top_self):
        others = counted(len(innermost) - len(totals), "other function")
        notes.append(f"{rest / profile.samples:.1%} of the self time is in {others}")
    if hidden := len(heaviest) - len(profile.top_paths):
        notes.append(f"{hidden} of the {len(heaviest)} heaviest stacks not shown, since their names are so long")
    headline = f"{counted(profile.samples, 'sample')} in {counted(profile.stacks, 'stack')}"
    if before is not None:
        profile = evolve(profile, samples_before=before.total(), top_changes=_changes(_self_time(before), innermost))
        headline = f"differential; {before.total():,} before, and now {headline}"
    return Report(headline, _rows(profile), profile, tuple(notes))


def _read(lines: Iterable[str]) -> tuple[Counter[str], Counter[str] | None, int]:
    """Count the samples of each stack, those before if every line has two counts, and the lines skipped."""
    stacks: Counter[str] = Counter()
    repeats: Counter[str] = Counter()
    skipped = 0
    for line in lines:
        if counted_stack := _split(line):
            stacks[counted_stack[0]] += counted_stack[1]
            repeats[counted_stack[0]] += 1
        elif line.strip():
            skipped += 1
    after, before = Counter[str](), Counter[str]()
    for stack, samples in stacks.items():
        earlier = _split(stack)
        if not earlier:
            return stacks, None, skipped
        frames, earlier_samples = earlier
        after[frames] += samples
        before[frames] += earlier_samples * repeats[stack]
    return after, before, skipped


def _split(line: str) -> tuple[str, int] | None:
    """Split a line into its stack and its count, or return None if it is no folded stack."""
    match line.rsplit(maxsplit=1):
        case [frames, count] if count.isdecimal() and len(count) < _LONGEST_COUNT:
            stack = frames.strip("; \t")
            if stack:
                return stack, int(count)
    return None


def _self_time(stacks: Counter[str]) -> Counter[str]:
    innermost: Counter[str] = Counter()
    for stack, samples in stacks.items():
        innermost[stack.rpartition(";")[2]] += samples
    return +innermost


def _changes(before: Counter[str], after: Counter[str]) -> tuple[SelfTimeChange, ...]:
    largest = ((after - before) + (before - after)).most_common(_TOP_PATHS)
    return tuple(SelfTimeChange(quoted(name, _MAX_NAME), before[name], after[name]) for name, _ in largest)


def _innermost(stack: str) -> tuple[str, ...]:
    return tuple(quoted(name, _MAX_NAME) for name in stack.rsplit(";", _PATH_FRAMES)[-_PATH_FRAMES:])


def _rows(profile: Profile) -> tuple[str, ...]:
    def share(samples: int) -> str:
        return f"{samples / profile.samples:6.1%}"

    rows = []
    if profile.top_changes:
        rows.append("largest changes in self time, in samples:")
        for each in profile.top_changes:
            rows.append(f"{each.after - each.before:+6}  {each.before} to {each.after}  {one_line(each.name)}")
    rows.append("  self   total  function")
    rows += [f"{share(each.self_)}  {share(each.total)}  {one_line(each.name)}" for each in profile.top_self]
    rows.append("heaviest stacks, innermost frame last:")
    rows += [f"{share(path.samples)}  {one_line(' > '.join(path.frames))}" for path in profile.top_paths]
    return tuple(rows)


async def run(given: Input, arguments: Sourced, call: Call) -> Report:
    return await call.compute(hot_paths, given)


CONDENSER = Condenser(
    name="hot_paths",
    title="Find where a profile's time goes",
    description="Reduce a profile to the functions and stacks with the most time. Reads folded stacks, as from "
    "stackcollapse-perf.pl, difffolded.pl or py-spy record -f raw. No model.",
    arguments=Sourced,
    run=run,
    session_prefix="profile",
)
