"""Prose about code: the comments in it, and checks on what the model writes."""

import re
from collections.abc import Sequence

from wisp.jobs.asking import Rejected
from wisp.workspace.terms import FILLERS, parts_of, stem_of

_NAME = re.compile(r"`([^`\n]+)`|(\b\w+_\w+\b|\b[a-z]+[A-Z]\w+)")
_FIGURE = re.compile(r"(?<![\w.])\d{2,}(?:\.\d+)?")
_COMMENT = re.compile(r"\s*(?:#(?!\s*define|\[)|//|/\*|\*(?:\s|/|$))")
_ADMISSION = re.compile(
    r"\b(?:code|snippets?|text|documentation)(?: provided| shown)? (?:does not|doesn't|do not|don't) "
    r"(?:explicitly|directly|(?:\w+ly )?(?:list|state|show|say|specify|mention|provide|explain|describe|detail))\b"
    r"|\bthere(?:'s| is) no (?:explicit|direct|specific)\b"
)
_SENTENCES = re.compile(r".*[.!?。](?=\s|$)", re.DOTALL)


def remarks_in(lines: Sequence[str]) -> set[int]:
    """Return the indexes of the lines that are comments or parts of a docstring."""
    remarks = set()
    is_open = False
    for at, line in enumerate(lines):
        if is_open or _COMMENT.match(line) or line.lstrip("r \t").startswith('"""'):
            remarks.add(at)
        if line.count('"""') % 2:
            is_open = not is_open
    return remarks


def stems_in(text: str) -> set[str]:
    """Return the stems of a text's words, without those that any sentence has."""
    return {stem_of(word) for word in parts_of(text) if word.lower() not in FILLERS}


async def as_sentences(reply: str) -> str:
    """Return the reply without a last sentence that the limit on its length cut short."""
    if not reply.strip():
        raise Rejected("the reply was empty")
    whole = _SENTENCES.match(reply.strip())
    return whole[0] if whole else reply.strip()


def admits_to_guessing(answer: str) -> bool:
    """Whether the model says that the answer is not in what it read. A small one then goes on to guess."""
    return bool(_ADMISSION.search(answer))


def unfounded(answer: str, material: str) -> str:
    """Return a doubt if the answer has a name or a figure that is not in what the model was shown."""
    known = set(re.findall(r"\w+", material.lower()))
    for quoted, bare in _NAME.findall(answer):
        for word in re.findall(r"[A-Za-z_]\w{2,}", quoted or bare):
            if word.lower() not in known and word.lower().removesuffix("s") not in known:
                return f"the model speaks of {word}, which is not in what it read"
    digits = re.sub(r"(?<=\d)[,_](?=\d)", "", material)
    for figure in _FIGURE.findall(re.sub(r"(?<=\d),(?=\d{3})", "", answer)):
        if figure not in digits:
            return f"the model gives the figure {figure}, which is not in what it read"
    return ""
