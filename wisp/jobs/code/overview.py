"""The job `overview`: a question on the project as a whole, answered from its README, its manifest and its map.

The model says what is asked. It writes only the sentences on the project's purpose; all else is the files' own text.
"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.errors import WispError
from wisp.base.text import counted, shorten
from wisp.jobs.asking import Question, Rejected, prompts_of, sure_reply
from wisp.jobs.code.definition_ranking import is_declaration_only
from wisp.jobs.code.edit_plan import combine
from wisp.jobs.code.prose import as_sentences, unfounded
from wisp.jobs.code.subjects import any_of, map_of, place_at, place_of
from wisp.jobs.context import JobContext
from wisp.jobs.job import AnotherJob
from wisp.journal.outcomes import Done, Finding, NotDone, Outcome, Place, Prose, Task, Unsure
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, SourceFile
from wisp.workspace.definitions import is_a_fence
from wisp.workspace.files import first_files, is_aside, is_test, outline
from wisp.workspace.manifest import MANIFESTS, entries_of
from wisp.workspace.text_file import text_blocks
from wisp.workspace.usual_check import usual_check

_MARKUP = re.compile(r"!?\[!\[.*?\)\]\(.*?\)|!\[.*?\]\(.*?\)|(?<=\])(?:\(.*?\)|\[.*?\])|<[^>]*>|[\[\]*`]")
_NOT_PROSE = re.compile(r"\s{4}|\s*(?:[#=~^|:<]|\[?!\[|\.\. |-{3}|\[.*\]: |[-*] \[)")
_README_CHARACTERS = 800
_MAIN_FILES, _NAMES_OF_A_FILE = 4, 4
_QUOTED_LINES = 14
_MOST_TOPICS = 3
# Where a fact stands if no manifest gives it: the start of a file's name, a heading of the README, or a definition.
_DEFINITIONS = {"version": "__version__", "entry point": "main"}
_FILES = {
    "licence": "licen[cs]e|copying",
    "dependencies": r"requirements\.",
    "version": "version$",
    "authors": "authors",
}
_HEADINGS = {
    "installing": "install|build|set ?up|getting started",
    "usage": "usage|example|quick ?start|getting started",
    "licence": "licen[cs]e",
    "language version": "requirements|prerequisites|compatib",
}


@frozen
class _Sources:
    """The files at the top of a project in which it speaks of itself, each with the start of its text."""

    texts: dict[str, str]
    readme: SourceFile | None

    @classmethod
    def read(cls, context: JobContext) -> "_Sources":
        """It blocks."""
        wanted = re.compile("|".join(["readme", *_FILES.values()]), re.IGNORECASE)
        texts = {}
        for name in first_files(context.directory):
            if "/" not in name and (name in MANIFESTS or wanted.match(name)) and context.may_read(name):
                with suppress(OSError, WispError):
                    texts[name] = next(text_blocks(context.directory / name), (1, ""))[1]
        readmes = [name for name in texts if Path(name).stem.lower() == "readme"]
        return cls(texts, SourceFile.of(readmes[0], texts[readmes[0]]) if readmes else None)

    @property
    def manifests(self) -> list[str]:
        return [name for name in MANIFESTS if name in self.texts]


async def run(task: Task, context: JobContext) -> Outcome:
    code = await map_of(context)
    sources = await trio.to_thread.run_sync(_Sources.read, context)
    topics = [topic for topic in await _topics_of(task, context) if topic != "something else"]
    if not topics:
        raise AnotherJob("explain")
    outcomes = [await _answer(topic, task, sources, code, context) for topic in topics]
    answered = [outcome for outcome in outcomes if not isinstance(outcome, NotDone)]
    if len(outcomes) == 1 or not answered:
        return outcomes[0]
    # Each summary becomes a finding, so that it stays beside its own places.
    parts = [evolve(one, summary="", findings=(*_summary_of(one), *one.findings)) for one in answered]
    return combine(parts, [outcome.summary for outcome in outcomes if isinstance(outcome, NotDone)])


def _summary_of(outcome: Outcome) -> list[Prose]:
    return [Prose(outcome.summary, by_wisp=True)] if outcome.summary else []


async def _topics_of(task: Task, context: JobContext) -> list[str]:
    """Ask the model which of the prompt's topics the question has. There may be several."""
    options: list[str] = prompts_of("overview")["topic"]["options"]

    async def as_topics(reply: str) -> list[str]:
        topics = list(dict.fromkeys(reply.strip().split(", ")))
        if not set(topics) <= set(options):
            raise Rejected(f"choose among: {', '.join(options)}")
        return topics

    pattern = f"{any_of(options)}(?:, {any_of(options)}){{0,{_MOST_TOPICS - 1}}}"
    values = {"words": task.in_full}
    question = Question("overview.topic", values, as_topics, pattern=pattern, stop="\n", max_tokens=30)
    topics = await context.ask(question)
    if topics == ["usage"] and sure_reply("overview.topic", task.in_full) == "purpose":  # It often confuses the two.
        return ["purpose"]
    return topics


async def _answer(topic: str, task: Task, sources: _Sources, code: CodeMap, context: JobContext) -> Outcome:
    if topic == "purpose":
        return await _purpose(task, sources, code, context)
    if topic == "layout":
        return await trio.to_thread.run_sync(_layout, code)
    if topic == "testing":
        line = await trio.to_thread.run_sync(usual_check, context.directory)
        if not line:
            return NotDone("wisp found no tests here, and no command for them")
        return Done(f"The tests run with `{line}`.", checked="the manifest and the files of tests; it was not run")
    return await trio.to_thread.run_sync(_fact, topic, sources, code)


async def _purpose(task: Task, sources: _Sources, code: CodeMap, context: JobContext) -> Outcome:
    main = await trio.to_thread.run_sync(_main_files, code)
    files = await trio.to_thread.run_sync(outline, context.directory)
    said = [place for place in (_description(sources), sources.readme and _opening(sources.readme)) if place]
    if not said and not main:
        return NotDone("this folder has no README and no source code", (Prose(files, by_wisp=True),))
    layout = _size_and_files(main, code)
    context.found(*said, *layout)

    parts = [f"{place.path}: {' '.join(place.lines)}" for place in said]
    parts += [f"{file.path} defines {', '.join(_main_names(file))}" for file in main]
    material = "\n".join([*parts, f"Files: {files}"])
    question = Question(
        "overview.answer",
        {"material": material, "words": task.in_full},
        as_sentences,
        stop="\n\n",
        max_tokens=90,
        may_be_cut=True,
        takes_instructions=True,
    )
    answer = await context.ask(question)

    quoted = [Place(place.path, place.line, (shorten(place.lines[0], 200),)) for place in said]
    findings = (Prose(answer), *quoted, *layout)
    if doubt := unfounded(answer, material):
        return Unsure("", findings, doubt=doubt)
    if not said:
        return Unsure("", findings, doubt="the project has no README, so this goes by its names alone")
    read = ", ".join(place.path for place in said)
    return Done("", findings, checked=f"the model's words on {read} and the map of the code")


def _layout(code: CodeMap) -> Outcome:
    folders = Prose(f"At the top: {outline(code.top)}", by_wisp=True)
    return Done("", (*_size_and_files(_main_files(code), code), folders), checked="the map of the code")


def _fact(fact: str, sources: _Sources, code: CodeMap) -> Outcome:
    """Look in the manifests, and then wherever else projects keep such a fact. It blocks."""
    entries = {name: entries_of(name, sources.texts[name]).get(fact) for name in sources.manifests}
    for name, entry in entries.items():
        if entry and entry.values and entry.values[0] not in sources.texts:  # It may only name a file.
            summary = f"{fact.capitalize()}: {mask_secrets(shorten(', '.join(entry.values), 1200))}"
            return Done(summary, (Place(name, entry.line),), checked=name)
    place = _in_a_classifier(fact, sources) or _in_a_file(fact, sources) or _in_the_readme(fact, sources.readme)
    if fact in _DEFINITIONS:
        found = [one for one in code.named(_DEFINITIONS[fact]) if not is_test(one.file.path)]
        place = place or next((place_of(one) for one in found if not is_aside(one.file.path)), None)
    if place:
        # An example or a command means little to someone who does not know yet what the project is.
        description = _description(sources) if fact in ("usage", "installing") else None
        return Done("", (description, place) if description else (place,), checked=place.path)

    searched = " or ".join(sources.texts) or "any file at the top of the project"
    if fact == "dependencies" and entries and all(entry is None or entry.is_known for entry in entries.values()):
        return Done(f"It needs no other package to run: none is listed in {' or '.join(entries)}.", checked=searched)
    return NotDone(f"wisp found nothing on the {fact} in {searched}")


def _in_a_classifier(fact: str, sources: _Sources) -> Place | None:
    """Find the licence among a Python package's classifiers. The text of a licence often does not give its name."""
    if fact != "licence":
        return None
    for name in sources.manifests:
        for number, line in enumerate(sources.texts[name].splitlines(), 1):
            if "License :: " in line:
                return Place(name, number, (line.strip(" \t\"',"),))
    return None


def _in_a_file(fact: str, sources: _Sources) -> Place | None:
    for name, text in sources.texts.items():
        if fact in _FILES and re.match(_FILES[fact], name, re.IGNORECASE) and text.strip():
            lines = mask_secrets(text.rstrip()).splitlines()
            return Place(name, 1, tuple(lines[: 3 if fact == "licence" else _QUOTED_LINES]))
    return None


def _in_the_readme(fact: str, readme: SourceFile | None) -> Place | None:
    if not readme or fact not in _HEADINGS:
        return None
    for section in readme.definitions:
        if re.search(_HEADINGS[fact], section.name, re.IGNORECASE):
            return place_at(readme, section.first, min(_QUOTED_LINES, max(6, section.last - section.first + 1)))
    return None


def _description(sources: _Sources) -> Place | None:
    for name in sources.manifests:
        with suppress(WispError):  # The README can still say what the project is.
            entry = entries_of(name, sources.texts[name]).get("description")
            if entry and entry.values:
                return Place(name, entry.line, (mask_secrets(" ".join(entry.values)),))
    return None


def _opening(readme: SourceFile) -> Place | None:
    """Return the first paragraphs of prose, without headings, badges and code."""
    paragraphs: dict[int, str] = {}
    start, is_fenced = 0, False
    for number, line in enumerate(readme.lines, 1):
        if is_a_fence(line):
            is_fenced = not is_fenced
        words = _MARKUP.sub("", line).strip()
        if is_fenced or not words or _NOT_PROSE.match(line):
            start = 0
            continue
        start = start or number
        paragraphs[start] = f"{paragraphs.get(start, '')} {words}".strip()
    kept: dict[int, str] = {}
    room = _README_CHARACTERS
    for number, paragraph in paragraphs.items():
        if len(paragraph.split()) >= 5 and room > 80:
            kept[number] = mask_secrets(shorten(paragraph, room))
            room -= len(paragraph)
    return Place(readme.path, min(kept), tuple(kept.values())) if kept else None


def _main_files(code: CodeMap) -> list[SourceFile]:
    """Return the files with the most in them, and that the most other files import."""
    own = [file for file in code.files.values() if _main_names(file) and not is_test(file.path)]
    own = [file for file in own if not is_aside(file.path) and not is_declaration_only(file.path)] or own
    return sorted(own, key=lambda file: -len(file.lines) * (3 + len(code.importers_of(file.path))))[:_MAIN_FILES]


def _main_names(file: SourceFile) -> list[str]:
    """Return the names of its longest public functions and types."""
    public = [one for one in file.definitions if one.kind in ("function", "type") and not one.name.startswith("_")]
    public = [one for one in public if not one.owner] or public
    longest = sorted(public, key=lambda one: one.top - one.last)
    return list(dict.fromkeys(one.name for one in longest))[:_NAMES_OF_A_FILE]


def _size_and_files(main: list[SourceFile], code: CodeMap) -> list[Finding]:
    if not main:
        return []
    lines = Counter[str]()
    for file in code.files.values():
        if not is_test(file.path):
            lines[file.language.name if file.language else Path(file.path).suffix] += file.text.count("\n")
    languages = ", ".join(f"{counted(count, 'line')} of {name}" for name, count in lines.most_common(3))
    tests = sum(map(is_test, code.files))
    size = Prose(f"It has {languages}, and {counted(tests, 'file')} of tests. Its main files:", by_wisp=True)
    return [size, *(Place(file.path, label=", ".join(_main_names(file))) for file in main)]
