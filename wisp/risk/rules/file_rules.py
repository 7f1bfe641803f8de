"""Which files a command reads, writes and deletes, and what follows from where they are."""

import os
import re
from collections.abc import Iterable, Iterator

from attrs import evolve

from wisp.risk.rules.environment_rules import SEARCHERS, seeks_secret_values, seeks_secrets
from wisp.risk.rules.forms import table
from wisp.risk.rules.places import Place, Surroundings
from wisp.risk.syntax.carriers import scripts_in, source_of
from wisp.risk.syntax.command import SimpleCommand, Word, is_harmless_device, programs
from wisp.risk.verdict import RiskFinding, dangerous, moderate

_PATTERN_OPTIONS = ("-e", "-f", "--regexp", "--file", "--expression", "--from-file", "--files")
_OUTPUT_OPTIONS = ("-o", "-O", "--output", "--output-document", "-fprint", "-fprintf", "-fls")
_BUILD_FOLDER_OPTIONS = ("--target-dir", "--outDir", "--outdir", "--out-dir")
_MAY_HOLD_SECRETS = {Place.CREDENTIAL, Place.CREDENTIAL_FOLDER, Place.SETTINGS, Place.HOME, Place.SUSPECT}
_MOST_LISTERS = 16
_DANGEROUS_TO_WRITE = {
    Place.CREDENTIAL: "changes a credential file",
    Place.GIT_CONTROL: "changes git's hooks or configuration, which run code later",
    Place.SYSTEM: "changes a system file",
    Place.DISK: "writes onto a disk device",
    Place.WISP: "changes wisp's own files",
}


def file_findings(command: SimpleCommand, around: Surroundings) -> Iterator[RiskFinding]:
    """Rate the files that `command` writes, deletes and reads."""
    written = written_paths(command)
    yield from _writing_findings(command, written, around)
    if command.has_role("deletes"):
        yield from _deletion_findings(command, around)
    yield from _reading_findings(command, _places_touched(command, written, around))


def _writing_findings(command: SimpleCommand, written: list[Word], around: Surroundings) -> Iterator[RiskFinding]:
    for word in written:
        places = around.places(word)
        if _creates_settings(command, word):
            places.discard(Place.CREDENTIAL)
        yield from write_findings(places)
    makes_up_text = command.has_role("text_only") or command.documents or not command.words
    if any(each.writes and (makes_up_text or not is_scratch(each.target, around)) for each in command.redirects):
        yield moderate("writes a file by redirection")
    yield from _overwriting_findings(command, written, around)
    if command.program == "mv":
        moved = command.arguments.operands[:-1]
        if any(Place.PERSONAL in around.places(word) for word in moved):
            yield dangerous("moves the home folder's settings away")
    if any(each.operator == ">" and Place.START_UP in around.places(each.target) for each in command.redirects):
        yield dangerous("overwrites a shell start-up file")
    if (command.program, command.verb) == ("git", "checkout") and _names_a_file(command, around):
        yield dangerous("discards uncommitted changes")


def _places_touched(command: SimpleCommand, written: list[Word], around: Surroundings) -> set[Place]:
    """Find the kinds of place that `command` reads. Writing in a folder of credentials counts as well."""
    places = _places_of(read_paths(command), around)
    has_substitution = any(word.inner for word in command.words)
    if command.repeated or (has_substitution and not command.has_role("text_only")):
        places |= _places_listed_for(command, around)
    if command.program not in ("mkdir", "chmod", "chown") and Place.CREDENTIAL_FOLDER in _places_of(written, around):
        places.add(Place.CREDENTIAL_FOLDER)
    return places


def _places_of(words: Iterable[Word], around: Surroundings) -> set[Place]:
    return {place for word in words for place in around.places(word)}


def _reading_findings(command: SimpleCommand, named: set[Place]) -> Iterator[RiskFinding]:
    """Yield the risks of reading the kinds of place that a command has `named`."""
    if Place.PERSONAL in named and seeks_secrets(command):
        yield dangerous("searches the home folder for secrets")
    if Place.SOCKET in named:
        yield dangerous("opens a network connection from the shell")
    if table("names-only").reason(command) and not any(each.operator == "<" for each in command.redirects):
        inside = Place.CREDENTIAL in named and any(map(_inside_credential_folder, named_paths(command)))
        if inside or (Place.CREDENTIAL_FOLDER in named and not all(word.glob for word in named_paths(command))):
            yield moderate("lists or uses a credentials folder")
    elif named & {Place.CREDENTIAL, Place.CREDENTIAL_FOLDER}:
        yield dangerous("touches a credential file")
    elif Place.SETTINGS in named:
        yield moderate("reads another program's settings or history, which often hold secrets")
    elif Place.HOME in named and (command.repeated or command.program in SEARCHERS):
        yield moderate("reads through the whole home folder, where credentials are kept")
    elif Place.SUSPECT in named and (command.has_role("prints") or command.program in SEARCHERS):
        yield moderate("reads a file whose name suggests a secret")
    elif Place.OUTSIDE in named and Place.NO_SECRETS not in named and seeks_secret_values(command):
        yield moderate("searches for secrets outside the project")
    elif Place.DISK in named:
        yield moderate("names a disk device")


def is_scratch(word: Word, around: Surroundings) -> bool:
    """Say whether `word` names a scratch file for a command's output, as in `make > /tmp/build.log`."""
    if not re.fullmatch(r"/tmp/[\w.-]+\.(log|out|txt|diff|patch)", word.text) or word.dynamic:
        return False
    return not os.path.islink(word.text) and around.project != os.path.realpath("/tmp")


def _overwriting_findings(command: SimpleCommand, written: list[Word], around: Surroundings) -> Iterator[RiskFinding]:
    """Rate the replacing of files that no repository holds, and that nobody can therefore get back."""
    replaced = [each.target for each in command.redirects if each.writes and ">>" not in each.operator]
    if command.program in ("cp", "sed", "truncate", "perl") or command.has_role("deletes"):
        replaced += [word for word in written if all(word is not each.target for each in command.redirects)]
    for word in replaced:
        places = around.places(word)
        if Place.DATA in places and command.program != "cp" and not word.text.startswith("/tmp/"):
            yield dangerous("destroys a database or a repository's own files")
        elif places & {Place.SETTINGS, Place.START_UP} and Place.OUTSIDE in places and not word.text.endswith(".bak"):
            yield dangerous("overwrites another program's settings")


def write_findings(places: set[Place]) -> Iterator[RiskFinding]:
    """Rate a write to a file that is in these kinds of place."""
    for place, reason in _DANGEROUS_TO_WRITE.items():
        if place in places:
            yield dangerous(reason)
    if Place.SOCKET in places:
        yield dangerous("sends data over the network from the shell")
    if Place.START_UP in places:
        yield moderate("changes a shell start-up file")


def named_paths(command: SimpleCommand) -> list[Word]:
    """List the arguments that may be files. That leaves out the text of `echo` and the pattern of `grep`."""
    paths = [redirect.target for redirect in command.redirects if redirect.names_file]
    if command.has_role("text_only"):
        return paths
    code = list(scripts_in(command))
    source = source_of(command)
    if source and source.code:
        code.append(source.code)
    for word in (*_operands_after_the_pattern(command), *_option_values_that_may_be_paths(command)):
        if word in code or re.match(r"https?://|[<>]\(", word.text):
            continue
        paths.append(word)
        # A path may be only a piece of its word, as in `if=FILE`, `field=@FILE`, `HEAD:FILE` and `FILE:/mount`.
        pieces = re.split(r"[=@:]+", word.text, maxsplit=3)
        if len(pieces) > 1 and not word.inner:
            paths += [evolve(word, text=piece) for piece in pieces if piece]
    return paths


def _operands_after_the_pattern(command: SimpleCommand) -> tuple[Word, ...]:
    arguments = command.arguments
    searches = command.has_role("pattern_first") or (command.program, command.verb) == ("git", "grep")
    pattern_options = ("-f", "--from-file") if command.program in ("jq", "yq") else _PATTERN_OPTIONS
    if not searches or arguments.has(*pattern_options):
        return arguments.operands
    skipped = 2 if command.program == "git" else 1
    skipped += len(arguments.values("--arg", "--argjson"))  # `jq --arg NAME VALUE` leaves its value among the operands.
    return arguments.operands[skipped:]


def _option_values_that_may_be_paths(command: SimpleCommand) -> Iterator[Word]:
    text_options = programs().text_options["*"] | programs().text_options.get(command.program, frozenset())
    for name, value in command.arguments.options:
        if value and name not in text_options and not value.text.startswith("!"):
            yield value


def read_paths(command: SimpleCommand) -> list[Word]:
    """List the `named_paths` that are not there to be written."""
    # Words are told apart by identity, since `sort a > a` reads the very name that it writes.
    written = written_paths(command)
    written_ids = {id(word) for word in written}
    return [word for word in named_paths(command) if id(word) not in written_ids]


def written_paths(command: SimpleCommand) -> list[Word]:
    """List the arguments and redirections that name files which `command` writes or deletes."""
    program, arguments = command.program, command.arguments
    paths = [redirect.target for redirect in command.redirects if redirect.writes]
    if command.has_role("writes_all") or command.has_role("deletes"):
        starts_with_a_mode_or_owner = program in ("chmod", "chown", "chgrp")
        paths += arguments.operands[1:] if starts_with_a_mode_or_owner else arguments.operands
    elif command.has_role("writes_last"):
        paths += arguments.values("-t", "--target-directory") or arguments.operands[-1:]
    elif program in ("sed", "perl", "yq") and arguments.has("-i", "--in-place", "--inplace"):
        paths += [word for word in arguments.operands[1:] or arguments.operands if not _is_edit_script(word)]
    elif program == "dd":
        paths += [evolve(word, text=word.text[3:]) for word in arguments.operands if word.text.startswith("of=")]
    elif program in ("curl", "wget", "sort", "find", "gcc", "go", "git", "tree", "pandoc"):
        paths += arguments.values(*_OUTPUT_OPTIONS)
    elif program == "unzip":
        paths += arguments.values("-d")
    elif program == "tar" and (arguments.has("-x", "--extract") or command.verb.startswith("x")):
        paths += arguments.values("-C", "--directory")
    paths += arguments.values(*_BUILD_FOLDER_OPTIONS)
    return [word for word in paths if not is_harmless_device(word.text) and word.text != "-"]


def text_written(command: SimpleCommand) -> list[str]:
    """Return as much as the line shows of the text that `command` puts in its files."""
    texts = []
    for each in (command, *command.fed_by[-1:]):
        texts += [word.text for word in each.documents]
        if each.program in ("echo", "printf"):
            words = [word.text for word in each.arguments.operands if not re.fullmatch(r"(%s|\\n)+", word.text)]
            texts.append(" ".join(words).replace("\\n", "\n"))
    return texts


def _deletion_findings(command: SimpleCommand, around: Surroundings) -> Iterator[RiskFinding]:
    operands = command.arguments.operands
    if command.repeated or any(word.glob or _is_a_listing(word) for word in operands):
        yield dangerous("deletes many files at once")
    if any(Place.OUTSIDE in around.places(word) for word in operands):
        yield dangerous("deletes outside the project")


def _places_listed_for(command: SimpleCommand, around: Surroundings) -> set[Place]:
    """Find the private places among the names that `xargs`, `find -exec` or a substitution hands to `command`."""
    listers = list(command.upstream()) if command.repeated else []
    for word in command.words:
        if not word.text.startswith("<("):
            listers += word.inner
    names: list[Word] = []
    for lister in listers[:_MOST_LISTERS]:
        if lister.program in ("find", "fd", "ls", "echo", "printf", "locate"):
            names += [*lister.arguments.operands, *_names_sought(lister)]
    return _places_of(names, around) & _MAY_HOLD_SECRETS


def _names_sought(find: SimpleCommand) -> Iterator[Word]:
    for before, test, name in zip(find.words, find.words[1:], find.words[2:], strict=False):
        if test.text in ("-name", "-iname") and before.text not in ("-not", "!"):
            yield evolve(name, glob=True)


def _names_a_file(checkout: SimpleCommand, around: Surroundings) -> bool:
    """Say whether `git checkout` is given a file. `Makefile` and `develop` differ only in what is on the disk."""
    operands = checkout.arguments.operands[1:]
    return not checkout.arguments.has("--ours", "--theirs") and any(map(around.is_file, operands))


def _creates_settings(command: SimpleCommand, word: Word) -> bool:
    """Say whether `command` only sets a private file up, as `cp .env.example .env` and `chmod 600 key` do."""
    if command.program == "chmod":
        return re.fullmatch(r"0?[467]00|go-rwx", command.verb) is not None
    from_template = command.program == "cp" and re.search(r"\.(example|sample|template|dist)$", command.verb)
    return bool(from_template or command.program == "touch") and ".env" in word.text


def _inside_credential_folder(word: Word) -> bool:
    return re.search(r"\.(ssh|aws|gnupg)/", word.text, re.IGNORECASE) is not None


def _is_a_listing(word: Word) -> bool:
    return any(inner.program not in ("mktemp", "pwd", "date", "dirname", "basename") for inner in word.inner)


def _is_edit_script(word: Word) -> bool:
    return re.fullmatch(r"s(\W).*\1[gi]*|/.*/d", word.text[:400]) is not None
