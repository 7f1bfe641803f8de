"""Mask the credentials in a message for the client. `wire.py` puts every message through this."""

from wisp.base.wire import Json
from wisp.privacy.json_masking import masked
from wisp.privacy.redaction import mask_secrets

# A dialog is for the person, who must see the command as it is, and the state is a token that must come back whole.
_FOR_THE_PERSON = ("inputRequests", "requestState")


def masked_message(message: Json) -> Json:
    """Return `message` with the credentials masked in its result, its error or its line of progress."""
    match message:
        case {"result": dict(result)}:
            kept = {key: result[key] for key in _FOR_THE_PERSON if key in result}
            without_kept = result | dict.fromkeys(kept)  # The keys stay, so that the order of the fields does.
            return message | {"result": masked(without_kept) | kept}
        case {"error": error}:
            return message | {"error": masked(error)}
        case {"method": "notifications/progress", "params": {"message": str(line)} as params}:
            return message | {"params": params | {"message": mask_secrets(line)}}
    return message
