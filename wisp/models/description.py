"""Describe a model without running it, and find the largest context window that this machine's memory allows."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from attrs import frozen

from wisp.base.text import human_size
from wisp.base.wire import Json
from wisp.config.models import Declaration
from wisp.models.protocol import ASSUMED_WINDOW, Capability, CapabilitySource, ModelInfo, ModelUnavailable

_SMALL_BILLIONS = 10
_WINDOW_STEP_TOKENS = 4096
_SPARE_BYTES = 512 << 20
_BYTES_PER_VALUE = 2


@frozen
class Window:
    """A context window's size, where that figure came from, and a note that tells a person so."""

    tokens: int
    source: Literal["config", "server", "model", "memory", "assumed"]
    note: str


ASSUMED = Window(ASSUMED_WINDOW, "assumed", "assumed, since the runtime does not say")


def configured_window(tokens: int, section: str) -> Window:
    """Make the window that a `section` of the settings gives."""
    return Window(tokens, "config", f"set in the {section} settings")


def served_window(tokens: int | None) -> Window:
    """Make the window that a server reports, or the assumed one if it reports none."""
    if not tokens:
        return ASSUMED
    return Window(int(tokens), "server", "as the server holds it")


@frozen
class Abilities:
    """What a model can do, and who says so."""

    capabilities: frozenset[Capability]
    source: CapabilitySource = "runtime"

    def declared(self, declaration: Declaration) -> "Abilities":
        """Apply the settings: remove what a check saw the model fail at, and add what is declared."""
        verified = declaration.verified
        if not (declaration.capabilities or verified.failed):
            return self
        kept = {capability for capability in self.capabilities if capability not in verified.failed}
        return Abilities(frozenset(kept | {*map(Capability, declaration.capabilities or ())}), "configuration")


def abilities(*, tools: object, thinking: object = False, vision: object = False) -> Abilities:
    """Make the abilities that a runtime reports, from any true or false values.

    Every runtime that wisp knows can follow a schema.
    """
    has = {Capability.SCHEMAS: True, Capability.TOOLS: tools, Capability.THINKING: thinking, Capability.VISION: vision}
    return Abilities(frozenset(capability for capability, present in has.items() if present))


def template_thinks(template: str) -> bool:
    """Say whether a chat template lets its model think before it replies.

    The tag alone is not enough: Qwen3's Instruct never thinks, but its template strips the tag from earlier replies.
    """
    opens_reply = template.rpartition("add_generation_prompt")[2]
    return "<think>" in opens_reply or "enable_thinking" in template or "reasoning_effort" in template


@frozen
class Description:
    """A model as `wisp models` lists it. `problem` says why it cannot be used now."""

    name: str
    runtime: str
    window: Window | None = None
    abilities: Abilities | None = None
    parameters: str | None = None
    bytes: int | None = None
    format: str | None = None
    location: str | None = None
    problem: str | None = None

    @property
    def is_small(self) -> bool:
        """Whether `parameters`, such as "360M" or "2.5B", is known and under ten billion."""
        size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MB])", self.parameters or "", re.IGNORECASE)
        if not size:
            return False
        billions = float(size[1])
        if size[2] in "Mm":
            billions /= 1000
        return 0 < billions < _SMALL_BILLIONS

    def usable_info(self) -> ModelInfo:
        """Return the facts that an open model carries, or raise `ModelUnavailable` if it has a problem."""
        if self.problem:
            raise ModelUnavailable(f"{self.name} cannot be used: {self.problem}")
        window, able = self.window or ASSUMED, self.abilities or Abilities(frozenset(), "undeclared")
        return ModelInfo(
            self.name,
            self.runtime,
            window.tokens,
            able.capabilities,
            able.source,
            self.location,
            window.note,
            is_small=self.is_small,
        )


@frozen
class Shape:
    """The memory that a model's attention cache needs.

    It takes `token_bytes` for each token, up to the `longest` window, and `fixed_bytes` for the layers that keep only a
    sliding window of recent tokens.
    """

    longest: int
    token_bytes: int
    fixed_bytes: int = 0

    @classmethod
    def of_gguf(cls, metadata: Mapping[str, Any]) -> Self | None:
        """Work out the shape from a GGUF file's metadata, or return `None` if a figure is missing."""
        prefix = f"{metadata.get('general.architecture')}."
        own = {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)}
        try:
            layers = own["block_count"]
            heads = _by_layer(own["attention.head_count"], layers)
            key_size = own.get("attention.key_length") or own["embedding_length"] // max(heads)
            pair_size = key_size + (own.get("attention.value_length") or key_size)
            key_heads = _by_layer(own.get("attention.head_count_kv") or heads, layers)
            sliding = _sliding_layers(own.get("attention.sliding_window_pattern"), layers)
            if period := own.get("full_attention_interval"):  # The layers in between keep no cache.
                key_heads = [count if layer % period == 0 else 0 for layer, count in enumerate(key_heads, 1)]
            costs = [count * pair_size * _BYTES_PER_VALUE for count in key_heads]
            return cls._of_layers(own["context_length"], costs, sliding, own.get("attention.sliding_window") or 0)
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return None

    @classmethod
    def of_checkpoint(cls, config: Json) -> Self | None:
        """Work out the shape from a checkpoint's `config.json`, or return `None` if a figure is missing."""
        config = config.get("text_config") or config
        try:
            heads = config["num_attention_heads"]
            head_size = config.get("head_dim") or config["hidden_size"] // heads
            cost = 2 * (config.get("num_key_value_heads") or heads) * head_size * _BYTES_PER_VALUE
            kinds = config.get("layer_types") or ["full_attention"] * config["num_hidden_layers"]
            costs = [cost if kind in ("full_attention", "sliding_attention", "attention") else 0 for kind in kinds]
            sliding = [kind == "sliding_attention" for kind in kinds]
            return cls._of_layers(config["max_position_embeddings"], costs, sliding, config.get("sliding_window") or 0)
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return None

    @classmethod
    def _of_layers(cls, longest: int, costs: list[int], sliding: list[bool], span: int) -> Self:
        recent = sum(cost for cost, slides in zip(costs, sliding, strict=True) if slides and span)
        return cls(int(longest), sum(costs) - recent, recent * span)


@frozen
class Memory:
    """This machine's memory, in bytes."""

    free: int
    installed: int

    @classmethod
    def now(cls) -> Self:
        import psutil  # Most commands size no window, and should not wait for it.

        memory = psutil.virtual_memory()
        return cls(memory.available, memory.total)


def size_window(shape: Shape | None, weight_bytes: int, memory: Memory) -> Window:
    """Choose the largest window that fits beside the weights in half of the free memory."""
    if shape is None:
        return ASSUMED
    budget = min(memory.free // 2, memory.installed * 3 // 4)
    room = budget - weight_bytes - _SPARE_BYTES - shape.fixed_bytes
    tokens = max(room // max(shape.token_bytes, 1) // _WINDOW_STEP_TOKENS * _WINDOW_STEP_TOKENS, ASSUMED.tokens)
    if tokens >= shape.longest:
        return Window(shape.longest, "model", "the model's maximum")
    return Window(tokens, "memory", f"sized to {human_size(memory.free)} of free memory")


def prompt_cache_mib(configured: int | None) -> int:
    """Return the memory for an engine's earlier prompts: as configured, or an eighth of the machine's up to 2 GiB."""
    if configured is not None:
        return configured
    installed_mib = Memory.now().installed >> 20
    return min(installed_mib // 8, 2048)


def _sliding_layers(pattern: Any, layers: int) -> list[bool]:
    """Say for each layer whether its window slides. A number N means that all do but every Nth."""
    if type(pattern) is int:
        return [layer % pattern != 0 for layer in range(1, layers + 1)]
    return _by_layer(pattern or False, layers)


def _by_layer(value: Any, layers: int) -> list[Any]:
    """Return a figure for each layer. GGUF gives either one for all of them, or a list."""
    return value if isinstance(value, list) else [value] * layers
