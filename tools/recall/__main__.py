"""tools/uv run python -m tools.recall -m MODEL

Tell the model ten facts, fill its window more than twice with passages of Python's reference to summarise, change one
fact halfway, and then ask for all ten. The same turns are then put to it with no facts and no summary.
Unless --live is given, the replies before the questions are fixed, and the model only distils, summarises and answers.

The conversation is saved in wisp's home after every turn. A run that stops goes on from there the next time.
"""

import math
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import click
import trio
from attrs import evolve, frozen

from wisp.base.text import one_line, shorten
from wisp.base.wire import from_json
from wisp.context import transcripts
from wisp.context.composer import tokens_in
from wisp.journal.entries import JournalEntry, PromptEntry, ReplyEntry
from wisp.journal.record import Record
from wisp.models.protocol import Completion, Fragment, Model, ModelRequest, ignore
from wisp.session.services import Host, Options, ThreadOptions
from wisp.session.session import Session, open_session
from wisp.session.thread import open_thread
from wisp.session.thread_actor import UseModel

PASSAGE_CHARACTERS = 1000
REPLY_TOKENS = 48


@frozen
class Planted:
    told: str
    asked: str
    right: str
    wrong: str | None = None

    def is_answered_by(self, reply: str) -> bool:
        return bool(re.search(self.right, reply.lower())) and not (self.wrong and re.search(self.wrong, reply.lower()))


@frozen
class Story:
    change: str
    facts: tuple[Planted, ...]


class Narrowed:
    """A model that claims a smaller window. To save time its prose is cut short, and some prompts never reach it."""

    def __init__(self, model: Model, window: int, skipped: list[str]) -> None:
        self.model, self.info, self.skipped = model, evolve(model.info, window=window), skipped

    async def generate(self, request: ModelRequest, emit: Callable[[Fragment], None] = ignore) -> Completion:
        if (prompt := request.messages[-1].text) in self.skipped:
            is_passage, start = len(prompt) > PASSAGE_CHARACTERS, prompt.partition(": ")[2][:100]
            return Completion(f"It is about this: {start}" if is_passage else "Noted.")
        brief = evolve(request, max_tokens=request.max_tokens or REPLY_TOKENS, temperature=0)
        return await self.model.generate(brief, emit)


@click.command(help=__doc__)
@click.option("-m", "--model", default="system")
@click.option("--story", default="release", help="One of those in stories.toml.")
@click.option("--window", default=4096)
@click.option("--minutes", default=math.inf, help="Begin no turn after this long.")
@click.option("--live", is_flag=True, help="Have the model write every reply.")
def main(model: str, story: str, window: int, minutes: float, live: bool) -> None:
    stories = tomllib.loads(Path(__file__).with_name("stories.toml").read_text())
    name = f"recall-{story}-{window}-{live}"
    trio.run(_compare, model, name, from_json(stories[story], Story), window, minutes, live)


async def _compare(model_name: str, name: str, story: Story, window: int, minutes: float, live: bool) -> None:
    lead_up = list(_lead_up(story, window))
    prompts = lead_up + [fact.asked for fact in story.facts]
    async with open_session(Options("respond", tools=(), model=model_name)) as session:
        model = Narrowed(await session.models.open(model_name), window, [] if live else lead_up)
        talk = partial(_talk, prompts, model, trio.current_time() + 60 * minutes)
        layered = await talk(session, name, ())
        said_in = (item.content for item in layered.between(1, len(lead_up)))
        same_turns = tuple(entry for entry in said_in if isinstance(entry, PromptEntry | ReplyEntry))
        no_facts = evolve(session.settings, facts=evolve(session.settings.facts, enabled=False))
        plain = await talk(evolve(session, settings=no_facts), f"{name}-plain", same_turns)
    said = sum(tokens_in(entry.text) for entry in same_turns)
    print(f"\n{len(lead_up)} turns, {said / window:.1f} windows of {window}, condensed {layered.condensations} times")
    for label, record in (("facts and summary", layered), ("plain dropping", plain)):
        replies = [
            i.content.text for i in record.between(len(lead_up) + 1, record.turns) if isinstance(i.content, ReplyEntry)
        ]
        print(f"{label:18} {sum(map(Planted.is_answered_by, story.facts, replies))} of {len(story.facts)}")


async def _talk(
    prompts: list[str], model: Model, deadline: float, session: Session, name: str, start: tuple[JournalEntry, ...]
) -> Record:
    folder = session.home.transcripts
    begun = transcripts.path_of(folder, name).exists()
    past = transcripts.load(folder, name) if begun else start
    async with open_thread(session, Host(), ThreadOptions(resumed=past)) as thread:
        await thread.actor.ask(UseModel(model))
        for prompt in prompts[Record.of(past).turns :]:
            if (started := trio.current_time()) > deadline:
                raise click.ClickException("out of time; run it again to go on")
            reply = await thread.respond(prompt)
            await thread.save(name)
            exchange = f"{shorten(one_line(prompt), 50)} -> {shorten(one_line(reply.text), 90)}"
            print(f"{reply.turn:3} {trio.current_time() - started:4.0f} s  {exchange}", flush=True)
            for fact in reply.facts:
                print(f"{'':12}{fact.label} = {fact.value}", flush=True)
        return (await thread.snapshot()).record


def _lead_up(story: Story, window: int) -> Iterator[str]:
    """A window's worth of passages comes after the facts, and another after the change."""
    texts = (" ".join(topics[name].split("\n\n", 1)[-1].split()) for name in sorted(topics))
    passages = (
        f"Summarise this in one sentence: {t[:PASSAGE_CHARACTERS]}" for t in texts if len(t) > PASSAGE_CHARACTERS
    )
    for index, fact in enumerate(story.facts, 1):
        yield fact.told
        if index % 4 == 0:
            yield next(passages)
    a_window = window // tokens_in("x" * PASSAGE_CHARACTERS)
    for index in range(2 * a_window - 4):
        yield from [story.change] if index == a_window - 3 else []
        yield next(passages)


if __name__ == "__main__":
    main()
