"""Asks a model about a bounded number of chunks of text, each in a fresh turn whose reply has a fixed shape."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import trio
from attrs import frozen

from wisp.audit.events.turns import Failure, Prompt, Response
from wisp.audit.recorder import Recorder, seconds_since
from wisp.base.errors import WispError
from wisp.base.text import counted
from wisp.base.wire import Json, Malformed, from_json, parse
from wisp.condense.condenser import Call
from wisp.models.protocol import Capability, Model, ModelError, ModelRequest, ModelUnavailable, Progress, User

T = TypeVar("T")

CHUNK_SIZE = 4096
_ATTEMPTS = 2


@frozen
class Chunk:
    """A piece of an input for the model to read. `number` counts from 1, and `first_line` is a line of the input."""

    number: int
    first_line: int
    text: str

    @property
    def last_line(self) -> int:
        return self.first_line + self.text.count("\n")


def chunks(lines: Iterable[str], first_line: int = 1, size: int = CHUNK_SIZE) -> list[Chunk]:
    """Pack whole lines into chunks of up to `size` characters. Only a line longer than that is split."""
    return [Chunk(number, *piece) for number, piece in enumerate(_pieces(lines, first_line, size), 1)]


def _pieces(lines: Iterable[str], first_line: int, size: int) -> Iterator[tuple[int, str]]:
    held: list[str] = []
    start, used = first_line, 0
    for number, line in enumerate(lines, first_line):
        for offset in range(0, len(line) or 1, size):
            part = line[offset : offset + size]
            if held and used + len(part) > size:
                yield start, "\n".join(held)
                held, start, used = [], number, 0
            held.append(part)
            used += len(part) + 1
    if held:
        yield start, "\n".join(held)


@frozen
class ChunkQuestion(Generic[T]):
    """What to ask about each chunk.

    `schema` should bound every list and string, or a small model loops in it. `answer` is its attrs class.

    Of a `private` question, the audit log gets only the size of each chunk and reply.
    """

    instructions: str
    schema: Json
    answer: type[T]
    max_tokens: int = 400
    private: bool = False

    def logged(self, text: str) -> str:
        return f"({counted(len(text), 'character')}, not logged)" if self.private else text


@frozen
class Judged(Generic[T]):
    """The model's answers. `unjudged` holds every chunk with no answer, and `reasons` says why."""

    answers: tuple[tuple[Chunk, T], ...]
    unjudged: tuple[Chunk, ...]
    reasons: tuple[str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.unjudged:
            return ()
        what = f"{counted(len(self.unjudged), 'chunk')} ({_line_ranges(self.unjudged)})"
        return (f"{what} read by the rules only: {'; '.join(self.reasons)}",)


def _line_ranges(unjudged: Sequence[Chunk], shown: int = 4) -> str:
    ranges: list[tuple[int, int]] = []
    for chunk in sorted(unjudged, key=lambda chunk: chunk.first_line):
        if ranges and chunk.first_line <= ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], chunk.last_line)
        else:
            ranges.append((chunk.first_line, chunk.last_line))
    names = [f"{first}-{last}" for first, last in ranges[:shown]]
    if len(ranges) > shown:
        names.append("…")
    return f"lines {', '.join(names)}"


async def judge(
    call: Call,
    model_name: str,
    question: ChunkQuestion[T],
    pending: Sequence[Chunk],
    limit: int,
    seconds: float = math.inf,
) -> Judged[T]:
    """Ask about the first `limit` chunks, within `seconds`. It never fails, and never starts a download.

    The chunks are logged as they are sent, so mask their secrets first. An answer is only the model's word: check it.
    """
    answers: dict[Chunk, T] = {}
    reasons = []
    if len(pending) > limit:
        reasons.append(f"the model reads at most {counted(limit, 'chunk')} a call")
    if asked := pending[:limit]:
        with trio.move_on_after(seconds) as budget:
            try:
                model = await open_model(call, model_name, download=False)
                for turn, chunk in enumerate(asked, 1):
                    call.progress(Progress(f"the model is reading chunk {turn} of {len(asked)}"))
                    try:
                        answers[chunk] = await ask(call.audit.for_turn(chunk.number), model, question, chunk.text)
                    except ModelUnavailable:
                        raise
                    except ModelError as error:
                        reasons.append(f"the model failed ({error})")
            except WispError as error:
                reasons = [f"no model ({error})"]
        if budget.cancelled_caught:
            reasons.append(f"the model's {seconds:g} s ran out")
    unjudged = tuple(chunk for chunk in pending if chunk not in answers)
    return Judged(tuple(answers.items()), unjudged, tuple(dict.fromkeys(reasons)))


async def open_model(call: Call, name: str, *, download: bool) -> Model:
    if call.models is None:
        raise ModelUnavailable("this call has no models")
    model = await call.models.open(name, call.progress, download=download)
    if Capability.SCHEMAS not in model.info.capabilities:
        raise ModelUnavailable(f"{name} cannot follow a JSON Schema; choose another model")
    return model


async def ask(audit: Recorder, model: Model, question: ChunkQuestion[T], text: str) -> T:
    """Ask one question in an audited turn, and try once more if that fails."""
    request = ModelRequest(
        question.instructions,
        (User(text),),
        schema=question.schema,
        think=False,
        max_tokens=question.max_tokens,
        temperature=0,
    )
    await audit.record(Prompt(question.logged(text), question.schema, think=False))
    for _ in range(_ATTEMPTS):
        started = trio.current_time()
        try:
            completion = await model.generate(request)
            await audit.record(
                Response(question.logged(completion.text), False, seconds_since(started), completion.usage)
            )
            return from_json(parse(completion.text), question.answer)
        except Malformed as error:
            failure = ModelError(f"its reply was not of the shape asked for: {error}")
        except ModelError as error:
            failure = error
        await audit.record(Failure(str(failure), "condensing"))
    raise failure
