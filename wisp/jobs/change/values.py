"""Changing a default or a setting: one value on one line, and each place where the documents give it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.text import counted
from wisp.jobs.asking import NoAnswer, Question, Rejected
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.drafts import Draft, sound_draft
from wisp.jobs.change.nearest_tests import Tests, breaks_tests, joined, keep, tests_passed
from wisp.jobs.change.targets import Entry, Survey, is_document, pick, ranked
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, Outcome, Place, Unsure
from wisp.journal.results import FileChange
from wisp.workspace.code_map import SourceFile
from wisp.workspace.definitions import is_source
from wisp.workspace.terms import parts_of
from wisp.workspace.text_file import as_shown, indent_of

_SAMPLES = 3
_LONGEST_LINE = 300
_LINES_OF_CONTEXT = 3
_MOST_MENTIONS = 8
_SWITCHES = r"true|false|True|False|None|null|nil"
_NUMBER = r"-?\d[\w.]*+"
_SUM = rf"{_NUMBER}(?: *+(?:\*\*|<<|[-+*/]) *+{_NUMBER})*+"
_LITERAL = rf"""\({_SUM}\)|{_SUM}|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?:{_SWITCHES})\b"""
_NAME = r"(?<![\w$-])(?P<name>[A-Za-z_$][\w$-]*+)"
_IN_CODE = re.compile(
    rf"""(?:#define +(?=\w+ )|)(?:{_NAME}["']?(?: *+:[\w\[\]|.,& ]+?=| *+(?::=|=|:)|(?<=[A-Z\d]) ) *+)"""
    rf"(?P<value>{_LITERAL})(?= *+(?:[,;)}}]|#|//|/\*|$))"
)
_IN_SETTINGS = re.compile(
    r"""\s*+(?:export |ENV |ARG |- )?["']?(?P<name>[A-Za-z_][\w.-]*+)["']?(?: *+[?:]?= *+|: ++| ++)"""
    rf"(?P<value>(?:{_LITERAL})(?=,?\s*+(?:#|$))|[^\s#{{\[|>=](?:(?! #).)*+(?<!\s))"
)
_SECTION = re.compile(r"\s*+\[+([\w. -]+)\]")


@frozen
class Setting:
    """A name with a value, which stands in the line from the column `start`."""

    file: SourceFile
    line: int
    name: str
    value: str
    start: int

    @property
    def text(self) -> str:
        return self.file.lines[self.line - 1]

    @property
    def place(self) -> Place:
        return Place(self.file.path, self.line, (as_shown(self.text),))

    def with_value(self, value: str) -> str:
        return self.text[: self.start] + value + self.text[self.start + len(self.value) :]


@frozen
class NewValue:
    """A value that has been changed, without its quotes."""

    name: str
    old: str
    new: str


def _values_in(line: str, path: str) -> list[re.Match[str]]:
    if len(line) > _LONGEST_LINE or line.lstrip().startswith(("//", "# ", "* ", ">>>", ";")):
        return []
    if not is_source(Path(path)) and (found := _IN_SETTINGS.match(line)):
        return [found]
    return list(_IN_CODE.finditer(line))


def _settings_in(file: SourceFile) -> Iterator[Setting]:
    for number, line in enumerate(file.lines, 1):
        for found in _values_in(line, file.path):
            yield Setting(file, number, found["name"], found["value"], found.start("value"))


def _owner_of(setting: Setting) -> str:
    """The definition, the section or the key that the setting is under."""
    if is_source(Path(setting.file.path)):
        definition = setting.file.definition_at(setting.line)
        return definition.full_name if definition and definition.name != setting.name else ""
    for line in reversed(setting.file.lines[: setting.line - 1]):
        if section := _SECTION.match(line):
            return section[1]
        if line.strip() and len(indent_of(line)) < len(indent_of(setting.text)):
            return line.strip(" \t\"':{-")
    return ""


def likely_settings(survey: Survey) -> list[Setting]:
    """Those that the request most likely means. It blocks."""
    request = survey.request
    files = survey.candidates(lambda path: not is_document(path))
    files = [file for file in files if request.files or any(stem in file.text.lower() for stem in request.stems)]
    settings = [setting for file in files for setting in _settings_in(file)]
    named = [each for each in settings if each.name in request.names and survey.weight_of(each.file.path) >= 1]

    def entry_of(setting: Setting) -> Entry:
        above = setting.file.lines[max(0, setting.line - 1 - _LINES_OF_CONTEXT) : setting.line - 1]
        # The lines above say what a value is for, as in an option's `default=30`, unless they set other values.
        context = [line for line in above if not _values_in(line, setting.file.path)]
        text = " ".join([setting.file.path, _owner_of(setting), *context, setting.text])
        return Entry(setting.name, text, survey.weight_of(setting.file.path))

    recent = {(place.path, place.line) for place in survey.recent}
    cited = [each for each in settings if (each.file.path, each.line) in recent]
    return list(dict.fromkeys([*ranked(named or settings, entry_of, request), *([] if named else cited)]))


async def choose_setting(survey: Survey, context: WritingContext) -> Setting | None:
    settings = await trio.to_thread.run_sync(likely_settings, survey)
    options: dict[str, tuple[Setting, str]] = {}
    for setting in settings:
        label = f"{'.'.join(filter(None, [_owner_of(setting), setting.name]))} in {setting.file.path}"
        if label in options:
            label += f":{setting.line}"
        options[label] = setting, as_shown(setting.text)
    is_plain = all(_is_plainly_meant(setting, survey) for setting in settings)
    chosen = await pick(options, survey.request, context, one_will_do=is_plain)
    if chosen and chosen.file.path in survey.request.files and not _is_plainly_meant(chosen, survey):
        return None  # The file may well lack the setting, which is then a line to add.
    return chosen


def _is_plainly_meant(setting: Setting, survey: Survey) -> bool:
    """Whether the request has the main word of its name, the last or the longest, or an answer has cited it."""
    parts = parts_of(setting.name) or [setting.name]
    if stems_in(f"{parts[-1]} {max(parts, key=len)}") & survey.request.stems or setting.name in survey.request.words:
        return True
    return any((place.path, place.line) == (setting.file.path, setting.line) for place in survey.recent)


async def change_value(chosen: Setting, survey: Survey, context: WritingContext) -> Outcome:
    """Change the setting, and any other in its file that the request names and gives a value."""
    request, file = survey.request, chosen.file
    await context.step(f"changing {chosen.name} in {file.path}")
    value, votes = await _ask_for_value(chosen, request, context)
    values = {chosen: value}
    for other in await trio.to_thread.run_sync(_also_named, chosen, request):
        try:
            other_value, other_votes = await _ask_for_value(other, request, context)
        except NoAnswer:
            continue
        if other_votes == _SAMPLES and other_value != value and request.dictates(other_value):
            values[other] = other_value
    lines = list(file.lines)
    for setting, new in values.items():
        lines[setting.line - 1] = setting.with_value(new)
    draft = await trio.to_thread.run_sync(sound_draft, file, lines)

    tests = await Tests.near(file.path, chosen.name, survey, context)
    result = await tests.try_out(draft)
    if result.broken:
        return await trio.to_thread.run_sync(breaks_tests, draft, result, context.directory)
    await keep(draft, context)

    summary = " ".join(f"`{each.name}` was {as_shown(each.value)} and is now {new}." for each, new in values.items())
    if missing := request.missing_from(line for changed in draft.changed_lines for line in changed):
        return Unsure(summary, doubt=f"the request has {missing[0]}, and the change does not")
    if not _is_the_requests(chosen.value, value, request) or 2 * votes < _SAMPLES:
        return Unsure(summary, doubt="the new value is the model's reading of the request")
    if not _is_plainly_meant(chosen, survey):
        return Unsure(summary, doubt=f"the request does not name `{chosen.name}`")
    if twins := await trio.to_thread.run_sync(_twins_of, chosen, survey):
        return Unsure(summary, twins, doubt=f"`{chosen.name}` has the old value in these places too")
    return Done(summary, checked=joined(["the value is the request's", tests_passed(result)]))


def _also_named(chosen: Setting, request: Request) -> list[Setting]:
    """The file's other settings whose names the request has, if each stands there once."""
    others = [each for each in _settings_in(chosen.file) if each.line != chosen.line and each.name != chosen.name]
    counts = Counter(each.name for each in others)
    named = [each for each in others if counts[each.name] == 1 and stems_in(each.name) <= request.stems]
    if is_source(Path(chosen.file.path)):
        named = [each for each in named if _owner_of(each) == _owner_of(chosen)]
    return [each for each in named if not stems_in(each.name) <= stems_in(chosen.name)]


def _twins_of(chosen: Setting, survey: Survey) -> tuple[Place, ...]:
    """Where else the project gives the same name the same value, unless the request said where to change it."""
    if chosen.file.path in survey.request.files:
        return ()
    files = [file for file in survey.files.values() if chosen.name in file.text and not is_document(file.path)]
    settings = (each for file in files if survey.weight_of(file.path) >= 1 for each in _settings_in(file))
    twins = [each for each in settings if (each.name, each.value) == (chosen.name, chosen.value) and each != chosen]
    owner = _owner_of(chosen).rpartition(".")[2]
    if owner and survey.request.has_word(owner):
        return ()
    return tuple(each.place for each in twins[:_MOST_MENTIONS])


async def _ask_for_value(setting: Setting, request: Request, context: WritingContext) -> tuple[str, int]:
    """The value that most samples give the setting, and how many do. Raises `NoAnswer`."""
    shown = as_shown(setting.text)
    margin = len(indent_of(shown))

    async def check(reply: str) -> str:
        found = [each for each in _values_in(reply.strip(), setting.file.path) if each["name"] == setting.name]
        if not found:
            raise Rejected("it gives no plain value")
        value = _in_the_form_of(setting.value, found[0]["value"])
        if value == setting.value:
            raise Rejected(f"it leaves {setting.name} at {setting.value}")
        return value

    background = f"{request.material}\n\n" if request.material else ""
    values = {"line": shown.strip(), "words": request.words, "background": background}
    begin = shown[margin : setting.start].rstrip()
    question = Question("change.value", values, check, begin=begin, stop="\n", samples=_SAMPLES, max_tokens=120)
    votes = Counter(await context.ask_all(question))
    return max(votes.items(), key=lambda item: (_is_the_requests(setting.value, item[0], request), item[1]))


def _in_the_form_of(old: str, new: str) -> str:
    """`new` with the old value's quotes, or like that without any."""
    inner = _unquoted(new)
    if _unquoted(old) != old and old[0] not in inner and not re.fullmatch(_SWITCHES, new):
        return f"{old[0]}{inner}{old[0]}"
    if re.fullmatch(_NUMBER, old) and re.fullmatch(_NUMBER, inner):
        return inner
    return new


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return value[1:-1]
    return value


def _is_the_requests(old: str, new: str, request: Request) -> bool:
    """Whether all that is new in the value is in the request. A switch has only one other value to take."""
    if {old.lower(), new.lower()} in ({"true", "false"}, {"on", "off"}, {"yes", "no"}):
        return True
    kept = set(re.findall(r"\w+", old))
    return request.dictates(" ".join(word for word in re.findall(r"\w+", new) if word not in kept))


def new_values(changes: Sequence[FileChange]) -> list[NewValue]:
    """The values that these edits changed, outside the documents."""
    found = []
    for change in (each for each in changes if not is_document(each.path)):
        old, new = (
            {each["name"]: _unquoted(each["value"]) for line in lines for each in _values_in(line, change.path)}
            for lines in (change.removed, change.added)
        )
        found += [NewValue(name, value, new[name]) for name, value in old.items() if new.get(name, value) != value]
    return found


def documented(values: Sequence[NewValue], survey: Survey) -> tuple[list[Draft], list[Place]]:
    """Drafts of the documents that give an old value, and the lines that they change. It blocks.

    A number counts only in a paragraph that has the setting's name, as code or in words.
    """
    drafts, places = [], []
    for file in survey.candidates(is_document):
        lines = list(file.lines)
        for value in values:
            old, new = _differing_parts(value)
            pattern = _as_written(old)
            for index, line in enumerate(file.lines):
                if pattern.search(line) and _is_about(value, file, index):
                    lines[index] = pattern.sub(new.replace("\\", "\\\\"), lines[index])
                    places.append(Place(file.path, index + 1, (as_shown(line),)))
        if lines != file.lines:
            drafts.append(Draft(file.path, file.text, "\n".join(lines)))
    return drafts, places


def _differing_parts(value: NewValue) -> tuple[str, str]:
    """A document gives `(32 * 1024)` as 32, and any other value whole."""
    old, new = (re.findall(r"\w+", each) for each in (value.old, value.new))
    if re.fullmatch(rf"\(?{_SUM}\)?", value.old) and " " in value.old and len(old) == len(new):
        return next((pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]), (value.old, value.new))
    return value.old, value.new


def _as_written(value: str) -> re.Pattern[str]:
    """A value by itself, and a whole number also with commas."""
    forms = [value, f"{int(value):,}"] if value.isdecimal() else [value]
    return re.compile(rf"(?<![\w.,-])(?:{'|'.join(map(re.escape, forms))})(?![\w-]|[.,]\d)")


def _is_about(value: NewValue, file: SourceFile, index: int) -> bool:
    """Whether a line that has the old value speaks of the setting. A sentence may go on from the line beside it."""
    line = file.lines[index]
    if not value.old or (re.fullmatch(_SWITCHES, value.old) and "default" not in line.lower()):
        return False  # An example that turns a switch on is right whatever its default.
    stands_alone = line.lstrip().startswith(("|", "- ", "* ")) or _IN_CODE.search(line)
    near = [line] if stands_alone else file.lines[max(0, index - 1) : index + 2]
    return stems_in(value.name) <= stems_in(" ".join(near))


async def update_documents(values: Sequence[NewValue], survey: Survey, context: WritingContext) -> Outcome | None:
    """Put the new values in the documents. None if they give none of the old ones."""
    drafts, places = await trio.to_thread.run_sync(documented, values, survey)
    for draft in drafts:
        await keep(draft, context)
    if not drafts:
        return None
    return Done("", checked=f"the documents gave the old value in {counted(len(places), 'line')}")


async def with_stale_documents(outcome: Outcome, survey: Survey, context: WritingContext) -> Outcome:
    """The outcome, with the lines of the documents that the change has put out of date."""
    _, places = await trio.to_thread.run_sync(documented, new_values(context.changes), survey)
    stale = [evolve(place, label="still gives the old value") for place in places[:_MOST_MENTIONS]]
    return evolve(outcome, findings=(*outcome.findings, *stale))
