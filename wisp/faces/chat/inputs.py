"""The actor between a front and the chat loop: lines waiting their turn, and questions waiting for an answer."""

from collections import deque
from collections.abc import Callable

import trio
from attrs import define, field, frozen

from actors import Actor, Later, Request
from wisp.faces.chat.protocol import Answer, Choose, Hello, Outgoing, Question, Withdrawn


@frozen(eq=False)
class InputLine:
    """A line to act on. It can be stopped from the moment that it arrives, so no Ctrl-C falls into a gap."""

    text: str = ""
    stop: trio.Event = field(factory=trio.Event)
    kill: trio.Event = field(factory=trio.Event)


@define(eq=False)
class _OpenQuestion:
    settled: trio.Event = field(factory=trio.Event)
    reply: Answer | Choose | None = None


@define
class ChatInput(Actor):
    """Holds what the front has sent until the loop wants it. `current` is the line that the loop is acting on."""

    send: Callable[[Outgoing], None]
    current: InputLine | None
    hello: Hello | None = None
    queued: deque[InputLine] = field(factory=deque)
    arrived: trio.Event = field(factory=trio.Event)
    questions: dict[str, _OpenQuestion] = field(factory=dict)
    input_ended: bool = False


@frozen
class KeepHello(Request[ChatInput, None]):
    """Remember what the front has said that it can do."""

    hello: Hello

    async def handle(self, inputs: ChatInput, /) -> None:
        inputs.hello = self.hello


@frozen
class ReadHello(Request[ChatInput, Hello | None]):
    async def handle(self, inputs: ChatInput, /) -> Hello | None:
        return inputs.hello


@frozen
class Enqueue(Request[ChatInput, None]):
    """Add a line for the loop to act on, after those before it."""

    text: str

    async def handle(self, inputs: ChatInput, /) -> None:
        inputs.queued.append(InputLine(self.text))
        inputs.arrived.set()


@frozen
class NextLine(Request[ChatInput, InputLine | None]):
    """Reply with the next line when it comes, or with `None` at the end of input. The last line is done."""

    async def handle(self, inputs: ChatInput, /) -> InputLine | Later[InputLine | None] | None:
        inputs.current = inputs.queued.popleft() if inputs.queued else None
        if inputs.current or inputs.input_ended:
            return inputs.current
        arrived, address = trio.Event(), inputs.address
        inputs.arrived = arrived

        async def wait() -> InputLine | None:
            await arrived.wait()
            return await address.ask(self)

        return Later(wait)


@frozen
class PressCtrlC(Request[ChatInput, None]):
    """Stop the current line, or kill it if it has been stopped already."""

    async def handle(self, inputs: ChatInput, /) -> None:
        line = inputs.current or next(iter(inputs.queued), None)
        if line is None:
            return
        if line.stop.is_set():
            line.kill.set()
        else:
            line.stop.set()


@frozen
class AskPerson(Request[ChatInput, Answer | Choose | None]):
    """Ask the person. `None` means that input has ended. Cancelling withdraws the question."""

    question: Question

    async def handle(self, inputs: ChatInput, /) -> Later[Answer | Choose | None] | None:
        if inputs.input_ended:
            return None
        waiting = inputs.questions[self.question.id] = _OpenQuestion()
        inputs.send(self.question)

        async def wait() -> Answer | Choose | None:
            await waiting.settled.wait()
            return waiting.reply

        def withdraw() -> None:
            del inputs.questions[self.question.id]
            if waiting.reply is None:
                inputs.send(Withdrawn(self.question.id))

        return Later(wait, withdraw)


@frozen
class TakeAnswer(Request[ChatInput, None]):
    """Pass an answer to the question that waits for it. Only the first answer counts."""

    reply: Answer | Choose

    async def handle(self, inputs: ChatInput, /) -> None:
        waiting = inputs.questions.get(self.reply.id)
        if waiting and not waiting.settled.is_set():
            waiting.reply = self.reply
            waiting.settled.set()


@frozen
class EndInput(Request[ChatInput, None]):
    """Note that no more will come, and leave every open question unanswered."""

    async def handle(self, inputs: ChatInput, /) -> None:
        inputs.input_ended = True
        inputs.arrived.set()
        for waiting in inputs.questions.values():
            waiting.settled.set()


@frozen
class Abandon(Request[ChatInput, None]):
    """Kill the current line and start no other, since the front has gone."""

    async def handle(self, inputs: ChatInput, /) -> None:
        inputs.queued.clear()
        if inputs.current:
            inputs.current.kill.set()
            inputs.current.stop.set()
