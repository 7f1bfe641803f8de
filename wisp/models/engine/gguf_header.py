"""Read the header of a GGUF file. The `gguf` package takes seconds to do the same."""

import mmap
import struct
from pathlib import Path
from typing import Any

from attrs import define, frozen

from wisp.base.filesystem import open_regular
from wisp.base.resources import RESOURCES
from wisp.base.text import decode
from wisp.models.protocol import ModelUnavailable

_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_CONTROL_TOKEN, _ADDED_TOKEN = 3, 4
_LENGTH = struct.Struct("<Q")
# Some templates offer tools but cannot show a call, and llama.cpp then reads none. A phrase tells each apart.
_REPLACEMENTS = {"<|tool_call|>": "granite-3.jinja", "xml_tools": "smollm3.jinja"}


class NotGguf(ModelUnavailable):
    """The file is not in the GGUF format, or is damaged."""


@frozen
class StoredTensor:
    """Where a tensor lies in the file. `kind` is GGML's number for its quantisation."""

    shape: tuple[int, ...]
    kind: int
    offset: int


@frozen
class Header:
    """A GGUF file's description of itself. In `metadata`, a list of strings is left as bytes."""

    metadata: dict[str, Any]
    tensors: dict[str, StoredTensor]

    @property
    def template(self) -> str:
        return str(self.metadata.get("tokenizer.chat_template", ""))

    @property
    def better_template(self) -> Path | None:
        """wisp's own template for the model, if the file's would lose its tool calls."""
        if "tool_calls" in self.template:
            return None
        for phrase, name in _REPLACEMENTS.items():
            if phrase in self.template:
                return RESOURCES / "templates" / name
        return None

    @property
    def working_template(self) -> str:
        """The template that the engine renders conversations with."""
        if self.better_template:
            return self.better_template.read_text("utf-8")
        return self.template

    @property
    def markers(self) -> frozenset[str]:
        """The tokens that mean something to the model besides their text."""
        tokens = self.metadata.get("tokenizer.ggml.tokens", ())
        kinds = self.metadata.get("tokenizer.ggml.token_type", ())
        special = (token for token, kind in zip(tokens, kinds, strict=False) if kind in (_CONTROL_TOKEN, _ADDED_TOKEN))
        return frozenset(decode(token) for token in special if len(token) > 2 and token[0] in b"<[")


def read_header(path: Path) -> Header:
    """Read a file's metadata and its list of tensors, or raise `NotGguf`. It blocks."""
    with open_regular(path) as file:
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                reader = _Reader(content)
                magic, _version, tensor_count, count = reader.unpack("4sIQQ")
                if magic != b"GGUF":
                    raise ValueError(magic)
                metadata = {reader.value(_STRING): reader.value(*reader.unpack("I")) for _ in range(count)}
                return Header(metadata, reader.tensors(tensor_count, metadata.get("general.alignment") or 32))
        except (struct.error, KeyError, TypeError, ValueError, OverflowError):
            raise NotGguf(f"{path} is not a GGUF file, or is damaged; download it again") from None


@define
class _Reader:
    """Reads GGUF's values one after another. `at` is the offset of the next."""

    content: mmap.mmap
    at: int = 0

    def unpack(self, codes: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{codes}", self.content, self.at)
        self.at += struct.calcsize(f"<{codes}")
        return values

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return decode(self._strings(1)[0])
        if kind != _ARRAY:
            return self.unpack(_SCALARS[kind])[0]
        element, count = self.unpack("IQ")
        if element == _STRING:
            return self._strings(count)
        return list(self.unpack(f"{count}{_SCALARS[element]}"))

    def tensors(self, count: int, alignment: int) -> dict[str, StoredTensor]:
        """Read the list of tensors. Their offsets count from its end, and their shapes are stored backwards."""
        listed: list[tuple[str, tuple[int, ...], int, int]] = []
        for _ in range(count):
            name, (rank,) = self.value(_STRING), self.unpack("I")
            shape, (kind, offset) = self.unpack(f"{rank}Q"), self.unpack("IQ")
            listed.append((name, shape[::-1], kind, offset))
        start = self.at + -self.at % alignment
        return {name: StoredTensor(shape, kind, start + offset) for name, shape, kind, offset in listed}

    def _strings(self, count: int) -> list[bytes]:
        """Read `count` strings. A vocabulary and its merges have some 400,000, so this loop is kept tight."""
        content, at, length_at, strings = self.content, self.at, _LENGTH.unpack_from, []
        for _ in range(count):
            start = at + 8
            at = start + length_at(content, at)[0]
            if at > len(content):
                raise ValueError(at)
            strings.append(content[start:at])
        self.at = at
        return strings
