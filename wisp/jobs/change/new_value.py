"""Giving a default or a setting another value. The model only writes the value, and code puts it in the line."""

import math
import re
from collections import Counter, defaultdict

import trio

from wisp.jobs.asking import NoAnswer, Question, Rejected
from wisp.jobs.change.change_request import Request, stems_in
from wisp.jobs.change.drafts import Draft, sound_draft
from wisp.jobs.change.nearest_tests import NearestTests, TestResult, breaks_tests, joined, keep, suggestion
from wisp.jobs.change.old_values import NewValue, updated_tests
from wisp.jobs.change.project_survey import Survey, is_document
from wisp.jobs.change.setting_lines import NUMBER, STRING, SWITCH, Setting, settings_in, unquoted, values_in
from wisp.jobs.change.shortlist import Entry, pick, shortlist
from wisp.jobs.context import WritingContext
from wisp.journal.outcomes import Done, NotDone, Outcome, Place, Unsure
from wisp.workspace.code_map import whole_word
from wisp.workspace.terms import parts_of
from wisp.workspace.text_file import as_shown, indent_of

_SAMPLES = 3
_MOST_TOKENS = 120
_LINES_OF_CONTEXT = 3
_MOST_LISTED = 8
_VALUES_OF_A_FIELD = 3
_NAME_OF_SEVERAL_WORDS = re.compile(r"\w+(?:[-_]\w+)+|[a-z]+[A-Z]\w*")
_NO_VALUES = ("None", "null", "nil")
_OPPOSITES = ({"true", "false"}, {"on", "off"}, {"yes", "no"})
# Whole numbers that are multiplied, as in `(32 * 1024lu)`, or just one.
_PRODUCT = re.compile(r"\(?\d+[uUlL]*(?: *\* *\d+[uUlL]*)*\)?")


async def choose_setting(survey: Survey, context: WritingContext) -> Setting | None:
    """Return the setting that the request means, or `None` if it means none that exists."""
    settings = await trio.to_thread.run_sync(_likely_settings, survey)
    fitting = [each for each in settings if _is_plainly_meant(each, survey) or _is_described(each, survey.request)]
    settings = fitting or settings
    # A parameter's `None` only stands for the default that is given elsewhere.
    given = {each.name for each in settings if each.value not in _NO_VALUES}
    settings = [each for each in settings if each.value not in _NO_VALUES or each.name not in given]
    options: dict[str, tuple[Setting, str]] = {}
    for setting in settings:
        name = f"{setting.owner}.{setting.title}" if setting.owner else setting.title
        label = f"{name} in {setting.file.path}"
        if label in options:
            label += f":{setting.line}"
        options[label] = setting, as_shown(f"{setting.text} {_first_use_of(setting)}")
    are_plainly_meant = all(_is_plainly_meant(setting, survey) for setting in settings)
    chosen = await pick(options, survey.request, context, one_will_do=are_plainly_meant)
    if chosen and chosen.file.path in survey.request.files and not _is_plainly_meant(chosen, survey):
        return None  # The file may well lack the setting, which is then a line to add.
    return chosen


def _likely_settings(survey: Survey) -> list[Setting]:
    request = survey.request
    files = survey.candidates(lambda path: not is_document(path))
    if not request.files:
        files = [file for file in files if request.may_be_about(file.text)]
    settings = [setting for file in files for setting in settings_in(file) if "__repr__" not in setting.owner]
    if not request.files:
        settings = _without_fields_of_data(_without_mere_uses(settings, survey), survey)
    settings = [each for each in settings if _is_named_with_its_owner(each, request)] or settings

    def entry_of(setting: Setting) -> Entry:
        above = setting.file.lines[max(0, setting.line - 1 - _LINES_OF_CONTEXT) : setting.line - 1]
        # The lines above say what a value is for, as in an option's `default=30`, unless they set other values.
        context = [line for line in above if not values_in(line, setting.file.path)]
        text = " ".join([setting.file.path, setting.owner, *context, setting.text, _first_use_of(setting)])
        return Entry(setting.title, text, survey.weight_of(setting.file.path))

    named = [each for each in settings if each.name in request.names and survey.is_likely(each.file.path)]
    if named:
        return shortlist(named, entry_of, request)
    if not survey.recent and any(survey.code.mentioning(name) for name in request.names[:1]):
        settings = [each for each in settings if _is_near_a_name(each, request)]
    cited = [each for each in settings if survey.was_just_cited(each.file.path, each.line)]
    return list(dict.fromkeys([*shortlist(settings, entry_of, request), *cited]))


def _is_near_a_name(setting: Setting, request: Request) -> bool:
    """Whether a name of the request is in the setting's line, in one just above it, or in its owner."""
    lines = setting.file.lines[max(0, setting.line - 1 - _LINES_OF_CONTEXT) : setting.line]
    text = "\n".join([setting.owner, *lines]).casefold()
    return any(name.rpartition(".")[2].casefold() in text for name in request.names)


def _first_use_of(setting: Setting) -> str:
    """Return a line that uses a constant, since that tells what a name such as `MAX_SIZE` is the size of."""
    if not setting.name.isupper():
        return ""
    found = whole_word(setting.name).finditer(setting.file.text)
    numbers = (setting.file.text.count("\n", 0, each.start()) + 1 for each in found)
    return next((setting.file.lines[number - 1].strip() for number in numbers if number != setting.line), "")


def _without_mere_uses(settings: list[Setting], survey: Survey) -> list[Setting]:
    """Leave out the values that a test or an example passes for a name that the project's own code has."""
    own_code = "\n".join(file.text for path, file in survey.code.files.items() if survey.is_likely(path))
    own_names = set(re.findall(r"[\w$]+", own_code))
    return [each for each in settings if survey.is_likely(each.file.path) or each.name not in own_names]


def _without_fields_of_data(settings: list[Setting], survey: Survey) -> list[Setting]:
    """Leave out a quoted key, such as `"kind":`, to which the source gives many values. That is no one setting."""
    values = defaultdict[str, set[str]](set)
    keys = {each for each in settings if each.file.is_source and re.search(r"['\"]: *$", each.text[: each.start])}
    for key in keys:
        values[key.name].add(key.value)

    def is_singled_out(setting: Setting) -> bool:
        is_cited = survey.was_just_cited(setting.file.path, setting.line)
        return is_cited or _is_named_with_its_owner(setting, survey.request)

    return [
        each
        for each in settings
        if each not in keys or len(values[each.name]) < _VALUES_OF_A_FIELD or is_singled_out(each)
    ]


def _is_named_with_its_owner(setting: Setting, request: Request) -> bool:
    """Whether the request has both the setting's name and that of its class or function, letter for letter."""
    if not request.has_word(setting.name):  # Most settings end here, and finding an owner is slow.
        return False
    owner = setting.owner.partition(".")[0]
    is_a_name = owner[:1].isupper() or owner in request.names
    return is_a_name and bool(whole_word(owner).search(request.words))


def _is_plainly_meant(setting: Setting, survey: Survey) -> bool:
    """Whether the request has the setting's name, or the last or the longest word of it, or an answer just cited it."""
    if _is_another_named(setting, survey.request):
        return False
    parts = [part for part in parts_of(setting.title) if part.lower() != "default"] or [setting.title]
    main_words = stems_in(f"{parts[-1]} {max(parts, key=len)}")
    if main_words & survey.request.stems or setting.title in survey.request.words:
        return True
    return survey.was_just_cited(setting.file.path, setting.line)


def _is_described(setting: Setting, request: Request) -> bool:
    """Whether a word of the request is in the setting's line, in the line above, or in a line that uses it."""
    above = setting.file.lines[max(0, setting.line - 2)]
    words = request.stems_found_in(f"{above} {setting.text} {_first_use_of(setting)}")
    return bool(words - stems_in(f"{setting.file.path} {setting.owner} default"))


def _is_another_named(setting: Setting, request: Request) -> bool:
    """Whether the request has a longer name from the same file, as `max-size` is when the setting is called `max`."""
    names = set(_NAME_OF_SEVERAL_WORDS.findall(request.words))
    if setting.title in names:
        return False
    longer = [name for name in names if stems_in(setting.title) < stems_in(name)]
    return any(name in setting.file.text and name not in f"{setting.owner} {setting.text}" for name in longer)


async def change_value(chosen: Setting, survey: Survey, context: WritingContext) -> Outcome:
    """Change the setting, and any other in its file that the request names and gives a value."""
    request, file = survey.request, chosen.file
    await context.step(f"changing {chosen.title} in {file.path}")
    value, votes = await _ask_for_value(chosen, request, context)
    if not _is_plainly_meant(chosen, survey) and not _is_the_requests(chosen.value, value, request):
        cause = f"the request names neither the likeliest setting, `{chosen.title}`, nor a value for it"
        return NotDone(cause, (chosen.place,), remedy="name the setting and its new value")
    figures = [each for each in request.literals if each[0].isdigit()]
    if figures and re.fullmatch(SWITCH, value) and not request.has_word(chosen.title):
        cause = f"the likeliest setting, `{chosen.title}`, is no place for {figures[0]}"
        return NotDone(cause, (chosen.place,), remedy="name the setting")
    values = {chosen: value} | await _other_values(chosen, value, request, context)
    lines = list(file.lines)
    overloads = await trio.to_thread.run_sync(_overloads_of, chosen)
    for setting, new in (values | dict.fromkeys(overloads, value)).items():
        lines[setting.line - 1] = setting.with_value(new)
    draft = await trio.to_thread.run_sync(sound_draft, file, lines)
    doubt = _doubt_about(draft, chosen, value, votes, survey)

    if not _is_plainly_meant(chosen, survey) and not _is_described(chosen, request):
        cause = f"the request does not name the likeliest setting, `{chosen.title}`"
        return NotDone(cause, (suggestion(draft),), remedy="name the setting")

    tests = await NearestTests.of(file.path, chosen.name, survey, context)
    result = await tests.try_out(draft)
    test_drafts: list[Draft] = []
    if result.broken and not doubt:
        new_value = NewValue(chosen.title, unquoted(chosen.value), unquoted(value))
        result, test_drafts = await _try_with_updated_tests(draft, new_value, result, tests, survey)
    if result.broken:
        return await breaks_tests(draft, result, context)
    for each in [draft, *test_drafts]:
        await keep(each, context)

    sentences = [f"`{each.title}` was {as_shown(each.value)} and is now {new}." for each, new in values.items()]
    if test_drafts:
        sentences.append("The tests that expected the old value now expect the new one.")
    summary = " ".join(sentences)
    if doubt:
        return Unsure(summary, doubt=doubt)
    twins = await trio.to_thread.run_sync(_twins_of, chosen, survey)
    if twins:
        return Unsure(summary, twins, doubt=f"`{chosen.title}` has the old value in these places too")
    return Done(summary, checked=joined(["the value is the request's", result.summary]))


def _doubt_about(draft: Draft, chosen: Setting, value: str, votes: int, survey: Survey) -> str:
    """Say why the draft may not be what was asked for. The text is empty if there is no reason."""
    missing = survey.request.missing_from(draft.changed_lines)
    if missing:
        return f"the request has {missing[0]}, and the change does not"
    if not _is_the_requests(chosen.value, value, survey.request) or votes < _SAMPLES / 2:
        return "the new value is the model's reading of the request"
    if not _is_plainly_meant(chosen, survey):
        return f"the request does not name `{chosen.title}`"
    return ""


async def _try_with_updated_tests(
    draft: Draft, value: NewValue, broken: TestResult, tests: NearestTests, survey: Survey
) -> tuple[TestResult, list[Draft]]:
    """If the broken tests only pin the old value, update them too. Return the result and the tests' drafts."""
    assert broken.run
    test_drafts = await trio.to_thread.run_sync(updated_tests, value, broken.run, survey.code)
    if test_drafts and all(each.path != draft.path for each in test_drafts):
        result = await tests.try_out(draft, *test_drafts)
        if result.run and result.run.passed and not result.broken:
            return result, test_drafts
    return broken, []


async def _other_values(chosen: Setting, value: str, request: Request, context: WritingContext) -> dict[Setting, str]:
    """Return the values that the request plainly gives to other settings of the same file."""
    values = {}
    for other in await trio.to_thread.run_sync(_also_named, chosen, request):
        try:
            other_value, votes = await _ask_for_value(other, request, context)
        except NoAnswer:
            continue
        if votes == _SAMPLES and other_value != value and request.dictates(other_value):
            values[other] = other_value
    return values


def _also_named(chosen: Setting, request: Request) -> list[Setting]:
    """Return the file's other settings whose names the request has, if each stands there only once."""
    others = [each for each in settings_in(chosen.file) if each.line != chosen.line and each.name != chosen.name]
    counts = Counter(each.name for each in others)
    named = [each for each in others if counts[each.name] == 1 and stems_in(each.name) <= request.stems]
    if chosen.file.is_source:
        named = [each for each in named if each.owner == chosen.owner]
    return [each for each in named if not stems_in(each.name) <= stems_in(chosen.name)]


def _overloads_of(chosen: Setting) -> list[Setting]:
    """Return the same default in the other signatures of the same function."""
    function = chosen.file.definition_at(chosen.line)
    if not function or function.kind != "function":
        return []
    alike = [each for each in settings_in(chosen.file) if (each.name, each.value) == (chosen.name, chosen.value)]
    return [each for each in alike if each.owner == chosen.owner and not function.holds(each.line)]


def _twins_of(chosen: Setting, survey: Survey) -> tuple[Place, ...]:
    """Return the other places that give the same name the same value, unless the request said where to change it."""
    owner = chosen.owner.rpartition(".")[2]
    if chosen.file.path in survey.request.files or (owner and survey.request.has_word(owner)):
        return ()
    already_changed = [chosen, *_overloads_of(chosen)]
    twins = []
    for path, file in survey.files.items():
        if chosen.name in file.text and survey.is_likely(path) and not is_document(path):
            alike = [each for each in settings_in(file) if (each.title, each.value) == (chosen.title, chosen.value)]
            twins += [each.place for each in alike if each not in already_changed]
    return tuple(twins[:_MOST_LISTED])


async def _ask_for_value(setting: Setting, request: Request, context: WritingContext) -> tuple[str, int]:
    """Return the value that most samples give the setting, and how many do. Raises `NoAnswer`."""

    async def check(reply: str) -> str:
        found = [each for each in values_in(reply.strip(), setting.file.path) if each["name"] == setting.name]
        if not found:
            raise Rejected("it gives no plain value")
        value = _in_the_form_of(setting.value, found[0]["value"])
        if re.fullmatch(STRING, setting.value) and not re.fullmatch(rf"{STRING}|[^'\"]+", value):
            raise Rejected("it gives more than one value")
        if value == setting.value:
            raise Rejected(f"it leaves {setting.name} at {setting.value}")
        return value

    shown = as_shown(setting.text)
    background = f"{request.material}\n\n" if request.material else ""
    values = {"line": shown.strip(), "words": request.words, "background": background}
    begin = shown[len(indent_of(shown)) : setting.start].rstrip()
    question = Question(
        "change.value", values, check, begin=begin, stop="\n", samples=_SAMPLES, max_tokens=_MOST_TOKENS
    )
    votes = Counter(await context.ask_all(question))
    best = max(votes, key=lambda value: (_is_the_requests(setting.value, value, request), votes[value]))
    return best, votes[best]


def _in_the_form_of(old: str, new: str) -> str:
    """Write `new` as the old value is written: with its quotes or without any, and in its unit."""
    inner = unquoted(new)
    is_quoted = unquoted(old) != old
    quote = old[-1]
    if is_quoted and quote not in inner and not re.fullmatch(SWITCH, new):
        prefix = old[: old.index(quote)]
        return f"{prefix}{quote}{inner}{quote}"
    if "*" in old and _PRODUCT.fullmatch(old) and _PRODUCT.fullmatch(inner):
        return _in_the_unit_of(old, inner)
    if re.fullmatch(NUMBER, old) and re.fullmatch(NUMBER, inner):
        return inner
    return new


def _in_the_unit_of(old: str, new: str) -> str:
    """Write 65536 as `64 * 1024` if the old value is `32 * 1024`. A model is apt to work the product out."""
    _, *unit_factors = map(int, re.findall(r"\d+", old))
    unit = math.prod(unit_factors)
    if "*" in new or unit == 0:
        return new
    count, remainder = divmod(math.prod(map(int, re.findall(r"\d+", new))), unit)
    if remainder:
        return new
    return re.sub(r"\d+", str(count), old, count=1)


def _is_the_requests(old: str, new: str, request: Request) -> bool:
    """Whether all that is new in the value is in the request. A switch has only one other value to take."""
    if {old.lower(), new.lower()} in _OPPOSITES:
        return True
    kept = set(re.findall(r"\w+", old))
    return request.dictates(" ".join(word for word in re.findall(r"\w+", new) if word not in kept))
