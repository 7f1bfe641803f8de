"""Making words that lean on the task before, such as "make it 300", stand alone.

The model rewrites them, and code checks that the rewriting keeps every name and value that the person gave.
"""

import re

from attrs import evolve

from wisp.base.text import shorten
from wisp.jobs.asking import NoAnswer, Question, as_text, ask_one, prompts_of
from wisp.journal.outcomes import CHAT, LOOP, OTHER, Outcome, Place, Prose, Rows, Task, Unsure
from wisp.models.protocol import Model

# A request that is longer says for itself what it is about.
_LONGEST = 160
_WORDS_IN_A_FRAGMENT = 4
_MOST_PLACES = 8
_VALUE = re.compile(r"`[^`]+`|\"[^\"]+\"|\S*(?:\d|\w[_./]\w|[a-z][A-Z])\S*")


async def resolved(model: Model, task: Task, earlier: Outcome, reply: str) -> Task:
    """Return `task` with fuller words and the places that `earlier` was about, or as it is if it stands alone.

    `reply` is that of the turn of `earlier`, which is all there is to go by if no job did it.
    """
    own = _stems(task.words)
    if len(task.words) > _LONGEST or "\n" in task.words or not own or _is_one_word(task.words):
        return task
    before, result = shorten(" ".join(earlier.task.in_full.split()), _LONGEST), _gist(earlier, reply)
    is_a_fragment = len(task.words.split()) <= _WORDS_IN_A_FRAGMENT
    how = prompts_of("plan")["follow_up"]["fragment" if is_a_fragment else "sentence"]
    values = {"before": before, "result": result, "words": task.words, "how": how}
    try:
        words = await ask_one(model, Question("plan.follow_up", values, as_text, stop="\n", max_tokens=80))
    except NoAnswer:
        return task
    known = f"{before} {result}"
    if not (_stems(words) - own) & _stems(known):  # It took nothing from the earlier task.
        # A clear request is repeated. One that the model only put in other words, as "same in the docs", is not clear.
        if is_a_fragment and earlier.changes and _stems(words) != own:
            return evolve(task, follows=before, about=places_of(earlier))
        return task
    task = evolve(task, about=places_of(earlier))
    keeps_the_values = _values(task.words) <= _values(words)
    invents_none = _values(words) <= _values(f"{task.words} {known}")
    if own & _stems(words) and keeps_the_values and invents_none:
        return evolve(task, words=words)
    return evolve(task, follows=before)


def _is_one_word(words: str) -> bool:
    """Whether it is one word and no question, which is most often a thank-you."""
    return len(words.split()) == 1 and not words.endswith("?")


def places_of(outcome: Outcome) -> tuple[Place, ...]:
    """Return the places that a task changed, and then those that it found.

    The lines that an unsure answer shows are guesses, and a follow-up such as "make it 300" must not act on those.
    """
    places = []
    for change in (each for whole in outcome.changes for each in whole.all):
        places.append(Place(change.path, change.hunks[0].line if change.hunks else None, change.added[:1]))
    for finding in outcome.findings:
        if isinstance(finding, Place) and not isinstance(outcome, Unsure):
            places.append(finding)
        elif isinstance(finding, Rows):
            places += map(Place, finding.sources)
    return tuple(places[:_MOST_PLACES])


def _gist(outcome: Outcome, reply: str) -> str:
    """Return what a follow-up is likeliest to mean by "it": the start of the answer, and the first place."""
    parts = [reply if outcome.task.job in (CHAT, OTHER, LOOP) else outcome.summary]
    for finding in outcome.findings:
        if isinstance(finding, Prose):
            parts.append(finding.text)
        elif isinstance(finding, Rows) and finding.rows:
            parts.append(", ".join(finding.rows[0]))
    gist = shorten(" ".join(" ".join(parts).split()), 120)
    for place in places_of(outcome)[:1]:
        line = shorten(" ".join(place.lines[:1]).strip(), 60)
        gist = f"{gist} {place.path} {line}"
    return gist.strip() or outcome.verdict


def _stems(text: str) -> set[str]:
    """Return the start of each longer word. Short words are mostly grammar, which a rewriting may add freely."""
    return {word[:5] for word in re.findall(r"[^\W_]+", text.casefold()) if len(word) > 3 or word.isdigit()}


def _values(text: str) -> set[str]:
    """Return the words of the numbers, names and quotations in a text, which a rewriting must keep."""
    return {word for value in _VALUE.findall(text) for word in re.findall(r"[^\W_]+", value.casefold())}
