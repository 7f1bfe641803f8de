"""`wisp "…"` takes one turn, and prints the reply on stdout and the steps on stderr."""

import select
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click
from attrs import define, evolve, field

from wisp import Event, Reply
from wisp.audit.entry import AuditEntry
from wisp.audit.events.decisions import ApprovalDecided, ApprovalRequested, ClassifierVerdict
from wisp.base.errors import UsageError
from wisp.base.text import human_size
from wisp.base.wire import Json, Malformed, parse_handwritten, pretty, to_json
from wisp.faces.chart import chart_lines
from wisp.faces.cli.approver import person_if_present
from wisp.faces.cli.group import refuse_mistyped_command
from wisp.faces.cli.output import print_aside, print_data, print_note, terminal_width
from wisp.faces.cli.progress import ProgressLine
from wisp.faces.cli.sessions import continue_flag, run_session, session_flags, what_to_resume
from wisp.faces.event_lines import line_for
from wisp.faces.turn_notes import lines_under, opening_notes
from wisp.models.protocol import Note, Progress, Text
from wisp.session.saved_threads import claim
from wisp.session.services import Host, Options
from wisp.session.session import Session
from wisp.session.thread import check_schema, open_thread

_MOST_PIPED = 512 << 20
_SNIFFED_BYTES = 8192
_LARGEST_SCHEMA = 64 << 10
_QUIET_PIPE_SECONDS = 3


@click.command()
@click.argument("words", nargs=-1, metavar="[PROMPT]")
@session_flags("respond")
@continue_flag
@click.option("-r", "--resume", metavar="NAME", help="Go on with this conversation; wisp chat --list names them.")
@click.option("--stream/--no-stream", default=True, help="Print the reply as it is written.")
@click.option("--schema", metavar="FILE", type=click.Path(path_type=Path), help="Reply with JSON of this JSON Schema.")
@click.option("--check", metavar="COMMAND", help="It must pass by the end, or the changes are taken back.")
@click.option("--job", metavar="NAME", help="Give the whole prompt to this job, and plan nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the reply, its verdict and its outcomes as one object.")
def command(
    words: tuple[str, ...],
    options: Options,
    latest: bool,
    resume: str | None,
    stream: bool,
    schema: Path | None,
    check: str | None,
    job: str | None,
    as_json: bool,
) -> None:
    """Answer one prompt. Piped text joins the prompt, or is the prompt if there is none.

    At a terminal you are asked before an edit or a risky command. In a script, --allow-edits lets it edit the project.
    The exit status is 1 if any part of the work was not done.
    """
    context = click.get_current_context()
    if words:
        refuse_mistyped_command(context, words[0])
    if len(words) > 1:
        raise click.UsageError(f'Put the prompt in quotes: wisp "{" ".join(words)}"')
    options = evolve(options, resume=what_to_resume(latest, resume))
    if not words and sys.stdin.isatty():
        if options.resume is not None:
            raise UsageError('give a prompt, as in wisp --continue "and then?", or use wisp chat --continue')
        click.echo(context.find_root().get_help())
        return
    shape = _read_schema(schema) if schema else None
    if words:
        prompt, piped = words[0], _read_piped()
    else:
        prompt, piped = _read_piped().strip(), ""
    if not prompt.strip():
        raise UsageError('the prompt is empty; give one, as in wisp "what is in this folder?"')
    turn = partial(show_turn, person_if_present(check), prompt, stream=stream, as_json=as_json)
    reply = run_session(options, partial(turn, input=piped, schema=shape, check=check, job=job))
    if reply.verdict == "not-done":
        context.exit(1)


async def show_turn(
    host: Host, prompt: str, session: Session, *, stream: bool = True, as_json: bool = False, **request: Any
) -> Reply[Any]:
    """Open the session's thread, take one turn in it, and print the steps and the reply.

    `request` is passed on to `Thread.respond`. A conversation that was resumed by name is saved again, however the
    turn ends.
    """
    printer = _TurnPrinter(stream and not as_json)
    options = session.single_thread_options()
    with claim(session.home, options.saved_as) if options.saved_as else nullcontext():
        async with open_thread(session, host, options) as thread:
            for note in opening_notes(session, thread):
                print_note(note)
            try:
                reply = await thread.respond(prompt, on_event=printer.show, **request)
            finally:
                was_streamed = printer.end_line()
                if options.saved_as:
                    await thread.save(options.saved_as)
    if as_json:
        print_data(pretty(_as_json(reply)))
    else:
        if not was_streamed:
            print_data(reply.text)
        if sys.stdout.isatty():
            for bar in chart_lines(reply.outcomes, terminal_width()):
                print_data(bar)
    for line in lines_under(reply):
        print_aside(line)
    if reply.truncated:
        print_note("the reply was cut short, at the most that the model could write")
    return reply


def _as_json(reply: Reply[Any]) -> Json:
    return {
        "text": reply.text,
        "output": reply.output,
        "verdict": reply.verdict,
        "outcomes": to_json(reply.outcomes),
        "changes": list(dict.fromkeys(change.path for change in reply.changes)),
        "seconds": reply.seconds,
        "usage": to_json(reply.usage),
    }


@define
class _TurnPrinter:
    """Prints a turn's events as they happen. With `stream`, that includes the text of the reply."""

    stream: bool
    _progress: ProgressLine = field(factory=ProgressLine)
    _last_text: str = ""  # The latest piece of the reply, or "" if none has come since the last step.
    _shown_ratings: set[tuple[str, str | None]] = field(factory=set)  # Each is a command and its tool call.

    def show(self, update: Event) -> None:
        match update:
            case Note() | Progress():
                self._progress.show(update)
            case Text(text) if self.stream:
                self._print_text(text)
            case AuditEntry():
                self._print_step(update)

    def end_line(self) -> bool:
        """Finish the line of streamed text, and return whether any text was streamed since the last step."""
        self._progress.clear()
        last, self._last_text = self._last_text, ""
        if last and not last.endswith("\n"):
            print_data("")
        return bool(last)

    def _print_text(self, text: str) -> None:
        if not self._last_text:
            text = text.lstrip()
        if text:
            self._progress.clear()
            print_data(text, end="")
            self._last_text = text

    def _print_step(self, entry: AuditEntry) -> None:
        match entry.event:
            case ApprovalRequested() | ApprovalDecided() | ClassifierVerdict(level="safe" | "moderate"):
                return  # The approver shows its own question, and a refusal shows in the call's result.
            case ClassifierVerdict(command=command):
                if (command, entry.call) in self._shown_ratings:
                    return  # A fix may edit one file many times.
                self._shown_ratings.add((command, entry.call))
        if line := line_for(entry.event):
            self.end_line()
            print_aside(line)


def _read_piped() -> str:
    """Return the text on standard input, or "" at a terminal. Input that is too large or is not text is refused."""
    if sys.stdin.isatty():
        return ""
    readable, _, _ = select.select([sys.stdin], [], [], _QUIET_PIPE_SECONDS)
    if not readable:
        print_note("waiting for piped input to end; if there is none, add </dev/null")
    content = sys.stdin.buffer.read(_MOST_PIPED + 1)
    if not content:
        return ""
    from wisp.condense.input import Input  # A prompt with no piped text need not import it.

    given = Input(content)
    texts = []
    for block in given.blocks():
        if max(len(content), given.source.bytes) > _MOST_PIPED:
            raise UsageError(f"the piped input is over {human_size(_MOST_PIPED)}; save it, and name the file")
        if b"\0" in block.data[:_SNIFFED_BYTES]:
            raise UsageError("the piped input is not text; if it is a workbook or a database, name the file")
        texts.append(block.text)
    if given.source.truncated:
        raise UsageError(given.doubts[-1])
    return "".join(texts)


def _read_schema(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_SCHEMA + 1)
        if len(content) > _LARGEST_SCHEMA:
            raise Malformed(f"over {human_size(_LARGEST_SCHEMA)}, which is more than a model can follow")
        return check_schema(parse_handwritten(content))
    except OSError as error:
        raise UsageError(f"--schema {path}: {error.strerror}") from None
    except Malformed as error:
        raise UsageError(f"--schema {path} is {error}") from None
