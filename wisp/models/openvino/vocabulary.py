"""Between text and tokens, with the tokenizer and the chat template that a GGUF file holds."""

import json
from datetime import datetime
from typing import Any, NoReturn

import llguidance
from gguf import TokenType
from jinja2.sandbox import ImmutableSandboxedEnvironment

from wisp.base.text import decode
from wisp.base.wire import Json
from wisp.models.engine.gguf_header import Header
from wisp.models.openvino.architecture import WORD_PATTERNS

_ENDS = ("<|im_end|>", "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>")
# Control tokens are not text, but wisp reads calls and thinking from these.
_SHOWN = ("<|tool_call|>", "<tool_call>", "</tool_call>", "<think>", "</think>")


class Vocabulary:
    """The tokenizer of a GGUF file.

    `markers` gives the number of each token that was added to the tokenizer, and `ends` those that end a reply.
    """

    def __init__(self, header: Header) -> None:
        own = {key.removeprefix("tokenizer.ggml."): value for key, value in header.metadata.items()}
        texts, kinds = [decode(token) for token in own["tokens"]], own["token_type"]
        self._added = {
            number: texts[number]
            for number, kind in enumerate(kinds)
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
        }
        controls = {number for number in self._added if kinds[number] == TokenType.CONTROL}
        self._hidden = {number for number in controls if texts[number] not in _SHOWN}
        self._hidden |= {number for number, kind in enumerate(kinds) if kind == TokenType.UNUSED}
        self.markers = {text: number for number, text in self._added.items()}
        self.ends = {own[key] for key in ("eos_token_id", "eot_token_id") if key in own}
        self.ends |= {self.markers[text] for text in _ENDS if text in self.markers}
        description = _tokenizer_json(texts, [*map(decode, own["merges"])], self._added, controls, own["pre"])
        self.tokenizer = llguidance.LLTokenizer(description, n_vocab=len(texts), eos_token=sorted(self.ends))
        self._first = [own["bos_token_id"]] if own.get("add_bos_token") else []
        names = {
            f"{name}_token": texts[own[f"{name}_token_id"]] for name in ("bos", "eos") if f"{name}_token_id" in own
        }
        self._template = _templates().from_string(header.working_template, globals=names)

    def render(self, messages: list[Json], tools: list[Json] | None, think: bool | None) -> str:
        """Write a conversation as the model reads it, up to the start of its reply."""
        switch = {} if think is None else {"enable_thinking": think}
        return self._template.render(messages=messages, tools=tools, add_generation_prompt=True, **switch)

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.tokenize_str(text, parse_special=True)
        return tokens if tokens[:1] == self._first else self._first + tokens

    def encode_reply(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.tokenize_str(text)
        return tokens

    def bytes_of(self, token: int) -> bytes:
        """Give what a token adds to a reply's text, which may be a part of a character."""
        if token in self._hidden:
            return b""
        if token in self._added:
            return self._added[token].encode()
        return bytes(self.tokenizer.decode_bytes([token]))


def _tokenizer_json(texts: list[str], merges: list[str], added: dict[int, str], controls: set[int], kind: str) -> str:
    """Describe the tokenizer in the format of Hugging Face, which llguidance reads."""
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in WORD_PATTERNS[kind]
    ]
    verbatim = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    description = {
        "added_tokens": [
            {"id": number, "content": text, "special": number in controls, **verbatim} for number, text in added.items()
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*splits, as_bytes]},
        "decoder": as_bytes,
        "model": {"type": "BPE", "vocab": {text: number for number, text in enumerate(texts)}, "merges": merges},
    }
    return json.dumps(description)


def _templates() -> ImmutableSandboxedEnvironment:
    """Make the environment that chat templates are written for. A template is a stranger's code, hence the sandbox."""

    def refuse(message: str) -> NoReturn:
        raise ValueError(f"the model's chat template refuses the conversation: {message}")

    def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals |= {"raise_exception": refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
    return environment
