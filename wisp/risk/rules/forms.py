"""Tables of command forms, such as `git push -f|--force`. `docs/risk.md` describes the notation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from attrs import frozen

from wisp.base.resources import resource_table
from wisp.risk.syntax.command import SimpleCommand, programs

_LONGEST_WORD = 400


@frozen
class _Option:
    names: re.Pattern[str]
    long_names: tuple[str, ...]

    def given(self, command: SimpleCommand, *, generously: bool) -> bool:
        """An option that raises the risk counts when abbreviated. One that lowers it does not count as `=false`."""
        for name, value in command.arguments.options:
            text = _short(value.text) if value else ""
            if self.names.fullmatch(f"{name}={text}") and (generously or text not in ("false", "none", "0")):
                return True
            if generously and len(name) > 2 and any(long.startswith(name) for long in self.long_names):
                return True
        return False


@frozen
class _Form:
    operands: re.Pattern[str]
    options: tuple[tuple[bool, _Option], ...]
    texts: tuple[tuple[bool, re.Pattern[str]], ...]

    def matches(self, command: SimpleCommand, operands: str, raises: bool) -> bool:
        return (
            self.operands.match(operands) is not None
            and all(option.given(command, generously=wanted == raises) == wanted for wanted, option in self.options)
            and all(bool(pattern.search(_all_text(command))) == wanted for wanted, pattern in self.texts)
        )


@frozen
class Table:
    """Reasons and their forms, by program. A form is compiled when its program is first seen."""

    rows: Mapping[str, list[tuple[str, str]]]
    raises: bool

    def reasons(self, command: SimpleCommand, program: str | None = None) -> Iterator[str]:
        if rows := self.rows.get(program or command.program):
            operands = "".join(f"{_short(word.text)}\0" for word in command.arguments.operands)
            yield from (reason for reason, form in rows if _compile(form).matches(command, operands, self.raises))

    def reason(self, command: SimpleCommand, program: str | None = None) -> str | None:
        return next(self.reasons(command, program), None)


@cache
def table(name: str) -> Table:
    rows = defaultdict(list)
    for reason, forms in resource_table(f"risk/{name}.toml").items():
        for line in re.sub(r"\n +", "", forms).strip().splitlines():
            names, _, form = line.partition(" ")
            for program in names.split("|"):
                rows[program].append((reason, form))
    return Table(dict(rows), raises=name in ("denied", "dangerous", "caveats", "moderate"))


@cache
def _compile(form: str) -> _Form:
    operands = ""
    options = []
    texts = []
    for token in form.split():
        wanted, token = not token.startswith("!"), token.removeprefix("!")
        if token.startswith("~"):
            texts.append((wanted, re.compile(token[1:], re.IGNORECASE)))
        elif token.startswith("-"):
            names = [name if "=" in name else f"{name}=*" for name in token.split("|")]
            long_names = tuple(name for name in token.split("|") if re.fullmatch(r"--[\w-]+", name))
            options.append((wanted, _Option(re.compile(_wildcards("|".join(names))), long_names)))
        elif token.startswith("^"):
            operands += rf"(?!{_wildcards(token[1:])}\0)[^\0]*\0"
        elif not wanted:
            operands = rf"(?!(?:[^\0]*\0)*?{_wildcards(token)}\0){operands}"
        elif token.endswith("...") and token != "...":
            operands += rf"(?:{_wildcards(token[:-3])}\0)*\Z"
        else:
            operands += {"...": r"(?:[^\0]*\0)*?", "$": r"\Z"}.get(token) or rf"{_wildcards(token)}\0"
    return _Form(re.compile(operands), tuple(options), tuple(texts))


def _wildcards(choices: str) -> str:
    choices = re.sub(
        r"([^|]*)@([a-z]+)", lambda named: "|".join(named[1] + each for each in programs().lists[named[2]]), choices
    )
    return "(?:" + re.escape(choices).replace(r"\|", "|").replace(r"\*", r"[^\0]*") + ")"


def _short(text: str) -> str:
    """Both ends of a long word, which keeps a form with several wildcards cheap."""
    return text if len(text) <= _LONGEST_WORD else text[: _LONGEST_WORD // 2] + text[-_LONGEST_WORD // 2 :]


def _all_text(command: SimpleCommand) -> str:
    """The arguments, and what the line shows of the standard input."""
    echoed = [word for feeder in command.fed_by[-1:] if feeder.program in ("echo", "printf") for word in feeder.words]
    piped = [word for feeder in command.fed_by[-1:] for word in feeder.documents]
    return " ".join(word.text for word in (*command.words[1:], *command.documents, *echoed, *piped))
