"""`do_job`: the jobs as a tool, for a large model that drives itself."""

from wisp.base.errors import WispError
from wisp.base.wire import Json
from wisp.jobs.table import JOBS
from wisp.models.schemas import one_of, record_of
from wisp.tools.tool import Tool, ToolContext

_JOB = one_of(*(job.name for job in JOBS))
_REQUEST = {"type": "string"}


async def _outside_a_turn(arguments: Json, context: ToolContext) -> str:
    raise WispError("a job can run only within a turn")


# A job makes calls of its own, so the turn that offers this tool gives it the function that runs it.
DO_JOB = Tool(
    "do_job",
    "Have wisp do a whole job and check it.",
    record_of(
        job=_JOB | {"description": "The kind of work."},
        request=_REQUEST | {"description": "What to do or find out, in words that stand alone."},
    ),
    "write",
    _outside_a_turn,
    limits="A job uses only the conversation's other tools, and needs the approvals that they do.",
    example="Use do_job with the job find and the request: where is the timeout set?",
    shown_parameters=record_of(job=_JOB, request=_REQUEST),
)
