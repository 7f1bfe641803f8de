"""Parse a model's name, such as `system`, `ollama:qwen3` or the path of a GGUF file."""

import os

from attrs import frozen

from wisp.base.errors import UsageError, nearest
from wisp.base.text import one_line
from wisp.config.models import identity_of

SOLE_MODELS = ("system", "apple", "private-cloud")
SCHEMES = ("gguf", "ollama", "llamacpp", "lmstudio", "openai", "mlx", "coreai")
_MODEL_SETTINGS = ("model", "models.disabled", "routing.ladder", "routing.tasks.secrets")


@frozen
class ModelName:
    """A backend, and a model's name within it. `name` is empty for a backend that has only one model."""

    backend: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.backend}:{self.name}" if self.name else self.backend

    @property
    def identity(self) -> str:
        return identity_of(str(self))


def parse_model(spelling: str) -> ModelName:
    """Parse a name as a person wrote it, or raise `UsageError` with a hint. A path is made absolute."""
    text = spelling.strip()
    if not text.isprintable():
        raise UsageError(f"'{one_line(text)}' is not a model's name: it holds a control character")
    scheme, colon, name = text.partition(":")
    scheme = scheme.casefold()
    if scheme == "pcc":
        scheme = "private-cloud"
    if scheme in SOLE_MODELS and not colon:
        return ModelName(scheme)
    if scheme in SCHEMES:
        if not name:
            raise UsageError(f"{scheme}:NAME needs a name; wisp models lists them")
        if scheme in ("gguf", "mlx") and _is_path(name):
            name = _absolute(name)
        return ModelName(scheme, name)
    if _is_path(text):
        return ModelName("gguf", _absolute(text))
    raise UsageError(f"unknown model '{text}'; {_hint(text, scheme, name)}")


def as_stored(key: str, value: object) -> object:
    """Prepare a setting's new value for the file: check each model's name, and make a relative path absolute."""
    if key not in _MODEL_SETTINGS:
        return value
    if isinstance(value, list):
        return [as_stored(key, name) for name in value]
    if isinstance(value, str):
        return str(parse_model(value))
    return value


def _is_path(text: str) -> bool:
    """Say whether `text` names a GGUF file or a checkpoint's folder, rather than a repository."""
    if text.startswith(("/", "./", "../", "~")) or text in (".", ".."):
        return True
    if text.casefold().endswith(".gguf") and ("/" not in text or os.path.isfile(text)):
        return True
    return bool(text) and os.path.isfile(os.path.join(text, "config.json"))


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _hint(text: str, scheme: str, name: str) -> str:
    if match := nearest(scheme, SCHEMES if name else SOLE_MODELS, cutoff=0.7):
        return f"did you mean {ModelName(match, name)}?"
    if "/" in text:
        return f"for a Hugging Face repository, write gguf:{text}"
    if name:
        return f"if it is Ollama's, write ollama:{text}; wisp models lists the names"
    return "use system, a GGUF file's path, or RUNTIME:NAME, as in ollama:qwen3; wisp models lists the names"
