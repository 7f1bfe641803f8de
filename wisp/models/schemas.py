"""Shorthand for the schemas that constrain wisp's own questions to a model."""

from wisp.base.wire import Json


def record_of(**properties: Json) -> Json:
    """Make the schema of an object with exactly these keys. If others were allowed, a small model would invent some."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def words_up_to(characters: int) -> Json:
    """Make the schema of a string of limited length."""
    return {"type": "string", "maxLength": characters}


def one_of(*texts: str) -> Json:
    """Make the schema of a choice among `texts`."""
    return {"type": "string", "enum": list(texts)}
