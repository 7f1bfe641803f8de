"""The work of the `memory` tool: recall, summarise or question what has left the context, and note facts.

Each action returns its result, and the audit event with its own fields filled in.
"""

import re

import trio
from attrs import evolve, frozen

from wisp.audit.events.context_window import MemoryUsed
from wisp.base.errors import WispError
from wisp.base.text import byte_size, counted, first_bytes, shorten
from wisp.condense.judge import Chunk, chunks
from wisp.condense.worker import in_child_process
from wisp.context.side_calls import wording
from wisp.facts.fact import PERSONS_RANK, TASK, claim_of, for_model, task_text
from wisp.journal.results import Failed, Result, TextResult
from wisp.models.protocol import Model, ModelError, ModelRequest, User
from wisp.privacy.redaction import mask_secrets
from wisp.tools.memory import lines
from wisp.tools.memory.recall import LineFilter, Material, Recallable, Target, note_of, recall_of, target_of, verb_of
from wisp.tools.paging import page
from wisp.tools.tool import ToolContext

_MOST_A_TURN = 12
_NAME_CHARACTERS, _VALUE_CHARACTERS, _TASK_CHARACTERS = 60, 200, 300
_OBJECTIVE = re.compile(r"[;,.] ?objective: ?", re.IGNORECASE)

MOST_CHUNKS = 48

_NOTE_TOKENS, _ANSWER_TOKENS = 160, 400

_TITLE_CHARACTERS = 160
_FRAMING_BYTES = 100
_MATCHING_SECONDS = 15
_END = "[end of what recall found]"
_HOW = "ask for entry N, turn N, output ID, task, summary or fact WORDS"


async def _note(text: str, event: MemoryUsed, context: ToolContext) -> tuple[Result, MemoryUsed]:
    """Record a fact that the model has noted, or the task."""

    def refused(failure: str, why: str) -> tuple[Result, MemoryUsed]:
        return Failed(why), evolve(event, noted=False, failure=failure)

    facts, record, kinds = context.facts, context.record, for_model(context.facts.kinds)
    if not facts.enabled:
        return refused("off", "facts are turned off, so nothing can be noted")
    parts = _task_of(text) if event.action == "task" else note_of(text)
    if not parts:
        return refused("shape", "write it as: note SUBJECT NAME = VALUE")
    subject, name, value = parts
    kind = kinds.get(subject.casefold())
    if not kind:
        return refused("subject", f"the subject must be one of {', '.join(kinds)}")
    if not name and kind.normaliser != "single":
        return refused("name", f"say what it is about: note {kind.name} NAME = VALUE")
    earlier = (use.call.subject for use in record.calls_of(record.turns) if use.call.name == "memory" and use.was_done)
    if sum(verb_of(request)[0] in ("note", "task") for request in earlier) >= _MOST_A_TURN:
        return refused("full", f"a turn may make only {_MOST_A_TURN} notes")
    if kind.name == TASK and (current := (await facts.books()).task) and current.rank == PERSONS_RANK:
        return refused("pinned", f"the {current.voice} set the task, and only they can change it")

    value = shorten(mask_secrets(value), _TASK_CHARACTERS if kind.name == TASK else _VALUE_CHARACTERS)
    claim = claim_of(kind, shorten(mask_secrets(name), _NAME_CHARACTERS), value, "model", "noted")
    (fact,) = await facts.record([evolve(claim, turn=record.turns, entries=(len(record.items) + 1,))], context.audit)
    event = evolve(event, noted=True, value=claim.value)
    if event.action == "note":
        event = evolve(event, subject=claim.subject, name=claim.name, class_=claim.temporal_class)
    return TextResult(f"noted: {fact.label} = {fact.value}"), event


def _task_of(text: str) -> tuple[str, str, str]:
    task, *objective = _OBJECTIVE.split(text, maxsplit=1)
    return TASK, "", task_text(task, "".join(objective))


@frozen
class _PartsRead:
    """The answer about a long output, and the numbers of the parts that the model failed to read."""

    result: Result
    failed: tuple[int, ...]


async def _read_in_parts(model: Model, parts: list[Chunk], question: str, budget: int) -> _PartsRead:
    """Ask the question of each part, and combine the answers.

    The result says what went unread, since silence about that would pass for an answer.
    """
    notes, failed, asked = [], [], parts[:MOST_CHUNKS]
    for part in asked:
        try:
            note = await _ask_about(model, "reading", part.text, question, _NOTE_TOKENS)
        except ModelError:
            failed.append(part.number)
        else:
            if note and not note.upper().startswith("NONE"):
                notes.append(f"lines {part.first_line}-{part.last_line}: {note}")
    if len(failed) == len(asked):
        return _PartsRead(Failed("the model could not read the output; use recall with matching"), tuple(failed))
    answer = "\n".join(first_bytes(note, budget // len(notes) - 1) for note in notes)
    if len(notes) > 1:
        try:
            answer = await _ask_about(model, "combining", answer, question, _ANSWER_TOKENS)
        except ModelError as error:
            answer += f"\n[the notes could not be combined: {error}]"
    unread = [f"[{counted(len(failed), 'part')} of {len(asked)} could not be read]"] if failed else []
    if len(parts) > len(asked):
        unread.append(f"[nothing after line {asked[-1].last_line} was read]")
    return _PartsRead(TextResult("\n".join([answer or "The model found nothing about that.", *unread])), tuple(failed))


async def _ask_about(model: Model, step: str, text: str, question: str, tokens: int) -> str:
    message = User(f"<output>\n{text}\n</output>\n\nQuestion: {question}")
    request = ModelRequest(wording().memory[step], (message,), think=False, max_tokens=tokens, temperature=0)
    return (await model.generate(request)).text.strip()


async def use_memory(request: str, context: ToolContext) -> Result:
    """Do what a request such as "recall entry 3" asks, and audit it."""
    action, rest = verb_of(request)
    event = MemoryUsed(request, action)
    match action:
        case "recall":
            result, event = await _recall(rest, event, context)
        case "summarise":
            result, event = await _summarise(rest, event, context)
        case "condense":
            result, event = await _condense(rest, event, context)
        case "note" | "task":
            result, event = await _note(rest, event, context)
    if event.found is not None:
        event = evolve(event, bytes=byte_size(result.for_model()))
    await context.audit.record(event)
    return result


async def _recall(text: str, event: MemoryUsed, context: ToolContext) -> tuple[Result, MemoryUsed]:
    asked = recall_of(text)
    material, event = await _gather(asked.target, event, context)
    event = evolve(event, filter=asked.filter.text or None, offset=asked.from_line)
    if material is None:
        return _nothing(asked.target), event
    event = evolve(event, facts=material.facts, summaries=material.summaries, events=material.events, origin="store")
    every_line = material.text.split("\n")
    chosen = await _line_numbers(material.text, len(every_line), asked.filter)
    title = f"[{shorten(material.title, _TITLE_CHARACTERS)}; {counted(len(every_line), 'line')}]"
    room = context.budget - byte_size(title + asked.text) - _FRAMING_BYTES
    rows, more = page(((number, every_line[number - 1]) for number in chosen if number >= asked.from_line), room)
    if not rows:
        return TextResult(f"memory: no such lines in {title[1:-1]}"), event
    footer = f'[more: memory "{asked.text} from line {more}"]' if more else _END
    return TextResult("\n".join([title, *(f"{number}\t{line}" for number, line in rows.items()), footer])), event


async def _line_numbers(text: str, count: int, wanted: LineFilter) -> range | list[int]:
    if wanted.pattern is None:
        return range(1, count + 1)[slice(*wanted.lines)]
    # The model's pattern may take for ever, and only a process can be stopped in the middle of one.
    with trio.move_on_after(_MATCHING_SECONDS):
        return await in_child_process(lines.matching, text, wanted.pattern)
    raise WispError("that pattern takes too long; use plain words")


async def _summarise(text: str, event: MemoryUsed, context: ToolContext) -> tuple[Result, MemoryUsed]:
    named, wants_overview, _ = text.lower().partition("overview")
    summarise = lines.overview if wants_overview else lines.notable
    target = target_of(named.rstrip(",:[ "))
    material, event = await _gather(target, event, context)
    event = evolve(event, summary=wants_overview or "notable")
    if material is None:
        return _nothing(target), event
    return TextResult(await trio.to_thread.run_sync(summarise, material.text, context.budget - _FRAMING_BYTES)), event


async def _condense(text: str, event: MemoryUsed, context: ToolContext) -> tuple[Result, MemoryUsed]:
    named, _, question = text.partition(":")
    if not question.strip():
        return Failed("write it as: condense entry N: QUESTION"), evolve(event, found=False, failure="shape")
    target = target_of(named)
    material, event = await _gather(target, event, context)
    if material is None:
        return _nothing(target), evolve(event, failure="target")
    parts = await trio.to_thread.run_sync(lambda: chunks(material.text.split("\n"), size=context.budget))
    reading = await _read_in_parts(context.model, parts, question.strip(), context.budget - 2 * _FRAMING_BYTES)
    failure = f"chunks {', '.join(map(str, reading.failed))} failed" if reading.failed else None
    return reading.result, evolve(event, chunks=min(len(parts), MOST_CHUNKS), failure=failure)


async def _gather(target: Target, event: MemoryUsed, context: ToolContext) -> tuple[Material | None, MemoryUsed]:
    folders = tuple(context.place.home.output / session for session in context.record.sessions)
    material = await trio.to_thread.run_sync(
        Recallable(context.record, await context.facts.books(), folders).gather, target
    )
    output = target.key if target.kind == "output" else None
    entries = material.entries if material else ()
    return material, evolve(event, target=target.kind, output=output, found=material is not None, entries=entries)


def _nothing(target: Target) -> TextResult:
    return TextResult(f"memory: nothing is kept as {shorten(f'{target.kind} {target.key}'.strip(), 80)}; {_HOW}")
