"""Programs that run other commands: wrappers such as `env`, shells, `eval`, `find -exec` and runners like `uv run`."""

import re
from collections.abc import Iterator

from attrs import evolve, frozen

from wisp.risk.syntax.command import SimpleCommand, Word, count_leading, programs, read_option

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_INSTALLED = re.compile(r"((/usr(/local)?|/opt/(homebrew|local)|/snap)?/s?bin/|/usr/libexec/)?[^/]*")
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_FD_ACTIONS = ("-x", "-X", "--exec", "--exec-batch")
_JOINED_INTO_A_SCRIPT = ("eval", "ssh", "watch", "parallel")
_SCRIPT_OPTIONS = {
    "su": ("-c", "--command"),
    "script": ("-c", "--command"),
    "flock": ("-c", "--command"),
    "nix-shell": ("--run", "--command"),
    "env": ("-S", "--split-string"),
}


@frozen
class CodeSource:
    """Where a shell or an interpreter gets its program: `code` in the line, a `file`, or else standard input."""

    code: Word | None = None
    file: Word | None = None
    module: tuple[Word, ...] = ()

    @property
    def is_input(self) -> bool:
        return self == CodeSource()


def is_installed(command: SimpleCommand) -> bool:
    """Say whether the program is named bare or in a system folder. `./ls` is not the `ls` that the tables know."""
    return bool(command.words) and _INSTALLED.fullmatch(command.words[0].text) is not None


def unwrap(command: SimpleCommand) -> SimpleCommand:
    """Strip wrappers such as `env` and `nice`, so that `command` starts at its real program.

    A wrapper that has nothing to run, or that does something itself, stays the program.
    """
    while command.program in programs().wrappers and is_installed(command):
        skipped = programs().wrappers[command.program]
        options, rest = _after_options(command.program, command.words[1:], skipped)
        assigned = count_leading(rest, lambda word: _ASSIGNMENT.match(word.text))
        if not rest[assigned:] or options & programs().valued(f"{command.program} itself"):
            break
        command = evolve(
            command,
            words=rest[assigned:],
            assignments=command.assignments + rest[:assigned],
            wrappers=(*command.wrappers, command.program),
            repeated=command.repeated or command.program == "xargs",
        )
    return command


def source_of(command: SimpleCommand) -> CodeSource | None:
    """Say where a shell or an interpreter gets its program. Returns None for any other command."""
    if _is_bun_as_a_package_manager(command):
        return None
    is_shell = command.program in programs().shells
    if is_shell:
        code_options = frozenset({"-c"})
        valued = programs().valued("sh")
    elif command.program in programs().code_options:
        code_options = programs().code_options[command.program]
        valued = programs().valued(command.program) | code_options
    else:
        return None

    words = command.words[1:]
    seen: set[str] = set()
    index = 0
    while index < len(words) and re.match(r"[-+].", words[index].text):
        found, index = read_option(command.program, valued, words, index)
        seen.update(name for name, _ in found)
        for name, value in found:
            if value and name in code_options:
                return CodeSource(code=value)
            if value and name == "-m" and command.program == "python":
                return CodeSource(module=(value, *words[index:]))

    if index == len(words) or words[index].text in _STANDARD_INPUT:
        return CodeSource()
    if is_shell and "-c" in seen:
        return CodeSource(code=words[index])
    if is_shell and "-s" in seen:
        return CodeSource()
    return CodeSource(file=words[index])


def _is_bun_as_a_package_manager(command: SimpleCommand) -> bool:
    if command.program != "bun" or command.arguments.has("-e"):
        return False
    return not re.search(r"\.[cm]?[jt]sx?$|^$", command.verb)


def scripts_in(command: SimpleCommand) -> list[Word]:
    """List the shell code that `command` is handed as text."""
    program, arguments = command.program, command.arguments
    if program in programs().shells and (source := source_of(command)):
        if source.code:
            return [source.code]
        return command.documents if source.is_input else []
    if program in _JOINED_INTO_A_SCRIPT:
        return _joined_script(command)
    if program == "trap":
        sets_an_action = len(arguments.operands) > 1 and arguments.operands[0].text != "-"
        return [arguments.operands[0]] if sets_an_action else []
    if program == "alias":
        return [evolve(word, text=word.text.partition("=")[2]) for word in arguments.operands if "=" in word.text]
    if program == "hyperfine":
        return [*arguments.operands, *arguments.values("-p", "--prepare", "-s", "--setup", "-c", "--cleanup")]
    if program == "git" and command.verb == "rebase":
        return arguments.values("-x", "--exec")
    if program == "git" and command.verb == "submodule" and Word("foreach") in command.words:
        _, rest = _after_options("", command.words[command.words.index(Word("foreach")) + 1 :], 0)
        return [Word(" ".join(word.text for word in rest))]
    return arguments.values(*_SCRIPT_OPTIONS.get(program, ()))


def _joined_script(command: SimpleCommand) -> list[Word]:
    """Join the operands of `eval`, `ssh` or the like into the script that it runs. With none, it runs its input."""
    hosts = 1 if command.program == "ssh" else 0
    _, rest = _after_options(command.program, command.words[1:], hosts)
    words = rest[: count_leading(rest, lambda word: not word.text.startswith(":::"))]
    if not words:
        return command.documents
    inner = tuple(each for word in words for each in word.inner)
    return [Word(" ".join(word.text for word in words), any(word.dynamic for word in words), inner=inner)]


def commands_in(command: SimpleCommand) -> Iterator[SimpleCommand]:
    """Yield the commands that `command` is handed as words, as in `uv run pytest` and `find -exec rm`."""
    if command.program in ("find", "fd"):
        _, actions = _split_off_actions(command)
        for words in actions:
            yield SimpleCommand(_as_shell_line(words), words, fed_by=(command,), repeated=True)
    elif words := _carried_words(command):
        yield SimpleCommand(
            _as_shell_line(words), words, redirects=command.redirects, fed_by=command.fed_by, repeated=command.repeated
        )


def own_words(command: SimpleCommand) -> tuple[Word, ...]:
    """Return the words of `command` without those of any command that it runs."""
    if command.program in ("find", "fd"):
        own, _ = _split_off_actions(command)
        return own
    source = source_of(command)
    if source and source.module:
        return command.words
    return command.words[: len(command.words) - len(_carried_words(command))]


def _carried_words(command: SimpleCommand) -> tuple[Word, ...]:
    """Return the last words of `command`, if they are another command that it runs."""
    if source := source_of(command):
        if source.file and programs().canonical(source.file.text) in programs().roles["project_script"]:
            return command.words[command.words.index(source.file) :]
        return source.module
    if command.program in ("yarn", "pnpm") and command.verb in programs().lists["tools"]:
        return command.words[command.words.index(command.arguments.operands[0]) :]

    # A runner is a program with up to two verbs, such as `npx`, `uv run` or `uv tool run`.
    runners = programs().runners
    key, rest = command.program, command.words[1:]
    for _ in range(2):
        if key in runners:
            break
        _, rest = _after_options(command.program, rest, 0)
        if not rest:
            return ()
        key, rest = f"{key} {rest[0].text}", rest[1:]
    if key not in runners:
        return ()
    if runners[key] < 0:  # Its command comes after `--`.
        return rest[count_leading(rest, lambda word: word.text != "--") + 1 :]
    _, carried = _after_options(key, rest, runners[key])
    return carried


def _split_off_actions(command: SimpleCommand) -> tuple[tuple[Word, ...], list[tuple[Word, ...]]]:
    """Split `find` or `fd` into its own words and the commands of its `-exec` options."""
    action_options = _FIND_ACTIONS if command.program == "find" else _FD_ACTIONS
    own: list[Word] = []
    actions: list[list[Word]] = []
    inside = False
    for word in command.words:
        if not inside:
            own.append(word)
            if word.text in action_options:
                inside = True
                actions.append([])
        elif word.text == ";" or (word.text == "+" and actions[-1][-1:] == [Word("{}")]):
            inside = False
        else:
            actions[-1].append(word)
    return tuple(own), [tuple(action) for action in actions if action]


def _after_options(program: str, words: tuple[Word, ...], skipped: int) -> tuple[set[str], tuple[Word, ...]]:
    """Return the names of the leading options, and the words that are left after them and `skipped` operands."""
    options: set[str] = set()
    index = 0
    while index < len(words):
        if words[index].text.startswith("-"):
            found, index = read_option(program, programs().valued(program), words, index)
            options.update(name for name, _ in found)
        elif skipped:
            skipped -= 1
            index += 1
        else:
            break
    return options, words[index:]


def _as_shell_line(words: tuple[Word, ...]) -> str:
    """Write words as a shell line again, quoted where they would otherwise read differently."""

    def quoted(word: Word) -> str:
        if word.glob or re.fullmatch(r"[\w@%+=:,./{}~-]+", word.text):
            return word.text
        if word.dynamic:
            return f'"{word.text}"'
        return "'" + word.text.replace("'", r"'\''") + "'"

    return " ".join(map(quoted, words))
