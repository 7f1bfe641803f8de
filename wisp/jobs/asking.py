"""The one way that a job asks the model: a typed question, with its prompt, grammar, samples, check and retries.

A prompt is a table in `resources/prompts/jobs/JOB.toml`:

    [which]
    system = "You pick a file."
    question = "{options}\\n\\nWhich file is this about: {words}"
    examples = [{ options = "a.py\\nb.md", words = "the manual", reply = "b.md" }]

Each example fills in `question` as the real values do. The system text and the examples never vary, and go first, so
that they stay in the engine's cache.

A prompt that sorts the person's `words` may list many more examples, by their reply. The model sees only the few that
are most like those words:

    [kind.moreExamples]
    cause = ["why did it crash", "what went wrong"]
"""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Generic, TypeVar

from attrs import evolve, field, frozen

from wisp.base.errors import WispError
from wisp.base.resources import resource_table
from wisp.base.wire import Json, Malformed, from_json, parse
from wisp.jobs.similar_requests import ExampleIndex
from wisp.models.protocol import Assistant, Completion, Message, Model, ModelRequest, User
from wisp.models.sampling import sample
from wisp.models.schemas import one_of

T = TypeVar("T")

NONE_OF_THESE = "none of these"

_SAMPLING_TEMPERATURE = 0.7
_SURE = 0.95
_AGAIN = "That will not do: {problem}. Try again."
_CODE_BLOCK = re.compile(r"^ *(`{3,})[^\n`]*\n(.*?)(?:^ *\1|\Z)", re.DOTALL | re.MULTILINE)


class Rejected(WispError):
    """A check raises this to turn a reply down. The model is told the message, and may try again."""


class NoAnswer(WispError):
    """No reply passed the check. `problems` has the reason for each."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(f"the model gave no usable answer: {problems[-1]}")
        self.problems = tuple(problems)


@frozen
class Question(Generic[T]):
    """`prompt` is `JOB.TABLE`, or such a table. `values` fill in its question, and `check` makes a reply the answer.

    The reply starts with `begin`, which `check` sees too, and ends at `stop`. A `schema` or a `pattern` constrains it,
    but not every runtime follows a pattern, so `check` must not rely on one. Each of the `tries` draws so many
    `samples` at once, and a later try is told why the one before failed. By default one sample is greedy.
    A reply that reaches `max_tokens` is turned down, unless it `may_be_cut`. One that the person will read or keep
    `takes_instructions`: `JobContext` then fills in the person's standing `instructions`.
    `more_examples` suit this one question. They follow the prompt's own, and the model reads them afresh each time.
    """

    prompt: str | Json
    values: Mapping[str, object]
    check: Callable[[str], Awaitable[T]]
    schema: Json | None = field(default=None, kw_only=True)
    pattern: str | None = field(default=None, kw_only=True)
    begin: str = field(default="", kw_only=True)
    stop: str | None = field(default=None, kw_only=True)
    max_tokens: int = field(default=200, kw_only=True)
    may_be_cut: bool = field(default=False, kw_only=True)
    samples: int = field(default=1, kw_only=True)
    tries: int = field(default=1, kw_only=True)
    temperature: float | None = field(default=None, kw_only=True)
    takes_instructions: bool = field(default=False, kw_only=True)
    instructions: str = field(default="", kw_only=True)
    more_examples: Sequence[Json] = field(default=(), kw_only=True)


def either(prompt: str, values: Mapping[str, object], one: str, other: str) -> Question[str]:
    """Return a question whose reply is one of two short answers, such as "yes" and "no"."""
    return Question(prompt, values, as_json(str), schema=one_of(one, other), max_tokens=8)


def choice(prompt: str, values: Mapping[str, object], options: Mapping[str, str]) -> Question[str | None]:
    """Ask for one key of `options`, whose values describe them. The answer is `None` for "none of these".

    The prompt's `{options}` becomes a line for each.
    """
    lines = [f"{name}: {about}" if about else name for name, about in options.items()]

    async def chosen(reply: str) -> str | None:
        name = await as_json(str)(reply)
        if name == NONE_OF_THESE:
            return None
        if name not in options:
            raise Rejected(f"{name} is not one of the options")
        return name

    schema = {"type": "string", "enum": [*options, NONE_OF_THESE]}
    longest = max(len(json.dumps(name)) for name in [*options, NONE_OF_THESE])
    return Question(prompt, {**values, "options": "\n".join(lines)}, chosen, schema=schema, max_tokens=longest + 8)


# Checks that many questions share.


async def as_text(reply: str) -> str:
    """Accept any reply that is not empty."""
    if not reply.strip():
        raise Rejected("the reply was empty")
    return reply.strip()


async def as_code(reply: str) -> str:
    """Return the first code block of the reply, which need not be closed. With no block, it is the whole reply."""
    block = _CODE_BLOCK.search(reply)
    code = block[2] if block else reply
    if not code.strip():
        raise Rejected("the reply had no code")
    return code.strip("\n")


def as_json(kind: type[T]) -> Callable[[str], Awaitable[T]]:
    """Make a check that reads the reply as JSON of this type."""

    async def check(reply: str) -> T:
        try:
            return from_json(parse(reply), kind)
        except Malformed as error:
            raise Rejected(f"the reply was not of the shape asked for: {error}") from None

    return check


# Asking.


def prompts_of(job: str) -> Json:
    """Return the job's whole prompt file."""
    return resource_table(f"prompts/jobs/{job}.toml")


def sure_reply(prompt: str, words: str) -> str | None:
    """Return the reply to a sorting prompt, if its `moreExamples` leave no doubt. They then err less than the model."""
    by_reply = wording_of(prompt)["moreExamples"]
    reply, chance = next(iter(ExampleIndex.of(by_reply).chances(words, by_reply).items()))
    return reply if chance > _SURE else None


async def ask_one(model: Model, question: Question[T]) -> T:
    """Return the first answer that passes the check. Raises `NoAnswer`."""
    answers = await ask_all(model, question, enough=lambda answers: True)
    return answers[0]


async def ask_all(model: Model, question: Question[T], enough: Callable[[Sequence[T]], bool]) -> list[T]:
    """Return the answers that pass the check, as they end, until there are `enough`. Raises `NoAnswer`."""
    wording = wording_of(question.prompt)
    request = _request(question, wording)
    problems: list[str] = []
    for _try in range(question.tries):
        answers: list[T] = []
        rejected = ""
        async with sample(model, request, question.samples) as replies:
            async for completion in replies:
                try:
                    answers.append(await _checked(completion, question))
                except Rejected as problem:
                    problems.append(str(problem))
                    rejected = completion.text
                    continue
                if enough(answers):
                    break
        if answers:
            return answers
        again = User(wording.get("again", _AGAIN).format(problem=problems[-1]))
        request = evolve(request, messages=(*request.messages, Assistant(rejected), again))
    raise NoAnswer(problems)


async def log_chance_of(model: Model, prompt: str, values: Mapping[str, object], reply: str) -> float:
    """Return the logarithm of the chance that the model, which must be one that `rates_replies`, would reply so."""
    request = _request(Question(prompt, values, as_text, begin=reply), wording_of(prompt))
    completion = await model.generate(evolve(request, rates_begin=True))
    if completion.log_chance is None:
        raise NoAnswer(["the model did not rate the reply"])
    return completion.log_chance


def wording_of(prompt: str | Json) -> Json:
    """Return the table of a prompt that is named as `JOB.TABLE`."""
    if not isinstance(prompt, str):
        return prompt
    job, _, table = prompt.partition(".")
    wording: Json = prompts_of(job)[table]
    return wording


async def _checked(completion: Completion, question: Question[T]) -> T:
    if completion.truncated and not question.may_be_cut:
        raise Rejected("the reply was too long")
    return await question.check(completion.text)


def _similar_examples(question: Question[T], wording: Json) -> list[Json]:
    """Return those of the prompt's `moreExamples` that are like the person's words, and have a reply on offer."""
    by_reply = wording.get("moreExamples")
    if not by_reply:
        return []
    index = ExampleIndex.of(by_reply)
    replies = question.schema["enum"] if question.schema else list(by_reply)
    similar = index.most_like(str(question.values["words"]), replies)
    return [{"words": example.words, "reply": example.reply} for example in similar]


def _request(question: Question[T], wording: Json) -> ModelRequest:
    """Lay a question out as the system text, then each example as a turn, and then the question itself."""
    fixed_examples = wording.get("examples", ())
    examples: list[Message] = []
    for example in (*fixed_examples, *question.more_examples, *_similar_examples(question, wording)):
        reply = example["reply"]
        if question.schema:
            reply = json.dumps(reply, ensure_ascii=False)
        examples += [User(wording["question"].format_map(example)), Assistant(reply)]
    temperature = question.temperature
    if temperature is None:
        temperature = _SAMPLING_TEMPERATURE if question.samples > 1 else 0
    system = wording["system"]
    if question.instructions:
        system += f"\n\n{question.instructions}"
    return ModelRequest(
        system,
        (*examples, User(wording["question"].format_map(question.values))),
        schema=question.schema,
        pattern=question.pattern,
        begin=question.begin,
        stop=question.stop,
        think=False,
        max_tokens=question.max_tokens,
        temperature=temperature,
        examples=2 * len(fixed_examples),
    )
