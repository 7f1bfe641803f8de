"""Find what an answer from the loop rests on: the lines and queries, among the results, that hold what it says."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from wisp.base.text import counted, one_line, shorten
from wisp.jobs.evidence import Line, lines_of_file, weigh_answer
from wisp.journal.calls import ToolUse
from wisp.journal.entries import CommandEntry
from wisp.journal.outcomes import Place
from wisp.journal.record import Record
from wisp.journal.results import CheckResult, CommandResult, Failed, FileChange, FilePage, QueryResult, SearchResult

_LONGEST_LINE = 160
_READING_TOOLS = ("read_file", "search", "query")
# An output of so few lines is the answer to what was asked. A longer one is material to look through.
_DIRECT_LINES = 5


@frozen
class Citation:
    """A piece of evidence. `source` is `path:line`, a command or a query, and `text` is from its result."""

    source: str
    text: str

    def __str__(self) -> str:
        return one_line(f"{shorten(self.source, 2 * _LONGEST_LINE)}: {shorten(self.text.strip(), _LONGEST_LINE)}")


@frozen
class Support:
    """The citations for a reply, or else the `doubt` that says why it has none. `places` are those in files."""

    citations: tuple[Citation, ...] = ()
    doubt: str | None = None
    places: tuple[Place, ...] = ()


def support_for(reply: str, record: Record) -> Support:
    """Weigh a reply against the results that the model has seen, up to the last turn of `record`. It blocks."""
    calls = record.calls_of(record.turns)
    if any(isinstance(use.result, FileChange | CheckResult) for use in calls):
        return Support()  # The work is its own evidence.
    if all(use.call.name in _READING_TOOLS and _found_nothing(use) for use in calls):
        return Support(doubt="no evidence: nothing was found, so wisp did not find this out")
    lines = [*_lines(calls), *_earlier_lines(record)]
    weighed = weigh_answer(reply, record.prompt_of(record.turns), lines)
    if weighed.doubt:
        return Support(doubt=f"no evidence: {weighed.doubt}, so wisp did not find this out")
    cited = [line for line in weighed.lines if line.source]
    citations = tuple(Citation(line.source, line.text) for line in cited)
    return Support(citations, places=tuple(line.place for line in cited if line.place))


def _found_nothing(use: ToolUse) -> bool:
    match use.result:
        case SearchResult(excerpts=excerpts):
            return not excerpts
        case QueryResult(table=table):
            return all(cell == "NULL" for row in table.rows for cell in row)
    return isinstance(use.result, Failed)


def _earlier_lines(record: Record) -> Iterator[Line]:
    for turn in range(record.first_active_turn, record.turns):
        yield Line("", record.prompt_of(turn), direct=True)
        yield from _lines(record.calls_of(turn))
    for item in record.between(record.first_active_turn, record.turns):
        if isinstance(item.content, CommandEntry):
            yield from _lines([item.content.as_call])


def _lines(calls: Sequence[ToolUse]) -> Iterator[Line]:
    """Yield the lines that a reply could rest on. One with no source can bear out a figure, but is not shown."""
    for use in calls:
        match use.result:
            case FilePage(path, offset, texts, next_offset):
                inside = path if len(texts) <= _DIRECT_LINES else ""
                yield from lines_of_file(path, offset, texts, inside)
                if next_offset is None:
                    yield Line("", counted(offset + len(texts) - 1, "line"))
            case SearchResult(query, excerpts, _, matches) as result:
                for each in excerpts:
                    yield from lines_of_file(each.path, each.line, each.lines, each.inside)
                    if each.alike > 1:
                        yield Line(f"{each.path}:{each.line}", f"{each.alike} times: {each.lines[0]}")
                yield Line(f"search {query}", result.for_person() if matches else "0", "lines matches times")
            case QueryResult(path, sql, table):
                rows = "; ".join(", ".join(row) for row in table.rows) or "no rows"
                yield Line(f"{path}, {' '.join(sql.split())}", rows, direct=True)
                yield Line("", str(len(table.rows) + table.left_out), direct=True)
            case CommandResult() as result:
                yield from _output_lines(result)
            case result:
                yield Line("", result.for_model(), direct=True)


def _output_lines(result: CommandResult) -> Iterator[Line]:
    texts = [*result.body.splitlines(), *result.condensed.splitlines()]
    for text in texts:
        yield Line(f"$ {result.command}", text, texts[0], direct=len(texts) <= _DIRECT_LINES)
    yield Line("", " ".join([f"exit status code {result.exit_status}", *result.notes]))
    yield Line("", str(len(result.stdout.splitlines())), direct=True)
