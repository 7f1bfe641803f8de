"""Rates a line, a read or an edit by the rules, and gives the pattern that its approval is remembered under.

Nothing here runs anything, or raises.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from attrs import evolve, frozen

from wisp.base.filesystem import real_path
from wisp.risk.rules.code_rules import sequence_findings
from wisp.risk.rules.command_rules import findings, is_a_check, judge, line_findings, only_looks
from wisp.risk.rules.environment_rules import SEARCHERS
from wisp.risk.rules.file_rules import named_paths, read_paths, text_written, write_findings, written_paths
from wisp.risk.rules.forms import table
from wisp.risk.rules.places import Place, Surroundings
from wisp.risk.syntax.carriers import scripts_in, source_of
from wisp.risk.syntax.command import SimpleCommand, Word, is_harmless_device, programs
from wisp.risk.syntax.parser import Script, parse
from wisp.risk.verdict import Level, Part, RatedLine, RiskFinding, Verdict, dangerous, moderate

_NAME = re.compile(r"[\w.+:@-]+")
_COPIERS = ("cp", "scp", "rsync", "tar", "zip", "7z", "cpio")
# What git, shells, editors and coding agents run by themselves, outside the sandbox. An edit there is never routine.
_ACTED_ON = re.compile(
    r"\.(?:git|hooks|husky|pre-commit-config\.ya?ml|lintstagedrc.*|direnv|devcontainer.*)"
    r"|\.(?:vscode|idea|zed|claude|codex|cursor|gemini|mcp\.json)"
    r"|\.?(?:git[-_]?hooks|lefthook.*|mise\.toml|venv)|node_modules",
    re.IGNORECASE,
)


def rate_line(line: str, directory: Path) -> RatedLine:
    """Rate each simple command of `line`, and the line as a whole."""
    script = parse(line)
    around = Surroundings.at(directory)
    if not script.readable:
        verdict = Verdict.of([moderate("could not be read as shell commands"), *_all_findings(script, around)])
        return RatedLine(line, (Part(line, exact(line), verdict),), verdict, readable=False)

    parts = _rate_parts(script, around)
    own = [finding for part in parts.values() for finding in part.verdict.findings]
    joint = _joint_findings(line, script)
    whole = Verdict.of([*own, *chain.from_iterable(joint.values())])
    if any(finding.level is Level.DANGEROUS for finding in own):
        # The line is now no higher than a part, so it is cleared part by part, and each must carry its share.
        for text, found in joint.items():
            if found:
                parts[text] = evolve(parts[text], verdict=Verdict.of([*parts[text].verdict.findings, *found]))

    verdicts = [part.verdict for part in parts.values()]
    is_safe = whole.level is Level.SAFE
    known_safe = is_safe and all(verdict.known_safe for verdict in verdicts)
    routine = is_safe and is_a_check(verdicts) and _stays_in_the_project(script, around)
    return RatedLine(
        line, tuple(evolve(part, routine=routine) for part in parts.values()), evolve(whole, known_safe=known_safe)
    )


def _rate_parts(script: Script, around: Surroundings) -> dict[str, Part]:
    """Rate each command by itself, and return the parts by their text.

    A command comes once as it was written and once for each value of its variables. These make one part, which has the
    worst of their verdicts.
    """
    parts: dict[str, Part] = {}
    for command, here in _located(script, around):
        verdict = judge(command, here)
        start_up = list(_start_up_findings(command, here))
        if start_up:
            verdict = Verdict.of([*verdict.findings, *start_up])
        part = parts.setdefault(command.shown, Part(command.shown, pattern_of(command), verdict, command))
        if verdict.level.rank > part.verdict.level.rank or (part.verdict.known_safe and not verdict.known_safe):
            parts[command.shown] = evolve(part, verdict=verdict)
    return parts


def _joint_findings(line: str, script: Script) -> dict[str, list[RiskFinding]]:
    """Find what the commands do only in combination, by the text of the command that completes it."""
    joint: dict[str, list[RiskFinding]] = {}
    for command in script.commands:
        joint.setdefault(command.shown, []).extend(line_findings(command))
    for command, finding in sequence_findings(line, script.commands):
        joint[command.shown].append(finding)
    return joint


def paths_read(line: str, directory: Path) -> set[str]:
    """Find the absolute paths that `line` names, except for those that it only writes."""
    paths: set[str] = set()
    for command, here in located_commands(line, directory):
        for word in read_paths(command):
            paths |= here.paths(word)
    return paths


@frozen
class Reads:
    """The files and folders whose contents a line reads, by their real paths.

    `named` are the files of a command that needs approval, so the person sees them. `swept` are the folders that a
    command goes through and the files that a wildcard gives it, which nobody sees one by one.
    """

    named: frozenset[Path] = frozenset()
    swept: frozenset[Path] = frozenset()
    only_looks: bool = False  # It writes nothing, and runs none of the project's code.


def reads_of(line: str, directory: Path) -> Reads:
    """Find what `line` reads, so that private files can be hidden from it or asked about."""
    named: set[str] = set()
    swept: set[str] = set()
    script = parse(line)
    looks = script.readable
    for command, here in _located(script, Surroundings.at(directory)):
        verdict = judge(command, here)
        words = read_paths(command)
        if not only_looks(verdict) or written_paths(command):
            looks = False
        if verdict.level is not Level.SAFE:
            named.update(path for word in words for path in here.paths(word))
        if _passes_contents_on(command, verdict):
            swept.update(_swept_by(command, words, here))
    return Reads(frozenset(map(Path, named)), frozenset(map(Path, swept)), looks)


def _passes_contents_on(command: SimpleCommand, verdict: Verdict) -> bool:
    """Say whether `command` prints or copies what is in the files that it is given."""
    if any(redirect.operator == "<" for redirect in command.redirects):
        return True
    if command.has_role("text_only") or table("names-only").reason(command):
        return False
    if command.program == "git":
        return command.verb == "grep"
    return only_looks(verdict) or command.has_role("prints") or command.program in (*SEARCHERS, *_COPIERS)


def _swept_by(command: SimpleCommand, words: list[Word], here: Surroundings) -> Iterator[str]:
    """Yield the folders that `command` goes through, and the files that its wildcards match."""
    paths = {path for word in words for path in here.paths(word)}
    if command.program == "grep":
        descends = command.arguments.has("-r", "-R", "-d", "--recursive", "--dereference-recursive", "--directories")
    else:
        descends = command.program == "git" or (command.program in SEARCHERS and not command.fed_by)
    is_given_a_list = command.repeated or any(word.dynamic for word in words)
    if is_given_a_list or (descends and not any(map(os.path.exists, paths))):
        yield from map(os.path.realpath, here.directories)
    yield from map(os.path.realpath, filter(os.path.isdir, paths))
    for word in words:
        if word.glob:
            for pattern in here.paths(word):
                yield from map(os.path.realpath, glob.iglob(pattern))


def rate_read(path: str, directory: Path) -> Part:
    """Rate the reading of a file, as the command `cat PATH`."""
    quoted = shlex.quote(path)
    text = f"cat {quoted}" if quoted != path else f"cat '{path}'"
    command = SimpleCommand(text, (Word("cat"), Word("--"), Word(path)))
    return Part(text, pattern_of(command), judge(command, Surroundings.at(directory)))


def rate_edit(mode: str, path: str, content: str, directory: Path) -> Part:
    """Rate an edit. What it puts in a shell's start-up file is also rated as commands."""
    around = Surroundings.at(directory)
    places = around.places(Word(path))
    found = [moderate("changes a file"), *write_findings(places)]
    if Place.START_UP in places:
        found += _all_findings(parse(content.removeprefix("\ufeff").replace("\r\n", "\n")), around)
    verdict = Verdict.of(found)
    routine = verdict.level is Level.MODERATE and _is_a_project_file(path, around)
    return Part(f"edit_file {mode} {path}", "edit_file *", verdict, routine=routine)


def _is_a_project_file(path: str, around: Surroundings) -> bool:
    """Say whether `path`, with its links followed, is in the project and is no program's set-up."""
    project = Path(around.project)
    try:
        target = real_path(path, project)
    except ValueError:  # No path can hold it.
        return False
    if Path(around.home).is_relative_to(project) or not target.is_relative_to(project):
        return False
    if rate_read(path, project).verdict.level is not Level.SAFE:  # An edit's result shows the lines around it.
        return False
    if any(os.path.exists(folder / "pyvenv.cfg") for folder in target.parents if folder.is_relative_to(project)):
        return False
    return not any(map(_ACTED_ON.fullmatch, target.relative_to(project).parts))


def _stays_in_the_project(script: Script, around: Surroundings) -> bool:
    """Say whether every path that the line names, as after `cd` or `make -C`, is in the project."""
    for command, here in _located(script, around):
        words = named_paths(command)
        if command.program == "cd" and not words:
            return False
        paths = [path for word in words for path in here.paths(word) if not is_harmless_device(path)]
        if any(word.dynamic for word in words) or not all(Path(path).is_relative_to(around.project) for path in paths):
            return False
    return True


def located_commands(line: str, directory: Path) -> Iterator[tuple[SimpleCommand, Surroundings]]:
    """Yield each simple command of `line`, with where it runs."""
    return _located(parse(line), Surroundings.at(directory))


def _located(script: Script, around: Surroundings) -> Iterator[tuple[SimpleCommand, Surroundings]]:
    for command in script.commands:
        yield command, around
        if command.program in ("cd", "pushd"):
            operands = command.arguments.operands
            around = around.after_cd(operands[0] if operands else Word("~"))


def _all_findings(script: Script, around: Surroundings) -> Iterator[RiskFinding]:
    if not script.complete:
        yield dangerous("is too large to check")
    for command, here in _located(script, around):
        yield from findings(command, here)
        yield from line_findings(command)


def _start_up_findings(command: SimpleCommand, around: Surroundings) -> Iterator[RiskFinding]:
    """Rate the text that `command` writes to a shell's start-up file, since a shell will run it later."""
    if any(Place.START_UP in around.places(word) for word in written_paths(command)):
        for text in text_written(command):
            yield from _all_findings(parse(text), around)


def exact(text: str) -> str:
    """Return the pattern that covers only `text`. The command `rm *` must not read as the pattern for every `rm`."""
    return f"{text}  # exactly" if text.endswith(" *") else text


def pattern_of(command: SimpleCommand) -> str:
    """Return the pattern that an approval of `command` is remembered under, such as `touch *` or `git push *`."""
    if not _NAME.fullmatch(command.name) or command.words[0].dynamic or _may_run_anything(command):
        return exact(command.shown)
    if command.program not in programs().with_verbs or not command.arguments.operands:
        return f"{command.name} *"
    if not _NAME.fullmatch(command.verb):  # A verb that is not a plain word must not widen the pattern to every verb.
        return exact(command.shown)
    return f"{command.name} {command.verb} *"


def _may_run_anything(command: SimpleCommand) -> bool:
    if command.has_role("keyword") or command.program in programs().wrappers:
        return True
    if "exec" in command.wrappers or "xargs" in command.wrappers:
        return True
    return bool(source_of(command) or scripts_in(command))


def covers(stored_pattern: str, pattern: str) -> bool:
    """Say whether an approval of `stored_pattern` reaches `pattern`: the same one, or `prog *` over `prog verb *`."""
    match pattern.split(" "):
        case [program, _, "*"] if stored_pattern == f"{program} *":
            return True
    return stored_pattern == pattern
