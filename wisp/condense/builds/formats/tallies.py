"""Reads the lines that say how a run went. They explain nothing, but they tell a failed run from a passing one."""

import re
from collections.abc import Iterator

from attrs import frozen

from wisp.condense.builds.output import Output

_PYTEST_COUNT = r"\d+ (?:failed|passed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests \w+)"
PYTEST_TALLY = rf"=* ?(?:no tests ran|{_PYTEST_COUNT}(?:, {_PYTEST_COUNT})*) in [\d.]+ ?s"

# A tool's own count, which is worth showing.
_COUNT = re.compile(
    "|".join(
        (
            PYTEST_TALLY,
            r"(?:OK|FAILED) \([a-z ]+=\d+",
            r"test result: (?:ok|FAILED)\. (?!0 passed; 0 failed)",
            r" *(?:Tests|Test Suites|Test Files):? +\d+ (?:failed|passed|skipped)",
            r"(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
            r"\s*Executed [1-9]\d* tests?, with ",
            r"\S+ +Test run with \d+ tests? ",
            r" +Summary \[ *[\d.]+s\] [\d/]+ tests? run: |\d+ tests? completed, ",
            r"[#ℹ] fail +[1-9]\d*$",
            r" +\d+ (?:failing$|passing \()|\d+ (?:examples?|tests?|runs?), .*\d+ failures?",
            r"Found \d+ errors?\b|✖ \d+ problems?|\d+% tests passed",
        )
    )
)
_COUNTS_FAILURES = re.compile(
    r"\b[1-9]\d* (?:tests )?(?:fail|error|timed out)|(?:Failures|Errors): [1-9]|^FAILED|fail +[1-9]| failed after"
)
_PASSED = re.compile(
    r"OK$|PASS$|ok\s+\S+\s+(?:[\d.]+s|\(cached\))|test result: ok|Success: no issues|All checks passed"
    r"|(?:\[INFO\] )?BUILD SUCCESS|Build complete!|\*\* \w+ SUCCEEDED"
)
_FAILED = re.compile(
    "|".join(
        (
            r"(?:g?make(?:\[\d+\])?: (?:\*\*\* (?:\[|Waiting)|Target .* not remade)|ninja: build stopped|FAILED: \S)",
            r"collect2: error: |\S+: error: linker command failed|compilation terminated|\S+: all warnings being",
            r"ld: symbol\(s\) not found|(?:\d+ warnings? and )?[1-9]\d* errors?(?: generated\.)?$",
            r"error: (?:could not compile|aborting due to|(?:doc)?test (?:run )?failed|\d+ targets? failed)",
            r"error: fatalError$|Aborted(?: \(core dumped\))?$",
            r"error: (?:emit-module|compile|link) command failed|\*\* \w+ FAILED|Test Suite '.*' failed",
            r"\S+ +Suite .+ failed after|FAIL(?:\s+\S+\s+(?:[\d.]+s|\[\w+ failed\]))?$|exit status [1-9]\d*$",
            r"(?:\[\w+\] )?(?:BUILD FAIL|COMPILATION ERROR|Tests run: .*<<< )|!+ (?:Interrupted|stopping after)",
            r"> Task \S+ FAILED$|FAILURE: Build (?:failed|completed with)|Errors while running CTest",
            r"-- Configuring incomplete|CMake \w+ step failed| *\d+ FAILED TESTS?$",
            r"\[ERROR\] Failed to execute goal .*(?:Compilation failure|test failures)",
            r"(?:Error: )?Process completed with exit code [1-9]|ERROR: Job failed|npm (?:ERR!|error) Lifecycle",
            r"error Command failed with exit code| ELIFECYCLE | +Errors +\d+ errors?$|\d+ files? would be reformatted",
        )
    )
)


@frozen
class RunTally:
    """A line that says how a run went. `counts` is the line itself when it has figures."""

    at: int
    failed: bool
    counts: str | None = None


def take_tallies(output: Output) -> Iterator[RunTally]:
    for at, count in output.take(_COUNT):
        line = " ".join(count.string.strip("= ").split())
        yield RunTally(at, bool(_COUNTS_FAILURES.search(line)), line)
    yield from (RunTally(at, failed=True) for at, _ in output.take(_FAILED))
    yield from (RunTally(at, failed=False) for at, _ in output.take(_PASSED))
