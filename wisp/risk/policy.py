"""The deny and allow lists: what is refused before anyone is asked."""

import os
import re

from wisp.base.text import shorten
from wisp.config.settings import CommandPolicySettings
from wisp.risk.rules.forms import table
from wisp.risk.syntax.command import SimpleCommand, is_harmless_device
from wisp.risk.syntax.parser import Script, parse

_PIPED_SHELLS = ("sh", "bash", "zsh", "dash")


def denial(line: str, settings: CommandPolicySettings) -> str | None:
    """Say why `line` may not run, or return None if the lists let it through to the gate."""
    if settings.deny == () and not settings.allow:
        return None
    script = parse(line)
    if not script.complete:
        return "the line is too large to check; put it in a script file, or split it"
    if settings.deny is None:
        reason = next(filter(None, map(_denied_by_default, script.commands)), None)
    else:
        reason = _denied_by_patterns(line, script, settings.deny)
    return reason or _not_allowed(script, settings.allow)


def _denied_by_default(command: SimpleCommand) -> str | None:
    """Apply the built-in deny list: the cases that need code, and then the table."""
    program = command.program
    if "sudo" in command.wrappers:
        return "sudo is never run"
    if program in _PIPED_SHELLS and command.fed_by and not command.repeated:
        return "nothing is piped into a shell"
    has_input = command.fed_by or any("<" in redirect.operator for redirect in command.redirects)
    if program == "wisp" and not command.verb and has_input:
        return "wisp does not start another agent"
    operands = [word.text for word in command.arguments.operands]
    if program == "rm" and any(map(_is_the_root_folder, operands)):
        return table("denied").reason(command, "<rm-root>")
    if program == "dd" and any(map(_is_output_to_a_device, operands)):
        return "dd never writes onto a device"
    return table("denied").reason(command)


def _is_the_root_folder(operand: str) -> bool:
    return re.fullmatch(r"/+(\.?\*+)?", os.path.normpath(operand)) is not None


def _is_output_to_a_device(operand: str) -> bool:
    if not operand.startswith("of=/dev/"):
        return False
    return not is_harmless_device(operand.removeprefix("of=")) and "/shm/" not in operand


def _denied_by_patterns(line: str, script: Script, patterns: tuple[str, ...]) -> str | None:
    texts = [line]
    for command in script.commands:
        texts += [command.text, command.spelling, " ".join([*command.wrappers, command.spelling])]
    for pattern in patterns:
        if any(re.search(pattern, text) for text in texts):
            return f"it matches the deny pattern {pattern}"
    return None


def _not_allowed(script: Script, patterns: tuple[str, ...]) -> str | None:
    if not patterns:
        return None
    if not script.readable:
        return "the line could not be read as shell commands, so the allow list cannot vouch for it"
    for command in script.commands:
        if not any(_allows(pattern, command.text) for pattern in patterns):
            return f"no allow pattern matches {shorten(command.text, 200)}"
    return None


def _allows(pattern: str, text: str) -> bool:
    """Match an allow pattern from the start and for whole words, so that `ls` allows neither `lsof` nor `rm ls`."""
    found = re.match(pattern, text)
    if found is None:
        return False
    around_the_end = text[max(found.end() - 1, 0) : found.end() + 1]
    ends_inside_a_word = re.fullmatch(r"\w[\w./-]", around_the_end)
    return not ends_inside_a_word
