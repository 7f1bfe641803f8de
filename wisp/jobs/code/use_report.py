"""Word the uses of a definition, and the calls that it makes, as an answer. Every function here blocks."""

import re
from collections.abc import Sequence
from itertools import groupby

from wisp.base.text import counted
from wisp.jobs.code.subjects import (
    files_meant,
    lines_outside_the_code,
    may_run,
    place_at,
    place_of,
    separate_things,
    some_of,
)
from wisp.jobs.context import JobContext
from wisp.journal.outcomes import Done, Finding, Place, Prose, Unsure
from wisp.workspace.code_map import CodeMap, Symbol, split_name, whole_word
from wisp.workspace.files import is_test
from wisp.workspace.names.overrides import is_among
from wisp.workspace.names.uses import Names, References, Use

MOST_LISTED = 20

_MOST_LISTED_IN_TESTS = 10
_MOST_LISTED_IN_DOUBT = 8
_MOST_DEFINITIONS = 3
_MOST_FILES_COUNTED = 30


def report_uses(
    name: str, symbols: Sequence[Symbol], words: Sequence[str], names: Names, context: JobContext
) -> Done | Unsure:
    """List the uses of the definitions that `name` means. `words` may name the files or functions that matter most."""
    if not symbols[0].file.language:
        places = places_as_text(symbols[0].definition.name, names.code)
        findings = (say(f"`{name}` is written in {counted(len(places), 'place')}:"), *list_places(places))
        return Unsure("", findings, doubt="wisp does not know the scopes of this language, so these were found as text")

    traced = [names.references(symbol) for symbol in symbols[:_MOST_DEFINITIONS]]
    outside = lines_outside_the_code(symbols[0].definition.name, names.code, context)
    body: list[Finding] = []
    possible: list[Place] = []
    doubts = []
    for found in traced:
        uses = _uses_that_reach(found, name, words, names)
        body += _describe(found, uses, words, names.code)
        possible += _possible_uses(found, uses, traced, outside)
        if found.contract and found.symbol.definition.is_member:
            doubts.append(f"{found.contract}, so not every call is written out")
    if possible:
        body += [say("These have the same name, and may be uses too:"), *list_places(possible, _MOST_LISTED_IN_DOUBT)]
        doubts.append(f"in {counted(len(set(possible)), 'place')}, wisp cannot tell what the name belongs to")
    body += _notes(symbols, [place for place in outside if place not in possible], names)

    if unread := sorted({path for found in traced for path in found.unread}):
        doubts.append(f"wisp cannot parse {some_of(unread)}, which may use it")
    if len(symbols) > len(traced):
        doubts.append(f"{len(symbols)} separate things have that name; say whose is meant")
    if doubts:
        return Unsure("", tuple(body), doubt="; ".join(dict.fromkeys(doubts)))
    checked = f"each use of the name in {counted(len(names.code.files), 'source file')}, by scope"
    if by_name := sum(use.by_name for found in traced for use in found.sure):
        checked += f" ({by_name} by the name alone, which nothing else has)"
    return Done("", tuple(body), checked=checked)


def report_callees(symbol: Symbol, names: Names) -> Done | Unsure:
    """List what a definition calls: the project's own functions with their places, and the rest by name."""
    title = _title(symbol)
    if not symbol.file.language:
        return Unsure("", (place_of(symbol),), doubt=f"wisp cannot parse {title} to see what it calls")
    parsed = names.lookup.parsed(symbol.file)
    own: list[Place] = []
    others, unknown = [], []
    for word in dict.fromkeys(re.findall(r"[\w$]+", "\n".join(symbol.lines))):
        for here in parsed.occurrences(word):
            is_inside = symbol.definition.first < here.line <= symbol.definition.last
            is_on_its_first_line = here.line == symbol.definition.first and word != symbol.definition.name
            if not (is_inside or is_on_its_first_line) or here.setting != "code" or not here.is_called:
                continue
            meaning = names.meaning(here) if names.code.named(word) else []
            if meaning is None:
                unknown.append(word)
            elif not meaning:
                others.append(word)
            else:
                own += [
                    place_of(one) for one in meaning if (one.file, one.definition.first) != (symbol.file, here.line)
                ]
    own = list(dict.fromkeys(own))
    findings: list[Finding] = [say(f"{title} calls {counted(len(own), 'definition')} of this project.")]
    findings += own[:MOST_LISTED]
    if rest := [*(place.label for place in own[MOST_LISTED:]), *others, *unknown]:
        findings.append(say(f"It also calls: {some_of(rest, MOST_LISTED)}."))
    if unknown:
        return Unsure("", tuple(findings), doubt=f"wisp cannot tell whose {some_of(unknown)} it calls")
    return Done("", tuple(findings), checked="each call in it, by scope")


def say(text: str) -> Prose:
    return Prose(text, by_wisp=True)


def list_places(places: Sequence[Place], most: int = MOST_LISTED) -> list[Finding]:
    """Show the first places with their lines, those outside the tests first. Give the rest by file and line number."""
    ordered = sorted(dict.fromkeys(places), key=lambda place: is_test(place.path))
    findings: list[Finding] = list(ordered[:most])
    if rest := ordered[most:]:
        files = [
            f"{path} ({some_of([str(place.line) for place in in_file])})"
            for path, in_file in groupby(rest, key=lambda place: place.path)
        ]
        findings.append(say(f"And {len(rest)} more: {some_of(files, _MOST_FILES_COUNTED)}."))
    return findings


def places_as_text(word: str, code: CodeMap) -> list[Place]:
    """Return every line of source that has the word, in code or not."""
    pattern = whole_word(word)
    return [
        place_at(file, number)
        for file in code.mentioning(word)
        for number, line in enumerate(file.lines, 1)
        if pattern.search(line)
    ]


def _uses_that_reach(found: References, name: str, words: Sequence[str], names: Names) -> list[Use]:
    """Return the calls and other uses. If the request names a class, drop those that go to a sibling's override."""
    uses = [use for use in found.sure if use.role in ("call", "use")]
    symbol, lookup = found.symbol, names.lookup
    if not symbol.definition.is_member or symbol.definition.owner not in (*words, *split_name(name)):
        return uses

    def is_in_line_with_it(other: Symbol) -> bool:
        ours, theirs = lookup.owner_of(symbol), lookup.owner_of(other)
        above_ours = [base for owner in ours for base in lookup.lineage(owner)]
        above_theirs = [base for owner in theirs for base in lookup.lineage(owner)]
        return any(owner in above_ours for owner in theirs) or any(owner in above_theirs for owner in ours)

    # Only a type that extends something can be a sibling. An interface that is met by shape alone is not one.
    siblings = [
        one
        for one in found.definitions
        if any(owner.definition.bases for owner in lookup.owner_of(one)) and not is_in_line_with_it(one)
    ]
    reaching = []
    for use in uses:
        meaning = names.meaning(use.at) if use.at.setting == "code" else None
        if not meaning or not all(is_among(one, siblings) for one in meaning):
            reaching.append(use)
    return reaching


def _describe(found: References, uses: Sequence[Use], words: Sequence[str], code: CodeMap) -> list[Finding]:
    """Say how often one definition is used, in the tests and outside them, and list the places and the imports."""
    code_first = sorted(uses, key=lambda use: use.at.setting != "code")  # Then come the examples in docstrings.
    places = list(dict.fromkeys(place_at(use.file, use.at.line) for use in code_first))
    if places:
        findings: list[Finding] = [say(_count_uses(found, uses, places))]
    else:
        findings = [say(_no_uses(found))]
    findings += list_places([place for place in places if not is_test(place.path)])
    findings += list_places([place for place in places if is_test(place.path)], _MOST_LISTED_IN_TESTS)
    if imports := [f"{use.file.path}:{use.at.line}" for use in found.sure if use.role == "import"]:
        findings.append(say(f"It is imported or exported at {some_of(imports, MOST_LISTED)}."))
    if places:
        findings += _uses_in_named_places(found.symbol, places, words, code)
    return findings


def _count_uses(found: References, uses: Sequence[Use], places: Sequence[Place]) -> str:
    symbol = found.symbol
    verb = "called" if all(use.role == "call" for use in uses) else "used"
    text = f"{_title(symbol)} is {verb} in {counted(len(places), 'place')}"
    in_tests = sum(is_test(place.path) for place in places)
    if all(use.file is symbol.file and symbol.definition.holds(use.at.line) for use in uses):
        return f"{text}, but only by itself:"
    if in_tests == len(places):
        return f"{text}, only in tests:"
    if in_tests:
        return f"{text}, {len(places) - in_tests} outside the tests and {in_tests} in them:"
    return f"{text}, and in no test:"


def _no_uses(found: References) -> str:
    title = _title(found.symbol)
    text = f"No code here is known to use {title}." if found.unsure else f"No code here uses {title}."
    if any(use.role == "import" for use in found.sure):
        text += " Other projects may."
    if found.symbol.is_decorated:
        text += " Its decorator may register it."
    if found.contract:
        text += f" But {found.contract}."
    return text


def _uses_in_named_places(symbol: Symbol, places: Sequence[Place], words: Sequence[str], code: CodeMap) -> list[Prose]:
    """Answer "is it used in cli.py?" and "does `load_all` call it?" for each file or definition that is named."""
    sentences = []
    for word in words:
        if not re.search(r"[._/]|[a-z][A-Z]", word) or split_name(word)[-1] == symbol.definition.name:
            continue
        paths = files_meant(word, code)
        holders = [one for one in code.named(word) if one.definition.name != symbol.definition.owner]
        inside = [
            place.location
            for place in places
            if place.path in paths
            or any(one.file.path == place.path and one.definition.holds(place.line or 0) for one in holders)
        ]
        if inside:
            sentences.append(say(f"`{word}` uses it at {some_of(inside, MOST_LISTED)}."))
        elif paths or holders:
            sentences.append(say(f"None of these is in `{word}`."))
    return sentences


def _possible_uses(
    found: References, uses: Sequence[Use], traced: Sequence[References], outside: Sequence[Place]
) -> list[Place]:
    """Return the places that may use a definition, though no scope says so."""
    certain = {(use.file.path, use.at.start) for each in traced for use in each.sure}
    unsure = [use.at for use in found.unsure if (use.file.path, use.at.start) not in certain]
    if not uses:
        unsure += found.quoted
    places = [place_at(here.parsed.file, here.line) for here in unsure]
    return places + [place for place in outside if may_run(place, found.symbol)]


def _notes(symbols: Sequence[Symbol], outside: Sequence[Place], names: Names) -> list[Prose]:
    """Name the other things that share the name, and the documents and settings that have it."""
    name = symbols[0].definition.name
    notes = []
    namesakes = separate_things([*symbols, *names.code.named(name)], names)
    if others := [_title(one) for one in namesakes if one not in symbols and one.definition.owner != name]:
        notes.append(say(f"Other things have that name too, and are not counted: {some_of(others)}."))
    # A plain word such as `get` is in many a sentence that is not about the code.
    as_code = re.compile(rf"[`.]{re.escape(name)}\b|\b{re.escape(name)}[`(]")
    locations = [place.location for place in outside if re.search(r"_|.[A-Z]", name) or as_code.search(place.lines[0])]
    if locations:
        notes.append(say(f"Outside the code, the name is written at {some_of(locations)}."))
    return notes


def _title(symbol: Symbol) -> str:
    definition = symbol.definition
    # The owner of a variable may be only a mark of its scope, such as "line 12".
    name = definition.name if " " in definition.owner else definition.full_name
    return f"`{name}` ({symbol.place})"
