"""Tables of command forms, such as `git push -f|--force`. `docs/risk.md` describes the notation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from attrs import frozen

from wisp.base.resources import resource_table
from wisp.risk.syntax.command import SimpleCommand, programs

_LONGEST_WORD = 400
_TABLES_THAT_RAISE_THE_RISK = ("denied", "dangerous", "caveats", "moderate")
# A command's operands are matched as one text, in which each ends with a NUL.
_ONE_OPERAND = r"[^\0]*\0"
_ANY_OPERANDS = rf"(?:{_ONE_OPERAND})*?"


@frozen
class _Option:
    names: re.Pattern[str]
    long_names: tuple[str, ...]

    def given(self, command: SimpleCommand, *, generously: bool) -> bool:
        """Say whether `command` has this option.

        An option that raises the risk is looked for `generously`, and counts even when it is abbreviated. One that
        lowers the risk does not count as `=false`.
        """
        for name, value in command.arguments.options:
            text = _short(value.text) if value else ""
            if self.names.fullmatch(f"{name}={text}") and (generously or text not in ("false", "none", "0")):
                return True
            if generously and len(name) > 2 and any(long.startswith(name) for long in self.long_names):
                return True
        return False


@frozen
class _Form:
    """One compiled form. Each option and each text comes with whether it must be there or must not."""

    operands: re.Pattern[str]
    options: tuple[tuple[bool, _Option], ...]
    texts: tuple[tuple[bool, re.Pattern[str]], ...]

    def matches(self, command: SimpleCommand, operands: str, raises: bool) -> bool:
        if not self.operands.match(operands):
            return False
        for wanted, option in self.options:
            # The option makes the command riskier if a table of risks wants it, or a table of safe forms forbids it.
            is_risky = wanted == raises
            if option.given(command, generously=is_risky) != wanted:
                return False
        return all(bool(pattern.search(_all_text(command))) == wanted for wanted, pattern in self.texts)


@frozen
class Table:
    """Reasons and their forms, by program. `raises` says whether a match raises the risk or lowers it."""

    rows: Mapping[str, list[tuple[str, str]]]
    raises: bool

    def reasons(self, command: SimpleCommand, program: str | None = None) -> Iterator[str]:
        """Yield the reason of each form that `command` matches, among the rows of `program` or of its own."""
        rows = self.rows.get(program or command.program)
        if not rows:
            return
        operands = "".join(f"{_short(word.text)}\0" for word in command.arguments.operands)
        for reason, form in rows:
            if _compile(form).matches(command, operands, self.raises):
                yield reason

    def reason(self, command: SimpleCommand, program: str | None = None) -> str | None:
        return next(self.reasons(command, program), None)


@cache
def table(name: str) -> Table:
    """Read `resources/risk/NAME.toml`. A form is compiled only when its program is first seen."""
    rows = defaultdict(list)
    for reason, forms in resource_table(f"risk/{name}.toml").items():
        for line in re.sub(r"\n +", "", forms).strip().splitlines():
            names, _, form = line.partition(" ")
            for program in names.split("|"):
                rows[program].append((reason, form))
    return Table(dict(rows), raises=name in _TABLES_THAT_RAISE_THE_RISK)


@cache
def _compile(form: str) -> _Form:
    """Compile one line of a rule table. docs/risk.md describes the conditions."""
    operands = ""
    options = []
    texts = []
    for token in form.split():
        wanted = not token.startswith("!")
        token = token.removeprefix("!")
        if token.startswith("~"):
            texts.append((wanted, re.compile(token[1:], re.IGNORECASE)))
        elif token.startswith("-"):
            options.append((wanted, _compile_option(token)))
        elif token.startswith("^"):  # Any one operand but these.
            operands += rf"(?!{_wildcards(token[1:])}\0){_ONE_OPERAND}"
        elif not wanted:  # None of the operands is one of these.
            operands = rf"(?!{_ANY_OPERANDS}{_wildcards(token)}\0){operands}"
        elif token == "...":
            operands += _ANY_OPERANDS
        elif token == "$":
            operands += r"\Z"
        elif token.endswith("..."):  # All the remaining operands are among these.
            operands += rf"(?:{_wildcards(token[:-3])}\0)*\Z"
        else:
            operands += rf"{_wildcards(token)}\0"
    return _Form(re.compile(operands), tuple(options), tuple(texts))


def _compile_option(token: str) -> _Option:
    names = token.split("|")
    with_values = [name if "=" in name else f"{name}=*" for name in names]
    long_names = tuple(name for name in names if re.fullmatch(r"--[\w-]+", name))
    return _Option(re.compile(_wildcards("|".join(with_values))), long_names)


def _wildcards(choices: str) -> str:
    """Turn choices such as `a|b*|@list` into a regular expression."""

    def spell_out(reference: re.Match[str]) -> str:
        prefix, name = reference.groups()
        return "|".join(prefix + word for word in programs().lists[name])

    choices = re.sub(r"([^|]*)@([a-z]+)", spell_out, choices)
    return "(?:" + re.escape(choices).replace(r"\|", "|").replace(r"\*", r"[^\0]*") + ")"


def _short(text: str) -> str:
    """Keep only the two ends of a long word, so that a form with several wildcards stays cheap."""
    if len(text) <= _LONGEST_WORD:
        return text
    half = _LONGEST_WORD // 2
    return text[:half] + text[-half:]


def _all_text(command: SimpleCommand) -> str:
    """Join the arguments with as much as the line shows of the standard input."""
    words = [*command.words[1:], *command.documents]
    if command.fed_by:
        feeder = command.fed_by[-1]
        if feeder.program in ("echo", "printf"):
            words += feeder.words
        words += feeder.documents
    return " ".join(word.text for word in words)
