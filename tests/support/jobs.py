"""Running one job on a scripted model, in a real thread with its gate, sandbox and journal."""

import subprocess

import jsonschema
from attrs import define, field

from tests.support.threads import conversation


@define
class RunJob:
    """`job` is a row of the table or its name, and `replies` are the model's, as `ModelServer.script` takes them.

    A reply to a question with `begin` is only what follows it. The outcome is returned, and `reply` is the whole turn.
    With an `approver` the gate asks it, and otherwise everything is approved.
    """

    model_server: object
    project: object
    reply: object = field(default=None, init=False)

    async def __call__(self, job, words, *replies, input="", approver=None):
        self.model_server.script(*replies)
        async with conversation(self.project, approver, yes=approver is None) as thread:
            self.reply = await thread.respond(words, job=job, input=input)
        [outcome] = self.reply.outcomes
        return outcome

    @property
    def steps(self):
        """The lines that the job reported."""
        return [entry.event.text for entry in self.reply.audit if entry.event.kind == "job.step"]


def commit(project, subject, author="Ann", date="2024-01-02"):
    identity = ["-c", f"user.name={author}", "-c", "user.email=a@example.com"]
    for line in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", subject, f"--date={date}T12:00"]):
        subprocess.run(["git", *line], cwd=project, check=True)


def plans(job, *later):
    """The reply to the plan's question: a job, then pairs of quoted words and a job. The schema must allow it."""

    def reply(body):
        written = None
        for words, name in reversed(later):
            written = {"words": words, "job": name} | ({"then": written} if written else {})
        written = {"job": job} | ({"then": written} if written else {})
        jsonschema.validate(written, body["response_format"]["json_schema"]["schema"])
        return written

    return reply


def picks(option):
    """The reply to a `choice`. The option must be one that the grammar allows."""

    def reply(body):
        assert option in body["response_format"]["json_schema"]["schema"]["enum"]
        return f'"{option}"'

    return reply
