"""The errors that the kernel raises."""


class ActorStopped(Exception):
    """The actor ended before it could answer."""


class JobCancelled(Exception):
    """Someone cancelled the job that was being waited for."""


class Deadlock(Exception):
    """A handler sent a request to an actor that is waiting for that very handler."""
