"""Finding a call that gives something else since a change, by running the old code and the new.

A small model cannot tell what a change does, but it can write a call of the function. Code varies that call.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import trio
from attrs import evolve, frozen

from wisp.base.text import one_line, shorten
from wisp.condense.diffs.parse import DiffHunk, FileDiff
from wisp.jobs.change.change_request import Request
from wisp.jobs.change.probe_scripts import CallResult, Probe
from wisp.jobs.change.probes import can_probe, write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import Scratch, open_scratch
from wisp.jobs.change.subject import Subject
from wisp.jobs.code.differences import code_of
from wisp.jobs.context import JobContext
from wisp.privacy.redaction import mask_secrets
from wisp.workspace.code_map import CodeMap, whole_word

_MOST_FUNCTIONS, _MOST_CALLS, _MOST_SHOWN = 2, 150, 2
_LONGEST_CHANGE, _LONGEST_RESULT = 300, 90
_LITERAL = re.compile(r"""(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote)).)*)(?P=quote)|(?<![\w.])\d+(?![\w.])""")


@frozen
class Difference:
    """A probe whose call gave one thing before a change, and gives another after it."""

    probe: Probe
    before: CallResult
    after: CallResult

    @property
    def sentence(self) -> str:
        start = self.probe.in_words
        before, after = (
            shorten(" ".join(each.text.split("\n")), _LONGEST_RESULT) for each in (self.before, self.after)
        )
        did = "returned" if self.before.ending == "returned" else "raised"
        does = "returns" if self.after.ending == "returned" else "raises"
        if before != after:
            return f"{start} now {does} `{after}`, where it {did} `{before}`."
        if self.after.altered:
            return f"{start} now modifies its argument in place, to `{shorten(self.after.altered, _LONGEST_RESULT)}`."
        return f"{start} no longer modifies its argument in place."


async def differences_in(
    altered: Sequence[tuple[FileDiff, DiffHunk]], files: Sequence[FileDiff], code: CodeMap, context: JobContext
) -> list[Difference]:
    """Try the first functions that the `altered` hunks are in. `files` is the whole change, as it stands on disk."""
    old_texts = await trio.to_thread.run_sync(_old_texts, files, code)
    subjects: dict[Subject, list[DiffHunk]] = {}
    for diff, hunk in altered:
        if can_probe(diff.path) and (subject := _function_of(diff, hunk, code)) and not _is_new(subject, diff):
            subjects.setdefault(subject, []).append(hunk)
    found: list[Difference] = []
    async with open_scratch(context) as scratch:
        if scratch and old_texts:
            for subject, hunks in islice(subjects.items(), _MOST_FUNCTIONS):
                found += await _differences_of(subject, hunks, old_texts, code, scratch)
    return found


async def _differences_of(
    subject: Subject, hunks: Sequence[DiffHunk], old_texts: dict[Path, str], code: CodeMap, scratch: Scratch
) -> list[Difference]:
    old, new = (shorten("\n".join(code_of(hunk, mark) for hunk in hunks), _LONGEST_CHANGE) for mark in "-+")
    words = mask_secrets(f"in {subject.called_as}, {one_line(old)} becomes {one_line(new) or 'nothing'}")
    written = await write_probes(subject, Survey(code, code.files, Request(words)), scratch)
    if written is None:
        return []
    sound = [probe for probe, each in written.before.results.items() if each.ending != "unsound"]
    sound = [evolve(probe, assertion="0", watched=subject.called_as) for probe in sound]
    variants = chain.from_iterable(zip_longest(*(_variants(probe, f"{old}\n{new}") for probe in sound)))
    probes = tuple(islice(dict.fromkeys([*sound, *filter(None, variants)]), _MOST_CALLS))
    if not probes:
        return []

    await scratch.context.step(f"trying {subject.called_as} before and after the change")
    script = await evolve(written, tests=(probes,)).with_its_run_before()
    earlier = (await script.with_texts(old_texts).run()).results
    by_endings: dict[tuple[str, str], Difference] = {}
    for probe, after in script.before.results.items():
        before = earlier.get(probe, after)
        endings = before.ending, after.ending
        # A call that fails either way is most likely a wrong one.
        if before != after and probe not in script.unsteady and "returned" in endings and "unsound" not in endings:
            by_endings.setdefault(endings, Difference(probe, before, after))
    return list(by_endings.values())[:_MOST_SHOWN]


def _function_of(diff: FileDiff, hunk: DiffHunk, code: CodeMap) -> Subject | None:
    """Return the function that holds a hunk's first change, or the nearest around it that can be called."""
    file = code.files.get(diff.path)
    number = hunk.start + next(index for index, line in enumerate(hunk.lines) if line[0] != " ")
    around = [one for one in file.definitions if one.kind == "function" and one.holds(number)] if file else []
    return Subject.reaching(file, around[-1]) if file and around else None


def _is_new(subject: Subject, diff: FileDiff) -> bool:
    first, name = subject.definition.first, whole_word(subject.definition.name)
    return any(number == first for number, _ in diff.added_lines()) and not any(map(name.search, diff.marked("-")))


def _old_texts(files: Sequence[FileDiff], code: CodeMap) -> dict[Path, str]:
    """Return the changed source files as they were, or nothing if one of them does not hold its change. It blocks."""
    texts = {}
    for diff in files:
        if diff.path not in code.files or diff.change == "added":
            continue
        lines = list(code.files[diff.path].lines)
        for hunk in reversed(diff.hunks):
            old, new = ([line.rstrip("\r") for line in side] for side in hunk.old_and_new())
            place = slice(hunk.start - 1, hunk.start - 1 + len(new))
            if not new or lines[place] != new:
                return {}
            lines[place] = old
        texts[(code.top / diff.path).resolve()] = "\n".join(lines)
    return texts


def _variants(probe: Probe, changed_code: str) -> Iterator[Probe]:
    """Yield the probe with one number or text replaced: by one on an edge, or by one of the changed code's."""
    in_the_change = list(_LITERAL.finditer(changed_code))
    numbers = [int(found[0]) for found in in_the_change if not found["quote"]]
    texts = [found["text"] for found in in_the_change if found["quote"] and not re.search("[\"']", found["text"])]
    whole = f"{probe.set_up}\0{probe.call}"
    own = list(_LITERAL.finditer(whole))
    numbers += [len(found["text"]) if found["quote"] else int(found[0]) for found in own]

    for found in reversed(own):
        if quote := found["quote"]:
            text = found["text"]
            twice = [text.replace(each, f"{each}x{each}", 1) if each in text else f"{text}{each}x" for each in texts]
            swapped = re.sub(r"(\\.)|\w", lambda letter: letter[1] or letter[0].swapcase(), text)
            others = ["", f"{text}é", *texts, *twice, f" {text} ", swapped]
            replacements = [f"{quote}{other}{quote}" for other in others]
        else:
            replacements = [str(number + step) for number in [*numbers, 0] for step in (0, 1, -1)] + ["1000"]
        for replacement in dict.fromkeys(replacements):
            set_up, _, call = f"{whole[: found.start()]}{replacement}{whole[found.end() :]}".partition("\0")
            if replacement.isascii() or whole[found.start() - 1] != "b":  # Bytes must be ASCII.
                yield evolve(probe, set_up=set_up, call=call)
