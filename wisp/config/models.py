"""The settings of each runtime that can serve a model."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from attrs import Factory, frozen

from wisp.config.keys import setting

Think = bool | Literal["low", "medium", "high", "max"]
Ability = Literal["toolCalling", "guidedGeneration", "reasoning", "vision"]


def identity_of(model: str) -> str:
    """Return a name that is the same for every spelling of a model. To Ollama, no tag means `latest`."""
    return model.removesuffix(":latest") if model.startswith("ollama:") else model


def is_among(model: str, names: Iterable[str]) -> bool:
    """Say whether `model` is one of `names`, in any spelling."""
    return identity_of(model) in map(identity_of, names)


def _base_url(default: str) -> Any:
    return setting(default, "Where the server listens.", key="baseURL")


def _timeout() -> Any:
    return setting(120, "The longest silence from the server; 0 is any.", (0, 86_400), by_hand=True)


def _api_key() -> Any:
    return setting(None, "The server's bearer token.", secret=True)


def _context_length() -> Any:
    return setting(None, "The window in tokens; by default it is sized to the memory.", (1024, 1_048_576))


def _capabilities() -> Any:
    return setting(None, "What the model can do, besides what its runtime says.", by_hand=True)


def _think() -> Any:
    return setting(None, "Whether a model that can think does.")


@frozen
class Verified:
    """The result of `wisp models check` for one model."""

    date: str | None = setting(None, "When wisp models check last ran.", by_hand=True)
    passed: tuple[str, ...] = setting((), "The checks that the model passed.", by_hand=True)
    failed: tuple[str, ...] = setting((), "The checks that it failed.", by_hand=True)


@frozen
class Declaration:
    """The settings of one model whose runtime does not reliably say what it can do."""

    think: bool | None = _think()
    capabilities: tuple[Ability, ...] | None = _capabilities()
    verified: Verified = Verified()


@frozen
class MlxDeclaration(Declaration):
    context_length: int | None = _context_length()


@frozen
class OllamaModelSettings:
    think: Think | None = _think()
    context_length: int | None = _context_length()


@frozen
class ModelListSettings:
    disabled: tuple[str, ...] = setting((), "Models that wisp refuses to use.")
    max_reply_tokens: int = setting(4096, "The most tokens in one reply, thinking included.", (16, 1_048_576))


@frozen
class Sampling:
    temperature: float | None = setting(None, "0 always takes the likeliest token; by default as advised.", (0, 2))
    top_p: float | None = setting(None, "Choose among the likeliest tokens that add up to this share.", (0, 1))
    top_k: int | None = setting(None, "Choose among this many tokens; 0 is all.", (0, 1000))
    min_p: float | None = setting(None, "Leave out tokens under this share of the likeliest one's chance.", (0, 1))


@frozen
class EngineSettings:
    runtime: Literal["auto", "openvino", "llama.cpp"] = setting("auto", "What runs a GGUF; auto takes the quicker.")
    server_path: str | None = setting(None, "Your own llama-server, in place of the built-in one.")
    context_length: int | None = _context_length()
    think: bool = setting(False, "Whether an embedded model that can think does.")
    idle_seconds: int = setting(600, "How long an unused engine stays warm; 0 ends it with wisp.", (0, 86_400))
    threads: int | None = setting(None, "Processor threads; by default one a core.", (1, 1024))
    cache_mib: int | None = setting(None, "Memory for earlier prompts, in MiB.", (0, 1_048_576), key="cacheMiB")
    sampling: Sampling = Sampling()


@frozen
class OllamaSettings:
    base_url: str = _base_url("http://127.0.0.1:11434")
    timeout_seconds: int = _timeout()
    context_length: int | None = _context_length()
    think: Think | None = _think()
    models: Mapping[str, OllamaModelSettings] = Factory(dict)


@frozen
class LlamaCppSettings:
    base_url: str = _base_url("http://127.0.0.1:8080")
    timeout_seconds: int = _timeout()
    api_key: str | None = _api_key()
    think: bool | None = _think()
    models: Mapping[str, Declaration] = Factory(dict)


@frozen
class LmStudioSettings:
    base_url: str = _base_url("http://127.0.0.1:1234")
    timeout_seconds: int = _timeout()
    api_key: str | None = _api_key()
    think: bool | None = setting(None, "Refused: LM Studio has its own switch for thinking.", by_hand=True)


@frozen
class OpenAiSettings:
    base_url: str = _base_url("http://127.0.0.1:8000")
    timeout_seconds: int = _timeout()
    api_key: str | None = _api_key()
    context_length: int | None = setting(None, "The window in tokens, if the server does not say.", (1024, 1_048_576))
    think: bool | None = _think()
    models: Mapping[str, Declaration] = Factory(dict)


@frozen
class MlxSettings:
    context_length: int | None = _context_length()
    think: bool | None = _think()
    models_directory: str | None = setting(None, "Where MLX models are; by default in wisp's home.", by_hand=True)
    trusted_publishers: tuple[str, ...] = setting(("mlx-community",), "Publishers to pull from with no question.")
    models: Mapping[str, MlxDeclaration] = Factory(dict)
