"""Running the case that a question asks about. A small model cannot work out a result, but it can write the call."""

from collections import Counter

from wisp.jobs.change.change_request import Request
from wisp.jobs.change.probes import can_probe, write_probes
from wisp.jobs.change.project_survey import Survey
from wisp.jobs.change.scratch import open_scratch
from wisp.jobs.change.subject import Subject
from wisp.jobs.context import JobContext
from wisp.workspace.code_map import CodeMap, Symbol

_MOST_SHOWN = 2
_NOTHING = ("None", "undefined")


async def try_the_case(question: str, symbol: Symbol, code: CodeMap, context: JobContext) -> list[str]:
    """Have the model call a definition as the question describes. Return a sentence on each of the commonest calls."""
    if not can_probe(symbol.file.path) or not context.tries_code_unasked:  # A mere question must not wait for approval.
        return []
    subject = Subject.reaching(symbol.file, symbol.definition)
    async with open_scratch(context) as scratch:
        script = scratch and await write_probes(subject, Survey(code, code.files, Request(question)), scratch)
    if not script:
        return []
    votes = Counter(probe.call for test in script.tests for probe in test)
    sentences: dict[str, str] = {}
    for probe, result in sorted(script.before.results.items(), key=lambda pair: -votes[pair[0].call]):
        verb = {"returned": "returns", "raised": "raises"}.get(result.ending)
        if verb and result.text not in _NOTHING and probe not in script.unsteady:
            sentences.setdefault(probe.call, f"{probe.in_words} {verb} `{result.text}`.")
    return list(sentences.values())[:_MOST_SHOWN]
