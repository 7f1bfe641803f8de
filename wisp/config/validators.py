"""The rules on settings that a type and a pair of bounds cannot state. Each rule yields what is wrong."""

import re
import warnings
from collections.abc import Callable, Iterator

from wisp.base.errors import did_you_mean
from wisp.config import custom_tools
from wisp.config.models import is_among
from wisp.config.settings import ApprovalSettings, Settings


def _patterns_compile(settings: Settings) -> Iterator[str]:
    policy = settings.command_policy
    for name, patterns in (("deny", policy.deny or ()), ("allow", policy.allow)):
        for pattern in patterns:
            try:
                with warnings.catch_warnings(action="error", category=FutureWarning):
                    re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                yield f"commandPolicy.{name} holds {pattern!r}, which is not a regular expression ({error})"
            except FutureWarning:  # It would compile, and never match what its author meant.
                yield rf"commandPolicy.{name} holds {pattern!r}; write \s for [[:space:]], and \[ for a plain bracket"


def _disabled_tools_exist(settings: Settings) -> Iterator[str]:
    # A misspelt name here would leave on the very tool that the person wants off.
    known = [
        *custom_tools.RESERVED_NAMES,
        *custom_tools.UNRESERVED_NAMES,
        *(tool.name for tool in settings.tools.custom),
    ]
    for name in settings.tools.disabled:
        if name not in known:
            yield f"tools.disabled holds {name!r}, which is no tool{did_you_mean(name, known)}"


def _custom_tools_are_sound(settings: Settings) -> Iterator[str]:
    return custom_tools.problems(settings.tools.custom)


def _model_settings_agree(settings: Settings) -> Iterator[str]:
    if is_among(settings.model, settings.models.disabled):
        yield f"model is {settings.model}, which is in models.disabled"
    if settings.lmstudio.think is not None:
        yield "lmstudio.think cannot be set, since LM Studio has its own switch for thinking"


def _banner_comes_in_time(settings: Settings) -> Iterator[str]:
    delay, timeout = settings.approval.banner_delay_seconds, settings.approval.timeout_seconds
    if delay == ApprovalSettings().banner_delay_seconds:  # A short timeout can then be set by itself.
        return
    if 0 < timeout <= delay:
        yield f"approval.bannerDelaySeconds must be less than approval.timeoutSeconds, which is {timeout}"


def _question_can_be_read(settings: Settings) -> Iterator[str]:
    if 0 < settings.inquiry.timeout_seconds < 10:
        yield "inquiry.timeoutSeconds must be 0, which is forever, or at least 10"


def _servers_are_sound(settings: Settings) -> Iterator[str]:
    for name, server in (settings.mcp_servers or {}).items():
        if server.timeout_seconds < 0:
            yield f"mcpServers.{name}.timeoutSeconds must be 0, which is forever, or more"


CHECKS: tuple[Callable[[Settings], Iterator[str]], ...] = (
    _patterns_compile,
    _disabled_tools_exist,
    _banner_comes_in_time,
    _question_can_be_read,
    _model_settings_agree,
    _custom_tools_are_sound,
    _servers_are_sound,
)
