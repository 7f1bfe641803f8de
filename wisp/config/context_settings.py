"""Settings for the context, its facts and the assessment of each request."""

from typing import Literal

from attrs import asdict, evolve, field, frozen

from wisp.config.keys import setting

TemporalClass = Literal["permanent", "dynamic", "ephemeral"]
Normaliser = Literal["single", "casefold", "trim", "command", "path"]

_TEST_COMMANDS = (
    "swift test",
    "swift build",
    "cargo test",
    "cargo build",
    "scripts/check",
    "npm test",
    "npm run test",
    "pytest",
    "go test",
    "make test",
)


@frozen
class Kind:
    """A subject that facts can have. With `distil`, the model may record facts of this kind."""

    name: str
    description: str
    temporal_class: TemporalClass = "dynamic"
    normaliser: Normaliser = "casefold"
    distil: bool = True


_KINDS = (
    Kind("task", "the work that the conversation is about", normaliser="single"),
    Kind("workdir", "the folder being worked in", normaliser="single"),
    Kind("branch", "the git branch being worked on", normaliser="single"),
    Kind("decision", "something that was decided", "permanent"),
    Kind("preference", "how the person likes things done", "permanent"),
    Kind("entity", "a named thing, person, place, date or number", "permanent"),
    Kind("tests", "whether a test command passed", normaliser="command"),
    Kind("file", "what was last done with a file", normaliser="path", distil=False),
    Kind("service", "what listens on a port", "ephemeral", distil=False),
    Kind("machine", "the state of this machine", "ephemeral", distil=False),
    Kind("answer", "the person's answer to a question", normaliser="trim", distil=False),
)


@frozen
class ContextSettings:
    target: float = setting(0.6, "The share of the window that condensing leaves in use.", (0.1, 0.8), strict=True)
    headroom_turns: int = setting(8, "Recent turns whose mean size is kept free.", (0, 64), strict=True)
    project_instruction_bytes: int = setting(2048, "How much of AGENTS.md the model gets; 0 is none.", (0, 1 << 20))
    memory: bool = setting(False, "Give the model the memory tool.")
    output_days: int = setting(
        30,
        "Days to keep whole tool outputs and the contexts saved around a condensation; 0 keeps them.",
        (0, 3650),
        strict=True,
    )


def _one_word(_kind: object, _field: object, name: str) -> None:
    if not name.isidentifier():
        raise ValueError("must have one word as its name")


@frozen
class KindSettings:
    """A new kind of fact, or the fields to change in a built-in one."""

    name: str = field(validator=_one_word)
    temporal_class: TemporalClass | None = field(default=None, metadata={"key": "class"})
    normaliser: Normaliser | None = None
    description: str | None = None
    distil: bool | None = None


@frozen
class FactSettings:
    enabled: bool = setting(True, "Keep facts.", by_hand=True)
    distil: bool = setting(True, "Have the model take facts from the turns that are dropped.", by_hand=True)
    summary: bool = setting(True, "Have the model summarise the turns that are dropped.", by_hand=True)
    share: float = setting(0.1, "The share of the window for facts.", (0, 0.5), strict=True, by_hand=True)
    summary_share: float = setting(0.05, "The share for the summary.", (0, 0.5), strict=True, by_hand=True)
    kinds: tuple[KindSettings, ...] = setting((), "More kinds of fact, or changes to the built-in ones.", by_hand=True)
    test_commands: tuple[str, ...] = setting(_TEST_COMMANDS, "How the commands that test begin.", by_hand=True)

    @property
    def every_kind(self) -> tuple[Kind, ...]:
        """The built-in kinds of fact, with the person's changes and additions."""
        kinds = {kind.name: kind for kind in _KINDS}
        for given in self.kinds:
            changes = asdict(given, filter=lambda _, value: value is not None)
            name = changes.pop("name").lower()
            kinds[name] = evolve(kinds.get(name, Kind(name, name)), **changes)
        return tuple(kinds.values())


@frozen
class AssessmentSettings:
    enabled: bool = setting(False, "Choose the tools and the facts for each request.")
    tools: Literal["request", "task", "all"] = setting("request", "Offer the request's tools, the task's, or all.")
    task_changes: Literal["restated", "any"] = setting("restated", "Which requests may replace an inferred task.")
