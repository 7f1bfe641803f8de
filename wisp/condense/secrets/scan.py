"""The `scan_secrets` condenser, which says where the credentials are and never what they are.

It runs before every commit, so what only some scans need is imported only by those.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Literal

import trio
from attrs import frozen

from wisp.audit.events.subcommands import SecretsScan
from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.text import counted, one_line
from wisp.condense.condenser import Call, Condenser
from wisp.condense.condenser_report import Report, fitting, left_out
from wisp.condense.input import Block, Input
from wisp.condense.secrets.model_pass import ModelPass, Searching, ask_model, audited_source
from wisp.privacy.redaction import mask_secrets, preview, spans_in_stream
from wisp.privacy.rule import Category, Span

_MOST_FINDINGS = 50
_DIFF_HEADER = "\n--- "
_LineTest = Callable[[str], bool]


@frozen(kw_only=True)
class ScanArguments(Searching):
    personal: bool = argument("Also find personal data. Default: false.", False)
    max_findings: int = argument(
        "The most findings to return. Default: 50.", _MOST_FINDINGS, key="max_findings", least=1
    )


@frozen
class ScanFinding:
    kind: str
    category: Category
    location: str
    preview: str
    detector: Literal["rule", "model", "classifier"]


@frozen
class Scan:
    bytes: int
    diff: bool
    thorough: bool
    chunks: int | None
    more: bool
    failed_chunks: tuple[int, ...]
    classifier: str | None
    findings: tuple[ScanFinding, ...]


class _Scanned:
    """The text to scan, in which every line keeps its number. Of a diff, only what it adds is left."""

    def __init__(self, given: Input) -> None:
        self.is_diff = False
        self.binary_files = 0
        self._given = given
        self._places: deque[dict[int, tuple[str, int]]] = deque()

    def pieces(self) -> Iterator[str]:
        blocks = self._given.blocks(as_saved=True)
        for block in blocks:
            if "@@ -" in block.written or "diff --" in block.written or _DIFF_HEADER in block.written[-8192:]:
                yield from self._of_diff(chain([block], blocks))
            else:
                yield block.written

    def location(self, line: int) -> str:
        """Name a line of the input: in a diff by its file and its line there, and otherwise by its number."""
        path, number = next((places[line] for places in self._places if line in places), ("", line))
        return f"{mask_secrets(path)}:{number}" if path else f"line {number}"

    def forget_before(self, line: int) -> None:
        while self._places and next(reversed(self._places[0]), 0) < line:
            self._places.popleft()

    def _of_diff(self, blocks: Iterator[Block]) -> Iterator[str]:
        from wisp.condense.diffs.parse import parse_diff  # Only a diff pays for it at start-up.

        for diff in parse_diff(blocks, skim=True):
            if diff.garbled or not diff.files:
                yield diff.text
                continue
            self.is_diff = True
            self.binary_files += sum(file.binary and bool(file.at) and file.change != "deleted" for file in diff.files)
            kept = dict(diff.other) | {file.at: file.path for file in diff.files if file.has_new_name}
            places = {}
            for file in diff.files:
                for hunk in file.hunks:
                    for at, number, line in hunk.added_lines():
                        kept[at] = line
                        places[at] = (file.path, number)
            self._places.append(places)
            lines = range(diff.first_line, diff.first_line + diff.text.count("\n"))
            yield "".join([f"{kept.get(line, '')}\n" for line in lines])


def _findings(
    scanned: _Scanned, arguments: ScanArguments, model: ModelPass, is_personal: _LineTest | None
) -> Iterator[tuple[str, Category, Callable[[], ScanFinding]]]:
    """Yield the kind and category of each finding, and a function that makes all of it, which few of many need."""
    named = {value for value, _, _ in model.named}

    def finding(span: Span, value: str, line: int) -> ScanFinding:
        by_model = value in named and (value, span.kind, span.category) in model.named
        return ScanFinding(
            span.kind, span.category, scanned.location(line), preview(value), "model" if by_model else "rule"
        )

    def flagged(text: str, line: int) -> ScanFinding:
        return ScanFinding("personal-data", "personal", scanned.location(line), preview(text.strip()), "classifier")

    first_line = 1
    for text, spans in spans_in_stream(scanned.pieces(), partial(model.with_rules, personal=arguments.personal)):
        line, position = first_line, 0
        explained: set[int] = set()
        for span in spans:
            line += text.count("\n", position, span.start)
            position, value = span.start, text[span.start : span.end]
            yield span.kind, span.category, partial(finding, span, value, line)
            explained.update(range(line, line + value.count("\n") + 1))
        if is_personal:
            for line, words in enumerate(text.split("\n"), first_line):
                if words and line not in explained and is_personal(words):
                    yield "personal-data", "personal", partial(flagged, words, line)
        first_line += text.count("\n")
        scanned.forget_before(first_line)


def _classifier(arguments: ScanArguments) -> tuple[_LineTest | None, str | None]:
    """Load the personal-data classifier if it is wanted, and return it with its name or why it is missing."""
    if not arguments.personal:
        return None, None

    from wisp.privacy import classifier  # Only a scan for personal data pays for it at start-up.

    try:
        return partial(classifier.flags, classifier.load()), classifier.NAME
    except WispError as error:
        return None, f"unavailable: {error}"


def scan_secrets(given: Input, arguments: ScanArguments, model: ModelPass) -> tuple[Report, SecretsScan]:
    """Report what the input holds of credentials and personal data. Also return the event to audit."""
    scanned = _Scanned(given)
    is_personal, name = _classifier(arguments)
    kinds, totals = Counter[str](), Counter[Category]()
    kept: dict[Category, list[ScanFinding]] = {"secret": [], "personal": []}
    for kind, category, make in _findings(scanned, arguments, model, is_personal):
        kinds[kind] += 1
        totals[category] += 1
        if totals[category] <= arguments.max_findings:
            kept[category].append(make())
    # Credentials first, so that the cap never drops one in favour of personal data.
    shown = fitting(chain(*kept.values()), arguments.max_findings, default=_MOST_FINDINGS)
    size, hidden = given.source.bytes, totals.total() - len(shown)
    scan = Scan(size, scanned.is_diff, arguments.thorough, model.chunks, hidden > 0, model.failed_chunks, name, shown)
    rows = tuple("\t".join(map(one_line, (finding.location, finding.kind, finding.preview))) for finding in shown)
    notes = [*left_out(hidden, "finding", "max_findings"), *model.notes]
    if scanned.binary_files:
        notes.append(f"{counted(scanned.binary_files, 'binary file')} not scanned, since the diff has no text of it")
    event = SecretsScan(
        audited_source(given), size, scan.diff, scan.thorough, kinds.total(), dict(kinds), scan.failed_chunks, name
    )
    where = ""
    if given.source.truncated:
        where = " in the part that could be read"
    elif scan.diff:
        where = " in the added lines"
    return Report(f"{_found(totals, arguments)} found{where}{model.caveat}", rows, scan, tuple(notes)), event


def _found(totals: Counter[Category], arguments: ScanArguments) -> str:
    secrets, personal = totals["secret"], totals["personal"]
    found = counted(secrets, "credential") if secrets else "no credentials"
    if not arguments.personal:
        return found
    if not personal:
        return f"{found} and no personal data"
    return f"{found} and {counted(personal, 'piece')} of personal data"


def _start(given: Input) -> str:
    return "".join(_Scanned(Input(given.head().data)).pieces())


async def run(given: Input, arguments: ScanArguments, call: Call) -> Report:
    model = ModelPass()
    if arguments.thorough:
        start = await trio.to_thread.run_sync(_start, given, abandon_on_cancel=True)
        model = await ask_model(call, arguments.model, start, personal=arguments.personal, goes_on=bool(given.rest))
    report, event = await call.compute(scan_secrets, given, arguments, model)
    await call.audit.record(event)
    return report


CONDENSER = Condenser(
    name="scan_secrets",
    title="Scan for credentials",
    description="Find credentials, and on request personal data, and say where they are with the values masked. "
    "A diff is scanned by its added lines, so git diff --cached checks a commit. A best effort.",
    arguments=ScanArguments,
    run=run,
    session_prefix="scan",
    private=True,
    alarming=lambda report: bool(report.body),
)
