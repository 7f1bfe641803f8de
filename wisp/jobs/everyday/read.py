"""Answer from the files that a request names, or from the text that was piped in.

Short text is read whole. Of a long one the model gets the lines that have the question's words.
"""

import re

import trio
from attrs import frozen

from wisp.base.text import counted, shorten
from wisp.jobs.asking import Question, as_text
from wisp.jobs.context import JobContext
from wisp.jobs.evidence import Line, lines_of_file, weigh_answer
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, NotDone, Outcome, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.files import files_named
from wisp.workspace.search import best_lines
from wisp.workspace.tables.schema import is_log_name
from wisp.workspace.terms import Term, terms_of

_PIPED = "the input"
_MOST_FILES = 3
_WHOLE_CHARACTERS = 4000
_EXCERPT_CHARACTERS = 2400
_LONGEST_LINE = 400
_MOST_MATCHES = 5
_AROUND_A_MATCH = (0, 1, -1, 2, 3, -2)
_NOT_THERE = "NOT THERE"


@frozen
class _Text:
    """A file or the piped input. `shown` are the indexes of the lines that the model gets."""

    name: str
    lines: list[str]
    shown: list[int]

    @property
    def is_whole(self) -> bool:
        return len(self.shown) == len(self.lines) and sum(map(len, self.lines)) <= _WHOLE_CHARACTERS

    def line_at(self, index: int) -> str:
        if self.is_whole:
            return self.lines[index]
        return shorten(self.lines[index], _LONGEST_LINE)

    def for_model(self) -> str:
        rows, previous = [], -1
        for index in self.shown:
            if index != previous + 1:
                rows.append("…")
            rows.append(self.line_at(index))
            previous = index
        body = mask_secrets("\n".join(rows))
        return f"{self.name}:\n```\n{body}\n```"

    def evidence(self) -> list[Line]:
        masked = mask_secrets("\n".join(map(self.line_at, self.shown))).split("\n")
        texts = [""] * (self.shown[-1] + 1)
        for index, text in zip(self.shown, masked, strict=False):
            texts[index] = text
        first = self.shown[0]
        return [line for line in lines_of_file(self.name, first + 1, texts[first:]) if line.text.strip()]


async def run(task: Task, context: JobContext) -> Outcome:
    contents = await _contents(task, context)
    if not contents:
        return NotDone("the request names no file that exists", remedy="give the file's path, or pipe the text in")
    if not any(content.strip() for content in contents.values()):
        return Done(f"There is nothing in {' or '.join(contents)}.", checked="it is empty")
    texts = await trio.to_thread.run_sync(_texts, contents, task.in_full)
    if any(is_log_name(text.name) and not text.is_whole for text in texts):  # A few of its lines would mislead.
        raise AnotherJob("log")
    extent = ", ".join(map(_extent, texts))
    await context.step(f"reading {extent}")
    material = "\n\n".join(text.for_model() for text in texts)
    answer = await context.ask(
        Question(
            "read.answer", {"text": material, "words": task.in_full}, as_text, max_tokens=600, takes_instructions=True
        )
    )
    if _NOT_THERE in answer:
        return Unsure(f"The model found no answer in {extent}.", doubt="a small model can miss one")

    lines = [line for text in texts for line in text.evidence()]
    weighed = await trio.to_thread.run_sync(weigh_answer, answer, task.in_full, lines)
    if weighed.doubt:
        return Unsure("", (Prose(answer),), doubt=weighed.doubt.replace("no result", "no line that was read"))
    places = [line.place for line in weighed.lines if line.place and line.place.path != _PIPED]
    if not all(text.is_whole for text in texts) and not weighed.lines:
        return Unsure("", (Prose(answer),), doubt=f"the model read only {extent}")
    return Done("", (Prose(answer), *places), checked=f"the answer's figures against {extent}")


async def _contents(task: Task, context: JobContext) -> dict[str, str]:
    """Return the text of each thing that the request is about, by its name."""
    contents = {}
    if context.input.strip():
        contents[_PIPED] = context.input
    named = await trio.to_thread.run_sync(files_named, task.words, context.directory)
    paths = [path for path, exists in named.items() if exists]
    if not paths and not contents:
        paths = [place.path for place in task.about[:1]]
    for path in paths[:_MOST_FILES]:
        contents[path] = await context.read(path)
    return contents


def _texts(contents: dict[str, str], question: str) -> list[_Text]:
    texts = []
    for name, content in contents.items():
        lines = content.replace("\r\n", "\n").rstrip("\n").split("\n")
        if len(content) <= _WHOLE_CHARACTERS // len(contents):
            shown = list(range(len(lines)))
        else:
            shown = _excerpt(lines, _terms_sought(question, name), _EXCERPT_CHARACTERS // len(contents))
        texts.append(_Text(name, lines, shown))
    return texts


def _terms_sought(question: str, name: str) -> list[Term]:
    """Make search terms of the question's words, except for those that only name the text."""
    in_name = re.findall(r"\w+", name.casefold())
    words = [word for word in re.findall(r"\w+", question) if word.casefold() not in in_name]
    return terms_of(" ".join(words))


def _excerpt(lines: list[str], terms: list[Term], room: int) -> list[int]:
    """Pick the best matches with the lines around them, and then the start of the text, as far as there is room."""
    matches = best_lines(terms, "\n".join(lines), _MOST_MATCHES)
    around = [index + offset for index in matches for offset in _AROUND_A_MATCH]
    shown: list[int] = []
    for index in dict.fromkeys([*around, *range(min(len(lines), room))]):
        if 0 <= index < len(lines):
            room -= min(len(lines[index]), _LONGEST_LINE) + 1
            if room < 0:
                break
            shown.append(index)
    return sorted(shown)


def _extent(text: _Text) -> str:
    if text.is_whole:
        return text.name
    return f"{len(text.shown)} of the {counted(len(text.lines), 'line')} of {text.name}"
