"""Reads a macOS crash report (`.ips`), which is one line of JSON and then a JSON document."""

from typing import Literal

from attrs import field, frozen

from wisp.base.text import counted, one_line, shorten
from wisp.base.wire import Malformed, from_json, parse
from wisp.condense.condenser_report import Report
from wisp.privacy.redaction import mask_secrets

_MAX_FRAMES = 12


@frozen
class _Heading:
    bug_type: str = field(metadata={"key": "bug_type"})
    app_name: str | None = field(default=None, metadata={"key": "app_name"})
    app_version: str | None = field(default=None, metadata={"key": "app_version"})
    os_version: str | None = field(default=None, metadata={"key": "os_version"})
    timestamp: str | None = None


@frozen
class _Exception:
    type: str = ""
    signal: str = ""
    subtype: str = ""


@frozen
class _Termination:
    namespace: str = ""
    indicator: str = ""
    reasons: tuple[str, ...] = ()


@frozen
class _Frame:
    image_index: int = -1
    image_offset: int = 0
    symbol: str | None = None


@frozen
class _Thread:
    frames: tuple[_Frame, ...] = ()
    triggered: bool = False


@frozen
class _Image:
    name: str = "?"


@frozen
class _Body:
    threads: tuple[_Thread, ...]
    proc_name: str | None = None
    exception: _Exception = _Exception()
    termination: _Termination = _Termination()
    faulting_thread: int | None = None
    used_images: tuple[_Image, ...] = ()


@frozen
class CrashFrame:
    """One frame of the thread that crashed. `offset` is from the start of the image."""

    image: str
    symbol: str | None
    offset: int


@frozen
class Crash:
    process: str | None
    version: str | None
    os: str | None
    timestamp: str | None
    bug_type: str
    exception: str | None
    termination: str | None
    faulting_thread: int | None
    frames: tuple[CrashFrame, ...]
    kind: Literal["crash"] = "crash"


def read_crash(text: str) -> Report | None:
    """Summarise a crash report, or return None if `text` is not one."""
    if '"bug_type"' not in text[:4096]:
        return None
    first, _, rest = text.lstrip().partition("\n")
    try:
        heading, body = from_json(parse(first), _Heading), from_json(parse(rest), _Body)
    except Malformed:
        return None
    threads = dict(enumerate(body.threads))
    faulting = next((number for number, thread in threads.items() if thread.triggered), body.faulting_thread)
    frames = threads[faulting].frames if faulting is not None and faulting in threads else ()
    images = {index: image.name for index, image in enumerate(body.used_images)}
    crash = Crash(
        _phrase(body.proc_name or heading.app_name),
        _phrase(heading.app_version),
        _phrase(heading.os_version),
        _phrase(heading.timestamp),
        heading.bug_type,
        _phrase(body.exception.type, body.exception.signal and f"({body.exception.signal})", body.exception.subtype),
        _phrase(body.termination.namespace, body.termination.indicator, *body.termination.reasons),
        faulting,
        tuple(
            CrashFrame(images.get(f.image_index, "?"), _phrase(f.symbol), f.image_offset) for f in frames[:_MAX_FRAMES]
        ),
    )
    hidden = len(frames) - len(crash.frames)
    notes = (f"{counted(hidden, 'outer frame')} of the faulting thread not shown",) if hidden else ()
    headline = (
        f"{_phrase(crash.process, crash.version) or 'a process'} crashed: {crash.exception or 'no exception given'}"
    )
    return Report(one_line(headline), _rows(crash), crash, notes)


def _phrase(*parts: str | None) -> str | None:
    return shorten(mask_secrets(" ".join(filter(None, parts))), 300) or None


def _rows(crash: Crash) -> tuple[str, ...]:
    facts = {"time": crash.timestamp, "os": crash.os, "termination": crash.termination, "thread": crash.faulting_thread}
    rows = [f"{name}: {value}" for name, value in facts.items() if value is not None]
    rows += [
        f"{at:>3}  {frame.image}  {frame.symbol or f'+{frame.offset:#x}'}" for at, frame in enumerate(crash.frames)
    ]
    return tuple(map(one_line, rows))
