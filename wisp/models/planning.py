"""Which tools a request needs, by one question that a small model can answer: what does the person want, and where?"""

import json
import re
import tomllib
from collections.abc import Container, Iterator
from functools import cache

from attrs import frozen

from wisp.base.files import RESOURCES
from wisp.base.wire import Json, Malformed, parse
from wisp.models.protocol import Assistant, Message, Model, ModelError, ModelRequest, User
from wisp.models.schemas import one_of, record_of, words_up_to
from wisp.workspace.files import words_and_quotes

_MOST_STEPS, _FEWEST_WORDS = 3, 3
_GIST, _LONGEST_QUOTE = 400, 120


@frozen
class Step:
    """`words` are the part of the request that asks for it; the first step has none. A rename has `old` and `new`."""

    want: str
    tool: str
    words: str = ""
    old: str = ""
    new: str = ""


@frozen
class Earlier:
    """The turn before, and the first tool that it used, if any."""

    prompt: str
    tool: str


@cache
def _wording() -> Json:
    return tomllib.loads((RESOURCES / "prompts" / "planning.toml").read_text("utf-8"))


async def make_plan(model: Model, prompt: User, earlier: Earlier | None, tools: Container[str]) -> list[Step]:
    """The examples are the same whatever `tools` has, so that they stay in the cache. Only the schema narrows."""
    wording, text = _wording(), prompt.text[-_GIST:]
    examples = [(each["asked"], _written(each)) for each in wording["examples"]]
    if earlier:  # A request may lean on the one before.
        examples.append((earlier.prompt[-_GIST:], _written(_as_example(earlier.tool))))
    messages: list[Message] = [each for asked, said in examples for each in (User(asked), Assistant(json.dumps(said)))]
    outline = re.findall(r"files here: .*", prompt.background)[:1]
    files = [re.sub(r"/ \([^()]*\)", "/", line) for line in outline]  # What the folders hold only distracts it.
    request = ModelRequest(
        wording["system"],
        (*messages, User("\n".join([*files, text]))),
        schema=_schema(list(_kinds(text, tools)), _MOST_STEPS),
        think=False,
        max_tokens=200,
        temperature=0,
        examples=2 * len(wording["examples"]),
    )
    try:
        return list(_steps(parse((await model.generate(request)).text), text))
    except (Malformed, LookupError, TypeError):
        raise ModelError(f"{model.info.name} did not follow a schema; use --no-tools, or another model") from None


def _written(example: Json) -> Json:
    own = {key: value for key, value in example.items() if key not in ("asked", "then")}
    return own | {"then": _written(example["then"]) if "then" in example else None}


def _as_example(tool: str) -> Json:
    places = [{"want": "answer", "in": place} for place, name in _wording()["places"].items() if name == tool]
    wants = [{"want": want} for want, name in _wording()["wants"].items() if name == tool]
    return next(iter(places + wants), {"want": "chat"})


def _kinds(text: str, tools: Container[str]) -> Iterator[Json]:
    """The properties of each kind of step that `tools` can take."""
    wants, places = ([key for key, tool in _wording()[part].items() if tool in tools] for part in ("wants", "places"))
    yield {"want": one_of(*(want for want in wants if want != "rename"), "chat")}
    if places:
        yield {"want": one_of("answer"), "in": one_of(*places)}
    words = list(dict.fromkeys(filter(None, words_and_quotes(text))))
    # A number means something else in each place that has it.
    if "rename" in wants and (names := [word for word in words if any(map(str.isalpha, word))]):
        yield {"want": one_of("rename"), "old": one_of(*names), "new": one_of(*words)}


def _schema(kinds: list[Json], steps: int) -> Json:
    quote = {} if steps == _MOST_STEPS else {"words": words_up_to(_LONGEST_QUOTE)}
    later = _schema([kind for kind in kinds if "old" not in kind], steps - 1)["anyOf"] if steps > 1 else []
    return {"anyOf": [record_of(**quote, **kind, then={"anyOf": [{"type": "null"}, *later]}) for kind in kinds]}


def _steps(written: Json | None, text: str) -> Iterator[Step]:
    """It likes to add a step, such as a commit, so each after the first must quote the words that ask for it."""
    while written:
        want, words = written["want"], written.get("words")
        if want != "chat" and (words is None or _is_a_later_part(words, text)):
            tool = _wording()["places"][written["in"]] if want == "answer" else _wording()["wants"][want]
            yield Step(want, tool, words or "", written.get("old", ""), written.get("new", ""))
        written = written["then"]


def _is_a_later_part(words: str, text: str) -> bool:
    """What stands ahead of it must be enough to ask for something too."""
    quote = words.strip(" .?!")
    found = quote and re.search(rf"\s{re.escape(quote)}(?!\w)", text, re.IGNORECASE)
    return bool(found and len(text[: found.start()].split()) >= _FEWEST_WORDS)
