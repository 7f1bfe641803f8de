"""The tools `ask` and `notify`, by which the model reaches the person."""

from attrs import frozen

from wisp.base.arguments import argument
from wisp.base.errors import WispError
from wisp.base.wire import Malformed, short_id
from wisp.inquiry.question import ANSWER_BYTES, MOST_A_TURN, Question
from wisp.journal.results import AnswerResult
from wisp.notify.notice import LONGEST_BODY, LONGEST_TITLE, Notice
from wisp.privacy.redaction import mask_secrets
from wisp.tools.tool import ToolContext, built_in

_LONGEST_OPTION = 80


@frozen
class _AskArguments:
    question: str = argument("One short question.", least=1, most=300)
    options: tuple[str, ...] = argument("2 to 6 answers to choose from. Leave it out for free text.", (), most=6)

    def __attrs_post_init__(self) -> None:
        if not self.question.strip():
            raise Malformed("question must not be empty")
        options = [_tidy(option).casefold() for option in self.options]
        if len(options) == 1 or len(set(options)) < len(options):
            raise Malformed("options must be 2 to 6 different answers")
        if not all(0 < len(option) <= _LONGEST_OPTION for option in map(_tidy, self.options)):
            raise Malformed(f"an option must be 1 to {_LONGEST_OPTION} characters long")


async def _ask(arguments: _AskArguments, context: ToolContext) -> AnswerResult:
    assert context.inquiries
    text, options, record = _tidy(arguments.question), tuple(map(_tidy, arguments.options)), context.record
    question = Question(short_id(), text, options, context.facts.name, context.place.settings.inquiry.timeout_seconds)
    earlier = [use.call.subject for use in record.calls_of(record.turns) if isinstance(use.result, AnswerResult)]
    return await context.inquiries.put(question, earlier, context.audit)


def _tidy(text: str) -> str:
    return " ".join(mask_secrets(text).split())


ASK = built_in(
    "ask",
    "Ask the user one question, when you cannot go on without the answer. Never ask for a secret. "
    "Give 2 to 6 options, or none for free text.",
    _AskArguments,
    _ask,
    effect="other",
    limits=f"Off unless named or tools.ask is on. {MOST_A_TURN} questions a turn, one at a time, and none about a "
    f"secret. An answer holds {ANSWER_BYTES} bytes. Only the person answers; over MCP it may come on a later turn.",
    example="Use ask with question 'Which colour?' and options red, green, blue. Reply with the answer.",
)


@frozen
class _NotifyArguments:
    title: str = argument("A few words.")
    message: str = argument("One sentence.")


async def _notify(arguments: _NotifyArguments, context: ToolContext) -> str:
    event = await context.place.notifications.post(Notice(arguments.title, arguments.message), "model", context.audit)
    if event.outcome == "refused":
        raise WispError(f"notification not shown: {event.reason}")
    return f"notification posted via {event.route}"


NOTIFY = built_in(
    "notify",
    "Show a desktop notification.",
    _NotifyArguments,
    _notify,
    effect="other",
    limits=f"The title is cut to {LONGEST_TITLE} characters and the message to {LONGEST_BODY}. "
    "A process posts at most notifications.perMinute.",
    example='Use notify with title "Build" and message "The build passed."',
)
