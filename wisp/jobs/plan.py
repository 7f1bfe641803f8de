"""From a request to its tasks. A classifier names the likely jobs, and the model chooses where it is not sure.

The model also quotes the words that begin a later part. Code does the cutting, so every word of the request is in
exactly one task, whatever the model writes.

`python -m tools.plans` measures a change to this or to `resources/prompts/jobs/plan.toml`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from attrs import field, frozen

from wisp.base.wire import Json
from wisp.jobs import known_requests
from wisp.jobs.asking import Question, Rejected, as_json, as_text, ask_one, either, prompts_of
from wisp.jobs.job import Job
from wisp.jobs.table import JOBS
from wisp.journal.outcomes import CHAT, OTHER, Task
from wisp.models.protocol import Model
from wisp.models.schemas import one_of, record_of, words_up_to

_MOST_PARTS = 4
_LONGEST_QUOTE = 60
_LINES_AT_EACH_END = 3
# The classifier's chances. A job that is sure is wrong less often than the model's choice is.
_SURE, _CERTAIN = 0.65, 0.9
_SHARE_OF_A_RIVAL, _SHARE_KEPT_ELSEWHERE = 0.1, 0.25
_SHARE_OF_A_FOREIGN_REQUEST, _FEWEST_FOREIGN_WORDS, _MOST_FOREIGN_WORDS = 0.45, 4, 30
_LONGEST_PAIR_OF_QUESTIONS = 300
# Where a second question may begin. Only the model says whether it is one.
_TWO_QUESTIONS = re.compile(
    r"""(?ix) ( [^?\n"`]+?\w (?: \? | ,?(?=\ and\ ) ) ) \ +
    (?= (?:and\ |also\ )? (?:wh[a-z]+|how|is|are|does|any[a-z]*)\  ) ( (?:[^?\s]+\ ){2,} [^?\s]+ \?? )"""
)
_REFACTORINGS = ("rename", "move")
_MAY_HAVE_PARTS = re.compile(r"(?i)[,;.?!+&] +\w|\n|\b(?:and|then|also|plus)\b")


@frozen
class Offer:
    """What the plan may choose from: `jobs`, and `tools` that no job covers, each with its description.

    `hints` are what code knows of the request's surroundings, such as the names of the project's tables. Those make
    the `favoured` jobs so many times as likely as the request's words alone do.
    """

    jobs: tuple[Job, ...]
    tools: Mapping[str, str]
    hints: tuple[str, ...] = ()
    favoured: dict[str, float] = field(factory=dict)


@frozen
class _Step:
    job: str
    words: str = ""


async def make_plan(model: Model, request: str, offer: Offer) -> list[Task]:
    """Cut a request into tasks, each with its job. Raises `NoAnswer` if the model does not follow the schema."""
    if not offer.tools and not _MAY_HAVE_PARTS.search(request.strip()) and (job := _sure_job(request, offer)):
        return [await _reconsidered(model, Task(job, request.strip()), offer)]
    names = [*(job.name for job in offer.jobs), *offer.tools, CHAT, OTHER]
    steps = await ask_one(model, _question(request, offer, names, _MOST_PARTS))
    tasks = _cut(request, steps)
    if len(tasks) == 1:
        tasks = await _with_a_second_question(model, tasks[0], offer, names)
    elif len(tasks) == 2 and _may_be_one(tasks[0], tasks[1], request, offer):
        first, second = tasks
        if not await _are_two(model, first.words, second.words):
            jobs = [first.job] if first.job in (second.job, *_REFACTORINGS) else [first.job, second.job]
            tasks = [Task(await _job_among(jobs, model, request, offer), request)]
    return [await _reconsidered(model, task, offer) for task in tasks]


async def _with_a_second_question(model: Model, task: Task, offer: Offer, names: Sequence[str]) -> list[Task]:
    """Cut a short question in two, if the model has overlooked that it is two."""
    if not _is_a_question(task, offer) or len(task.words) > _LONGEST_PAIR_OF_QUESTIONS:
        return [task]
    parts = _TWO_QUESTIONS.fullmatch(task.words)
    if not parts or not await _are_two(model, parts[1], parts[2]):
        return [task]
    return [Task(await _job_among(names, model, words, offer), words) for words in parts.groups()]


def _is_a_question(task: Task, offer: Offer) -> bool:
    return any(job.name == task.job and not job.may_write for job in offer.jobs)


def _may_be_one(first: Task, second: Task, request: str, offer: Offer) -> bool:
    """Whether a request was cut in mid-sentence, and no edit would be lost if one job took the whole of it."""
    edits = {job.name for job in offer.jobs if job.may_write and job.is_reversible}
    is_harmless = first.job == second.job or (first.job not in edits and _is_a_question(second, offer))
    is_harmless |= first.job in _REFACTORINGS and second.job == "change"  # As in "and update its callers".
    return is_harmless and f"{first.words} {second.words}" == request.strip()


async def _are_two(model: Model, first: str, second: str) -> bool:
    """Whether the second part asks for something of its own, as "in two lines" does not."""
    values = {"words": f"{first} | {second}"}
    question = either("plan.second_part", values, "one", "two")
    return await ask_one(model, question) == "two"


async def _job_among(names: Sequence[str], model: Model, words: str, offer: Offer) -> str:
    """Have the model name one job for all of `words`."""
    if len(names) == 1:
        return names[0]
    [step] = await ask_one(model, _question(words, offer, names, 1))
    return step.job


async def _reconsidered(model: Model, task: Task, offer: Offer) -> Task:
    """Plan a task again among the jobs that the classifier finds likely, unless it has one of those."""
    if task.job in offer.tools:
        return task
    job, words = task.job, task.words
    if not _sure_job(words, offer) and (english := await _in_english(model, words)):
        job, words = "", english
    chances = _chances_here(words, offer)
    if job == OTHER and max(chances.values()) < _SURE:
        return task
    if job not in (likely := _likely_jobs(chances)):
        job = await _job_among(likely, model, words, offer)

    # A change needs the classifier to be all but certain, or the model's word on the intent too.
    changes = [each.name for each in offer.jobs if each.may_write]
    if job in changes and sum(map(chances.__getitem__, changes)) < _CERTAIN and await _only_asks(model, words):
        questions = {name: chance for name, chance in chances.items() if name not in changes}
        job = await _job_among(_likely_jobs(questions), model, words, offer)
    return Task(job, task.words)


def _chances_here(words: str, offer: Offer) -> dict[str, float]:
    """Weigh the classifier's chances, which go by the words alone, by what is on offer and what the folder holds."""
    everywhere = known_requests.chances_of(words)
    weights = dict.fromkeys([*(job.name for job in offer.jobs), CHAT], 1.0) | offer.favoured
    chances = {name: everywhere.get(name, 0) * weight for name, weight in weights.items()}
    # What is most like a job that is not on offer must not look sure to be the next best.
    elsewhere = _SHARE_KEPT_ELSEWHERE * sum(chance for name, chance in everywhere.items() if name not in weights)
    total = sum(chances.values()) + elsewhere
    return {name: chance / total for name, chance in chances.items()}


def _likely_jobs(chances: Mapping[str, float]) -> list[str]:
    """Return the one job that is sure, or else those that the model may choose from."""
    best = max(chances.values())
    least = best if best >= _SURE else best * _SHARE_OF_A_RIVAL
    return [name for name, chance in chances.items() if chance >= least]


def _sure_job(words: str, offer: Offer) -> str | None:
    return next((name for name, chance in _chances_here(words, offer).items() if chance >= _SURE), None)


async def _in_english(model: Model, words: str) -> str | None:
    """Translate a short request of which the examples know few words, if they know more of the translation."""
    known = known_requests.share_known(words)
    if known > _SHARE_OF_A_FOREIGN_REQUEST or not _FEWEST_FOREIGN_WORDS <= len(words.split()) <= _MOST_FOREIGN_WORDS:
        return None
    question = Question("plan.translate", {"words": words}, as_text, stop="\n", max_tokens=80, may_be_cut=True)
    english = await ask_one(model, question)
    return english if known_requests.share_known(english) > max(known, _SHARE_OF_A_FOREIGN_REQUEST) else None


async def _only_asks(model: Model, words: str) -> bool:
    """Ask whether the person only wants to know something."""
    intents = {job.name: "do" if job.may_write else "know" for job in JOBS}
    schema = one_of("know", "do")
    similar = known_requests.most_like(words, intents)
    examples = [{"words": example.words, "reply": intents[example.reply]} for example in similar]
    values = {"words": _gist(words)}
    question = Question("plan.intent", values, as_json(str), schema=schema, max_tokens=8, more_examples=examples)
    return await ask_one(model, question) != "do"


def _question(request: str, offer: Offer, names: Sequence[str], most_parts: int) -> Question[list[_Step]]:
    async def as_steps(reply: str) -> list[_Step]:
        written: Json | None = await as_json(Json)(reply)
        steps: list[_Step] = []
        while written and len(steps) < most_parts:
            if not isinstance(written, dict) or written.get("job") not in names:
                raise Rejected("it did not follow the schema; use --no-tools, or another model")
            steps.append(_Step(written["job"], str(written.get("words", ""))))
            written = written.get("then")
        if not steps:
            raise Rejected("it named no job")
        return steps

    hints = [*offer.hints, *(f"tool {name}: {about}" for name, about in offer.tools.items())]
    gist = _gist(request)
    values = {"request": "".join(f"({hint})\n" for hint in hints) + gist}
    similar = known_requests.most_like(gist, names)
    examples = [{"request": example.request, "reply": {"job": example.reply}} for example in similar]
    schema = _schema(names, most_parts, is_first=True)
    return Question(_wording(), values, as_steps, schema=schema, max_tokens=160, more_examples=examples)


def _schema(names: Sequence[str], most_parts: int, *, is_first: bool) -> Json:
    """Describe a step of the plan, which may have the next one nested under `then`."""
    properties = {"job": one_of(*names)}
    if not is_first:
        properties = {"words": words_up_to(_LONGEST_QUOTE), **properties}
    required = list(properties)
    if most_parts > 1:
        properties["then"] = _schema(names, most_parts - 1, is_first=False)
    return record_of(**properties) | {"required": required}


@cache
def _wording() -> Json:
    """Build the plan's prompt from every job's file.

    It is the same whatever is on offer, so that the engine's cache holds it. Only the schema narrows the choice.
    """
    own = prompts_of("plan")["tasks"]
    tables = _plan_tables()
    listed = "\n".join(f"{name}: {table['about']}" for name, table in tables.items())
    # A model leans to the job of the examples that it saw last, so each job's are spread among the others'.
    ranked = [
        (rank, {"request": request, "reply": {"job": name}})
        for name, table in tables.items()
        for rank, request in enumerate(table["examples"])
    ]
    examples = [example for _, example in sorted(ranked, key=lambda pair: pair[0])]
    gap = len(examples) // len(own["examples"])
    for number, example in enumerate(own["examples"], 1):
        examples.insert(number * (gap + 1) - 1, example)
    return {"system": own["system"].format(jobs=listed), "question": "{request}", "examples": examples}


def _plan_tables() -> dict[str, Json]:
    """Return what the plan knows of each job, and of the choices that are not jobs."""
    others: dict[str, Json] = prompts_of("plan")["tasks"]["others"]
    return {job.name: prompts_of(job.name)["plan"] for job in JOBS} | others


def _gist(request: str) -> str:
    """Return the request without the middle of each long paragraph. That is pasted text, and reading it is slow."""
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n", request.strip()):
        lines = paragraph.split("\n")
        is_a_list = all(re.match(r"\s*(?:[-*]|\d+[.)]) ", line) for line in lines[1:])
        if len(lines) > 3 * _LINES_AT_EACH_END and not is_a_list:
            lines = [*lines[:_LINES_AT_EACH_END], "…", *lines[-_LINES_AT_EACH_END:]]
        paragraphs.append("\n".join(map(_without_long_runs, lines)))
    return "\n\n".join(paragraphs)


def _without_long_runs(line: str) -> str:
    """Shorten each very long word, which can only be minified or encoded data."""
    return re.sub(r"(\S{60})\S{40,}", r"\1…", line)


def _cut(request: str, steps: Sequence[_Step]) -> list[Task]:
    """Cut the request where each later step's quotation begins. A step that quotes nothing in it was made up."""
    starts, jobs = [0], [steps[0].job]
    for step in steps[1:]:
        start = _start_of(step.words, request, starts[-1])
        if start is not None:
            starts.append(start)
            jobs.append(step.job)
    ends = [*starts[1:], len(request)]
    tasks = [Task(job, request[start:end].strip(" ,;\n")) for job, start, end in zip(jobs, starts, ends, strict=True)]
    return _without_small_talk(tasks)


def _start_of(quotation: str, request: str, after: int) -> int | None:
    """Find where `quotation` begins in `request`, at least a word past `after`. Its first two words will do."""
    words = quotation.strip(" .?!").split()
    for count in range(len(words), min(len(words), 2) - 1, -1):
        opening = r"\s+".join(map(re.escape, words[:count]))
        found = re.compile(rf"(?<=[\s,;]){opening}(?!\w)", re.IGNORECASE).search(request, after + 1)
        if count and found and request[after : found.start()].strip():
            return found.start()
    return None


def _without_small_talk(tasks: list[Task]) -> list[Task]:
    """Join a greeting or a thank-you to the task beside it, since it needs no job of its own."""
    kept: list[Task] = []
    waiting = ""
    for task in tasks:
        if task.job == CHAT and len(tasks) > 1 and len(task.words.split()) <= 3:
            waiting = f"{waiting} {task.words}".strip()
        else:
            kept.append(Task(task.job, f"{waiting} {task.words}".strip()))
            waiting = ""
    if not kept:
        return [Task(CHAT, waiting)]
    if waiting:
        kept[-1] = Task(kept[-1].job, f"{kept[-1].words} {waiting}")
    return kept
