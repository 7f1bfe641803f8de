"""Read an MLX model's size, window and chat template from its folder."""

from contextlib import suppress
from pathlib import Path

from wisp.base.text import decode
from wisp.base.wire import Json, Malformed, parse
from wisp.models.description import Memory, Shape, Window, size_window


def read_json(file: Path) -> Json:
    """Read a JSON object from a file. One that is missing or malformed counts as empty."""
    with suppress(OSError, Malformed):
        if isinstance(content := parse(file.read_bytes()), dict):
            return content
    return {}


def weight_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("model*.safetensors"))


def window_of(folder: Path) -> Window:
    return size_window(Shape.of_checkpoint(read_json(folder / "config.json")), weight_bytes(folder), Memory.now())


def template_of(folder: Path) -> str:
    if (file := folder / "chat_template.jinja").is_file():
        return decode(file.read_bytes())
    return str(read_json(folder / "tokenizer_config.json").get("chat_template") or "")


def template_calls_tools(template: str) -> bool:
    """Say whether a chat template has tool calls in a form that wisp can read back from the reply."""
    return "tools" in template and ("<tool_call>" in template or "[ARGS]" in template) and "<arg_key>" not in template
